"""Applying passes one at a time, with a picture after each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function, functions_of
from convopt.analysis.dependences import BrokenDependence
from convopt.analysis.nesting import loops_in
from convopt.dialects.context import new_context
from convopt.dialects.loop_view import print_loops
from convopt.errors import Error, Excess
from convopt.frontend.loops import for_back_ends
from convopt.limits import MAX_PICTURED_ELEMENTS, MAX_PICTURED_STEPS
from convopt.passes.step import Step
from convopt.pictures.picture import Picture
from convopt.pictures.trace import Trace
from convopt.runtime.stats.visits import Unknown

_CLIPS = (2, 3, 4, 6, 8, 12, 16)
_GIVE_CONSTANTS = (
    "if it comes from an input that is only read, "
    "give that to convopt show as --constant NAME=8 or --constant NAME=X.npy"
)


@dataclass(frozen=True)
class Scene:
    """A step, and its outcome: the loops after it, or its refusal."""

    step: str
    picture: Picture | None
    refusal: str = ""
    broken: dict[str, Any] | None = None


class Storyboard:
    """It changes `module`. `clip_option` is how users ask for a clip, with {} for the number."""

    def __init__(
        self,
        module: ModuleOp,
        clip: int | None,
        clip_option: str,
        function: str | None = None,
        apply: Callable[[ModulePass], None] | None = None,
    ) -> None:
        if clip is not None and clip < 1:
            raise Error(f"loops can be clipped to 1 iteration or more, not to {clip}")
        self.module, self.clip = module, clip
        self.refusal: BrokenDependence | None = None
        self._clip_option, self._function = clip_option, function
        self._apply = apply or (lambda current: current.apply(new_context(), module))
        self._start = module.clone()
        if clip:
            _clip_loops(module, clip)
        self._latest = self._picture()
        self.scenes = [Scene("", self._latest)]

    def add(self, current: ModulePass) -> None:
        """After a step that would break a dependence, no more are applied."""
        if self.refusal:
            return
        if len(self.scenes) > MAX_PICTURED_STEPS:
            raise Excess(f"a page shows at most {MAX_PICTURED_STEPS} steps; give fewer")
        label, before = _label(current, self._root(self.module)), print_loops(self.module)
        try:
            self._apply(current)
        except BrokenDependence as refusal:
            self.refusal = refusal
            text = "\n".join([refusal.message, *refusal.notes])
            self.scenes.append(
                Scene(label, None, text, self._latest.diagram_of(refusal.dependence))
            )
            return
        if isinstance(current, Step) or print_loops(self.module) != before:
            self._latest = self._picture()
            self.scenes.append(Scene(label, self._latest))

    def _root(self, module: ModuleOp) -> FuncOp:
        return functions_of(module)[self._function] if self._function else entry_function(module)

    def _picture(self) -> Picture:
        module = for_back_ends(self.module)
        try:
            return Picture(module, self._root(module))
        except Unknown as error:
            error.notes += (_GIVE_CONSTANTS,)
            raise
        except Excess:
            message = (
                "these loops are too large to draw: "
                f"the limit is {MAX_PICTURED_ELEMENTS:,} elements read and written"
            )
            raise Excess(message, self._root(module), [self._advice()]) from None

    def _advice(self) -> str:
        advice = "draw a smaller nest, or fewer nests"
        for clip in (clip for clip in _CLIPS if self.clip is None or clip < self.clip):
            _clip_loops(module := for_back_ends(self._start).clone(), clip)
            try:
                # Steps add copies, and a short run is easier to follow.
                if len(Trace(module, self._root(module)).site) > MAX_PICTURED_ELEMENTS // 4:
                    break
            except Excess:
                break
            option = self._clip_option.format(clip)
            advice = f"{option} would run only the first {clip} iterations of each loop"
        return advice


def _clip_loops(module: ModuleOp, iterations: int) -> None:
    for loop in loops_in(module):
        if loop.trip_count is None or loop.trip_count > iterations:
            ends = [start + iterations * loop.stride for start in loop.lower]
            # The loop starts at the greatest of its lower bounds, but can end only at a least one.
            if len(ends) == 1:
                loop.set_bounds(
                    loop.lower, [*loop.upper, *ends] if loop.trip_count is None else ends
                )


def _label(current: ModulePass, function: FuncOp) -> str:
    if not isinstance(current, Step):
        return current.name
    return current.as_text(function).rpartition(" func=")[0] + "}"
