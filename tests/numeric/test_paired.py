"""Winograd's inner product against the float64 reference, and when `auto` takes it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from layers import TOLERANCE, Case, Pointwise, cases

import convopt
from convopt.dialects.parser import parse_module
from convopt.lowering import select
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.paired import PairedWinograd
from convopt.model.source import bind_constants
from convopt.target import find_target
from convopt.target.rates import Rates

BACKENDS = ("native", "numpy")
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_random_geometry(backend, remarks):
    @settings(max_examples=6 if backend == "native" else 3)
    @given(cases())
    def agrees(case):
        assume(case.channels > case.groups)
        case = replace(case, constant=True, weights="noise")
        assert case.error("paired", backend) <= TOLERANCE

    agrees()
    assert remarks == []


@pytest.mark.parametrize(
    "case",
    [
        Case(2, 1, (1,), (1,)),
        Case(64, 35, (23,), (1,), data="constant", batch=2),
        Case(50, 18, (5, 7), (1, 1), strides=(2, 2), groups=2, channels_last=False),
        Case(700, 8, (3, 3), (3, 3), data="constant", weights="repeated"),
    ],
)
def test_awkward_geometry(case, remarks):
    assert case.error("paired") <= TOLERANCE
    assert remarks == []


@pytest.mark.parametrize(
    "case",
    [
        Case(37, 67, (17, 11), (3, 3), (1, 1, 1, 1), activation=True),
        Case(128, 96, (8, 8), (3, 3), (1, 1, 1, 1), groups=2, data="constant"),
    ],
)
def test_pairs_within_winograd(case, monkeypatch, remarks):
    monkeypatch.setitem(ALGORITHMS, "paired", (PairedWinograd,))
    assert case.error("paired") <= TOLERANCE
    assert remarks == []


def rows_of(depth):
    noise, channel = RANDOM.standard_normal((24, depth)), np.arange(depth)
    return {
        "rectified": np.maximum(noise, 0),
        "flat": np.full_like(noise, 0.37),
        "alternating": noise * 0 + (-1) ** channel,
        "one channel": noise * (channel == 5),
        "one single": noise * (channel == depth - 1),
        "one pair": noise * np.isin(channel, [1, 1 + -(-depth // 3)]),
        "sparse": noise * (RANDOM.random(noise.shape) < 0.03),
        "channels of many scales": noise * 10 ** RANDOM.uniform(-5, 5, depth),
        "rows of many scales": noise * np.logspace(-30, 30, len(noise))[:, None],
    }


@pytest.mark.parametrize("depth", (47, 512))
def test_every_row_and_channel_is_within_the_tolerance(depth):
    weights = RANDOM.standard_normal((depth, 40)) * np.logspace(-6, 6, 40)
    layer = Pointwise(24, weights, algorithm="paired")
    for name, rows in rows_of(depth).items():
        by_row, by_channel = layer.errors(rows)
        assert max(by_row, by_channel) <= TOLERANCE, name


def test_small_weights_may_meet_large_inputs():
    scales = 10 ** RANDOM.uniform(-12, 12, 48)
    layer = Pointwise(8, RANDOM.standard_normal((48, 16)) / scales[:, None], algorithm="paired")
    assert max(layer.errors(RANDOM.standard_normal((8, 48)) * scales)) <= TOLERANCE


def test_zeros_stay_zeros_and_damage_stays_in_its_row():
    weights, rows = RANDOM.standard_normal((48, 16)), RANDOM.standard_normal((5, 48))
    weights[:, 3] = weights[7] = 0
    layer = Pointwise(5, weights, algorithm="paired")
    clean = layer(rows)
    rows[0], rows[1, 2], rows[2, 9] = 0, np.nan, -1e30
    found = layer(rows)
    assert not found[0].any() and not clean[:, 3].any() and np.isnan(found[1]).all()
    assert np.array_equal(found[3:], clean[3:])


def weights_with_one_copy():
    weights = RANDOM.standard_normal((64, 1024))
    weights[1:, 0] = 0
    return weights


@pytest.mark.parametrize(
    "weights",
    [
        np.eye(32)[::-1],
        np.kron(np.eye(2), RANDOM.standard_normal((16, 16))),
        RANDOM.standard_normal((32, 32)) * (RANDOM.random((32, 32)) < 0.9),
        weights_with_one_copy(),
    ],
)
def test_filters_that_ignore_channels_are_refused(weights):
    with pytest.raises(convopt.Error, match="some filters ignore channels"):
        Pointwise(4, weights, algorithm="paired")


@pytest.mark.parametrize(
    ("spare_adds", "weights", "is_paired"),
    [(2, "noise", True), (0, "noise", False), (2, "one sign", False)],
)
def test_auto_takes_pairs_where_adders_are_spare(spare_adds, weights, is_paired, monkeypatch):
    target = replace(find_target("x86-64-v4"), rates=Rates(spare_adds=spare_adds))
    monkeypatch.setattr(select, "find_target", lambda name: target)
    case = Case(256, 256, (14, 14), (1, 1), weights=weights)
    bind_constants(module := parse_module(case.text()), {"filter": case.arrays()[0]["filter"]})
    (decision,) = select.ConvSelectAlgorithm().decide(module)
    assert (decision.choice.algorithm == "paired") == is_paired
