from fractions import Fraction
from math import prod
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_only_ops, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution
from convopt.dialects.conv import ContractOp, TransformOp
from convopt.lowering.algorithms.toom_cook import Matrix, Transforms
from convopt.multiples import ceil_div

# The textbook's points, 0, ±1 and ±2, are above this.
MOST_ERROR_GROWTH = 3.5


def _error_growth(module: ModuleOp, tile: int) -> float:
    """From the matrices, since a measured error would differ a little between machines."""
    transforms = [op.matrix for op in module.walk() if isinstance(op, TransformOp)]
    matrices = {tuple(tuple(map(Fraction, row)) for row in matrix) for matrix in transforms}

    def matrix(rows: int, columns: int) -> Matrix:
        found = [m for m in matrices if (len(m), len(m[0])) == (rows, columns)]
        require(len(found) == 1, f"both axes should use the same {rows}x{columns} matrix")
        return found[0]

    size = tile + 2
    return Transforms(matrix(size, size), matrix(size, 3), matrix(tile, size)).error_growth


def _case(layer: Convolution, tile: int, is_accurate: bool = False) -> Case:
    batch, height, width, filters = layer.result
    tiles = batch * ceil_div(height, tile) * ceil_div(width, tile)
    budget = tiles * (tile + 2) ** 2 * layer.filter[2] * filters

    def check(module: ModuleOp) -> str:
        check_only_ops(module, ("conv.window", "conv.transform", "conv.contract"))
        layer.check_values(module)
        growth = _error_growth(module, tile)
        require(
            growth <= MOST_ERROR_GROWTH or not is_accurate,
            f"the error growth is {growth:.1f}, over {MOST_ERROR_GROWTH}; choose other points",
        )
        products = sum(
            prod(op.loops.values()) for op in module.walk() if isinstance(op, ContractOp)
        )
        figure = check_at_most(products, budget, "multiplications")
        return f"{figure} (direct: {layer.multiplications:,}); error growth {growth:.1f}"

    return Case(str(layer), layer.multiplications, layer.ir, check, f"tile={tile}")


def parts(random: Random) -> list[Part]:
    def layer(batch: int, height: int, width: int, pads: tuple[int, ...] = (0,) * 4) -> Convolution:
        channels, filters = random.sample(range(2, 6), 2)
        return Convolution((batch, height, width, channels), (3, 3, channels, filters), pads=pads)

    whole = [layer(1, 6, 6), layer(2, 10, 4 * random.randint(3, 4) + 2)]
    ragged = [
        layer(1, 3, random.choice([5, 7])),
        layer(2, random.choice([7, 9]), random.choice([9, 11]), (1, 2, 1, 0)),
        layer(1, random.choice([4, 6]), 4, (2, 0, 0, 1)),
        layer(1, 4, random.choice([4, 6]), (0, 1, 2, 2)),
    ]
    tiny = Convolution((1, 4, 4, 1), (3, 3, 1, 1))
    ragged.append(Convolution((1, 3, 4, 1), tiny.filter, pads=(1, 1, 0, 0)))
    return [
        Part("F(2, 3)", 3, [_case(each, 2) for each in (tiny, *whole)]),
        Part("F(4, 3)", 2, [_case(each, 4) for each in whole]),
        Part("partial tiles and padding", 3, [_case(e, tile) for e in ragged for tile in (2, 4)]),
        Part("F(4, 3) with a small error", 2, [_case(whole[0], 4, is_accurate=True)]),
    ]


EXERCISE = Exercise("Trade multiplications for error with Winograd's F(2, 3) and F(4, 3)", parts)
