"""A module of loop IR as an LLVM module. Its one exported function takes the run's table."""

from typing import Any

from llvmlite import ir
from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp, f16
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from convopt.analysis.calls import functions_of
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref
from convopt.errors import Diagnostic, Error, locate
from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.multiples import round_up
from convopt.runtime.native.function import FunctionEmitter, load
from convopt.runtime.native.half import emit_half_conversions
from convopt.runtime.native.indices import advance
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import (
    BYTE,
    INDEX,
    INT32,
    POINTER,
    Value,
    call_external,
    llvm_type,
)
from convopt.target import LINE_BYTES, Target

ENTRY = "convopt_run"


class ModuleEmitter:
    def __init__(self, module: ModuleOp, entry: FuncOp, target: Target) -> None:
        self.target = target
        """What the machine code is for, whichever target the loops were scheduled for."""
        self.llvm: Any = ir.Module("convopt")
        self.llvm.triple = target.triple
        self.functions = functions_of(module)
        self.failures: list[Diagnostic] = []
        self.weights: dict[str, tuple[int, bytes]] = {}
        """The offset and the contents of each global."""
        self.weight_bytes = self.private_bytes = 0
        self.is_parallel = False
        self._globals = {
            op.sym_name.data: op for op in module.ops if isinstance(op, memref.GlobalOp)
        }
        self._entry = entry
        calls = (op for op in entry.body.blocks[0].ops if isinstance(op, CallOp))
        self.timed_calls = {call: number for number, call in enumerate(calls, 1)}
        self._emitted: dict[tuple[FuncOp, bool], FunctionEmitter] = {}
        self.workspace_bytes = self.emitted(entry).workspace_bytes
        self._emit_entry()
        values = (value for op in walk(module) for value in op.results)
        if target.architecture == "x86_64" and any(element_of(value) == f16 for value in values):
            emit_half_conversions(self.llvm)

    def emitted(self, function: FuncOp, is_task: bool = False) -> FunctionEmitter:
        if (function, is_task) not in self._emitted:
            signature = function.function_type
            try:
                parameters = [
                    *map(llvm_type, signature.inputs),
                    *[POINTER] * len(signature.outputs),
                ]
            except Error as error:
                raise Error(error.message, function) from None
            # The prefix keeps a function from hiding one of the C library.
            emitter = FunctionEmitter(self, f"fn.{function.sym_name.data}", parameters, is_task)
            emitter.emit_function(function, function is self._entry)
            self._emitted[function, is_task] = emitter
        return self._emitted[function, is_task]

    def add_failure(self, message: str, op: Operation) -> int:
        self.failures.append(Diagnostic("error", message, locate(op)))
        return len(self.failures)

    def address_of_global(self, emitter: FunctionEmitter, op: memref.GetGlobalOp) -> Value:
        name = op.name_.string_value()
        definition = self._globals.get(name)
        if definition is None or definition.type != op.memref.type:
            raise Error(f"there is no global @{name} of type {op.memref.type}")
        if name not in self.weights:
            if not isinstance(elements := definition.initial_value, DenseIntOrFPElementsAttr):
                raise Error(f"the global @{name} needs an initial value to run natively")
            self.weights[name] = self.weight_bytes, elements.data.data
            self.weight_bytes += round_up(len(elements.data.data), LINE_BYTES)
            require_bytes("with this global, the model", self.weight_bytes, MAX_MEMORY_BYTES)
        weights = table_entry(emitter.builder, emitter.table, Slot.WEIGHTS)
        return advance(emitter.builder, weights, INDEX(self.weights[name][0]), BYTE)

    def copy_weights(self, memory: memoryview) -> None:
        for start, data in self.weights.values():
            memory[start : start + len(data)] = data

    def after_call(self, emitter: FunctionEmitter, call: CallOp) -> None:
        if call in self.timed_calls:
            self._read_clock(emitter.builder, emitter.table, self.timed_calls[call])

    def _read_clock(self, builder: Any, table: Value, number: int) -> None:
        times = table_entry(builder, table, Slot.CLOCK)
        with builder.if_then(builder.icmp_unsigned("!=", times, POINTER(None)), likely=False):
            place = advance(builder, times, INDEX(2 * number), INDEX)
            clock = INT32(self.target.monotonic_clock)
            call_external(builder, "clock_gettime", INT32, clock, place)

    def _emit_entry(self) -> None:
        function = ir.Function(self.llvm, ir.FunctionType(INT32, [POINTER]), ENTRY)
        builder, (table,) = ir.IRBuilder(function.append_basic_block()), function.args
        main = self.emitted(self._entry)
        values = [table_entry(builder, table, len(Slot) + n) for n in range(len(main.parameters))]
        for position, argument in enumerate(self._entry.args):
            if not is_memref(argument):
                values[position] = load(builder, values[position], llvm_type(argument.type), 1)
        self._read_clock(builder, table, 0)
        workspace = table_entry(builder, table, Slot.WORKSPACE)
        builder.ret(builder.call(main.function, [*values, table, workspace]))
