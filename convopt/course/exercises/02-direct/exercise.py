from dataclasses import replace
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_no_empty_loops, check_only_ops, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution
from convopt.runtime.stats import count_operations


def _case(layer: Convolution) -> Case:
    def check(module: ModuleOp) -> str:
        check_only_ops(module, ("affine", "arith", "memref"))
        layer.check_values(module)
        check_no_empty_loops(module)
        allocations = sum(op.name in ("memref.alloc", "memref.alloca") for op in module.walk())
        require(allocations == 1, "a direct convolution allocates nothing but its result")
        multiplications = count_operations(module).multiplications
        return check_at_most(multiplications, layer.multiplications, "multiplications")

    return Case(str(layer), layer.multiplications, layer.ir, check)


def parts(random: Random) -> list[Part]:
    def cases(strided: bool, padded: bool) -> list[Case]:
        tiny, drawn = (
            Convolution.tiny(strided, padded),
            Convolution.draw_set(random, strided, padded),
        )
        return list(map(_case, [tiny, tiny.transposed(), *drawn]))

    # A guard may be left out where nothing is padded, but one padded side is enough to need it.
    plain = Convolution.draw(random, 1)
    sides = [replace(plain, pads=tuple(int(n == side) for n in range(4))) for side in range(4)]

    return [
        Part("plain windows", 4, cases(False, False)),
        Part("strides and dilations", 3, cases(True, False)),
        Part("padding", 3, [*cases(False, True), *cases(True, True), *map(_case, sides)]),
    ]


EXERCISE = Exercise("Lower a convolution to affine loops", parts)
