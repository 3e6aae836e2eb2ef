"""ArgMax, Gather, ScatterND, Mod and the logical ops, against NumPy and on both back ends."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import AS_IMPORTED, assert_close, model_of, normal, run, run_onnxruntime
from small_networks import Network

import convopt

ROUTES = {"imported": AS_IMPORTED, "numpy": {"backend": "numpy"}, "native": {}}


@pytest.fixture(params=ROUTES)
def compute(request, remarks):
    """Runs ONNX text on the arrays a, b and c. Its results are the names that start with y."""

    def compute(body, *arrays, opset=21, **constants):
        model = model_of("() => ()", body, opset, **constants)
        for name, array in zip("abc", arrays):
            type_ = helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, type_, array.shape))
        results = (name for node in model.graph.node for name in node.output if name[0] == "y")
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
        return run(model, *arrays, **ROUTES[request.param])

    yield compute
    assert remarks == []


def assert_equal(results, expected):
    for result, reference in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, reference, strict=True)


def with_ties(shape, dtype):
    if np.dtype(dtype).kind == "f":
        values = [-np.inf, -np.inf, -1, -0.0, 0, 2, np.inf, np.nan]
    else:
        values = [(limits := np.iinfo(dtype)).min, limits.min, 1, limits.max - 1, limits.max]
    return np.random.default_rng(0).choice(np.array(values, dtype), shape)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "keep"),
    [
        ("float32", (2, 3, 5, 37), 1, 0),
        ("float32", (41, 4), -1, 1),
        ("float32", (1, 50), 1, 0),
        ("float16", (3, 33), 0, 1),
        ("float64", (9,), 0, 0),
        ("uint8", (2, 3, 70), -2, 1),
        ("int64", (19, 1, 2), 1, 0),
    ],
)
def test_argmax_and_argmin_with_ties_and_nan(compute, dtype, shape, axis, keep):
    x, options, expected = with_ties(shape, dtype), f"axis = {axis}, keepdims = {keep}", []
    body = f"""
        y0 = ArgMax <{options}> (a)  y1 = ArgMax <{options}, select_last_index = 1> (a)
        y2 = ArgMin <{options}> (a)  y3 = ArgMin <{options}, select_last_index = 1> (a)"""
    for find in (np.argmax, np.argmin):
        last = shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=bool(keep))
        expected += [find(x, axis, keepdims=bool(keep)), last]
    assert_equal(compute(body, x), expected)


def test_a_segmenter_changes_its_layout_before_the_image_grows():
    body = 'c = Conv(x, w)  r = Resize <mode = "linear"> (c, , , s)  y = ArgMax <axis = 1> (r)'
    constants = {"w": normal(5, 4, 1, 1), "s": [1, 5, 21, 35]}
    source, x = (
        model_of("(float[1, 4, 6, 7] x) => (int64[] y)", body, **constants),
        normal(1, 4, 6, 7),
    )
    assert_equal([(model := convopt.compile(source))(x)], run_onnxruntime(source, x))
    assert model.layers[0].contents.endswith("-> 1x5x6x7")


def test_an_argmax_leaves_winograd_to_the_layer_before_it():
    net = Network(1, 64, 28, 28)
    model = net.model(net.node("ArgMax", net.conv("x", 64), axis=1))
    assert convopt.compile(model, backend="numpy").layers[0].algorithm == "winograd"


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "picks"),
    [
        ("float32", (7, 35), 0, (2, 3)),
        ("float16", (3, 7), -1, (37,)),
        ("uint8", (2, 7, 5), 1, ()),
        ("int64", (7,), 0, ()),
        ("bool", (2, 7, 19), 1, (4,)),
        ("float32", (7, 2), 0, (0,)),
    ],
)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_gather_at_run_time(compute, dtype, shape, axis, picks, index_type):
    data = normal(*shape) > 0 if dtype == "bool" else with_ties(shape, dtype)
    indices = np.array(np.random.default_rng(1).integers(-7, 7, picks), index_type)
    body = f"y0 = Gather <axis = {axis}> (a, b)  y1 = Gather <axis = {axis}> (table, b)"
    assert_equal(compute(body, data, indices, table=data), [data.take(indices, axis)] * 2)


@pytest.mark.parametrize("wrong", [7, -8, 1 << 32, -(1 << 63)])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_index_out_of_bounds_is_an_error(compute, wrong, axis):
    with pytest.raises(convopt.Error, match="the node 'pick': .* out of bounds"):
        body = f"[pick] rows = Gather <axis = {axis}> (a, b)  [clip] y = Relu (rows)"
        compute(body, normal(7, 7), np.int64([*[1] * 20, wrong]))


def test_gather_of_many_scattered_constants(compute):
    indices, x = np.random.default_rng(2).integers(-50, 50, (20, 30)), normal(3, 50, 2)
    assert_equal(compute("y = Gather <axis = 1> (a, i)", x, i=indices), [x[:, indices]])


def test_indexing_as_pytorch_exports_it(compute):
    body = """
        y0 = GatherND(a, b)  y1 = GatherND(a, pairs)
        y2 = ScatterElements <axis = 1> (a, ones, c)"""
    x, rows, update = normal(4, 5, 3), np.int64([[[3], [-4]], [[1], [1]]]), normal(4, 1, 3)
    constants = {"pairs": [[0, -1], [3, 2]], "ones": np.ones((4, 1, 3), np.int64)}
    (assigned := x.copy())[:, 1:2] = update
    expected = [x[rows[..., 0]], x[[0, 3], [-1, 2]], assigned]
    assert_equal(compute(body, x, rows, update, **constants), expected)


def places_in(*cells):
    return np.stack(np.meshgrid(*cells, indexing="ij"), -1)


PLACES = {
    "slice": places_in(range(2), range(1, 4), range(2, 5)),
    "rows": places_in([1], range(2, 5)),
    "strided": places_in(range(2), range(0, 5, 2), [-1]),
    "backwards": places_in([1, 0]),
    "repeated": np.int64([[0, 1], [1, -1], [0, 1], [1, 4], [0, 1], [0, 0]]),
    "one": np.int64([1, 2, 3]),
    "none": np.zeros((0, 2), np.int64),
}
COMBINERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@pytest.mark.parametrize(
    ("places", "reduction", "dtype"),
    [
        *((places, "none", "float32") for places in PLACES),
        *(("repeated", reduction, "float32") for reduction in COMBINERS),
        ("slice", "add", "uint8"),
        ("strided", "none", "int64"),
    ],
)
def test_scatter_nd(compute, places, reduction, dtype):
    indices, data = PLACES[places], with_ties((2, 5, 19), dtype)
    updates = np.asarray(
        abs(normal(*indices.shape[:-1], *data.shape[indices.shape[-1] :])) * 9, dtype
    )
    expected, combine = data.copy(), COMBINERS.get(reduction, lambda old, new: new)
    for number in np.ndindex(indices.shape[:-1]):
        place = tuple(indices[number])
        expected[place] = combine(expected[place], updates[number])
    body = f'y = ScatterND <reduction = "{reduction}"> (a, i, b)'
    assert_equal(compute(body, data, updates, i=indices), [expected])


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint8", "int32", "int64"])
def test_mod_at_the_limits(compute, dtype):
    if np.dtype(dtype).kind == "f":
        a = b = np.array([-np.inf, -7.5, -2, -0.0, 0, 0.3, 2, 1e4, np.inf, np.nan], dtype)
    else:
        a = np.array([np.iinfo(dtype).min, -7, -1, 0, 1, 3, 6, np.iinfo(dtype).max]).astype(dtype)
        b = a[a != 0]
    results = compute("y0 = Mod(a, b)  y1 = Mod <fmod = 1> (a, b)", a[:, None], b, opset=28)
    with np.errstate(all="ignore"):
        assert_equal(results, expected := [np.mod(a[:, None], b), np.fmod(a[:, None], b)])
    is_zero = expected[0] == 0
    assert_equal([np.signbit(results[0][is_zero])], [np.signbit(expected[0][is_zero])])


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_an_integer_division_by_zero_is_an_error(compute, op):
    with pytest.raises(convopt.Error, match="division by zero"):
        compute(f"y = {op}(a, b)", np.int32([4, 5]), np.int32([2, 0]))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_logic_and_the_tests_for_nan_and_infinity(compute, dtype):
    body = """
        y0 = IsNaN(a)  y1 = IsInf(a)  y2 = IsInf <detect_negative = 0> (a)
        y3 = IsInf <detect_positive = 0> (a)
        y4 = IsInf <detect_positive = 0, detect_negative = 0> (a)
        y5 = And(y1, b)  y6 = Or(y0, b)  y7 = Xor(y1, b)  y8 = Not(b)  y9 = And(y0, yes)"""
    x, mask = with_ties((3, 37), dtype), normal(37) > 0
    nan, inf = np.isnan(x), np.isinf(x)
    expected = [nan, inf, x == np.inf, x == -np.inf, np.zeros_like(nan)]
    expected += [inf & mask, nan | mask, inf ^ mask, ~mask, nan]
    assert_equal(compute(body, x, mask, yes=True), expected)


BEFORE = [
    "t = Transpose <perm = [0, 1, 3, 2]> (x)",
    "t = Pad(x, pads)",
    "t = Slice(x, one, far, axis)",
    "c = Conv(x, w)  t = Relu(c)",
]
BETWEEN = [
    "u = Gather <axis = 1> (t, i)",
    "u = Gather <axis = 2> (t, i)",
    "u = Gather <axis = 3> (t, i)",
    "a = ArgMax <axis = 1> (t)  f = Cast <to = 1> (a)  u = Add(t, f)",
    "r = ReduceMax <keepdims = 0> (t, first)  u = ScatterND(t, zero, r)",
]
AFTER = [
    "y = ReduceSum(u, axis)",
    "v = Transpose <perm = [0, 1, 3, 2]> (u)  y = MatMul(u, v)",
    "v = Conv(u, w)  y = Add(v, v)",
    "y = MaxPool <kernel_shape = [2, 2]> (u)",
]


@pytest.mark.parametrize("between", BETWEEN)
@pytest.mark.parametrize(("before", "after"), list(zip(BEFORE, AFTER)))
def test_among_ops_that_fuse(before, between, after, remarks):
    """No pass may take an index that comes from the data for an affine subscript."""
    constants = {"w": normal(18, 18, 3, 3), "pads": [0, 0, 1, 2] * 2, "zero": [0], "first": [0]}
    constants |= {"one": [1], "far": [99], "axis": [2]}
    signature = "(float[1, 18, 9, 21] x, int64[18] i) => (float[] y)"
    model = model_of(signature, f"{before}  {between}  {after}", **constants)
    arrays = normal(1, 18, 9, 21), np.arange(18) ** 2 % 13 - 6
    assert_close([convopt.compile(model)(*arrays)], run_onnxruntime(model, *arrays))
    assert remarks == []
