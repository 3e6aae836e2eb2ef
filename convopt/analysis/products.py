"""Finding a sum of products in plain loops, and seeing it as a matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, vector
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import LoadOrStore, as_load_or_store, buffers_of
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.nesting import ancestors, enclosing_loops, users
from convopt.analysis.variance import loops_behind
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.conv import DotOp
from convopt.dialects.index import variables_of
from convopt.dialects.names import walk
from convopt.dialects.types import is_vector

_FUSED = ("math.fma", "conv.dot")
_CONVERSIONS = arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp | arith.SIToFPOp | arith.TruncFOp


@dataclass(frozen=True)
class SumOfProducts:
    """`total += factors[0] * factors[1]`, with the loops around it from the outside in."""

    factors: tuple[LoadOrStore, LoadOrStore]
    total: LoadOrStore | None
    """None while the sum is carried in `iter_args`."""
    parallel: Sequence[ForOp]
    reductions: Sequence[ForOp]
    guarded: set[ForOp]
    """The loops that a condition around the update depends on."""

    @property
    def bounding(self) -> set[ForOp]:
        """The loops that the bounds of others depend on, as the rows of a triangle are."""
        bounds = (b for loop in (*self.parallel, *self.reductions) for b in loop.get_indices())
        return loops_behind(*variables_of(bounds))

    @property
    def nest(self) -> ForOp:
        return [*enclosing_loops(self.parallel[0]), self.parallel[0]][0]


@dataclass(frozen=True)
class Product:
    """A sum of products seen as a matrix product: `lhs` varies along the rows, `rhs` does not."""

    found: SumOfProducts
    rows: ForOp | None
    columns: ForOp
    lhs: LoadOrStore
    rhs: LoadOrStore
    shares_rows: bool
    """Whether all columns use the same left operand. In a depthwise layer each has its own."""
    batches: list[ForOp]
    """The other parallel loops that the right operand depends on."""
    repeats: list[ForOp]
    """Those that it does not depend on."""

    @staticmethod
    def along(found: SumOfProducts, columns: ForOp, rows: ForOp | None = None) -> Product | None:
        """The view in which vectors run along `columns`. The `rows` are by default the innermost.

        A register tile is a rectangle, so neither of its sides may set the length of another loop.
        Given rows may: a plan names them if it leaves out the taps that meet padding.
        """
        sides = [loop for loop in found.parallel if loop is rows or loop not in found.bounding]
        for lhs, rhs in (found.factors, found.factors[::-1]):
            moving, shares_rows = loops_behind(rhs.value), columns not in loops_behind(lhs.value)
            fitting = [loop for loop in sides if loop not in moving and rows in (None, loop)]
            if columns in sides and columns in moving and (fitting or (shares_rows and not rows)):
                rows = fitting[-1] if fitting else None
                others = [loop for loop in found.parallel if loop not in (rows, columns)]
                batches = [loop for loop in others if loop in moving]
                repeats = [loop for loop in others if loop not in moving]
                return Product(found, rows, columns, lhs, rhs, shares_rows, batches, repeats)
        return None


def find_sum_of_products(root: Operation) -> SumOfProducts | None:
    for op in walk(root):
        if not isinstance(op, arith.AddfOp | arith.AddiOp) and op.name not in _FUSED:
            continue
        user, factors = op.results[0].get_user_of_unique_use(), _factors(op)
        if user is None or factors is None or is_vector(op.results[0]):
            continue
        loops, total = enclosing_loops(op), as_load_or_store(user)
        if accumulation_of(user) and total:
            if any(buffers_of(factor.view) & buffers_of(total.view) for factor in factors):
                continue  # A factor may be an earlier total, as in a triangular solve.
            spanned = loops_behind(*user.operands[1:])
            reductions = [loop for loop in loops if loop not in spanned]
        elif isinstance(user, affine.YieldOp):
            reductions = [loop for loop in loops if loop.results]
        else:
            continue
        conditions = [outer for outer in ancestors(op) if isinstance(outer, affine.IfOp)]
        guarded = loops_behind(*(value for guard in conditions for value in guard.operands))
        if reductions and (parallel := [loop for loop in loops if loop not in reductions]):
            return SumOfProducts(factors, total, parallel, reductions, guarded)
    return None


def _factors(update: Operation) -> tuple[LoadOrStore, LoadOrStore] | None:
    products = [update] if update.name in _FUSED else [v.owner for v in update.operands]
    for product in products:
        if product is update or isinstance(product, arith.MulfOp | arith.MuliOp):
            assert isinstance(product, Operation)
            lhs, rhs = map(_load_behind, product.operands[:2])
            if lhs and rhs:
                return lhs, rhs
    return None


def _load_behind(value: SSAValue) -> LoadOrStore | None:
    if isinstance(owner := value.owner, _CONVERSIONS) or (
        isinstance(owner, vector.ShuffleOp) and is_group(value)
    ):
        return _load_behind(owner.operands[0])
    return as_load_or_store(owner) if isinstance(owner, Operation) else None


def scalar_nests(parent: Operation) -> list[ForOp]:
    ops = parent.regions[0].blocks[0].ops
    return [op for op in ops if isinstance(op, ForOp) and is_scalar(op)]


def is_scalar(nest: ForOp) -> bool:
    """The groups that a dot product takes do not count as vectors."""
    return all(is_group(value) for op in walk(nest) for value in op.results if is_vector(value))


def is_group(value: SSAValue) -> bool:
    """Whether this vector is only a factor of scalar dot products, or serves to make one."""

    def takes_group(op: Operation) -> bool:
        if isinstance(op, arith.AddiOp | vector.ShuffleOp):
            return is_group(op.result)
        return isinstance(op, DotOp) and not is_vector(op.total)

    return is_vector(value) and bool(value.first_use) and all(map(takes_group, users(value)))
