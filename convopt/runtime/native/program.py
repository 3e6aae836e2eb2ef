"""Compiled code with all that it needs to run, as plain data."""

import time
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import functions_of, written_buffers
from convopt.errors import Diagnostic, Error
from convopt.runtime.native.codegen import to_assembly, to_object
from convopt.runtime.native.module import ModuleEmitter


@dataclass(frozen=True)
class Program:
    code: bytes
    weights: tuple[tuple[int, bytes], ...]
    """The contents of each global, with its offset."""
    workspace_bytes: int
    failures: tuple[Diagnostic, ...]
    """What each status other than 0 means, from 1 on."""
    timed_calls: int


def _emit(module: ModuleOp, entry: FuncOp) -> ModuleEmitter:
    for buffer in written_buffers(entry, functions_of(module)):
        if isinstance(buffer, SymbolRefAttr):
            raise Error(
                f"the global {buffer} is written, but natively globals are read-only", entry
            )
    return ModuleEmitter(module, entry, time.CLOCK_MONOTONIC)


def build_program(module: ModuleOp, entry: FuncOp) -> Program:
    emitted = _emit(module, entry)
    return Program(
        to_object(str(emitted.llvm)),
        tuple(emitted.weights.values()),
        emitted.workspace_bytes,
        tuple(emitted.failures),
        len(emitted.timed_calls),
    )


def assembly_of(module: ModuleOp, entry: FuncOp) -> str:
    return to_assembly(str(_emit(module, entry).llvm))
