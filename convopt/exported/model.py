"""An exported model in Python. It calls the functions of `model.o` as a C program does."""

import os
import weakref
from collections.abc import Sequence
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding

from convopt.errors import Error
from convopt.exported.header import Header, read_header
from convopt.files import read_file
from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.ports import Array, OpenPort, Port, accept_all, as_returned, in_order, write_back
from convopt.runtime.native.codegen import link
from convopt.runtime.native.memory import address_of, lasting_bytes
from convopt.runtime.native.results import ResultAllocator
from convopt.runtime.native.thread_settings import choose_threads, spin_microseconds
from convopt.runtime.native.workspaces import IdleWorkspaces


class _Sized(NamedTuple):
    """A model at one choice of its sizes."""

    sizes: tuple[int, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    new_outputs: ResultAllocator


class ExportedModel:
    """It is called as a `Model` is. Any number of threads may do so at once."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._folder, self._threads = folder, threads
        code = _read(folder / "model.o")
        header = read_header(_read(folder / "model.h").decode(errors="replace"), code)
        self._header, self._names = header, [port.name for port in header.inputs]
        self._latest = _Sized((), header.inputs, header.outputs, ResultAllocator(header.outputs))
        self._library = _Library(header, code)
        self._loaded = self._load()

    @property
    def inputs(self) -> Sequence[Port | OpenPort]:
        """Those of the latest call. Before the first, they may have symbolic dimensions."""
        header = self._header
        if self._latest.sizes or not header.dimensions:
            return self._latest.inputs

        def named(port: Port, axes: dict[int, int]) -> Port | OpenPort:
            names = {axis: header.dimensions[n].name for axis, n in axes.items()}
            shape = tuple(names.get(*extent) for extent in enumerate(port.shape))
            return OpenPort(port.name, shape, port.dtype) if axes else port

        return tuple(map(named, header.inputs, header.open_axes))

    @property
    def outputs(self) -> Sequence[Port]:
        """Those of the latest call. Before the first, an open extent is -1."""
        return self._latest.outputs

    def _load(self) -> "_Loaded":
        return _Loaded(self._library, self._folder / "model.weights", choose_threads(self._threads))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the folder's path, and not its files."""
        return load, (self._folder, self._threads)

    def __call__(self, /, *arrays: Any, **named: Any) -> Array | tuple[Array, ...] | None:
        """One array, a tuple for several results, or None for none."""
        given = in_order(self._names, arrays, named)
        arguments = accept_all(self._header.inputs, written := self._header.written, given)
        sized = self._sized_for(arguments) if self._header.dimensions else self._latest
        results = sized.new_outputs()
        if self._loaded.process != os.getpid():  # A forked child lacks the workers.
            self._loaded = self._load()
        self._loaded.run(sized.sizes, [*arguments, *results])
        write_back(written, arguments, given)
        return as_returned(results)

    def _sized_for(self, arguments: Sequence[Array]) -> _Sized:
        header, found = self._header, dict[int, int]()
        for port, axes, array in zip(header.inputs, header.open_axes, arguments):
            for axis, n in axes.items():
                if found.setdefault(n, size := array.shape[axis]) != size:
                    name = header.dimensions[n].name
                    raise Error(f"'{name}' is {found[n]}, but in '{port.name}' it is {size}")
        sizes = tuple(found[n] for n in range(len(found)))
        if (latest := self._latest).sizes != sizes:
            latest = self._latest = self._measure(sizes)
        return latest

    def _measure(self, sizes: tuple[int, ...]) -> _Sized:
        header = self._header
        ports = header.inputs + header.outputs
        words = (c_int64 * sum(1 + len(port.shape) for port in ports))()
        if self._library.call("measure", _words(sizes), words):
            rules = "; ".join(map(str, header.dimensions))
            raise Error(f"the model cannot take the sizes {sizes}: {rules}")
        rest, count = iter(words), len(header.inputs)
        # Each shape comes after the array's bytes.
        ports = tuple(replace(p, shape=tuple(islice(rest, 1, 1 + len(p.shape)))) for p in ports)
        return _Sized(sizes, ports[:count], ports[count:], ResultAllocator(ports[count:]))


def _words(numbers: Sequence[int]) -> Any:
    return (c_int64 * len(numbers))(*numbers)


def load(folder: str | os.PathLike[str], threads: int | None = None) -> ExportedModel:
    """Load a folder from `convopt export`. Its code runs in this process, so it must be trusted."""
    if not isinstance(folder, str | os.PathLike) or not os.path.isdir(folder):
        raise Error(
            f"{folder} is not a folder; convopt.load takes what `convopt export` wrote, "
            "and convopt.compile takes a model's file"
        )
    try:
        return ExportedModel(Path(folder).absolute(), threads)
    except Error as error:
        raise Error(f"cannot load {folder}: {error.message}") from None


def _read(path: Path) -> bytes:
    try:
        return read_file(path)
    except OSError as error:
        raise Error(f"cannot read {path.name}: {error.strerror}") from None


def _platform(triple: str) -> tuple[str, str]:
    parts = binding.get_triple_parts(triple)
    return parts.Arch, parts.ObjectFormat


class _Library:
    """The functions that the header declares. The code is unloaded when this is dropped."""

    def __init__(self, header: Header, code: bytes) -> None:
        if _platform(header.triple) != _platform(here := binding.get_process_triple()):
            raise Error(f"it was exported for {header.triple}, and this machine is {here}")
        arrays = [c_void_p] * (len(header.inputs) + len(header.outputs))
        self.takes_sizes = bool(header.dimensions)
        sizes = [c_void_p] * self.takes_sizes
        types = {
            "load": CFUNCTYPE(c_int, c_void_p, c_char_p, c_int),
            "free": CFUNCTYPE(None, c_void_p),
            "set_spin": CFUNCTYPE(None, c_void_p, c_int),
            "workspace_bytes": CFUNCTYPE(c_size_t, c_int, *sizes),
            "run": CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, *sizes, *arrays),
            "error_message": CFUNCTYPE(c_char_p, c_int),
        }
        if sizes:
            types["measure"] = CFUNCTYPE(c_int, c_void_p, c_void_p)
        try:
            self._code = link([code], *(f"{header.prefix}_{name}" for name in types))
        except RuntimeError as error:
            raise Error(f"model.o is damaged, or belongs to another model.h: {error}") from None
        self._functions = {
            name: type_(self._code[f"{header.prefix}_{name}"]) for name, type_ in types.items()
        }

    def call(self, name: str, *arguments: Any) -> Any:
        return self._functions[name](*arguments)

    def call_checked(self, name: str, *arguments: Any) -> None:
        """For a function that gives an error code."""
        if status := self._functions[name](*arguments):
            raise Error(self.call("error_message", status).decode())


