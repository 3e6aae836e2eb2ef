"""What `model.h` says of an exported model. Python reads the description that C programs read."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64

from convopt.errors import Error
from convopt.ports import Port

_ARRAY = re.compile(
    r"/\* (?P<dtype>bool|u?int(?:8|16|32|64)|float(?:16|32|64)) "
    r"of shape \[(?P<shape>[\d, ]*)\](?P<notes>.*)\*/\s+"
    r"typedef \w+ \w+_(?P<role>input|output)_\d+_type;\s+"
    r'#define \w+_NAME "(?P<name>(?:[^"\\]|\\[0-3][0-7]{2})*)"'
)


@dataclass(frozen=True)
class Header:
    triple: str
    prefix: str
    """Of the symbols in `model.o`."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    written: tuple[int, ...]
    """The positions of the inputs that are updated in place."""


def checksum(code: bytes, arrays: Sequence[tuple[Port, bool]]) -> str:
    """Of the object file, and of each array with whether it is written.

    Damage to either could crash the process. The code checks the weights itself.
    """
    digest = xxh3_64(code)
    for port, is_written in arrays:
        digest.update(f"{port.dtype.name} {list(port.shape)} {is_written}".encode())
    return digest.hexdigest()


def read_header(text: str, code: bytes) -> Header:
    """`code` is the object file that it must describe."""
    target = re.search(r"written by convopt export for \S+ \(\S+, (\S+)\)", text)
    guard = re.search(r"#define CONVOPT_(\w+)_H\b", text)
    run = re.search(r"^int \w+_run\(([^)]*)\);", text, re.MULTILINE)
    arrays = list(_ARRAY.finditer(text))
    # The run function takes the model, the workspace, its size, and then the arrays.
    if not (target and guard and run) or run[1].count(",") != 2 + len(arrays):
        raise Error("model.h is damaged, or does not come from convopt export")
    ports = list(map(_port, arrays))
    is_written = [a["role"] == "output" or "updated in place" in a["notes"] for a in arrays]
    stated = re.search(r"The checksum of model\.o and the arrays is (\w+)", text)
    if stated and stated[1] != checksum(code, list(zip(ports, is_written))):
        raise Error("model.o or model.h is damaged, or they come from different exports")
    count = sum(array["role"] == "input" for array in arrays)
    written = tuple(position for position in range(count) if is_written[position])
    return Header(target[1], guard[1], tuple(ports[:count]), tuple(ports[count:]), written)


def _port(array: re.Match[str]) -> Port:
    # The name is a C literal, which has the bytes of UTF-8 in octal.
    name = codecs.decode(array["name"].encode(), "unicode_escape").encode("latin-1")
    shape = tuple(map(int, re.findall(r"\d+", array["shape"])))
    return Port(name.decode(errors="replace"), shape, np.dtype(array["dtype"]))
