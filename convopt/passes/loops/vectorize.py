"""`loop-vectorize`: run a loop's iterations as the lanes of vectors."""

from dataclasses import dataclass

from convopt.analysis.dependences import Dependence, Dependences, Event, Time
from convopt.analysis.variance import Variance
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import inline_single_iteration, iteration_number, normalize
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize
from convopt.ir.simplification import simplify
from convopt.ir.widening import expose_scratch, widen
from convopt.limits import MAX_LANES
from convopt.passes.loops.peel import peel_remainder, useful_factor, with_one_start
from convopt.passes.step import Step, require_at_least
from convopt.target import find_target


def vectorize(loop: ForOp, width: int, stride: int = 1) -> None:
    """Run `width` iterations at once.

        for i in 0..11:                 for i in 0..8 step 4: B[i:i+4] = A[i:i+4] * c
            B[i] = A[i] * c      ->     B[8:11] = A[8:11] * c

    The loop need not be innermost, and a width is cut to its length. Each op in the loop runs, in
    turn, for all lanes, so this is legal if no dependence between the lanes leads to an earlier op.

    A sum keeps an accumulator in each lane. Strided and data-dependent accesses, reversed stores,
    and conditions or loops that differ between lanes, run lane by lane. A remainder of known length
    becomes a shorter vector where that is legal, and any other a scalar loop.

    A load that runs backwards, or repeats elements as `A[i floordiv 2]` does, is shuffled.
    A load that moves on by at most `stride` elements reads whole vectors, and picks its lanes from
    them, if the elements in between are known to be initialised. If not, it runs lane by lane.
    """
    require_at_least(2, "width", width, loop)
    require_at_least(1, "stride", stride, loop)
    if width > MAX_LANES:
        raise Error(f"the width {width} is over the limit of {MAX_LANES}", loop)
    if stride > width:
        raise Error(f"the stride {stride} is more than the width {width}", loop)
    privatize(loop)
    expose_scratch(loop)
    simplify(loop)
    width = useful_factor(loop, width)
    for version in with_one_start(loop):
        _vectorize_from_start(version, width, stride)


def _vectorize_from_start(loop: ForOp, width: int, stride: int) -> None:
    if loop.stride > 1:
        normalize(loop)
        simplify(loop)
    # Peeling decides some conditions and bounds, and so which ops run lane by lane. Test after it.
    peeled = peel_remainder(loop, width)
    if dependence := _reversed_by_lanes(loop, width):
        raise dependence.refusal(f"cannot vectorize %{name_of(loop)}", loop)
    widen(loop, width, stride)
    if peeled and (rest := peeled.tail.trip_count) and not _reversed_by_lanes(peeled.tail, rest):
        inline_single_iteration(widen(peeled.tail, rest, stride))


def _reversed_by_lanes(loop: ForOp, width: int) -> Dependence | None:
    variance, number = Variance(loop), iteration_number(loop)

    def new_time(event: Event) -> Time:
        # Inside a loop or condition that differs between lanes, the lanes run one by one.
        ops = [*event.path[1:], event.access.op]
        depth = next((d for d, op in enumerate(ops) if variance.diverges(op)), len(ops) - 1)
        return [number // width, *event.time[2 : 2 * depth + 3], number]

    return Dependences(loop).find_reversed(new_time)


@dataclass(frozen=True)
class LoopVectorize(Step):
    """Run `width` iterations of `loop` at once; by default a host vector of f32."""

    name = "loop-vectorize"

    loop: str
    width: int | None = None
    stride: int | None = None

    def rewrite(self, names: Names) -> None:
        width = find_target("host").lanes(4) if self.width is None else self.width
        vectorize(names.loop(self.loop), width, 1 if self.stride is None else self.stride)
