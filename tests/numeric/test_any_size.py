"""One compile, many sizes."""

import mmap
from itertools import product

import numpy as np
import pytest
from any_size import check_any_size
from children import exit_code, start
from onnx_models import as_list, assert_close, model_of, normal, run_onnxruntime
from test_memory_safety import guarded, no_stack_buffers  # noqa: F401

import convopt
from convopt.errors import handling_remarks
from convopt.passes.graph import fold_padding
from convopt.runtime.native import executable, workspaces


def between_guard_pages(at_end):
    """Inputs, results, weights, the workspace and the arena touch a page that cannot be read."""

    def run(model, x):
        model(x)
        loaded = executable.Executable(model.runner.executable.program, threads=2)
        results = [guarded(np.full(p.shape, np.nan, p.dtype), at_end) for p in model.outputs]
        loaded.run([guarded(x, at_end), *results])
        return tuple(results)

    def dirty_bytes(size):
        return guarded(np.full(size or mmap.PAGESIZE, 0xFF, np.uint8), at_end)

    executable.lasting_bytes = workspaces.lasting_bytes = dirty_bytes
    return run


@pytest.mark.usefixtures("no_stack_buffers")
@pytest.mark.parametrize(
    ("seed", "form"), [(3, "small"), (11, "small"), (14, "small"), (1, "roomy")]
)
def test_random_networks_between_guard_pages(seed, form):
    def check():
        run = between_guard_pages(at_end=seed % 4 != 2)
        remarks, reused = check_any_size(seed, run=run, forms=[form], most_channels=35)
        assert reused >= 3 and not remarks

    assert exit_code(start(check)) == 0


@pytest.mark.parametrize("seed", [2, 5, 12])
def test_random_networks_in_the_interpreter(seed):
    assert check_any_size(seed, "numpy", calls=3, most_channels=5) == ([], 3)


def image_model(body, **constants):
    constants = {
        name: np.array(value, getattr(value, "dtype", None)) for name, value in constants.items()
    }
    return model_of("(float[n,2,h,w] x) => (float[] y)", body, **constants)


def versions_for(source, *shapes, **options):
    """How many compiles the calls take. They must agree with onnxruntime."""
    model = convopt.compile(source, **{"backend": "numpy", "pipeline": ""} | options)
    for shape in shapes:
        assert_close(as_list(model(x := normal(*shape))), run_onnxruntime(source, x))
    return len(model._variants._runners)


TWICE = np.float32([1, 1, 2, 2])
SIZES, HALVED = "s = Shape(x) ", "p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) "
OPS = {
    "flatten": (
        SIZES + "n = Slice(s, a, b) t = Concat<axis=0>(n, m) y = Reshape(x, t)",
        {"a": [0], "b": [1], "m": [-1]},
    ),
    "slice": (
        "y = Slice(x, a, b, c, d)",
        {"a": [1, -1], "b": [-1, -(2**62)], "c": [2, 3], "d": [2, -1]},
    ),
    "last": ("y = Gather<axis=3>(x, i)", {"i": -1}),
    "reflect": ('y = Pad<mode="reflect">(x, p)', {"p": [0, 0, 2, 1, 0, 0, 1, 2]}),
    "wrap": ('y = Pad<mode="wrap">(x, p)', {"p": [0, 0, 2, 1, 0, 0, 1, 0]}),
    "average": ("y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(x)", {}),
    "nearest": ('y = Resize<mode="nearest">(x, , k)', {"k": TWICE}),
    "linear": ('y = Resize<mode="linear">(x, , k)', {"k": TWICE}),
    "corners": (
        'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , k)',
        {"k": TWICE},
    ),
    "back to the size of x": (SIZES + HALVED + 'y = Resize<mode="linear">(p, , , s)', {}),
    "to a fixed size": ('y = Resize<mode="linear", axes=[2,3]>(x, , , t)', {"t": [5, 4]}),
    "positions": (
        SIZES + "w = Gather(s, i) f = Cast<to=1>(w) r = Range(z, f, u) y = Add(x, r)",
        {"i": 3, "z": np.float32(0), "u": np.float32(1)},
    ),
    "half": (
        SIZES + "f = Cast<to=1>(s) g = Mul(f, k) c = Ceil(g) e = Cast<to=7>(c) y = Slice(x, z, e)",
        {"k": np.float32([1, 1, 0.5, 0.5]), "z": [0] * 4},
    ),
    "a size as data": (
        SIZES + "w = Gather(s, i) f = Cast<to=1>(w) r = Sqrt(f) y = Div(x, r)",
        {"i": 3},
    ),
    "the place of the largest": ("i = ArgMax<axis=3>(x) y = Cast<to=1>(i)", {}),
    "clipped": (
        SIZES + "d = Sub(s, k) e = Clip(d, u) y = Slice(x, z, e)",
        {"k": [0, 0, 1, 2], "u": 1, "z": [0] * 4},
    ),
    "ones": (SIZES + "o = ConstantOfShape<value=float[1]{1.5}>(s) y = Mul(x, o)", {}),
}


