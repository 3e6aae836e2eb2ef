"""The header and the example program. A user's names appear in them only as string literals."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from convopt.errors import Error
from convopt.exported.header import Dimension
from convopt.limits import MAX_ELEMENTS
from convopt.model.runner import Interface
from convopt.ports import Port
from convopt.runtime.native.export.c_interface import FUNCTIONS
from convopt.runtime.native.export.status import MESSAGES
from convopt.runtime.native.thread_settings import DEFAULT_SPIN_MICROSECONDS, MAX_THREADS
from convopt.sizes import Size, as_line, is_symbolic

# Integers are called as in NumPy, with `_t`.
_C_TYPES = {"float32": "float", "float64": "double", "float16": "uint16_t", "bool": "uint8_t"}


@dataclass(frozen=True)
class CArray:
    identifier: str
    port: Port
    is_input: bool
    is_written: bool
    shape: tuple[Any, ...]
    """An extent is an int or a `Size`."""

    @property
    def is_open(self) -> bool:
        return is_symbolic(*self.shape)

    def shape_text(self, dimensions: Mapping[Any, Dimension]) -> str:
        """`s0` is the first of the sizes that a call gives, and `?` follows from them."""
        known = {extent: f"s{n}" for n, extent in enumerate(dimensions)}
        return ", ".join(known.get(n, "?") if is_symbolic(n) else str(n) for n in self.shape)

    @property
    def type(self) -> str:
        return _C_TYPES.get(self.port.dtype.name, f"{self.port.dtype.name}_t")

    @property
    def elements(self) -> int:
        return prod(self.port.shape)

    @property
    def size(self) -> int:
        return self.elements * self.port.dtype.itemsize


def c_arrays(interface: Interface) -> list[CArray]:
    inputs, outputs = interface.signature.inputs, interface.signature.outputs
    arrays = [
        *((f"input_{n}", port, True, n in interface.written) for n, port in enumerate(inputs)),
        *((f"output_{n}", port, False, True) for n, port in enumerate(outputs)),
    ]
    symbolic = interface.signature.symbolic
    shapes = symbolic.inputs + symbolic.outputs if symbolic else [a[1].shape for a in arrays]
    return [CArray(*array, shape) for array, shape in zip(arrays, shapes, strict=True)]


def c_dimensions(
    arrays: Sequence[CArray], labels: Mapping[str, Sequence[Any] | None]
) -> dict[Any, Dimension]:
    """By each symbolic extent of the inputs. `labels` has their shapes as the file states them."""
    dimensions: dict[Any, Dimension] = {}
    solved = set[Any]()
    for array in (array for array in arrays if array.is_input):
        stated = labels.get(array.port.name) or [None] * len(array.shape)
        for axis, (extent, label) in enumerate(zip(array.shape, stated)):
            if not is_symbolic(extent) or extent in dimensions:
                continue
            name = label if isinstance(label, str) else f"{array.port.name}[{axis}]"
            if not (line := as_line(extent)) or line[0] in solved or line[1] < 0:
                dimensions[extent] = Dimension(name)
                continue
            symbol, step, start = line
            solved.add(symbol)
            if label is None and extent == Size.of(symbol):
                name = symbol.name
            most = symbol.most * step + start if symbol.most < MAX_ELEMENTS else None
            dimensions[extent] = Dimension(name, symbol.least * step + start, step, most)
    return dimensions


def c_name(text: str) -> str:
    name = "_".join(re.findall("[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def require_c_name(name: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise Error(f"{name!r} cannot start a C name; use one such as {c_name(name)}")


def _string_literal(text: str) -> str:
    """UTF-8, with an escape for all that could end a line or the string, or form a trigraph."""
    data = text.encode(errors="backslashreplace")
    return '"' + re.sub(rb'[^ -~]|["?\\]', lambda byte: b"\\%03o" % byte[0][0], data).decode() + '"'


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("convopt.tools.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = _string_literal
    return environment


def render(file: str, facts: Mapping[str, Any]) -> bytes:
    constants = {"max_threads": MAX_THREADS, "default_spin": DEFAULT_SPIN_MICROSECONDS}
    template = _templates().get_template(f"{file}.jinja")
    functions = [*FUNCTIONS, *["measure"] * bool(facts["dimensions"])]
    return template.render(facts, functions=functions, errors=MESSAGES, **constants).encode()
