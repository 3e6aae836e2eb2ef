"""`tensorize`: replace a small sum of integer products by a dot-product op."""

from dataclasses import dataclass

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
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes
from convopt.errors import Error
from convopt.ir.editing import block_of, emit, inline_iteration, replace
from convopt.ir.loads_and_stores import load_at
from convopt.ir.lookup import Names
from convopt.ir.simplification import prune_ops, simplify
from convopt.passes.step import Step


@dataclass(frozen=True)
class _Factor:
    load: LoadOrStore
    is_unsigned: bool


@dataclass(frozen=True)
class DotNest:
    """A loop that means what one `conv.dot` means."""

    total: SSAValue
    update: Operation
    factors: tuple[_Factor, _Factor]


def match_dot(loop: ForOp) -> DotNest | str:
    """The loop as a dot product, or the reason why it is none."""
    effects = [op for op in loop.statements if not is_pure(op) and not _is_load(op)]
    if len(loop.results) == 1 and not effects:
        total, update = loop.block.args[1], loop.terminator.operands[0].owner
    elif not loop.results and len(effects) == 1 and (found := accumulation_of(effects[0])):
        total, update = found.load.results[0], found.update
        if not Variance(loop).varying.isdisjoint(found.load.operands):
            return "each iteration adds to another element"
    else:
        return "it must do nothing but add to one total"
    if not isinstance(update, arith.AddiOp) or total.type != i32 or total not in update.operands:
        return "it must add to a total of type i32"
    product = (update.rhs if update.lhs is total else update.lhs).owner
    if not isinstance(product, arith.MuliOp) or not total.has_one_use():
        return "what it adds must be a product"
    lhs, rhs = map(_factor, product.operands)
    if not lhs or not rhs or {lhs.load.value.type, rhs.load.value.type} not in ({i8}, {i16}):
        return "the factors must be loads of i8, or of i16, that are extended to i32"
    group = GROUP_BYTES // element_bytes(lhs.load.value)
    if loop.trip_count != group or loop.stride != 1 or len(loop.lower) != 1:
        return f"for {lhs.load.value.type} it must run exactly {group} times, with a step of 1"
    written = [access.view for op in effects if (access := as_load_or_store(op))]
    for load in (lhs.load, rhs.load):
        if not _moves_along_last_axis(load, loop):
            return f"it must read adjacent elements of %{name_of(load.view)}"
        if any(buffers_of(view) & buffers_of(load.view) for view in written):
            return f"the total may lie in %{name_of(load.view)}"
    if any(map(is_division, loop.statements)):
        return "a division in it might fail"
    return DotNest(total, update, (lhs, rhs))


def _is_load(op: Operation) -> bool:
    return (access := as_load_or_store(op)) is not None and not access.is_write


def _factor(value: SSAValue) -> _Factor | None:
    if not isinstance(extension := value.owner, arith.ExtSIOp | arith.ExtUIOp):
        return None
    source = extension.operands[0].owner
    load = as_load_or_store(source) if isinstance(source, Operation) else None
    return load and _Factor(load, isinstance(extension, arith.ExtUIOp))


def _moves_along_last_axis(load: LoadOrStore, loop: ForOp) -> bool:
    subscripts, varying = list(map(resolve, load.subscripts)), Variance(loop).varying - {loop.iv}
    if load.view in varying or any(v in varying for i in subscripts for v in i.variables()):
        return False
    return runs_along(load, loop)


def tensorize(loop: ForOp) -> None:
    """Replace a loop over one group of products by `conv.dot`.

        for q in 0..4:
            C[j] += ext(A[q]) * ext(B[4 * j + q])   ->   C[j] = dot(A[0:4], B[4j:4j + 4], C[j])

    Legal because `conv.dot` is defined as that loop. The factors must be adjacent in memory, and
    the total an `i32`, in memory or in `iter_args`. Vectorizing `j` afterwards gives one
    instruction for a whole vector of `C`. For that, the groups of each factor must follow each
    other, or be the same for all lanes.
    """
    simplify(loop)
    if isinstance(nest := match_dot(loop), str):
        raise Error(f"cannot tensorize %{name_of(loop)}: {nest}", loop)
    update, group = nest.update, loop.trip_count

    def whole_group(load: LoadOrStore) -> SSAValue:
        return load_at(update, load.view, list(map(resolve, load.subscripts)), group)

    lhs, rhs = nest.factors
    unsigned = lhs.is_unsigned, rhs.is_unsigned
    dot = DotOp.get(whole_group(lhs.load), whole_group(rhs.load), nest.total, unsigned)
    replace(update, [emit(update, dot)])
    block, (start,) = block_of(loop), loop.lower
    ops, results = inline_iteration(loop, start, list(loop.inits), loop)
    replace(loop, results)
    prune_ops(block, ops)


@dataclass(frozen=True)
class Tensorize(Step):
    """Replace `loop`, a sum of four i8 or two i16 products, by one dot-product op."""

    name = "tensorize"

    loop: str

    def rewrite(self, names: Names) -> None:
        tensorize(names.loop(self.loop))
