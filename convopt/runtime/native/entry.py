"""A module of loop IR as an LLVM module. Its one exported function takes the run's table."""

from llvmlite import ir
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, f16
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import functions_of, written_buffers
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref
from convopt.errors import Error
from convopt.runtime.native.function import emit_callee, load
from convopt.runtime.native.half import emit_half_conversions
from convopt.runtime.native.module import ENTRY, ModuleEmitter
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import INT32, POINTER, llvm_type
from convopt.target import Target


def emit_module(module: ModuleOp, entry: FuncOp, target: Target) -> ModuleEmitter:
    for buffer in written_buffers(entry, functions_of(module)):
        if isinstance(buffer, SymbolRefAttr):
            raise Error(f"the global {buffer} is written, but natively it is read-only", entry)
    _emit_entry(emitter := ModuleEmitter(module, entry, target))
    values = (value for op in walk(module) for value in op.results)
    if target.architecture == "x86_64" and any(element_of(value) == f16 for value in values):
        emit_half_conversions(emitter.llvm)
    return emitter


def _emit_entry(module: ModuleEmitter) -> None:
    """Reads the arguments and the places of the results from the table, and calls the entry."""
    main, entry = emit_callee(module, module.entry), module.entry
    module.workspace_bytes = main.workspace_bytes
    function = ir.Function(module.llvm, ir.FunctionType(INT32, [POINTER]), ENTRY)
    builder, (table,) = ir.IRBuilder(function.append_basic_block()), function.args
    arrays = len(entry.args) + len(entry.function_type.outputs)
    values = [table_entry(builder, table, len(Slot) + n) for n in range(arrays)]
    for position, argument in enumerate(entry.args):
        if not is_memref(argument):
            values[position] = load(builder, values[position], llvm_type(argument.type), 1)
    module.read_clock(builder, table, 0)
    workspace = table_entry(builder, table, Slot.WORKSPACE)
    builder.ret(builder.call(main.function, [*values, table, workspace]))
