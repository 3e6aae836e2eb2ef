"""Whether a compiled layer keeps the contract of docs/numerics.md, on data as users have it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import is_float
from convopt.lowering.accuracy.rounding import TOLERANCE
from convopt.model.signature import port_of
from convopt.ports import Array
from convopt.runtime.interpreter.tensors import apply_epilogue, convolution_sums, places_in
from convopt.runtime.native.memory import aligned_array
from convopt.tools.sample_data import one_pixel, sample_filter, sample_input

_KINDS = ("flat background", "offset", "channel scales")
_CANCELLATION = 1e-6  # Where terms cancel, f32 cannot hold a sum closer than this share of them.


@dataclass(frozen=True)
class _Sample:
    operands: Sequence[Array]
    expected: Array
    """With channels first. A NaN marks a cell that is not judged."""
    tolerance: Array
    has_nan: bool


class Validation:
    """Of one layer, or of a chain."""

    def __init__(self, op: ConvolutionOp, *later: ConvolutionOp) -> None:
        self._ops, self._random = (op, *later), np.random.default_rng(0)
        self.values = [op.image, *(value for each in self._ops for value in each.operands[1:])]
        self.operands = _operands(op, self._random)
        """An array for each of the `values`, with an input of noise."""
        self.operands += [array for each in later for array in _operands(each, self._random)[1:]]
        self._samples = [self._sample(self.operands)]
        if is_float(op.image) and constant_elements(op.image) is None:
            kinds = [*_KINDS, *["sample scales"] * (op.geometry.batch > 1)]
            self._samples += [self._sample(self._with_input(kind)) for kind in kinds]
            self._samples.append(self._sample(self._with_input("hole", has_nan=True)))

    def accepts(
        self, run: Callable[[Sequence[Array]], Array], is_guarded: bool, room: float = 1
    ) -> bool:
        """`run` takes the operands. A guarded algorithm never gets to see a NaN."""
        cells = _result_cells(self._ops[-1])
        for sample in self._samples:
            if not (is_guarded and sample.has_nan):
                with np.errstate(invalid="ignore"):
                    errors = np.abs(run(sample.operands)[cells] - sample.expected)
                if not np.all((errors <= room * sample.tolerance) | np.isnan(sample.expected)):
                    return False
        return True

    def _with_input(self, kind: str, has_nan: bool = False) -> list[Array]:
        geometry, (noise, *others) = self._ops[0].geometry, self.operands
        shape = geometry.batch, geometry.channels, *(axis.size for axis in geometry.axes)
        values = sample_input(kind, shape, self._random)
        values[one_pixel(shape, self._random) & has_nan] = np.nan
        image = aligned_array(noise.shape, noise.dtype)
        image[...] = noise
        image[places_in(self._ops[0].settings.input_layout, shape)] = values
        return [image, *others]

    def _sample(self, operands: Sequence[Array]) -> _Sample:
        *earlier, last = self._ops
        image, others, doubt = operands[0], iter(operands[1:]), None
        for op in earlier:
            judged = _judge(op, [image, *islice(others, len(op.operands) - 1)], doubt)
            image, doubt = (_as_result(op, array) for array in judged)
        expected, tolerance = _judge(last, [image, *others], doubt)
        return _Sample(operands, expected, tolerance, bool(np.isnan(operands[0]).any()))


def _result_cells(op: ConvolutionOp) -> Any:
    shape = op.geometry.batch, op.geometry.filters, *op.geometry.outputs
    return places_in(op.settings.output_layout, shape)


def _as_result(op: ConvolutionOp, channels_first: Array) -> Array:
    port = port_of("result", op.result.type)
    (result := np.zeros(port.shape, port.dtype))[_result_cells(op)] = channels_first
    return result


@np.errstate(all="ignore")
def _judge(
    op: ConvolutionOp, operands: Sequence[Array], doubt: Array | None
) -> tuple[Array, Array]:
    """The exact result, and how far it moves if the sums move by their allowed error.

    `doubt` is how far the input may be off, if an earlier layer has computed it.
    """
    image, filter_, *extras = operands
    dtype = port_of("result", op.result.type).dtype

    def finished(sums: Array, wide: bool = dtype.kind == "f") -> Array:
        return apply_epilogue(op, sums, extras, wide).astype(np.float64)

    expected = finished(sums := convolution_sums(op, image, filter_, dtype.kind == "f"))
    tolerance = np.zeros(())
    if is_float(op.accumulator):
        terms = _largest(convolution_sums(op, abs(image), abs(filter_), False), 2)
        allowed = np.minimum(TOLERANCE * terms, TOLERANCE * _largest(sums, 1))
        if doubt is not None:
            allowed = allowed + convolution_sums(op, doubt, abs(filter_), False)
        allowed = (allowed + _CANCELLATION * terms).astype(sums.dtype)
        tolerance = np.fmax(*(abs(finished(sums + n * allowed) - expected) for n in (-1, 1)))
    if dtype.kind == "f":  # The epilogue rounds too, and its terms may cancel.
        narrow = finished(sums.astype(port_of("sums", op.accumulator).dtype), wide=False)
        expected[abs(expected) > np.finfo(dtype).max / 2] = np.nan
        rounding = max(TOLERANCE, float(np.finfo(dtype).eps)) * abs(expected)
        tolerance = _largest(np.fmax(tolerance, rounding) + 4 * abs(narrow - expected), 2)
        tolerance += np.finfo(dtype).tiny
    return expected, tolerance


def _largest(array: Array, first_axis: int) -> Array:
    """Over that axis and the later ones, NaNs aside."""
    axes = tuple(range(first_axis, array.ndim))
    return np.fmax.reduce(np.abs(array), axes, keepdims=True, initial=0)


def _operands(op: ConvolutionOp, random: Generator) -> list[Array]:
    """Constants are the layer's own. But a filter of one value would hide a mistake in an index."""
    arrays: list[Array] = []
    for position, value in enumerate(op.operands):
        port, elements = port_of("operand", value.type), constant_elements(value)
        arrays.append(array := aligned_array(port.shape, port.dtype))
        own = to_array(elements) if elements is not None else None
        if own is not None and (position > 1 or own.min() < own.max()):
            array[...] = own
        elif position == 1 and is_float(value):
            geometry = op.geometry
            shape = geometry.filters, geometry.group_channels, *(a.kernel for a in geometry.axes)
            cells = places_in(op.settings.filter_layout, shape)
            array[cells] = sample_filter("noise", shape, random)
        else:
            array[...] = port.random(random)
    return arrays
