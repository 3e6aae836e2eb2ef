"""Softmax, norms and pools as single kernels, on awkward sizes and with NaNs."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx_models import assert_close, model_of, normal, single_node

import convopt
from convopt.errors import handling_remarks
from convopt.target import find_target

TARGETS = ["host", *["x86-64"] * (find_target("host").architecture == "x86_64")]
pytestmark = pytest.mark.usefixtures("no_remarks")


@pytest.fixture
def no_remarks():
    """A recipe that is refused leaves one."""
    with handling_remarks((remarks := []).append):
        yield
    assert not remarks


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def assert_same_nans_and_close(found, expected):
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    assert_close([np.nan_to_num(found)], [np.nan_to_num(expected).astype("f")])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2, 6, 197), 2), ((211, 7), 1), ((4, 5000), 1), ((2, 19, 9, 11), 1), ((3, 70, 90), 1)],
)
def test_softmax_is_one_kernel_whose_rows_are_independent(shape, axis, target):
    x = normal(*shape) * 20
    x.flat[[3, -1]], x.flat[x.size // 2] = np.nan, -np.inf
    model = convopt.compile(single_node("Softmax", shape, axis=axis), target=target, threads=2)
    (layer,) = model.layers
    assert "loop-fuse-at" in layer.schedule
    assert_same_nans_and_close(model(x), softmax(x.astype(float), axis))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(197, 40), (3, 10, 385), (2, 9001)])
def test_layer_norm_of_offset_rows(shape, target):
    x, gain = normal(*shape) + 30, normal(shape[-1])
    model = convopt.compile(single_node("LayerNormalization", shape, gain), target=target)
    assert len(model.layers) == 1
    assert_same_nans_and_close(model(x), standardized(x.astype(float), -1) * gain)


def after_a_convolution(body, shape, **constants):
    """The convolution only copies %x to %t, but it leaves the channels last."""
    ones = np.eye(shape[1], dtype="f")[:, :, None, None]
    signature = f"(float{list(shape)} x) => (float[] y)"
    return model_of(signature, f"t = Conv(x, ones) {body}", ones=ones, **constants)


@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 120, 9, 7), 120), ((1, 21, 30, 31), 7), ((2, 96, 5, 5), 4)]
)
@pytest.mark.parametrize("is_spelt", (False, True))
def test_group_norm_with_channels_last(shape, groups, is_spelt):
    x, gain = normal(*shape) + normal(shape[1], 1, 1) * 5, normal(shape[1])
    body = f"y = GroupNormalization<num_groups = {groups}>(t, gain, gain)"
    constants = {"gain": gain}
    expected = standardized(x.astype(float).reshape(shape[0], groups, -1), -1)
    if is_spelt:
        body = "g = Reshape(t, cut) n = InstanceNormalization(g, gain, gain) y = Reshape(n, whole)"
        constants = {"gain": (gain := gain[:groups]), "cut": [0, groups, -1], "whole": shape}
    expected = expected.reshape(shape[0], len(gain), -1) * gain[:, None] + gain[:, None]
    model = convopt.compile(after_a_convolution(body, shape, **constants))
    assert_same_nans_and_close(model(x), expected.reshape(shape))


def test_a_long_flat_mean_with_channels_last():
    body = """t = Transpose<perm = [0, 3, 1, 2]>(x) m = GlobalAveragePool(t) d = Sub(t, m)
        y = Transpose<perm = [0, 2, 3, 1]>(d)"""
    model = convopt.compile(model_of("(float[1, 300, 300, 20] x) => (float[] y)", body))
    assert abs(model(np.full((1, 300, 300, 20), 0.1, "f"))).max() < 5e-7


@pytest.mark.parametrize("seed", range(24))
def test_random_pools(seed):
    random = np.random.default_rng(seed)
    is_max, has_channels_last = seed % 2, seed // 2 % 2
    size, stride = random.choice([1, 2, 3, 5, 9, 12, 13], 2), random.choice([1, 1, 1, 2, 3], 2)
    dilation, pads = random.choice([1, 1, 2], 2), random.integers(0, size, (2, 2))
    span = (size - 1) * dilation + 1
    shape = (2, int(random.choice([3, 16, 37])), *(span + random.integers(0, 30, 2)).tolist())
    x = normal(*shape)
    x[-1, -1, -1, 0] = 9 if has_channels_last else np.nan
    settings = {
        "kernel_shape": size,
        "strides": stride,
        "dilations": dilation,
        "pads": pads.ravel(),
    }
    attributes = ", ".join(f"{name} = {value.tolist()}" for name, value in settings.items())
    op = f"MaxPool<{attributes}>" if is_max else f"AveragePool<{attributes}, count_include_pad = 1>"
    alone = model_of(f"(float{list(shape)} x) => (float[] y)", f"y = {op}(x)")
    model = after_a_convolution(f"y = {op}(t)", shape) if has_channels_last else alone
    fill = -np.inf if is_max else 0
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *pads.T], constant_values=fill)
    windows = sliding_window_view(padded, span, (2, 3))[:, :, :: stride[0], :: stride[1]]
    taps = windows[..., :: dilation[0], :: dilation[1]]
    found = convopt.compile(model, target=TARGETS[seed // 4 % len(TARGETS)], threads=2)(x)
    assert_same_nans_and_close(found, taps.max((4, 5)) if is_max else taps.mean((4, 5)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("size", "length"), [(70, 105), (13, 31), (21, 35), (400, 601)])
def test_resize_by_an_uneven_ratio(size, length, target):
    body = 'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(x, , , s)'
    source = model_of(f"(float[1, 3, 2, {size}] x) => (float[] y)", body, s=[1, 3, 2, length])
    x, points = normal(1, 3, 2, size), np.arange(length) * size / length
    expected = np.apply_along_axis(lambda row: np.interp(points, range(size), row), 3, x)
    assert_same_nans_and_close(convopt.compile(source, target=target)(x), expected)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_a_pad_copies_no_element_twice(mode):
    source = after_a_convolution(
        f'y = Pad<mode = "{mode}">(t, p)', (1, 5, 6, 19), p=[0, 0, 2, 3, 0, 0, 1, 2]
    )
    model, x = convopt.compile(source), normal(1, 5, 6, 19)
    np.testing.assert_array_equal(y := model(x), np.pad(x, [(0, 0), (0, 0), (2, 1), (3, 2)], mode))
    copies = [layer.contents.split()[-1] for layer in model.layers if layer.kind == "copy"]
    assert sum(np.prod([*map(int, shape.split("x"))]) for shape in copies) <= y.size
