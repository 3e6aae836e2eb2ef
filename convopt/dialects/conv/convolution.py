"""`conv.convolution`, the op that users write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    f32,
    i32,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, Pure

from convopt.dialects.constants import number_attr
from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Axis, Geometry, Layout, ceil_div
from convopt.dialects.conv.scalar import ACTIVATIONS, plain_epilogue, verify_scalar_code
from convopt.dialects.conv.stages import Read
from convopt.dialects.conv.syntax import (
    named_map,
    print_read,
    print_types,
    verify_number,
    verify_static,
)
from convopt.dialects.index import Index, Interval, from_map
from convopt.dialects.index_syntax import parse_named_indices
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.errors import Error

# The clauses that take a list of integers, each with the value that it has by default.
_LISTS = {"strides": 1, "dilations": 1, "pads": 0, "input_halo": 0, "output_halo": 0}


@dataclass(frozen=True)
class Settings:
    """What a convolution is, apart from its operands. An empty field takes its default."""

    layouts: Sequence[str] = ()
    """Of the input, the filter, and the result if it differs from the input's."""
    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    pads: Sequence[int] = ()
    """Before each axis, then after each axis."""
    input_halo: Sequence[int] = ()
    output_halo: Sequence[int] = ()
    groups: int = 1
    pad_value: float = 0
    accumulator: Attribute | None = field(default=None)

    def completed(self, image: Attribute) -> Settings:
        """With every default filled in, for an input of type `image`."""
        layouts = list(self.layouts)
        if not layouts:
            if (spatial := SPATIAL_LETTERS.get(len(shape_of(image)) - 2)) is None:
                raise Error(f"the input needs a batch, channels and 1 to 3 axes, not {image}")
            layouts = [f"nc{spatial}", f"fc{spatial}"]
        if len(layouts) not in (2, 3):
            raise Error("give the layouts of the input and the filter, and perhaps of the result")
        rank = len(Layout.parse(layouts[0], "n").spatial)
        lists: dict[str, Any] = {}
        for keyword, default in _LISTS.items():
            count = 2 * rank if keyword == "pads" else rank
            values = lists[keyword] = tuple(getattr(self, keyword) or [default] * count)
            if len(values) != count:
                raise Error(f"{keyword} needs {count} values for {rank} axes, not {len(values)}")
            if min(values) < default:
                raise Error(f"{keyword} must be at least {default}, not {min(values)}")
        narrow = element_bytes(image) < 4
        wide = (f32 if is_float(image) else i32) if narrow else element_of(image)
        layouts = [*layouts, layouts[0]][:3]
        return replace(self, layouts=layouts, accumulator=self.accumulator or wide, **lists)

    @property
    def input_layout(self) -> Layout:
        return Layout.parse(self.layouts[0], "n", self.input_halo)

    @property
    def filter_layout(self) -> Layout:
        return Layout.parse(self.layouts[1], "f")

    @property
    def output_layout(self) -> Layout:
        return Layout.parse(self.layouts[2], "n", self.output_halo)

    def geometry(self, image: Attribute, filter_: Attribute) -> Geometry:
        """Shape inference. Raises an `Error` for shapes that disagree."""
        stored, taps = self.input_layout, self.filter_layout
        if not stored.spatial == taps.spatial == self.output_layout.spatial:
            raise Error(f"the layouts {', '.join(self.layouts)} have different spatial axes")
        for what, type_, layout in (("input", image, stored), ("filter", filter_, taps)):
            if len(shape_of(type_)) != layout.rank or min(shape_of(type_)) < 1:
                raise Error(
                    f"the {what} is {type_}, but the layout {layout} needs "
                    f"{layout.rank} static dimensions, none of them empty"
                )
        shape, kernel = shape_of(image), shape_of(filter_)
        filters, group_channels = taps.extent(kernel, "f"), taps.extent(kernel, "c")
        if self.groups < 1 or filters % self.groups:
            raise Error(f"{filters} filters cannot be divided into {self.groups} groups")
        if stored.block and shape[-1] != stored.block:
            raise Error(f"the layout {stored} needs a last dimension of {stored.block}: {image}")
        channels = group_channels * self.groups
        if stored.extent(shape, "c") != ceil_div(channels, stored.block or 1):
            raise Error(
                f"the input has {stored.extent(shape, 'c') * (stored.block or 1)} channels, but "
                f"the filter takes {channels}"
                + (f" ({self.groups} groups of {group_channels})" if self.groups > 1 else "")
            )
        rank = len(stored.spatial)
        axes = tuple(
            Axis(letter, stored.extent(shape, letter), taps.extent(kernel, letter), *numbers)
            for letter, *numbers in zip(
                stored.spatial, self.strides, self.dilations, self.pads[:rank], self.pads[rank:]
            )
        )
        for axis in axes:
            if axis.size < 1:
                raise Error(f"the input's halo leaves nothing of {image} along {axis.letter}")
            if axis.output < 1:
                raise Error(
                    f"the filter spans {axis.span} cells along {axis.letter}, but the padded "
                    f"input has only {axis.before + axis.size + axis.after}"
                )
        return Geometry(stored.extent(shape, "n"), channels, filters, self.groups, axes)

    def result_shape(self, image: Attribute, filter_: Attribute) -> tuple[int, ...]:
        geometry = self.geometry(image, filter_)
        return self.output_layout.shape(geometry.batch, geometry.filters, geometry.outputs)


