"""Sums of branches that become one convolution, and sums that must not."""

import numpy as np
import pytest
from small_networks import Network, after, assert_right

from convopt.dialects.conv import ConvolutionOp

FOLDING = "conv-propagate-layout,conv-fold-batch-norm"


def norm(net, x):
    scale, shift, mean = (net.weight(net.channels[x]) for _ in range(3))
    variance = net.constant(np.linspace(0.5, 2, net.channels[x], dtype=np.float32))
    return net.node("BatchNormalization", x, scale, shift, mean, variance)


def check(net, result, layers):
    """The sum lies between two other layers, as it does in a network."""
    model = net.model(net.conv(net.node("Relu", result), 3))
    module = after(model, FOLDING)
    assert sum(isinstance(op, ConvolutionOp) for op in module.walk()) == layers + 2
    assert_right(model, module, backend="numpy", pipeline="", cache=False)


def start(channels=6):
    net = Network(2, 3, 7, 6)
    return net, net.node("Relu", net.conv("x", channels))


@pytest.mark.parametrize("seed", range(12))
def test_branches_in_any_order(seed):
    random, (net, x) = np.random.default_rng(seed), start()
    group, stride = int(random.choice([1, 2, 6])), int(random.choice([1, 1, 2]))
    branches = [norm(net, net.conv(x, 6, kernel, stride, group)) for kernel in (5, 3, 1)]
    branches += [norm(net, x), norm(net, x)] if stride == 1 else []
    total, *others = map(str, random.permutation(branches))
    for branch in others:
        total = net.node(str(random.choice(["Add", "Sub"])), branch, total)
    check(net, net.node("Mul", total, net.weight(6, 1, 1)), 1)


@pytest.mark.parametrize("stride, layers", [(1, 2), (2, 3)])
def test_a_projection_shortcut(stride, layers):
    net, x = start()
    main = net.conv(net.node("Relu", net.conv(x, 4, stride=stride)), 16, kernel=1)
    shortcut = net.conv(x, 16, kernel=1, stride=stride)
    check(net, net.node("Add", norm(net, main), norm(net, shortcut)), layers)


@pytest.mark.parametrize("case", ["groups", "activation", "read twice", "crossed", "product"])
def test_branches_that_stay_apart(case):
    net, x = start()
    first, second = net.conv(x, 6), net.conv(x, 6, kernel=1, group=2 if case == "groups" else 1)
    if case == "crossed":
        del net.nodes[-2:]
        first = net.node("Conv", x, net.weight(6, 6, 3, 1), pads=[1, 0, 1, 0])
        second = net.node("Conv", x, net.weight(6, 6, 1, 3), pads=[0, 1, 0, 1])
    if case == "activation":
        second = net.node("Tanh", second)
    total = net.node("Mul" if case == "product" else "Add", first, second)
    check(net, net.node("Mul", total, second) if case == "read twice" else total, 2)
