"""Whole networks with channels last and in blocks, against onnxruntime."""

import pytest
from small_networks import Network, after, assert_right, pipeline_with

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import shape_of

BLOCKS = (None, 1, 3, 4, 8, 16)


def branching():
    net = Network(1, 3, 6, 5)
    stem = net.node("Relu", net.conv("x", 7))
    joined = net.concat(net.conv(stem, 5, kernel=1), net.pool(stem, "AveragePool"))
    normalized = net.node("LRN", net.pool(joined, stride=2), size=3, alpha=0.5)
    middle = net.conv(normalized, 17, kernel=1)
    return net.model(net.node("Flatten", net.conv(middle, 3, kernel=1)), middle)


def residual():
    net = Network(2, 3, 5, 4)
    skip = net.conv("x", 9, kernel=1)
    inner = net.conv(net.conv(skip, 9, kernel=1), 9, group=9)
    return net.model(net.conv(net.node("Relu", net.node("Add", inner, skip)), 5, kernel=1))


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("build", (branching, residual))
def test_every_layout_gives_the_same_answer(build, block):
    model = build()
    scheduled = after(model, pipeline_with(block))
    for backend in ("native", "numpy"):
        assert_right(model, scheduled, backend=backend, pipeline="", cache=False)


def conv_ops(module):
    return [op for op in module.walk() if op.dialect_name() == "conv" and op.results]


def test_one_odd_piece_puts_channels_last_in_all_the_others():
    net = Network(1, 3, 4, 4)
    inner = net.concat(net.conv("x", 4), net.conv("x", 8))
    model = net.model(net.conv(net.concat(inner, net.conv("x", 5)), 3))
    ops = conv_ops(after(model, "conv-propagate-layout{block=4}"))
    assert [shape_of(op.results[0])[-1] for op in ops] == [4, 8, 12, 5, 17, 4]


@pytest.mark.parametrize("block", BLOCKS)
def test_nothing_is_converted_inside_a_region(block):
    net = Network(1, 3, 6, 5)
    stem = net.conv("x", 48)
    joined = net.concat(net.conv(stem, 48), net.node("Sigmoid", stem))
    model = net.model(net.conv(net.conv(net.pool(joined), 7), 5))

    before = conv_ops(after(model, ""))
    ops = conv_ops(after(model, "conv-propagate-layout" + (f"{{block={block}}}" if block else "")))
    assert [op.name for op in ops] == [op.name for op in before]
    inside = f"nchw{block}c" if block else "nhwc"
    settings = [op.settings for op in ops if isinstance(op, ConvolutionOp)]
    assert [str(s.input_layout) for s in settings] == ["nchw", inside, inside, inside]
    assert [str(s.output_layout) for s in settings] == [inside, inside, inside, "nchw"]
    assert shape_of(ops[-1].results[0]) == (1, 5, 6, 5)
