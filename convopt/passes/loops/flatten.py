"""`loop-flatten`: loops that walk through memory in order into one, which needs no division."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.nesting import enclosing_loops, is_defined_in, users
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index, linearize
from convopt.dialects.memref import collapsed
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import shape_of
from convopt.dialects.views import is_static, strides_of
from convopt.errors import Error
from convopt.ir.editing import Namer, emit, erase, insert_before
from convopt.ir.lookup import Names
from convopt.passes.step import Step


@dataclass(frozen=True)
class _Run:
    """The axes of an access along which the loops move."""

    access: affine.AccessOp
    view: SSAValue
    axes: range
    start: Index
    """Where the first iteration is, once these axes are one."""
    step: int


def flatten(loops: Sequence[ForOp]) -> ForOp:
    """Coalesce loops, and give each buffer a view in which the axes that they run along are one.

        for i in 0..7:                            for i_j in 0..49:
            for j in 0..7:                  ->        B_flat[i_j] = A_flat[i_j + 7] * c[]
                B[i, j] = A[i + 1, j] * c[]

    Short rows then make whole vectors. The view also takes in any axes of length 1 that follow, so
    one loop alone may be flattened. The order of iterations is kept. The loops must nest directly
    and have constant bounds, and each access must move by equal steps from first to last.
    """
    outer, inner, fresh = loops[0], loops[-1], Namer(loops[0])
    runs, views = _runs(loops), dict[tuple[SSAValue, range], SSAValue]()
    name = fresh("_".join(map(name_of, loops))) if loops[1:] else name_of(outer)
    insert_before(outer, flat := ForOp.get(name, [0], [prod(x.trip_count or 0 for x in loops)]))
    for run in runs:
        old, axes = list(run.access.get_indices()), run.axes
        if (run.view, axes) not in views and len(axes) > 1:
            groups: list[Sequence[int]] = [[axis] for axis in range(len(old))]
            groups[axes.start : axes.stop] = [axes]
            view = collapsed(run.view, groups, fresh(f"{name_of(run.view)}_flat"))
            # Outside the loops around, it leaves them a perfect nest.
            around = (x for x in enclosing_loops(flat) if not is_defined_in(run.view, x))
            views[run.view, axes] = emit(next(around, flat), view)
        old[axes.start : axes.stop] = [run.start + Index.of(flat.iv) * run.step]
        run.access.retarget(views.get((run.view, axes), run.view), old)
    insert_before(flat.terminator, *inner.statements)
    erase(outer)
    return flat


def can_flatten(loops: Sequence[ForOp]) -> bool:
    try:
        _runs(loops)
    except Error:
        return False
    return True


def _runs(loops: Sequence[ForOp]) -> list[_Run]:
    refusal = f"cannot flatten {', '.join(f'%{name_of(loop)}' for loop in loops)}"
    if any(outer.statements != [inner] for outer, inner in pairwise(loops)):
        raise Error(f"{refusal}: they must nest directly, outermost first", loops[0])
    for loop in loops:
        is_fixed = len(loop.lower) == 1 and loop.lower[0].is_constant and loop.trip_count
        if not is_fixed or loop.stride != 1 or loop.results:
            raise Error(f"{refusal}: each needs constant bounds, step 1 and no results", loop)
    using = {op for loop in loops for op in users(loop.iv)}
    runs = [_run_of(op, loops, refusal) for op in walk(loops[-1]) if op in using]
    if len(loops) == 1 and all(len(run.axes) == 1 for run in runs):
        raise Error(f"{refusal}: it is one loop, and has no axes to merge", loops[0])
    return runs


def _run_of(op: Operation, loops: Sequence[ForOp], refusal: str) -> _Run:
    access, variables = as_load_or_store(op), [loop.iv for loop in loops]
    if not access or not isinstance(op, affine.AccessOp) or access.value in variables:
        raise Error(
            f"{refusal}: only the subscripts of affine loads and stores may use their variables", op
        )
    view, uneven = access.view, Error(f"{refusal}: this access does not move by equal steps", op)
    if not is_static(view) or is_defined_in(view, loops[0]):
        raise Error(f"{refusal}: %{name_of(view)} must be static, and defined outside them", op)
    shape, strides = shape_of(view), strides_of(view)
    used = [a for a, index in enumerate(access.subscripts) if any(map(index.uses, variables))]
    if not used:
        raise uneven
    end = next((a for a in range(used[-1] + 1, len(shape)) if shape[a] != 1), len(shape))
    axes = slice(used[0], end)
    if any(strides[a] != strides[a + 1] * shape[a + 1] for a in range(used[0], end - 1)):
        raise uneven
    place = linearize(access.subscripts[axes], shape[axes])
    moving = [loop for loop in reversed(loops) if loop.trip_count != 1]
    step = expected = place.slope(moving[0].iv) if moving else 0
    for loop in moving:
        if expected is None or place.slope(loop.iv) != expected:
            raise uneven
        expected *= loop.trip_count or 0
    start = place.substitute({loop.iv: loop.lower[0] for loop in loops})
    return _Run(op, view, range(used[0], end), start, step or 0)


@dataclass(frozen=True)
class LoopFlatten(Step):
    """Merge `loops` that walk through memory in order, and the axes that they run along."""

    name = "loop-flatten"

    loops: tuple[str, ...]

    def rewrite(self, names: Names) -> ForOp:
        return flatten(names.distinct_loops(self.loops))
