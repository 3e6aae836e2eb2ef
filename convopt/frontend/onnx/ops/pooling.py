"""MaxPool and AveragePool: pad if need be, then reduce each window."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, neutral, require_storable
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.ops.sliding import AUTO_PADS, sliding_axes
from convopt.frontend.onnx.tensors import Tensor, indices_over
from convopt.multiples import ceil_div
from convopt.sizes import highest, is_symbolic


def _with_overhang(axis: Axis) -> Axis:
    """ceil_mode keeps a last window that overhangs, unless it starts in the padding."""
    outputs = ceil_div(axis.before + axis.size + axis.after - axis.span, axis.stride) + 1
    if (outputs - 1) * axis.stride >= axis.before + axis.size:
        outputs -= 1
    return replace(axis, after=(outputs - 1) * axis.stride + axis.span - axis.before - axis.size)


def _pool_axes(node: Node) -> tuple[list[Axis], list[Axis]]:
    """The axes with the node's own padding, and with the padding that its windows need."""
    stated = needed = sliding_axes(node, node.attribute("kernel_shape"))
    is_ceiled, auto_pad = node.choice("ceil_mode", (0, 1)), node.choice("auto_pad", AUTO_PADS)
    if is_ceiled and auto_pad == "NOTSET":
        needed = [_with_overhang(axis) for axis in stated]
    if is_ceiled and node.proto.op_type == "QLinearAveragePool" and auto_pad in ("NOTSET", "VALID"):
        # onnxruntime's own op takes the overhang for padding, and VALID for pads of zero.
        stated = needed = [_with_overhang(axis) for axis in stated]
    for axis in needed:
        if axis.output < 1:
            raise Error(f"a window of {axis.span} cells does not fit in {axis.size} and the pads")
    return stated, needed


def _pool(build: Builder, kind: str, image: Tensor, axes: Sequence[Axis], fill: float) -> Tensor:
    overhangs = [axis.reach - axis.before - axis.size for axis in axes]
    after = [cells if highest(cells) > 0 else 0 for cells in overhangs]
    padded = build.pad(image, [axis.before for axis in axes], after, fill)
    n, c, *outputs = indices_over(shape := [*image.shape[:2], *(axis.output for axis in axes)])
    taps = {f"k{axis.letter}": axis.kernel for axis in axes}
    cells = [
        a.padded_position(output, Index.of(tap)) for a, output, tap in zip(axes, outputs, taps)
    ]
    return build.reduce(kind, padded[[n, c, *cells]], shape, taps)


def _max_pool(node: Node, build: Builder) -> Tensor:
    node.without_effect("storage_order")  # It concerns the indices, which are refused.
    if node[0].dtype.kind == "b":
        raise Error("it is supported on numbers, not on bool")
    return _pool(build, "max", node[0], _pool_axes(node)[1], neutral("max", node[0].dtype))


def _counts_all(axis: Axis, outputs: int, with_padding: bool) -> bool:
    """Whether every cell of every window counts, at any size."""
    beyond = (outputs - 1) * axis.stride + axis.span - axis.before - axis.size
    return (
        highest(beyond - axis.after) <= 0
        if with_padding
        else max(axis.before, highest(beyond)) <= 0
    )


def _cells_counted(axis: Axis, outputs: int, with_padding: bool) -> Array:
    """The divisor of each window along one axis. What overhangs `axis` never counts."""
    low, high = (-axis.before, axis.size + axis.after) if with_padding else (0, axis.size)
    if is_symbolic(axis.size) and _counts_all(axis, outputs, with_padding):
        return np.array([axis.kernel])
    require_storable([outputs, axis.kernel], np.dtype(np.int64))
    starts = np.arange(outputs)[:, np.newaxis] * axis.stride - axis.before
    cells = starts + np.arange(axis.kernel) * axis.dilation
    counts = ((low <= cells) & (cells < high)).sum(axis=1)
    return counts[:1] if (counts == counts[0]).all() else counts


def window_sums(node: Node, build: Builder, image: Tensor, fill: float = 0) -> tuple[Tensor, Array]:
    """The sum of each window of an AveragePool, and the factor that makes it the average."""
    stated, needed = _pool_axes(node)
    total = _pool(build, "add", image, needed, fill)
    with_padding = node.choice("count_include_pad", (0, 1))
    if with_padding and any(a.dilation > 1 and b.after > a.after for a, b in zip(stated, needed)):
        raise Error(
            "count_include_pad is not supported where a dilated window overhangs under ceil_mode: "
            "ONNX's tests count the overhang there, and onnxruntime does not"
        )
    counts = [_cells_counted(a, size, with_padding) for a, size in zip(stated, total.shape[2:])]
    return total, 1 / np.maximum(reduce(np.multiply.outer, counts), 1)


def _average_by_counting(node: Node, build: Builder) -> Tensor:
    """With symbolic sizes there can be no table of divisors. A pool of ones makes it."""
    image, axes = node[0], _pool_axes(node)[1]
    one = Tensor.constant(1, image.dtype)[[]]
    ones = build.elementwise(lambda x: x, [one], [1, 1, *image.shape[2:]])
    total, counts = (_pool(build, "add", tensor, axes, 0) for tensor in (image, ones))
    return build.map(lambda x, count: x * (1 / count.max(1)), total, counts)


def _average_pool(node: Node, build: Builder) -> Tensor:
    node.require_floats()
    if (
        is_symbolic(*node[0].shape[2:])
        and not node.choice("count_include_pad", (0, 1))
        and not all(_counts_all(axis, axis.output, False) for axis in _pool_axes(node)[1])
    ):
        return _average_by_counting(node, build)
    total, share = window_sums(node, build, node[0])
    return build.map(lambda x, factor: x * factor, total, Tensor.constant(share, total.dtype))


CONVERTERS: dict[str, Converter] = {"MaxPool": _max_pool, "AveragePool": widened(_average_pool)}
