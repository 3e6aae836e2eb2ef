"""A converter for each supported op, in one file for each family."""

from convopt.frontend.onnx.node import Converter
from convopt.frontend.onnx.ops import (
    attention,
    constants,
    convolution,
    einsum,
    elementwise,
    fused,
    indexing,
    matmul,
    normalization,
    pooling,
    quantized,
    reduction,
    reshaping,
    resize,
    slicing,
)

_PLAIN: dict[str, Converter] = {
    **attention.CONVERTERS,
    **constants.CONVERTERS,
    **convolution.CONVERTERS,
    **einsum.CONVERTERS,
    **elementwise.CONVERTERS,
    **indexing.CONVERTERS,
    **matmul.CONVERTERS,
    **normalization.CONVERTERS,
    **pooling.CONVERTERS,
    **reduction.CONVERTERS,
    **reshaping.CONVERTERS,
    **resize.CONVERTERS,
    **slicing.CONVERTERS,
}

_STANDARD = quantized.converters_around(_PLAIN)
CONVERTERS = _STANDARD | fused.converters_around(_STANDARD)
