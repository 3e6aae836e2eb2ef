"""The QOperator form. Each node dequantises its inputs, applies a float op, and quantises."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.quantized.conversions import UINT8, scale_of, spread, zero_point
from convopt.frontend.onnx.ops.quantized.products import for_matrix, require_8_bits
from convopt.frontend.onnx.ops.quantized.rounding import quantize
from convopt.frontend.onnx.ops.quantized.values import (
    F32,
    I32,
    Grid,
    Linear,
    Quantized,
    compact,
    deferred,
    product_of,
)
from convopt.frontend.onnx.tensors import Tensor


class _Operator:
    """A node in which each tensor of integers is followed by its scale and its zero point."""

    def __init__(self, node: Node, build: Builder, plain: Converter) -> None:
        self.node, self.build, self._plain = node, build, plain
        self._dtype = UINT8

    def grid(self, place: int, dtype: np.dtype, fit: Callable[[Tensor], Tensor]) -> Grid:
        scale = self.build.cast(scale_of(self.build, self.node[place]), F32)
        return Grid(fit(scale), fit(zero_point(self.node.optional(place + 1), dtype)))

    def operand(self, place: int, axis: int | None = None) -> Quantized:
        """With a scale for the whole tensor, or for each index along `axis`."""
        shape = self.node[place].shape
        return self._operand(place, lambda tensor: spread(self.build, tensor, shape, axis))

    def matrix(self, place: int, axis: int) -> Quantized:
        matrix = self.node[place]
        return self._operand(place, lambda tensor: for_matrix(self.build, tensor, matrix, axis))

    def _operand(self, place: int, fit: Callable[[Tensor], Tensor]) -> Quantized:
        require_8_bits([integers := self.node[place]])
        self._dtype = integers.dtype
        return Quantized(integers.signed, self.grid(place + 1, integers.dtype, fit))

    def bias(self, place: int, *scales: Tensor) -> Quantized | None:
        """int32, in steps of the product of `scales`, which vary along one axis at most."""
        if (bias := self.node.optional(place)) is None:
            return None
        if bias.dtype != I32:
            raise Error(f"its bias must hold int32, not {bias.dtype}")
        scale = product_of(self.build, *scales)
        scale = compact(self.build, self.build.reshape(scale, [scale.size]))
        return Quantized(bias, Grid(scale, Tensor.constant(0, I32)))

    def in_floats(self, operands: Sequence[Quantized | Tensor | None]) -> Tensor:
        inputs = self.node.inputs
        self.node.inputs = [
            deferred(Linear([x]), F32) if isinstance(x, Quantized) else x for x in operands
        ]
        result = self._plain(self.node, self.build)
        self.node.inputs = inputs
        return result if isinstance(result, Tensor) else result[0]

    def quantized(self, result: Tensor, place: int) -> Tensor:
        """Without a zero point, the result has the type of the operands."""
        dtype = self._dtype
        if zero := self.node.optional(place + 1):
            require_8_bits([zero])
            dtype = zero.dtype
        grid = self.grid(place, dtype, lambda t: spread(self.build, t, result.shape, None))
        return quantize(self.build, result, grid).shifted_to(dtype)


def _conv(op: _Operator) -> Tensor:
    image, filter_ = op.operand(0), op.operand(3, axis=0)
    bias = op.bias(8, image.grid.scale, filter_.grid.scale)
    return op.quantized(op.in_floats([image, filter_, bias]), 6)


def _matmul(op: _Operator) -> Tensor:
    return op.quantized(op.in_floats([op.matrix(0, -2), op.matrix(3, -1)]), 6)


def _gemm(op: _Operator) -> Tensor:
    """Without an output scale, the result stays in floats."""
    rhs, lhs = op.operand(3, axis=0 if op.node.attribute("transB") else 1), op.operand(0)
    alpha = Tensor.constant(op.node.attribute("alpha", 1.0))
    result = op.in_floats([lhs, rhs, op.bias(6, alpha, lhs.grid.scale, rhs.grid.scale)])
    return op.quantized(result, 7) if op.node.optional(7) else result


def _unary(op: _Operator) -> Tensor:
    return op.quantized(op.in_floats([op.operand(0)]), 3)


def _binary(op: _Operator) -> Tensor:
    return op.quantized(op.in_floats([op.operand(0), op.operand(3)]), 6)


def _pool(op: _Operator) -> Tensor:
    if not op.node.choice("channels_last", (0, 1)):
        return _unary(op)
    spatial = range(1, op.node[0].rank - 1)
    image = op.operand(0).transposed(op.build, [0, len(spatial) + 1, *spatial])
    result = op.quantized(op.in_floats([image]), 3)
    return op.build.transpose(result, [0, *(axis + 1 for axis in spatial), 1])


def _softmax(op: _Operator) -> Tensor:
    op.node.opset = op.node.attribute("opset", op.node.opset)
    op.node.set_default("axis", -1)  # In every opset, unlike Softmax.
    return _unary(op)


def _concat(op: _Operator) -> Tensor:
    pieces = [op.operand(place) for place in range(2, len(op.node.inputs), 3)]
    return op.quantized(op.in_floats(pieces), 0)


def _where(op: _Operator) -> Tensor:
    return op.quantized(op.in_floats([op.node[0], op.operand(1), op.operand(4)]), 7)


# For each op: the float op that it stands for, how it is read, and the most inputs that it has.
_OPERATORS: dict[str, tuple[str, Callable[[_Operator], Tensor], int | None]] = {
    "QLinearConv": ("Conv", _conv, 9),
    "QLinearMatMul": ("MatMul", _matmul, 8),
    "com.microsoft.QGemm": ("Gemm", _gemm, 9),
    "com.microsoft.QLinearAdd": ("Add", _binary, 8),
    "com.microsoft.QLinearMul": ("Mul", _binary, 8),
    "com.microsoft.QLinearSigmoid": ("Sigmoid", _unary, 5),
    "com.microsoft.QLinearLeakyRelu": ("LeakyRelu", _unary, 5),
    "com.microsoft.QLinearSoftmax": ("Softmax", _softmax, 5),
    "com.microsoft.QLinearAveragePool": ("AveragePool", _pool, 5),
    "com.microsoft.QLinearGlobalAveragePool": ("GlobalAveragePool", _pool, 5),
    "com.microsoft.QLinearConcat": ("Concat", _concat, None),
    "com.microsoft.QLinearWhere": ("Where", _where, 9),
}


def _convert(kind: str, floats: Mapping[str, Converter], node: Node, build: Builder) -> Tensor:
    counterpart, read, most = _OPERATORS[kind]
    if most is not None and len(node.inputs) > most:
        raise Error(f"it takes at most {most} inputs, not {len(node.inputs)}")
    return read(_Operator(node, build, floats[counterpart]))


def converters_around(floats: Mapping[str, Converter]) -> dict[str, Converter]:
    return {kind: partial(_convert, kind, floats) for kind in _OPERATORS}
