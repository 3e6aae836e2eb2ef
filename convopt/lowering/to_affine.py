"""`convert-conv-to-affine`: from kernels on tensors to functions of plain loops on memrefs."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.accesses import allocation_of
from convopt.analysis.calls import callee_of, functions_of
from convopt.dialects.constants import constant_elements
from convopt.dialects.conv import ConcatOp, ConvolutionOp, KernelOp, WindowOp
from convopt.dialects.memref import CopyOp, GlobalOp
from convopt.dialects.names import fresh_name, settle_names, walk
from convopt.dialects.size_attributes import TENSOR_TYPE, symbols_of
from convopt.dialects.types import element_of, shape_of, without_sizes
from convopt.dialects.unknown import refusal_of
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.ir.editing import emit, insert_before, replace
from convopt.lowering.fuse_kernels import ConvFuseKernels
from convopt.lowering.gradients import ConvExpandGradients
from convopt.lowering.kernels import function_of, structure_of
from convopt.lowering.labels import call_attributes
from convopt.lowering.placement import Placement
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.lowering.size_values import CallerSizes
from convopt.sizes import is_symbolic


def _is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def _in_memory(type_: Attribute) -> Attribute:
    is_tensor = isinstance(type_, TensorType)
    return MemRefType(element_of(type_), without_sizes(shape_of(type_))) if is_tensor else type_


def _is_boundary(op: Operation) -> bool:
    """Whether `op` only passes between a tensor and its buffer, which are one value from now on."""
    promise = {"bufferization.to_buffer": "read_only", "bufferization.to_tensor": "restrict"}
    if promise.get(op.name) not in op.properties:
        return False
    return _in_memory(op.operands[0].type) == _in_memory(op.results[0].type)


class _Converter:
    def __init__(self, module: ModuleOp) -> None:
        names = (op.properties.get("sym_name") for op in module.ops)
        self._symbols = {name.data for name in names if isinstance(name, StringAttr)}
        self._given = functions_of(module)
        self._functions: dict[Hashable, tuple[func.FuncOp, list[int]]] = {}

    def _symbol(self, wanted: str) -> str:
        plain = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")
        self._symbols.add(name := fresh_name(plain or "kernel", self._symbols))
        return name

    def convert(self, function: func.FuncOp) -> None:
        block = function.body.blocks[0]
        _require_convertible(function, self._given)
        end = block.last_op
        assert end is not None
        returned = [position for position, value in enumerate(end.operands) if _is_tensor(value)]
        shapes = {argument: shape_of(argument) for argument in filter(_is_tensor, block.args)}
        if symbols_of(function):
            function.attributes[TENSOR_TYPE] = function.function_type
        placement = Placement(block, sizes := CallerSizes(function))
        for argument in block.args:
            argument._type = _in_memory(argument.type)
        sizes.read_arguments(shapes)
        for op in list(block.ops):
            if isinstance(op, KernelOp):
                outputs = [placement.buffer_for(value, op) for value in op.results]
                self._call(op, outputs, function, sizes)
            elif isinstance(op, ConcatOp | WindowOp):
                replace(op, [placement.buffer_for(op.result, op)])
            elif isinstance(op, arith.ConstantOp) and _is_tensor(op.result):
                self._make_global(op, function)
            elif _is_boundary(op):
                replace(op, op.operands)
            elif isinstance(op, func.CallOp):
                for result in op.results:
                    if is_symbolic(*shape_of(result)):
                        raise Error("the result of a call cannot have a symbolic size", op)
                    result._type = _in_memory(result.type)
        for position in returned:
            value = end.operands[position]
            if not allocation_of(value) or value in end.operands[:position]:
                copy = sizes.allocate(end, "result", sizes.layout(value).sizes, element_of(value))
                insert_before(end, CopyOp(value, copy))
                end.operands[position] = copy
        unreturned = (buffer for buffer in placement.allocated if buffer not in end.operands)
        insert_before(end, *map(memref.DeallocOp.get, unreturned))
        sizes.finish()
        function.update_function_type()
        settle_names(function)

    def _call(
        self, kernel: KernelOp, outputs: Sequence[SSAValue], caller: func.FuncOp, sizes: CallerSizes
    ) -> None:
        arguments = [*kernel.operands, *outputs]
        types = [argument.type for argument in arguments]
        layouts = list(map(sizes.layouts.get, arguments))
        symbolic = (
            layout for layout in layouts if layout and is_symbolic(*layout.sizes, *layout.strides)
        )
        if (key := (structure_of(kernel), *types, *map(repr, symbolic))) not in self._functions:
            symbol = self._symbol(kernel.layer.data)
            self._functions[key] = function_of(kernel, symbol, types, layouts)
            insert_before(caller, self._functions[key][0])
        callee, needed = self._functions[key]
        values = [sizes.value(size, kernel) for size in needed]
        call = func.CallOp(callee.sym_name.data, [*kernel.operands, *values, *outputs], [])
        call.attributes |= call_attributes(kernel)
        insert_before(kernel, call)
        replace(kernel, outputs)

    def _make_global(self, op: arith.ConstantOp, function: func.FuncOp) -> None:
        elements = constant_elements(op.result)
        assert elements is not None
        name = self._symbol(op.result.name_hint or "constant")
        insert_before(function, GlobalOp.of_constant(name, elements))
        reference = emit(op, memref.GetGlobalOp(name, _in_memory(op.result.type)))
        reference.name_hint = op.result.name_hint
        replace(op, [reference])


def _require_convertible(function: func.FuncOp, functions: Mapping[str, func.FuncOp]) -> None:
    for argument in filter(_is_tensor, function.args):
        if DYNAMIC_INDEX in shape_of(argument):
            raise Error(f"a tensor needs a static shape, which {argument.type} lacks", function)
    for op in walk(function):
        has_tensors = any(map(_is_tensor, (*op.operands, *op.results)))
        if not has_tensors or isinstance(op.parent_op(), KernelOp):
            continue
        if op.parent is not function.body.blocks[0]:
            raise Error("tensors can be used only at the top level of a function", op)
        if isinstance(op, func.CallOp):
            callee_of(op, functions)  # One with no body would go on taking tensors.
        known = KernelOp | ConcatOp | WindowOp | arith.ConstantOp | func.CallOp | func.ReturnOp
        if not isinstance(op, known) and not _is_boundary(op):
            is_upstream = op.dialect_name() in ("linalg", "tensor")
            hint = "; run convert-linalg-to-conv first" if is_upstream else ""
            raise refusal_of(op, "{} on tensors cannot be turned into loops" + hint)


@dataclass(frozen=True)
class ConvertConvToAffine(ModulePass):
    """Make each kernel a function of plain loops. A convolution with no algorithm is direct."""

    name = "convert-conv-to-affine"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ConvExpandGradients().apply(ctx, op)
        if any(isinstance(inner, ConvolutionOp) for inner in walk(op)):
            ConvSelectAlgorithm("direct").apply(ctx, op)
        ConvFuseKernels().apply(ctx, op)
        for function in filter(symbols_of, functions_of(op).values()):
            verify(function)  # The back end will rely on the bounds that this proves.
        converter = _Converter(op)
        for function in functions_of(op).values():
            values = (value for inner in walk(function) for value in inner.results)
            if any(map(_is_tensor, (*function.args, *values))):
                converter.convert(function)
