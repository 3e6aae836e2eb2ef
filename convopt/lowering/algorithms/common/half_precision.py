"""Storing transformed weights as f16, in a layer for which the user has asked for half weights."""

from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import f16

from convopt.analysis.calls import HALF_WEIGHTS
from convopt.lowering.algorithms.common.layer import Layer

MAX_ERROR_GROWTH = 3
"""How much the output transform may magnify the rounding. F(2×2, 3×3) has 1.7, F(4×4, 3×3) 7."""


def may_round(layer: Layer) -> bool:
    return layer.has_constant_filter and HALF_WEIGHTS in layer.op.attributes


def room_to_grow(layer: Layer) -> float:
    """By what factor a transform may enlarge the weights. Zero if they are not to be rounded."""
    if not may_round(layer):
        return 0
    largest = float(np.abs(layer.constant_filter().astype(np.float32)).max())
    return float(np.finfo(np.float16).max) / (largest or 1)


def with_rounded_weights(layer: Layer) -> Layer:
    """For the estimate: it streams half the bytes."""
    return replace(layer, factors=replace(layer.factors, filter=f16))
