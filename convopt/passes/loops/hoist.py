"""`loop-hoist`: keep the elements that a loop does not move along in registers."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

from convopt.analysis.accesses import Access, accesses_in, allocation_of, as_load_or_store
from convopt.analysis.footprints import Elements
from convopt.analysis.nesting import enclosing_loops, is_defined_in
from convopt.analysis.polyhedra import asking_isl
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.ir.editing import Namer, erase, if_it_runs, replace
from convopt.ir.loads_and_stores import load_at, store_at
from convopt.ir.lookup import Names
from convopt.ir.privatization import StackSlot
from convopt.passes.step import Step


def hoist(loop: ForOp) -> None:
    """Load before the loop, and store after it, each element that all its iterations use.

        for k in 0..j:                         if j > 0: held[] = A[i, j]
            A[i, j] -= A[i, k] * x[k]    ->    for k in 0..j: held[] -= A[i, k] * x[k]
                                               if j > 0: A[i, j] = held[]

    The element, a scalar or a vector, lives in a register as BUFFER_held. Unlike `stage-buffer`,
    this leaves the loop's other accesses to the buffer alone. Legal for an element that the body
    itself reads first, if none of those other accesses may meet it where either is a write. It
    fails if the loop has no such element.
    """
    if not (elements := hoistable_elements(loop)):
        raise Error(f"%{name_of(loop)} has no element that could stay in a register", loop)
    fresh, following = Namer(loop), loop.next_op
    assert following is not None
    slots = [
        StackSlot(fresh(f"{name_of(load.view)}_held"), load.op.results[0], loop)
        for load, *_ in elements
    ]
    before, after = if_it_runs(loop, loop), None
    for element, slot in zip(elements, slots):
        place, lanes = (element[0].view, _subscripts(element[0])), element[0].spans.get("lane")
        slot.store(load_at(before, *place, lanes), before)
        if any(access.is_write for access in element):
            after = after or if_it_runs(loop, following)
            store_at(after, slot.load(after), *place)
        for access in element:
            if access.is_write:
                slot.store(access.op.operands[0], access.op)
                erase(access.op)
            else:
                replace(access.op, [slot.load(access.op)])


def hoistable_elements(loop: ForOp) -> list[Sequence[Access]]:
    """For each element that `hoist` would take, the accesses to it."""
    accesses = accesses_in(loop)
    groups: dict[Hashable, list[Access]] = defaultdict(list)
    for access in accesses:
        if _is_fixed(access, loop):
            groups[access.view, *access.view_subscripts, *access.spans.values()].append(access)
    elements = Elements(enclosing_loops(loop))
    touched = cache(lambda access: elements.touched([access]))

    def may_meet(first: Access, second: Access) -> bool:
        if second.subscripts is None:
            return True
        ours, theirs = touched(first), touched(second)
        with asking_isl():
            return not ours.intersect(theirs).is_empty()

    return [
        group
        for group in groups.values()
        if not group[0].is_write
        and not any(
            may_meet(group[0], other)
            for other in accesses
            if other.buffer == group[0].buffer and other not in group
            if other.is_write or any(access.is_write for access in group)
        )
    ]


def _is_fixed(access: Access, loop: ForOp) -> bool:
    """Whether each iteration makes the access, at one place that is not in a register already."""
    if access.op.parent_op() is not loop or access.subscripts is None:
        return False
    named = as_load_or_store(access.op)
    if not named or (allocation_of(named.view) and shape_of(named.view) == shape_of(named.value)):
        return False
    needed = [access.view, *variables_of(access.view_subscripts)]
    return not any(is_defined_in(value, loop) for value in needed)


def _subscripts(access: Access) -> list[Index]:
    return [index.substitute({"lane": 0}) for index in access.view_subscripts]


@dataclass(frozen=True)
class LoopHoist(Step):
    """Keep the elements that all iterations of `loop` use in registers."""

    name = "loop-hoist"

    loop: str

    def rewrite(self, names: Names) -> None:
        hoist(names.loop(self.loop))
