"""Convolutions and matrix products of 8-bit integers, with exact sums in int32."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from convopt.dialects.conv.settings import Settings
from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.convolution import bias_of
from convopt.frontend.onnx.ops.matmul import batched_product, require_matrices
from convopt.frontend.onnx.ops.products import with_rows_as_pixels
from convopt.frontend.onnx.ops.quantized.conversions import spread, zero_point
from convopt.frontend.onnx.ops.quantized.patterns import Pattern, deferred_sum
from convopt.frontend.onnx.ops.quantized.values import (
    I32,
    Grid,
    Linear,
    Quantized,
    compact,
    computed,
    deferred,
    product_of,
    quantized_of,
)
from convopt.frontend.onnx.ops.sliding import sliding_axes
from convopt.frontend.onnx.tensors import Tensor, broadcast_shape

_I16 = np.dtype(np.int16)
_SPAN = 255  # The most that two bytes can differ by.
_INT32_END = 1 << 31


def _centred(build: Builder, integers: Tensor, zero: Tensor) -> Tensor:
    """`integers - zero`: in int8 if that is known to hold it, or else in int16."""
    if zero.number == 0:
        return integers
    if integers.array is None or zero.array is None:
        return build.map(lambda q, z: q.cast(_I16) - z.cast(_I16), integers, zero)
    wide = np.subtract(integers.array, zero.array, dtype=_I16)
    narrow = wide.astype(np.int8)
    return Tensor.constant(narrow if np.array_equal(narrow, wide) else wide, name=integers.name)


def _filter_totals(weights: Array, axis: int) -> Array:
    others = tuple(other for other in range(weights.ndim) if other != axis)
    return weights.sum(others, dtype=np.int64)


def _largest_sums(weights: Tensor, axis: int) -> Array:
    """A bound on the sums of each filter. The filters lie along `axis`."""
    if weights.array is None:
        return np.full(weights.shape[axis], _SPAN**2 * weights.size // weights.shape[axis])
    return _SPAN * _filter_totals(np.abs(weights.array, dtype=_I16), axis)


def _convolve(
    build: Builder,
    image: Tensor,
    zero: Tensor,
    weights: Tensor,
    settings: Settings,
    bias: Array | None = None,
) -> Tensor:
    """The sums of `(image - zero) * weights`, plus the bias.

    With constants, the image is read as it is and padded with `zero`. That adds
    `zero * sum(weights)` to each sum, which the bias takes off again.
    """
    axis = settings.layouts[1].index("f") if settings.layouts else 0
    addend = np.zeros(weights.shape[axis], np.int64) + (0 if bias is None else bias)
    if zero.number is not None and weights.array is not None:
        addend -= int(zero.number) * _filter_totals(weights.array, axis)
        settings = replace(settings, pad_value=zero.number)
    else:
        image = _centred(build, image, zero)
    extra = Tensor.constant(addend.astype(I32), name="bias")[[Index.of("c")]]
    return build.convolution(image, weights, settings, lambda total, b: total + b, [extra])


def _is_filter(lhs: Tensor, weights: Tensor) -> bool:
    return weights.array is not None and weights.rank == 2 and lhs.size > 0 and weights.size > 0


def _multiply(
    build: Builder, lhs: Tensor, zero: Tensor, weights: Tensor, bias: Array | None = None
) -> Tensor:
    """`(lhs - zero) @ weights`. Only a constant matrix takes a bias."""
    if not _is_filter(lhs, weights):
        return batched_product(build, _centred(build, lhs, zero), weights)
    if zero.size > 1:
        lhs, zero = _centred(build, lhs, zero), Tensor.constant(0, _I16)
    filter_ = build.reshape(weights, [1, *weights.shape])
    settings = Settings(layouts=["nwc", "wcf"])
    return with_rows_as_pixels(
        build, lhs, lambda image: _convolve(build, image, zero, filter_, settings, bias)
    )


def _integer_bias(bias: Tensor | None, scale: Tensor, largest_sums: Array) -> Array | None:
    """The bias, if it counts in the steps of the sums and cannot make them overflow."""
    term = quantized_of(bias, 4) if bias else None
    if term is None or scale.array is None or term.grid.zero.number != 0:
        return None
    steps, own = term.integers.array, term.grid.scale.array
    if (
        steps is None
        or own is None
        or not steps.size == len(largest_sums) == prod(steps.shape[-1:])
    ):
        return None
    if scale.size > 1 and scale.size != steps.size:
        return None
    # The file has the product of the two scales, rounded to f32.
    is_same_step = np.allclose(own.ravel(), scale.array.ravel(), rtol=1e-6, atol=0)
    steps = steps.ravel().astype(np.int64)
    return steps if is_same_step and (np.abs(steps) + largest_sums < _INT32_END).all() else None


def _result(
    build: Builder, sums: Tensor, scale: Tensor, addend: Tensor | None, dtype: np.dtype[Any]
) -> Tensor:
    result = deferred(Linear([Quantized(sums, Grid(scale, Tensor.constant(0, I32)))]), dtype)
    if addend is None:
        return result
    if broadcast_shape(addend.shape, sums.shape) != sums.shape:
        raise Error(f"the shape {addend.shape} does not broadcast to {sums.shape}")
    return deferred_sum(result, addend) or build.map(
        lambda a, b: a + b, computed(build, result), computed(build, addend)
    )


def _conv_settings(node: Node) -> Settings:
    return Settings(groups=node.attribute("group", 1)).along(sliding_axes(node, node[1].shape[2:]))


def _conv(node: Node, build: Builder) -> Tensor | None:
    image, filter_, rank = quantized_of(node[0]), quantized_of(node[1]), node[0].rank
    if image is None or filter_ is None or node[1].size == 0:
        return None
    node.require_floats()
    settings, bias = _conv_settings(node), bias_of(node, node[1].shape[0])
    if not all(image.grid.is_uniform_along(axis) for axis in range(-rank, 0)):
        return None
    if not all(filter_.grid.is_uniform_along(axis) for axis in range(1 - rank, 0)):
        return None
    weights = _centred(build, filter_.integers, filter_.grid.zero)
    if (largest := _largest_sums(weights, 0)).max() >= _INT32_END:
        return None
    ones = [1] * (rank - 2)
    scale = product_of(build, image.grid.scale, filter_.grid.scale)
    scale = compact(build, build.reshape(scale, [scale.size, *ones]))
    steps = _integer_bias(bias, scale, largest)
    sums = _convolve(build, image.integers, image.grid.zero, weights, settings, steps)
    addend = None
    if bias is not None and steps is None:
        addend = build.reshape(computed(build, bias), [bias.size, *ones])
    return _result(build, sums, scale, addend, node[0].dtype)


def _product(
    node: Node, build: Builder, lhs: Quantized, rhs: Quantized, alpha: float = 1
) -> Tensor | None:
    """The scales may differ between the rows of `lhs` and between the columns of `rhs`."""
    node.require_floats()
    require_matrices(lhs.integers, rhs.integers)
    if not (lhs.grid.is_uniform_along(-1) and rhs.grid.is_uniform_along(-2)):
        return None
    has_vector = min(lhs.integers.rank, rhs.integers.rank) == 1
    if has_vector and any(t.rank for t in (*lhs.tensors[1:], *rhs.tensors[1:])):
        return None
    weights, addend, steps = _centred(build, rhs.integers, rhs.grid.zero), node.optional(2), None
    is_filter = _is_filter(lhs.integers, weights)
    largest = (
        _largest_sums(weights, 1) if is_filter else np.array(_SPAN**2 * lhs.integers.shape[-1])
    )
    if largest.max() >= _INT32_END:
        return None
    scale = product_of(build, Tensor.constant(alpha), lhs.grid.scale, rhs.grid.scale)
    if is_filter and lhs.grid.scale.size == 1 and addend and addend.rank <= lhs.integers.rank:
        steps = _integer_bias(addend, scale, largest)
    sums = _multiply(build, lhs.integers, lhs.grid.zero, weights, steps)
    return _result(build, sums, scale, addend if steps is None else None, node[0].dtype)


def _matmul(node: Node, build: Builder) -> Tensor | None:
    lhs, rhs = quantized_of(node[0]), quantized_of(node[1])
    return _product(node, build, lhs, rhs) if lhs and rhs else None


def _gemm(node: Node, build: Builder) -> Tensor | None:
    lhs, rhs = quantized_of(node[0]), quantized_of(node[1])
    if lhs is None or rhs is None or (node[0].rank, node[1].rank) != (2, 2):
        return None
    if node.attribute("beta", 1.0) != 1 and node.optional(2):
        return None
    lhs = lhs.transposed(build, [1, 0]) if node.attribute("transA") else lhs
    rhs = rhs.transposed(build, [1, 0]) if node.attribute("transB") else rhs
    return _product(node, build, lhs, rhs, node.attribute("alpha", 1.0))


def require_8_bits(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if tensor.dtype not in (np.int8, np.uint8):
            raise Error(f"it is supported on int8 and uint8, not on {tensor.dtype}")


def for_matrix(build: Builder, parameter: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """A scale or a zero point for each row (axis -2) or column (-1), perhaps of each matrix."""
    if parameter.rank < 2 or parameter.size == 1:
        return spread(build, parameter, matrix.shape, axis if matrix.rank > 1 else None)
    fits = broadcast_shape(parameter.shape, matrix.shape) == matrix.shape
    if not fits or parameter.shape[-3 - axis] != 1:
        raise Error(f"scales or zero points of shape {parameter.shape} do not fit {matrix.shape}")
    return compact(build, parameter)


def _zero_points(node: Node) -> list[Tensor]:
    require_8_bits([node[0], node[1]])
    return [zero_point(node.optional(place + 2), node[place].dtype) for place in (0, 1)]


def _conv_integer(node: Node, build: Builder) -> Tensor:
    image_zero, filter_zero = _zero_points(node)
    settings = _conv_settings(node)
    weights = _centred(build, node[1].signed, spread(build, filter_zero, node[1].shape, 0))
    zero = spread(build, image_zero, node[0].shape, None)
    return _convolve(build, node[0].signed, zero, weights, settings)


def _matmul_integer(node: Node, build: Builder) -> Tensor:
    lhs_zero, rhs_zero = _zero_points(node)
    require_matrices(node[0], node[1])
    weights = _centred(build, node[1].signed, for_matrix(build, rhs_zero, node[1], -1))
    return _multiply(build, node[0].signed, for_matrix(build, lhs_zero, node[0], -2), weights)


PATTERNS: dict[str, Pattern] = {"Conv": _conv, "Gemm": _gemm, "MatMul": _matmul}
CONVERTERS: dict[str, Converter] = {"ConvInteger": _conv_integer, "MatMulInteger": _matmul_integer}
