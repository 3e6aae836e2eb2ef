"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from typing import Any

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import numpy_type
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.quantized.rounding import quantize
from convopt.frontend.onnx.ops.quantized.values import (
    F32,
    Grid,
    Linear,
    Quantized,
    compact,
    computed,
    deferred,
)
from convopt.frontend.onnx.ops.reduction import reduce_axes
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor, axis_among, indices_over
from convopt.multiples import ceil_div

UINT8 = np.dtype(np.uint8)
_QUANTIZED_TYPES = ("int8", "uint8", "int16", "uint16")
_PACKED_TYPES = ("int4", "uint4", "int2", "uint2")


def spread(
    build: Builder, parameter: Tensor, shape: tuple[int, ...], axis: int | None, block: int = 0
) -> Tensor:
    """A scale or a zero point, as a tensor that broadcasts against integers of `shape`."""
    if parameter.size == 1:
        return build.reshape(parameter, ())
    if axis is None:
        raise Error(f"it needs one scale and one zero point for a tensor, not {parameter.shape}")
    axis = axis_among(axis, len(shape))
    expected = (shape[axis],)
    if block:
        expected = (*shape[:axis], ceil_div(shape[axis], block), *shape[axis + 1 :])
    if parameter.shape != expected:
        raise Error(
            f"the scales and zero points along axis {axis} of {shape} must have the shape "
            f"{expected}, not {parameter.shape}"
        )
    if not block:
        ones = [1] * (len(shape) - 1 - axis)
        return compact(build, build.reshape(parameter, [parameter.size, *ones]))
    subscripts = indices_over(shape)
    subscripts[axis] //= block
    return build.window(parameter[subscripts], shape)


def zero_point(zero: Tensor | None, dtype: np.dtype[Any]) -> Tensor:
    """The signed zero point of integers of `dtype`."""
    if zero is not None and zero.dtype != dtype:
        raise Error(f"a zero point of {zero.dtype} does not go with integers of {dtype}")
    return (zero or Tensor.constant(0, dtype)).signed


def scale_of(build: Builder, scale: Tensor) -> Tensor:
    if scale.dtype not in (np.float16, F32):
        raise Error(f"a scale of {scale.dtype} is not supported, only float32 and float16")
    return computed(build, scale)


def require_quantized(dtype: np.dtype[Any], *others: str) -> None:
    if dtype.name not in (known := (*_QUANTIZED_TYPES, *others)):
        raise Error(f"quantisation to {dtype} is not supported, only to {', '.join(known)}")


def _grid(node: Node, build: Builder, zero: Tensor) -> Grid:
    axis, block = node.attribute("axis", 1), node.attribute("block_size", 0)
    if block < 0:
        raise Error(f"block_size must not be negative, but is {block}")
    parameters = scale_of(build, node[1]), zero
    return Grid(*(spread(build, tensor, node[0].shape, axis, block) for tensor in parameters))


def _type_attribute(node: Node, name: str, default: np.dtype[Any]) -> np.dtype[Any]:
    return numpy_type(code) if (code := node.attribute(name)) else default


def _float_attribute(node: Node, name: str) -> np.dtype[Any]:
    """A float type that is the scale's by default."""
    if (dtype := _type_attribute(node, name, node[1].dtype)) not in (np.float16, F32):
        raise Error(f"{dtype} is not supported as its {name}, only float32 and float16")
    return dtype


def _quantize_linear(node: Node, build: Builder) -> Tensor:
    node.without_effect("saturate")  # It concerns 8-bit floats, which are refused.
    zero = node.optional(2)
    require_quantized(dtype := _type_attribute(node, "output_dtype", zero.dtype if zero else UINT8))
    grid = _grid(node, build, zero_point(zero, dtype))
    grid = Grid(build.cast(grid.scale, _float_attribute(node, "precision")), grid.zero)
    return quantize(build, node[0], grid).shifted_to(dtype)


def _dequantize_linear(node: Node, build: Builder) -> Tensor:
    integers, zero = node[0], node.optional(2)
    if integers.dtype.name in _PACKED_TYPES:  # They occur only in constants.
        integers, zero = (t and build.cast(t, np.dtype(np.int8)) for t in (integers, zero))
        assert integers is not None
    require_quantized(integers.dtype, "int32")
    term = Quantized(integers.signed, _grid(node, build, zero_point(zero, integers.dtype)))
    result = deferred(Linear([term]), _float_attribute(node, "output_dtype"))
    result.name = integers.name
    return result


def _dynamic_quantize_linear(node: Node, build: Builder) -> list[Tensor]:
    """The range of the data, widened to hold zero, is spread over all of uint8."""

    def step(least: Scalar, most: Scalar) -> Scalar:
        span = most.max(0) - least.min(0)
        return span.compare("eq", 0).select(span.like(1), span / 255)

    node.require_floats()
    floats = computed(build, node[0])
    axes = range(floats.rank)
    least, most = (reduce_axes(kind, build, floats, axes, False) for kind in ("min", "max"))
    scale = build.map(step, least, most)
    zero = quantize(build, build.map(lambda x: -x, least), Grid(scale, zero_point(None, UINT8)))
    return [
        quantize(build, floats, Grid(scale, zero)).shifted_to(UINT8),
        scale,
        zero.shifted_to(UINT8),
    ]


CONVERTERS: dict[str, Converter] = {
    "QuantizeLinear": _quantize_linear,
    "DequantizeLinear": _dequantize_linear,
    "DynamicQuantizeLinear": _dynamic_quantize_linear,
    "com.microsoft.QuantizeLinear": _quantize_linear,
    "com.microsoft.DequantizeLinear": _dequantize_linear,
}
