"""One function of loop IR as one LLVM function.

It takes its arguments, then a place for each result, then the run's table and its own part of the
workspace. It returns 0, or the number of the run-time check that failed.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from xdsl.dialects import func, memref, vector
from xdsl.dialects.builtin import Float16Type
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import LoadOrStore, allocation_of, as_load_or_store
from convopt.analysis.bounds import BoundsProver
from convopt.analysis.calls import callee_of
from convopt.analysis.checks import Check, plan_checks
from convopt.analysis.nesting import free_values, is_defined_in, is_unrolled
from convopt.analysis.ranges import constant_range, late_copies
from convopt.dialects import affine
from convopt.dialects.conv import DotOp
from convopt.dialects.index import Index
from convopt.dialects.layouts import Layout
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of, walk
from convopt.dialects.nominal import is_size
from convopt.dialects.size_attributes import TENSOR_TYPE
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_memref,
    is_vector,
    shape_of,
)
from convopt.dialects.unknown import refusal_of
from convopt.dialects.views import (
    ViewOp,
    has_dense_rows,
    is_dynamic,
    is_static,
    source_subscripts,
)
from convopt.errors import Error, failed_assertion
from convopt.limits import MAX_ELEMENTS
from convopt.runtime.native.arithmetic import emit_arithmetic
from convopt.runtime.native.buffers import (
    bytes_of,
    copy_elements,
    is_dense,
    is_read_across_stores,
    load,
    move_bytes,
    store,
)
from convopt.runtime.native.control import emit_branch, emit_copies_until, emit_loop, emit_while
from convopt.runtime.native.descriptors import Descriptors, raw
from convopt.runtime.native.dot import emit_dot
from convopt.runtime.native.frame import Frame
from convopt.runtime.native.indices import CHECKED_ARITHMETIC, IndexEmitter, advance
from convopt.runtime.native.masked import masked_load, masked_store, wants_mask
from convopt.runtime.native.module import Callee, ModuleEmitter
from convopt.runtime.native.parallel import emit_parallel
from convopt.runtime.native.table import ARENA_TOO_SMALL, Slot, table_entry
from convopt.runtime.native.types import (
    BIT,
    INDEX,
    INT32,
    POINTER,
    Value,
    call_external,
    frozen,
    llvm_type,
)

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
            callee = Callee(emitter.function, emitter.frame.workspace_bytes)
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
        entry = ir.IRBuilder(self.function.append_basic_block("frame"))
        self.builder: Any = ir.IRBuilder(body := self.function.append_basic_block("body"))
        entry.position_before(entry.branch(body))
        self.frame = Frame(entry, self.builder, self.workspace)
        self.values: dict[SSAValue, Value] = {}
        self.indices = IndexEmitter(self.builder, self.values, self._require_in_current)
        self._descriptors = Descriptors(
            self.builder, self.values, self.indices, self._require_in_current
        )
        self._prover = BoundsProver()
        self.checks: Mapping[Operation, Sequence[Check]] = {}
        self._current: Operation | None = None
        self._given: dict[SSAValue, Value] = {}
        """The results of symbolic size, each with the place of the caller's descriptor."""

    def emit_function(self, function: func.FuncOp, is_entry: bool) -> None:
        if len(function.body.blocks) != 1:
            raise Error("a function with several blocks cannot be executed", function)
        if not is_entry and any(isinstance(op, func.CallOp) for op in walk(function)):
            self.frame.spare_the_stack()  # So the stack does not grow with each call.
        elements = (element_of(value) for op in walk(function) for value in op.results)
        self.module.uses_halves |= Float16Type in map(type, elements)
        block = function.body.block
        self.checks = plan_checks(function, self._prover, self.module.is_proved)
        assert block.last_op is not None
        self.values.update(zip(block.args, self.parameters))
        for size in filter(is_size, block.args):
            surplus = self.builder.sub(self.values[size], INDEX(1))
            fits = self.builder.icmp_unsigned("<", surplus, INDEX(MAX_ELEMENTS))
            self._require(fits, "a size must be from 1 to 2^48", function)
        places = list(zip(block.last_op.operands, self.parameters[len(block.args) :]))
        for value, place in places:
            is_new = allocation_of(value) is not None
            if is_new and value not in self.values and is_dense(value):
                self.values[value] = place
            elif is_entry and is_dynamic(value) and TENSOR_TYPE in function.attributes:
                if not is_new or self._given.setdefault(value, place) is not place:
                    raise Error(
                        "a result of symbolic size needs an allocation of its own", function
                    )
            elif is_memref(value) and not is_entry and (is_static(value) or not is_new):
                raise Error("a called function can return only memrefs that it allocates", function)
        results = self.emit_block(block, self.frame.entry.block)
        self._current, local = block.last_op, len(self._descriptors.owned)
        for (value, place), computed in zip(places, results):
            if not is_memref(value):
                store(self.builder, computed, place, element_bytes(value))
            elif computed is not place and value not in self._given:
                self._return_copy(value, place)
        del self._descriptors.owned[local:]  # The caller frees the results.
        self._leave(INT32(0))

    def _return_copy(self, value: SSAValue, place: Value) -> None:
        """If the type has a `?`, the place is for a descriptor, and otherwise for the elements."""
        descriptors = self._descriptors
        if is_static(value):
            return self._copy(value, place, Layout.row_major(shape_of(value)))
        layout = Layout.row_major(descriptors.layout(value).sizes)
        self._copy(value, address := descriptors.allocate(value, layout), layout)
        self.builder.store(descriptors.make(value, address, layout), place)

    def _leave(self, status: Value) -> None:
        self._descriptors.free()
        self.builder.ret(status)

    def emit_block(self, block: Block, entered_from: Any) -> list[Value]:
        """Returns what the block yields. Its buffers end with it.

        Indices that do not vary in it are computed in the LLVM block `entered_from`.
        """
        top, owned = self.frame.top, len(self._descriptors.owned)
        *statements, terminator = block.ops
        with self.indices.nested(block, entered_from):
            for op in statements:
                try:
                    self._current = op
                    for check in self.checks.get(op, ()):
                        self._check(check)
                    self.values.update(zip(op.results, self._emit(op)))
                except Error as error:
                    raise Error(error.message, error.location or op, error.notes) from None
        self.frame.top = top
        if not isinstance(terminator, func.ReturnOp):
            if any(map(is_memref, terminator.operands)):
                message = "a loop or a condition that yields a memref cannot run natively"
                raise Error(message, terminator)
            self._descriptors.free(owned)
            del self._descriptors.owned[owned:]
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
        computed = emit_arithmetic(
            self.builder, op, operands, self._require_in_current, self.module.target
        )
        return self._settled(op.results[0], computed)

    def _settled(self, value: SSAValue, computed: Value) -> Value:
        """An index from unset memory or an undefined shift must be one number to be checked."""
        return frozen(self.builder, computed) if value.type == affine.INDEX else computed

    def _require_in_current(self, condition: Value, message: str) -> None:
        assert self._current is not None
        self._require(condition, message, self._current)

    def _require(self, condition: Value, message: str, op: Operation) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self._leave(INT32(self.module.add_failure(message, op)))

    def leave_on_failure(self, status: Value, failures_before: int = 0) -> None:
        with self.builder.if_then(self.builder.icmp_signed("!=", status, INT32(0)), likely=False):
            self._leave(self.builder.add(status, INT32(failures_before)))

    def _require_inside(
        self, op: Operation, view: SSAValue, subscripts: Sequence[Index], lanes: int = 1
    ) -> None:
        """What cannot be proved to stay inside `view` is checked when it runs."""
        extents = list(shape_of(view))
        if lanes > 1:
            extents[-1] = max(0, extents[-1] - lanes + 1)
        for axis, (index, extent) in enumerate(zip(subscripts, extents)):
            if not self._prover.is_within(op, index, extent):
                self._check(Check(op, view, axis, index, Index(extent)))

    def _check(self, check: Check) -> None:
        builder, op, view = self.builder, check.op, check.view
        if check.failing is None:
            index, limit = self.indices.value(check.index), self.indices.value(check.limit)
            is_safe = builder.and_(
                builder.icmp_signed(">=", index, INDEX(0)), builder.icmp_signed("<", index, limit)
            )
        else:
            is_safe = builder.not_(reduce(builder.or_, map(self._holds, check.failing)))
        message = f"'{op.name}' goes out of bounds along axis {check.axis} of %{name_of(view)}"
        self._require(is_safe, f"{message}, a {view.type}", op)

    def _holds(self, conditions: Sequence[affine.Condition]) -> Value:
        tests = [
            self.builder.icmp_signed(
                "==" if c.equality else ">=", self.indices.exact(c.index), INDEX(0)
            )
            for c in conditions
        ]
        return reduce(self.builder.and_, tests, BIT(1))

    def _load_or_store(self, op: Operation, access: LoadOrStore) -> list[Value]:
        view, value, type_ = access.view, access.value, llvm_type(access.value.type)
        if is_vector(value) and not has_dense_rows(view):
            raise Error(f"vectors can be moved only along a last axis of stride 1, not {view.type}")
        address = self.indices.address(view, access.subscripts)
        # A mask would keep a small buffer out of registers.
        is_masked = wants_mask(type_, self.module.target) and (
            allocation_of(view) is None or is_dynamic(view) or bytes_of(view) > _MAX_REGISTER_BUFFER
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
        inside = [check for op in list(walk(loop))[1:] for check in self.checks.get(op, ())]
        checked = (v for check in inside for v in check.values if not is_defined_in(v, loop))
        outside = {value: self.values[value] for value in (*free_values(loop), *checked)}
        captured = {v: known for v, known in outside.items() if not isinstance(known, ir.Constant)}
        types = [*(known.type for known in captured.values()), INDEX, INDEX]
        body = FunctionEmitter(self.module, f"loop.{name_of(loop)}", types, is_task=True)
        body.checks = self.checks
        body.values.update(outside | dict(zip(captured, body.parameters)))
        body.emit_iterations(loop, *body.parameters[-2:])
        body.builder.ret(INT32(0))
        self.module.is_parallel = True
        self.module.private_bytes = max(self.module.private_bytes, body.frame.workspace_bytes)
        bounds, values = (lower, upper, loop.stride), list(captured.values())
        status = emit_parallel(
            self.builder, self.table, bounds, body.function, values, self.frame.stack_slot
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
        if not is_unrolled(loop) or constant_range(loop):
            return emit_loop(self.builder, (lower, upper, loop.stride), inits, body, unroll)
        if not (copies := late_copies(loop)):
            return emit_loop(self.builder, (lower, upper, loop.stride), inits, body)
        # LLVM makes all the copies that might be needed, so the tile stays in registers.
        end = INDEX(loop.lower[0].constant + copies * loop.stride)
        emit_copies_until(self.builder, (lower, end, loop.stride), upper, body)
        return []

    def _while(self, op: Operation) -> list[Value]:
        before = self.builder.block

        def emit(block: Block, arguments: Sequence[Value]) -> list[Value]:
            self.values.update(zip(block.args, arguments))
            return self.emit_block(block, before)

        test, body = (partial(emit, region.block) for region in op.regions)
        return emit_while(self.builder, [self.values[value] for value in op.operands], test, body)

    def _branch(self, op: affine.IfOp) -> list[Value]:
        holds, before = self._holds(op.conditions), self.builder.block
        branches = [
            lambda region=region: self.emit_block(region.block, before) if region.blocks else []
            for region in op.regions
        ]
        return emit_branch(self.builder, holds, branches)

    def _call(self, op: func.CallOp) -> list[Value]:
        callee = emit_callee(self.module, callee_of(op, self.module.functions), self._is_task)
        places = [
            self.frame.stack_slot(llvm_type(r.type))
            if is_dynamic(r)
            else self.frame.allocate(bytes_of(r))
            for r in op.results
        ]
        arguments = [*(self.values[value] for value in op.operands), *places]
        top = self.frame.top
        workspace = self.frame.reserve(callee.workspace_bytes)
        self.frame.top = top
        status = self.builder.call(callee.function, [*arguments, self.table, workspace])
        self.leave_on_failure(status, callee.failures_before)
        self.module.after_call(self.builder, self.table, op)
        return list(map(self._returned, op.results, places))

    def _returned(self, result: SSAValue, place: Value) -> Value:
        if is_static(result):
            return place
        value = load(self.builder, place, llvm_type(result.type), 1)
        if is_memref(result):
            self._descriptors.owned.append(self.builder.extract_value(value, 0))
        return value

    def _memory(self, op: Operation) -> list[Value]:
        descriptors = self._descriptors
        if isinstance(op, AnyAlloc) and not is_static(op.memref):
            layout = descriptors.rules.of_allocation(op)
            if op.memref in self._given:
                address = descriptors.given(op.memref, self._given[op.memref], layout)
            elif op is self.module.arena:
                address = self._arena(raw(layout.sizes[0]))
            else:
                address = descriptors.allocate(op.memref, layout)
            return [descriptors.make(op.memref, address, layout)]
        if isinstance(op, AnyAlloc):
            place = self.frame.reserve if is_read_across_stores(op.memref) else self.frame.allocate
            return [self.values.get(op.memref) or place(bytes_of(op.memref))]
        if isinstance(op, memref.GetGlobalOp):
            if not is_dense(op.memref):
                raise Error(f"a global must be contiguous, which {op.memref.type} is not")
            return [self.module.address_of_global(self.builder, self.table, op)]
        if isinstance(op, memref.ViewOp):
            if is_dynamic(op.source) or is_dynamic(op.result):
                return [descriptors.view_of_bytes(op)]
            shift = [Index.of(op.byte_shift)]
            self._require_inside(op, op.source, shift, bytes_of(op.result))
            return [self.indices.address(op.source, shift)]
        if isinstance(op, ViewOp):
            is_plain = is_static(op.operands[0]) and is_static(op.results[0])
            return [self._view(op) if is_plain else descriptors.view(op)]
        if isinstance(op, memref.ReinterpretCastOp):
            return [descriptors.view(op)]
        if isinstance(op, memref.DimOp):
            return [self._dimension(op)]
        if isinstance(op, memref.CopyOp):
            target = descriptors.layout(op.destination)
            if not (is_static(op.source) and is_static(op.destination)):
                descriptors.rules.require_same_sizes(descriptors.layout(op.source), target)
            start = self.indices.start_of(op.destination)
            self._copy(op.source, start, target, is_dense(op.destination))
        elif not isinstance(op, memref.DeallocOp):
            raise Error(f"'{op.name}' cannot be executed natively")
        return []

    def _arena(self, size: Value) -> Value:
        builder = self.builder
        record = table_entry(builder, self.table, len(Slot) + len(self.parameters))
        room = advance(builder, record, INDEX(1), INDEX)
        with builder.if_then(builder.icmp_signed(">", size, builder.load(room, typ=INDEX))):
            builder.store(size, room)
            self._leave(INT32(ARENA_TOO_SMALL))
        return builder.load(record, typ=POINTER)

    def _dimension(self, op: memref.DimOp) -> Value:
        builder, axis = self.builder, self.values[op.index]
        sizes, found = self._descriptors.layout(op.source).sizes, INDEX(0)
        exists = builder.icmp_unsigned("<", axis, INDEX(len(sizes)))
        self._require(exists, f"{op.source.type} has no such dimension", op)
        for number, size in enumerate(sizes):
            found = builder.select(builder.icmp_signed("==", axis, INDEX(number)), raw(size), found)
        return found

    def _view(self, op: Operation) -> Value:
        source, shape = op.operands[0], shape_of(op.results[0])
        first = source_subscripts(op, [Index()] * len(shape))
        last = source_subscripts(op, [Index(extent - 1) for extent in shape])
        if first is None or last is None:
            raise Error("a view needs static sizes and strides to be executed")
        for corner in (first, last) if all(shape) else ():
            self._require_inside(op, source, corner)
        return self.indices.address(source, first)

    def _copy(self, source: SSAValue, target: Value, layout: Layout, to_dense: bool = True) -> None:
        start = self.indices.start_of(source)
        if to_dense and is_dense(source):
            move_bytes(self.builder, start, target, bytes_of(source))
        else:
            layouts = self._descriptors.layout(source), layout
            copy_elements(self.builder, source, (start, target), layouts)
