"""`auto-schedule`: apply the recipe that fits each loop nest."""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import (
    ALGORITHM,
    SCHEDULE,
    THREADS,
    functions_of,
    require_distinct_arguments,
)
from convopt.dialects.names import name_of
from convopt.errors import Error, remark
from convopt.lowering.recipes.elementwise import inline_gathers, vectorize_nest
from convopt.lowering.recipes.layer import schedule_layer
from convopt.lowering.recipes.layer_nests import find_layer
from convopt.lowering.recipes.layer_pair import is_pair, schedule_pair
from convopt.lowering.recipes.partial_sums import shorten_long_sums
from convopt.lowering.recipes.patterns import find_contraction, is_scalar, scalar_nests
from convopt.lowering.recipes.plain import best_product, schedule_product
from convopt.lowering.recipes.schedule import Schedule
from convopt.lowering.recipes.stencil import find_stencil, schedule_stencil
from convopt.lowering.recipes.threads import share_among_threads
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.passes.loops.tensorize import DotNest, Tensorize, match_dot
from convopt.progress import track
from convopt.target import find_target


def _use_dot_products(s: Schedule, nest: str) -> None:
    if (contraction := find_contraction(s.loop(nest))) and isinstance(
        match_dot(group := contraction.reductions[-1]), DotNest
    ):
        s.apply(Tensorize(name_of(group)))


def _as_pair(s: Schedule, nest: str) -> None:
    nests = map(s.loop, scalar_nests(s.function))
    contracting = [loop for loop in nests if find_contraction(loop)]
    if len(contracting) == 2 and contracting[0] is s.loop(nest):
        layers = [layer for loop in contracting if (layer := find_layer(loop, s.target))]
        if is_pair(layers):
            schedule_pair(s, *layers)


def _as_stencil(s: Schedule, nest: str) -> None:
    if stencil := find_stencil(s.loop(nest)):
        schedule_stencil(s, stencil)


def _as_layer(s: Schedule, nest: str) -> None:
    if layer := find_layer(s.loop(nest), s.target):
        schedule_layer(s, layer)


def _as_product(s: Schedule, nest: str) -> None:
    if (contraction := find_contraction(s.loop(nest))) and (
        product := best_product(contraction, s.target)
    ):
        schedule_product(s, product)


_RECIPES = (
    _use_dot_products,
    _as_pair,
    _as_stencil,
    _as_layer,
    _as_product,
    transpose_in_tiles,
    inline_gathers,
    vectorize_nest,
)


def schedule_function(s: Schedule) -> None:
    """Each recipe in turn takes the nests that it fits and that no earlier one has vectorized."""
    refusals: dict[str, list[Error]] = {}
    for recipe in _RECIPES:
        for nest in scalar_nests(s.function):
            if (
                s.existing(nest)
                and s.loop(nest).parent_op() is s.function
                and is_scalar(s.loop(nest))
            ):
                with s.attempt(refusals.setdefault(nest, [])):
                    recipe(s, nest)
    if ALGORITHM in s.function.attributes:  # Loops that a user wrote keep their rounding errors.
        with s.attempt(refusals.setdefault("", [])):
            shorten_long_sums(s)
    share_among_threads(s, s.function)
    for refusal, *_ in filter(None, refusals.values()):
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
                given = function.attributes.get(THREADS)
                threads = max(given.value.data, 1) if isinstance(given, IntegerAttr) else 1
                schedule_function(Schedule(function, replace(target, threads=threads)))
