"""The `memref` dialect, with upstream MLIR's syntax for the ops that xDSL prints generically."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    StridedLayoutAttr,
    StringAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.cast_syntax import CastSyntax, parse_conversion, print_conversion
from convopt.dialects.names import set_name
from convopt.dialects.types import element_of, shape_of

AnyAlloc = memref.AllocOp | memref.AllocaOp


def allocate(
    name: str,
    shape: Any,
    element: Attribute,
    on_stack: bool = False,
    sizes: Sequence[SSAValue] = (),
) -> Operation:
    """`sizes` has a value for each `?` of the shape."""
    op = (memref.AllocaOp if on_stack else memref.AllocOp).build(
        operands=[sizes, []], result_types=[MemRefType(element, shape)]
    )
    set_name(op, name)
    return op


def collapsed(source: SSAValue, groups: Sequence[Sequence[int]], name: str) -> Operation:
    """A view of a memref in which each group of axes is one. They must follow on in memory."""
    extents = ([shape_of(source)[axis] for axis in group] for group in groups)
    shape = [DYNAMIC_INDEX if DYNAMIC_INDEX in sizes else prod(sizes) for sizes in extents]
    if isinstance(layout := cast(Any, source.type).layout, StridedLayoutAttr):
        strides = (layout.strides.data[group[-1]] for group in groups)
        layout = StridedLayoutAttr(ArrayAttr(strides), layout.offset)
    op = memref.CollapseShapeOp.create(
        operands=[source],
        result_types=[MemRefType(element_of(source), shape, layout)],
        properties={"reassociation": _reassociation(groups)},
    )
    set_name(op, name)
    return op


def expanded(source: SSAValue, shape: Sequence[int], sizes: Sequence[SSAValue] = ()) -> Operation:
    """A view of that shape of a contiguous memref with one axis."""
    return memref.ExpandShapeOp.create(
        operands=[source, *sizes],
        result_types=[MemRefType(element_of(source), shape)],
        properties={
            "reassociation": _reassociation([range(len(shape))]),
            "static_output_shape": DenseArrayBase.from_list(i64, shape),
        },
    )


def _reassociation(groups: Sequence[Sequence[int]]) -> Attribute:
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in group) for group in groups)


class CopyOp(memref.CopyOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        target = parser.parse_unresolved_operand()
        attributes, *types = parse_conversion(parser)
        operands = parser.resolve_operands([source, target], types, parser.pos)
        return cls.create(operands=operands, attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_conversion(printer, self)


class CastOp(CastSyntax, memref.CastOp):
    pass


class GlobalOp(memref.GlobalOp):
    @classmethod
    def of_constant(cls, name: str, elements: DenseIntOrFPElementsAttr[Any]) -> Self:
        return cls.create(
            properties={
                "sym_name": StringAttr(name),
                "sym_visibility": StringAttr("private"),
                "type": MemRefType(element_of(elements.type), shape_of(elements.type)),
                "initial_value": elements,
                "constant": UnitAttr(),
            }
        )

    def verify_(self) -> None:
        super().verify_()
        if isinstance(elements := self.initial_value, DenseIntOrFPElementsAttr):
            given, own = ((shape_of(t), element_of(t)) for t in (elements.type, self.type))
            if given != own:
                raise VerifyException(f"a {elements.type} cannot initialise a {self.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        visibility = parser.parse_optional_str_literal() or "public"
        properties: dict[str, Attribute] = {"sym_visibility": StringAttr(visibility)}
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        properties["type"] = type_ = parser.parse_type()
        parser.parse_punctuation("=", " and the initial value")
        if parser.parse_optional_keyword("uninitialized"):
            properties["initial_value"] = UnitAttr()
        else:
            tensor = TensorType(element_of(type_), shape_of(type_))
            properties["initial_value"] = parser.parse_elements(tensor)  # pyright: ignore[reportAttributeAccessIssue]
        attributes = parser.parse_optional_attr_dict()
        if "alignment" in attributes:
            properties["alignment"] = attributes.pop("alignment")
        return cls.create(properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f' "{self.sym_visibility.data}" ')
        printer.print_string("" if self.constant is None else "constant ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
        printer.print_string(" = ")
        if isinstance(self.initial_value, UnitAttr):
            printer.print_string("uninitialized")
        else:
            default = DenseIntOrFPElementsAttr.print_without_type
            getattr(type(printer), "print_elements", lambda p, a: default(a, p))(
                printer, self.initial_value
            )
        alignment = {} if self.alignment is None else {"alignment": self.alignment}
        printer.print_op_attributes({**alignment, **self.attributes})


_REPLACED = {op.name: op for op in (CastOp, CopyOp, GlobalOp)}
MemRef = Dialect("memref", [_REPLACED.get(op.name, op) for op in memref.MemRef.operations])
