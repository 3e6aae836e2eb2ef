"""`start-sum`: let a sum start from what would be added to it afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import (
    LoadOrStore,
    allocation_of,
    as_load_or_store,
    buffers_written,
    direct_users,
)
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.ranges import interval, plain_loop, resolve
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import name_of
from convopt.dialects.types import is_vector, shape_of
from convopt.errors import Error
from convopt.ir.editing import emit, erase, replace
from convopt.ir.loads_and_stores import load_at
from convopt.ir.lookup import Names
from convopt.passes.step import Step

_Add = arith.AddiOp | arith.AddfOp
_Subtract = arith.SubiOp | arith.SubfOp


@dataclass(frozen=True)
class Addend:
    """What is added to a finished sum, or taken from it."""

    zeroing: Operation
    total: SSAValue
    addition: _Add | _Subtract
    load: LoadOrStore
    subscripts: Sequence[Index]
    """Those of the load, in terms of the loops around `zeroing`."""


def find_addend(buffer: SSAValue, function: FuncOp) -> Addend | str:
    """The addend of the sums in `buffer`, or the reason why they cannot start from one."""
    if allocation_of(buffer) is None:
        return "it is not allocated in the function"
    ops = direct_users(buffer)
    updates = (update for update in map(accumulation_of, ops) if update and update.kind == "add")
    adding = {op for update in updates for op in (update.load, update.store)}
    others = [(op, as_load_or_store(op)) for op in ops if op not in adding]
    scalars = [(op, a) for op, a in others if a and not is_vector(a.value)]
    stores, loads = ([pair for pair in scalars if pair[1].is_write == w] for w in (True, False))
    if (len(others), len(stores), len(loads)) != (2, 1, 1):
        return "besides additions, it must have one store and one load of single elements"
    ((zeroing, zero),), ((_, total),) = stores, loads
    if constant_number(zero.value) != 0:
        return "its sums do not start from zero"

    addition = total.value.get_user_of_unique_use()
    if not isinstance(addition, _Add | _Subtract):
        return "nothing is added to its sums before they are used"
    is_first = addition.lhs is total.value
    other = (addition.rhs if is_first else addition.lhs).owner
    load = as_load_or_store(other) if isinstance(other, Operation) else None
    if not load or load.view not in function.args or not (is_first or isinstance(addition, _Add)):
        return "what is added to its sums must be loaded from an argument"
    if load.view in buffers_written(*(op for op in function.body.ops if op.next_op)):
        return f"%{name_of(load.view)} is written in the function"

    axes = zip(map(plain_loop, total.subscripts), zero.subscripts)
    place = {loop.iv: resolve(index) for loop, index in axes if loop}
    subscripts = list(map(resolve, load.subscripts))
    if not set(variables_of(subscripts)) <= set(place):
        return f"the element of %{name_of(load.view)} does not follow from that of the sum"
    subscripts = [index.substitute(place) for index in subscripts]
    if not all(interval(index).within(n) for index, n in zip(subscripts, shape_of(load.view))):
        return f"%{name_of(load.view)} may have no element for some of the sums"
    return Addend(zeroing, total.value, addition, load, subscripts)


def start_sum(buffer: SSAValue, function: FuncOp) -> None:
    """Move the addition that follows the sums in `buffer` to their start, where it is a load.

        for j: t[j] = 0                            for j: t[j] = bias[j]
        for j: for k: t[j] += f(j, k)       ->     for j: for k: t[j] += f(j, k)
        for j: out[j] = g(t[j] + bias[j])          for j: out[j] = g(t[j])

    The terms of a sum may be added in any order. So this is legal if the buffer is scratch that is
    only set to zero, added to, and loaded in one place, and if the addend is an argument that
    nothing writes, with an element for each sum. It may also be subtracted.
    """
    if isinstance(found := find_addend(buffer, function), str):
        raise Error(f"cannot start the sums in %{name_of(buffer)}: {found}", function)
    store = found.zeroing
    zero, start = store.operands[0], load_at(store, found.load.view, found.subscripts)
    if isinstance(found.addition, _Subtract):
        start = emit(store, type(found.addition)(zero, start))
    store.operands[0] = start
    replace(found.addition, [found.total])
    if found.load.value.first_use is None and isinstance(load := found.load.value.owner, Operation):
        erase(load)


@dataclass(frozen=True)
class StartSum(Step):
    """Start the sums in the scratch `buffer` from the bias that is added to them afterwards."""

    name = "start-sum"

    buffer: str

    def rewrite(self, names: Names) -> None:
        start_sum(names.buffer(self.buffer), names.function)
