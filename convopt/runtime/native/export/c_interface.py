"""The functions that an exported model's header declares, in LLVM IR.

They do in C's terms what `Executable` and `POOL` do for Python.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from llvmlite import ir
from xdsl.dialects.func import FuncOp

from convopt.errors import Diagnostic, Error
from convopt.limits import MAX_ELEMENTS
from convopt.runtime.native.codegen import to_bitcode, to_one_object
from convopt.runtime.native.control import emit_loop
from convopt.runtime.native.entry import emit_arena_bytes
from convopt.runtime.native.export.cpu_check import emit_cpu_check, run_on_any_cpu
from convopt.runtime.native.export.sizes import CallSizes, Span
from convopt.runtime.native.export.status import MESSAGES, Status
from convopt.runtime.native.export.weight_file import WeightFile
from convopt.runtime.native.indices import advance
from convopt.runtime.native.memory import HUGE_PAGE, WORTH_HUGE_PAGES
from convopt.runtime.native.module import ENTRY, OFFSETS, ModuleEmitter
from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.pool import POOL_BYTES, Field, emit_pool
from convopt.runtime.native.table import Slot
from convopt.runtime.native.thread_settings import DEFAULT_SPIN_MICROSECONDS, MAX_THREADS
from convopt.runtime.native.types import BYTE, INDEX, INT32, POINTER, Value, call_external
from convopt.target import LINE_BYTES

FUNCTIONS = ("load", "free", "set_spin", "workspace_bytes", "allocate", "run", "error_message")
"""A model with symbolic sizes also has `measure`."""
_MADV_HUGEPAGE = 14  # On Linux, for both architectures.
_NULL, _VOID = POINTER(None), ir.VoidType()


class _Model(IntEnum):
    """Offsets into a loaded model, which starts with its pool."""

    WEIGHTS = POOL_BYTES
    THREADS = POOL_BYTES + 8
    """Those that have been started, and the caller."""
    SIZE = POOL_BYTES + 16


def to_library(
    emitted: ModuleEmitter,
    entry: FuncOp,
    weights: WeightFile,
    spans: Sequence[Span],
    dimensions: Sequence[Any],
    prefix: str,
) -> bytes:
    """An object file that defines PREFIX_load and so on, and no other symbol.

    `dimensions` are the symbolic extents whose sizes the caller gives.
    """
    module, target = emitted.llvm, emitted.target
    emit_pool(module, target)
    public = _Interface(emitted, spans, dimensions, prefix).emit(entry, weights)
    for function in module.functions:
        if function.blocks and function not in public:
            function.linkage = "internal"
    if offsets := module.globals.get(OFFSETS):
        offsets.linkage, offsets.global_constant = "internal", True
        offsets._clear_string_cache()  # llvmlite would print it as it was for the model's identity.
    parts = [to_bitcode(str(module), target), *emitted.linked.values()]
    return to_one_object(parts, target, hidden=emitted.linked)


class _Interface:
    def __init__(
        self, emitted: ModuleEmitter, spans: Sequence[Span], dimensions: Sequence[Any], prefix: str
    ) -> None:
        self._emitted, self._module, self._prefix = emitted, emitted.llvm, prefix
        self._spans, self._dimensions = spans, dimensions
        self._cpu_fits = emit_cpu_check(self._module, emitted.target)
        self._sizes_parameter = [POINTER] if dimensions else []
        self.functions: list[Any] = []

    def emit(self, entry: FuncOp, weights: WeightFile) -> list[Any]:
        self._emit_load(weights, self._emit_allocate(), self._emit_free())
        self._emit_set_spin()
        self._emit_run(self._emit_workspace_bytes(entry))
        if self._dimensions:
            self._emit_measure()
        self._emit_error_message()
        return self.functions

    def _define(self, name: str, result: Any, *parameters: Any) -> Any:
        if (symbol := f"{self._prefix}_{name}") in self._module.globals:
            raise Error(f"the name '{self._prefix}' is taken: the model has a {symbol} inside")
        b = PlainBuilder(self._module, symbol, ir.FunctionType(result, parameters))
        run_on_any_cpu(b.function, self._emitted.target)
        self.functions.append(b.function)
        return b

    def _text(self, text: str) -> Value:
        data = bytearray(text.encode(errors="backslashreplace") + b"\0")
        name = self._module.get_unique_name("text")
        variable: Any = ir.GlobalVariable(self._module, ir.ArrayType(BYTE, len(data)), name)
        variable.initializer = ir.Constant(variable.value_type, data)
        variable.linkage, variable.global_constant, variable.type = "private", True, POINTER
        return variable

    def _emit_allocate(self) -> Any:
        b = self._define("allocate", POINTER, INDEX)
        (size,) = b.arguments
        with b.if_then(b.test(size, "<", 0)):
            b.ret(_NULL)
        is_large = b.test(size, ">=", WORTH_HUGE_PAGES)
        unit = b.select(is_large, INDEX(HUGE_PAGE), INDEX(2 * LINE_BYTES))
        rounded = b.and_(b.add(size, unit), b.neg(unit))
        memory = call_external(b, "aligned_alloc", POINTER, unit, rounded)
        if "linux" in self._module.triple:
            with b.if_then(b.and_(is_large, b.test(memory, "!=", _NULL))):
                b.c_call("madvise", memory, rounded, INT32(_MADV_HUGEPAGE))
        b.ret(memory)
        return b.function

    def _emit_free(self) -> Any:
        b = self._define("free", _VOID, POINTER)
        (model,) = b.arguments
        with b.if_then(b.test(model, "!=", _NULL)):
            stop = self._module.get_global("convopt_pool_stop")
            b.call(stop, [model, b.get(model, _Model.THREADS)])
            for memory in (b.get(model, _Model.WEIGHTS, POINTER), model):
                call_external(b, "free", _VOID, memory)
        b.ret_void()
        return b.function

    def _emit_load(self, weights: WeightFile, allocate: Any, free: Any) -> None:
        read = weights.emit_reader(self._module)
        b = self._define("load", INT32, POINTER, POINTER, INT32)
        result, path, threads = b.arguments
        b.return_if(b.test(result, "==", _NULL), Status.ARGUMENT)
        b.store(_NULL, result)
        b.return_if(b.or_(b.test(path, "==", _NULL), _is_no_count(b, threads)), Status.ARGUMENT)
        b.return_if(b.not_(b.call(self._cpu_fits, [])), Status.CPU)
        model = b.call(allocate, [size := INDEX(int(_Model.SIZE))])
        b.return_if(b.test(model, "==", _NULL), Status.MEMORY)
        call_external(b, "memset", POINTER, model, INT32(0), size)

        def give_up_if(condition: Value, status: Any) -> None:
            with b.if_then(condition):
                b.call(free, [model])
                b.ret(INT32(int(status)) if isinstance(status, Status) else status)

        b.put(model, _Model.WEIGHTS, memory := b.call(allocate, [INDEX(weights.weight_bytes)]))
        give_up_if(b.test(memory, "==", _NULL), Status.MEMORY)
        file = call_external(b, "fopen", POINTER, path, self._text("rb"))
        give_up_if(b.test(file, "==", _NULL), Status.READ)
        status = b.call(read, [file, memory])
        b.c_call("fclose", file)
        give_up_if(b.test(status, "!=", 0), status)

        def start(worker: Value, _: Any) -> list[Value]:
            failure = b.call(self._module.get_global("convopt_pool_start"), [model, worker])
            give_up_if(b.test(failure, "!=", 0), Status.THREADS)
            b.put(model, _Model.THREADS, b.add(worker, INDEX(1)))
            return []

        b.put(model, Field.RUN, self._module.get_global("convopt_pool_run"))
        b.put(model, Field.SPIN_NANOSECONDS, INDEX(DEFAULT_SPIN_MICROSECONDS * 1000))
        b.put(model, _Model.THREADS, INDEX(1))
        if self._emitted.is_parallel:
            emit_loop(b, (INDEX(1), b.sext(threads, INDEX), 1), [], start)
        b.store(model, result)
        b.ret(INT32(0))

    def _emit_set_spin(self) -> None:
        b = self._define("set_spin", _VOID, POINTER, INT32)
        model, microseconds = b.arguments
        with b.if_then(b.test(model, "!=", _NULL)):
            b.put(model, Field.SPIN_NANOSECONDS, b.mul(b.sext(microseconds, INDEX), INDEX(1000)))
        b.ret_void()

    def _bytes_before_arena(self, b: Any, threads: Value) -> Value:
        private = b.mul(threads, INDEX(self._emitted.private_bytes))
        return b.add(private, INDEX(self._emitted.workspace_bytes))

    def _emit_workspace_bytes(self, entry: FuncOp) -> Any:
        """It gives 0 for sizes that the model cannot take."""
        b = self._define("workspace_bytes", INDEX, INT32, *self._sizes_parameter)
        b.return_if(_is_no_count(b, threads := b.arguments[0]), 0)
        # A run starts at the first cache line, so any memory will do.
        total = b.add(self._bytes_before_arena(b, b.sext(threads, INDEX)), INDEX(LINE_BYTES))
        if self._dimensions:
            sizes = self._checked_sizes(b, b.arguments[1], refusal=0)
            self._require_cpu(b)
            arrays = [sizes.passed(_NULL, span) for span in self._spans]
            # A scalar argument is read from its place, so that has to be memory.
            nothing = b.words([INDEX(0)])
            arrays = [nothing if array is _NULL else array for array in arrays]
            table = b.words([*[_NULL] * len(Slot), *arrays, b.words([_NULL, INDEX(0)])])
            arena = b.call(emit_arena_bytes(self._emitted, entry), [table])
            sizes.refuse_if(b.icmp_unsigned(">", arena, INDEX(MAX_ELEMENTS)))
            total = b.add(total, arena)
        b.ret(total)
        return b.function

    def _checked_sizes(self, b: Any, given: Value, refusal: int) -> CallSizes:
        sizes = CallSizes(b, self._dimensions, given, refusal)
        for span in self._spans:
            sizes.refuse_if(b.test(sizes.value(span.size), ">", MAX_ELEMENTS))
        return sizes

    def _require_cpu(self, b: Any) -> None:
        """The model's own code sizes the arena. Asking the CPU is too slow to do in each run."""
        is_fit: Any = ir.GlobalVariable(self._module, INDEX, "cpu.is_fit")
        is_fit.initializer, is_fit.linkage, is_fit.type = INDEX(0), "private", POINTER
        with b.if_then(b.test(b.get(is_fit, 0), "==", 0)):
            b.return_if(b.not_(b.call(self._cpu_fits, [])), 0)
            b.put(is_fit, 0, INDEX(1))

    def _emit_measure(self) -> None:
        """For each array, the result has its bytes and then its extents."""
        b = self._define("measure", INT32, POINTER, POINTER)
        given, result = b.arguments
        for pointer in b.arguments:
            b.return_if(b.test(pointer, "==", _NULL), Status.ARGUMENT)
        sizes = self._checked_sizes(b, given, Status.SIZE)
        numbers = [sizes.value(n) for span in self._spans for n in (span.size, *span.shape)]
        for position, number in enumerate(numbers):
            b.store(number, b.at(result, 8 * position))
        b.ret(INT32(0))

    def _emit_run(self, workspace_bytes: Any) -> None:
        spans, pointers = self._spans, [*self._sizes_parameter, *[POINTER] * len(self._spans)]
        b = self._define("run", INT32, POINTER, POINTER, INDEX, *pointers)
        model, workspace, size, *arrays = b.arguments
        given = [arrays.pop(0)] if self._dimensions else []
        used = [(array, span) for array, span in zip(arrays, spans) if span.size]
        for pointer in (model, workspace, *given, *(array for array, _ in used)):
            b.return_if(b.test(pointer, "==", _NULL), Status.ARGUMENT)
        threads = b.get(model, _Model.THREADS)
        needed = b.call(workspace_bytes, [b.trunc(threads, INT32), *given])
        b.return_if(b.test(needed, "==", 0), Status.SIZE)
        b.return_if(b.icmp_unsigned("<", size, needed), Status.WORKSPACE)
        sizes = CallSizes(b, self._dimensions, given[0] if given else _NULL, Status.SIZE)
        ranges = [(array, sizes.value(span.size), span.is_written) for array, span in used]
        _refuse_overlaps(b, [*ranges, (workspace, needed, True)])
        padding = b.and_(b.neg(b.ptrtoint(workspace, INDEX)), INDEX(LINE_BYTES - 1))
        start = b.gep(workspace, [padding], source_etype=BYTE)
        slots = {
            Slot.WEIGHTS: b.get(model, _Model.WEIGHTS, POINTER),
            Slot.WORKSPACE: start,
            Slot.PRIVATE: b.at(start, self._emitted.workspace_bytes),
            Slot.PRIVATE_BYTES: INDEX(self._emitted.private_bytes),
            Slot.THREADS: threads,
            Slot.POOL: b.select(b.test(threads, ">", 1), model, _NULL),
            Slot.CLOCK: _NULL,
        }
        table = [*(slots[slot] for slot in Slot), *map(sizes.passed, arrays, spans)]
        if given:
            before = self._bytes_before_arena(b, threads)
            room = b.sub(b.sub(needed, before), INDEX(LINE_BYTES))
            table.append(b.words([advance(b, start, before, BYTE), room]))
        status = b.call(self._module.get_global(ENTRY), [b.words(table)])
        b.return_if(b.test(status, "==", 0), 0)
        b.ret(b.add(status, INT32(int(Status.CHECK))))

    def _emit_error_message(self) -> None:
        b = self._define("error_message", POINTER, INT32)
        checks = enumerate(map(_describe, self._emitted.failures), Status.CHECK + 1)
        for code, message in {0: "no error", **MESSAGES, **dict(checks)}.items():
            with b.if_then(b.test(b.arguments[0], "==", int(code))):
                b.ret(self._text(message))
        b.ret(self._text("unknown error code"))


