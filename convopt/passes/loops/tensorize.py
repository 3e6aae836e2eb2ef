"""`tensorize`: replace a small sum of integer products by a dot-product op."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i16, i32
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import (
    LoadOrStore,
    as_load_or_store,
    buffers_of,
    is_division,
    is_pure,
)
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.directions import runs_along
from convopt.analysis.ranges import resolve
from convopt.analysis.variance import Variance
from convopt.dialects.affine import ForOp
from convopt.dialects.conv import DotOp
from convopt.dialects.conv.dot import GROUP_BYTES
from convopt.dialects.index import variables_of
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, lanes_of
from convopt.errors import Error
from convopt.ir.editing import block_of, emit, inline_iteration, replace
from convopt.ir.loads_and_stores import load_at, shuffled
from convopt.ir.lookup import Names
from convopt.ir.simplification import prune_ops, simplify
from convopt.passes.step import Step


@dataclass(frozen=True)
class _Factor:
    addends: Sequence[LoadOrStore]
    """One load, or several that are added before they are extended."""
    is_unsigned: bool

    def is_adjacent(self, loop: ForOp) -> bool:
        return all(_moves_along_last_axis(load, loop) for load in self.addends)


@dataclass(frozen=True)
class DotUpdate:
    """An update that means, over its whole loop, what one `conv.dot` means."""

    total: SSAValue
    update: Operation
    factors: tuple[_Factor, _Factor]


def match_dots(loop: ForOp, gather: bool = False) -> list[DotUpdate] | str:
    """The loop as dot products, or the reason why it is none."""
    effects = [op for op in loop.statements if not is_pure(op) and not _is_load(op)]
    found = list(filter(None, map(accumulation_of, effects)))
    totals = [access for op in effects if (access := as_load_or_store(op))]
    if len(loop.results) == 1 and not effects:
        updates = [(loop.block.args[1], loop.terminator.operands[0].owner)]
    elif not loop.results and len(found) == len(effects) and len({t.view for t in totals}) == 1:
        updates = [(each.load.results[0], each.update) for each in found]
        if any(Variance(loop).varying.intersection(each.load.operands) for each in found):
            return "each iteration adds to another element"
    else:
        return "it must do nothing but add to one total"
    dots: list[DotUpdate] = []
    for total, update in updates:
        if isinstance(dot := _match_update(loop, total, update, totals, gather), str):
            return dot
        dots.append(dot)
    return "a division in it might fail" if any(map(is_division, loop.statements)) else dots


def _match_update(
    loop: ForOp, total: SSAValue, update: object, written: Sequence[LoadOrStore], gather: bool
) -> DotUpdate | str:
    if not isinstance(update, arith.AddiOp) or total.type != i32 or total not in update.operands:
        return "it must add to a total of type i32"
    product = (update.rhs if update.lhs is total else update.lhs).owner
    if not isinstance(product, arith.MuliOp) or not total.has_one_use():
        return "what it adds must be a product"
    lhs, rhs = map(_factor, product.operands)
    loads = [*lhs.addends, *rhs.addends] if lhs and rhs else []
    if not lhs or not rhs or {load.value.type for load in loads} not in ({i8}, {i16}):
        return "the factors must be loads of i8, or of i16, that are extended to i32"
    group = GROUP_BYTES // element_bytes(loads[0].value)
    if loop.trip_count != group or loop.stride != 1 or len(loop.lower) != 1:
        return f"for {loads[0].value.type} it must run exactly {group} times, with a step of 1"
    may_gather = gather and (lhs.is_adjacent(loop) or rhs.is_adjacent(loop))
    for load in loads:
        if not (_follows_only if may_gather else _moves_along_last_axis)(load, loop):
            return f"it must read adjacent elements of %{name_of(load.view)}"
        if any(buffers_of(store.view) & buffers_of(load.view) for store in written):
            return f"the total may lie in %{name_of(load.view)}"
    return DotUpdate(total, update, (lhs, rhs))


def _is_load(op: Operation) -> bool:
    return (access := as_load_or_store(op)) is not None and not access.is_write


def _factor(value: SSAValue) -> _Factor | None:
    if not isinstance(extension := value.owner, arith.ExtSIOp | arith.ExtUIOp):
        return None
    narrow = extension.operands[0]
    addends = narrow.owner.operands if isinstance(narrow.owner, arith.AddiOp) else [narrow]
    owners = (addend.owner for addend in addends)
    loads = [load for op in owners if isinstance(op, Operation) and (load := as_load_or_store(op))]
    is_unsigned = isinstance(extension, arith.ExtUIOp)
    return _Factor(loads, is_unsigned) if len(loads) == len(addends) else None


def _follows_only(load: LoadOrStore, loop: ForOp) -> bool:
    """Whether its place depends on nothing in the loop but the induction variable."""
    subscripts, varying = list(map(resolve, load.subscripts)), Variance(loop).varying - {loop.iv}
    return varying.isdisjoint([load.view, *variables_of(subscripts)])


def _moves_along_last_axis(load: LoadOrStore, loop: ForOp) -> bool:
    return _follows_only(load, loop) and runs_along(load, loop)


def _load_group(load: LoadOrStore, loop: ForOp, before: Operation) -> SSAValue:
    """What all iterations load, as one vector."""
    subscripts = list(map(resolve, load.subscripts))
    if runs_along(load, loop):
        return load_at(before, load.view, subscripts, loop.trip_count)
    iterations = (loop.lower[0] + number for number in range(loop.trip_count or 0))
    places = ([index.substitute({loop.iv: at}) for index in subscripts] for at in iterations)
    parts = [load_at(before, load.view, place, 1) for place in places]
    while len(parts) > 1:
        both = range(2 * lanes_of(parts[0]))
        parts = [shuffled(before, *pair, both) for pair in zip(parts[::2], parts[1::2])]
    return parts[0]


def tensorize(loop: ForOp, gather: bool = False) -> None:
    """Replace a loop over one group of products by `conv.dot`.

        for q in 0..4:
            C[j] += ext(A[q]) * ext(B[4 * j + q])   ->   C[j] = dot(A[0:4], B[4j:4j + 4], C[j])

    Legal because `conv.dot` is defined as that loop. The factors must be adjacent in memory, and
    the total an `i32`, in memory or in `iter_args`. Vectorizing `j` afterwards gives one
    instruction for a whole vector of `C`. For that, the groups of each factor must follow each
    other, or be the same for all lanes. A factor may be the sum of two loads, and a total in memory
    may have several updates.

    With `gather`, the elements of one factor may lie anywhere, as the taps of a depthwise layer do.
    Vectorizing `j` then loads a vector for each of them, and interleaves those.
    """
    simplify(loop)
    if isinstance(dots := match_dots(loop, gather), str):
        raise Error(f"cannot tensorize %{name_of(loop)}: {dots}", loop)

    def whole_group(factor: _Factor, before: Operation) -> SSAValue:
        groups = (_load_group(load, loop, before) for load in factor.addends)
        return reduce(lambda lhs, rhs: emit(before, arith.AddiOp(lhs, rhs)), groups)

    for dot in dots:
        (lhs, rhs), update = dot.factors, dot.update
        groups = whole_group(lhs, update), whole_group(rhs, update)
        unsigned = lhs.is_unsigned, rhs.is_unsigned
        replace(update, [emit(update, DotOp.get(*groups, dot.total, unsigned))])
    block, (start,) = block_of(loop), loop.lower
    ops, results = inline_iteration(loop, start, list(loop.inits), loop)
    replace(loop, results)
    prune_ops(block, ops)


@dataclass(frozen=True)
class Tensorize(Step):
    """Replace `loop`, a sum of four i8 or two i16 products, by one dot-product op."""

    name = "tensorize"

    loop: str
    gather: bool = False

    def rewrite(self, names: Names) -> None:
        tensorize(names.loop(self.loop), self.gather)
