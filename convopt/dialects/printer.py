"""Writing MLIR text that shows the kept names and that upstream MLIR reads."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from io import StringIO
from typing import Any

from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, DenseIntOrFPElementsAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from convopt.dialects.affine_syntax import constraints_of, format_expr
from convopt.dialects.arith import SelectOp
from convopt.dialects.constants import packed_bits, splat_number
from convopt.dialects.names import ARGUMENT_NAMES, NAME, settle_names
from convopt.dialects.weights import SECTION, VERSION, WeightsWriter

_INLINE_BYTES = 1024  # A larger constant goes out of the reader's way.
_BLOB_ALIGNMENT = "40000000"  # 64 bytes, as a little-endian integer.


def print_ir(
    op: Operation,
    generic: bool = False,
    elide_above: int | None = None,
    locations: bool = False,
    weights: WeightsWriter | None = None,
) -> str:
    """The text of `op`. Constants of more than `elide_above` elements are left out.

    Large constants are handed to `weights`; without it, they end the text in hexadecimal.
    """
    stream = StringIO()
    printer = _Printer(stream, generic, elide_above, locations, weights)
    printer.print_op(op)
    stream.write("\n")
    if printer.blobs:
        entries = ",\n".join(
            f'      {key}: "0x{_BLOB_ALIGNMENT}{data.hex().upper()}"'
            for data, key in printer.blobs.items()
        )
        stream.write(f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n")
        stream.write("    }\n  }\n#-}\n")
    if weights and weights.constants and weights.file_name:
        return _weights_header(weights.file_name) + stream.getvalue()
    return stream.getvalue()


def _weights_header(file_name: str) -> str:
    Printer(quoted := StringIO()).print_bytes_literal(os.fsencode(file_name))
    fields = f'version: "{VERSION}", file: {quoted.getvalue()}'
    return f"{{-# external_resources: {{ {SECTION}: {{ {fields} }} }} #-}}\n"


class _Printer(Printer):
    def __init__(
        self,
        stream: StringIO,
        generic: bool,
        elide_above: int | None,
        locations: bool,
        weights: WeightsWriter | None,
    ) -> None:
        super().__init__(stream, print_generic_format=generic, print_debuginfo=locations)
        self.blobs: dict[bytes, str] = {}
        self._elide_above, self._weights = elide_above, weights
        self._taken: set[str] = set()
        self._repeats: dict[str, int] = {}

    def print_op(self, op: Operation) -> None:
        if op.name == SelectOp.name:
            op.__class__ = SelectOp  # A pass may have built it with xDSL's class.
        if not isinstance(op, FuncOp):
            return super().print_op(op)
        outer = self._taken, self._repeats
        named = settle_names(op)
        self._ssa_values.update((value, name) for name, value in named.items())
        self._taken, self._repeats = self._taken | set(named), {}
        super().print_op(op)
        self._taken, self._repeats = outer

    def print_ssa_value(self, value: SSAValue) -> str:
        if value not in self._ssa_values:
            stem = value.name_hint or ""
            while True:
                repeat = self._repeats[stem] = self._repeats.get(stem, -1) + 1
                name = f"{stem}_{repeat}" if stem and repeat else stem or str(repeat)
                if name not in self._taken:
                    break
            self._taken.add(name)
            self._ssa_values[value] = name
        return super().print_ssa_value(value)

    def print_op_attributes(
        self,
        attributes: Mapping[str, Attribute],
        *,
        reserved_attr_names: Iterable[str] = (),
        print_keyword: bool = False,
    ) -> bool:
        shown = {k: v for k, v in attributes.items() if k not in (NAME, ARGUMENT_NAMES)}
        return super().print_op_attributes(
            shown, reserved_attr_names=reserved_attr_names, print_keyword=print_keyword
        )

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        super().print_attr_dict({k: v for k, v in attr_dict.items() if k != NAME})

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, AffineMapAttr):
            space, *names = _affine_space(attribute.data)
            results = ", ".join(format_expr(expr, *names) for expr in attribute.data.results)
            self.print_string(f"affine_map<{space} -> ({results})>")
        elif isinstance(attribute, AffineSetAttr):
            space, *names = _affine_space(attribute.data)
            constraints = ", ".join(
                f"{format_expr(expr, *names)} {'==' if is_equality else '>='} 0"
                for expr, is_equality in constraints_of(attribute.data)
            )
            self.print_string(f"affine_set<{space} : ({constraints})>")
        elif isinstance(attribute, DenseIntOrFPElementsAttr):
            self.print_elements(attribute)
            self.print_string(" : ")
            self.print_attribute(attribute.type)
        else:
            super().print_attribute(attribute)

    def print_elements(self, elements: DenseIntOrFPElementsAttr[Any]) -> None:
        data = elements.data.data
        if (number := splat_number(elements)) is not None:
            with self.delimited("dense<", ">"):
                elements._print_one_elem(number, self)
        elif self._elide_above is not None and len(elements) > self._elide_above:
            self.print_string("dense_resource<__elided__>")
        elif len(data) > _INLINE_BYTES and elements.get_element_type() == i1 and not self._weights:
            self.print_string(f'dense<"0x{packed_bits(data).hex().upper()}">')
        elif len(data) > _INLINE_BYTES:
            if self._weights:
                key = self._weights.add(elements)
            else:
                key = self.blobs.setdefault(data, f"blob{len(self.blobs)}")
            self.print_string(f"dense_resource<{key}>")
        else:
            with self.delimited("dense<", ">"):
                if data:
                    elements._print_dense_list(elements.get_values(), elements.get_shape(), self)


def _affine_space(space: Any) -> tuple[str, list[str], list[str]]:
    dims = [f"d{position}" for position in range(space.num_dims)]
    symbols = [f"s{position}" for position in range(space.num_symbols)]
    text = f"({', '.join(dims)})" + (f"[{', '.join(symbols)}]" if symbols else "")
    return text, dims, symbols