def _is_no_count(b: Any, threads: Value) -> Value:
    return b.or_(b.test(threads, "<", 1), b.test(threads, ">", MAX_THREADS))


def _refuse_overlaps(b: Any, ranges: Sequence[tuple[Value, Value, bool]]) -> None:
    """Each range is a pointer, a size, and whether it is written."""
    # The pairs are compared by loops, since their number grows with the square.
    written_first = sorted(ranges, key=lambda range_: not range_[2])
    words = b.words([word for pointer, size, _ in written_first for word in (pointer, size)])

    def range_at(position: Value) -> list[Value]:
        place = advance(b, words, b.mul(position, INDEX(2)), INDEX)
        return [b.load(b.at(place, offset), typ=INDEX) for offset in (0, 8)]

    def against_later(first: Value, _: Any) -> list[Value]:
        def compare(second: Value, _: Any) -> list[Value]:
            (start, size), (other_start, other_size) = range_at(first), range_at(second)
            gap = b.sub(other_start, start)
            for distance, extent in ((gap, size), (b.neg(gap), other_size)):
                b.return_if(b.icmp_unsigned("<", distance, extent), Status.OVERLAP)
            return []

        return emit_loop(b, (b.add(first, INDEX(1)), INDEX(len(ranges)), 1), [], compare)

    written = sum(is_written for *_, is_written in ranges)
    emit_loop(b, (INDEX(0), INDEX(written), 1), [], against_later)


def _describe(failure: Diagnostic) -> str:
    """Without the folders of the machine that it was exported on."""
    if (place := failure.location) is None:
        return failure.message
    return f"{replace(place, file=Path(place.file).name)}: {failure.message}"
