"""Factors for the channels that bring a constant filter's weights to one size.

A product with scaled rows rounds each term as coarsely as the large ones of its row. That harms no
filter that gives every channel some weight. Where a channel's weights are all small, its inputs may
be large to match, so the size is moved from the weights to the inputs. A filter that ignores
channels which others use would still get their rounding errors, and has no balance.
"""

from typing import Any

import numpy as np

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConvolutionOp

_NEGLIGIBLE = 2.0**-100  # Training leaves such weights in dead channels and filters.
_SMALL = 2.0**-12
# Of normally distributed weights, 0.016% are small.
_MOST_SMALL, _MOST_SMALL_IN_ONE_FILTER = 0.002, 0.25


def channel_balance(op: ConvolutionOp) -> Any | None:
    """A power of two of at most 1 for each group and channel, or 0 if no filter uses it."""
    elements, order = constant_elements(op.filter), op.settings.filter_layout.order
    assert elements is not None
    weights = np.moveaxis(to_array(elements), [order.index("f"), order.index("c")], [0, 1])
    sizes = np.abs(weights, dtype=np.float32).reshape(*weights.shape[:2], -1)
    sizes = sizes[..., 0] if sizes.shape[-1] == 1 else sizes @ np.ones(sizes.shape[-1], np.float32)
    sizes = sizes.reshape(op.settings.groups, -1, sizes.shape[-1])
    if not np.isfinite(sizes.max()):
        return None
    filters, channels = _sinkhorn(sizes)
    is_live, is_used = filters > _NEGLIGIBLE, channels > _NEGLIGIBLE
    typical = filters / np.maximum(is_used.sum(axis=2, keepdims=True), 1)
    small = (sizes < (_SMALL * typical * is_live) * (channels * is_used)).sum(axis=2)
    most = _MOST_SMALL_IN_ONE_FILTER * is_used.sum(axis=2)
    if small.sum() > max(_MOST_SMALL * sizes.size, 2) or (small > most).any():
        return None
    exponents = np.frexp(np.maximum(channels, _NEGLIGIBLE))[1]
    return np.ldexp(channels > 0, exponents - exponents.max(), dtype=np.float32)[:, 0]


def _sinkhorn(sizes: Any) -> tuple[Any, Any]:
    """Divisors for the rows and for the columns that bring the sums of both near to 1."""
    columns = np.ones_like(sizes[:, :1])
    for _ in range(2):
        columns = _reciprocal(sizes @ _reciprocal(columns).mT).mT @ sizes
    return sizes @ _reciprocal(columns).mT, columns


def _reciprocal(sums: Any) -> Any:
    return (sums > _NEGLIGIBLE) / np.maximum(sums, np.float32(_NEGLIGIBLE))
