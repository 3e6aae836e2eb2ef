"""How the rounding errors of an f32 sum grow with its length.

Errors of terms that differ have random signs, so n of them add up like a random walk, to √n.
Equal terms, as flat data gives, all round the same way, and their errors add up to n.
"""

from math import sqrt

import numpy as np

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConvolutionOp

TOLERANCE = 5e-5
"""For one layer, as a share of its largest result."""
FAST_TOLERANCE = 5e-3
"""The same for one that multiplies in 16-bit integers."""
_PER_EQUAL_TERM = 0.375 * 2.0**-24  # The worst case, in which each addition is off by half an ulp.
_PER_ROOT_OF_TERMS = 3e-8  # Measured with normally distributed data.

LONGEST_PRODUCT_SUM = 2048
"""So many equal terms are off by at most 4.6e-5."""
LONGEST_REDUCTION = 64
"""Far fewer, since a norm divides the error of its mean by a deviation that may be small."""


def random_error(terms: int) -> float:
    """The typical error of a sum of unequal terms, as a share of the largest such sum."""
    return _PER_ROOT_OF_TERMS * sqrt(terms)


def equal_terms_within(error: float) -> int:
    """How many equal terms can be added in a row with at most that relative error."""
    return max(int(error / _PER_EQUAL_TERM), 2)


def repeated_kernels(op: ConvolutionOp) -> int:
    """In the constant filter that has most of them, how many channels repeat another's weights.

    On equal channels, such as those of a flat image, they make equal terms.
    """
    elements, order = constant_elements(op.filter), op.settings.filter_layout.order
    assert elements is not None
    weights = np.moveaxis(to_array(elements), [order.index("f"), order.index("c")], [0, 1])
    kernels = weights.reshape(*weights.shape[:2], -1).astype(np.float32, copy=False)
    # Kernels that differ are most unlikely to have the same sum under these arbitrary factors.
    ordered = np.sort(kernels @ np.cos(np.arange(kernels.shape[-1], dtype=np.float32)), axis=1)
    is_repeat = np.abs(np.diff(ordered)) < 1e-5 * np.abs(ordered[:, 1:])
    return int(is_repeat.sum(axis=1).max())
