from math import prod
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_only_ops, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution
from convopt.dialects.conv import ContractOp
from convopt.dialects.types import shape_of
from convopt.multiples import ceil_div


def _row_bytes(layer: Convolution) -> int:
    return 4 * prod(layer.filter[:3])


def _case(layer: Convolution, limit: int | None = None) -> Case:
    pixels, row_bytes = prod(layer.result[:3]), _row_bytes(layer)
    budget = limit or pixels * row_bytes

    def check(module: ModuleOp) -> str:
        check_only_ops(module, ("conv.window", "conv.contract", "conv.concat"))
        layer.check_values(module)
        products = [op for op in module.walk() if isinstance(op, ContractOp)]
        for op in products:
            m, f, k = list(op.loops) if len(op.loops) == 3 else "mfk"
            subscripts = [[index.single_term for index in read.subscripts] for read in op.reads]
            require(
                subscripts == [[m, k], [k, f]],
                "each conv.contract must be a plain matrix product, columns[m, k] * weights[k, f]",
            )
        require(products, "there is no conv.contract")
        largest = max(4 * prod(shape_of(op.operands[0])) for op in products)
        figure = check_at_most(largest, budget, "bytes of columns")
        fewest = ceil_div(pixels, budget // row_bytes)
        require(len(products) == fewest, f"there are {len(products)} products; {fewest} would do")
        multiplications = sum(prod(op.loops.values()) for op in products)
        check_at_most(multiplications, layer.multiplications, "multiplications")
        return figure

    return Case(
        str(layer), layer.multiplications, layer.ir, check, f"limit={limit}" if limit else ""
    )


def _limited_cases(random: Random) -> list[Case]:
    layer = Convolution.draw(random, 2, padded=True)
    pixels, row = prod(layer.result[:3]), _row_bytes(layer)
    too_small = Case(
        str(layer),
        layer.multiplications + 1,
        layer.ir,
        options=f"limit={row - 1}",
        refuse_because=f"one row of the columns takes {row} bytes",
        refusal_mentions=[str(row)],
    )
    limits = (pixels * row, pixels * row - 1, pixels // 2 * row, (pixels // 3 + 1) * row + 5)
    tiny = Convolution.tiny()
    by_rows = [_case(tiny, rows * _row_bytes(tiny)) for rows in (4, 1)]
    return [*by_rows, *(_case(layer, limit) for limit in limits), too_small]


def parts(random: Random) -> list[Part]:
    def cases(general: bool) -> list[Case]:
        drawn = Convolution.draw_set(random, general, general)
        return [_case(layer) for layer in (Convolution.tiny(general, general), *drawn)]

    return [
        Part("plain windows", 4, cases(False)),
        Part("strides, dilations and pads", 2, cases(True)),
        Part("a limit on memory", 4, _limited_cases(random)),
    ]


EXERCISE = Exercise("Turn a convolution into a matrix product, within a memory limit", parts)
