"""`linalg.elementwise`: any of the named element-wise ops, with subscripts of its own."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Data, Region
from xdsl.ir.affine import AffineMap
from xdsl.irdl import AttrSizedOperandSegments, irdl_attr_definition, irdl_op_definition, prop_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from convopt.dialects.linalg.named import ELEMENTWISE_INPUTS, compute
from convopt.dialects.linalg.syntax import parse_operands, print_operands
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error


@irdl_attr_definition
class KindAttr(Data[str]):
    name = "linalg.elementwise_kind"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_op_definition
class ElementwiseOp(LinalgStructuredOperation):
    name = "linalg.elementwise"

    kind = prop_def(KindAttr)
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return self.indexing_maps

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        return ArrayAttr([IteratorTypeAttr.parallel()] * len(shape_of(self.outputs[0])))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("kind")
        parser.parse_punctuation("=")
        kind, maps = parser.parse_attribute(), None
        if parser.parse_optional_keyword("indexing_maps"):
            parser.parse_punctuation("=")
            maps = parser.parse_attribute()
        attributes = parser.parse_optional_attr_dict()
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        results = [parser.parse_type()] if parser.parse_optional_punctuation("->") else []
        block = Block(arg_types=map(element_of, (*inputs, *outputs)))
        function = _function_of(kind, inputs, outputs)
        block.add_op(ops.YieldOp(compute(function, block, function.endswith("unsigned"))))
        plain = AffineMapAttr(AffineMap.identity(len(shape_of(outputs[0]))))
        maps = ArrayAttr([plain] * len(block.args)) if maps is None else maps
        return cls.build(
            operands=[inputs, outputs],
            result_types=[results],
            properties={"kind": kind, "indexing_maps": maps},
            attributes=attributes,
            regions=[Region(block)],
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" kind={self.kind} indexing_maps = {self.indexing_maps}")
        printer.print_op_attributes(self.attributes)
        print_operands(printer, self.inputs, self.outputs)
        for result in self.results:
            printer.print_string(f" -> {result.type}")


def _function_of(kind: object, inputs: Sequence[object], outputs: Sequence[object]) -> str:
    function = kind.data.removesuffix("_signed") if isinstance(kind, KindAttr) else ""
    if (count := ELEMENTWISE_INPUTS.get(function.removesuffix("_unsigned"))) is None:
        raise Error(f"{kind} is no kind of linalg.elementwise")
    if (len(inputs), len(outputs)) != (count, 1):
        raise Error(
            f"{function} takes {count} ins and 1 outs, not {len(inputs)} and {len(outputs)}"
        )
    return function
