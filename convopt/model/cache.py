"""Compiled code and packed weights on disk. Any entry may be deleted at any time.

An entry is one file: a checksum of the rest, a line of JSON, the code, and the weights.
"""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xdsl.passes import ModulePass
from xxhash import xxh3_64

from convopt.dialects.names import walk
from convopt.dialects.printer import print_ir
from convopt.errors import Diagnostic, Error, Location
from convopt.model.runner import Interface, Layer
from convopt.model.scan import Scanned
from convopt.model.signature import Port, Signature
from convopt.runtime.native import Program
from convopt.runtime.native.codegen import fingerprint
from convopt.runtime.native.memory import lasting_bytes
from convopt.target import find_target
from convopt.user_folder import user_folder

_LIMIT_VARIABLE = "CONVOPT_CACHE_MEGABYTES"
_DEFAULT_LIMIT = 2048
_ABANDONED_SECONDS = 3600  # A partial file this old has lost its writer.


@dataclass(frozen=True)
class Entry:
    interface: Interface
    program: Program
    remarks: tuple[Diagnostic, ...]


def _folder() -> Path:
    return user_folder() / "code"


@cache
def _compiler_version() -> str:
    """Of the source itself, so that a changed compiler never meets old code."""
    digest = hashlib.sha256(f"{version('xdsl')} {np.__version__}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def key_of(module: ModuleOp, passes: Sequence[ModulePass], target: str = "host") -> str:
    text = print_ir(module, generic=True, elide_above=0, locations=True)
    machines = [fingerprint(find_target(name)) for name in ("host", target)]
    settings = (_compiler_version(), machines, list(passes))
    digest = hashlib.sha256(f"{settings}\n{text}".encode(errors="surrogatepass"))
    for op in walk(module):
        for attribute in (*op.properties.values(), *op.attributes.values()):
            if isinstance(attribute, DenseIntOrFPElementsAttr):
                digest.update(attribute.data.data)
    return digest.hexdigest()


def _checksum(key: str, *parts: Any) -> bytes:
    digest = xxh3_64(key.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()


def store(key: str, entry: Entry) -> None:
    """Whole or not at all. A folder that is full or read-only just means no caching."""
    code, weights = entry.program.code, entry.program.weights
    bare = replace(entry, program=replace(entry.program, code=len(code), weights=len(weights)))
    parts = (json.dumps(asdict(bare), default=str).encode() + b"\n", code, weights.data)
    if not (limit := os.environ.get(_LIMIT_VARIABLE, str(_DEFAULT_LIMIT))).isdecimal():
        raise Error(f"{_LIMIT_VARIABLE} must be a whole number, not '{limit}'")
    if (room := (int(limit) << 20) - sum(map(len, parts))) < 0:
        return
    with suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True)
        _evict(room)
        with NamedTemporaryFile(dir=_folder(), suffix=".partial") as file:
            file.writelines([_checksum(key, *parts), *parts])
            file.flush()
            os.replace(file.name, _folder() / f"{key}.entry")


def _evict(room: int) -> None:
    """Keep the most recently used entries that fit in `room` bytes."""
    files = [(path, path.stat()) for path in _folder().iterdir()]
    for path, status in sorted(files, key=lambda file: -file[1].st_mtime):
        if path.suffix == ".entry":
            room -= status.st_size
            if room < 0:
                path.unlink(missing_ok=True)
        elif path.suffix == ".partial" and status.st_mtime < time.time() - _ABANDONED_SECONDS:
            path.unlink(missing_ok=True)


def load(key: str) -> Entry | None:
    """None if the entry is missing or damaged."""
    path = _folder() / f"{key}.entry"
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        checksum, header = file.read(8), file.readline()
        fields = json.loads(header)
        sizes = fields["program"]["code"], fields["program"]["weights"]
        if min(sizes) < 0 or file.tell() + sum(sizes) != path.stat().st_size:
            return None
        code, weights = file.read(sizes[0]), lasting_bytes(sizes[1])
        file.readinto(weights.data)
        if checksum == _checksum(key, header, code, weights):
            with suppress(OSError):
                os.utime(path)  # Marks it as recently used.
            return _decode(fields, code, weights)
    return None


def _decode(fields: Any, code: bytes, weights: Any) -> Entry:
    def ports(listed: Any) -> tuple[Port, ...]:
        return tuple(
            Port(**p | {"shape": tuple(p["shape"]), "dtype": np.dtype(p["dtype"])}) for p in listed
        )

    def diagnostics(listed: Any) -> tuple[Diagnostic, ...]:
        return tuple(
            Diagnostic(d["severity"], d["message"], d["location"] and Location(**d["location"]))
            for d in listed
        )

    interface, program = fields["interface"], fields["program"]
    parts = {"code": code, "weights": weights, "failures": diagnostics(program["failures"])}
    return Entry(
        Interface(
            Signature(*map(ports, interface["signature"].values())),
            tuple(interface["written"]),
            tuple(Layer(**layer) for layer in interface["layers"]),
            tuple(Scanned(**scanned) for scanned in interface["scanned"]),
        ),
        Program(**program | parts),
        diagnostics(fields["remarks"]),
    )
