"""The model that `convopt.compile` returns.

Stored pickles name `Model` by this module's path, so it must stay here.
"""

from collections.abc import Sequence
from typing import Any

from convopt.errors import Error
from convopt.model.build import Builder
from convopt.model.nominal import Nominal
from convopt.model.runner import Layer, Runner
from convopt.model.shelf import Shelf
from convopt.model.source import Shapes
from convopt.model.variants import Variants
from convopt.ports import Array, OpenPort, Port, as_returned, in_order


class Model:
    """Call it with arrays, by position, by name or in a dict. Threads may do so at once."""

    def __init__(
        self, shelf: Shelf, builder: Builder, shapes: Shapes, nominal: Nominal | None = None
    ) -> None:
        self._shelf, self._builder, self._shapes = shelf, builder, shapes
        self._variants = Variants(shelf, builder, shapes, nominal)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the source, so it works on another CPU. Here it finds the cache."""
        return Model, (self._shelf, self._builder, self._shapes, self._variants.nominal)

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
