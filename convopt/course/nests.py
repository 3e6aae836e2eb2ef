"""Writing the loop nests that exercises start from, as text."""

from collections.abc import Mapping, Sequence
from textwrap import indent

from convopt.course.checks import Array
from convopt.course.layers import type_text


def loops(ranges: Mapping[str, range], *body: str) -> str:
    """A perfect nest, outermost loop first."""
    text = "\n".join(body)
    for name, span in reversed(list(ranges.items())):
        text = f"affine.for %{name} = {span.start} to {span.stop} {{\n{indent(text, '  ')}\n}}"
    return text


class Buffers:
    """The memref arguments of a function. An element is written as in `out[%i, %j + 1]`."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._types = {name: type_text("memref", array.shape) for name, array in arrays.items()}

    def load(self, value: str, element: str) -> str:
        return f"%{value} = affine.load %{element} : {self._types[element.partition('[')[0]]}"

    def store(self, value: str, element: str) -> str:
        return f"affine.store %{value}, %{element} : {self._types[element.partition('[')[0]]}"

    def multiply_add(self, total: str, lhs: str, rhs: str) -> str:
        """`total += lhs * rhs`"""
        statements = [
            self.load("left", lhs),
            self.load("right", rhs),
            self.load("old", total),
            "%product = arith.mulf %left, %right : f32",
            "%new = arith.addf %old, %product : f32",
            self.store("new", total),
        ]
        return "\n".join(statements)

    def function(self, statements: Sequence[str]) -> str:
        arguments = ", ".join(f"%{name}: {type_}" for name, type_ in self._types.items())
        body = indent("\n".join([*statements, "return"]), "  ")
        return f"func.func @main({arguments}) {{\n{body}\n}}\n"
