"""The named dimensions of a model's inputs."""

from collections.abc import Iterable, Sequence

Declared = Sequence[int | str | None] | None


def sizes_of_symbols(shapes: Iterable[tuple[Declared, Sequence[int]]]) -> dict[str, int]:
    """From pairs of a declared and an actual shape.

    Some exporters give one name to unrelated dimensions, and onnxruntime lets them. So a name that
    has two sizes is no error. It just says nothing about the other inputs.
    """
    sizes: dict[str, set[int]] = {}
    for declared, actual in shapes:
        for symbol, size in zip(declared or (), actual):
            if isinstance(symbol, str):
                sizes.setdefault(symbol, set()).add(size)
    return {symbol: found.pop() for symbol, found in sizes.items() if len(found) == 1}
