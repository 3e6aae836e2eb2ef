"""The clauses that a convolution shares with its gradients: layouts, strides, padding, groups."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    f32,
    i32,
    i64,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.irdl import IRDLOperation, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from convopt.dialects.constants import number_attr
from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Axis, Geometry, Layout
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_float,
    shape_of,
    tensor_of,
    without_sizes,
)
from convopt.errors import Error
from convopt.limits import MAX_ELEMENTS
from convopt.multiples import ceil_div
from convopt.sizes import Size, Symbol, agree, is_symbolic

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

    def along(self, axes: Sequence[Axis]) -> Settings:
        """With the strides, dilations and pads of those axes."""
        return replace(
            self,
            strides=[axis.stride for axis in axes],
            dilations=[axis.dilation for axis in axes],
            pads=[axis.before for axis in axes] + [axis.after for axis in axes],
        )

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
            if len(shape_of(type_)) != layout.rank or any(n < 1 for n in shape_of(type_)):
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
        if not agree(stored.extent(shape, "c"), ceil_div(channels, stored.block or 1)):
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

    def stated_result_shape(self, image: Attribute, filter_: Attribute) -> Sequence[int]:
        """It has a plain `?` wherever the extent follows from one of the input's."""
        if DYNAMIC_INDEX not in (shape := shape_of(image)):
            return self.result_shape(image, filter_)
        long = Size.of(Symbol("n", MAX_ELEMENTS, least=MAX_ELEMENTS // 2))
        named = tensor_of(element_of(image), [long if n == DYNAMIC_INDEX else n for n in shape])
        if is_symbolic(self.input_layout.extent(shape_of(named), "c")):
            raise Error(f"the input is {image}, but its channels must be a number")
        return without_sizes(self.result_shape(named, filter_))

    @staticmethod
    def of_clauses(clauses: Mapping[str, Any]) -> Settings:
        return Settings(**{"layouts" if k == "layout" else k: v for k, v in clauses.items()})

    def properties(self, image: Attribute) -> dict[str, Attribute]:
        """Those of a `SlidingOp`. The settings must be complete."""
        assert self.accumulator is not None
        properties: dict[str, Attribute] = {
            "layouts": ArrayAttr(map(StringAttr, self.layouts)),
            **{key: DenseArrayBase.from_list(i64, getattr(self, key)) for key in _LISTS},
            "groups": IntegerAttr(self.groups, i64),
            "accumulator": self.accumulator,
        }
        if self.pad_value:
            if self.pad_value % 1 and not is_float(image):
                raise Error(f"the pad value {self.pad_value} is not an {element_of(image)}")
            properties["pad_value"] = number_attr(self.pad_value, element_of(image))
        return properties


class SlidingOp(IRDLOperation):
    """A convolution or a gradient of one: an op that has `Settings`."""

    layouts = prop_def(ArrayAttr[StringAttr])
    strides = prop_def(DenseArrayBase.constr(i64))
    dilations = prop_def(DenseArrayBase.constr(i64))
    pads = prop_def(DenseArrayBase.constr(i64))
    input_halo = prop_def(DenseArrayBase.constr(i64))
    output_halo = prop_def(DenseArrayBase.constr(i64))
    groups = prop_def(IntegerAttr)
    pad_value = opt_prop_def(FloatAttr | IntegerAttr)
    accumulator = prop_def(TypeAttribute)

    @property
    def forward_types(self) -> tuple[Attribute, Attribute]:
        """Of the convolution's input and filter."""
        raise NotImplementedError

    @property
    def settings(self) -> Settings:
        return Settings(
            layouts=[layout.data for layout in self.layouts],
            groups=self.groups.value.data,
            pad_value=0 if self.pad_value is None else self.pad_value.value.data,
            accumulator=self.accumulator,
            **{key: getattr(self, key).get_values() for key in _LISTS},
        ).completed(self.forward_types[0])

    @property
    def geometry(self) -> Geometry:
        return self.settings.geometry(*self.forward_types)

    def print_clauses(self, printer: Printer) -> None:
        settings = self.settings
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
        usual = replace(settings, accumulator=None).completed(self.forward_types[0]).accumulator
        if self.accumulator != usual:
            printer.print_string(f" accumulator({self.accumulator})")


ClauseParser = Callable[[Parser, int], Any]
"""Reads what follows a keyword. The number is where the keyword starts."""


def parse_clauses(parser: Parser, known: Mapping[str, ClauseParser]) -> dict[str, Any]:
    clauses: dict[str, Any] = {}
    while (start := parser.pos) and (keyword := parser.parse_optional_identifier()):
        if keyword in clauses:
            parser.raise_error(f"'{keyword}' is given twice", start)
        if keyword not in known:
            message = f"unknown clause '{keyword}'; the clauses are {', '.join(known)}"
            parser.raise_error(message, start)
        clauses[keyword] = known[keyword](parser, start)
    return clauses


def _parse_layouts(parser: Parser, start: int) -> list[str]:
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_identifier)


def _parse_integer(parser: Parser, start: int) -> int:
    return parser.parse_integer(allow_boolean=False)


def _parse_list(parser: Parser, start: int) -> list[int]:
    square = parser.Delimiter.SQUARE
    return parser.parse_comma_separated_list(square, lambda: _parse_integer(parser, start))


def _parse_pad_value(parser: Parser, start: int) -> float:
    with parser.in_parens():
        if not isinstance(number := parser.parse_attribute(), FloatAttr | IntegerAttr):
            parser.raise_error(f"the pad value must be a number, not {number}", start)
        return number.value.data


def _parse_type(parser: Parser, start: int) -> Attribute:
    with parser.in_parens():
        return parser.parse_type()


CLAUSES: dict[str, ClauseParser] = {
    "layout": _parse_layouts,
    **dict.fromkeys(_LISTS, _parse_list),
    "groups": _parse_integer,
    "pad_value": _parse_pad_value,
    "accumulator": _parse_type,
}
