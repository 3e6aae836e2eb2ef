"""One function of loop IR as one LLVM function.

It takes its arguments, then a place for each result, then the run's table and its own part of the
workspace. It returns 0, or the number of the run-time check that failed.
"""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from typing import Any

from llvmlite import ir
from xdsl.dialects import func, memref, vector
from xdsl.dialects.builtin import Float16Type
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import LoadOrStore, allocation_of, as_load_or_store
from convopt.analysis.bounds import BoundsProver
from convopt.analysis.calls import callee_of
from convopt.analysis.nesting import free_values, is_unrolled
from convopt.dialects import affine
from convopt.dialects.constants import constant_number
from convopt.dialects.conv import DotOp
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_memref,
    is_vector,
    lanes_of,
    row_major_strides,
    shape_of,
)
from convopt.dialects.unknown import refusal_of
from convopt.dialects.views import ViewOp, source_subscripts, span_of, strides_of
from convopt.errors import Error, failed_assertion
from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.multiples import round_up
from convopt.runtime.native.arithmetic import emit_arithmetic
from convopt.runtime.native.control import emit_branch, emit_loop, emit_while
from convopt.runtime.native.dot import emit_dot
from convopt.runtime.native.indices import CHECKED_ARITHMETIC, IndexEmitter, advance
from convopt.runtime.native.masked import masked_load, masked_store, wants_mask
from convopt.runtime.native.module import Callee, ModuleEmitter
from convopt.runtime.native.parallel import emit_parallel
from convopt.runtime.native.types import (
    BIT,
    BYTE,
    INDEX,
    INT32,
    POINTER,
    Value,
    call_external,
    frozen,
    llvm_type,
    stored_type,
)
from convopt.target import LINE_BYTES

# A small buffer goes on the stack, from where LLVM can move it into registers.
_MAX_STACK_BUFFER = 8 << 10
_MAX_STACK_FRAME = 128 << 10
_MAX_REGISTER_BUFFER = 4 << 10


def emit_callee(module: ModuleEmitter, function: func.FuncOp, is_task: bool = False) -> Callee:
    """A function is emitted when it is first called."""
    if (function, is_task) not in module.callees:
        signature = function.function_type
        try:
            parameters = [*map(llvm_type, signature.inputs), *[POINTER] * len(signature.outputs)]
        except Error as error:
            raise Error(error.message, function) from None
        if function in module.compiled:
            callee = module.declare(module.compiled[function], _signature(parameters))
        else:
            # The prefix keeps a function from hiding one of the C library.
            emitter = FunctionEmitter(module, f"fn.{function.sym_name.data}", parameters, is_task)
            emitter.emit_function(function, function is module.entry)
            callee = Callee(emitter.function, emitter.workspace_bytes)
        module.callees[function, is_task] = callee
    return module.callees[function, is_task]


def _signature(parameters: Sequence[Any]) -> Any:
    return ir.FunctionType(INT32, [*parameters, POINTER, POINTER])