class _Loaded:
    """The weights, the workers and the workspaces of one process."""

    def __init__(self, library: _Library, weights: Path, threads: int) -> None:
        self._library, self._handle, self.process = library, c_void_p(), os.getpid()
        library.call_checked("load", byref(self._handle), os.fsencode(weights), threads)
        # Daemon threads may still call the model while Python shuts down.
        weakref.finalize(self, _free, library, self._handle, self.process).atexit = False
        library.call("set_spin", self._handle, spin_microseconds())
        self._threads = threads
        self._fixed_bytes = 0 if library.takes_sizes else library.call("workspace_bytes", threads)
        self._idle_workspaces = IdleWorkspaces(_new_workspace(self._fixed_bytes))

    def run(self, sizes: Sequence[int], arrays: list[Array]) -> None:
        """A workspace is as large as the largest call so far has needed."""
        given = [_words(sizes)] if sizes else []
        needed = self._fixed_bytes or self._library.call("workspace_bytes", self._threads, *given)
        if (workspace := self._idle_workspaces.take()) is None or workspace.size < needed:
            del workspace  # So that the old and the new are never held together.
            workspace = _new_workspace(needed)
        arguments = workspace.address, workspace.size, *given, *map(address_of, arrays)
        self._library.call_checked("run", self._handle, *arguments)
        self._idle_workspaces.put(workspace)


class _Workspace(NamedTuple):
    memory: Array
    address: int
    size: int


def _new_workspace(size: int) -> _Workspace:
    require_bytes("the workspace", size, MAX_MEMORY_BYTES)
    return _Workspace(memory := lasting_bytes(size), address_of(memory), size)


def _free(library: _Library, handle: c_void_p, process: int) -> None:
    if process == os.getpid():  # A forked child would wait for its parent's workers to end.
        library.call("free", handle)
