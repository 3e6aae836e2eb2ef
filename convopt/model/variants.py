"""The versions of a model for the sizes of input that it has been called with."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from threading import Lock
from time import monotonic
from traceback import walk_tb
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from convopt.errors import Diagnostic, Error, Unsupported, handling_remarks, naming_node, remark
from convopt.limits import refusing_excess
from convopt.meanwhile import meanwhile
from convopt.model.build import Builder, collecting_rarely
from convopt.model.guard import build_guarded
from convopt.model.nominal import Nominal
from convopt.model.onnx_source import OnnxSource
from convopt.model.runner import Runner
from convopt.model.shelf import Shelf
from convopt.model.source import Shapes, Source
from convopt.runtime.native.memory import return_free_memory
from convopt.runtime.native.thread_settings import choose_threads

if TYPE_CHECKING:  # These import onnx, which a cached model does without.
    from convopt.frontend.onnx.survey import Survey
    from convopt.model.pieces import PiecesRunner
    from convopt.model.stand_in import StandIn

_MANY_WEIGHT_BYTES = 16 << 20  # Below this, releasing memory is not worth its time.
_NEEDS_FIXED_SIZES = "a pass needs the value of a symbolic size"

Sizes = tuple[tuple[int, ...], ...]
"""The shape of each open input."""


class Variants:
    """A source whose sizes are all fixed has one variant, which is compiled at once.

    Otherwise a *general* variant, with symbolic sizes, is compiled as soon as its nominal sizes are
    known. Another is needed only for sizes that this one cannot take.
    """

    kept = 16  # Each holds code, an arena, and the weights that it packs in a way of its own.

    def __init__(
        self, shelf: Shelf, builder: Builder, shapes: Shapes, nominal: Nominal | None = None
    ) -> None:
        self._shelf, self._builder, self._shapes = shelf, builder, shapes
        self.names = shelf.fetch().names
        self.open = [self.names.index(name) for name in shelf.fetch().unknown_shapes(shapes)]
        """The positions of the inputs whose sizes each call gives."""
        self._lock = Lock()
        self._runners: dict[Sizes, Runner] = {}
        """By the sizes that each was compiled for."""
        self._last: tuple[Sizes, Runner] | None = None
        self._has_declined = False
        self._stand_in: StandIn | None = None
        self.latest: Runner | None = None
        self.nominal = nominal or Nominal()
        """Once there is a general variant, its sizes. A pickle of the model then finds its code."""
        if not self.open:
            self.runner_for(())
        elif not self._start({}):
            self._prepare()

    def _start(self, first_call: Shapes) -> bool:
        """Compile for the nominal sizes, if the user has given some and the rest are known."""
        if not self.nominal:
            return False
        if shapes := self.nominal.completed(self._shelf.fetch(), self._shapes, first_call):
            self.latest = self._specialize(tuple(shapes[self.names[n]] for n in self.open))
        return bool(shapes)

    def runner_for(self, given: Sequence[Any]) -> Runner:
        sizes = self._sizes(given)
        if not self._runners:
            self._start(self._named(sizes))
        runner = self._compiled(sizes)
        if runner is None and self._stand_in:
            runner = self._stand_in.runner_for(self._compiled_in(sizes), self._named(sizes))
        self.latest = runner = runner or self._specialize(sizes)
        return runner

    def _compiled(self, sizes: Sizes) -> Runner | None:
        if (last := self._last) and last[0] == sizes:
            return last[1]
        if (own := self._runners.get(sizes)) and not own.interface.signature.symbolic:
            return own
        given = dict(zip(self.open, sizes))
        for general in [own] if own else list(self._runners.values()):
            ports = enumerate(general.interface.signature.inputs)
            if runner := general.for_shapes([given.get(n, port.shape) for n, port in ports]):
                self._last = sizes, runner
                return runner
        return None

    def _compiled_in(self, sizes: Sizes) -> Sizes:
        """Those of them that a new variant would have as numbers, going by the last one."""
        if not (runners := list(self._runners.values())):
            return sizes
        ports = (runners[-1].interface.signature.inputs[position] for position in self.open)
        return tuple(
            tuple(size for size, own in zip(shape, port.shape) if own > 0)
            for shape, port in zip(sizes, ports)
        )

    def module_for(self, given: Sequence[Any]) -> ModuleOp:
        return _module(self._shelf, self._named(self._sizes(given)))

    def _sizes(self, given: Sequence[Any]) -> Sizes:
        try:
            return tuple([np.shape(given[position]) for position in self.open])
        except ValueError as error:
            raise Error(f"the inputs must be arrays: {error}") from None

    def _named(self, sizes: Sizes) -> Shapes:
        return {**self._shapes, **{self.names[n]: shape for n, shape in zip(self.open, sizes)}}

    def _prepare(self) -> None:
        """An op that nothing can run is refused now, and not at the first call."""
        if isinstance(source := self._shelf.fetch(), OnnxSource):
            try:
                source.check_kinds()
            except Unsupported as refusal:
                from convopt.model.fallback import Session, explaining

                with explaining(refusal):
                    Session(source.whole(), 1)

    def _specialize(self, sizes: Sizes) -> Runner:
        with self._lock, refusing_excess(), collecting_rarely():
            if self._compiled(sizes) is None:
                start, account = monotonic(), self._compiled_in(sizes)
                runner = self._runners[sizes] = self._build(sizes)
                if len(self._runners) == 1 and runner.interface.signature.symbolic:
                    self.nominal = Nominal({self.names[n]: s for n, s in zip(self.open, sizes)})
                if self._stand_in:
                    self._stand_in.note_compiled(account, runner, monotonic() - start)
                self._release_memory(runner)
                if len(self._runners) > self.kept:
                    del self._runners[next(iter(self._runners))]
            runner = self._compiled(sizes)
            assert runner is not None
            return runner

    def _build(self, sizes: Sizes) -> Runner:
        source, shapes = self._shelf.fetch(), self._named(sizes)
        digest, is_large = source.digest(shapes), source.file_bytes > _MANY_WEIGHT_BYTES
        del source  # So that putting it away frees it.
        with meanwhile(self._shelf.put_away) if is_large else nullcontext():
            return (self._build_general if self.open else self._build_fixed)(shapes, digest)

    def _next_builder(self) -> Builder:
        oldest = next(iter(self._runners.values()), None)
        return self._builder.packing_like(oldest) if oldest else self._builder

    def _build_fixed(
        self, shapes: Shapes, digest: str | None, general: Survey | None = None
    ) -> Runner:
        """`general` is the survey for symbolic sizes, in case the model has to be cut."""
        try:
            return build_guarded(
                self._next_builder(), partial(_module, self._shelf, shapes), digest
            )
        except Unsupported as refusal:
            return self._cut(refusal.with_traceback(None), general)  # That frees what was imported.

    def _build_general(self, shapes: Shapes, digest: str | None) -> Runner:
        """Or else a fixed variant, which also gives the error if the sizes are at fault."""
        example = {self.names[n]: shapes[self.names[n]] for n in self.open}
        remarks: list[Diagnostic] = []
        module = partial(_general_module, self._shelf, self._shapes, example, remarks)
        try:
            return build_guarded(
                self._next_builder(), module, digest and f"{digest} {list(example)}"
            )
        except Exception as error:  # Code that is not ours refuses a `Size` in ways of its own.
            reason = _why_not_general(error)
            survey = error.survey if isinstance(error, Unsupported) else None
        runner = self._build_fixed(shapes, digest, survey)
        if runner.interface.signature.symbolic:
            _repeat(remarks)
        elif not self._has_declined and all(map(all, example.values())):
            self._has_declined = True
            remark(f"the model is compiled for each size: {reason}")
        return runner

    def _cut(self, refusal: Unsupported, general: Survey | None) -> Runner:
        runner = build_pieces(refusal, self._builder, not self._runners, general)
        self._hire_stand_in()
        return runner

    def _hire_stand_in(self) -> None:
        if self.open and not self._stand_in:
            from convopt.model.stand_in import StandIn

            threads = choose_threads(self._builder.threads)
            self._stand_in = StandIn(partial(_whole, self._shelf), threads, self.kept)

    def _release_memory(self, runner: Runner) -> None:
        if runner.weight_bytes > _MANY_WEIGHT_BYTES:
            gc.collect(1)  # Frees the IR's copy of the weights, before pickling makes two more.
            self._shelf.put_away()
            return_free_memory()


class _OurPiece(Variants):
    def _build(self, sizes: Sizes) -> Runner:
        self._hire_stand_in()
        return super()._build(sizes)

    def _cut(self, refusal: Unsupported, general: Survey | None) -> Runner:
        raise refusal  # It would be cut into itself for ever.


class _Rest(Variants):
    """The end of a model, from the first product whose size depends on the data."""

    kept = 4  # There is a rest for each variant of the model.

    def _prepare(self) -> None:
        self._hire_stand_in()

    def _cut(self, refusal: Unsupported, general: Survey | None) -> Runner:
        return build_pieces(refusal, self._builder, False, general)


def build_pieces(
    refusal: Unsupported, builder: Builder, is_announced: bool, general: Survey | None = None
) -> PiecesRunner:
    """For a model that the importer has refused. `general` is its survey for symbolic sizes."""
    from convopt.model.pieces import PiecesRunner

    def compile_piece(source: Source, own: Builder, nominal: Shapes | None) -> Variants:
        kind = _Rest if nominal is None else _OurPiece
        return kind(Shelf(source), own, {}, Nominal(nominal or {}))

    runner = PiecesRunner(refusal, general, builder, compile_piece)
    if is_announced:
        remark(f"onnxruntime runs what convopt does not compile: {runner.summary}")
    return runner


def _why_not_general(error: Exception) -> str:
    """A `Size` does not know its node, so that is looked up in the calls that led to the error."""
    if isinstance(error, Unsupported):
        return "; ".join([error.message, *error.notes[:1]])
    message = error.message if isinstance(error, Error) else _NEEDS_FIXED_SIZES
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    ops = (v for frame in frames[::-1] for v in frame.f_locals.values() if isinstance(v, Operation))
    named = (text for op in ops if (text := naming_node(message, op)) != message)
    return message if message.startswith("the node") else next(named, message)


def _module(shelf: Shelf, shapes: Shapes) -> ModuleOp:
    return shelf.fetch().module(shapes)


def _general_module(
    shelf: Shelf, fixed: Shapes, example: Shapes, remarks: list[Diagnostic]
) -> ModuleOp:
    """`remarks` outlive a refusal. They still hold if the model is then cut."""
    remarks.clear()
    with handling_remarks(remarks.append):
        module = shelf.fetch().general_module(fixed, example)
    _repeat(remarks)
    return module


def _repeat(remarks: Sequence[Diagnostic]) -> None:
    for diagnostic in remarks:
        remark(diagnostic.message, diagnostic.location)


def _whole(shelf: Shelf) -> Any:
    return cast(OnnxSource, shelf.fetch()).whole()
