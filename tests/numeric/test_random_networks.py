"""A quick part of benchmarks/differential.py, and proof that its judge can fail."""

from collections import Counter

import numpy as np
import pytest
from differential_checks import check_network
from judge import Judge, float64_values
from onnx_models import assert_close, model_of, normal, run_onnxruntime
from random_networks import random_network
from small_networks import input_for


def test_random_networks_keep_the_contract():
    counts = sum((check_network(seed, is_default=True)[0] for seed in (9, 24, 39)), Counter())
    for trait in ("Winograd", "a steep op", "a call that the scan diverted"):
        assert counts[f"Networks with {trait}"]


@pytest.mark.parametrize("seed", range(3))
def test_random_networks_with_other_settings(seed):
    check_network(seed)


def test_the_reference_agrees_with_onnxruntime():
    for seed in range(60):
        source = random_network(seed, most_channels=8, filter_kinds=["noise"])
        values = float64_values(source, image := input_for(source))
        expected = [values[port.name].astype("f") for port in source.graph.output]
        assert_close(run_onnxruntime(source, image), expected, 1e-4)


def judged(tail, damaged=False):
    """A judge of two layers, whose second sample and first channel are small, and the result."""
    x, w = normal(2, 4, 16, 16) * np.float32([1, 1e-4])[:, None, None, None], normal(4, 4, 3, 3)
    x[..., 2:12, 2:12] = 0
    v = w * np.float32([1e-4, 1, 1, 1])[:, None, None, None]
    conv = "Conv<pads=[1,1,1,1]>"
    body = f"a = {conv}(x, w) r = Relu(a) s = {conv}(r, v) {tail}"
    source = model_of("(float[2,4,16,16] x) => (float[] y)", body, w=w, v=v)
    return Judge(source, x, damaged), run_onnxruntime(source, x)[0]


@pytest.mark.parametrize("cell", [(0, 0, 14, 14), (1, 2, 14, 14)])
def test_the_judge_sees_an_error_in_a_small_sample_or_channel(cell):
    judge, y = judged("y = Abs(s)")
    assert judge.share([y]) < 0.1
    y[cell] += 1e-6 * y.max()
    assert judge.share([y]) > 1


def test_the_judge_sees_noise_in_a_zero():
    judge, y = judged("m = Abs(s) y = Sqrt(m)")
    assert judge.share([y]) < 1 and y[0, 1, 7, 7] == 0
    y[0, 1, 7, 7] = 1e-7
    assert judge.share([y]) > 1


def test_the_judge_allows_damage_in_the_receptive_field_alone():
    (damaged := np.zeros((2, 4, 16, 16), bool))[0, 0, 0, 0] = True
    judge, y = judged("y = Abs(s)", damaged)
    y[0, :, :3, :3] = np.nan
    assert judge.share([y]) < 0.1
    y[0, 0, 3, 0] = np.nan
    assert judge.share([y]) > 1
