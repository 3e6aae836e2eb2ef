"""`auto-schedule`: apply the recipe that fits each loop nest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from convopt.analysis.accesses import allocation_of
from convopt.analysis.calls import ALGORITHM, SCHEDULE, functions_of, require_distinct_arguments
from convopt.analysis.nesting import contains, is_unrolled
from convopt.analysis.products import find_sum_of_products, is_scalar, scalar_nests
from convopt.analysis.reuse import innermost_loops
from convopt.dialects.affine import ForOp
from convopt.dialects.conv.plans import (
    AttentionPlan,
    GemmPlan,
    Plan,
    ProductPlan,
    StencilPlan,
    plans_of,
)
from convopt.dialects.names import name_of
from convopt.errors import Error, remark
from convopt.lowering.recipes.attention import schedule_attention
from convopt.lowering.recipes.bands import schedule_bands
from convopt.lowering.recipes.chain import schedule_chain
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.elementwise import inline_producers, vectorize_nest
from convopt.lowering.recipes.gemm import schedule_gemm, start_from_bias
from convopt.lowering.recipes.matcher import plan_for
from convopt.lowering.recipes.ordinary_matcher import (
    has_whole_vectors,
    is_irregular,
    schedule_innermost,
)
from convopt.lowering.recipes.partial_sums import shorten_long_sums
from convopt.lowering.recipes.product import schedule_product
from convopt.lowering.recipes.stencil import schedule_stencil
from convopt.lowering.recipes.threads import share_among_threads
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.multiples import ceil_div
from convopt.passes.loops.tensorize import match_dots
from convopt.progress import track
from convopt.schedule import Loop, Schedule
from convopt.target import find_target

_RECIPES: dict[type[Plan], Callable[..., None]] = {
    GemmPlan: schedule_gemm,
    StencilPlan: schedule_stencil,
    ProductPlan: schedule_product,
}


def _use_dot_products(s: Schedule, nest: Loop) -> None:
    found = find_sum_of_products(nest.op)
    is_depthwise = any(isinstance(p, GemmPlan) and p.slides for p in plans_of(s.function))
    for gather in (False, True)[: 1 + is_depthwise]:
        if found and isinstance(match_dots(found.reductions[-1], gather), list):
            return s.tensorize(s.loop(found.reductions[-1]), gather)


def _planned(s: Schedule) -> Iterator[tuple[Contraction, Plan]]:
    """The kernel's contractions that are still plain, each with its plan."""
    for found in filter(None, map(find_sum_of_products, scalar_nests(s.function))):
        for plan in plans_of(s.function):
            if plan.columns in map(name_of, found.parallel) and _fits_registers(s, plan):
                yield Contraction.of(s, found, plan), plan


def _fits_registers(s: Schedule, plan: Plan) -> bool:
    """A plan that was made for wider vectors does not."""
    return prod(plan.tile[:-1]) * ceil_div(plan.panel, s.target.lanes(4)) < s.target.registers


def _follow_plans(s: Schedule, planned: Sequence[tuple[Contraction, Plan]]) -> None:
    match planned:
        case [(first, AttentionPlan() as first_plan), (second, AttentionPlan() as plan)]:
            return schedule_attention(s, (first, first_plan), (second, plan))
    results = [contraction.result.names for contraction, _ in planned]
    for contraction, plan in planned:
        # An earlier layer's epilogue is no part of this one's packing.
        packing = [link for link in contraction.lhs_packing if link.buffer.names not in results]
        if isinstance(plan, GemmPlan):
            start_from_bias(s, contraction)
        if recipe := _RECIPES.get(type(plan)):
            recipe(s, replace(contraction, lhs_packing=packing), plan)


def _chain(s: Schedule, planned: Sequence[tuple[Contraction, Plan]]) -> None:
    links = [
        (contraction.result, plan)
        for contraction, plan in planned
        if isinstance(plan, GemmPlan) and plan.band and allocation_of(contraction.result.value)
    ]
    if links:
        schedule_chain(s, [result for result, _ in links], links[-1][1])


def _follow_new_plan(kind: type[Plan], s: Schedule, nest: Loop) -> None:
    found = find_sum_of_products(nest.op)
    # One that is marked for unrolling has a register tile already, if only of scalars.
    if not found or any(map(is_unrolled, found.parallel)):
        return
    if plan := plan_for(found, kind, s.target):
        _RECIPES[kind](s, Contraction.of(s, found, plan), plan)


def schedule_function(s: Schedule) -> None:
    """Each recipe in turn takes the nests that it fits and that no earlier one has vectorized."""
    refusals: dict[str, Error] = {}
    is_kernel = ALGORITHM in s.function.attributes
    finished: list[Loop] = []  # Innermost loops that have had their recipe, even if still scalar.

    def attempt(key: str, recipe: Callable[..., object], *nest: Loop) -> None:
        try:
            with s.atomically():
                recipe(s, *nest)
        except Error as refusal:
            refusals.setdefault(key, refusal)

    def open_nests() -> Iterator[Loop]:
        for nest in s.loop(*scalar_nests(s.function)):
            is_plain = nest and nest.op.parent_op() is s.function and is_scalar(nest.op)
            if is_plain and not any(contains(nest.op, op) for loop in finished for op in loop.ops):
                yield nest

    def on_each_nest(*recipes: Callable[[Schedule, Loop], object]) -> None:
        for recipe in recipes:
            for nest in open_nests():
                attempt(nest.name, recipe, nest)

    def on_ordinary_nests(fits: Callable[[ForOp], bool]) -> None:
        for nest in () if is_kernel else (nest for nest in open_nests() if fits(nest.op)):
            name, inner = nest.name, list(map(s.loop, innermost_loops(nest.op)))
            finished.extend(inner)
            for refusal in filter(None, [schedule_innermost(s, loop) for loop in inner]):
                refusals.setdefault(name, refusal)

    on_each_nest(_use_dot_products)
    planned: list[tuple[Contraction, Plan]] = []
    attempt("plans", lambda s: planned.extend(_planned(s)))
    attempt("plans", partial(_follow_plans, planned=planned))
    on_ordinary_nests(is_irregular)
    on_each_nest(partial(_follow_new_plan, GemmPlan), partial(_follow_new_plan, ProductPlan))
    on_each_nest(inline_producers)
    if is_kernel:
        attempt("bands", schedule_bands)
    on_each_nest(transpose_in_tiles)
    on_ordinary_nests(has_whole_vectors)
    on_each_nest(vectorize_nest)
    if is_kernel:  # Loops that a user wrote keep their rounding errors.
        attempt("long sums", shorten_long_sums)
    if "plans" not in refusals:
        attempt("chain", partial(_chain, planned=planned))
    share_among_threads(s)
    for refusal in refusals.values():
        reason = "; ".join([refusal.message, *refusal.notes[:1]])
        remark(f"this nest is not fully scheduled: {reason}", refusal.location)


def _may_reorder(function: FuncOp, module: ModuleOp) -> bool:
    try:
        require_distinct_arguments(function, module)
    except Error as refusal:
        remark(f"@{function.sym_name.data} is not scheduled: {refusal.message}", refusal.location)
        return False
    return True


@dataclass(frozen=True)
class AutoSchedule(ModulePass):
    """Tile, fuse, vectorize, unroll and parallelize every nest for `target`."""

    name = "auto-schedule"

    target: str = "host"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = find_target(self.target)
        for function in track(list(functions_of(op).values()), "Scheduling kernels"):
            if scalar_nests(function) and _may_reorder(function, op):
                function.attributes.setdefault(SCHEDULE, StringAttr(""))
                schedule_function(Schedule(function, target=target))
