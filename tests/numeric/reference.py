"""A plain float64 convolution that shares no code with convopt."""

from itertools import product

import numpy as np


def convolve(image, filter, strides, dilations, pads, groups=1, pad_value=0):
    """Convolve an (N, C, *spatial) image with an (F, C / groups, *kernel) filter, unflipped.

    `pads` lists the padding before each axis, then the padding after each axis.
    """
    image, filter = np.asarray(image, np.float64), np.asarray(filter, np.float64)
    rank = image.ndim - 2
    widths = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(image, widths, constant_values=pad_value)
    batch, (filters, channels, *kernel) = len(image), filter.shape
    outputs = [
        (size - (taps - 1) * dilation - 1) // stride + 1
        for size, taps, stride, dilation in zip(padded.shape[2:], kernel, strides, dilations)
    ]
    result = np.zeros((batch, groups, filters // groups, int(np.prod(outputs))))
    for tap in product(*map(range, kernel)):
        window = [
            slice(offset * dilation, offset * dilation + (count - 1) * stride + 1, stride)
            for offset, count, stride, dilation in zip(tap, outputs, strides, dilations)
        ]
        pixels = padded[(..., *window)].reshape(batch, groups, channels, -1)
        result += filter[(..., *tap)].reshape(groups, -1, channels) @ pixels
    return result.reshape(batch, filters, *outputs)


def relative_error(result, reference):
    """max |result - reference| / max |reference|; the absolute error if the reference is zero."""
    result, reference = np.asarray(result, np.float64), np.asarray(reference, np.float64)
    assert result.shape == reference.shape, f"{result.shape} is not {reference.shape}"
    return float(np.abs(result - reference).max() / (np.abs(reference).max() or 1))
