"""`convopt.compile`, and the model that it returns."""

import operator
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from convopt.errors import Error
from convopt.limits import refusing_excess
from convopt.model.build import Builder, choose_passes, collecting_rarely
from convopt.model.opening import open_source
from convopt.model.runner import Layer, Runner
from convopt.model.shelf import Shelf
from convopt.model.source import Shapes, Source
from convopt.model.variants import Variants
from convopt.ports import Array, OpenPort, Port, as_returned, in_order


class Model:
    """Call it with arrays, by position, by name or in a dict. Threads may do so at once."""

    def __init__(self, shelf: Shelf, builder: Builder, shapes: Shapes) -> None:
        self._shelf, self._builder, self._shapes = shelf, builder, shapes
        self._variants = Variants(shelf, builder, shapes)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the source, so it works on another CPU. Here it finds the cache."""
        return Model, (self._shelf, self._builder, self._shapes)

    @property
    def runner(self) -> Runner:
        """For the shapes of the latest call."""
        if (latest := self._variants.latest) is None:
            name = self._variants.names[self._variants.open[0]]
            raise Error(f"the shape of '{name}' is not known yet; call the model, or give `shapes`")
        return latest

    @property
    def inputs(self) -> Sequence[Port | OpenPort]:
        """Those of the latest call. Before the first, they may have symbolic dimensions."""
        if self._variants.latest is None:
            source, shapes = self._shelf.fetch(), self._shapes
            unknown = source.unknown_shapes(shapes)
            return tuple(
                (source.open_port if name in unknown else source.example_port)(name, shapes)
                for name in source.names
            )
        return self.runner.interface.signature.inputs

    @property
    def outputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.outputs

    @property
    def layers(self) -> list[Layer]:
        return list(self.runner.interface.layers)

    def __call__(self, /, *arrays: Any, **named: Any) -> Array | tuple[Array, ...] | None:
        """One array, a tuple for several results, or None for none."""
        variants = self._variants
        given = in_order(variants.names, arrays, named)
        return as_returned(
            (variants.runner_for(given) if variants.open else self.runner).run(given)
        )


@refusing_excess()
@collecting_rarely()
def compile(
    source: Any,
    *,
    backend: str = "native",
    algorithm: str = "auto",
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int] | int] | None = None,
    constants: Mapping[str, Any] | None = None,
    pipeline: str | None = None,
    cache: bool = True,
    target: str = "host",
    half_weights: bool | Sequence[str] = False,
    outputs: Sequence[str] | None = None,
) -> Model:
    """Compile an .mlir or .onnx file, MLIR text, an xDSL module or an `onnx.ModelProto`.

    `shapes` fixes inputs, or dimensions by their names; what is left is fixed by each call.
    `constants` binds inputs to arrays, so that weights are packed now and not in each call.
    `pipeline` replaces the default passes; "" executes the IR as it stands.
    `target` names another CPU to schedule and generate code for; this one must have its features.
    `half_weights` stores the f32 weights of all layers, or of those named, as f16.
    `outputs` names the values of an ONNX model to return, in place of its own outputs.
    """
    passes = choose_passes(
        algorithm, pipeline, threads=threads, target=target, half_weights=half_weights
    )
    builder = Builder(passes, backend, threads, cache, target)
    # The source is held nowhere else, so putting it away frees it.
    shelf, fixed = _shelved(open_source(source, cache).ending_at(outputs), shapes or {})
    shelf.fetch().bind(constants or {})
    return Model(shelf, builder, {shelf.fetch().require_input(n): s for n, s in fixed.items()})


def _shelved(source: Source, shapes: Mapping[str, Any]) -> tuple[Shelf, Shapes]:
    """The source takes the sizes of dimensions. The shapes of whole inputs are returned."""
    sizes = {
        name: int(size)
        for name, size in shapes.items()
        if isinstance(size, Integral) and (name in source.dimensions or name not in source.names)
    }
    fixed = {name: _as_shape(name, shape) for name, shape in shapes.items() if name not in sizes}
    return Shelf(source.with_dimensions(sizes)), fixed


def _as_shape(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise Error(f"the shape of '{name}' must be a list of integers, not {given!r}") from None
