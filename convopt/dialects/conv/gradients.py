"""The gradients of a convolution, and of the bias, residual add and activation that follow it.

Each takes the gradient of the forward result. The clauses describe the forward convolution.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import StringAttr, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from convopt.dialects.conv.convolution import parse_activation
from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Layout
from convopt.dialects.conv.scalar import ACTIVATIONS
from convopt.dialects.conv.settings import CLAUSES, ClauseParser, Settings, SlidingOp, parse_clauses
from convopt.dialects.conv.syntax import (
    parse_operand_types,
    parse_operands,
    print_operands,
    print_types,
    verify_number,
    verify_static,
)
from convopt.dialects.types import element_of, is_float, shape_of, tensor_of
from convopt.errors import Error
from convopt.multiples import ceil_div


def _parse_form(
    parser: Parser, count: int, known: Mapping[str, ClauseParser]
) -> tuple[Sequence[SSAValue], dict[str, Any], dict[str, Attribute], Attribute]:
    """`%a, %b CLAUSES {attributes} : types -> type`"""
    names, clauses = parse_operands(parser, count), parse_clauses(parser, known)
    attributes, operands = parse_operand_types(parser, names)
    parser.parse_punctuation("->", " and the type of the gradient")
    return operands, clauses, attributes, parser.parse_type()


def _verify_floats(op: Operation) -> None:
    verify_static(values := [*op.operands, *op.results])
    for value in values:
        if not is_float(value):
            raise Error(f"{op.name} works on floats, not on {value.type}")


class _SlidingGradientOp(SlidingOp):
    result = result_def(TensorType)

    traits = traits_def(Pure())

    @classmethod
    def get(cls, operands: Sequence[SSAValue], settings: Settings, result: Attribute) -> Self:
        op = cls.create(operands=operands, result_types=[result])
        image, _ = op.forward_types
        op.properties.update(settings.completed(image).properties(image))
        return op

    def verify_(self) -> None:
        _verify_floats(self)
        image, filter_ = self.forward_types
        expected = self.settings.result_shape(image, filter_)
        if shape_of(given := self.operands[0]) != expected:
            raise Error(
                f"the convolution of {image} with {filter_} gives "
                f"{tensor_of(element_of(given), expected)}, but its gradient is {given.type}"
            )
        verify_number(self.pad_value, element_of(image), "pad value")
        if not is_float(self.accumulator):
            raise Error(f"{given.type} cannot be summed in {self.accumulator}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, clauses, attributes, result = _parse_form(parser, 2, CLAUSES)
        op = cls.get(operands, Settings.of_clauses(clauses), result)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        self.print_clauses(printer)
        print_types(printer, self, self.operands)


@irdl_op_definition
class InputGradientOp(_SlidingGradientOp):
    """The gradient of a convolution's input, also known as a transposed convolution.

    It takes the gradient of the sum, the filter, and the clauses of the forward convolution as they
    stand, without `bias` and `activation`. The result has the layout of the input. Halos and the
    spare lanes of a block get zeros.

    ```mlir
    func.func @dx(%dsum: tensor<8x28x28x32xf32>, %w: tensor<3x3x64x32xf32>)
        -> tensor<8x56x56x64xf32> {
      %dx = conv.input_gradient %dsum, %w layout(nhwc, hwcf) strides [2, 2] pads [1, 1, 1, 1]
          : tensor<8x28x28x32xf32>, tensor<3x3x64x32xf32> -> tensor<8x56x56x64xf32>
      return %dx : tensor<8x56x56x64xf32>
    }
    ```
    """

    name = "conv.input_gradient"

    gradient = operand_def(TensorType)
    filter = operand_def(TensorType)

    @property
    def forward_types(self) -> tuple[Attribute, Attribute]:
        return self.result.type, self.filter.type


@irdl_op_definition
class FilterGradientOp(_SlidingGradientOp):
    """The gradient of a convolution's filter: a sum over the batch and the pixels.

    It takes the gradient of the sum, the input, and the same clauses as `conv.input_gradient`. The
    result has the layout of the filter.

    ```mlir
    func.func @dw(%dsum: tensor<8x28x28x32xf32>, %x: tensor<8x56x56x64xf32>)
        -> tensor<3x3x64x32xf32> {
      %dw = conv.filter_gradient %dsum, %x layout(nhwc, hwcf) strides [2, 2] pads [1, 1, 1, 1]
          : tensor<8x28x28x32xf32>, tensor<8x56x56x64xf32> -> tensor<3x3x64x32xf32>
      return %dw : tensor<3x3x64x32xf32>
    }
    ```
    """

    name = "conv.filter_gradient"

    gradient = operand_def(TensorType)
    image = operand_def(TensorType)

    @property
    def forward_types(self) -> tuple[Attribute, Attribute]:
        return self.image.type, self.result.type


@irdl_op_definition
class BiasGradientOp(IRDLOperation):
    """The gradient of a bias: the sum of each channel.

    It takes one layout, that of the forward result; the default is channels first.

    ```mlir
    func.func @db(%dsum: tensor<8x28x28x32xf32>) -> tensor<32xf32> {
      %db = conv.bias_gradient %dsum layout(nhwc) : tensor<8x28x28x32xf32> -> tensor<32xf32>
      return %db : tensor<32xf32>
    }
    ```
    """

    name = "conv.bias_gradient"

    gradient = operand_def(TensorType)
    result = result_def(TensorType)
    layout_name = prop_def(StringAttr, prop_name="layout")

    traits = traits_def(Pure())

    @property
    def layout(self) -> Layout:
        return Layout.parse(self.layout_name.data, "n")

    def verify_(self) -> None:
        _verify_floats(self)
        layout, shape, given = self.layout, shape_of(self.gradient), self.gradient.type
        if len(shape) != layout.rank or shape[-1] != (layout.block or shape[-1]):
            raise Error(f"{given} does not have the layout {layout}")
        stored, block = layout.extent(shape, "c"), layout.block or 1
        if [ceil_div(extent, block) for extent in shape_of(self.result)] != [stored]:
            expected = tensor_of(element_of(self.result), [stored * block])
            raise Error(f"the result should be {expected}, not {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, clauses, extra, result = _parse_form(parser, 1, {"layout": CLAUSES["layout"]})
        spatial = SPATIAL_LETTERS.get(len(shape_of(operands[0])) - 2, "hw")
        if len(layouts := clauses.get("layout", [f"nc{spatial}"])) != 1:
            raise Error("give one layout: that of the convolution's result")
        properties = {"layout": StringAttr(layouts[0])}
        return cls.create(
            operands=operands, result_types=[result], properties=properties, attributes=extra
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(f" layout({self.layout_name.data})")
        print_types(printer, self, self.operands)


@irdl_op_definition
class ActivationGradientOp(IRDLOperation):
    """The gradient of `output = activation(sum + addends)`, for the sum and for each addend.

    It takes `activation(relu)`, the default, or `activation(relu6)`. It reads the forward output,
    so a fused layer need not keep the sum. It gives zero where the output is 0 (or 6), and NaN
    where the output is NaN.

    ```mlir
    func.func @dsum(%dy: tensor<8x32xf32>, %y: tensor<8x32xf32>) -> tensor<8x32xf32> {
      %dsum = conv.activation_gradient %dy, %y activation(relu6)
          : tensor<8x32xf32>, tensor<8x32xf32> -> tensor<8x32xf32>
      return %dsum : tensor<8x32xf32>
    }
    ```
    """

    name = "conv.activation_gradient"

    gradient = operand_def(TensorType)
    output = operand_def(TensorType)
    result = result_def(TensorType)
    activation = prop_def(StringAttr)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_floats(self)
        if self.activation.data not in ACTIVATIONS:
            known = " and ".join(ACTIVATIONS)
            raise Error(f"unknown activation '{self.activation.data}'; there are {known}")
        for what, value in (("forward output", self.output), ("result", self.result)):
            if value.type != self.gradient.type:
                raise Error(f"the {what} should be {self.gradient.type}, not {value.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, clauses, extra, result = _parse_form(parser, 2, {"activation": parse_activation})
        properties = {"activation": StringAttr(clauses.get("activation", "relu"))}
        return cls.create(
            operands=operands, result_types=[result], properties=properties, attributes=extra
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(f" activation({self.activation.data})")
        print_types(printer, self, self.operands)
