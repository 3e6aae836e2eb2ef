"""Loops and conditions that carry tensors, as loops and conditions on their buffers."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.analysis.ranges import resolve
from convopt.dialects.affine import INDEX, ForOp
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.bufferization import Bufferizer, Translation, is_tensor, positive
from convopt.frontend.linalg.buffers import View, largest_shape, size_of
from convopt.ir.editing import erase, insert_before


def _for(loops: Bufferizer, op: Any) -> list[View | SSAValue]:
    if isinstance(op, ForOp):
        lower, upper = (
            [resolve(i.substitute({v: loops.index(v) for v in i.variables()})) for i in side]
            for side in (op.lower, op.upper)
        )
        step = op.stride
    else:
        start, end, stride = map(loops.index, (op.lb, op.ub, op.step))
        lower, upper, step = [start], size_of(end), positive(stride)
    counter, *carried = (block := op.body.block).args
    positions = range(len(op.operands) - len(carried), len(op.operands))
    homes = {a: loops.writable(op, n) for a, n in zip(carried, positions) if is_tensor(a)}
    inits = [loops.scalars[op.operands[n]] for a, n in zip(carried, positions) if a not in homes]
    insert_before(loops.end, loop := ForOp.get(counter.name_hint or "i", lower, upper, step, inits))
    inner, results = iter(loop.block.args[1:]), iter(loop.results)
    with loops.inside(loop.terminator):
        number = (
            loop.iv
            if counter.type == INDEX
            else loops.add(arith.IndexCastOp(loop.iv, counter.type))
        )
        end = loops.run(block, [number, *(homes.get(a) or next(inner) for a in carried)])
        yielded = dict(zip(carried, end.operands))
        _bring_home(loops, [(loops.views[yielded[a]], home) for a, home in homes.items()], op)
        loop.terminator.operands = [loops.scalars[yielded[a]] for a in carried if a not in homes]
    return [homes.get(a) or next(results) for a in carried]


def _bring_home(loops: Bufferizer, moves: Sequence[tuple[View, View]], op: Operation) -> None:
    """Copy each view to its home, all at once."""
    if any(list(map(set, view.sizes)) != list(map(set, home.sizes)) for view, home in moves):
        raise Error("each tensor that it yields must keep one shape", op)
    written = {home.buffer for _, home in moves}
    moves = [(loops.duplicate(v) if v != h and v.buffer in written else v, h) for v, h in moves]
    for view, home in moves:
        loops.copy(view, home)


def _forall(loops: Bufferizer, op: Any) -> list[View]:
    block, count = op.body.block, len(op.results)
    homes = [loops.writable(op, n) for n in range(len(op.operands) - count, len(op.operands))]
    *_, end = block.ops
    for result, shared, home in zip(op.results, block.args[len(block.args) - count :], homes):
        if not any(insertion.operands[1] is shared for insertion in end.regions[0].ops):
            loops.define(result, home)  # Nothing else says that the content is still needed.
    counters: list[SSAValue] = []
    with loops.inside(loops.end):
        for counter, lower, upper, step in zip(block.args, *op.bounds):
            bounds = (
                [loops.index(lower)],
                size_of(loops.index(upper)),
                positive(loops.index(step)),
            )
            insert_before(loops.end, loop := ForOp.get(counter.name_hint or "i", *bounds))
            counters.append(loop.iv)
            loops.end = loop.terminator
        for insertion in loops.run(block, [*counters, *homes]).regions[0].ops:
            source, dest = insertion.operands[:2]
            _put(loops, loops.views[source], loops.slice(insertion, loops.views[dest], source))
    return homes


def _put(loops: Bufferizer, source: View, target: View) -> None:
    overlaps = source.buffer is target.buffer and source != target
    loops.copy(loops.duplicate(source) if overlaps else source, target)


def _if(loops: Bufferizer, op: scf.IfOp) -> list[View | SSAValue]:
    """Each branch copies its tensors into buffers from before, and yields their open sizes."""
    regions = [Region(Block([scf.YieldOp()])) for _ in op.regions]
    insert_before(loops.end, draft := type(op)(loops.scalars[op.cond], [], regions[0], regions[1]))
    ends, yielded = [next(iter(region.ops)) for region in regions], list[Sequence[SSAValue]]()
    for region, end in zip(op.regions, ends):
        with loops.inside(end):
            yielded.append(loops.run(region.block, []).operands)
    homes: dict[SSAValue, SSAValue] = {}
    for result, *values in zip(op.results, *yielded):
        if is_tensor(result):
            shapes = [largest_shape(loops.views[value].sizes) for value in values]
            with loops.inside(draft):
                homes[result] = loops.new(
                    loops.sizes(list(map(max, *shapes))), element_of(result)
                ).buffer
    for end, values in zip(ends, yielded):
        with loops.inside(end):
            end.operands = [
                scalar
                for result, value in zip(op.results, values)
                for scalar in _leave_branch(loops, value, result, homes.get(result))
            ]
    detached = [draft.detach_region(0) for _ in regions]
    insert_before(
        draft, final := type(op)(draft.cond, ends[0].operand_types, detached[0], detached[1])
    )
    erase(draft)
    results = iter(final.results)

    def view_of(result: SSAValue) -> View:
        pairs = zip(shape_of(result), shape_of(homes[result]))
        sizes = [
            (Index(n),) if n >= 0 else (Index.of(next(results)), Index(most)) for n, most in pairs
        ]
        return View.whole(homes[result], sizes)

    return [view_of(result) if result in homes else next(results) for result in op.results]


def _leave_branch(
    loops: Bufferizer, value: SSAValue, result: SSAValue, home: SSAValue | None
) -> list[SSAValue]:
    if home is None:
        return [loops.scalars[value]]
    sizes = loops.copy(view := loops.views[value], View.whole(home, view.sizes)).sizes
    return [loops.value_of(*size) for size, n in zip(sizes, shape_of(result)) if n < 0]


TRANSLATIONS: dict[str, Translation] = {
    "affine.for": _for,
    "scf.for": _for,
    "scf.forall": _forall,
    "scf.if": _if,
}
