"""Which ops lie inside which."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.ranges import late_copies
from convopt.dialects.affine import UNROLL, ForOp
from convopt.dialects.names import walk
from convopt.limits import MAX_UNROLLED_OPS


def ancestors(op: Operation) -> Iterator[Operation]:
    """The ops around `op`, innermost first."""
    # `parent_op()` takes three calls for each level, and this is the steps' hottest loop.
    while (block := op.parent) and (region := block.parent) and (parent := region.parent):
        yield (op := parent)


def enclosing_loops(op: Operation) -> list[ForOp]:
    """The loops around `op`, outermost first."""
    return [parent for parent in ancestors(op) if isinstance(parent, ForOp)][::-1]


def loops_in(root: Operation) -> list[ForOp]:
    """The loops in `root`, itself included, in the order of the text."""
    return [op for op in walk(root) if op.regions and isinstance(op, ForOp)]


def is_unrolled(loop: ForOp) -> bool:
    """Whether the loop is marked `conv.unroll`, and its bounds and size let a back end obey."""
    return _marked_copies(loop) > 0 and unrolled_size(loop) <= MAX_UNROLLED_OPS


def unrolled_size(op: Operation) -> int:
    """How many ops `op` stands for, once the marked loops in it are unrolled."""
    if not op.regions:
        return 1
    inside = sum(unrolled_size(child) for r in op.regions for b in r.blocks for child in b.ops)
    return 1 + inside * (_marked_copies(op) or 1)


def _marked_copies(op: Operation) -> int:
    if UNROLL not in op.attributes or not isinstance(op, ForOp) or op.is_parallel:
        return 0
    has_one_start = len(op.lower) == 1 and op.lower[0].is_constant
    return (op.trip_count or late_copies(op)) if has_one_start else 0


def contains(outer: Operation, op: Operation) -> bool:
    return op is outer or (bool(outer.regions) and _is_inside(op, outer))


def _is_inside(op: Operation, outer: Operation) -> bool:
    for parent in ancestors(op):  # noqa: SIM110  `any` takes twice as long.
        if parent is outer:
            return True
    return False


def is_defined_in(value: object, outer: Operation) -> bool:
    """Whether `value` belongs to the regions of `outer`, as its induction variable does."""
    if not isinstance(value, SSAValue):
        return False
    if isinstance(owner := value.owner, Block):
        return (parent := owner.parent_op()) is not None and contains(outer, parent)
    return _is_inside(owner, outer)


def ancestor_in(block: Block, op: Operation) -> Operation | None:
    """The op of `block` that is `op` or holds it."""
    return next((outer for outer in (op, *ancestors(op)) if outer.parent is block), None)


def users(value: SSAValue) -> list[Operation]:
    return list(dict.fromkeys(use.operation for use in value.uses))


def free_values(op: Operation) -> list[SSAValue]:
    """The values that `op`, or anything in it, takes from outside."""
    if not op.regions:
        return list(dict.fromkeys(op.operands))
    used = dict.fromkeys(operand for inner in walk(op) for operand in inner._operands)
    own = values_defined_in(op)
    return [value for value in used if value not in own]


def values_defined_in(outer: Operation) -> set[SSAValue]:
    values: set[SSAValue] = set()
    for op in walk(outer):
        values.update(op.results)
        for region in op.regions:
            values.update(argument for block in region.blocks for argument in block.args)
    return values.difference(outer.results)
