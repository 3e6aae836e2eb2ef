"""Layers that run band by band in one kernel."""

from dataclasses import replace

import pytest
from onnx_models import assert_close, normal, run_onnxruntime
from small_networks import Network

import convopt
from convopt import target
from convopt.dialects.printer import print_ir
from convopt.frontend.onnx import import_onnx
from convopt.lowering import cost
from convopt.pipeline import parse_pipeline, run_passes


@pytest.fixture
def always_worth_it(monkeypatch):
    monkeypatch.setattr(cost, "handover_cycles", lambda size, target: 1e9)


def inverted_residual(net, stride=1):
    wide = net.node("Relu", net.conv("x", 43, kernel=1))
    return net.conv(net.conv(wide, 43, kernel=5, stride=stride, group=43), 3, kernel=1)


def strided_block(net):
    return inverted_residual(net, stride=2)


def pooled(net):
    return net.conv(net.pool(net.conv("x", 19), stride=2), 3, kernel=1)


def two_dense(net):
    return net.conv(net.node("Relu", net.conv(net.conv("x", 32, kernel=1), 32)), 32)


@pytest.mark.parametrize(
    ("layers", "shape", "threads", "backend", "rings"),
    [
        (inverted_residual, (1, 3, 23, 19), 1, "native", 2),
        (strided_block, (2, 3, 29, 11), 2, "native", 2),
        (strided_block, (1, 3, 19, 7), 2, "numpy", 2),
        (pooled, (3, 3, 17, 13), 2, "native", 1),
        (two_dense, (1, 3, 41, 37), 2, "native", 2),
    ],
)
def test_a_chain_gives_the_same_result(
    layers, shape, threads, backend, rings, always_worth_it, remarks
):
    net = Network(*shape)
    source, image = net.model(layers(net)), normal(*shape)
    model = convopt.compile(source, threads=threads, backend=backend, cache=False)
    assert sum(layer.schedule.count("loop-slide") for layer in model.layers) == rings
    assert_close([model(image)], run_onnxruntime(source, image))
    assert remarks == []


@pytest.mark.parametrize(
    ("layers", "threads", "rings"), [(strided_block, 1, 2), (pooled, 2, 1), (two_dense, 2, 2)]
)
def test_a_chain_takes_any_batch(layers, threads, rings, always_worth_it, remarks):
    net = Network(1, 3, 41, 37)
    source = net.model(layers(net))
    source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model = convopt.compile(source, threads=threads, cache=False)
    for batch in (1, 2, 5):
        assert_close([model(x := normal(batch, 3, 41, 37))], run_onnxruntime(source, x))
    assert sum(layer.schedule.count("loop-slide") for layer in model.layers) == rings
    assert remarks == []


def test_a_stem_in_phases_starts_a_chain(always_worth_it, remarks):
    net = Network(2, 3, 131, 67)
    source = net.model(net.conv(net.pool(net.conv("x", 64, kernel=7, stride=2), stride=2), 3, 1))
    model, image = convopt.compile(source, threads=2, cache=False), normal(*net.shape)
    assert "phases" in model.layers[0].schedule and "loop-slide" in model.layers[0].schedule
    assert_close([model(image)], run_onnxruntime(source, image))
    assert remarks == []


def test_a_result_with_two_readers_ends_a_chain(always_worth_it):
    net = Network(1, 3, 23, 19)
    x = net.conv("x", 16, kernel=1)
    source = net.model(net.node("Add", net.conv(net.conv(x, 16, group=16), 16, kernel=1), x))
    model, image = convopt.compile(source, threads=1, cache=False), normal(*net.shape)
    assert [layer.name for layer in model.layers] == ["conv0", "conv1+conv2"]
    assert_close([model(image)], run_onnxruntime(source, image))


@pytest.mark.parametrize(("cache", "kernels"), [(1 << 20, 3), (1 << 16, 1)])
def test_layers_are_chained_if_their_results_would_leave_the_cache(cache, kernels, monkeypatch):
    host = replace(target.find_target("host"), l2_bytes=cache)
    monkeypatch.setattr(target, "_host", lambda: host)
    net = Network(1, 3, 48, 14)
    steps = "conv-fuse-epilogue,conv-propagate-layout,conv-select-algorithm,conv-fuse-kernels"
    run_passes(module := import_onnx(net.model(inverted_residual(net))), parse_pipeline(steps))
    assert print_ir(module).count("conv.kernel") == kernels