@irdl_op_definition
class ConvolutionOp(IRDLOperation):
    """A convolution in 1, 2 or 3 dimensions. As usual in deep learning, the filter is not flipped.

    Each sum then passes through the scalar code in `epilogue`, together with one element of each
    extra operand. Those are subscripted by the result's n, c and d, h, w, whatever its layout.
    """

    name = "conv.convolution"

    image = operand_def(TensorType)
    filter = operand_def(TensorType)
    extras = var_operand_def(TensorType)
    result = result_def(TensorType)
    epilogue = region_def()

    layouts = prop_def(ArrayAttr[StringAttr])
    strides = prop_def(DenseArrayBase.constr(i64))
    dilations = prop_def(DenseArrayBase.constr(i64))
    pads = prop_def(DenseArrayBase.constr(i64))
    input_halo = prop_def(DenseArrayBase.constr(i64))
    output_halo = prop_def(DenseArrayBase.constr(i64))
    groups = prop_def(IntegerAttr)
    pad_value = opt_prop_def(FloatAttr | IntegerAttr)
    accumulator = prop_def(TypeAttribute)
    maps = prop_def(ArrayAttr[AffineMapAttr])

    traits = traits_def(Pure(), IsolatedFromAbove())

    @classmethod
    def get(
        cls,
        image: SSAValue,
        filter_: SSAValue,
        settings: Settings,
        extras: Sequence[Read] = (),
        epilogue: Region | str = "",
        result: Attribute | None = None,
    ) -> Self:
        """An `epilogue` that is a string adds the extras and applies that activation, if any."""
        settings = settings.completed(image.type)
        total = settings.accumulator
        assert total is not None
        if result is None:
            element = element_of(image) if is_float(image) else total
            if isinstance(epilogue, Region) and epilogue.blocks and epilogue.blocks[0].last_op:
                element = next(iter(epilogue.blocks[0].last_op.operand_types), element)
            result = TensorType(element, settings.result_shape(image.type, filter_.type))
        if isinstance(epilogue, str):
            addends = [element_of(extra.tensor) for extra in extras]
            epilogue = plain_epilogue(total, element_of(result), addends, epilogue)
        names = list("nc" + settings.input_layout.spatial)
        properties: dict[str, Attribute] = {
            "layouts": ArrayAttr(map(StringAttr, settings.layouts)),
            **{key: DenseArrayBase.from_list(i64, getattr(settings, key)) for key in _LISTS},
            "groups": IntegerAttr(settings.groups, i64),
            "accumulator": total,
            "maps": ArrayAttr(named_map(extra.subscripts, names) for extra in extras),
        }
        if settings.pad_value:
            if settings.pad_value % 1 and not is_float(image):
                raise Error(f"the pad value {settings.pad_value} is not an {element_of(image)}")
            properties["pad_value"] = number_attr(settings.pad_value, element_of(image))
        return cls.create(
            operands=[image, filter_, *(extra.tensor for extra in extras)],
            result_types=[result],
            properties=properties,
            regions=[epilogue],
        )

    @property
    def settings(self) -> Settings:
        return Settings(
            layouts=[layout.data for layout in self.layouts],
            groups=self.groups.value.data,
            pad_value=0 if self.pad_value is None else self.pad_value.value.data,
            accumulator=self.accumulator,
            **{key: getattr(self, key).get_values() for key in _LISTS},
        ).completed(self.image.type)

    @property
    def geometry(self) -> Geometry:
        return self.settings.geometry(self.image.type, self.filter.type)

    @property
    def extra_reads(self) -> list[Read]:
        """Subscripted by the variables "n", "c" and the letters of the spatial axes."""
        names = "nc" + self.settings.input_layout.spatial
        return [Read(extra, from_map(m.data, names)) for extra, m in zip(self.extras, self.maps)]

    def verify_(self) -> None:
        settings, geometry = self.settings, self.geometry
        expected = settings.result_shape(self.image.type, self.filter.type)
        if shape_of(self.result) != expected:
            inferred = TensorType(element_of(self.result), expected)
            raise Error(f"the result should be {inferred}, not {self.result.type}")
        verify_static([*self.operands, self.result])
        verify_number(self.pad_value, element_of(self.image), "pad value")
        for operand in (self.image, self.filter):
            if is_float(operand) and not is_float(self.accumulator):
                raise Error(f"{operand.type} cannot be summed in {self.accumulator}")
        if len(self.maps) != len(self.extras):
            raise Error("each extra operand needs its subscripts")
        sizes = {"n": geometry.batch, "c": geometry.filters}
        sizes |= {axis.letter: axis.output for axis in geometry.axes}
        for read in self.extra_reads:
            spans = [i.interval(lambda v: Interval(0, sizes[v] - 1)) for i in read.subscripts]
            shape = shape_of(read.tensor)
            is_plain = [isinstance(index.single_term, str) for index in read.subscripts]
            if len(shape) != len(spans) or not all(
                span.within(extent) and (span.high == extent - 1 or not plain)
                for span, extent, plain in zip(spans, shape, is_plain)
            ):
                needed = "x".join(str(span.high + 1) for span in spans) or "one"
                raise Error(f"the epilogue reads {needed} elements of a {read.tensor.type}")
        arguments = [self.accumulator, *map(element_of, self.extras)]
        verify_scalar_code(self.epilogue, arguments, self.result)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        image = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        filter_ = parser.parse_unresolved_operand()
        clauses: dict[str, Any] = {}
        while (start := parser.pos) and (keyword := parser.parse_optional_identifier()):
            if keyword in clauses:
                parser.raise_error(f"'{keyword}' is given twice", start)
            clauses[keyword] = _parse_clause(parser, keyword, start)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = [parser.resolve_operand(image, parser.parse_type())]
        parser.parse_punctuation(",")
        operands.append(parser.resolve_operand(filter_, parser.parse_type()))
        result = parser.parse_type() if parser.parse_optional_punctuation("->") else None
        extras, epilogue = clauses.pop("bias", []), clauses.pop("activation", "")
        if parser.parse_optional_keyword("epilogue"):
            if extras or epilogue:
                parser.raise_error("give either bias and activation, or an epilogue")
            extras = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _parse_extra(parser, None)
            )
            epilogue = parser.parse_region()
        settings = Settings(layouts=clauses.pop("layout", ()), **clauses)
        op = cls.get(operands[0], operands[1], settings, extras or (), epilogue, result)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        settings = self.settings
        printer.print_string(" ")
        printer.print_list((self.image, self.filter), printer.print_ssa_value)
        shown = 2 if settings.layouts[0] == settings.layouts[2] else 3
        printer.print_string(f" layout({', '.join(settings.layouts[:shown])})")
        for keyword, default in _LISTS.items():
            if set(values := getattr(settings, keyword)) != {default}:
                printer.print_string(f" {keyword} {list(values)}")
        if settings.groups != 1:
            printer.print_string(f" groups {settings.groups}")
        if self.pad_value is not None:
            with printer.delimited(" pad_value(", ")"):
                printer.print_attribute(self.pad_value)
        if (
            self.accumulator
            != replace(settings, accumulator=None).completed(self.image.type).accumulator
        ):
            printer.print_string(f" accumulator({self.accumulator})")
        printer.print_op_attributes(self.attributes)
        print_types(printer, (self.image, self.filter), self.result)
        block = self.epilogue.block
        if not self.extras and len(block.ops) == 1:
            return
        printer.print_string(" epilogue")
        if self.extras:
            with printer.in_parens():
                printer.print_list(self.extra_reads, lambda read: _print_extra(printer, read))
        printer.print_string(" ")
        printer.print_region(self.epilogue)


