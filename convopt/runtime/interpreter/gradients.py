"""The gradient ops, by their definitions: one tap of the filter at a time."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.dialects import conv
from convopt.dialects.conv.geometry import Geometry, Layout
from convopt.dialects.conv.scalar import ACTIVATIONS
from convopt.dialects.index import Index
from convopt.runtime.interpreter.scalars import storage_type
from convopt.runtime.interpreter.slabs import Slab

Array = NDArray[Any]


def _places(layout: Layout, shape: Sequence[int]) -> tuple[Array, ...]:
    """Where `layout` keeps each element of a channels-first array of that shape."""
    slab = Slab.of(loops := dict(zip("nc" + layout.spatial, shape)))
    first, channel, *spatial = map(Index.of, loops)
    return tuple(map(slab.evaluate, layout.subscripts(first, channel, spatial)))


def _shapes(geometry: Geometry) -> tuple[list[int], list[int], list[int]]:
    """Of the input, the filter and the result, with channels first."""
    return (
        [geometry.batch, geometry.channels, *(axis.size for axis in geometry.axes)],
        [geometry.filters, geometry.group_channels, *(axis.kernel for axis in geometry.axes)],
        [geometry.batch, geometry.filters, *geometry.outputs],
    )


def _windows(geometry: Geometry) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """Each tap, and the cells of the padded input that it reads."""
    for tap in product(*(range(axis.kernel) for axis in geometry.axes)):
        cells = (
            slice(k * a.dilation, k * a.dilation + (a.output - 1) * a.stride + 1, a.stride)
            for k, a in zip(tap, geometry.axes)
        )
        yield (..., *tap), (..., *cells)


def _margins(geometry: Geometry) -> list[tuple[int, int]]:
    return [(0, 0), (0, 0), *((axis.before, axis.after) for axis in geometry.axes)]


def _in_groups(array: Array, geometry: Geometry) -> Array:
    """As [image, group, channel, pixel]."""
    return array.reshape(geometry.batch, geometry.groups, array.shape[1] // geometry.groups, -1)


def input_gradient(
    op: conv.InputGradientOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    settings, geometry, total = op.settings, op.geometry, storage_type(op.accumulator, wide)
    image, kernel, outputs = _shapes(geometry)
    gradient = operands[0][_places(settings.output_layout, outputs)].astype(total)
    filter_ = operands[1][_places(settings.filter_layout, kernel)].astype(total)
    padded = np.pad(np.zeros(image, total), _margins(geometry))
    for tap, cells in _windows(geometry):
        weights = filter_[tap].reshape(geometry.groups, geometry.group_filters, -1)
        padded[cells] += (weights.mT @ _in_groups(gradient, geometry)).reshape(padded[cells].shape)
    inside = (slice(axis.before, axis.before + axis.size) for axis in geometry.axes)
    result[_places(settings.input_layout, image)] = padded[(..., *inside)]


def filter_gradient(
    op: conv.FilterGradientOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    settings, geometry, total = op.settings, op.geometry, storage_type(op.accumulator, wide)
    shape, kernel, outputs = _shapes(geometry)
    gradient = operands[0][_places(settings.output_layout, outputs)].astype(total)
    image = operands[1][_places(settings.input_layout, shape)].astype(total)
    padded = np.pad(image, _margins(geometry), constant_values=settings.pad_value)
    sums = np.empty(kernel, total)
    for tap, cells in _windows(geometry):
        products = _in_groups(gradient, geometry) @ _in_groups(padded[cells], geometry).mT
        sums[tap] = products.sum(axis=0).reshape(kernel[:2])
    result[_places(settings.filter_layout, kernel)] = sums


def bias_gradient(
    op: conv.BiasGradientOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    axes = tuple(axis for axis, letter in enumerate(op.layout.order) if letter != "c")
    result[:] = operands[0].sum(axes, np.float64).reshape(-1)[: len(result)]


def activation_gradient(
    op: conv.ActivationGradientOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    gradient, output = operands
    result[...] = np.where(np.isnan(output), output, gradient)
    for kind, limit in ACTIVATIONS[op.activation.data]:
        result[output <= limit if kind == "max" else output >= limit] = 0
