"""`convert-conv-to-affine`: from stage ops on tensors to kernels of plain loops on memrefs."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.accesses import allocation_of
from convopt.analysis.calls import ALGORITHM, FLOPS, LAYER, SCHEDULE, functions_of
from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements
from convopt.dialects.conv import ContractOp, ConvolutionOp, ReduceOp, StageOp
from convopt.dialects.memref import CopyOp, GlobalOp, allocate
from convopt.dialects.names import fresh_name, name_of, set_argument_names, settle_names, walk
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.lowering.fold import fold_constants
from convopt.lowering.nests import NestWriter
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.passes.loops.editing import emit, erase, insert_after, insert_before, replace


def _is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def _in_memory(type_: Attribute) -> Attribute:
    return (
        MemRefType(element_of(type_), shape_of(type_)) if isinstance(type_, TensorType) else type_
    )


def _group_stages(block: Block) -> list[list[StageOp]]:
    """The stages of each kernel. Only the last one's result is used outside the kernel."""
    kernel_of: dict[Operation, list[StageOp]] = {}
    kernels: list[list[StageOp]] = []
    for op in reversed(block.ops):
        if not isinstance(op, StageOp):
            continue
        readers = users(op.result)
        kernel = kernel_of.get(readers[0]) if len(readers) == 1 else None
        if kernel is None or not _belongs(op, kernel):
            kernels.insert(0, kernel := [])
        kernel.insert(0, op)
        kernel_of[op] = kernel
    return kernels


def _belongs(op: StageOp, kernel: Sequence[StageOp]) -> bool:
    """A kernel is one layer, with at most one sum."""
    sums = sum(isinstance(stage, ContractOp | ReduceOp) for stage in (op, *kernel))
    is_same_layer = op.attributes.get(LAYER) == kernel[-1].attributes.get(LAYER)
    return is_same_layer and ALGORITHM not in op.attributes and sums <= 1


def _structure(stages: Sequence[StageOp], inputs: Sequence[SSAValue]) -> Hashable:
    """Equal for kernels that differ only in their names and arguments."""
    numbers = {value: number for number, value in enumerate(inputs)}
    description: list[Hashable] = [*(value.type for value in inputs), _algorithm(stages)]
    for op in (op for stage in stages for op in walk(stage)):
        for value in (*op.results, *(arg for region in op.regions for arg in region.block.args)):
            numbers[value] = len(numbers)
        settings = [f"{key}={value}" for key, value in op.properties.items()]
        description.append((op.name, *settings, *op.result_types, *map(numbers.get, op.operands)))
    return tuple(description)


def _algorithm(stages: Sequence[StageOp]) -> str:
    if isinstance(given := stages[-1].attributes.get(ALGORITHM), StringAttr):
        return given.data
    main = next((op for op in stages if isinstance(op, ContractOp | ReduceOp)), stages[-1])
    return main.name.removeprefix("conv.")


def _build_kernel(name: str, stages: Sequence[StageOp], inputs: Sequence[SSAValue]) -> func.FuncOp:
    outside = [*inputs, stages[-1].result]
    block = Block([end := func.ReturnOp()], arg_types=[_in_memory(v.type) for v in outside])
    kernel = func.FuncOp(name, (block.arg_types, ()), Region(block), "private")
    kernel.location = stages[-1].location
    kernel.attributes |= {ALGORITHM: StringAttr(_algorithm(stages)), SCHEDULE: StringAttr("")}
    taken = {"out", *(loop for stage in stages for loop in stage.loops)}

    def unique(value: SSAValue) -> str:
        wanted = name_of(value)
        taken.add(name := fresh_name("input" if wanted.isdigit() else wanted, taken))
        return name

    set_argument_names(kernel, [*map(unique, inputs), "out"])
    values: dict[SSAValue, SSAValue] = dict(zip(outside, block.args))
    for result in (stage.result for stage in stages[:-1]):
        scratch = allocate(unique(result), shape_of(result), element_of(result), on_stack=True)
        values[result] = emit(end, scratch)
    main = next((op for op in stages if isinstance(op, ContractOp | ReduceOp)), stages[-1])
    writer = NestWriter(block, values)
    for stage in stages:
        writer.lower(stage, has_plain_names=stage is main)
    settle_names(kernel)
    return kernel