def _parse_clause(parser: Parser, keyword: str, start: int) -> Any:
    def integer() -> int:
        return parser.parse_integer(allow_boolean=False)

    if keyword in _LISTS:
        return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, integer)
    if keyword == "groups":
        return integer()
    if keyword == "layout":
        return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_identifier)
    if keyword not in ("bias", "activation", "pad_value", "accumulator"):
        known = ", ".join(["layout", *_LISTS, "groups", "pad_value", "accumulator", "bias"])
        parser.raise_error(
            f"unknown clause '{keyword}'; the clauses are {known}, activation", start
        )
    with parser.in_parens():
        if keyword == "bias":
            return [_parse_extra(parser, [Index.of("c")])]
        if keyword == "accumulator":
            return parser.parse_type()
        if keyword == "pad_value":
            if not isinstance(number := parser.parse_attribute(), FloatAttr | IntegerAttr):
                parser.raise_error(f"the pad value must be a number, not {number}", start)
            return number.value.data
        if (activation := parser.parse_identifier()) not in ACTIVATIONS:
            known = " and ".join(ACTIVATIONS)
            parser.raise_error(
                f"unknown activation '{activation}'; there are {known}, or write an epilogue", start
            )
        return activation


def _parse_extra(parser: Parser, subscripts: Sequence[Index] | None) -> Read:
    operand = parser.parse_unresolved_operand()
    if subscripts is None:
        subscripts = parse_named_indices(parser)
    parser.parse_punctuation(":")
    return Read(parser.resolve_operand(operand, parser.parse_type()), subscripts)


def _print_extra(printer: Printer, read: Read) -> None:
    print_read(printer, read.tensor, read.subscripts)
    printer.print_string(" : ")
    printer.print_attribute(read.tensor.type)
