"""`linalg.map`, which xDSL lacks, and `linalg.reduce` with any number of inputs.

A body of one op may be written as that op's name: `linalg.map { arith.addf } ins(...) outs(...)`.
"""

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import DenseArrayBase, TensorType, i64
from xdsl.dialects.linalg import ops
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from convopt.dialects.conv.scalar import append
from convopt.dialects.linalg.syntax import parse_operands, print_operands
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error

_Payload = tuple[Any, dict[str, Attribute]]
"""The class and the properties of the one op in a body."""


def _parse_payload(parser: Parser) -> _Payload | None:
    if not parser.parse_optional_punctuation("{"):
        return None
    name, properties = parser.parse_identifier(), parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    kind = parser.ctx.get_optional_op(name)
    if kind is None or kind.dialect_name() not in ("arith", "math"):
        raise Error(f"the body needs an op of scalars such as arith.addf, not '{name}'")
    return kind, properties


def _end_with(block: Block, payload: _Payload, operands: Sequence[SSAValue]) -> Region:
    kind, properties = payload
    if (count := len(kind.get_irdl_definition().operands)) != len(operands):
        raise Error(f"'{kind.name}' takes {count} operands, but the body has {len(operands)}")
    op = kind.build(operands=operands, result_types=[block.args[-1].type], properties=properties)
    block.add_op(ops.YieldOp(append(block, op)))
    return Region(block)


def _parse_body(parser: Parser) -> Region:
    return parser.parse_region(
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
    )


class _MapOrReduceOp(IRDLOperation):
    """Its operands are the inputs, and then the outputs."""

    values = var_operand_def()
    result = var_result_def(TensorType)
    body = region_def("single_block")

    @property
    def input_count(self) -> int:
        raise NotImplementedError

    @classmethod
    def _create(
        cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue], body: Region, **more: Any
    ) -> Self:
        results = [output.type for output in outputs if isinstance(output.type, TensorType)]
        op = cls.create(operands=[*inputs, *outputs], result_types=results, regions=[body], **more)
        if op.input_count != len(inputs) or not outputs:
            raise Error(f"'{cls.name}' cannot have {len(inputs)} ins and {len(outputs)} outs")
        return op

    def _verify_shapes(self, wanted: Sequence[Sequence[int]]) -> None:
        for operand, shape in zip(self.operands, wanted, strict=True):
            found = shape_of(operand)
            if len(found) != len(shape) or any(0 <= a != b >= 0 for a, b in zip(found, shape)):
                raise Error(f"{operand.type} does not fit the other operands of '{self.name}'")
        if self.body.block.arg_types != tuple(map(element_of, self.operands)):
            raise Error(f"the body of '{self.name}' must take one element of each operand")

    def print(self, printer: Printer) -> None:
        count = self.input_count
        print_operands(printer, self.operands[:count], self.operands[count:])
        if isinstance(self, ReduceOp):
            printer.print_string(f" dimensions = {list(self.dimensions.get_values())}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)


@irdl_op_definition
class MapOp(_MapOrReduceOp):
    name = "linalg.map"

    @property
    def input_count(self) -> int:
        return len(self.operands) - 1

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload = _parse_payload(parser)
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        attributes = parser.parse_optional_attr_dict()
        if payload:
            block = Block(arg_types=map(element_of, (*inputs, *outputs)))
            body = _end_with(block, payload, block.args[:-1])
        else:
            body = _parse_body(parser)
            # Before MLIR 22, the body had no argument for the output.
            if outputs and len(body.block.args) == len(inputs):
                body.block.insert_arg(element_of(outputs[0]), len(inputs))
        return cls._create(inputs, outputs, body, attributes=attributes)

    def verify_(self) -> None:
        self._verify_shapes([shape_of(self.operands[-1])] * len(self.operands))


@irdl_op_definition
class ReduceOp(_MapOrReduceOp):
    name = "linalg.reduce"

    dimensions = prop_def(DenseArrayBase.constr(i64))

    @property
    def input_count(self) -> int:
        return len(self.operands) // 2

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload = _parse_payload(parser)
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        parser.parse_keyword("dimensions")
        parser.parse_punctuation("=")
        axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        attributes = parser.parse_optional_attr_dict()
        if payload:
            block = Block(arg_types=map(element_of, (*inputs, *outputs)))
            body = _end_with(block, payload, block.args[::-1])
        else:
            body = _parse_body(parser)
        properties = {"dimensions": DenseArrayBase.from_list(i64, axes)}
        return cls._create(inputs, outputs, body, properties=properties, attributes=attributes)

    def verify_(self) -> None:
        if len(self.operands) % 2:
            raise Error(f"'{self.name}' needs as many outs as ins")
        whole, axes = shape_of(self.operands[0]), list(self.dimensions.get_values())
        if axes != [axis for axis in range(len(whole)) if axis in axes]:
            raise Error(f"{axes} are not rising dimensions of {self.operands[0].type}")
        kept = [extent for axis, extent in enumerate(whole) if axis not in axes]
        self._verify_shapes([whole] * self.input_count + [kept] * self.input_count)
