"""Where the bounds of a load or a store are checked, if they cannot be proved.

    for i in 0..n:                 fail if n >= 1 and n + 1 > extent(A)
        A[i + 1] = 0         ->    for i in 0..n:
                                       A[i + 1] = 0

isl finds the values of `n` for which some iteration would go out of bounds. That set is exact, so
the early check fails just where a check of each access would.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.bounds import BoundsProver
from convopt.analysis.nesting import ancestors, is_defined_in
from convopt.analysis.polyhedra import Polyhedron, asking_isl
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import AccessOp, Condition, ForOp, IfOp
from convopt.dialects.index import Index, Variable, variables_of
from convopt.dialects.names import walk
from convopt.dialects.sizes import IndexSizes
from convopt.dialects.types import lanes_of, shape_of
from convopt.dialects.views import known_extent
from convopt.errors import Error

Cases = Sequence[Sequence[Condition]]
"""It holds if all conditions of some case do."""


@dataclass(frozen=True)
class Extent:
    """The variable for a size that only the memref itself knows."""

    view: SSAValue
    axis: int

    @property
    def owner(self) -> Any:
        return self.view.owner


@dataclass(frozen=True)
class Check:
    """`0 <= index < limit` must hold whenever the access `op` runs."""

    op: Operation
    view: SSAValue
    axis: int
    index: Index
    limit: Index
    failing: Cases | None = None
    """For a check before a loop: when some iteration would break that."""

    @property
    def values(self) -> list[SSAValue]:
        """Those that a check before a loop reads."""
        indices = [condition.index for case in self.failing or () for condition in case]
        return [_value_behind(variable) for variable in variables_of(indices)]


def plan_checks(
    function: Operation, prover: BoundsProver, is_proved: bool = False
) -> dict[Operation, list[Check]]:
    """The checks to make before each op, which is either a loop or the access itself.

    If it `is_proved` that the function's affine accesses stay in bounds, only the others are left.
    """
    planned: dict[Operation, list[Check]] = defaultdict(list)
    # Accesses that differ only by constants share a check, that of the one which reaches furthest.
    groups: dict[Any, list[tuple[Index, Check]]] = defaultdict(list)
    for check in _unproved(function, prover, is_proved):
        for excess in (-1 - check.index, check.index - check.limit):
            excess = resolve(excess)  # It is at least zero where the access is out of bounds.
            groups[check.op.parent, excess - excess.constant].append((excess, check))
    for members in groups.values():
        excess, furthest = max(members, key=lambda member: member[0].constant)
        if (early := _before_loops(furthest.op, excess)) is None:
            for _, check in members:
                planned[check.op] += [check] * (check not in planned[check.op])
        elif early[1]:
            planned[early[0]].append(replace(furthest, failing=early[1]))
    return dict(planned)


def _unproved(function: Operation, prover: BoundsProver, is_proved: bool) -> Iterator[Check]:
    for op in walk(function):
        if (access := as_load_or_store(op)) is None or (is_proved and isinstance(op, AccessOp)):
            continue
        view, shape = access.view, shape_of(access.view)
        for axis, (index, extent) in enumerate(zip(access.subscripts, shape)):
            overhang = lanes_of(access.value) - 1 if axis == len(shape) - 1 else 0
            if extent < 0 or not prover.is_within(op, index, extent - overhang):
                size = known_extent(view, axis)
                limit = Index.of(Extent(view, axis) if size is None else size) - overhang
                yield Check(op, view, axis, index, limit)


def _value_behind(variable: Variable) -> SSAValue:
    return variable.view if isinstance(variable, Extent) else variable


def _before_loops(op: Operation, excess: Index) -> tuple[ForOp, Cases] | None:
    """The outermost loop before which one can tell if `excess` reaches zero, and when it does."""
    needed, found = excess.variables(), None
    around = (
        i for parent in ancestors(op) if isinstance(parent, IfOp) for i in parent.get_indices()
    )
    if any(resolve(index).is_semi_affine for index in (excess, *around)):
        return None  # isl would find too many cases.
    for parent in ancestors(op):
        if not isinstance(parent, ForOp | IfOp):
            break
        needed = dict.fromkeys([*needed, *variables_of(map(resolve, parent.get_indices()))])
        if isinstance(parent, ForOp):
            needed.pop(parent.iv, None)
        if any(is_defined_in(_value_behind(variable), parent) for variable in needed):
            break
        if isinstance(parent, ForOp):
            found = parent, list(needed)
    try:
        return found and (found[0], _reaching_zero(op, excess, found[1]))
    except Error:  # Too hard for isl.
        return None


def _reaching_zero(op: Operation, excess: Index, variables: Sequence[Variable]) -> Cases:
    import islpy  # Slow to import, and most programs have nothing to check.

    kinds: Any = islpy.dim_type
    instance = (polyhedron := Polyhedron()).instance().reach(op)
    instance.require([excess])
    points = polyhedron.image([instance.text(Index.of(variable)) for variable in variables])
    with asking_isl():
        points = points.project_out(kinds.param, 0, points.dim(kinds.param)).coalesce()
        parts = [part for part in points.compute_divs().get_basic_sets() if not part.is_empty()]
    with asking_isl():
        cases = [_conditions(part, variables, kinds) for part in parts]
    IndexSizes().count([condition.index for case in cases for condition in case])
    return cases


def _conditions(part: Any, variables: Sequence[Variable], kinds: Any) -> list[Condition]:
    """The constraints of one convex part of an isl set. Its further variables are quotients."""
    quotients: list[Index] = []

    def index_of(form: Any) -> Index:
        """The numerator of an affine function."""
        scale = form.get_denominator_val()
        total = Index(form.get_constant_val().mul(scale).to_python())
        for kind, terms in ((kinds.in_, variables), (kinds.div, quotients)):
            for position, term in enumerate(terms):
                factor = form.get_coefficient_val(kind, position).mul(scale)
                total += Index.of(term) * factor.to_python()
        return total

    for position in range(part.dim(kinds.div)):
        fraction = part.get_div(position)
        quotients.append(index_of(fraction) // fraction.get_denominator_val().to_python())
    return [Condition(index_of(c.get_aff()), c.is_equality()) for c in part.get_constraints()]
