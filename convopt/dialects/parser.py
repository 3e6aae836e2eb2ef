"""Reading MLIR text, with the source location of every op and the names of loops and buffers."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from io import BytesIO, TextIOWrapper
from math import prod
from pathlib import Path
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    UnknownLoc,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.parser import Parser, ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from convopt.dialects.affine_syntax import ExpressionParser
from convopt.dialects.constants import unpacked_bits
from convopt.dialects.context import new_context
from convopt.dialects.names import (
    ARGUMENT_NAMES,
    NAME,
    set_argument_names,
    set_name,
    settle_names,
)
from convopt.dialects.unknown import advice_on
from convopt.dialects.verifier import verify
from convopt.dialects.weights import SECTION, WeightsReader
from convopt.errors import Error, Location, reason_for
from convopt.files import read_input
from convopt.limits import MAX_CONSTANT_BYTES, TOO_DEEP, require_bytes
from convopt.multiples import ceil_div

_WORD = r'[\w$.]++|"(?:[^"\\\n]++|\\.)*+"'
_BLOB = re.compile(rf'//.*|({_WORD})(?:\s*:\s*"0x([0-9A-Fa-f]+)")?')
_SPLAT = re.compile(r"<\s*[-\w]")
_HEXADECIMAL = re.compile(r'<\s*"')
_PLAIN_MEMREF = re.compile(r"memref<\w+>")
_ALIGNMENT_DIGITS = 8  # A blob starts with its alignment, as a 32-bit integer.


def read_source(path: str | Path, data: bytes | None = None) -> str:
    """The text of a file. `data` is its contents, if they have been read."""
    try:
        return TextIOWrapper(
            BytesIO(read_input(path) if data is None else data), "utf-8-sig"
        ).read()
    except ValueError as error:
        raise Error(f"cannot read {path} as UTF-8 text: {error}") from None


def weights_beside(path: str) -> WeightsReader:
    """For the text that `read_source(path)` gives."""
    return WeightsReader(None if path == "-" else path)


def parse_module(
    text: str,
    filename: str = "<text>",
    context: Context | None = None,
    first_line: int = 1,
    weights: WeightsReader | None = None,
    is_verified: bool = False,
) -> ModuleOp:
    """Parse `text`, which starts at line `first_line` of its file, and verify it if it is not."""
    source = _Source(text, filename, first_line)
    parser = None
    try:
        parser = _Parser(context or new_context(), source, weights or WeightsReader())
        module = parser.parse_whole_module()
    except ParseError as error:
        message = re.sub("^[A-Z](?![A-Z])", lambda first: first[0].lower(), error.msg)
        notes = advice_on(parser.op_name if parser else "") or advice_on(message.lstrip("'"))
        raise Error(message, source.location(error.span.start), notes) from None
    except Error as error:
        place = source.location(parser.op_start if parser else 0)
        raise Error(error.message, place, error.notes) from None
    except RecursionError:
        raise Error(TOO_DEEP, source.location(parser.op_start if parser else 0)) from None
    except Exception as error:
        # xDSL's op and attribute constructors report bad input with exceptions of many kinds.
        place = source.location(parser.op_start if parser else 0)
        subject = f"'{parser.op_name}'" if parser and parser.op_name else "attribute or type"
        notes = advice_on(parser.op_name if parser else "")
        raise Error(f"malformed {subject}: {reason_for(error)}", place, notes) from None
    if not is_verified:
        verify(module)
    return module


def _blobs_in(text: str) -> dict[str, str]:
    """The digits of each resource, by its key as written. They come after the ops that use them."""
    if (section := text.find("dialect_resources")) < 0:
        return {}
    found = _BLOB.findall(text, text.rfind("\n", 0, section) + 1)
    return {key: digits for key, digits in found if digits}


def _require_storable(type_: Any) -> None:
    size = prod(type_.get_shape()) * getattr(type_.element_type, "compile_time_size", 1)
    require_bytes(f"a constant {type_}", size, MAX_CONSTANT_BYTES)


def _arguments_of(op: Operation) -> Sequence[SSAValue]:
    return op.regions[0].blocks[0].args if op.regions and op.regions[0].blocks else ()


def _require_body(op: Operation) -> None:
    """The generic form can leave out the values whose names are kept."""
    if isinstance(op, FuncOp) and len(op.regions) != 1:
        raise Error(f"'{op.name}' must have one region, not {len(op.regions)}")
    if isinstance(op, affine.ForOp) and not _arguments_of(op):
        raise Error(f"'{op.name}' needs a body whose first argument is the induction variable")


class _Source:
    def __init__(self, text: str, filename: str, first_line: int) -> None:
        self.text, self.filename, self.first_line = text, filename, first_line
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def location(self, position: int) -> Location:
        line = bisect_right(self.line_starts, position) - 1
        column = position - self.line_starts[line] + 1
        return Location(self.filename, line + self.first_line, column)


class _Lexer(MLIRLexer):
    # xDSL's pattern takes exponential time to fail on a string that is not closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')


class _Parser(Parser):
    def __init__(self, context: Context, source: _Source, weights: WeightsReader) -> None:
        self.op_start, self.op_name = 0, ""
        self._source, self._weights = source, weights
        self._filename = StringAttr(source.filename.encode(errors="replace").decode())
        self._written_names: dict[SSAValue, str] = {}
        self._memrefs: dict[str, Attribute | None] = {}
        self._blobs = _blobs_in(source.text)
        super().__init__(context, "")
        self._parser_state = ParserState(_Lexer(Input(source.text, source.filename)))

    def parse_whole_module(self) -> ModuleOp:
        if self._current_token.kind is MLIRTokenKind.EOF:
            return ModuleOp([])
        return self.parse_module()

    def parse_operation(self) -> Operation:
        outer, self.op_start = (self.op_start, self.op_name), self.pos
        op = super().parse_operation()
        place = self._source.location(self.op_start)
        op.location = FileLineColLoc(self._filename, IntAttr(place.line), IntAttr(place.column))
        _require_body(op)
        self._keep_names(op)
        self.op_start, self.op_name = outer
        return op

    def parse_optional_type(self) -> Any:
        """Each access to a buffer repeats its type, which is slow to parse."""
        if not (found := _PLAIN_MEMREF.match(self._source.text, self.pos)):
            return super().parse_optional_type()
        if found[0] in self._memrefs:
            self._resume_from(found.end())
        else:
            self._memrefs[found[0]] = super().parse_optional_type()
        return self._memrefs[found[0]]

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self.op_name = name
        try:
            return super()._get_op_by_name(name)
        except ParseError:
            # xDSL points past the name, which may be at the next line.
            raise Error(f"unknown operation '{name}'", notes=advice_on(name)) from None

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        if not values:
            self.raise_error(f"%{name} must stand for at least one result", span)
        super()._register_ssa_definition(name, values, span)
        self._written_names[values[0]] = name

    def _keep_names(self, op: Operation) -> None:
        written = self._written_names
        arguments = _arguments_of(op)
        if isinstance(op, FuncOp):
            if ARGUMENT_NAMES not in op.attributes and op.body.blocks:
                set_argument_names(op, [written[argument] for argument in arguments])
            settle_names(op)
        elif NAME in op.attributes:
            return
        elif op.name in ("affine.for", "scf.for") and arguments:
            set_name(op, written[arguments[0]])
        elif op.results and op.results[0] in written and isinstance(op.results[0].type, MemRefType):
            set_name(op, written[op.results[0]])

    def _parse_optional_builtin_attr(self) -> Attribute | None:
        # xDSL prints non-ASCII text with escapes, and would read that back as bytes.
        attribute = super()._parse_optional_builtin_attr()
        if isinstance(attribute, BytesAttr):
            try:
                return StringAttr(attribute.data.decode())
            except UnicodeDecodeError:
                pass
        return attribute

    def parse_affine_map(self) -> AffineMap:
        return ExpressionParser(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return ExpressionParser(self._parser_state).parse_affine_set()

    def parse_dimension_list(self) -> list[int]:
        """xDSL would lose the last `x` of `4 x 8 x f32`, because a space follows it."""
        extents: list[int] = []
        is_extent = (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.QUESTION).__contains__
        while is_extent(self._current_token.kind):
            extents.append(self.parse_shape_dimension())
            delimiter = self.pos
            if not self._parse_optional_shape_delimiter():
                break
            if not is_extent(self._current_token.kind):
                self._resume_from(delimiter)
        return extents

    def parse_optional_location(self) -> LocationAttr | None:
        """A `loc(...)` is skipped: errors point into the file that the user has given."""
        if not self.parse_optional_characters("loc"):
            return None
        self.parse_punctuation("(")
        depth = 1
        while depth:
            if (kind := self._consume_token().kind) is MLIRTokenKind.EOF:
                self.raise_error("this loc( is never closed", self.op_start)
            depth += (kind is MLIRTokenKind.L_PAREN) - (kind is MLIRTokenKind.R_PAREN)
        return UnknownLoc()

    def parse_optional_argument(self, expect_type: Any = True) -> Any:
        argument = super().parse_optional_argument(expect_type)
        if argument is not None and not expect_type:
            self.parse_optional_location()  # As in `affine.for %i loc(...) = 0 to 8`.
        return argument

    def parse_elements(self, type_: Any) -> Attribute:
        """`dense<...>` or `dense_resource<...>` of a type that is known already."""
        if self.parse_optional_keyword("dense_resource"):
            return self._parse_blob(type_)
        self.parse_keyword("dense")
        return self.parse_dense_int_or_fp_elements_attr(type_)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr[Any]:
        # In a float constant `0xFF800000` is a bit pattern. xDSL would take its integer value.
        start = self.pos
        if type is not None:
            _require_storable(type)
        if _SPLAT.match(self._source.text, start):
            elements = self._parse_splat(type)
        elif _HEXADECIMAL.match(self._source.text, start):
            return self._parse_hexadecimal(type)
        else:
            elements = super().parse_dense_int_or_fp_elements_attr(type)
        literal = self._source.text[start : self._source.text.index(">", start)]
        element = elements.get_element_type()
        if "0x" not in literal or not isinstance(element, AnyFloat):
            return elements
        size = element.compile_time_size
        data = b"".join(
            int(number, 16).to_bytes(size, "little")
            if number.startswith("0x")
            else element.pack([float(number)])
            for number in re.findall(r"[-+.\w]+", literal)
        )
        data *= len(elements.data.data) // len(data)
        return DenseIntOrFPElementsAttr(elements.type, BytesAttr(data))

    def _parse_splat(self, type_: Any) -> DenseIntOrFPElementsAttr[Any]:
        """xDSL would make a Python number of every element."""
        with self.in_angle_brackets():
            (literal,), _ = self._parse_tensor_literal()
        type_ = self._given_or_parsed(type_)
        number: Any = literal.to_type(self, type_.element_type)
        one = DenseIntOrFPElementsAttr.from_list(TensorType(type_.element_type, [1]), [number])
        return DenseIntOrFPElementsAttr(type_, BytesAttr(one.data.data * prod(type_.get_shape())))

    def _parse_hexadecimal(self, type_: Any) -> DenseIntOrFPElementsAttr[Any]:
        """The bytes of all elements, or of one that is repeated. xDSL would not unpack bits."""
        start = self.pos
        with self.in_angle_brackets():
            digits = self.parse_str_literal()
        type_ = self._given_or_parsed(type_)
        try:
            data = bytes.fromhex(digits.removeprefix("0x"))
        except ValueError:
            self.raise_error("expected pairs of hexadecimal digits after 0x", start)
        count, size = prod(type_.get_shape()), type_.element_type.compile_time_size
        is_packed = getattr(type_.element_type, "bitwidth", 0) == 1
        expected = ceil_div(count, 8) if is_packed else count * size
        if data in (b"\0", b"\xff") if is_packed else len(data) == size:
            data *= expected // len(data)
        if len(data) != expected:
            self.raise_error(f"there are {len(data)} bytes, but {type_} takes {expected}", start)
        return DenseIntOrFPElementsAttr(
            type_, BytesAttr(unpacked_bits(data, count) if is_packed else data)
        )

    def _given_or_parsed(self, type_: Any) -> Any:
        if type_ is not None:
            return type_
        self.parse_punctuation(":", " in dense attribute")
        return self._parse_dense_literal_type()

    def _parse_dense_literal_type(self) -> Any:
        _require_storable(type_ := super()._parse_dense_literal_type())
        return type_

    def _parse_builtin_dense_resource_attr(self) -> Any:
        return self._parse_blob(None)

    def _parse_blob(self, type_: Any) -> Attribute:
        """A resource becomes a plain dense constant, which needs no process-wide storage."""
        start = self.pos
        with self.in_angle_brackets():
            key = self._parse_resource_key()
        type_ = self._given_or_parsed(type_)
        if key in self._blobs:
            data = bytes.fromhex(self._blobs[key][_ALIGNMENT_DIGITS:])
        elif key in self._weights.data:
            data = self._weights.data[key]
        elif file := self._weights.file:
            self.raise_error(f"the weights file {file} does not match: it lacks '{key}'", start)
        else:
            self.raise_error(f"the file has no data for the resource '{key}'", start)
        expected = prod(type_.get_shape()) * type_.element_type.compile_time_size
        if len(data) != expected:
            self.raise_error(f"'{key}' has {len(data)} bytes, but {type_} takes {expected}", start)
        return DenseIntOrFPElementsAttr(cast(Any, type_), BytesAttr(data))

    def _parse_resource_key(self) -> str:
        is_quoted = self._current_token.text.startswith('"')
        return self._consume_token().text if is_quoted else self.parse_identifier()

    def _parse_resource(self, dialect_name: str, interface: Any) -> None:
        self._parse_resource_key()
        self.parse_punctuation(":")
        self._consume_token(MLIRTokenKind.STRING_LIT)

    def _parse_external_resources(self) -> None:
        self.parse_comma_separated_list(self.Delimiter.BRACES, self._parse_weights_section)

    def _parse_weights_section(self) -> None:
        start = self.pos
        if (section := self.parse_identifier()) != SECTION:
            self.raise_error(
                f"unknown external resource '{section}'; only {SECTION} is read", start
            )
        self.parse_punctuation(":")
        fields = self.parse_comma_separated_list(self.Delimiter.BRACES, self._parse_field)
        try:
            self._weights.load(dict(fields))
        except Error as error:
            self.raise_error(error.message, start)

    def _parse_field(self) -> tuple[str, str]:
        key = self.parse_identifier()
        self.parse_punctuation(":")
        # xDSL takes a string with escapes of non-ASCII characters for bytes.
        escaped = self.parse_optional_bytes_literal()
        return key, self.parse_str_literal() if escaped is None else os.fsdecode(escaped)
