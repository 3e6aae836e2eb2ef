"""Inputs and filters of the kinds that users have, for the tuner and the tests.

On Gaussian noise, rounding errors cancel, nothing is exactly zero, and all channels are alike.
Real data has none of these comforts. Each kind here is made from noise of the same shape, which is
[samples, channels, *spatial] for an input, and [filters, channels, *kernel] for a filter.
"""

from collections.abc import Callable, Sequence
from math import prod, sqrt

import numpy as np
from numpy.random import Generator

from convopt.ports import Array

Kind = Callable[[Array, Generator], Array]

EXTREME_VALUES = (np.nan, np.inf, -1e9, -9999.0)


def _patch(like: Array, random: Generator) -> Array:
    """A mask of one box, which spans about half of each spatial axis."""
    mask = np.zeros(like.shape, np.bool_)
    starts = [random.integers(size // 2 + 1) for size in like.shape[2:]]
    mask[:, :, *(slice(at, at + (size + 1) // 2) for at, size in zip(starts, like.shape[2:]))] = 1
    return mask


def _scaled(array: Array, axis: int, random: Generator) -> Array:
    """Each slice along `axis` gets a scale of its own, from six decades."""
    scales = random.permutation(np.logspace(-3, 3, array.shape[axis]))
    return array * scales.reshape(-1, *[1] * (array.ndim - 1 - axis))


def _bursts(noise: Array, random: Generator) -> Array:
    """A sound that dies away along the last axis, and is followed by digital silence."""
    time = np.linspace(0, 1, noise.shape[-1])
    return noise * np.exp(-10 * time) * (time < random.uniform(0.3, 0.7))


INPUTS: dict[str, Kind] = {
    "noise": lambda x, random: x,
    "constant": lambda x, random: np.full_like(x, random.uniform(-3, 3)),
    "flat background": lambda x, random: np.where(_patch(x, random), x, random.uniform(-3, 3)),
    "hole": lambda x, random: np.where(_patch(x, random), 0, x),
    "mask": lambda x, random: _patch(x, random),
    "silence": _bursts,
    "sparse": lambda x, random: np.maximum(x - 2, 0),
    "offset": lambda x, random: x + 10 ** random.uniform(1, 4),
    "grey pixels": lambda x, random: np.broadcast_to(np.rint(255 / (1 + x[:, :1] ** 2)), x.shape),
    "channel scales": lambda x, random: _scaled(x, 1, random),
    "sample scales": lambda x, random: _scaled(x, 0, random),
}

FILTERS: dict[str, Kind] = {
    "noise": lambda w, random: w,
    "one sign": lambda w, random: np.abs(w) / sqrt(w[0].size),
    "average": lambda w, random: np.full_like(w, 1 / sqrt(w[0].size)),
    "sparse": lambda w, random: 3 * w * (random.random(w.shape) < 0.1),
    "repeated": lambda w, random: np.broadcast_to(w[:, :1], w.shape),
    "zero sum": lambda w, random: w - w.mean(tuple(range(1, w.ndim)), keepdims=True),
    "filter scales": lambda w, random: _scaled(w, 0, random) / 100,
}


def sample_input(kind: str, shape: Sequence[int], random: Generator) -> Array:
    noise = random.standard_normal(shape, np.float32)
    return np.array(INPUTS[kind](noise, random), np.float32, order="C")


def sample_filter(kind: str, shape: Sequence[int], random: Generator) -> Array:
    """It is scaled to give sums near 1, which do not saturate an activation."""
    noise = random.standard_normal(shape, np.float32)
    return np.array(FILTERS[kind](noise, random) / sqrt(prod(shape[1:])), np.float32, order="C")


def one_pixel(shape: Sequence[int], random: Generator) -> Array:
    """A mask of where to put an extreme value: one pixel of one sample, in one channel or all."""
    mask, (sample, channel, *pixel) = np.zeros(shape, np.bool_), random.integers(shape)
    mask[sample, channel if random.random() < 0.5 else slice(None), *pixel] = True
    return mask
