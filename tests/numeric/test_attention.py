"""Attention as exporters write it: one kernel, and right against onnxruntime."""

import numpy as np
import pytest
from onnx_models import assert_close, run_onnxruntime
from small_networks import Shaped, after, assert_right, input_for

import convopt

FUSING = "conv-propagate-layout,conv-fuse-epilogue,conv-select-algorithm"


def number(net, value):
    return net.constant(np.float32(value))


def attention(batch, heads, queries, keys, depth, channels, *extras):
    """The input holds the queries, the keys and the values of each token side by side."""
    net = Shaped(batch, max(queries, keys), heads * (2 * depth + channels))

    def part(start, size, count):
        x = net.slice(net.slice("x", 2, start * heads, (start + size) * heads), 1, 0, count)
        x = net.transpose(net.reshape(x, batch, count, heads, size), 0, 2, 1, 3)
        return net.reshape(x, batch * heads, count, size) if "flat" in extras else x

    def product(a, b):
        return net.add("MatMul", [*net.shapes[a][:-1], net.shapes[b][-1]], a, b)

    def swapped(x):
        return net.transpose(x, *range((rank := len(net.shapes[x])) - 2), rank - 1, rank - 2)

    q, k, v = part(0, depth, queries), part(depth, depth, keys), part(2 * depth, channels, keys)
    if "scaled operands" in extras:
        q, k = net.map("Mul", q, number(net, 0.7)), net.map("Div", k, number(net, 3))
    scores = product(q, swapped(k))
    shape = net.shapes[scores]
    scores = net.reshape(scores, batch, heads, queries, keys)
    if "scaled scores" in extras:
        scores = net.map("Mul", scores, number(net, 0.3))
    if "bias" in extras:
        scores = net.map("Add", scores, net.weight(heads, queries, keys))
    first = net.slice("x", 2, 0, 1)
    per_query = net.reshape(net.slice(first, 1, 0, queries), batch, 1, queries, 1)
    per_key = net.reshape(net.slice(first, 1, 0, keys), batch, 1, 1, keys)
    if "key mask" in extras:
        scores = net.map("Add", scores, net.map("Mul", net.map("Relu", per_key), number(net, -99)))
    if "query scale" in extras:
        scores = net.map("Mul", scores, per_query)
    if "causal" in extras:
        allowed = net.constant(np.tri(queries, keys, dtype=bool))
        scores = net.add("Where", net.shapes[scores], allowed, scores, number(net, -np.inf))
    if "run-time mask" in extras:
        hidden = net.add("Less", (batch, 1, queries, keys), per_query, per_key)
        scores = net.add("Where", net.shapes[scores], hidden, number(net, -1e4), scores)
    weights = net.map("Softmax", scores)
    if "gated" in extras:
        weights = net.map("Mul", weights, net.weight(heads, 1, 1))
    flat = net.reshape(weights, *shape)
    y = swapped(product(swapped(v), swapped(flat))) if "transposed" in extras else product(flat, v)
    y = net.transpose(net.reshape(y, batch, heads, queries, channels), 0, 2, 1, 3)
    y = net.reshape(y, batch, queries, heads * channels)
    y = net.map("Tanh", y) if "activation" in extras else y
    return net.model(y, *[weights] * ("weights" in extras))


EXTRAS = (
    *("flat", "scaled operands", "scaled scores", "bias", "causal", "key mask", "query scale"),
    *("run-time mask", "gated", "transposed", "activation"),
)


def random_attention(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers([1, 1, 9, 2, 2, 2], [3, 4, 90, 90, 40, 40])
    return attention(*map(int, sizes), *(extra for extra in EXTRAS if random.integers(4) == 0))


def algorithms_of(module):
    return [op.algorithm.data for op in module.walk() if getattr(op, "algorithm", None)]


@pytest.mark.parametrize("seed", range(30))
def test_the_stages(seed):
    module = after(model := random_attention(seed), FUSING)
    assert algorithms_of(module) == ["attention"]
    assert_right(model, module, backend="numpy", pipeline="", cache=False)


def check_compiled(model, **options):
    compiled = convopt.compile(model, **options)
    (layer,) = [layer for layer in compiled.layers if layer.flops]
    assert layer.algorithm == "attention" and "loop-fuse-at{buffer=weights" in layer.schedule
    image = input_for(model)
    assert_close([compiled(image)], run_onnxruntime(model, image), 1e-5)
    return compiled


@pytest.mark.parametrize("seed", range(30, 35))
def test_the_schedule(seed, remarks):
    check_compiled(random_attention(seed))
    assert remarks == []


def test_it_is_all_one_kernel_with_the_splitting_of_heads():
    model = attention(2, 3, 37, 37, 16, 16, "scaled operands", "bias", "activation")
    assert len(check_compiled(model).layers) == 1


def test_a_nan_stays_with_its_query_and_its_head():
    model = attention(2, 2, 21, 19, 8, 8)
    image = input_for(model)
    image[1, 20, 3] = np.nan
    is_nan = np.isnan(check_compiled(model)(image))
    assert is_nan[1, 20, :8].all() and is_nan.sum() == 8


def test_many_equal_keys_cost_no_digits():
    model = attention(1, 1, 16, 20_000, 2, 2)
    image = np.full_like(input_for(model), 0.1)
    np.testing.assert_allclose(check_compiled(model)(image), 0.1, rtol=2e-5)


def test_weights_that_are_an_output_are_computed_whole():
    model = attention(1, 2, 20, 20, 8, 8, "weights")
    assert "attention" not in algorithms_of(after(model, FUSING))
    assert_right(model)
