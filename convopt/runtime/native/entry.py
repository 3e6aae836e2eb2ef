"""A module of loop IR as an LLVM module. Its one exported function takes the run's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, f16
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import entry_function, functions_of, written_buffers
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref
from convopt.errors import Error
from convopt.runtime.native.function import emit_callee, load
from convopt.runtime.native.half import emit_half_conversions
from convopt.runtime.native.module import ENTRY, ModuleEmitter
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import INT32, POINTER, llvm_type
from convopt.target import Target


@dataclass(frozen=True)
class Fallback:
    """A second module with the same signature, for the calls that the first must not take."""

    tests: Mapping[int, ModuleOp]
    """By the position of an argument: a module that takes it, and gives 0 unless it is unfit."""
    module: ModuleOp


def emit_module(
    module: ModuleOp, entry: FuncOp, target: Target, fallback: Fallback | None = None
) -> ModuleEmitter:
    """The exported function reads the arguments and the places of the results from the table."""
    emitter = ModuleEmitter(target)
    main = _emit_main(emitter, module, entry)
    function = ir.Function(emitter.llvm, ir.FunctionType(INT32, [POINTER]), ENTRY)
    builder, (table,) = ir.IRBuilder(function.append_basic_block()), function.args
    arrays = len(entry.args) + len(entry.function_type.outputs)
    values = [table_entry(builder, table, len(Slot) + n) for n in range(arrays)]
    for position, argument in enumerate(entry.args):
        if not is_memref(argument):
            values[position] = load(builder, values[position], llvm_type(argument.type), 1)
    emitter.read_clock(builder, table, 0)
    context, modules = [table, table_entry(builder, table, Slot.WORKSPACE)], [module]
    if fallback:
        other = _emit_main(emitter, fallback.module, entry_function(fallback.module))
        verdict: Any = builder.alloca(INT32)
        verdict.type = POINTER
        for position, test in fallback.tests.items():
            testing = _emit_main(emitter, test, entry_function(test))
            builder.call(testing, [values[position], verdict, *context])
            is_unfit = builder.icmp_signed("!=", load(builder, verdict, INT32, 4), INT32(0))
            with builder.if_then(is_unfit):
                builder.ret(builder.call(other, [*values, *context]))
        modules += fallback.tests.values()
    builder.ret(builder.call(main, [*values, *context]))
    results = (value for source in modules for op in walk(source) for value in op.results)
    if target.architecture == "x86_64" and any(element_of(value) == f16 for value in results):
        emit_half_conversions(emitter.llvm)
    return emitter


def _emit_main(emitter: ModuleEmitter, module: ModuleOp, entry: FuncOp) -> Any:
    for buffer in written_buffers(entry, functions_of(module)):
        if isinstance(buffer, SymbolRefAttr):
            raise Error(f"the global {buffer} is written, but natively it is read-only", entry)
    emitter.take_up(module, entry)
    main = emit_callee(emitter, entry)
    emitter.workspace_bytes = max(emitter.workspace_bytes, main.workspace_bytes)
    return main.function
