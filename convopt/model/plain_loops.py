"""The function that a `Schedule` starts from, when it is given a source."""

from typing import Any

from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import functions_of, require_distinct_arguments
from convopt.analysis.nesting import loops_in
from convopt.dialects.printer import print_ir
from convopt.errors import Error
from convopt.limits import refusing_excess
from convopt.lowering.auto_schedule import AutoSchedule
from convopt.model.opening import open_source
from convopt.pipeline import default_passes, run_passes


@refusing_excess()
def open_loops(source: Any, name: str | None, target: str) -> tuple[FuncOp, list[str]]:
    """The function of that name as plain loops, and the passes that it took to get there."""
    module, applied = open_source(source).module({}), []
    passes = default_passes(target=target)
    for current in passes[: passes.index(AutoSchedule(target))]:
        before = print_ir(module, elide_above=0)
        run_passes(module, [current])
        if print_ir(module, elide_above=0) != before:
            applied.append(current.name + f"{{target={target}}}" * hasattr(current, "target"))
    functions = {key: f for key, f in functions_of(module).items() if loops_in(f)}
    if name is None and len(functions) == 1:
        (name,) = functions
    if name not in functions:
        problem = f"no function '{name}' has loops" if name else "choose a function with func="
        raise Error(f"{problem}; those with loops are {', '.join(functions) or 'none'}", module)
    require_distinct_arguments(functions[name], module)
    return functions[name], applied
