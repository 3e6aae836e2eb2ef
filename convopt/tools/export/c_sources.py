"""The header and the example program. A user's names appear in them only as string literals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from convopt.errors import Error
from convopt.model.runner import Interface
from convopt.ports import Port
from convopt.runtime.native.export.c_interface import FUNCTIONS
from convopt.runtime.native.export.status import MESSAGES
from convopt.runtime.native.thread_settings import DEFAULT_SPIN_MICROSECONDS, MAX_THREADS

# Integers are called as in NumPy, with `_t`.
_C_TYPES = {"float32": "float", "float64": "double", "float16": "uint16_t", "bool": "uint8_t"}


@dataclass(frozen=True)
class CArray:
    identifier: str
    port: Port
    is_input: bool
    is_written: bool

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
    return [
        *(CArray(f"input_{n}", p, True, n in interface.written) for n, p in enumerate(inputs)),
        *(CArray(f"output_{n}", p, False, True) for n, p in enumerate(outputs)),
    ]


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
    return template.render(facts, functions=FUNCTIONS, errors=MESSAGES, **constants).encode()
