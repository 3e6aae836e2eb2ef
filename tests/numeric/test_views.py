"""Transposes, reshapes and slices between layers: right against onnxruntime, and with no copies."""

from math import prod

import numpy as np
import pytest
from small_networks import Shaped, after, assert_right

import convopt


def random_factors(random, size, count):
    factors = [1] * count
    for prime in (2, 3, 5, 7):
        while size % prime == 0:
            factors[random.integers(count)] *= prime
            size //= prime
    return [factors[0] * size, *factors[1:]]


def random_step(net, x, random):
    shape = net.shapes[x]
    axis = int(random.integers(rank := len(shape)))
    alike = [name for name, other in net.shapes.items() if prod(other) == prod(shape)]
    match random.integers(14):
        case 0 | 1 | 2:
            return net.transpose(x, *map(int, random.permutation(rank)))
        case 3:
            return net.reshape(x, *random_factors(random, prod(shape), random.integers(1, 6)))
        case 4 if rank < 6:
            halves = random_factors(random, shape[axis], 2)
            return net.reshape(x, *shape[:axis], *halves, *shape[axis + 1 :])
        case 5 if axis:
            return net.reshape(
                x, *shape[: axis - 1], prod(shape[axis - 1 : axis + 1]), *shape[axis + 1 :]
            )
        case 6 if shape[axis] > 1:
            start = int(random.integers(shape[axis] // 2 + 1))
            return net.slice(
                x, axis, start, shape[axis] - (start == 0), int(random.choice([1, 1, 2]))
            )
        case 7 if (size := shape[axis]) > 1:
            first, second = net.slice(x, axis, 0, size // 2), net.slice(x, axis, size // 2, size)
            pieces = [first, second, net.map("Tanh", second)]
            return net.join(axis, *pieces[:: random.choice([1, -1])])
        case 8:
            return net.map("Add", x, net.reshape(random.choice(alike), *shape))
        case 9:
            sizes = [size if random.integers(2) else 1 for size in shape]
            return net.map("Mul", x, net.weight(*sizes))
        case 10:
            reduced = [1 if place == axis else size for place, size in enumerate(shape)]
            return net.map("Sub", x, net.add("ReduceMax", reduced, x, net.integers(axis)))
        case 11 if rank == 4:
            return net.map(
                random.choice(["MaxPool", "AveragePool"]), x, kernel_shape=[3, 3], pads=[1] * 4
            )
        case 12 | 13 if rank == 4 and random.integers(3):
            return net.conv(x, int(random.choice([4, 6])), int(random.choice([1, 1, 3])))
    return (
        net.linear(x, int(random.choice([4, 6]))) if prod(shape[:-1]) < 400 else net.map("Tanh", x)
    )


def random_chain(seed):
    random = np.random.default_rng(seed)
    net = Shaped(int(random.integers(1, 3)), 3, 4, 6)
    values = [net.conv("x", 8) if random.integers(4) else "x"]
    for _ in range(random.integers(3, 10)):
        values.append(random_step(net, values[-1], random))
    extra = values[random.integers(1, len(values) - 1)]
    return net.model(values[-1], *[extra] * int(random.integers(4) == 0))


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_in_the_graph(seed):
    model, block = random_chain(seed), "{block=4}" * (seed % 4 == 3)
    module = after(model, f"conv-propagate-layout{block},conv-fuse-epilogue")
    assert_right(model, module, backend="numpy", pipeline="", cache=False)


@pytest.mark.parametrize("seed", range(60, 66))
def test_random_chains_compiled(seed):
    assert_right(random_chain(seed))


def from_tensorflow():
    net = Shaped(1, 6, 5, 8)
    x = "x"
    for _ in range(2):
        y = net.transpose(net.conv(net.transpose(x, 0, 3, 1, 2), 8), 0, 2, 3, 1)
        x = net.map("Relu", net.map("Add", net.map("Add", y, net.weight(8)), x))
    return net.model(x), 2


def convnext_block():
    net = Shaped(1, 3, 6, 5)
    x = net.conv("x", 8)
    y = net.transpose(net.conv(x, 8, group=8), 0, 2, 3, 1)
    y = net.map("Mul", net.linear(net.map("Gelu", net.linear(y, 32)), 8), net.weight(8))
    return net.model(net.conv(net.map("Add", net.transpose(y, 0, 3, 1, 2), x), 3)), 5


def unfolded_patches():
    net = Shaped(1, 3, 4, 6)
    x = net.transpose(net.reshape(net.conv("x", 8), 16, 2, 3, 2), 0, 2, 1, 3)
    x = net.reshape(net.transpose(net.reshape(x, 1, 8, 6, 4), 0, 3, 2, 1), 4, 6, 8)
    x = net.map("Add", net.linear(net.map("Relu", net.linear(x, 16)), 8), x)
    x = net.reshape(net.transpose(net.reshape(x, 1, 4, 6, 8), 0, 3, 2, 1), 16, 3, 2, 2)
    return net.model(net.conv(net.reshape(net.transpose(x, 0, 2, 1, 3), 1, 8, 4, 6), 3)), 4


def split_and_joined():
    net = Shaped(1, 3, 6, 5)
    x = net.conv("x", 16, kernel=1)
    first, second = net.slice(x, 1, 0, 8), net.slice(x, 1, 8, 16)
    third = net.map("Add", net.conv(second, 8), second)
    return net.model(net.conv(net.join(1, first, second, third), 3, kernel=1)), 3


def dense_block():
    net = Shaped(1, 3, 6, 5)
    features = [net.conv("x", 8, kernel=1)]
    features.append(net.conv(features[0], 4, kernel=1))
    for _ in range(3):
        features.append(net.conv(net.join(1, *features), 4, kernel=1))
    return net.model(net.conv(net.join(1, *features), 3, kernel=1)), 6


@pytest.mark.parametrize(
    "build", [from_tensorflow, convnext_block, unfolded_patches, split_and_joined, dense_block]
)
def test_only_the_layers_are_left(build):
    model, count = build()
    layers = convopt.compile(model, algorithm="direct").layers
    assert [layer.algorithm for layer in layers] == ["direct"] * count
    assert_right(model, algorithm="direct")
