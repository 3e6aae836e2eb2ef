"""Compiled code and packed weights on disk. Any entry may be deleted at any time.

An entry is one file: a checksum of the rest, a line with the sizes of its parts, a pickle, and the
large arrays of that pickle. It holds code that will run, so only the user's own entries are read.
"""

import hashlib
import os
import pickle
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xxhash import xxh3_64

from convopt.dialects.names import walk
from convopt.dialects.printer import print_ir
from convopt.errors import Error
from convopt.runtime.native.codegen import fingerprint
from convopt.runtime.native.memory import lasting_bytes
from convopt.target import find_target
from convopt.user_folder import user_folder

_LIMIT_VARIABLE = "CONVOPT_CACHE_MEGABYTES"
_DEFAULT_LIMIT = 2048
_ABANDONED_SECONDS = 3600  # A partial file this old has lost its writer.
_PRIVATE = 0o700


def _folder() -> Path:
    return (user_folder() / "code").absolute()


@cache
def _compiler_version() -> str:
    """Of the source itself, so that a changed compiler never meets old code."""
    digest = hashlib.sha256(f"{version('xdsl')} {np.__version__}".encode())
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(name for name in names if name.endswith((".py", ".mlir"))):
            digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()


def key_of(*facts: object) -> str:
    """For what this compiler makes on this machine from `facts`, whose `repr` must tell all."""
    text = repr((_compiler_version(), fingerprint(find_target("host")), *facts))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def digest_of(module: ModuleOp) -> str:
    text = print_ir(module, generic=True, elide_above=0, locations=True)
    digest = hashlib.sha256(text.encode(errors="surrogatepass"))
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


def _is_ours(status: os.stat_result) -> bool:
    """Root could change any of our files anyway."""
    return status.st_uid in (os.geteuid(), 0)


def _is_safe(status: os.stat_result) -> bool:
    return _is_ours(status) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _is_redirected(path: Path) -> bool:
    """Whether another user's link is on the way. It could lead to any folder of ours.

    That is all that someone gains who can write to a folder above the cache.
    """
    links = (step for step in (path, *path.parents) if step.is_symlink())
    return any(
        not _is_ours(link.lstat()) or _is_redirected(link.parent / link.readlink())
        for link in links
    )


def store(entries: Mapping[str, object]) -> None:
    """Each whole or not at all. A folder that is full or read-only just means no caching."""
    if not (limit := os.environ.get(_LIMIT_VARIABLE, str(_DEFAULT_LIMIT))).isdecimal():
        raise Error(f"{_LIMIT_VARIABLE} must be a whole number, not '{limit}'")
    room, fitting = int(limit) << 20, {}
    for key, value in entries.items():
        if (size := sum(map(len, parts := _encode(key, value)))) <= room:
            room, fitting[key] = room - size, parts
    with suppress(OSError):
        if fitting and _prepare(folder := _folder()):
            _evict(room)
            for key, parts in fitting.items():
                _write(folder / f"{key}.entry", parts)


def _write(path: Path, parts: list[Any]) -> None:
    """A temporary file is private whatever the umask. Closing it fails once it has been renamed."""
    with suppress(OSError), NamedTemporaryFile(dir=path.parent, suffix=".partial") as file:
        file.writelines(parts)
        file.flush()
        os.replace(file.name, path)


def _encode(key: str, value: object) -> list[Any]:
    arrays: list[pickle.PickleBuffer] = []
    parts = [pickle.dumps(value, 5, buffer_callback=arrays.append), *(a.raw() for a in arrays)]
    sizes = " ".join(str(len(part)) for part in parts).encode() + b"\n"
    return [_checksum(key, sizes, *parts), sizes, *parts]


def _prepare(folder: Path) -> bool:
    """Make the folder, for this user alone. False if it is another user's."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(_PRIVATE, exist_ok=True)
    if not _is_ours(status := folder.stat()) or _is_redirected(folder):
        return False
    if not _is_safe(status):
        folder.chmod(_PRIVATE)
        _evict(room=-1)  # Others may have moved files into it.
    return True


def _evict(room: int) -> None:
    """Keep the most recently used entries that fit in `room` bytes."""
    files: list[tuple[os.stat_result, str]] = []
    for file in list(os.scandir(_folder())):
        with suppress(FileNotFoundError):  # Another process has renamed or evicted it.
            files.append((file.stat(), file.path))
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if path.endswith(".entry"):
            room -= status.st_size
            if room < 0:
                Path(path).unlink(missing_ok=True)
        elif path.endswith(".partial") and status.st_mtime < time.time() - _ABANDONED_SECONDS:
            Path(path).unlink(missing_ok=True)


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    """The folder and the file are checked once they are open, so neither can be swapped after."""
    folder = os.open(path := _folder(), os.O_RDONLY | os.O_DIRECTORY)

    def in_folder(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    try:
        if not _is_safe(os.fstat(folder)) or _is_redirected(path):
            raise PermissionError(path)
        with open(name, "rb", opener=in_folder) as file:
            if not _is_safe(os.fstat(file.fileno())):
                raise PermissionError(name)
            yield file
    finally:
        os.close(folder)


def load(key: str) -> Any:
    """None if the entry is missing or damaged, or if another user could have written it."""
    with suppress(OSError, ValueError), _opened(f"{key}.entry") as file:
        checksum, line = file.read(8), file.readline()
        first, *others = sizes = list(map(int, line.split()))
        if min(sizes) < 0 or file.tell() + sum(sizes) != os.fstat(file.fileno()).st_size:
            return None
        pickled, arrays = file.read(first), list(map(lasting_bytes, others))
        for array in arrays:
            file.readinto(array.data)  # pyright: ignore[reportAttributeAccessIssue]
        if checksum == _checksum(key, line, pickled, *arrays):
            with suppress(OSError):
                os.utime(file.fileno())  # Marks it as recently used.
            return pickle.loads(pickled, buffers=arrays)
    return None
