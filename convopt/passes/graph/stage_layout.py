"""A stage whose operands have moved. Its loops follow the memory of its largest operand."""

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.ir import Operation, SSAValue

from convopt.analysis.digits import BROADCAST, Digit, digits_of
from convopt.dialects.constants import constant_elements
from convopt.dialects.conv import (
    ContractOp,
    ElementwiseOp,
    ReduceOp,
    StageOp,
    WindowOp,
)
from convopt.dialects.conv.stages import Loops, Read, substituted, within_loops
from convopt.dialects.index import Index, delinearize, linearize, variables_of
from convopt.dialects.types import element_of, row_major_strides, shape_of, tensor_of
from convopt.passes.graph.storage import Order, Storage, View, Walk, axes_of, gathered
from convopt.sizes import nominal


def leading_read(op: StageOp, storage: Storage, layers: Mapping[SSAValue, int]) -> Read | None:
    """The read whose order the result takes. In a tie the later layer wins, for its epilogue."""
    if isinstance(op, ContractOp) or "into" in op.properties:
        return None
    loops = op.loops

    def rank(read: Read) -> tuple[int, int, bool]:
        size = prod(nominal(loops[name]) for name in _loops_used(read, loops))
        return size, layers.get(read.tensor, 0), read.tensor in storage.views

    lead = max(op.reads, key=rank)
    return lead if lead.tensor in storage.views else None


def is_aligned(op: StageOp, read: Read) -> bool:
    """Whether each axis of the result is computed from the same axis of what is read."""
    names = list(op.result_loops)
    return len(names) == len(read.subscripts) and not any(
        index.uses(name) for own, index in zip(names, read.subscripts) for name in {*names} - {own}
    )


def in_order(op: StageOp, order: Order, storage: Storage) -> Operation:
    """The stage with its result in that order."""
    loops, whole = order.loops(op.result_loops, op.loops)
    if not isinstance(op, ElementwiseOp):
        return rebuilt(op, _reads(op, whole, loops | op.reduced_loops, storage), loops)
    # It leaves the rest of a last block alone, so its loop over the channels stays whole.
    if order.block:
        loops, _ = Order.channels_last(len(op.loops)).loops(op.loops)
    shape = order.loops(axes_of(shape_of(op.result)))[0].values()
    result, into = tensor_of(element_of(op.result), shape), order.subscripts(op.destination)
    reads = _reads(op, {}, loops, storage)
    return ElementwiseOp.get(reads, loops, op.detach_region(0), result, into, op.guards)


def as_it_is(op: StageOp, storage: Storage) -> Operation:
    reads = _reads(op, {}, op.loops, storage)
    if isinstance(op, ContractOp):
        reads = [_as_matrices(read, op) for read in reads]
    if not isinstance(op, ElementwiseOp):
        return rebuilt(op, reads, op.result_loops)
    code = op.detach_region(0)
    return ElementwiseOp.get(reads, op.loops, code, op.result.type, op.destination, op.guards)


