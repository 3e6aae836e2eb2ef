"""`conv.convolution`, the op that users write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, ArrayAttr, TensorType
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, Pure

from convopt.dialects.affine_maps import from_map
from convopt.dialects.conv.scalar import ACTIVATIONS, plain_epilogue, verify_scalar_code
from convopt.dialects.conv.settings import CLAUSES, Settings, SlidingOp, parse_clauses
from convopt.dialects.conv.stages import Read
from convopt.dialects.conv.syntax import (
    named_map,
    parse_operand_types,
    parse_operands,
    print_operands,
    print_read,
    print_types,
    verify_number,
    verify_static,
)
from convopt.dialects.index import Index, Interval
from convopt.dialects.index_syntax import parse_named_indices
from convopt.dialects.types import element_of, is_float, shape_of, tensor_of
from convopt.errors import Error


@irdl_op_definition
class ConvolutionOp(SlidingOp):
    """A convolution in 1, 2 or 3 dimensions, and its epilogue.

    As everywhere in deep learning, **the filter is not flipped**: the op is a cross-correlation.
    Along each spatial axis,

        result[o] = Σ image[o * stride + k * dilation - pad_before] * filter[k]

    ```mlir
    func.func @layer(%x: tensor<1x56x56x64xf32>, %w: tensor<3x3x64x32xf32>, %b: tensor<32xf32>)
        -> tensor<1x28x28x32xf32> {
      %y = conv.convolution %x, %w layout(nhwc, hwcf) strides [2, 2] pads [1, 1, 1, 1]
          bias(%b : tensor<32xf32>) activation(relu)
          : tensor<1x56x56x64xf32>, tensor<3x3x64x32xf32>
      return %y : tensor<1x28x28x32xf32>
    }
    ```

    The result type is inferred. If you give it, as `-> tensor<...>`, its shape is checked. By
    default a float input keeps its element type, and an integer input gives the accumulator's.
    Clauses are optional and come in any order.

    - `layout(input, filter[, result])`: by default `nchw, fchw` and the like. The result has the
      input's layout unless a third is given.
    - `strides [...]`, `dilations [...]`: one for each spatial axis, by default 1.
    - `pads [...]`: before each axis, then after each: top, left, bottom, right. By default 0.
    - `pad_value(-1.0 : f32)`: what the padding holds, by default 0.
    - `groups N`: by default 1. The filter's `c` is the channels of one group. Depthwise is one
      group per channel.
    - `accumulator(f64)`: the accumulators' type; by default the input's, widened to f32 or i32.
    - `input_halo [...]`, `output_halo [...]`: extra cells stored at both ends of each spatial axis,
      by default 0.
    - `bias(%b : type)`: adds one value per filter.
    - `activation(relu)`: `relu` or `relu6`.

    A layout is any order of `n` (batch) or `f` (filter), `c` (channel), and `w`, `hw` or `dhw`. An
    activation's channels may be blocked: in `nchw8c`, `c` counts blocks and a last dimension of 8
    counts within one.

    `bias` and `activation` are short for an epilogue, and print as one. An epilogue is `arith` and
    `math` code that takes the sum and one element of each extra operand, and ends in `conv.yield`.
    The extras are subscripted by the result's `n`, `c`, `d`, `h` and `w`, whatever its layout.

    ```mlir
    func.func @residual(%x: tensor<1x8x30xf32>, %w: tensor<8x8x3xf32>) -> tensor<1x8x30xf32> {
      %y = conv.convolution %x, %w pads [2, 0] : tensor<1x8x30xf32>, tensor<8x8x3xf32>
          epilogue(%x[n, c, w] : tensor<1x8x30xf32>) {
      ^bb0(%sum: f32, %skip: f32):
        %squashed = math.tanh %sum : f32
        %value = arith.addf %squashed, %skip : f32
        conv.yield %value : f32
      }
      return %y : tensor<1x8x30xf32>
    }
    ```
    """

    name = "conv.convolution"

    image = operand_def(TensorType)
    filter = operand_def(TensorType)
    extras = var_operand_def(TensorType)
    result = result_def(TensorType)
    epilogue = region_def()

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
            result = tensor_of(element, settings.stated_result_shape(image.type, filter_.type))
        if isinstance(epilogue, str):
            addends = [element_of(extra.tensor) for extra in extras]
            epilogue = plain_epilogue(total, element_of(result), addends, epilogue)
        names = list("nc" + settings.input_layout.spatial)
        properties = settings.properties(image.type)
        properties["maps"] = ArrayAttr(named_map(extra.subscripts, names) for extra in extras)
        return cls.create(
            operands=[image, filter_, *(extra.tensor for extra in extras)],
            result_types=[result],
            properties=properties,
            regions=[epilogue],
        )

    @property
    def forward_types(self) -> tuple[Attribute, Attribute]:
        return self.image.type, self.filter.type

    @property
    def extra_reads(self) -> list[Read]:
        """Subscripted by the variables "n", "c" and the letters of the spatial axes."""
        names = "nc" + self.settings.input_layout.spatial
        return [Read(extra, from_map(m.data, names)) for extra, m in zip(self.extras, self.maps)]

    def verify_(self) -> None:
        if DYNAMIC_INDEX in shape_of(self.image):  # The rest is checked once the sizes have names.
            self.settings.stated_result_shape(self.image.type, self.filter.type)
            return
        settings, geometry = self.settings, self.geometry
        expected = settings.result_shape(self.image.type, self.filter.type)
        if shape_of(self.result) != expected:
            inferred = tensor_of(element_of(self.result), expected)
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
        names = parse_operands(parser, 2)
        own = {"bias": _parse_bias, "activation": parse_activation}
        clauses = parse_clauses(parser, CLAUSES | own)
        attributes, (image, filter_) = parse_operand_types(parser, names)
        result = parser.parse_type() if parser.parse_optional_punctuation("->") else None
        extras, epilogue = clauses.pop("bias", []), clauses.pop("activation", "")
        if parser.parse_optional_keyword("epilogue"):
            if extras or epilogue:
                parser.raise_error("give either bias and activation, or an epilogue")
            extras = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _parse_extra(parser, None)
            )
            epilogue = parser.parse_region()
        settings = Settings.of_clauses(clauses)
        op = cls.get(image, filter_, settings, extras or (), epilogue, result)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        print_operands(printer, operands := (self.image, self.filter))
        self.print_clauses(printer)
        print_types(printer, self, operands)
        block = self.epilogue.block
        if not self.extras and len(block.ops) == 1:
            return
        printer.print_string(" epilogue")
        if self.extras:
            with printer.in_parens():
                printer.print_list(self.extra_reads, lambda read: _print_extra(printer, read))
        printer.print_string(" ")
        printer.print_region(self.epilogue)


def _parse_bias(parser: Parser, start: int) -> list[Read]:
    with parser.in_parens():
        return [_parse_extra(parser, [Index.of("c")])]


def parse_activation(parser: Parser, start: int) -> str:
    with parser.in_parens():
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
