"""A quick part of benchmarks/fuzz_inputs.py and differential.py, and what their long runs found."""

from collections import Counter

import pytest
from children import run_capped
from fuzzing import FUZZERS, fuzz
from random_networks import check_network

import convopt


@pytest.mark.parametrize("kind", FUZZERS)
def test_damaged_input_succeeds_or_is_refused(kind):
    counts = Counter(stage for seed in range(1, 121) for stage in fuzz(kind, seed, deep_every=30))
    assert counts["transformed"] >= 5
    assert counts["refused"] >= (0 if kind == "records" else 30)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_network_agrees_with_onnxruntime(seed):
    check_network(seed)


def test_a_string_that_is_not_closed_is_refused_at_once():
    def parse():
        with pytest.raises(convopt.Error, match="<text>:1:21: .* closing string"):
            convopt.compile('func.func @main() { "' + "x" * 100)

    assert run_capped(parse) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func @main(%x: f32) { conv.yield %x : f32 }", "@main must end with a return"),
        ("func.func @main(%x: vector<0xf32>) { return }", "must have from 1 to 1024 lanes"),
    ],
)
def test_what_the_long_runs_found(text, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(text)
