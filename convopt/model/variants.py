"""The versions of a model for the sizes of input that it has been called with."""

import gc
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error
from convopt.limits import refusing_excess
from convopt.meanwhile import meanwhile
from convopt.model.build import Builder, collecting_rarely
from convopt.model.guard import build_guarded
from convopt.model.runner import NativeRunner, Runner
from convopt.model.shelf import Shelf
from convopt.model.source import Shapes
from convopt.runtime.native.memory import return_free_memory

_MAX_VARIANTS = 16  # Each holds packed weights of its own.
_MANY_WEIGHT_BYTES = 16 << 20  # Below this, releasing memory is not worth its time.

Sizes = tuple[tuple[int, ...], ...]
"""The shape of each open input."""


class Variants:
    """A source whose sizes are all fixed has one variant, which is compiled at once."""

    def __init__(self, shelf: Shelf, builder: Builder, shapes: Shapes) -> None:
        self._shelf, self._builder, self._shapes = shelf, builder, shapes
        self.names = shelf.fetch().names
        self.open = [self.names.index(name) for name in shelf.fetch().unknown_shapes(shapes)]
        """The positions of the inputs whose sizes each call gives."""
        self._lock = Lock()
        self._runners: dict[Sizes, Runner] = {}
        self.latest: Runner | None = None if self.open else self._specialize(())

    def runner_for(self, given: Sequence[Any]) -> Runner:
        try:
            sizes = tuple([np.shape(given[position]) for position in self.open])
        except ValueError as error:
            raise Error(f"the inputs must be arrays: {error}") from None
        runner = self.latest = self._runners.get(sizes) or self._specialize(sizes)
        return runner

    def _specialize(self, sizes: Sizes) -> Runner:
        with self._lock, refusing_excess(), collecting_rarely():
            if sizes not in self._runners:
                named = {self.names[position]: shape for position, shape in zip(self.open, sizes)}
                runner = self._runners[sizes] = self._build({**self._shapes, **named})
                self._release_memory(runner)
                if len(self._runners) > _MAX_VARIANTS:
                    del self._runners[next(iter(self._runners))]
            return self._runners[sizes]

    def _build(self, shapes: Shapes) -> Runner:
        source = self._shelf.fetch()
        digest, is_large = source.digest(shapes), source.file_bytes > _MANY_WEIGHT_BYTES
        del source  # So that putting it away frees it.
        with meanwhile(self._shelf.put_away) if is_large else nullcontext():
            return build_guarded(self._builder, partial(_module, self._shelf, shapes), digest)

    def _release_memory(self, runner: Runner) -> None:
        is_native = isinstance(runner, NativeRunner)
        if is_native and runner.executable.program.weights.nbytes > _MANY_WEIGHT_BYTES:
            gc.collect(1)  # Frees the IR's copy of the weights, before pickling makes two more.
            self._shelf.put_away()
            return_free_memory()


def _module(shelf: Shelf, shapes: Shapes) -> ModuleOp:
    return shelf.fetch().module(shapes)
