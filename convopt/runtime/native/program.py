"""Compiled code with all that it needs to run, as plain data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from convopt.errors import Diagnostic
from convopt.runtime.native.codegen import to_assembly, to_object
from convopt.runtime.native.entry import emit_module
from convopt.runtime.native.memory import lasting_bytes
from convopt.target import find_target, runnable_target


@dataclass(frozen=True)
class Program:
    code: bytes
    weights: NDArray[np.uint8]
    """All globals, each starting on a cache line."""
    workspace_bytes: int
    private_bytes: int
    """What each thread needs besides."""
    is_parallel: bool
    timed_calls: int
    failures: tuple[Diagnostic, ...]
    """What each status other than 0 means, from 1 on."""


def build_program(module: ModuleOp, entry: FuncOp, target: str = "host") -> Program:
    """To be run in this process."""
    emitted = emit_module(module, entry, runnable_target(target))
    weights = lasting_bytes(emitted.weight_bytes)
    emitted.copy_weights(weights.data)
    return Program(
        to_object(str(emitted.llvm), emitted.target),
        weights,
        emitted.workspace_bytes,
        emitted.private_bytes,
        emitted.is_parallel,
        len(emitted.timed_calls),
        tuple(emitted.failures),
    )


def llvm_of(module: ModuleOp, entry: FuncOp, target: str = "host") -> str:
    """Before LLVM has optimized it."""
    return str(emit_module(module, entry, find_target(target)).llvm)


def assembly_of(module: ModuleOp, entry: FuncOp, target: str = "host") -> str:
    return to_assembly(llvm_of(module, entry, target), find_target(target))
