from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import (
    check_at_most,
    check_no_empty_loops,
    check_values,
    random_arrays,
    require,
    small_integers,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.dialects.types import lanes_of
from convopt.runtime.stats import count_operations

TINY_WIDTH = 2


def _case(outputs: int, taps: int, stride: int, width: int, counts_loads: bool = False) -> Case:
    """The image has no spare element, so a load that is too wide is out of bounds."""
    draw = small_integers if width == TINY_WIDTH else random_arrays
    arguments = draw(image=[(outputs - 1) * stride + taps], filter=[taps], out=[outputs])
    image, filter_, out = (array.astype(np.float64) for array in arguments.values())
    buffers = Buffers(arguments)
    body = buffers.multiply_add("out[%o]", f"image[%o * {stride} + %k]", "filter[%k]")
    iterations = taps * sum(divmod(outputs, width))

    def check(module: ModuleOp) -> str:
        check_values(module, arguments, {"out": out + np.correlate(image, filter_)[::stride]})
        check_no_empty_loops(module)
        widest = max(lanes_of(op.operands[0]) for op in module.walk() if "store" in op.name)
        require(widest <= width, f"a store has {widest} lanes, but the width is {width}")
        counts = count_operations(module)
        figure = check_at_most(counts.multiply_instructions, iterations, "multiply instructions")
        check_at_most(counts.stores, iterations, "stores")
        return check_at_most(counts.loads, 3 * iterations, "loads") if counts_loads else figure

    ir = buffers.function([loops({"k": range(taps), "o": range(outputs)}, body)])
    label = f"{outputs} outputs, {taps} taps, stride {stride}"
    return Case(label, width * outputs * stride, ir, check, f"width={width}")


def parts(random: Random) -> list[Part]:
    def lengths(width: int) -> list[int]:
        """Less than a vector, whole vectors, and whole vectors with a remainder."""
        ragged = width * random.randint(1, 3) + random.randint(1, width - 1)
        return [random.randint(width // 2 + 1, width - 1), width * (1 if width == 8 else 2), ragged]

    def cases(stride: int, counts_loads: bool = False) -> list[Case]:
        drawn = [
            _case(outputs, random.randint(2, 4), stride, width, counts_loads)
            for width in (4, 8)
            for outputs in lengths(width)
        ]
        return [_case(5, 2, stride, TINY_WIDTH, counts_loads), *drawn]

    return [
        Part("stride 1", 4, cases(1, True)),
        Part("strides 2 and 3", 3, cases(2) + cases(3)),
        Part("one load for each strided access", 3, cases(2, True) + cases(3, True)),
    ]


_STEPS = ("convopt.passes.loops.vectorize", "convopt.passes.loops.peel")

EXERCISE = Exercise(
    "Vectorize a loop with a strided access",
    parts,
    forbidden=("convopt.lowering", "convopt.ir.widening", *_STEPS),
)
