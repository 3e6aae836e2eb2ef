"""An LLVM module in the making: the weights, checks and sizes that its functions share."""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from convopt.analysis.calls import functions_of
from convopt.errors import Diagnostic, Error, locate
from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.multiples import round_up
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
from convopt.target import LINE_BYTES, Target

ENTRY = "convopt_run"
"""The one function that the module exports."""


@dataclass(frozen=True)
class Callee:
    """An LLVM function that is complete, and how much of the workspace a call must give it."""

    function: Any
    workspace_bytes: int


class ModuleEmitter:
    def __init__(self, target: Target) -> None:
        self.target = target
        """What the machine code is for, whichever target the loops were scheduled for."""
        self.llvm: Any = ir.Module("convopt")
        self.llvm.triple = target.triple
        self.failures: list[Diagnostic] = []
        self._weights: dict[int, bytes] = {}
        """The contents of each global, by its offset."""
        self.weight_bytes = self.workspace_bytes = self.private_bytes = 0
        self.is_parallel = False

    def take_up(self, module: ModuleOp, entry: FuncOp) -> None:
        """Emit from this module now. It shares the weights that earlier ones have as well."""
        self.functions = functions_of(module)
        self._earlier, self._offsets = dict(self._weights), {}
        self._globals = {
            op.sym_name.data: op for op in module.ops if isinstance(op, memref.GlobalOp)
        }
        self.entry = entry
        self.callees: dict[tuple[FuncOp, bool], Callee] = {}
        """By function, and by whether it is called from inside a parallel loop."""
        calls = (op for op in entry.body.blocks[0].ops if isinstance(op, CallOp))
        self.timed_calls = {call: number for number, call in enumerate(calls, 1)}

    def add_failure(self, message: str, op: Operation) -> int:
        self.failures.append(Diagnostic("error", message, locate(op)))
        return len(self.failures)

    def address_of_global(self, builder: Any, table: Value, op: memref.GetGlobalOp) -> Value:
        name = op.name_.string_value()
        definition = self._globals.get(name)
        if definition is None or definition.type != op.memref.type:
            raise Error(f"there is no global @{name} of type {op.memref.type}")
        if name not in self._offsets:
            if not isinstance(elements := definition.initial_value, DenseIntOrFPElementsAttr):
                raise Error(f"the global @{name} needs an initial value to run natively")
            self._offsets[name] = self._place(elements.data.data)
        weights = table_entry(builder, table, Slot.WEIGHTS)
        return advance(builder, weights, INDEX(self._offsets[name]), BYTE)

    def _place(self, data: bytes) -> int:
        offset = next((at for at, other in self._earlier.items() if other == data), None)
        if offset is None:
            self._weights[offset := self.weight_bytes] = data
            self.weight_bytes += round_up(len(data), LINE_BYTES)
            require_bytes("with this global, the model", self.weight_bytes, MAX_MEMORY_BYTES)
        return offset

    def copy_weights(self, memory: memoryview) -> None:
        for start, data in self._weights.items():
            memory[start : start + len(data)] = data

    def after_call(self, builder: Any, table: Value, call: CallOp) -> None:
        if call in self.timed_calls:
            self.read_clock(builder, table, self.timed_calls[call])

    def read_clock(self, builder: Any, table: Value, number: int) -> None:
        times = table_entry(builder, table, Slot.CLOCK)
        with builder.if_then(builder.icmp_unsigned("!=", times, POINTER(None)), likely=False):
            place = advance(builder, times, INDEX(2 * number), INDEX)
            clock = INT32(self.target.monotonic_clock)
            call_external(builder, "clock_gettime", INT32, clock, place)
