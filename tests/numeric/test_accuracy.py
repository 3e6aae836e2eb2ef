"""The contract of docs/numerics.md, one kind of fault at a time."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from c_programs import build_example, export, needs, run_example
from onnx_models import model_of, normal, single_node
from reference import convolve, relative_error

import convopt
from convopt.model.scan import Scanned, scan_module
from convopt.target import find_target

BACKENDS = ("native", "numpy")
CONV = "Conv<pads=[1,1,1,1]>"
SELECTION = "conv-fuse-epilogue,conv-select-algorithm,convert-conv-to-affine"


def network(x, body, **weights):
    weights = {name: np.asarray(array, "f") for name, array in weights.items()}
    return model_of(f"(float{list(x.shape)} x) => (float[] y)", body, **weights)


def conv(x, w, pad=1):
    return convolve(x, w, (1, 1), (1, 1), (pad,) * 4)


def algorithms(model):
    return [layer.algorithm for layer in model.layers]


def with_hole(x):
    x[..., 5:17, 7:21] = 0
    return x


# Samples and channels


@pytest.mark.parametrize("algorithm", ["auto", "strassen"])
def test_the_rows_of_a_matrix_product_are_independent(algorithm):
    scales = np.logspace(-3, 3, 37, dtype="f")[np.random.default_rng(0).permutation(37), None]
    x, w = normal(37, 512) * scales, normal(512, 200)
    x[6, 0] = np.nan
    model = convopt.compile(network(x, "y = Gemm(x, w)", w=w), algorithm=algorithm)
    assert ("strassen" in algorithms(model)) == (algorithm == "strassen")
    for row, (found, expected) in enumerate(zip(model(x), x.astype("f8") @ w)):
        assert np.isnan(found).all() if row == 6 else relative_error(found, expected) < 5e-5


def test_a_small_channel_keeps_its_digits():
    scales = np.logspace(0, 6, 512, dtype="f")[:, None, None]
    x, w = normal(1, 512, 14, 14), normal(512, 512, 1, 1) * scales[..., None]
    found = convopt.compile(network(x, "y = Conv(x, w)", w=w))(x)
    assert relative_error(found / scales, conv(x, w, 0) / scales) < 5e-6


# Damage is local


def two_layers(shape=(2, 32, 24, 24)):
    x, w, v = normal(*shape), normal(32, 32, 3, 3), normal(32, 32, 3, 3, seed=1)
    return x, network(x, f"a = {CONV}(x, w) y = {CONV}(a, v)", w=w, v=v), w, v


def assert_right_elsewhere(found, x, cell, w, v):
    x = x.copy()
    x[cell] = np.nan
    outside = ~np.isnan(expected := conv(conv(x, w), v))
    assert relative_error(found[outside], expected[outside]) < 1e-5


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_extreme_value_stays_in_its_receptive_field(backend, remarks):
    x, source, w, v = two_layers()
    model = convopt.compile(source, backend=backend)
    assert algorithms(model) == ["winograd"] * 2
    usual = model(x)
    assert model.runner.guard.plain is None and not remarks
    for value in (np.nan, -np.inf, -1e9, -9999, -3.4e38):
        (damaged := x.copy())[cell := (1, slice(None), 11, 13)] = value
        assert_right_elsewhere(model(damaged), x, cell, w, v)
    assert "winograd" not in [
        layer.algorithm for layer in model.runner.guard.plain.interface.layers
    ]
    assert len(remarks) == 1 and "'x' has a NaN" in remarks[0]
    assert model(x).tobytes() == usual.tobytes()


@needs("cc")
def test_an_export_holds_both_versions(tmp_path):
    x, source, w, v = two_layers()
    folder = build_example(export(source, tmp_path / "model", "--threads", "1"))
    assert run_example(folder, [x]) == convopt.compile(source, threads=1)(x).tobytes()
    (damaged := x.copy())[cell := (0, 3, 11, 13)] = -1e9
    found = np.frombuffer(run_example(folder, [damaged]), "f").reshape(x.shape)
    assert_right_elsewhere(found, x, cell, w, v)


@pytest.mark.parametrize(
    "body, reference",
    [
        ("e = Equal(x, zero) k = Where(e, code, x)", lambda x: x),
        ("k = Log(x)", np.log),
        ("k = Reciprocal(x)", np.reciprocal),
        ("k = Add(x, holes)", lambda x: x),
    ],
)
def test_an_extreme_value_that_the_model_makes_stays_local(body, reference):
    x, _, w, v = two_layers((1, 32, 24, 24))
    (x := 1 + abs(x))[cell := (0, slice(None), 11, 13)] = 0
    constants = {"w": w, "v": v, "zero": 0, "code": -1e9, "holes": np.where(x, 0, np.nan)}
    found = convopt.compile(network(x, f"{body} a = {CONV}(k, w) y = {CONV}(a, v)", **constants))(x)
    assert_right_elsewhere(found, reference(np.maximum(x, 1.0, dtype="f8")), cell, w, v)


@pytest.mark.parametrize(
    "body, reference",
    [("k = Sqrt(x)", np.sqrt), ("p = Add(x, tiny) k = Log(p)", lambda x: np.log(x + 1e-6))],
)
def test_the_nan_of_a_negative_no_data_value_stays_local(body, reference):
    x, _, w, v = two_layers((1, 32, 24, 24))
    (x := 1 + abs(x))[cell := (0, slice(None), 11, 13)] = -1
    source = network(x, f"{body} a = {CONV}(k, w) y = {CONV}(a, v)", w=w, v=v, tiny=1e-6)
    assert_right_elsewhere(convopt.compile(source)(x), reference(abs(x).astype("f8")), cell, w, v)


@pytest.mark.parametrize(
    "body",
    [
        "k = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
        "e = Less(x, zero) m = Where(e, code, x) k = Softmax(m)",
        "k = Div(x, scales)",
        "e = Sigmoid(x) d = Mul(e, scales) k = Div(x, d)",
        "k = InstanceNormalization(x, ones, ones)",
        "a = Abs(x) p = Add(a, tiny) k = Log(p)",
        "q = Mul(x, x) k = Sqrt(q)",
    ],
)
def test_a_layer_after_harmless_ops_keeps_winograd(body):
    x, _, w, _ = two_layers()
    constants = {"zero": 0, "code": -1e9, "tiny": 1e-6, "ones": np.ones(32), "scales": x[0]}
    source = network(x, f"{body} y = {CONV}(k, w)", w=w, **constants)
    assert "winograd" in algorithms(convopt.compile(source, pipeline=SELECTION, backend="numpy"))


def test_other_ways_into_a_layer_are_guarded_too():
    """The value comes through a second input, which is channels-last and of a symbolic size."""
    x, _, w, v = two_layers((1, 32, 24, 24))
    signature = "(float[1,32,h,24] zeros, float[1,h,24,32] x) => (float[] y)"
    body = f"t = Transpose<perm=[0,3,1,2]>(x) s = Add(zeros, t) a = {CONV}(s, w) y = {CONV}(a, v)"
    model = pickle.loads(pickle.dumps(convopt.compile(model_of(signature, body, w=w, v=v))))
    (damaged := x.copy())[cell := (0, 3, 11, 13)] = np.nan
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(model, [0 * x] * 4, [np.moveaxis(damaged, 1, -1)] * 4))
    assert "winograd" in algorithms(model)
    for found in results:
        assert_right_elsewhere(found, x, cell, w, v)


def scanned_inputs():
    """By name: 3 channels of 4001 cells, and whether they have an extreme value."""
    random = np.random.default_rng(0)
    noise, time = normal(3, 4001), np.arange(4001)
    photo = np.clip(random.gamma(2, 30, (3, 4001)), 0, 255).round()
    speech = noise * np.exp(-(time % 900) / 60)

    def having(array, value, cells=2000):
        (array := np.array(array, "f"))[1, cells] = value
        return array

    units = noise * [[1e5], [1], [1e-3]]
    ordinary = {
        "noise": noise,
        "photo": photo,
        "normalised photo": (photo / 255 - 0.45) / 0.22,
        "letterbox": photo * (time > 2500),
        "black": np.full_like(noise, -2.1),
        "zeros": 0 * noise,
        "mask": 255 * (noise > 1),
        "speech and silence": speech * (time < 1000),
        "speech and hiss": speech * (time < 1000) + 1e-6 * noise[::-1],
        "standardised speech and silence": np.where(time < 200, 2.5 + noise / 9, -0.4),
        "units": units,
        "sparse": noise * (random.random((3, 4001)) < 0.01),
    }
    extreme = {
        "nan": having(photo, np.nan, -1),
        "infinity": having(0 * noise, np.inf, 0),
        "-999": having(noise, -999),
        "-9999 in a photo": having(photo, -9999),
        "-9999 on black": having(0 * noise, -9999),
        "-9999 among larger units": having(units, -9999),
        "mostly no data": having(noise, -1e9, slice(3900)),
        "-999 in a dim photo": having(np.minimum(photo, 200), -999),
        "two codes": having(having(noise, 32767), -9999, slice(1000)),
    }
    return {name: (np.asarray(x, "f"), name in extreme) for name, x in (ordinary | extreme).items()}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("channels_last", [False, True])
def test_the_scan_tells_extreme_values_from_ordinary_data(backend, channels_last):
    shape = (1, 4001, 3) if channels_last else (3, 4001, 1)
    module = scan_module(Scanned(0, *shape, "f32"), find_target("host"))
    scan = convopt.compile(module, backend=backend, pipeline="")
    for name, (x, is_extreme) in scanned_inputs().items():
        assert scan((x.T if channels_last else x).reshape(shape)) == is_extreme, name


@pytest.mark.parametrize("element", ["int16", "float16", "double"])
def test_inputs_of_other_types_are_scanned(element, remarks):
    x, w = (normal(1, 32, 24, 24) * 9).astype(element), normal(32, 32, 3, 3)
    body = f"f = Cast<to=1>(x) y = {CONV}(f, w)"
    model = convopt.compile(model_of(f"({element}[1,32,24,24] x) => (float[] y)", body, w=w))
    assert relative_error(model(x), conv(x, w)) < 5e-5 and not remarks
    x[0, :, 0, 0] = -32768
    assert relative_error(model(x)[..., 2:], conv(x, w)[..., 2:]) < 5e-6 and remarks


def test_resize_gives_a_nan_to_no_cell_in_which_it_has_no_weight():
    (x := normal(1, 1, 2, 5))[0, 0, 0, 2] = np.nan
    options = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    source = single_node("Resize", x.shape, None, np.float32([1, 1, 1, 2]), **options)
    assert np.flatnonzero(np.isnan(convopt.compile(source)(x))).tolist() == [3, 4, 5]


# Long sums


@pytest.mark.parametrize(
    "algorithm, backend",
    [*((name, "native") for name in ("im2col", "indirect", "spatial-pack")), ("direct", "numpy")],
)
def test_a_long_flat_convolution(algorithm, backend):
    x, w = np.full((1, 1021, 6, 7), 0.7, "f"), np.full((19, 1021, 5, 5), 0.1, "f")
    model = convopt.compile(network(x, "y = Conv(x, w)", w=w), algorithm=algorithm, backend=backend)
    assert algorithms(model) == [algorithm]
    assert relative_error(model(x), conv(x, w, 0)) < 5e-5


@pytest.mark.parametrize("options", [{}, {"backend": "numpy", "pipeline": ""}, {"pipeline": ""}])
@pytest.mark.parametrize(
    "shape, body, reference",
    [
        ((3, 200_003), "y = ReduceMean(x)", lambda x: x.mean(keepdims=True)),
        ((70_001, 5), "y = ReduceSum<keepdims=0>(x, first)", lambda x: x.sum(0)),
        ((1, 7, 300, 301), "y = GlobalAveragePool(x)", lambda x: x.mean((2, 3), keepdims=True)),
        ((18, 50_021), "t = Transpose(x) y = MatMul(x, t)", lambda x: x @ x.T),
    ],
)
def test_long_flat_sums(shape, body, reference, options):
    x = np.full(shape, 0.7, "f")
    source = model_of(f"(float{list(shape)} x) => (float[] y)", body, first=np.array([0]))
    found = convopt.compile(source, **options)(x)
    assert relative_error(found, reference(x.astype("f8"))) < (5e-5 if "MatMul" in body else 4e-6)


def test_the_instance_norm_of_a_nearly_blank_page():
    x, w = np.ones((1, 3, 300, 300), "f"), normal(16, 3, 3, 3)
    x[..., 100:130, 100:130] = abs(normal(30, 30))
    body = "a = Conv(x, w) y = InstanceNormalization(a, one, zero)"
    found = convopt.compile(network(x, body, w=w, one=np.ones(16), zero=np.zeros(16)))(x)
    a = conv(x, w, 0)
    expected = (a - a.mean((2, 3), keepdims=True)) / np.sqrt(a.var((2, 3), keepdims=True) + 1e-5)
    assert relative_error(found, expected) < 1e-5


@pytest.mark.parametrize("is_constant", [True, False])
def test_winograd_on_equal_channels(is_constant):
    x, w = normal(1, 1, 36, 36).repeat(256, 1), normal(32, 1, 3, 3).repeat(256, 1)
    signature = "(float[1,256,36,36] x, float[32,256,3,3] w) => (float[] y)"
    given = {} if is_constant else {"w": w}
    source = model_of(signature, f"y = {CONV}(x, w)")
    model = convopt.compile(source, constants={"w": w} if is_constant else {})
    assert algorithms(model) == ["winograd"]
    assert relative_error(model(x, **given), conv(x, w)) < 5e-5


# Zero is zero


def first_algorithm(body, w=None):
    """Of the layer that computes `s`, to which `body` is applied."""
    x, w = normal(1, 32, 24, 24), normal(32, 32, 3, 3) if w is None else w
    weights = {"w": w, "mel": abs(normal(8, 32, 1, 1)), "bias": normal(32), "ones": np.ones(32)}
    weights |= {"zero": 0, "one": 1, "three": 3, "tiny": 1e-6, "step": 0.1, "minus": -1}
    source = network(x, f"s = {CONV}(x, w) {body}", **weights)
    return algorithms(convopt.compile(source, pipeline=SELECTION, backend="numpy"))[0]


@pytest.mark.parametrize(
    "body",
    [
        "e = Equal(s, zero) y = Where(e, zero, one)",
        "a = Abs(s) y = Sqrt(a)",
        "q = Mul(s, s) t = Transpose(q) m = Max(t, tiny) y = Log(m)",
        "g = Greater(s, one) y = Where(g, s, zero)",
        "g = Greater(s, zero) y = Where(g, s, minus)",
        "e = Equal(s, zero) d = Where(e, one, s) y = Div(x, d)",
        "g = Greater(s, zero) m = Cast<to=1>(g) y = Mul(x, m)",
        "y = Div(x, s)",
        "y = Floor(s)",
        "i = Cast<to=6>(s) y = Cast<to=1>(i)",
        "a = Relu(s) y = Pow(a, step)",
        "q = Mul(s, s) m = Conv(q, mel) f = Add(m, tiny) y = Log(f)",
        "a = Abs(s) p = MaxPool<kernel_shape=[2,2]>(a) e = Greater(p, zero) y = Cast<to=1>(e)",
    ],
)
def test_a_steep_op_gets_plain_sums(body):
    assert first_algorithm(body) != "winograd"


@pytest.mark.parametrize(
    "body",
    [
        *(f"y = {op}(s)" for op in ("LeakyRelu", "Elu", "Sigmoid", "Mish", "Softsign", "Gelu")),
        *(f"y = {op}(s)" for op in ("Softmax", "LogSoftmax", "LRN<size=3>")),
        "y = Pow(s, three)",
        # Selu, Softplus, Softshrink and ReLU, as exporters decompose them.
        "g = Greater(s, zero) p = Mul(s, three) e = Exp(s) n = Sub(e, one) y = Where(g, p, n)",
        "b = Div(s, step) t = Mul(three, three) g = Greater(b, t) e = Exp(b) p = Add(e, one) "
        "l = Log(p) q = Mul(l, step) y = Where(g, s, q)",
        "g = Greater(s, one) l = Less(s, minus) p = Sub(s, one) n = Add(s, one) "
        "k = Where(l, n, zero) y = Where(g, p, k)",
        "g = Greater(s, zero) m = Cast<to=1>(g) y = Mul(s, m)",
        "y = InstanceNormalization(s, ones, bias)",
        "m = ReduceMean(s) d = Sub(s, m) q = Mul(d, d) v = ReduceMean(q) e = Add(v, tiny) "
        "r = Sqrt(e) y = Div(d, r)",
        "q = QuantizeLinear(s, step) y = DequantizeLinear(q, step)",
        f"r = Relu(s) t = {CONV}(r, w, bias) e = Greater(t, zero) y = Cast<to=1>(e)",
    ],
)
def test_ordinary_ops_keep_winograd(body):
    assert first_algorithm(body) == "winograd"


def test_a_filter_of_one_sign_keeps_zeros_and_signs():
    x, w = with_hole(abs(normal(1, 32, 24, 24))), abs(normal(32, 32, 3, 3))
    found = convopt.compile(network(x, f"y = {CONV}(x, w)", w=w))(x)
    np.testing.assert_array_equal(np.sign(found), np.sign(conv(x, w)))