@pytest.mark.parametrize("name", OPS)
def test_ops_take_symbolic_sizes(name):
    source = image_model(OPS[name][0], **OPS[name][1])
    assert versions_for(source, (2, 2, 8, 6), (1, 2, 3, 3), (3, 2, 11, 4)) == 1


JOINED = image_model(HALVED + "u = Resize(p, , k) y = Add(x, u)", k=TWICE)


def test_branches_that_disagree_are_an_error_that_names_the_node():
    model = convopt.compile(JOINED, backend="numpy")
    model(normal(1, 2, 4, 6))
    with pytest.raises(convopt.Error, match=r"'y' \(Add\).* do not broadcast"):
        model(normal(1, 2, 4, 7))
    assert_close([model(x := normal(2, 2, 2, 10))], run_onnxruntime(JOINED, x))
    assert len(model._variants._runners) == 1


def test_an_input_that_is_smaller_than_a_filter_is_an_error():
    model = convopt.compile(image_model("y = Conv(x, k)", k=normal(3, 2, 3, 3)), backend="numpy")
    assert model(normal(1, 2, 3, 9)).shape == (1, 3, 1, 7)
    with pytest.raises(convopt.Error, match=r"'y' \(Conv\)"):
        model(normal(1, 2, 2, 9))


def test_a_size_that_takes_another_route_gets_a_second_version():
    source = image_model("y = Slice(x, a, b, c)", a=[0], b=[5], c=[3])
    assert versions_for(source, (1, 2, 2, 8), (1, 2, 2, 3), (1, 2, 4, 6), (2, 2, 1, 2)) == 2


def test_a_node_that_needs_a_value_is_named_and_the_batch_stays_symbolic():
    source, remarks = image_model('y = Resize<mode="cubic">(x, , k)', k=TWICE), []
    with handling_remarks(remarks.append):
        assert versions_for(source, (1, 2, 4, 5), (3, 2, 4, 5), (1, 2, 6, 5)) == 2
    assert "for each size of 'w': the node 'y' (Resize)" in remarks[0].message


def test_a_long_sum_keeps_its_digits_after_a_short_first_call():
    source = model_of("(float[1,n,3] x) => (float[] y)", "y = ReduceMean(x, a)", a=np.array([1]))
    model = convopt.compile(source)
    model(normal(1, 5, 3))
    np.testing.assert_allclose(model(np.full((1, 10**6, 3), 0.1, "f")), 0.1, rtol=5e-6)


def test_a_nan_stays_local_at_a_new_size():
    weights = normal(32, 32, 3, 3)
    source = model_of("(float[1,32,h,w] x) => (float[] y)", "y = Conv(x, k)", k=weights)
    model = convopt.compile(source, threads=1)
    model(normal(1, 32, 26, 26))
    assert "winograd" in {layer.algorithm for layer in model.layers}
    (x := normal(1, 32, 9, 13))[0, 0, 4, 4] = np.nan
    with handling_remarks(lambda _: None):
        assert np.isnan(model(x)).sum() == 32 * 9


