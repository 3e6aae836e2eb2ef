"""What `model.h` says of an exported model. Python reads the description that C programs read."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64

from convopt.errors import Error
from convopt.ports import Port

_NAME = r'_NAME "(?P<name>(?:[^"\\]|\\[0-3][0-7]{2})*)"'
_ARRAY = re.compile(
    r"/\* (?P<dtype>bool|u?int(?:8|16|32|64)|float(?:16|32|64)) "
    r"of shape \[(?P<shape>[\ds?, ]*)\](?P<notes>.*)\*/\s+"
    r"typedef \w+ \w+_(?P<role>input|output)_\d+_type;\s+"
    rf"#define \w+{_NAME}"
)
_DIMENSION = re.compile(
    rf"#define \w+_SIZE_\d+{_NAME}"
    r"(?:\s+#define \w+_MIN (?P<least>\d+)\s+#define \w+_STEP (?P<step>\d+))?"
    r"(?:\s+#define \w+_MAX (?P<most>\d+))?"
)


@dataclass(frozen=True)
class Dimension:
    """One whose size each call gives. Without a `step`, it follows from the others."""

    name: str
    least: int | None = None
    step: int | None = None
    most: int | None = None

    def __str__(self) -> str:
        if not self.step:
            return f"'{self.name}' has to agree with the others"
        limits = f"from {self.least} to {self.most}" if self.most else f"at least {self.least}"
        return f"'{self.name}' is {limits}" + f", in steps of {self.step}" * (self.step > 1)


@dataclass(frozen=True)
class Header:
    triple: str
    prefix: str
    """Of the symbols in `model.o`."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    written: tuple[int, ...]
    """The positions of the inputs that are updated in place."""
    dimensions: tuple[Dimension, ...]
    open_axes: tuple[dict[int, int], ...]
    """For each input: the position among the `dimensions` of each axis that is open."""


def checksum(code: bytes, arrays: Iterable[tuple[str, str, bool]]) -> str:
    """Of the object file, and of each array's dtype and shape, and whether it is written.

    Damage to either could crash the process. The code checks the weights itself.
    """
    digest = xxh3_64(code)
    for dtype, shape, is_written in arrays:
        digest.update(f"{dtype} [{shape}] {is_written}".encode())
    return digest.hexdigest()


def read_header(text: str, code: bytes) -> Header:
    """`code` is the object file that it must describe."""
    target = re.search(r"written by convopt export for \S+ \(\S+, (\S+)\)", text)
    guard = re.search(r"#define CONVOPT_(\w+)_H\b", text)
    run = re.search(r"^int \w+_run\(([^)]*)\);", text, re.MULTILINE)
    arrays = list(_ARRAY.finditer(text))
    dimensions = tuple(map(_dimension, _DIMENSION.finditer(text)))
    open_axes = tuple(_open_axes(array) for array in arrays if array["role"] == "input")
    is_whole = {n for axes in open_axes for n in axes.values()} == set(range(len(dimensions)))
    # The run function takes the model, the workspace, its size, any sizes, and then the arrays.
    commas = 2 + bool(dimensions) + len(arrays)
    if not (target and guard and run and is_whole) or run[1].count(",") != commas:
        raise Error("model.h is damaged, or does not come from convopt export")
    ports = list(map(_port, arrays))
    is_written = [a["role"] == "output" or "updated in place" in a["notes"] for a in arrays]
    stated = re.search(r"The checksum of model\.o and the arrays is (\w+)", text)
    described = ((a["dtype"], a["shape"], own) for a, own in zip(arrays, is_written))
    if stated and stated[1] != checksum(code, described):
        raise Error("model.o or model.h is damaged, or they come from different exports")
    count = sum(array["role"] == "input" for array in arrays)
    written = tuple(position for position in range(count) if is_written[position])
    inputs, outputs = tuple(ports[:count]), tuple(ports[count:])
    return Header(target[1], guard[1], inputs, outputs, written, dimensions, open_axes)


def _name(found: re.Match[str]) -> str:
    """It is a C literal, which has the bytes of UTF-8 in octal."""
    name = codecs.decode(found["name"].encode(), "unicode_escape").encode("latin-1")
    return name.decode(errors="replace")


def _extents(array: re.Match[str]) -> list[str]:
    return re.findall(r"s?\d+|\?", array["shape"])


def _port(array: re.Match[str]) -> Port:
    shape = tuple(int(extent) if extent.isdecimal() else -1 for extent in _extents(array))
    return Port(_name(array), shape, np.dtype(array["dtype"]))


def _open_axes(array: re.Match[str]) -> dict[int, int]:
    return {axis: int(n[1:]) for axis, n in enumerate(_extents(array)) if n.startswith("s")}


def _dimension(found: re.Match[str]) -> Dimension:
    limits = (None if n is None else int(n) for n in found.group("least", "step", "most"))
    return Dimension(_name(found), *limits)
