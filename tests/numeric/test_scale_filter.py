"""The scale of a squeeze-and-excite block moves to the next filter only where that is the same."""

import pytest
from small_networks import Network, after, assert_right, input_for

import convopt
from convopt.dialects.constants import constant_elements
from convopt.dialects.conv import ConvolutionOp

MOVING = "conv-propagate-layout,conv-fuse-epilogue,conv-scale-filter"


def block(case):
    net = Network(2 if case == "batch" else 1, 3, 7, 11)
    x = net.node("Relu", net.conv("x", 7))
    squeezed = net.conv(x, 1) if case == "pixels" else net.node("GlobalAveragePool", x)
    scale = net.node("Sigmoid", squeezed if case == "pixels" else net.conv(squeezed, 7, kernel=1))
    factors = (scale, x) if case == "swapped" else (x, scale)
    excited = net.node("Add" if case == "sum" else "Mul", *factors, channels=7)
    y = net.conv(excited, 3, kernel=3 if case == "padded" else 1)
    return net.model(y, *[excited] * (case == "read twice"))


@pytest.mark.parametrize(
    "case", ["plain", "swapped", "batch", "pixels", "sum", "padded", "read twice"]
)
def test_where_the_scale_moves(case):
    module = after(model := block(case), MOVING)
    *_, last = (op for op in module.walk() if isinstance(op, ConvolutionOp))
    assert (constant_elements(last.filter) is None) == (case in ("plain", "swapped"))
    assert_right(model, module, backend="numpy", pipeline="", cache=False)


def test_the_next_filter_can_still_be_halved():
    model = block("plain")
    halved = convopt.compile(model, half_weights=[model.graph.node[-1].name], backend="numpy")
    full, x = convopt.compile(model, backend="numpy"), input_for(model)
    assert 1e-5 < abs(halved(x) - full(x)).max() < 1e-2
