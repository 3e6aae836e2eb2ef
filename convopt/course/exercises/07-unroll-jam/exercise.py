from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.nesting import enclosing_loops, loops_in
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
from convopt.dialects.affine import StoreOp
from convopt.runtime.stats import count_operations


def _case(
    random: Random, loop: str, factor: int, span: range, shares: bool = False, is_tiny: bool = False
) -> Case:
    """Several filters slide along one signal. `loop` is `f` or `o`, and runs over `span`."""
    ranges = {"f": range(3), "o": range(random.randint(4, 6)), "k": range(random.randint(2, 3))}
    if is_tiny:
        ranges = {"f": range(2), "o": range(2), "k": range(2)}
    ranges[loop] = span
    filters, outputs, taps = (each.stop for each in ranges.values())
    arguments = (small_integers if is_tiny else random_arrays)(
        image=[outputs + taps - 1], filter=[filters, taps], out=[filters, outputs]
    )
    image, filter_, expected = (array.astype(np.float64) for array in arguments.values())
    for f in ranges["f"]:
        expected[f, ranges["o"]] += np.correlate(image, filter_[f])[ranges["o"]]
    buffers = Buffers(arguments)
    body = buffers.multiply_add("out[%f, %o]", "image[%o + %k]", "filter[%f, %k]")
    groups, left_over = divmod(len(span), factor)
    others = len(ranges["f"]) * len(ranges["o"]) * taps // len(span)

    def check(module: ModuleOp) -> str | None:
        check_values(module, arguments, {"out": expected})
        check_no_empty_loops(module)
        jammed = [
            inner
            for inner in loops_in(module)
            if sum(isinstance(op, StoreOp) for op in inner.statements) == factor
            if len(enclosing_loops(inner)) == 2 and inner.trip_count == taps
        ]
        require(jammed or not groups, f"no loop over k holds {factor} copies of the body")
        if groups:
            unrolled = enclosing_loops(jammed[0])[list(ranges).index(loop)]
            require(unrolled.trip_count == groups, f"the unrolled loop should run {groups} times")
        budget = others * (groups * (2 * factor + 1) + 3 * left_over)
        return check_at_most(count_operations(module).loads, budget, "loads") if shares else None

    label = ", ".join(f"{name} in {each.start}..{each.stop}" for name, each in ranges.items())
    ir = buffers.function([loops(ranges, body)])
    return Case(label, 0 if is_tiny else len(span), ir, check, f"loop={loop} factor={factor}")


def parts(random: Random) -> list[Part]:
    whole, ragged = ([_case(random, "o", 2, range(count), is_tiny=True)] for count in (4, 5))
    sharing: list[Case] = []
    for loop, factor in zip("fo", random.sample(range(2, 6), 2)):
        count = factor * random.randint(2, 3)
        whole += [_case(random, loop, factor, range(n)) for n in (factor, count)]
        spans = (range(factor - 1), range(count + 1), range(1, count + factor))
        ragged += [_case(random, loop, factor, span) for span in spans]
        sharing += [_case(random, loop, factor, range(count + 1), shares=True)]
    return [
        Part("no remainder", 3, whole),
        Part("remainders", 4, ragged),
        Part("shared loads", 3, sharing),
    ]


_STEPS = [f"convopt.passes.loops.{step}" for step in ("unroll", "unroll_jam", "peel")]

EXERCISE = Exercise(
    "Unroll and jam a loop, remainder included",
    parts,
    forbidden=("convopt.lowering", "convopt.ir.simplification", *_STEPS),
)