def test_a_flattened_image_keeps_its_batch_symbolic():
    source = image_model(HALVED + "f = Flatten(p) y = MatMul(f, k)", k=normal(12, 3))
    with handling_remarks(lambda _: None):
        assert versions_for(source, (1, 2, 4, 6), (2, 2, 4, 6), (5, 2, 4, 6)) == 1


def test_a_pass_that_needs_a_value_names_its_node(monkeypatch):
    monkeypatch.setattr(fold_padding, "crop_filter", lambda op: range(op.geometry.pixels))
    source, remarks = image_model("y = Conv(x, k)", k=normal(3, 2, 3, 3)), []
    with handling_remarks(remarks.append):
        assert versions_for(source, (1, 2, 4, 5), (1, 2, 3, 3), pipeline="conv-fold-padding") == 2
    assert [r.message.split(": ")[:2] for r in remarks] == [
        ["the model is compiled for each size", "the node 'y'"]
    ]


def test_an_op_that_folds_only_at_a_fixed_size_is_named():
    body = SIZES + "o = ConstantOfShape<value=float[1]{1}>(s) c = CumSum(o, a) y = Add(x, c)"
    with handling_remarks((remarks := []).append):
        assert versions_for(image_model(body, a=3), (1, 2, 4, 5)) == 1
    assert "CumSum is the node 'c'" in remarks[0].message


def test_a_resize_between_two_rounded_sizes_compiles():
    source = image_model(
        HALVED + "s = Shape(p) q = MaxPool<kernel_shape=[1,1], strides=[2,2]>(p) "
        'y = Resize<mode="linear">(q, , , s)'
    )
    shapes = (1, 2, 16, 16), (2, 2, 2, 3), (1, 2, 23, 10)
    assert versions_for(source, *shapes, backend="native", pipeline=None) == 1


@pytest.mark.usefixtures("no_stack_buffers")
@pytest.mark.parametrize("algorithm", ["im2col", "winograd", "direct"])
def test_a_last_tile_of_each_length(algorithm):
    body = "y = Conv<pads=[1,1]>(x, k)"
    source = model_of("(float[1,16,w] x) => (float[] y)", body, k=normal(32, 16, 3))

    def check():
        run, remarks = between_guard_pages(at_end=True), []
        with handling_remarks(remarks.append):
            model = convopt.compile(source, algorithm=algorithm, nominal={"w": 200}, threads=2)
        assert algorithm in {layer.algorithm for layer in model.layers} and not remarks
        for width in (*range(1, 100), 811):
            assert_close(run(model, x := normal(1, 16, width)), run_onnxruntime(source, x), 1e-4)
        assert len(model._variants._runners) == 1

    assert exit_code(start(check)) == 0


def test_smaller_sizes_take_no_memory_and_add_nothing_to_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(tmp_path))
    body = "c = Conv<pads=[1,1,1,1]>(x, k) y = Conv(c, j)"
    model = convopt.compile(image_model(body, k=normal(16, 2, 3, 3), j=normal(2, 16, 1, 1)))
    model(normal(2, 2, 16, 16))
    files, arenas = sorted(tmp_path.rglob("*")), []
    monkeypatch.setattr(workspaces, "lasting_bytes", arenas.append)
    for batch, height, width in product((1, 2), range(1, 17), range(1, 17)):
        assert model(normal(batch, 2, height, width)).shape == (batch, 2, height, width)
    assert files and sorted(tmp_path.rglob("*")) == files and not arenas


def test_a_product_of_symbolic_depth_is_scheduled():
    source = model_of("(float[m,k] x, float[k,n] v) => (float[] y)", "y = MatMul(x, v)")
    model = convopt.compile(source)
    for m, k, n in ((40, 150, 70), (1, 1, 1), (31, 700, 5), (7, 17, 129)):
        x, v = normal(m, k), normal(k, n)
        with handling_remarks(pytest.fail):
            assert_close([model(x, v)], [x.astype(float).dot(v).astype("f")], 1e-5)
    assert "loop-vectorize" in model.layers[0].schedule
