"""Cleaning up after a step: simple subscripts, no needless bounds, no dead or repeated code."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import Buffer, as_load_or_store, buffers_of, buffers_written, is_pure
from convopt.analysis.nesting import loops_in
from convopt.analysis.polyhedra import exact_intervals
from convopt.analysis.ranges import interval, max_trip_count, range_of, simplified
from convopt.dialects import affine
from convopt.dialects.index import Index, Interval, variables_of
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.types import is_memref
from convopt.errors import Error
from convopt.ir.editing import erase, insert_before, plain_positions, replace


def simplify(*roots: Operation) -> None:
    """Simplify inside the roots. Every loop stays, since a caller or a later pass may name it."""
    for root in roots:
        _simplify_op(root, drops_loops=False)


def prune(root: Operation) -> None:
    """Simplify, and also remove the loops inside `root` that never run."""
    _simplify_op(root, drops_loops=True)


def prune_ops(block: Block, ops: Iterable[Operation], drops_loops: bool = True) -> None:
    """Simplify some ops of `block`, any of which may be removed."""
    for op in ops:
        if drops_loops and op.regions and isinstance(op, affine.ForOp) and _never_runs(op):
            replace(op, op.inits)
            continue
        _simplify_op(op, drops_loops)
        if op.name == affine.IfOp.name and isinstance(op, affine.IfOp):
            _fold_conditions(op, drops_loops)
    remove_dead(block)


def _never_runs(loop: affine.ForOp) -> bool:
    _simplify_indices(loop)
    return max_trip_count(loop) == 0


def _simplify_op(op: Operation, drops_loops: bool) -> None:
    # Here and below, cheap tests come first: `isinstance` is slow on xDSL's classes.
    if op.name.startswith("affine.") and op.properties and isinstance(op, affine.IndexedOp):
        _simplify_indices(op)
    for region in op.regions:
        for block in region.blocks:
            prune_ops(block, list(block.ops), drops_loops)


def _simplify_indices(op: affine.IndexedOp) -> None:
    old = op.get_indices()
    new = tuple(map(simplified, old))
    if op.regions and isinstance(op, affine.ForOp):
        new = tuple(map(_without_fixed_variables, new))
    if new != old or _ignores_an_operand(op):
        op.set_indices(new)
    if op.regions and isinstance(op, affine.ForOp) and len(new) > 2:
        _prune_bounds(op, lambda differences: [interval(index) for index in differences])


def _ignores_an_operand(op: affine.IndexedOp) -> bool:
    """Whether `op` has an operand that its map does not use, and that would keep it in a loop."""
    used, plain = variables_of(op.get_indices()), plain_positions(op)
    if len(used) + len(plain) == len(op._operands):
        return False
    return not {*used, *(op._operands[position] for position in plain)}.issuperset(op._operands)


def _without_fixed_variables(bound: Index) -> Index:
    """`bound` with a constant for each variable that has one value, as in a loop that runs once."""
    if bound.is_constant:
        return bound
    spans = {variable: range_of(variable) for variable in bound.variables()}
    return bound.substitute({v: int(s.low) for v, s in spans.items() if s.low == s.high})


def _prune_bounds(
    loop: affine.ForOp, measure: Callable[[Sequence[Index]], Sequence[Interval]]
) -> None:
    def needed(bounds: Sequence[Index], sign: int) -> list[Index]:
        kept = list(dict.fromkeys(bounds))
        for bound in reversed(list(kept)):
            gaps = [(bound - other) * sign for other in kept if other is not bound]
            if gaps and any(gap.low >= 0 for gap in measure(gaps)):
                kept.remove(bound)
        return kept

    lower, upper = needed(loop.lower, -1), needed(loop.upper, 1)
    if len(lower) + len(upper) < len(loop.get_indices()):
        loop.set_bounds(lower, upper)


def tighten_bounds(root: affine.ForOp) -> None:
    """Ask isl which bounds of the loops inside `root` are needless, and which are constant."""
    for loop in loops_in(root)[1:]:
        if all(bound.is_constant for bound in loop.get_indices()):
            continue

        def measure(indices: Sequence[Index], at: Operation = loop) -> Sequence[Interval]:
            return exact_intervals(at, indices) or [Interval()] * len(indices)

        given, had_limit = (loop.lower, loop.upper), max_trip_count(loop) is not None
        _prune_bounds(loop, measure)
        if had_limit and max_trip_count(loop) is None:
            loop.set_bounds(*given)  # Only the needless bound showed that the last tile is short.
        bounds = loop.get_indices()
        spans = measure(bounds)
        loop.set_indices(
            [Index(int(s.low)) if s.low == s.high else b for b, s in zip(bounds, spans)]
        )


def _fold_conditions(op: affine.IfOp, drops_loops: bool) -> None:
    undecided: list[affine.Condition] = []
    taken = op.then_region
    for condition in op.conditions:
        span = interval(condition.index)
        if span.high < 0 or (condition.equality and span.low > 0):
            taken, undecided = op.else_region, []
            break
        if span.low < 0 or (condition.equality and span.high > 0):
            undecided.append(condition)
    if undecided:
        if len(undecided) < len(op.conditions):
            op.set_conditions(undecided)
        return
    skipped = op.else_region if taken is op.then_region else op.then_region
    if not drops_loops and any(loops_in(statement) for b in skipped.blocks for statement in b.ops):
        return
    *statements, terminator = list(taken.ops) if taken.blocks else [None]
    insert_before(op, *(statement for statement in statements if statement))
    replace(op, list(terminator.operands) if terminator else [])


def remove_dead(block: Block) -> None:
    """Erase the computations, loads and allocations that nothing uses."""
    op = block.last_op
    while op is not None:
        op, candidate = op._prev_op, op
        is_unused = candidate.results and not any([r.first_use for r in candidate.results])
        if is_unused and (
            is_pure(candidate) or as_load_or_store(candidate) or isinstance(candidate, AnyAlloc)
        ):
            erase(candidate)


def share_repeated_values(block: Block) -> None:
    """Eliminate the common subexpressions and repeated loads that unrolling leaves in `block`."""
    known: dict[Hashable, SSAValue] = {}
    loaded: dict[Buffer, list[Hashable]] = {}
    for op in list(block.ops):
        access, key = as_load_or_store(op), None
        if len(op.results) == 1 and (access or (is_pure(op) and not is_memref(op.results[0]))):
            (result,) = op.results
            if (first := known.setdefault(key := _key(op), result)) is not result:
                replace(op, [first])
                continue
        try:
            if access and not access.is_write:
                for buffer in buffers_of(access.view):
                    loaded.setdefault(buffer, []).append(key)
            elif not is_pure(op):
                for key in (
                    key for buffer in buffers_written(op) for key in loaded.pop(buffer, ())
                ):
                    known.pop(key, None)
        except Error:
            known.clear()  # It may have written anything.


def _key(op: Operation) -> Hashable:
    if isinstance(op, affine.IndexedOp):
        plain = op._operands[: op.PLAIN_OPERANDS]
        return type(op), *plain, op.get_indices(), op.results[0].type
    # As text, because -0.0 equals 0.0.
    settings = str(op.properties["value"]) if op.name == "arith.constant" else None
    return type(op), *op._operands, settings or tuple(op.properties.items()), op.results[0].type
