"""An LLVM module in the making: the weights, checks and sizes that its functions share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i8
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from convopt.analysis.calls import functions_of
from convopt.analysis.nesting import users
from convopt.dialects.size_attributes import TENSOR_TYPE
from convopt.errors import Diagnostic, locate, naming_node
from convopt.runtime.native.indices import advance
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import (
    BYTE,
    INDEX,
    INT32,
    POINTER,
    Value,
    call_external,
)
from convopt.runtime.native.weights import WeightLayout
from convopt.target import Target

ENTRY = "convopt_run"
"""The function through which a model is run."""
OFFSETS = "convopt_offsets"
"""A word for each global: how far it is from `Slot.WEIGHTS`. A loader may change these."""


@dataclass(frozen=True)
class Callee:
    """An LLVM function that is complete, and how much of the workspace a call must give it."""

    function: Any
    workspace_bytes: int
    failures_before: int = 0
    """A kernel that was compiled alone numbers its checks from 1. Its caller adds this."""


@dataclass(frozen=True)
class KernelCode:
    """A function that was compiled alone, and what its caller needs to know of it."""

    symbol: str
    code: bytes
    """An object file, or for an export, LLVM's optimized bitcode."""
    workspace_bytes: int
    private_bytes: int
    is_parallel: bool
    uses_halves: bool
    failures: tuple[Diagnostic, ...]


def _arena_of(entry: FuncOp) -> Operation | None:
    """The bytes that it allocates before it has done anything that it could not do again."""
    for op in entry.body.blocks[0].ops:
        if isinstance(op, memref.AllocOp) and op.memref.type == MemRefType(i8, [DYNAMIC_INDEX]):
            is_arena = any(isinstance(user, memref.ViewOp) for user in users(op.memref))
            return op if is_arena else None
        if not op.name.startswith(("arith.", "cf.assert", "memref.dim")):
            return None
    return None


class ModuleEmitter:
    def __init__(self, target: Target, weights: WeightLayout) -> None:
        self.target = target
        """What the machine code is for, whichever target the loops were scheduled for."""
        self.llvm: Any = ir.Module("convopt")
        self.llvm.triple = target.triple
        self.weights = weights
        self._global_numbers = {at: n for n, (at, _) in enumerate(weights.extents)}
        if weights.extents:
            words = ir.ArrayType(INDEX, len(weights.extents))
            offsets: Any = ir.GlobalVariable(self.llvm, words, OFFSETS)
            offsets.initializer, offsets.type = words([at for at, _ in weights.extents]), POINTER
        self.failures: list[Diagnostic] = []
        self.linked: dict[str, bytes] = {}
        """The code of the kernels that this module calls but does not define, by symbol."""
        self.described: dict[int, bool] = {}
        self.arena_users: list[Any] = []
        """The versions of the entry function that ask their caller for an arena."""
        self.workspace_bytes = self.private_bytes = 0
        self.is_parallel = self.uses_halves = False
        self.is_proved = False
        """Whether the loops come from stages whose verifier has proved their bounds."""

    def take_up(
        self, module: ModuleOp, entry: FuncOp | None, compiled: Mapping[FuncOp, KernelCode]
    ) -> None:
        """Emit from this module now."""
        self.functions, self.entry, self.compiled = functions_of(module), entry, compiled
        self.callees: dict[tuple[FuncOp, bool], Callee] = {}
        """By function, and by whether it is called from inside a parallel loop."""
        calls = [op for op in entry.body.blocks[0].ops if isinstance(op, CallOp)] if entry else []
        self.arena = _arena_of(entry) if entry and TENSOR_TYPE in entry.attributes else None
        self.timed_calls = {call: number for number, call in enumerate(calls, 1)}

    def declare(self, kernel: KernelCode, signature: Any) -> Callee:
        if kernel.symbol not in self.linked:
            self.linked[kernel.symbol] = kernel.code
            ir.Function(self.llvm, signature, kernel.symbol)
        function = self.llvm.get_global(kernel.symbol)
        callee = Callee(function, kernel.workspace_bytes, len(self.failures))
        self.failures += kernel.failures
        self.private_bytes = max(self.private_bytes, kernel.private_bytes)
        self.is_parallel |= kernel.is_parallel
        self.uses_halves |= kernel.uses_halves
        return callee

    def add_failure(self, message: str, op: Operation) -> int:
        self.failures.append(Diagnostic("error", naming_node(message, op), locate(op)))
        return len(self.failures)

    def address_of_global(self, builder: Any, table: Value, op: memref.GetGlobalOp) -> Value:
        weights = table_entry(builder, table, Slot.WEIGHTS)
        number = self._global_numbers[self.weights.offsets[op]]
        offset = table_entry(builder, self.llvm.get_global(OFFSETS), number, INDEX)
        return builder.gep(weights, [offset], source_etype=BYTE)

    def after_call(self, builder: Any, table: Value, call: CallOp) -> None:
        if call in self.timed_calls:
            self.read_clock(builder, table, self.timed_calls[call])

    def read_clock(self, builder: Any, table: Value, number: int) -> None:
        times = table_entry(builder, table, Slot.CLOCK)
        with builder.if_then(builder.icmp_unsigned("!=", times, POINTER(None)), likely=False):
            place = advance(builder, times, INDEX(2 * number), INDEX)
            clock = INT32(self.target.monotonic_clock)
            call_external(builder, "clock_gettime", INT32, clock, place)
