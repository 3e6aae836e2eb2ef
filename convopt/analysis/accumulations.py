"""Updates such as `A[i] = A[i] + x`, whose order does not matter.

This is the one rule under which a step may change rounding: updates of an element with the same
associative and commutative operator may run in any order and grouping, and a product may be
fused into the addition.
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import accesses_of, as_load_or_store, buffers_of, is_pure
from convopt.analysis.ranges import resolve

# Each operator: its kind (as in `vector.reduction`) and the operands that may be the total.
_OPERATORS: dict[str, tuple[str, tuple[int, ...]]] = {
    **{f"arith.{op}": ("add", (0, 1)) for op in ("addf", "addi")},
    **{f"arith.{op}": ("add", (0,)) for op in ("subf", "subi")},
    **{f"arith.{op}": ("mul", (0, 1)) for op in ("mulf", "muli")},
    **{f"arith.{op}": ("max", (0, 1)) for op in ("maximumf", "maxsi")},
    **{f"arith.{op}": ("min", (0, 1)) for op in ("minimumf", "minsi")},
    **{op: ("add", (2,)) for op in ("math.fma", "vector.fma", "conv.dot")},
}


@dataclass(frozen=True)
class Accumulation:
    kind: str
    load: Operation
    update: Operation
    store: Operation

    @property
    def addends(self) -> list[SSAValue]:
        return [value for value in self.update.operands if value.owner is not self.load]


def accumulation_of(store: Operation) -> Accumulation | None:
    """The update that `store` finishes, if nothing else sees the running total."""
    written = as_load_or_store(store)
    if not written or not written.is_write or not written.value.has_one_use():
        return None
    update = written.value.owner
    if not isinstance(update, Operation) or update.name not in _OPERATORS:
        return None
    kind, positions = _OPERATORS[update.name]
    for position in positions:
        load = update.operands[position].owner
        if (
            isinstance(load, Operation)
            and (read := as_load_or_store(load))
            and read.value.has_one_use()
            and read.view is written.view
            and list(map(resolve, read.subscripts)) == list(map(resolve, written.subscripts))
            and _is_undisturbed(load, store, written.view)
        ):
            return Accumulation(kind, load, update, store)
    return None


def _is_undisturbed(load: Operation, store: Operation, view: SSAValue) -> bool:
    """Whether straight-line code that leaves the buffer alone leads from `load` to `store`."""
    buffers = buffers_of(view)
    op = load.next_op
    while op is not None and op is not store:
        if op.regions or not (is_pure(op) or as_load_or_store(op)):
            return False
        if any(access.buffer in buffers for access in accesses_of(op)):
            return False
        op = op.next_op
    return op is store
