"""The ONNX ops of the random networks in float64. They share no code with convopt.

Each takes the node's inputs and attributes. `MAGNITUDES` gives, for the ops that add terms, the sum
of the terms' absolute values: Σ|x||w| + |bias| for a convolution.
"""

from functools import reduce
from itertools import product
from math import erf, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from reference import convolve


def spatial(x):
    return tuple(range(2, x.ndim))


def per_channel(values, like):
    return np.reshape(values, (-1, *[1] * (like.ndim - 2)))


def conv(x, w, bias=0, *, pads, strides=(), dilations=(), group=1, kernel_shape=()):
    ones = [1] * (x.ndim - 2)
    return convolve(x, w, strides or ones, dilations or ones, pads, group) + per_channel(bias, x)


def conv_transpose(x, w, bias=0, *, strides, pads, output_padding, group):
    """Each input is scattered through the filter, so only real taps meet it."""
    sizes, kernel, filters = x.shape[2:], w.shape[2:], group * w.shape[1]
    full = [(n - 1) * s + k + e for n, s, k, e in zip(sizes, strides, kernel, output_padding)]
    y, pixels = np.zeros((len(x), filters, *full)), x.reshape(len(x), group, -1, prod(sizes))
    for tap in product(*map(range, kernel)):
        matrices = w[(..., *tap)].reshape(group, -1, w.shape[1]).transpose(0, 2, 1)
        cells = [slice(t, t + (n - 1) * s + 1, s) for t, n, s in zip(tap, sizes, strides)]
        y[(..., *cells)] += (matrices @ pixels).reshape(len(x), filters, *sizes)
    kept = [slice(before, n - after) for n, before, after in zip(full, pads, pads[len(full) :])]
    return y[(..., *kept)] + per_channel(bias, x)


def pool(x, combine, fill, kernel_shape, strides, pads):
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads, pads[len(strides) :])], constant_values=fill)
    windows = sliding_window_view(x, kernel_shape, spatial(x))
    windows = windows[:, :, *(slice(None, None, stride) for stride in strides)]
    return reduce(combine, (windows[(..., *tap)] for tap in product(*map(range, kernel_shape))))


def average_pool(x, count_include_pad, **window):
    return pool(x, np.add, 0, **window) / pool(np.ones_like(x), np.add, count_include_pad, **window)


def resize(x, region, scales, mode):
    for axis in spatial(x):
        size, scale = x.shape[axis], int(scales[axis])
        places = np.clip((np.arange(size * scale) + 0.5) / scale - 0.5, 0, size - 1)
        places = np.arange(size * scale) // scale if mode == "nearest" else places
        low, high = (x.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
        share = (places % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
        x = low * (1 - share) + high * share
    return x


def normalised(x, mean, variance, scale, shift, epsilon):
    """The result, and its magnitude."""
    factor = scale / np.sqrt(variance + epsilon)
    return (x - mean) * factor + shift, (abs(x) + abs(mean)) * abs(factor) + abs(shift)


def batch_norm(x, *parameters):
    scale, shift, mean, variance = (per_channel(values, x) for values in parameters)
    return normalised(x, mean, variance, scale, shift, 1e-5)


def instance_norm(x, scale, shift, epsilon):
    statistics = x.mean(spatial(x), keepdims=True), x.var(spatial(x), keepdims=True)
    return normalised(x, *statistics, per_channel(scale, x), per_channel(shift, x), epsilon)


def layer_norm(x, scale, epsilon):
    return normalised(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True), scale, 0, epsilon)


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def on_absolute_values(op):
    return lambda *inputs, **attributes: op(*map(np.abs, inputs), **attributes)


def part(number, op):
    return lambda *inputs, **attributes: op(*inputs, **attributes)[number]


EXACT = {
    "Relu": lambda x: np.maximum(x, 0),
    "Abs": np.abs,
    "Clip": np.clip,
    "Max": np.maximum,
    "MaxPool": lambda x, **window: pool(x, np.maximum, -np.inf, **window),
    "GlobalMaxPool": lambda x: x.max(spatial(x), keepdims=True),
    "Concat": lambda *pieces, axis: np.concatenate(pieces, axis),
    "Pad": lambda x, pads, mode: np.pad(x, pads.reshape(2, -1).T, mode),
    "Slice": lambda x, start, stop, axis, step: x[:, start[0] : stop[0] : step[0]],
    "Flatten": lambda x: x.reshape(len(x), -1),
}
STEEP = {
    "Sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "Log": lambda x: np.log(np.maximum(x, 0)),
    "Reciprocal": lambda x: 1 / np.maximum(x, 0),
    "Floor": np.floor,
    "Greater": lambda x, level: 1.0 * (x > level),
}
"""Each is monotonic. The first three are only given values that cannot be negative."""
LINEAR = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Gemm": lambda x, w, bias=0, *, transB: x @ w.T + bias,
    "AveragePool": average_pool,
    "GlobalAveragePool": lambda x: x.mean(spatial(x), keepdims=True),
    "Resize": resize,
    "Add": np.add,
}
NORMS = {
    "BatchNormalization": batch_norm,
    "InstanceNormalization": instance_norm,
    "LayerNormalization": layer_norm,
}
OPS = {
    **EXACT,
    **STEEP,
    **LINEAR,
    **{name: part(0, norm) for name, norm in NORMS.items()},
    "Mul": np.multiply,
    "Softmax": softmax,
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": lambda x: x / 2 * (1 + np.vectorize(erf)(x / 2**0.5)),
}
MAGNITUDES = {
    **{name: on_absolute_values(op) for name, op in LINEAR.items()},
    **{name: part(1, norm) for name, norm in NORMS.items()},
    "HardSwish": lambda x: abs(x) * (x > -3),
    "Gelu": np.abs,
}
