"""An exported model in Python. It calls the functions of `model.o` as a C program does."""

import os
import weakref
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from llvmlite import binding

from convopt.errors import Error
from convopt.exported.header import Header, read_header
from convopt.files import read_file
from convopt.ports import Array, accept_all, as_returned, in_order, write_back
from convopt.runtime.native.codegen import link
from convopt.runtime.native.memory import address_of, lasting_bytes
from convopt.runtime.native.results import ResultAllocator
from convopt.runtime.native.thread_settings import choose_threads, spin_microseconds
from convopt.runtime.native.workspaces import IdleWorkspaces


class ExportedModel:
    """It is called as a `Model` is. Any number of threads may do so at once."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._folder, self._threads = folder, threads
        code = _read(folder / "model.o")
        header = read_header(_read(folder / "model.h").decode(errors="replace"), code)
        self.inputs, self.outputs = header.inputs, header.outputs
        self._names, self._written = [port.name for port in self.inputs], header.written
        self._new_outputs = ResultAllocator(self.outputs)
        self._library = _Library(header, code)
        self._loaded = self._load()

    def _load(self) -> "_Loaded":
        return _Loaded(self._library, self._folder / "model.weights", choose_threads(self._threads))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the folder's path, and not its files."""
        return load, (self._folder, self._threads)

    def __call__(self, /, *arrays: Any, **named: Any) -> Array | tuple[Array, ...] | None:
        """One array, a tuple for several results, or None for none."""
        given = in_order(self._names, arrays, named)
        arguments, results = accept_all(self.inputs, self._written, given), self._new_outputs()
        if self._loaded.process != os.getpid():  # A forked child lacks the workers.
            self._loaded = self._load()
        self._loaded.run([*arguments, *results])
        write_back(self._written, arguments, given)
        return as_returned(results)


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
        types = {
            "load": CFUNCTYPE(c_int, c_void_p, c_char_p, c_int),
            "free": CFUNCTYPE(None, c_void_p),
            "set_spin": CFUNCTYPE(None, c_void_p, c_int),
            "workspace_bytes": CFUNCTYPE(c_size_t, c_int),
            "run": CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, *arrays),
            "error_message": CFUNCTYPE(c_char_p, c_int),
        }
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
        self._workspace_bytes = library.call("workspace_bytes", threads)
        self._idle_workspaces = IdleWorkspaces(self._new_workspace())

    def _new_workspace(self) -> tuple[Array, tuple[int, ...]]:
        memory = lasting_bytes(self._workspace_bytes)
        return memory, (address_of(memory), self._workspace_bytes)

    def run(self, arrays: list[Array]) -> None:
        workspace = self._idle_workspaces.take() or self._new_workspace()
        self._library.call_checked("run", self._handle, *workspace[1], *map(address_of, arrays))
        self._idle_workspaces.put(workspace)


def _free(library: _Library, handle: c_void_p, process: int) -> None:
    if process == os.getpid():  # A forked child would wait for its parent's workers to end.
        library.call("free", handle)
