"""The base class of the loop steps, which makes each of them a pass."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import SCHEDULE, functions_of, require_distinct_arguments
from convopt.analysis.dependences import Dependences
from convopt.analysis.nesting import loops_in
from convopt.dialects.affine import PARALLEL, ForOp
from convopt.dialects.names import name_of, settle_names
from convopt.errors import Error, remark
from convopt.ir.editing import undone_if_refused
from convopt.ir.lookup import Names, unknown_name


@dataclass(frozen=True)
class Step(ModulePass):
    """A pass that applies one step to one function."""

    func: str | None = field(default=None, kw_only=True)

    may_add_dependences: ClassVar[bool] = True
    """Whether loops that were parallel have to be proved so again after the step."""

    @abstractmethod
    def rewrite(self, names: Names) -> object:
        """Apply the step, and return whatever the step's function returns."""

    def two_loops(self, names: Names, wanted: Sequence[str]) -> tuple[ForOp, ForOp]:
        if len(loops := names.distinct_loops(wanted)) != 2:
            raise Error(f"{self.name} takes two loops, not {len(loops)}", loops[0])
        return loops[0], loops[1]

    def run(self, names: Names) -> object:
        has_parallel_loops = any(loop.is_parallel for loop in names.loops.values())
        outcome = self.rewrite(names)
        if has_parallel_loops and self.may_add_dependences:
            _recheck_parallel_loops(names.function)
        if isinstance(earlier := names.function.attributes.get(SCHEDULE), StringAttr):
            steps = [earlier.data, self.as_text(names.function)]
            names.function.attributes[SCHEDULE] = StringAttr(",".join(filter(None, steps)))
        return outcome

    def _options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def as_text(self, function: FuncOp) -> str:
        """The pass as a pipeline spells it."""
        options = self._options()
        options["func"] = options.pop("func") or function.sym_name.data
        words = [
            key if value is True else f"{key}={_spelt(value)}"
            for key, value in options.items()
            if value is not None and value is not False
        ]
        return f"{self.name}{{{' '.join(words)}}}"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names = self._find_function(op)
        require_distinct_arguments(names.function, op)
        with undone_if_refused(names.function):
            self.run(names)
        settle_names(names.function)

    def _subjects(self) -> tuple[str, Sequence[str]]:
        """The kind ("loop" or "buffer") and the names of the options that identify the function."""
        options = self._options()
        if loops := options.get("loops") or options.get("order"):
            return "loop", loops
        what = "buffer" if "buffer" in options and not options.get("loop") else "loop"
        return what, [options[what]]

    def _find_function(self, module: ModuleOp) -> Names:
        functions = functions_of(module)
        if self.func is not None:
            if self.func not in functions:
                known = ", ".join(functions) or "none"
                raise Error(
                    f"there is no function '{self.func}'; the functions are {known}", module
                )
            return Names(functions[self.func])
        what, wanted = self._subjects()
        candidates = {function: Names(function) for function in functions.values()}
        known = {
            f: names.loops if what == "loop" else names.buffers for f, names in candidates.items()
        }
        found = [function for function in known if wanted[0] in known[function]]
        if not found:
            raise unknown_name(what, wanted[0], known)
        found = [function for function in found if set(wanted) <= set(known[function])] or found[:1]
        if len(found) > 1:
            raise Error(
                f"the name '{wanted[0]}' is ambiguous: several functions have such a {what}; "
                "choose one with func=NAME",
                found[0],
                unknown_name(what, "", {function: known[function] for function in found}).notes,
            )
        return candidates[found[0]]


def _spelt(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _recheck_parallel_loops(function: FuncOp) -> None:
    """Remove the parallel mark from each loop that now carries a dependence.

    A step keeps the result of running in order, but may make iterations depend on each other.
    """
    for loop in loops_in(function):
        if loop.is_parallel and (reason := _reason_for_order(loop)):
            del loop.attributes[PARALLEL]
            remark(f"%{name_of(loop)} is no longer parallel: {reason}", loop)


def _reason_for_order(loop: ForOp) -> str:
    try:
        return str(Dependences(loop).find_carried() or "")
    except Error as error:
        return error.message


def require_at_least(least: int, option: str, number: int, loop: ForOp) -> None:
    if number < least:
        raise Error(f"the {option} must be at least {least}, not {number}", loop)
