"""A module in its final form, run by one of the two back ends."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from convopt.analysis.calls import (
    ALGORITHM,
    CONTENTS,
    FLOPS,
    KIND,
    LAYER,
    SCHEDULE,
    callee_of,
    entry_function,
    functions_of,
    written_buffers,
)
from convopt.dialects.conv import DotOp
from convopt.dialects.names import walk
from convopt.dialects.types import is_memref
from convopt.errors import Error
from convopt.frontend.loops import for_back_ends, is_foreign
from convopt.frontend.signless import uses_signedness
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.limits import refusing_excess
from convopt.lowering.planning.choices import Packing
from convopt.model.scan import Scanned
from convopt.model.signature import Signature
from convopt.pipeline import parse_pipeline, run_passes
from convopt.ports import Array, accept_all, write_back
from convopt.runtime.interpreter import interpret
from convopt.runtime.native.executable import Executable
from convopt.runtime.native.program import Program, build_program
from convopt.runtime.native.results import ResultAllocator

FALLBACK = "onnxruntime"
"""The algorithm of a piece of a model that is not ours."""
_ABOVE_LOOPS = ("linalg", "tensor", "conv")


@dataclass(frozen=True)
class Layer:
    """One kernel of a model, or one piece that onnxruntime runs."""

    name: str
    algorithm: str
    schedule: str
    """The pass pipeline that leads from the kernel's plain loops to the code that runs."""
    flops: int = 0
    """The operations of its convolutions and matrix products, as the direct algorithm does them."""
    kind: str = "loops"
    """Its main work, such as `3x3 convolution`, `reduction` or `copy`."""
    contents: str = ""
    """All that it does, with the sizes."""


def _text(op: Operation, key: str, default: str) -> str:
    return found.data if isinstance(found := op.attributes.get(key), StringAttr) else default


def _layer(function: FuncOp, use: Operation) -> Layer:
    flops = use.attributes.get(FLOPS)
    return Layer(
        _text(use, LAYER, function.sym_name.data),
        _text(function, ALGORITHM, "loops"),
        _text(function, SCHEDULE, ""),
        flops.value.data if isinstance(flops, IntegerAttr) else 0,
        _text(use, KIND, "loops"),
        _text(use, CONTENTS, ""),
    )


@dataclass(frozen=True)
class Interface:
    """What a caller needs to know of a module."""

    signature: Signature
    written: tuple[int, ...]
    """The positions of the arguments that are updated in place."""
    layers: tuple[Layer, ...]
    scanned: tuple[Scanned, ...] = ()
    """The arguments that must have no extreme values, or the algorithms would spread them."""
    packings: Mapping[str, Packing] = field(default_factory=dict)
    """By the name of each convolution."""

    @staticmethod
    def of(module: ModuleOp, scanned: tuple[Scanned, ...] = ()) -> Interface:
        entry, functions = entry_function(module), functions_of(module)
        written = written_buffers(entry, functions) if any(map(is_memref, entry.args)) else ()
        calls = [op for op in entry.body.blocks[0].ops if isinstance(op, CallOp)]
        layers = [_layer(callee_of(call, functions), call) for call in calls]
        return Interface(
            Signature.of(entry),
            tuple(position for position, argument in enumerate(entry.args) if argument in written),
            tuple(layers or [_layer(entry, entry)]),
            scanned,
        )


class Runner(ABC):
    threads = 1
    weight_bytes = 0
    """Of its packed weights."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.guard: Callable[[Sequence[Array]], Runner | None] | None = None
        """Gives the runner that must take a call in place of this one, if any."""

    @abstractmethod
    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        """The arguments are contiguous arrays of the right types."""

    def for_shapes(self, inputs: Sequence[Sequence[int]]) -> Self | None:
        """If it has symbolic sizes that can take these: the same code, with fixed ports."""
        if (signature := self.interface.signature.fixed(inputs)) is None:
            return None
        (fixed := copy(self)).interface = replace(self.interface, signature=signature)
        return fixed

    def pieces(self, arguments: Sequence[Array]) -> list[tuple[Runner, Sequence[Array]]]:
        """What a call runs one after another, each with its arguments."""
        return [(self, arguments)]

    def run(self, given: Sequence[Any]) -> list[Array]:
        interface = self.interface
        arguments = accept_all(interface.signature.inputs, interface.written, given)
        results = ((self.guard and self.guard(arguments)) or self).execute(arguments)
        if interface.written:
            write_back(interface.written, arguments, given)
        return results


class InterpretedRunner(Runner):
    def __init__(self, module: ModuleOp, scanned: tuple[Scanned, ...] = ()) -> None:
        module = _lowered_from(module, ("linalg", "tensor"), "convert-linalg-to-conv")
        # The interpreter is quick on a register tile only if its subscripts are constants.
        self.module = with_marked_loops_unrolled(module)
        super().__init__(Interface.of(self.module, scanned))

    @refusing_excess()
    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        signature = self.interface.signature
        bits = [array.view(port.signless) for array, port in zip(arguments, signature.inputs)]
        results = interpret(self.module, entry_function(self.module), bits)
        return [array.view(port.dtype) for array, port in zip(results, signature.outputs)]


class NativeRunner(Runner):
    def __init__(self, interface: Interface, program: Program, threads: int) -> None:
        super().__init__(interface)
        self.executable = Executable(program, threads)
        self.threads = self.executable.threads
        self.weight_bytes = sum(size for _, size in program.extents)
        self.new_outputs = ResultAllocator(interface.signature.outputs)

    def for_shapes(self, inputs: Sequence[Sequence[int]]) -> Self | None:
        if fixed := super().for_shapes(inputs):
            fixed.new_outputs = ResultAllocator(fixed.interface.signature.outputs)
        return fixed

    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        if self.interface.signature.symbolic:
            if (fixed := self.for_shapes([array.shape for array in arguments])) is None:
                raise Error("the arguments do not have shapes that the function takes")
            return fixed.execute(arguments)
        return self.executable.run([*arguments, *self.new_outputs()])[len(arguments) :]


def is_loops(module: ModuleOp) -> bool:
    return not _needs_lowering(module, _ABOVE_LOOPS) and not any(map(is_foreign, walk(module)))


def as_loops(module: ModuleOp) -> ModuleOp:
    passes = "convert-linalg-to-conv,convert-conv-to-affine,shorten-sums"
    return _lowered_from(module, _ABOVE_LOOPS, passes)


def compile_natively(module: ModuleOp, target: str = "host") -> tuple[Interface, Program]:
    module = as_loops(module)
    return Interface.of(module), build_program(module, entry_function(module), target)


def _lowered_from(module: ModuleOp, dialects: Sequence[str], pipeline: str) -> ModuleOp:
    """What a back end cannot execute as it stands is lowered in the plainest way, in a copy."""
    if _needs_lowering(module, dialects):
        run_passes(module := module.clone(), parse_pipeline(pipeline))
    return for_back_ends(module)


def _needs_lowering(module: ModuleOp, dialects: Sequence[str]) -> bool:
    prefixes = tuple(f"{dialect}." for dialect in dialects)
    is_high = any(op.name.startswith(prefixes) and op.name != DotOp.name for op in walk(module))
    return is_high or uses_signedness(module)
