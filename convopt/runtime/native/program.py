"""Compiled code with all that it needs to run, as plain data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from convopt.errors import Diagnostic
from convopt.runtime.native.codegen import to_assembly, to_object
from convopt.runtime.native.entry import Generate, Loops, emit_module
from convopt.runtime.native.module import ModuleEmitter
from convopt.runtime.native.weights import WeightLayout
from convopt.target import Target, find_target, runnable_target


@dataclass(frozen=True)
class Program:
    code: tuple[bytes, ...]
    """Object files: the entry function's, and one for each kernel that was compiled alone."""
    weights: NDArray[np.uint8]
    """All globals, each starting on a cache line."""
    workspace_bytes: int
    private_bytes: int
    """What each thread needs besides."""
    is_parallel: bool
    timed_calls: int
    failures: tuple[Diagnostic, ...]
    """What each status other than 0 means, from 1 on."""
    described: dict[int, bool]
    """The positions of the arrays that pass as descriptors, and whether the caller has each."""
    extents: tuple[tuple[int, int], ...]
    """The offset from `weights` and the bytes of each global. A shared one lies outside them."""
    placed: tuple[NDArray[np.uint8], ...] = ()
    """The memory of each global, if it is in a `WeightPool`. This keeps a shared one alive."""

    @staticmethod
    def of(
        emitted: ModuleEmitter, weights: NDArray[np.uint8], generate: Generate = to_object
    ) -> "Program":
        return Program(
            (generate(str(emitted.llvm), emitted.target), *emitted.linked.values()),
            weights,
            emitted.workspace_bytes,
            emitted.private_bytes,
            emitted.is_parallel,
            len(emitted.timed_calls),
            tuple(emitted.failures),
            emitted.described,
            emitted.weights.extents,
        )


def _emit_whole(module: ModuleOp, entry: FuncOp, target: Target) -> ModuleEmitter:
    (weights := WeightLayout()).add(module, entry)
    return emit_module(Loops(module, entry), weights, target)


def build_program(module: ModuleOp, entry: FuncOp, target: str = "host") -> Program:
    """To be run in this process."""
    emitted = _emit_whole(module, entry, runnable_target(target))
    return Program.of(emitted, emitted.weights.packed())


def llvm_of(module: ModuleOp, entry: FuncOp, target: str = "host") -> str:
    """Before LLVM has optimized it."""
    return str(_emit_whole(module, entry, find_target(target)).llvm)


def assembly_of(module: ModuleOp, entry: FuncOp, target: str = "host") -> str:
    return to_assembly(llvm_of(module, entry, target), find_target(target))