class _Converter:
    def __init__(self, module: ModuleOp) -> None:
        self._symbols = {
            name.data
            for op in module.ops
            if isinstance(name := op.properties.get("sym_name"), StringAttr)
        }
        self._kernels: dict[Hashable, func.FuncOp] = {}

    def _symbol(self, wanted: str) -> str:
        self._symbols.add(name := fresh_name(wanted, self._symbols))
        return name

    def convert(self, function: func.FuncOp) -> None:
        block = function.body.blocks[0]
        for op in reversed(list(block.ops)):
            is_pure = isinstance(op, StageOp) or op.name in ("arith.constant", "tensor.empty")
            if is_pure and _is_tensor(op.results[0]) and op.results[0].first_use is None:
                erase(op)
        fold_constants(block)
        _require_convertible(function)
        end = block.last_op
        assert end is not None
        returned = [position for position, value in enumerate(end.operands) if _is_tensor(value)]
        allocated = [self._call_kernel(stages, function) for stages in _group_stages(block)]
        for op in list(block.ops):
            if isinstance(op, arith.ConstantOp) and _is_tensor(op.result):
                self._make_global(op, function)
            for result in list(op.results) if isinstance(op, func.CallOp) else ():
                result._type = _in_memory(result.type)
        for argument in block.args:
            argument._type = _in_memory(argument.type)
        for position in returned:
            value = end.operands[position]
            if not allocation_of(value) or value in end.operands[:position]:
                copy = emit(end, allocate("result", shape_of(value), element_of(value)))
                insert_before(end, CopyOp(value, copy))
                end.operands[position] = copy
        order = {op: place for place, op in enumerate(block.ops)}
        for buffer in allocated:
            if (last := max(users(buffer), key=order.__getitem__)) is not end:
                insert_after(last, memref.DeallocOp.get(buffer))
        function.update_function_type()
        settle_names(function)

    def _call_kernel(self, stages: Sequence[StageOp], caller: func.FuncOp) -> SSAValue:
        last, own = stages[-1], {stage.result for stage in stages}
        inputs = list(dict.fromkeys(v for op in stages for v in op.operands if v not in own))
        given = last.attributes.get(LAYER)
        name = (
            given.data
            if isinstance(given, StringAttr)
            else last.result.name_hint or _algorithm(stages)
        )
        if (structure := _structure(stages, inputs)) not in self._kernels:
            symbol = self._symbol(re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "kernel")
            self._kernels[structure] = _build_kernel(symbol, stages, inputs)
            insert_before(caller, self._kernels[structure])
        shape, element = shape_of(last.result), element_of(last.result)
        output = emit(last, allocate(last.result.name_hint or "result", shape, element))
        call = func.CallOp(self._kernels[structure].sym_name.data, [*inputs, output], [])
        call.attributes[LAYER] = StringAttr(name)
        if FLOPS in last.attributes:
            call.attributes[FLOPS] = last.attributes[FLOPS]
        insert_before(last, call)
        replace(last, [output])
        for stage in reversed(stages[:-1]):
            erase(stage)
        return output

    def _make_global(self, op: arith.ConstantOp, function: func.FuncOp) -> None:
        elements = constant_elements(op.result)
        assert elements is not None
        name = self._symbol(op.result.name_hint or "constant")
        insert_before(function, GlobalOp.of_constant(name, elements))
        reference = emit(op, memref.GetGlobalOp(name, _in_memory(op.result.type)))
        reference.name_hint = op.result.name_hint
        replace(op, [reference])


def _require_convertible(function: func.FuncOp) -> None:
    for op in walk(function):
        tensors = [value for value in (*op.operands, *op.results) if _is_tensor(value)]
        if not tensors:
            continue
        if op.parent is not function.body.blocks[0]:
            raise Error("tensors can be used only at the top level of a function", op)
        if not isinstance(op, StageOp | arith.ConstantOp | func.CallOp | func.ReturnOp):
            is_upstream = op.dialect_name() in ("linalg", "tensor")
            hint = "; run convert-linalg-to-conv first" if is_upstream else ""
            raise Error(f"'{op.name}' on tensors cannot be turned into loops{hint}", op)


@dataclass(frozen=True)
class ConvertConvToAffine(ModulePass):
    """Turn each layer into a function of plain loops. A convolution with no algorithm is direct."""

    name = "convert-conv-to-affine"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(inner, ConvolutionOp) for inner in walk(op)):
            ConvSelectAlgorithm("direct").apply(ctx, op)
        converter = _Converter(op)
        for function in functions_of(op).values():
            values = (value for inner in walk(function) for value in inner.results)
            if any(map(_is_tensor, (*function.args, *values))):
                converter.convert(function)
