"""The sizes for which the plans of a model with symbolic sizes are chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from convopt.errors import Error
from convopt.model.source import Shapes, Source


@dataclass(frozen=True)
class Nominal:
    """What the user says is typical: the shapes of inputs, and the sizes of named dimensions."""

    shapes: Shapes = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.shapes or self.sizes)

    def checked(self, source: Source, fixed: Shapes) -> "Nominal":
        """Itself, or if it says nothing, what the source states."""
        if not self:
            return Nominal({n: s for n, s in source.nominal_shapes.items() if n not in fixed})
        source.require_dimensions(self.sizes)
        for name, size in self.sizes.items():
            if size < 1:
                raise Error(f"the dimension '{name}' cannot have the nominal size {size}")
        for name, shape in self.shapes.items():
            if source.require_input(name) not in source.unknown_shapes(fixed):
                raise Error(f"'{name}' has no symbolic dimension, so it has no nominal shape")
            stated = source.open_port(name, fixed).shape or [-1] * len(shape)
            fits = all(n > 0 if _is_open(own) else own == n for own, n in zip(stated, shape))
            if len(stated) != len(shape) or not fits:
                raise Error(f"'{name}' has the shape {stated}, so it cannot be {shape}")
        return self

    def known(self, source: Source, fixed: Shapes) -> dict[str, tuple[int, ...] | None]:
        """For each open input. It has -1 where nothing is said, or is None for an unknown rank."""

        def shape_of(name: str) -> tuple[int, ...] | None:
            if (stated := source.open_port(name, {**fixed, **self.shapes}).shape) is None:
                return None
            return tuple(self.sizes.get(n, -1) if isinstance(n, str) else n for n in stated)

        return {n: self.shapes.get(n) or shape_of(n) for n in source.unknown_shapes(fixed)}

    def completed(self, source: Source, fixed: Shapes, others: Shapes) -> Shapes | None:
        """`others` give the sizes that it does not. None if some are missing even so."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, known in self.known(source, fixed).items():
            if name in others and (known is None or len(known) != len(others[name])):
                known = others[name]
            elif name in others and known:
                known = tuple(other if n < 0 else n for n, other in zip(known, others[name]))
            if known is None or -1 in known:
                return None
            shapes[name] = known
        return shapes


def _is_open(extent: int | str) -> bool:
    return isinstance(extent, str) or extent < 0