def _as_matrices(read: Read, op: ContractOp) -> Read:
    """Where the matrices of a batch are interleaved, a reshape gives their rows an axis.

    `x[row * 49 + batch, k]` becomes `x[row, batch, k]`, whose panels can be packed.
    """
    loops, subscripts, shape = op.loops, list[Index](), list[int]()
    batch = set(op.result_loops).intersection(*(_loops_used(own, loops) for own in op.reads))
    for index, size in zip(read.subscripts, shape_of(read.tensor)):
        steps = {index.slope(name) for name in variables_of([index]) if name not in batch}
        for step in sorted(filter(None, steps), reverse=True):
            outer, inner = (within_loops(part, loops) for part in (index // step, index % step))
            if step > 1 and size % step == 0 and not outer.divides and not inner.divides:
                subscripts, shape = [*subscripts, outer], [*shape, size // step]
                index, size = inner, step
        subscripts, shape = [*subscripts, index], [*shape, size]
    if len(shape) == len(read.subscripts):
        return read
    flat = linearize(list(map(Index.of, axes := axes_of(shape))), shape)
    whole = substituted(Read(read.tensor, delinearize(flat, shape_of(read.tensor))), {}, axes)
    return Read(gathered(whole, axes, op), subscripts)


def walks_along(op: StageOp, lead: Read, storage: Storage) -> tuple[Walk, Walk] | None:
    """Loops for the result and for the reduction that walk the tensor behind `lead` in order.

    There is at least one for each of its axes, so an element-wise result has the tensor's shape.
    """
    is_plain = not isinstance(op, ElementwiseOp) or op.is_plain
    if not is_plain or not lead.stays_in_bounds(op.loops):
        return None
    read = storage.view_of(lead.tensor).at(lead.subscripts, op.loops)
    digits, reduced = digits_of(read.subscripts, op.loops), op.reduced_loops
    if digits is None or any(digit.axis == BROADCAST for digit in digits):
        return None
    kept = [digit for digit in digits if digit.loop not in reduced]
    # A softmax reads one maximum for all of its last loop, which must then remain a loop.
    others = {digit.loop for digit in kept if digit.loop != kept[-1].loop}
    is_apart = bool(others) and any(_loops_used(other, op.loops) == others for other in op.reads)
    by_axis = ([d for d in kept if d.axis == axis] for axis in range(len(read.subscripts)))
    runs = [run for along in by_axis for run in _runs(along) or [[]]]
    if is_apart and len(runs[-1]) > 1:
        runs[-1:] = runs[-1][:-1], runs[-1][-1:]
    result = Walk.of(runs)
    summed = _runs([digit for digit in digits if digit.loop in reduced])
    return result, Walk.of(summed, list(result.runs))


def _loops_used(read: Read, loops: Loops) -> set[str]:
    return {name for name in variables_of(read.subscripts) if loops[name] != 1}


def _runs(digits: Sequence[Digit]) -> list[list[Digit]]:
    runs: list[list[Digit]] = []
    for digit in digits:
        if runs and digit.follows(runs[-1][-1]):
            runs[-1].append(digit)
        else:
            runs.append([digit])
    return runs


def along(op: StageOp, result: Walk, reduced: Walk, storage: Storage) -> tuple[Operation, View]:
    """The stage with those loops, and the view of its old result."""
    both = Walk(result.runs | reduced.runs)
    reads = _reads(op, both.old_loops(op.loops), both.loops, storage)
    new, old = rebuilt(op, reads, result.loops, reduced.loops), op.result_loops
    return new, View(Read(new.results[0], result.new_loops(old)), old)


def rebuilt(
    op: StageOp, reads: Sequence[Read], loops: Loops, reduced: Loops | None = None
) -> Operation:
    element, reduced = element_of(op.result), op.reduced_loops if reduced is None else reduced
    if isinstance(op, ElementwiseOp):
        result = tensor_of(element, loops.values())
        return ElementwiseOp.get(reads, loops, op.detach_region(0), result)
    if isinstance(op, WindowOp):
        return WindowOp.get(reads[0], loops, op.fill_value, element, op.offset_value)
    if isinstance(op, ContractOp):
        return ContractOp.get(reads, loops, reduced, element, unsigned=op.unsigned is not None)
    assert isinstance(op, ReduceOp)
    return ReduceOp.get(reads[0], loops, reduced, op.kind.data, element)


def _reads(op: StageOp, old: dict[str, Index], loops: Loops, storage: Storage) -> list[Read]:
    """Those of `op` in the new `loops`, in whose terms `old` gives its own."""
    return [_read(op, read, old, loops, storage) for read in op.reads]


def _read(op: StageOp, given: Read, old: dict[str, Index], loops: Loops, storage: Storage) -> Read:
    wanted, view = substituted(given, old, loops), storage.view_of(given.tensor)
    read = view.at(wanted.subscripts, loops)
    if view.block:
        return read
    is_inside = wanted.stays_in_bounds(loops) and read.stays_in_bounds(loops)
    if is_inside and isinstance(op, ElementwiseOp) and not any(i.divides for i in given.subscripts):
        return _for_vectors(read, loops, op) if read != given else read
    if is_inside and not any(index.divides for index in read.subscripts):
        return read
    return storage.whole_view_of(given.tensor, op).at(wanted.subscripts, loops)


def _for_vectors(read: Read, loops: Loops, before: Operation) -> Read:
    """With plain subscripts, if that is free, or if the last loop would gather lane by lane."""
    used = {name: loops[name] for name in loops if name in variables_of(read.subscripts)}
    if read.is_view(loops):
        used = loops
    elif not used or not _is_worth_gathering(read, list(loops)[-1], loops):
        return read
    return Read(gathered(read, used, before), list(map(Index.of, used)))


def _is_worth_gathering(read: Read, lane: str, loops: Loops) -> bool:
    slopes = [index.slope(lane) for index in read.subscripts]
    stride = sum(s * n for s, n in zip(slopes, row_major_strides(shape_of(read.tensor))) if s)
    is_constant = constant_elements(read.tensor) is not None  # Its copy is made at compile time.
    return loops[lane] != 1 and (None in slopes or (is_constant and nominal(stride) > 1))
