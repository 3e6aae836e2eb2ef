"""The gradient ops, against finite differences of the forward op and against NumPy."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layers import ALGORITHMS, TOLERANCE, tensor
from reference import convolve, relative_error

import convopt

ELEMENTS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
EXPANDED = "conv-expand-gradients"


def call(op, operands, shape, **options):
    """The result of `op`, which names the operands %a and %b, and the model."""
    element = f"f{8 * operands[0].itemsize}"
    types, result = [tensor(a.shape, element) for a in operands], tensor(shape, element)
    model = convopt.compile(
        f"""func.func @main({", ".join(f"%{n}: {t}" for n, t in zip("ab", types))}) -> {result} {{
              %r = {op} : {", ".join(types)} -> {result}
              return %r : {result}
            }}""",
        **options,
    )
    bound = options.get("constants", {})
    return model(*(a for name, a in zip("ab", operands) if name not in bound)), model


@dataclass(frozen=True)
class Layer:
    image: tuple
    filter: tuple
    strides: tuple
    dilations: tuple
    pads: tuple
    groups: int = 1
    layouts: tuple = ("nchw", "fchw", "nchw")
    element: str = "f32"

    @property
    def clauses(self):
        return (
            f"layout({', '.join(self.layouts)}) strides {list(self.strides)} "
            f"dilations {list(self.dilations)} pads {list(self.pads)} groups {self.groups}"
        )

    def forward(self, x, w):
        return convolve(x, w, self.strides, self.dilations, self.pads, self.groups)

    def arrays(self, mean=0):
        """x, w and dy, with channels first."""
        random = np.random.default_rng(0)
        x, w = random.normal(mean, size=self.image), random.normal(mean, size=self.filter)
        dy = random.normal(mean, size=self.forward(x, w).shape)
        return [array.astype(ELEMENTS[self.element]) for array in (x, w, dy)]

    def stored(self, arrays):
        letters = "dhw"[5 - len(self.image) :]
        return [
            array.transpose([f"{first}c{letters}".index(letter) for letter in layout]).copy()
            for array, layout, first in zip(arrays, self.layouts, "nfn")
        ]

    def reference(self, x, w, dy):
        """Every forward output hands its gradient back to the window that it read."""
        rank, (x, w, dy) = x.ndim - 2, (array.astype(np.float64) for array in (x, w, dy))
        padded = np.pad(x, [(0, 0), (0, 0), *zip(self.pads[:rank], self.pads[rank:])])
        dx, dw = np.zeros_like(padded), np.zeros_like(w)
        filters, channels = len(w) // self.groups, w.shape[1]
        for g, output in product(range(self.groups), np.ndindex(dy.shape[2:])):
            window = [
                slice(o * s, o * s + (k - 1) * d + 1, d)
                for o, s, k, d in zip(output, self.strides, w.shape[2:], self.dilations)
            ]
            cells = (slice(None), slice(g * channels, (g + 1) * channels), *window)
            group = slice(g * filters, (g + 1) * filters)
            here = dy[(slice(None), group, *output)]
            dx[cells] += np.tensordot(here, w[group], 1)
            dw[group] += np.tensordot(here.T, padded[cells], 1)
        inside = [slice(pad, pad + size) for pad, size in zip(self.pads, x.shape[2:])]
        return dx[(..., *inside)], dw

    def gradient(self, kind, arrays, **options):
        x, w, dy = self.stored(arrays)
        other, like = (w, x) if kind == "input" else (x, w)
        op = f"conv.{kind}_gradient %a, %b {self.clauses}"
        return call(op, [dy, other], like.shape, **options)

    def error(self, kind, mean=0, **options):
        arrays = self.arrays(mean)
        expected = self.stored(self.reference(*arrays))[kind == "filter"]
        result, model = self.gradient(kind, arrays, **options)
        return relative_error(result, expected), model


@st.composite
def layers(draw):
    def numbers(count, low, high):
        return tuple(draw(st.integers(low, high)) for _ in range(count))

    rank, groups, batch = numbers(3, 1, 3)
    channels, filters = numbers(2, 1, 3)
    kernel, strides, dilations = (numbers(rank, 1, top) for top in (5, 7 - rank, 4))
    pads = numbers(2 * rank, 0, 4)
    sizes = [
        max((k - 1) * d + 1 - before - after, 1) + draw(st.integers(0, 9 - 2 * rank))
        for k, d, before, after in zip(kernel, dilations, pads, pads[rank:])
    ]
    letters = "dhw"[3 - rank :]
    layouts = tuple("".join(draw(st.permutations(f"{first}c{letters}"))) for first in "nfn")
    image, filter = (batch, groups * channels, *sizes), (groups * filters, channels, *kernel)
    return Layer(image, filter, strides, dilations, pads, groups, layouts, "f64")


@settings(max_examples=30)
@given(layers())
def test_the_ops_and_their_expansions_match_the_reference(layer):
    for kind, pipeline in product(("input", "filter"), ("", EXPANDED)):
        assert layer.error(kind, backend="numpy", pipeline=pipeline)[0] < 1e-12


@settings(max_examples=4)
@given(layers())
def test_compiled_gradients_match_the_reference(layer):
    for kind in ("input", "filter"):
        assert replace(layer, element="f32").error(kind)[0] < TOLERANCE


@pytest.mark.parametrize("groups", [1, 2])
def test_gradients_match_finite_differences_of_the_forward_op(groups):
    shapes = (2, 4, 7, 6), (6, 4 // groups, 3, 2)
    layer = Layer(*shapes, (2, 1), (1, 2), (1, 0, 2, 1), groups, element="f64")
    x, w, dy = arrays = layer.arrays()
    _, forward = call(f"conv.convolution %a, %b {layer.clauses}", [x, w], dy.shape)
    for kind, varied in (("input", x), ("filter", w)):
        expected = np.empty_like(varied)
        for place, value in np.ndenumerate(varied.copy()):
            losses = []
            for varied[place] in (value + 1e-4, value - 1e-4, value):
                losses.append(np.vdot(forward(x, w), dy))
            expected[place] = (losses[0] - losses[1]) / 2e-4
        assert relative_error(layer.gradient(kind, arrays)[0], expected) < 1e-9


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["input", "filter"])
def test_a_forced_algorithm_computes_the_gradient(kind, algorithm):
    layer = Layer((3, 19, 5, 4), (21, 19, 3, 3), (1, 1), (1, 1), (1, 1, 1, 1))
    error, model = layer.error(kind, algorithm=algorithm)
    assert [kernel.algorithm for kernel in model.layers if kernel.flops] == [algorithm]
    assert error < TOLERANCE


@pytest.mark.parametrize("layouts", [("nchw", "fchw", "nchw"), ("nhwc", "hwcf", "nhwc")])
def test_a_long_sum_of_one_sign_stays_accurate(layouts, remarks):
    layer = Layer((6, 21, 45, 67), (35, 21, 3, 2), (1, 1), (1, 1), (1, 0, 1, 1), 1, layouts)
    assert layer.error("filter", mean=3, threads=2, algorithm="direct")[0] < 2e-6
    assert not remarks


def test_winograd_takes_a_filter_gradient_in_segments(remarks):
    layer = Layer((3, 5, 23, 17), (19, 5, 3, 4), (1, 1), (1, 1), (1, 0, 1, 2))
    error, model = layer.error("filter", algorithm="winograd")
    assert [kernel.algorithm for kernel in model.layers] == ["winograd"] and not remarks
    assert error < TOLERANCE


@pytest.mark.parametrize("algorithm", ["im2col", "winograd"])
def test_a_filter_larger_than_the_cache_is_packed_a_panel_at_a_time(algorithm, remarks):
    layouts = ("nhwc", "fhwc", "nhwc")
    layer = Layer((1, 301, 4, 5), (250, 301, 3, 3), (1, 1), (1, 1), (1, 1, 1, 1), 1, layouts)
    error, model = layer.error("input", algorithm=algorithm)
    assert "loop-fuse-at{buffer=weights" in model.layers[0].schedule and not remarks
    assert error < TOLERANCE


def test_a_strided_input_gradient_multiplies_no_inserted_zeros():
    layer = Layer((1, 5, 8, 8), (7, 5, 3, 3), (2, 2), (1, 1), (1, 1, 1, 1))
    x, w, dy = layer.arrays()
    dy[0, 0, 1, 2] = np.nan
    result, model = layer.gradient("input", [x, w, dy], algorithm="direct", constants={"b": w})
    assert sum(kernel.flops for kernel in model.layers) == 2 * dy.size * 5 * 9
    np.testing.assert_allclose(result, layer.reference(x, w, dy)[0], atol=1e-5)
    assert np.isnan(result).sum() == 5 * 9


@pytest.mark.parametrize("pipeline", ["", EXPANDED])
def test_blocks_halos_and_the_pad_value(pipeline):
    def packed(array):
        padded = np.pad(array, [(0, 0), (0, 3), (1, 1)])
        return padded.reshape(2, 2, 4, -1).swapaxes(2, 3).copy()

    layer = Layer((2, 5, 9), (5, 5, 3), (2,), (1,), (1, 1), element="f64")
    x, w, dy = layer.arrays()
    clauses = "layout(ncw4c, fcw) strides [2] pads [1, 1] input_halo [1] output_halo [1]"
    options = {"backend": "numpy", "pipeline": pipeline}
    op = f"conv.input_gradient %a, %b {clauses}"
    dx, _ = call(op, [packed(dy), w], packed(x).shape, **options)
    assert relative_error(dx, packed(layer.reference(x, w, dy)[0])) < 1e-12
    op = f"conv.filter_gradient %a, %b {clauses} pad_value(2.0 : f64)"
    dw, _ = call(op, [packed(dy), packed(x)], w.shape, **options)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1)], constant_values=2)
    assert relative_error(dw, replace(layer, pads=(0, 0)).reference(padded, w, dy)[1]) < 1e-12
    db, _ = call("conv.bias_gradient %a layout(ncw4c)", [packed(dy)], [5], **options)
    assert relative_error(db, dy.sum((0, 2))) < 1e-12


ROUTES = [{"backend": "numpy", "pipeline": ""}, {}]


@pytest.mark.parametrize("options", ROUTES)
@pytest.mark.parametrize(("layout", "element"), [("nchw", "f32"), ("nhwc", "f16")])
def test_bias_gradient(layout, element, options):
    dy = np.random.default_rng(0).normal(1, size=(9, 19, 35, 21)).astype(ELEMENTS[element])
    axes = tuple(axis for axis, letter in enumerate(layout) if letter != "c")
    expected = dy.sum(axes, np.float64)
    result, _ = call(f"conv.bias_gradient %a layout({layout})", [dy], expected.shape, **options)
    assert relative_error(result, expected) < (5e-4 if element == "f16" else 1e-6)


@pytest.mark.parametrize("options", ROUTES)
@pytest.mark.parametrize(("activation", "last"), [("relu", 5), ("relu6", 0)])
def test_activation_gradient(activation, last, options):
    dy, y = np.float32([1, np.inf, 3, 4, 5]), np.float32([0, 0, 0.5, np.nan, 6])
    op = f"conv.activation_gradient %a, %b activation({activation})"
    np.testing.assert_array_equal(call(op, [dy, y], [5], **options)[0], [0, 0, 3, np.nan, last])


def test_the_example_differentiates_its_residual_layer():
    model = convopt.compile(Path(__file__).parents[2] / "examples/residual_backward.mlir")
    layer = Layer((4, 16, 14, 14), (16, 16, 3, 3), (1, 1), (1, 1), (1, 1, 1, 1))
    (x, w, dy), random = layer.arrays(), np.random.default_rng(1)
    point = [x, w, random.normal(size=16)]

    def forward(x, w, b):
        return np.maximum(layer.forward(x, w) + b[:, None, None] + x, 0)

    gradients = model(x=x, w=w, y=forward(*point).astype(np.float32), dy=dy)
    for position, gradient in enumerate(gradients):
        step = 1e-7 * random.normal(size=gradient.shape)
        up, down = (
            forward(*(p + sign * step if n == position else p for n, p in enumerate(point)))
            for sign in (1, -1)
        )
        assert np.vdot(gradient, step) == pytest.approx(np.vdot(up - down, dy) / 2, 1e-4, abs=0)
