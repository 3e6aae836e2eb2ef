"""From `ui8`, `si8` and their like to the signless integers that `arith` computes on.

Each type keeps its bits. Signless integers count as signed in `conv` ops, so an op that extends or
compares unsigned ones first gets stages that do that explicitly.
"""

from collections.abc import Callable
from typing import Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    ArrayAttr,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    StringAttr,
    UnrealizedConversionCastOp,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, ParametrizedAttribute, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from convopt.analysis.calls import UNSIGNED_INPUTS, UNSIGNED_OUTPUTS, functions_of, port_names
from convopt.dialects.constants import number_attr, number_op
from convopt.dialects.conv import ContractOp, ConvolutionOp, ElementwiseOp, ReduceOp, WindowOp
from convopt.dialects.conv.scalar import YieldOp, append, convert, identity_of
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import (
    dtype_of,
    element_bytes,
    element_of,
    has_signedness,
    is_float,
    is_unsigned,
    shape_of,
    signless,
    tensor_of,
)


def uses_signedness(module: ModuleOp) -> bool:
    return any(has_signedness(value) for op in walk(module) for value in _defined_by(op))


def make_signless(module: ModuleOp) -> None:
    """Callers still pass and get unsigned arrays: attributes of each function name them."""
    if not uses_signedness(module):
        return
    for function in functions_of(module).values():
        _name_unsigned_ports(function)
    for op in list(walk(module)):
        _spell_out_unsigned(op)
    for op in walk(module):
        for value in _defined_by(op):
            value._type = _without_signedness(value.type)
        op.properties.update({k: _without_signedness(a) for k, a in op.properties.items()})
    for op in list(walk(module)):
        if isinstance(op, UnrealizedConversionCastOp) and op.operand_types == op.result_types:
            Rewriter.replace_op(op, [], op.operands)


def _defined_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(a for r in op.regions for block in r.blocks for a in block.args)]


def _without_signedness(attribute: Any) -> Any:
    if isinstance(attribute, IntegerType):
        return signless(attribute)
    if isinstance(attribute, IntegerAttr):
        return number_attr(attribute.value.data, signless(attribute.type))
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr(map(_without_signedness, attribute))
    if isinstance(attribute, ParametrizedAttribute):
        return attribute.new([_without_signedness(part) for part in attribute.parameters])
    return attribute


def _name_unsigned_ports(function: FuncOp) -> None:
    types = function.function_type.inputs, function.function_type.outputs
    for key, names, side in zip((UNSIGNED_INPUTS, UNSIGNED_OUTPUTS), port_names(function), types):
        unsigned = [
            StringAttr(name)
            for name, type_ in zip(names, side)
            if is_unsigned(type_) and dtype_of(type_) != "bool"
        ]
        if unsigned and isinstance(
            listed := function.attributes.get(key, ArrayAttr([])), ArrayAttr
        ):
            function.attributes[key] = ArrayAttr(dict.fromkeys([*listed, *unsigned]))


def _spell_out_unsigned(op: Operation) -> None:
    if isinstance(op, ConvolutionOp):
        _extend(op, 0, op.accumulator, "pad_value")
        _extend(op, 1, op.accumulator)
    elif isinstance(op, ContractOp):
        if op.unsigned is None:
            _extend(op, 0, element_of(op.result), "fill")
        _extend(op, 1, element_of(op.result))
        if op.is_indirect:
            _extend(op, 2, IntegerType(64))
    elif isinstance(op, WindowOp) and is_unsigned(op.operands[0]):
        _convert_operand(op, 0, element_of(op.result))
    elif isinstance(op, ReduceOp):
        _extend(op, 0, element_of(op.result))
        if is_unsigned(op.result) and op.kind.data in ("max", "min"):
            _compare_as_signed(op)


def _extend(op: Operation, position: int, total: Attribute, padding: str = "") -> None:
    """Give an unsigned operand a signed type that holds its values, as far as `total` needs them.

    `padding` names the property that holds an element of that operand.
    """
    if not is_unsigned(operand := op.operands[position]):
        return
    doubled = 2 * element_bytes(operand)
    is_enough = not is_float(total) and doubled < element_bytes(total)
    element = IntegerType(8 * doubled) if is_enough else signless(total)
    _convert_operand(op, position, element)
    if number := cast(Any, op.properties.get(padding)):
        fitted = number.value.data
        if isinstance(element, IntegerType):
            fitted %= 1 << element.bitwidth
        op.properties[padding] = number_attr(fitted, element)


def _convert_operand(op: Operation, position: int, to: Attribute) -> None:
    if signless(element_of(operand := op.operands[position])) != signless(to):
        stage = _mapped(operand, lambda block, x: convert(block, x, to), InsertPoint.before(op))
        op.operands[position] = stage.result


def _compare_as_signed(op: ReduceOp) -> None:
    """Flipping the top bit turns the order of unsigned numbers into that of signed ones."""
    element = signless(element_of(op.result))

    def flipped(block: Block, value: SSAValue) -> SSAValue:
        top_bit = append(block, number_op(identity_of("max", element), element))
        return append(block, arith.XOrIOp(convert(block, value, element), top_bit))

    op.operands[0] = _mapped(op.operands[0], flipped, InsertPoint.before(op)).result
    back = _mapped(op.result, flipped, InsertPoint.after(op))
    back.result._type = op.result.type
    op.result.replace_uses_with_if(back.result, lambda use: use.operation is not back)


def _mapped(
    tensor: SSAValue, formula: Callable[[Block, SSAValue], SSAValue], place: InsertPoint
) -> ElementwiseOp:
    loops = {f"d{axis}": extent for axis, extent in enumerate(shape_of(tensor))}
    block = Block(arg_types=[element_of(tensor)])
    block.add_op(YieldOp(value := formula(block, block.args[0])))
    read, result = Read(tensor, list(map(Index.of, loops))), tensor_of(value.type, loops.values())
    Rewriter.insert_op(stage := ElementwiseOp.get([read], loops, Region(block), result), place)
    return stage
