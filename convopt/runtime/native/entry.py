"""A module of loop IR as an LLVM module: a whole model, or one kernel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from llvmlite import ir
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import functions_of, written_buffers
from convopt.dialects.size_attributes import TENSOR_TYPE
from convopt.dialects.views import is_dynamic, is_static
from convopt.errors import Error
from convopt.runtime.native.buffers import load
from convopt.runtime.native.function import emit_callee
from convopt.runtime.native.half import emit_half_conversions
from convopt.runtime.native.module import ENTRY, KernelCode, ModuleEmitter
from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.table import ARENA_TOO_SMALL, Slot, table_entry
from convopt.runtime.native.types import INDEX, INT32, POINTER, Value, llvm_type
from convopt.runtime.native.weights import WeightLayout
from convopt.target import Target

Generate = Callable[[str, Target], bytes]
"""Makes code from the text of an LLVM module."""


@dataclass(frozen=True)
class Loops:
    """A module that is ready to be emitted."""

    module: ModuleOp
    entry: FuncOp
    compiled: Mapping[FuncOp, KernelCode] = field(default_factory=dict)
    """The functions that have their code already."""


@dataclass(frozen=True)
class Test:
    """A module that takes an argument, and gives 0 unless it is unfit."""

    loops: Loops
    position: int
    axes: tuple[int, int]
    """It sees three axes: the argument's are merged before, between and after these."""


@dataclass(frozen=True)
class Fallback:
    """A second module with the same signature, for the calls that the first must not take."""

    tests: Sequence[Test]
    loops: Loops


def compile_alone(
    module: ModuleOp,
    kernel: FuncOp,
    symbol: str,
    target: Target,
    generate: Generate,
    is_proved: bool,
) -> KernelCode:
    """`kernel` reads no global."""
    emitter = ModuleEmitter(target, WeightLayout())
    emitter.take_up(module, None, {})
    emitter.is_proved = is_proved
    callee = emit_callee(emitter, kernel)
    callee.function.name, callee.function.linkage = symbol, ""
    return KernelCode(
        symbol,
        generate(str(emitter.llvm), target),
        callee.workspace_bytes,
        emitter.private_bytes,
        emitter.is_parallel,
        emitter.uses_halves,
        tuple(emitter.failures),
    )


def emit_module(
    loops: Loops, weights: WeightLayout, target: Target, fallback: Fallback | None = None
) -> ModuleEmitter:
    """The function `ENTRY` reads the arguments and the places of the results from the table."""
    emitter, entry = ModuleEmitter(target, weights), loops.entry
    main = _emit_main(emitter, loops)
    function = ir.Function(emitter.llvm, ir.FunctionType(INT32, [POINTER]), ENTRY)
    builder, (table,) = ir.IRBuilder(function.append_basic_block()), function.args
    types = [*entry.function_type.inputs, *entry.function_type.outputs]
    given = len(types) if TENSOR_TYPE in entry.attributes else len(entry.args)
    emitter.described = {n: n < given for n, t in enumerate(types) if is_dynamic(t)}
    values = _arrays(builder, table, entry)
    emitter.read_clock(builder, table, 0)
    context = [table, table_entry(builder, table, Slot.WORKSPACE)]
    if fallback:
        other = _emit_main(emitter, fallback.loops)
        verdict: Any = builder.alloca(INT32)
        verdict.type = POINTER
        is_unfit = ir.IntType(1)(0)
        for test in fallback.tests:
            tested = _with_three_axes(builder, values[test.position], test)
            status = builder.call(_emit_main(emitter, test.loops), [tested, verdict, *context])
            with builder.if_then(builder.icmp_signed("!=", status, INT32(0)), likely=False):
                builder.ret(status)
            found = builder.icmp_signed("!=", load(builder, verdict, INT32, 4), INT32(0))
            is_unfit = builder.or_(is_unfit, found)
        with builder.if_then(is_unfit):
            builder.ret(builder.call(other, [*values, *context]))
    builder.ret(builder.call(main, [*values, *context]))
    if target.architecture == "x86_64" and emitter.uses_halves:
        emit_half_conversions(emitter.llvm)
    return emitter


def emit_arena_bytes(emitter: ModuleEmitter, entry: FuncOp) -> Any:
    """A function that takes a table, and gives the size of its arena, or -1 if that overflows.

    It offers each version of the model too small an arena, so no array is read.
    """
    b = PlainBuilder(emitter.llvm, "arena.bytes", ir.FunctionType(INDEX, [POINTER]))
    (table,), most = b.arguments, INDEX(0)
    values = _arrays(b, table, entry)
    room = b.at(table_entry(b, table, len(Slot) + len(values)), 8)
    for main in emitter.arena_users:
        b.store(INDEX(-1), room)
        status = b.call(main, [*values, table, POINTER(None)])
        b.return_if(b.test(status, "!=", ARENA_TOO_SMALL), -1)
        most = b.select(b.test(needed := b.load(room, typ=INDEX), ">", most), needed, most)
    b.ret(most)
    return b.function


def _arrays(builder: Any, table: Value, entry: FuncOp) -> list[Value]:
    """The arguments, and the places of the results."""
    count = len(entry.args) + len(entry.function_type.outputs)
    values = [table_entry(builder, table, len(Slot) + n) for n in range(count)]
    for position, argument in enumerate(entry.args):
        if not is_static(argument):
            values[position] = load(builder, values[position], llvm_type(argument.type), 1)
    return values


def _with_three_axes(builder: Any, array: Value, test: Test) -> Value:
    if (type_ := llvm_type(test.loops.entry.args[0].type)) == POINTER:
        return array
    address, *numbers = (builder.extract_value(array, n) for n in range(len(array.type)))
    extents, (first, end) = numbers[: len(numbers) // 2], test.axes
    groups = extents[:first], extents[first:end], extents[end:]
    outer, cells, inner = (reduce(builder.mul, group, INDEX(1)) for group in groups)
    fields = address, outer, cells, inner, builder.mul(cells, inner), inner, INDEX(1)
    descriptor = ir.Constant(type_, ir.Undefined)
    for position, value in enumerate(fields):
        descriptor = builder.insert_value(descriptor, value, position)
    return descriptor


def _emit_main(emitter: ModuleEmitter, loops: Loops) -> Any:
    for buffer in written_buffers(loops.entry, functions_of(loops.module)):
        if isinstance(buffer, SymbolRefAttr):
            message = f"the global {buffer} is written, but natively it is read-only"
            raise Error(message, loops.entry)
    emitter.take_up(loops.module, loops.entry, loops.compiled)
    main = emit_callee(emitter, loops.entry)
    emitter.workspace_bytes = max(emitter.workspace_bytes, main.workspace_bytes)
    emitter.arena_users += [main.function] * (emitter.arena is not None)
    return main.function