class FunctionEmitter:
    def __init__(
        self, module: ModuleEmitter, name: str, parameters: Sequence[Any], is_task: bool
    ) -> None:
        """A function that `is_task` runs inside a parallel loop, so its own loops run in order."""
        self.module, self._is_task = module, is_task
        name = module.llvm.get_unique_name(name)
        self.function = ir.Function(module.llvm, _signature(parameters), name)
        self.function.linkage = "internal"
        self.function.attributes.add("noinline")
        *self.parameters, self.table, self.workspace = self.function.args
        self._frame = ir.IRBuilder(self.function.append_basic_block("frame"))
        self.builder: Any = ir.IRBuilder(body := self.function.append_basic_block("body"))
        self._frame.position_before(self._frame.branch(body))
        self.values: dict[SSAValue, Value] = {}
        self.indices = IndexEmitter(self.builder, self.values, self._require_in_current)
        self._prover = BoundsProver()
        self._stack_bytes = self._workspace_top = 0
        self._current: Operation | None = None
        self.workspace_bytes = 0

    def emit_function(self, function: func.FuncOp, is_entry: bool) -> None:
        if len(function.body.blocks) != 1:
            raise Error("a function with several blocks cannot be executed", function)
        if not is_entry and any(isinstance(op, func.CallOp) for op in walk(function)):
            self._stack_bytes = _MAX_STACK_FRAME  # So the stack does not grow with each call.
        elements = (element_of(value) for op in walk(function) for value in op.results)
        self.module.uses_halves |= Float16Type in map(type, elements)
        block = function.body.block
        assert block.last_op is not None
        self.values.update(zip(block.args, self.parameters))
        places = list(zip(block.last_op.operands, self.parameters[len(block.args) :]))
        for value, place in places:
            if allocation_of(value) and value not in self.values and _is_dense(value):
                self.values[value] = place
            elif is_memref(value) and not is_entry:
                raise Error("a called function can return only memrefs that it allocates", function)
        for (value, place), computed in zip(places, self.emit_block(block, self._frame.block)):
            if not is_memref(value):
                store(self.builder, computed, place, element_bytes(value))
            elif computed is not place:
                self._copy(value, place, row_major_strides(shape_of(value)))
        self.builder.ret(INT32(0))

    def emit_block(self, block: Block, entered_from: Any) -> list[Value]:
        """Returns what the block yields. Its buffers end with it.

        Indices that do not vary in it are computed in the LLVM block `entered_from`.
        """
        top = self._workspace_top
        *statements, terminator = block.ops
        with self.indices.nested(block, entered_from):
            for op in statements:
                try:
                    self._current = op
                    self.values.update(zip(op.results, self._emit(op)))
                except Error as error:
                    raise Error(error.message, error.location or op, error.notes) from None
        self._workspace_top = top
        if not isinstance(terminator, func.ReturnOp) and any(map(is_memref, terminator.operands)):
            raise Error(
                "a loop or a condition that yields a memref cannot run natively", terminator
            )
        return [self.values[value] for value in terminator.operands]

    def _emit(self, op: Operation) -> Sequence[Value]:
        if access := as_load_or_store(op):
            return self._load_or_store(op, access)
        if op.name.startswith(("arith.", "math.", "vector.")):
            return [self._arithmetic(op)]
        if isinstance(op, affine.ForOp):
            return self._loop(op)
        if isinstance(op, affine.IfOp):
            return self._branch(op)
        if op.name == "scf.while":
            return self._while(op)
        if isinstance(op, affine.ComputeIndexOp):
            comparison = ">" if isinstance(op, affine.MaxOp) else "<"
            return [self.indices.extreme(op.get_indices(), comparison)]
        if isinstance(op, affine.PrefetchOp):
            hints = (op.isWrite, op.localityHint, op.isDataCache)
            address = self.indices.address(op.buffer, op.get_indices())
            flags = (INT32(abs(hint.value.data)) for hint in hints)
            call_external(self.builder, "llvm.prefetch.p0", ir.VoidType(), address, *flags)
            return []
        if isinstance(op, func.CallOp):
            return self._call(op)
        if op.name == "cf.assert":
            self._require(self.values[op.operands[0]], failed_assertion(op), op)
            return []
        if isinstance(op, DotOp):
            operands = [self.values[value] for value in op.operands]
            return [emit_dot(self.builder, op, operands, self.module.target)]
        if op.dialect_name() == "memref":
            return self._memory(op)
        lowered_by = "; lower it with convopt-pipeline" if any(map(shape_of, op.results)) else ""
        raise refusal_of(op, "{} cannot be executed natively" + lowered_by)

    def _arithmetic(self, op: Operation) -> Value:
        operands = [self.values[value] for value in op._operands]
        if op.name in CHECKED_ARITHMETIC and op.results[0].type == affine.INDEX:
            return self.indices.checked(op.name, operands)
        computed = emit_arithmetic(self.builder, op, operands, self._require_in_current)
        return self._settled(op.results[0], computed)

    def _settled(self, value: SSAValue, computed: Value) -> Value:
        """An index from unset memory or an undefined shift must be one number to be checked."""
        return frozen(self.builder, computed) if value.type == affine.INDEX else computed

    def _require_in_current(self, condition: Value, message: str) -> None:
        assert self._current is not None
        self._require(condition, message, self._current)

    def _require(self, condition: Value, message: str, op: Operation) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.builder.ret(INT32(self.module.add_failure(message, op)))

    def leave_on_failure(self, status: Value, failures_before: int = 0) -> None:
        with self.builder.if_then(self.builder.icmp_signed("!=", status, INT32(0)), likely=False):
            self.builder.ret(self.builder.add(status, INT32(failures_before)))

    def _require_inside(
        self, op: Operation, view: SSAValue, subscripts: Sequence[Index], lanes: int = 1
    ) -> None:
        """What cannot be proved to stay inside `view` is checked when it runs."""
        extents = list(shape_of(view))
        if lanes > 1:
            extents[-1] = max(0, extents[-1] - lanes + 1)
        for axis, (index, extent) in enumerate(zip(subscripts, extents)):
            if not self._prover.is_within(op, index, extent):
                inside = self.builder.icmp_unsigned("<", self.indices.value(index), INDEX(extent))
                message = f"'{op.name}' goes out of bounds along axis {axis} of %{name_of(view)}"
                self._require(inside, f"{message}, a {view.type}", op)

    def _load_or_store(self, op: Operation, access: LoadOrStore) -> list[Value]:
        view, value, type_ = access.view, access.value, llvm_type(access.value.type)
        if is_vector(value) and strides_of(view)[-1:] != (1,):
            raise Error(f"vectors can be moved only along a last axis of stride 1, not {view.type}")
        self._require_inside(op, view, access.subscripts, lanes_of(value))
        address = self.indices.address(view, access.subscripts)
        # A mask would keep a small buffer out of registers.
        is_masked = wants_mask(type_, self.module.target) and (
            allocation_of(view) is None or _bytes_of(view) > _MAX_REGISTER_BUFFER
        )
        if access.is_write and is_masked:
            masked_store(self.builder, self.values[value], address)
        elif access.is_write:
            store(self.builder, self.values[value], address, element_bytes(view))
        elif is_masked:
            return [self._settled(value, masked_load(self.builder, address, type_))]
        else:
            return [self._settled(value, load(self.builder, address, type_, element_bytes(view)))]
        return []

    def _loop(self, loop: affine.ForOp) -> list[Value]:
        lower, upper = self.indices.extreme(loop.lower, ">"), self.indices.extreme(loop.upper, "<")
        for bound, indices in ((lower, loop.lower), (upper, loop.upper)):
            self.indices.require_small(bound, indices)
        if not loop.is_parallel or loop.results or self._is_task:
            return self.emit_iterations(loop, lower, upper)
        self._parallel_loop(loop, lower, upper)
        return []

    def _parallel_loop(self, loop: affine.ForOp, lower: Value, upper: Value) -> None:
        """The loop moves to a function of its own, which takes what it uses from outside."""
        outside = {value: self.values[value] for value in free_values(loop)}
        captured = {v: known for v, known in outside.items() if not isinstance(known, ir.Constant)}
        types = [*(known.type for known in captured.values()), INDEX, INDEX]
        body = FunctionEmitter(self.module, f"loop.{name_of(loop)}", types, is_task=True)
        body.values.update(outside | dict(zip(captured, body.parameters)))
        body.emit_iterations(loop, *body.parameters[-2:])
        body.builder.ret(INT32(0))
        self.module.is_parallel = True
        self.module.private_bytes = max(self.module.private_bytes, body.workspace_bytes)
        bounds, values = (lower, upper, loop.stride), list(captured.values())
        status = emit_parallel(
            self.builder, self.table, bounds, body.function, values, self.stack_slot
        )
        self.leave_on_failure(status)

    def emit_iterations(self, loop: affine.ForOp, lower: Value, upper: Value) -> list[Value]:
        before = self.builder.block

        def body(iv: Value, carried: Sequence[Value]) -> list[Value]:
            self.values.update(zip(loop.block.args, (iv, *carried)))
            return self.emit_block(loop.block, before)

        # A lane has to be a constant to be picked from a register.
        lane_ops = vector.ExtractOp | vector.InsertOp
        picks_lanes = any(isinstance(use.operation, lane_ops) for use in loop.iv.uses)
        unroll = is_unrolled(loop) or (picks_lanes and 0 < (loop.trip_count or 0) <= 64)
        inits = [self.values[value] for value in loop.inits]
        return emit_loop(self.builder, (lower, upper, loop.stride), inits, body, unroll)

    def _while(self, op: Operation) -> list[Value]:
        before = self.builder.block

        def emit(block: Block, arguments: Sequence[Value]) -> list[Value]:
            self.values.update(zip(block.args, arguments))
            return self.emit_block(block, before)

        test, body = (partial(emit, region.block) for region in op.regions)
        return emit_while(self.builder, [self.values[value] for value in op.operands], test, body)

    def _branch(self, op: affine.IfOp) -> list[Value]:
        tests = [
            self.builder.icmp_signed(
                "==" if c.equality else ">=", self.indices.exact(c.index), INDEX(0)
            )
            for c in op.conditions
        ]
        before = self.builder.block
        branches = [
            lambda region=region: self.emit_block(region.block, before) if region.blocks else []
            for region in op.regions
        ]
        return emit_branch(self.builder, reduce(self.builder.and_, tests, BIT(1)), branches)

    def _call(self, op: func.CallOp) -> list[Value]:
        callee = emit_callee(self.module, callee_of(op, self.module.functions), self._is_task)
        places = [self.allocate(_bytes_of(result)) for result in op.results]
        arguments = [*(self.values[value] for value in op.operands), *places]
        top = self._workspace_top
        workspace = self.reserve(callee.workspace_bytes)
        self._workspace_top = top
        status = self.builder.call(callee.function, [*arguments, self.table, workspace])
        self.leave_on_failure(status, callee.failures_before)
        self.module.after_call(self.builder, self.table, op)
        return [
            place if is_memref(result) else load(self.builder, place, llvm_type(result.type), 1)
            for place, result in zip(places, op.results)
        ]

    def allocate(self, size: int) -> Value:
        if size > _MAX_STACK_BUFFER or self._stack_bytes + size > _MAX_STACK_FRAME:
            return self.reserve(size)
        self._stack_bytes += round_up(size, LINE_BYTES)
        slot = self.stack_slot(ir.ArrayType(BYTE, size))
        slot.align = LINE_BYTES
        return slot

    def stack_slot(self, type_: Any) -> Value:
        slot = self._frame.alloca(type_)
        slot.type = POINTER
        return slot

    def reserve(self, size: int) -> Value:
        """`size` bytes of the workspace, until the end of the block."""
        start = self._workspace_top
        self._workspace_top += round_up(size, LINE_BYTES)
        require_bytes("with this buffer, the arena", self._workspace_top, MAX_MEMORY_BYTES)
        self.workspace_bytes = max(self.workspace_bytes, self._workspace_top)
        return advance(self.builder, self.workspace, INDEX(start), BYTE)

    def _memory(self, op: Operation) -> list[Value]:
        if isinstance(op, AnyAlloc):
            return [self.values.get(op.memref) or self.allocate(_bytes_of(op.memref))]
        if isinstance(op, memref.GetGlobalOp):
            if not _is_dense(op.memref):
                raise Error(f"a global must be contiguous, which {op.memref.type} is not")
            return [self.module.address_of_global(self.builder, self.table, op)]
        if isinstance(op, memref.ViewOp):
            shift = [Index.of(op.byte_shift)]
            self._require_inside(op, op.source, shift, _bytes_of(op.result))
            return [self.indices.address(op.source, shift)]
        if isinstance(op, ViewOp):
            return [self._view(op)]
        if isinstance(op, memref.DimOp) and (axis := constant_number(op.index)) is not None:
            strides_of(op.source)
            if 0 <= axis < len(shape := shape_of(op.source)):
                return [INDEX(shape[int(axis)])]
        if isinstance(op, memref.CopyOp):
            self._copy(op.source, self.values[op.destination], strides_of(op.destination))
        elif not isinstance(op, memref.DeallocOp):
            raise Error(f"'{op.name}' cannot be executed natively")
        return []

    def _view(self, op: Operation) -> Value:
        source, shape = op.operands[0], shape_of(op.results[0])
        strides_of(op.results[0])
        first = source_subscripts(op, [Index()] * len(shape))
        last = source_subscripts(op, [Index(extent - 1) for extent in shape])
        if first is None or last is None:
            raise Error("a view needs static sizes and strides to be executed")
        for corner in (first, last) if all(shape) else ():
            self._require_inside(op, source, corner)
        return self.indices.address(source, first)

    def _copy(self, source: SSAValue, target: Value, target_strides: Sequence[int]) -> None:
        element, size = llvm_type(element_of(source)), element_bytes(source)
        axes = list(zip(shape_of(source), strides_of(source), target_strides))

        def copy_axes(depth: int, *pointers: Value) -> list[Value]:
            if depth == len(axes):
                store(
                    self.builder, load(self.builder, pointers[0], element, size), pointers[1], size
                )
                return []
            extent, *strides = axes[depth]

            def body(iv: Value, _: Sequence[Value]) -> list[Value]:
                offsets = (self.builder.mul(iv, INDEX(stride * size)) for stride in strides)
                moved = (advance(self.builder, p, o, BYTE) for p, o in zip(pointers, offsets))
                return copy_axes(depth + 1, *moved)

            return emit_loop(self.builder, (INDEX(0), INDEX(extent), 1), [], body)

        copy_axes(0, self.values[source], target)


def load(builder: Any, address: Value, type_: Any, alignment: int) -> Value:
    return builder.trunc(builder.load(address, align=alignment, typ=stored_type(type_)), type_)


def store(builder: Any, value: Value, address: Value, alignment: int) -> None:
    builder.store(builder.zext(value, stored_type(value.type)), address, align=alignment)


def _is_dense(buffer: SSAValue) -> bool:
    return strides_of(buffer) == row_major_strides(shape_of(buffer))


def _bytes_of(value: SSAValue) -> int:
    """From a buffer's first element to its last."""
    shape = shape_of(value)
    if not is_memref(value) or not all(shape):
        return prod(shape) * element_bytes(value)
    if any(stride < 0 for stride in strides_of(value)):
        raise Error(f"cannot allocate {value.type}: its strides are negative")
    return span_of(value) * element_bytes(value)
