"""`convopt.compile`, and the model that it returns."""

import gc
import operator
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error
from convopt.limits import refusing_excess
from convopt.meanwhile import meanwhile
from convopt.model.build import Builder, choose_passes, collecting_rarely
from convopt.model.guard import build_guarded
from convopt.model.opening import open_source
from convopt.model.runner import Layer, NativeRunner, Runner
from convopt.model.shelf import Shelf
from convopt.model.signature import Array, Port, in_order
from convopt.model.source import Shapes
from convopt.runtime.native.memory import return_free_memory

_MAX_VARIANTS = 16  # Each holds packed weights of its own.
_MANY_WEIGHT_BYTES = 16 << 20  # Below this, releasing memory is not worth its time.


class Model:
    """Call it with arrays, by position or by name. Any number of threads may do so at once."""

    def __init__(self, shelf: Shelf, builder: Builder, shapes: Shapes) -> None:
        self._shelf, self._builder, self._shapes = shelf, builder, shapes
        self._names = shelf.fetch().names
        self._open = [self._names.index(name) for name in shelf.fetch().unknown_shapes(shapes)]
        self._lock = Lock()
        self._variants: dict[tuple[tuple[int, ...], ...], Runner] = {}
        self._latest: Runner | None = None
        if not self._open:
            self._latest = self._specialize(())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the source, so it works on another CPU. Here it finds the cache."""
        return Model, (self._shelf, self._builder, self._shapes)

    @property
    def runner(self) -> Runner:
        """For the shapes of the latest call."""
        if self._latest is None:
            name = self._names[self._open[0]]
            raise Error(f"the shape of '{name}' is not known yet; call the model, or give `shapes`")
        return self._latest

    @property
    def inputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.inputs

    @property
    def outputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.outputs

    @property
    def layers(self) -> list[Layer]:
        return list(self.runner.interface.layers)

    def __call__(self, /, *arrays: Any, **named: Any) -> Array | tuple[Array, ...] | None:
        """One array, a tuple for several results, or None for none."""
        given = in_order(self._names, arrays, named)
        results = (self._runner_for(given) if self._open else self.runner).run(given)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _runner_for(self, given: Sequence[Any]) -> Runner:
        try:
            shapes = tuple([np.shape(given[position]) for position in self._open])
        except ValueError as error:
            raise Error(f"the inputs must be arrays: {error}") from None
        runner = self._latest = self._variants.get(shapes) or self._specialize(shapes)
        return runner

    def _specialize(self, shapes: tuple[tuple[int, ...], ...]) -> Runner:
        with self._lock, refusing_excess(), collecting_rarely():
            if shapes not in self._variants:
                named = {
                    self._names[position]: shape for position, shape in zip(self._open, shapes)
                }
                runner = self._variants[shapes] = self._build({**self._shapes, **named})
                self._release_memory(runner)
                if len(self._variants) > _MAX_VARIANTS:
                    del self._variants[next(iter(self._variants))]
            return self._variants[shapes]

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


@refusing_excess()
@collecting_rarely()
def compile(
    source: Any,
    *,
    backend: str = "native",
    algorithm: str = "auto",
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, Any] | None = None,
    pipeline: str | None = None,
    cache: bool = True,
    target: str = "host",
    half_weights: bool | Sequence[str] = False,
) -> Model:
    """Compile an .mlir or .onnx file, MLIR text, an xDSL module or an `onnx.ModelProto`.

    `shapes` fixes symbolic dimensions; any that are left are fixed by each call.
    `constants` binds inputs to arrays, so that weights are packed now and not in each call.
    `pipeline` replaces the default passes; "" executes the IR as it stands.
    `target` names another CPU to schedule and generate code for; this one must have its features.
    `half_weights` stores the f32 weights of all layers, or of those named, as f16.
    """
    passes = choose_passes(
        algorithm, pipeline, threads=threads, target=target, half_weights=half_weights
    )
    builder = Builder(passes, backend, threads, cache, target)
    shelf = Shelf(open_source(source, cache))  # Held nowhere else, so putting it away frees it.
    shelf.fetch().bind(constants or {})
    fixed = {shelf.fetch().require_input(n): _as_shape(n, s) for n, s in (shapes or {}).items()}
    return Model(shelf, builder, fixed)


def _module(shelf: Shelf, shapes: Shapes) -> ModuleOp:
    return shelf.fetch().module(shapes)


def _as_shape(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise Error(f"the shape of '{name}' must be a list of integers, not {given!r}") from None
