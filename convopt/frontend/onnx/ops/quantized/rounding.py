"""From real numbers to the integers of a grid."""

import numpy as np
from xdsl.dialects import arith, math

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.ops.quantized.values import (
    F32,
    I32,
    Grid,
    Joined,
    Linear,
    Quantized,
    compact,
    computed,
    pending_form,
)
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor

# Up to here, f32 resolves a sixteenth of a step. A larger offset could cancel a term inexactly.
_LARGEST_OFFSET = 1 << 20
_SAFE_TO_CONVERT = 1 << 30  # To i32, with room for rounding errors.


def quantize(build: Builder, tensor: Tensor, grid: Grid) -> Tensor:
    """Signed integers. Floats are rounded exactly, and deferred ones to within one step."""
    form = pending_form(tensor) if grid.numbers else None
    if isinstance(form, Joined):
        return build.concat([quantize(build, piece, grid) for piece in form.pieces], form.axis)
    if isinstance(form, Linear):
        if earlier := next((q for q in form.rounded if q.grid.equals(grid)), None):
            return earlier.integers
        if result := _requantize(build, form, grid):
            form.rounded.append(Quantized(result, grid))
            return result
    return _quantize_floats(build, build.cast(computed(build, tensor), grid.scale.dtype), grid)


def _rounded(floats: Array, scale: Array, zero: Array) -> Array:
    limits = np.iinfo(zero.dtype)
    steps = np.rint(floats / scale).astype(F32) + zero
    return np.asarray(np.fmin(np.fmax(steps, limits.min), limits.max), zero.dtype)


def _clamped(x: Scalar, low: float, high: float) -> Scalar:
    """These two ops turn a NaN into `low`, so the conversion to an integer is always defined."""
    return x.apply(arith.MaxnumfOp, low).apply(arith.MinnumfOp, high)


def _quantize_floats(build: Builder, floats: Tensor, grid: Grid) -> Tensor:
    """ONNX's formula to the letter: ties go to even before the zero point is added."""
    dtype, limits = grid.zero.dtype, np.iinfo(grid.zero.dtype)
    if floats.array is not None and grid.scale.array is not None and grid.zero.array is not None:
        array = _rounded(floats.array, grid.scale.array, grid.zero.array)
        return Tensor.constant(array, name=floats.name)

    def formula(x: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
        # One instruction rounds and converts, and another clamps and narrows.
        steps = _clamped((x / scale).cast(F32), -_SAFE_TO_CONVERT, _SAFE_TO_CONVERT)
        total = steps.apply(math.RoundEvenOp).cast(I32) + zero
        return total.max(limits.min).min(limits.max).cast(dtype)

    return build.map(formula, floats, grid.scale, build.cast(grid.zero, I32))


def _requantize(build: Builder, form: Linear, grid: Grid) -> Tensor | None:
    """One fma for each term, a rounding and a clamp. None if the constants do not allow it."""
    assert grid.scale.array is not None and grid.zero.array is not None
    scale, zero, dtype = grid.scale.array, grid.zero.array, grid.zero.dtype
    low, high = _rounded(np.array([form.low, form.high], scale.dtype), scale, zero).tolist()
    if (term := form.only_term) and term.grid.equals(grid):
        return _clamp_integers(build, term.integers, low, high)

    offset, operands = zero + form.offset / np.float64(scale), []
    reach = _LARGEST_OFFSET  # How large the total can be.
    for term in form.terms:
        if term.grid.scale.array is None or term.grid.zero.array is None:
            return None
        multiplier = term.grid.scale.array.astype(np.float64) / scale
        offset = offset - multiplier * term.grid.zero.array
        if not (np.abs([multiplier.min(), multiplier.max()]) < _LARGEST_OFFSET).all():
            return None
        reach += np.abs(multiplier).max() * np.iinfo(term.integers.dtype).max
        operands += [term.integers, compact(build, Tensor.constant(multiplier, F32, "multiplier"))]
    if not (np.abs(offset) < _LARGEST_OFFSET).all():
        return None

    def formula(total: Scalar, *pairs: Scalar) -> Scalar:
        for q, multiplier in zip(pairs[::2], pairs[1::2]):
            total = q.cast(I32).cast(F32).apply(math.FmaOp, multiplier, total)
        if reach > _SAFE_TO_CONVERT:
            total = _clamped(total, low, high)
        # On integers, the clamp and the narrowing are one saturating instruction.
        return total.apply(math.RoundEvenOp).cast(I32).max(low).min(high).cast(dtype)

    return build.map(formula, compact(build, Tensor.constant(offset, F32, "offset")), *operands)


def _clamp_integers(build: Builder, integers: Tensor, low: int, high: int) -> Tensor:
    limits = np.iinfo(integers.dtype)

    def formula(q: Scalar) -> Scalar:
        q = q.max(low) if low > limits.min else q
        return q.min(high) if high < limits.max else q

    return integers if (low, high) == (limits.min, limits.max) else build.map(formula, integers)
