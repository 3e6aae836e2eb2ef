"""The synthetic filters of `convopt.tools.sample_data`, and slices of trained ones."""

from pathlib import Path

import numpy as np

from convopt.tools.sample_data import FILTERS, sample_filter

FILTER_KINDS = (*FILTERS, "trained", "trained", "trained")
TRAINED = list(np.load(Path(__file__).parents[1] / "cases/trained/filters.npz").values())


def filter_of(kind, shape, random, trained=TRAINED):
    """A trained filter is cut to `shape`, or repeated to fill it."""
    if kind != "trained":
        return sample_filter(kind, shape, random)
    taps = int(np.prod(shape[2:]))
    fitting = [w for w in trained if w[0, 0].size == taps] or trained
    source = fitting[random.integers(len(fitting))]
    source = source.reshape(*source.shape[:2], -1)
    picks = [np.resize(random.permutation(n), wanted) for n, wanted in zip(source.shape, shape[:2])]
    return source[np.ix_(*picks, np.arange(taps) % source.shape[2])].reshape(shape)
