"""Models of which onnxruntime runs a part. It also runs each one whole, as the reference."""

import json
import os
import pickle
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import as_list, assert_close, model_of, normal, run_onnxruntime

import convopt
from convopt.frontend.onnx import check_supported, import_onnx
from convopt.model import stand_in, variants
from convopt.tools.cli import main

pytestmark = pytest.mark.usefixtures("with_onnxruntime")

IMAGE = "(float[1,4,6,6] x) => (float[] y)"
X = normal(1, 4, 6, 6)
ARRAYS = {
    "w": normal(4, 4, 1, 1),
    "v": normal(4, 4, 1, 1, seed=1),
    "m": normal(6, 3),
    "zero": np.float32(0),
    "first": [0],
    "second": [1],
    "index": 1,
    "yes": True,
    "no": False,
    "rows": [-1, 6],
}


def network(body, signature=IMAGE, opset=21, **arrays):
    model = model_of(signature, body, opset, **ARRAYS | arrays)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def sides(model):
    """`o` for each piece of ours, and `t` for each of theirs."""
    letters = ("t" if layer.algorithm == "onnxruntime" else "o" for layer in model.layers)
    return "".join("o" if side == "o" else "".join(run) for side, run in groupby(letters))


def compile_and_compare(source, *inputs, **options):
    model = convopt.compile(source, **{"backend": "numpy"} | options)
    assert_close(as_list(model(*inputs)), run_onnxruntime(source, *inputs))
    return model


SANDWICH = network("a = Conv(x, w) r = Relu(a) h = Hardmax(r) s = Add(h, a) y = Conv(s, v)")
# The rows of x whose first element is positive go through a product.
SELECTING = network(
    "a = Conv(x, w) b = Reshape(a, rows) f = Reshape(x, rows) g = Gather <axis = 1> (f, index) "
    "keep = Greater(g, zero) c = Compress <axis = 0> (b, keep) p = MatMul(c, m) y = Tanh(p)"
)


def selecting(rows):
    image = -np.abs(X)
    image.reshape(-1, 6)[:rows, 1] = 1
    return image


CASES = {
    "at the end": ("a = Conv(x, w) t = Hardmax(a) y = Neg(t)", "ot"),
    "cheap ops before": ("n = Neg(x) t = Hardmax(n) y = Conv(t, w)", "to"),
    "no product": ("n = Neg(x) t = Hardmax(n) y = Relu(t)", "t"),
    "cheap ops between": (
        "a = Conv(x, w) t = Hardmax(a) n = Add(t, a) u = Hardmax <axis = 1> (n) y = Conv(u, v)",
        "oto",
    ),
    "side by side": (
        "a = Conv(x, w) t = Hardmax(a) c = Conv(t, v) b = Conv(x, v) u = Hardmax(b) "
        "d = Conv(u, w) y = Add(c, d)",
        "oto",
    ),
    "theirs first": ("a = Conv(x, w) t = Hardmax(x) s = Add(a, t) y = Conv(s, v)", "to"),
    "an optional output": (
        "a = Conv(x, w) p, i = MaxPool <kernel_shape = [2, 2]> (a) f = Cast <to = 1> (i) "
        "y = Conv(f, v)",
        "oto",
    ),
    "a type": (
        "a = Conv(x, w) r = Abs(a) u = Cast <to = 12> (r) f = Cast <to = 1> (u) y = Conv(f, v)",
        "oto",
    ),
    "a type that NumPy lacks, across a piece": (
        "h = Cast <to = 16> (x) f = Cast <to = 1> (h) a = Conv(f, w) k = Cast <to = 16> (a) "
        "j = Concat <axis = 1> (h, k) y = Cast <to = 1> (j)",
        "tot",
    ),
    "strings": ("a = Conv(x, w) s = Cast <to = 8> (a) f = Cast <to = 1> (s) y = Conv(f, v)", "oto"),
    "an op of onnxruntime's own": (
        "a = Conv(x, w) i = com.microsoft.Trilu(a) y = Conv(i, v)",
        "oto",
    ),
    "a branch that captures": (
        "a = Conv(x, w) s = ReduceSum <keepdims = 0> (a) c = Less(s, zero) "
        "i = If(c) <then_branch = p () => (float[1,4,9,9] t) { t = Add(a, x) }, "
        "else_branch = q () => (float[1,4,9,9] t) { k = Conv(a, w) t = Neg(k) }> y = Conv(i, v)",
        "oto",
    ),
    "a loop": (
        "a = Conv(x, w) l = Loop(index, yes, x) <body = b (int64 i, bool go, float[] s) => "
        "(bool on, float[] t) { on = Identity(go) t = Mul(s, a) }> y = Conv(l, v)",
        "oto",
    ),
    "a sequence that outlives a piece": (
        "s = SplitToSequence <axis = 3> (x) e = SequenceAt(s, index) a = Conv(e, w) "
        "i = SequenceInsert(s, a) c = ConcatFromSequence <axis = 3> (i) y = Conv(c, v)",
        "toto",
    ),
    "the shape of a selection": (
        "f = Reshape(x, rows) g = Gather <axis = 1> (f, index) keep = Greater(g, zero) "
        "c = Compress <axis = 0> (f, keep) s = Shape(c) p = MatMul(c, m) t = Transpose(m) "
        "q = MatMul(p, t) r = Reshape(q, s) y = MatMul(r, m)",
        "to",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_products_are_ours_in_few_pieces(name, remarks):
    body, expected = CASES[name]
    assert sides(compile_and_compare(network(body), X)) == expected
    assert len(remarks) == 1 and "onnxruntime runs" in remarks[0]


def test_a_recurrence_between_products_is_known_before_the_first_call(remarks):
    source = network(
        "a = MatMul(x, m) h = LSTM <hidden_size = 6> (a, gates, recurrent) y = MatMul(h, m)",
        "(float[5,2,6] x) => (float[] y)",
        gates=normal(1, 24, 3),
        recurrent=normal(1, 24, 6),
    )
    model = convopt.compile(source)
    (theirs,) = (layer for layer in model.layers if layer.algorithm == "onnxruntime")
    assert (theirs.name, theirs.schedule, theirs.contents) == ("h", "", "LSTM")
    assert sides(model) == "oto" and model.outputs[0].shape == (5, 1, 2, 3)
    assert remarks == ["remark: onnxruntime runs what convopt does not compile: LSTM"]
    assert_close([model(normal(5, 2, 6))], run_onnxruntime(source, normal(5, 2, 6)))


def test_a_local_function_is_cut_through():
    source = network("y = local.Both(x, w)")
    source.opset_import.append(helper.make_opsetid("local", 1))
    body = [helper.make_node("Conv", ["a", "b"], ["c"]), helper.make_node("Hardmax", ["c"], ["d"])]
    imports = source.opset_import[:1]
    source.functions.append(helper.make_function("local", "Both", ["a", "b"], ["d"], body, imports))
    assert sides(compile_and_compare(source, X)) == "ot"


def test_sequences_and_strings_go_in_and_out():
    source = network(
        "e = SequenceAt(s, index) a = Conv(e, w) y = SequenceInsert(s, a) same = Identity(text)",
        "(seq(float[]) s, string[N] text) => (seq(float[]) y, string[N] same)",
    )
    model = convopt.compile(source, backend="numpy")
    arrays, text = model([X[0], X], np.array(["a", "b"]))
    assert_close(arrays, [X[0], X, np.einsum("nchw,fcij->nfhw", X, ARRAYS["w"])])
    assert list(text) == ["a", "b"] and sides(model) == "tot"


def test_every_result_is_a_new_array():
    signature = "(float[1,4,6,6] x) => (float[] y, float[] y, float[] x, float[] m)"
    model = compile_and_compare(network("y = Hardmax(x)", signature), X)
    arrays = [X, *model(X), *model(X)]
    assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])


def test_integers_stay_integers_after_a_cut():
    source = network(
        "t = Hardmax(x) q = QuantizeLinear(t, s, z) d = DequantizeLinear(q, s, z) "
        "f = DequantizeLinear(bytes, s) a = Conv(d, f) u = Hardmax(a) "
        "p = QuantizeLinear(u, s, z) e = DequantizeLinear(p, s, z) y = Conv(e, f)",
        s=np.float32(0.25),
        z=np.uint8(3),
        bytes=np.arange(-8, 8, dtype=np.int8).reshape(4, 4, 1, 1),
    )
    model = compile_and_compare(source, X)
    assert sides(model) == "toto"
    pieces = [visit.module for visit in model.runner.visits([X]) if visit.module]
    assert all("tensor<4x4x1x1xi8>" in str(module()) for module in pieces)


def test_zero_stays_zero_for_an_op_in_the_next_piece():
    image = np.zeros((1, 32, 24, 24), "f")
    image[..., 5, 5] = normal(32)
    for op, may_be_noisy in (("NonZero", False), ("Trilu", True)):
        source = network(
            f"a = Conv <pads = [1, 1, 1, 1]> (x, big) r = Relu(a) y = {op}(r)",
            f"(float[1,32,24,24] x) => ({'float' if may_be_noisy else 'int64'}[] y)",
            big=normal(32, 32, 3, 3),
        )
        model = compile_and_compare(source, image, backend="native", threads=1)
        assert any(layer.algorithm == "winograd" for layer in model.layers) == may_be_noisy


def test_a_product_after_a_selection_is_compiled(remarks):
    model = convopt.compile(SELECTING)
    assert sides(model) == "ot" and model.outputs[0].shape == (-1, 3)
    for rows, expected in ((5, "oto"), (0, "oto"), (5, "oto")):
        assert_close([model(selecting(rows))], run_onnxruntime(SELECTING, selecting(rows)))
        assert sides(model) == expected
    assert len(remarks) == 1


@pytest.fixture
def slow_compiler(monkeypatch):
    """Compiling takes three seconds, and a call of onnxruntime takes one."""
    monkeypatch.setattr(variants, "monotonic", count(step=3).__next__)
    monkeypatch.setattr(stand_in, "monotonic", count().__next__)


SHAPED = network(
    """a = Conv <strides = [2, 2]> (x, w) s = Shape(a) h = Hardmax(a) p = Conv(h, v) t = Shape(x)
    u = Resize(p, , , t) f = Reshape(u, rows) r = Reshape(f, t) z = ConstantOfShape(s)
    y = Add(r, x)""",
    "(float[N,4,H,W] x) => (float[] y, int64[4] s, float[] z)",
    rows=[0, -1],
)
RECURRENT = network(
    """a = Conv(x, w) r = ReduceMax <keepdims = 0> (a, third) t = Transpose <perm = [2, 0, 1]> (r)
    h = RNN <hidden_size = 6> (t, inward, around) y = MatMul(h, m)""",
    "(float[N,4,H,W] x) => (float[] y)",
    third=[2],
    inward=normal(1, 6, 4),
    around=normal(1, 6, 6) / 4,
)
SHAPES = (2, 4, 6, 8), (1, 4, 1, 1), (3, 4, 7, 19), (1, 4, 12, 3)


@pytest.mark.usefixtures("slow_compiler")
@pytest.mark.parametrize(
    ("source", "calls"),
    [
        (SELECTING, [selecting(rows) for rows in (5, 1, 24, 7)]),
        (SHAPED, [normal(*shape) for shape in SHAPES]),
        (RECURRENT, [normal(*shape) for shape in SHAPES]),
    ],
)
def test_the_pieces_are_compiled_once(source, calls, monkeypatch, remarks):
    model = compile_and_compare(source, calls[0])
    monkeypatch.delattr("convopt.model.build.Builder.build")
    for x in calls:
        assert_close(as_list(model(x)), run_onnxruntime(source, x))
        assert sides(model) == "oto"
    assert len(remarks) == 1


def test_nominal_sizes_reach_the_pieces():
    model = convopt.compile(RECURRENT, backend="numpy", nominal={"x": (2, 4, 5, 7)})
    assert sides(model) == "oto" and model.outputs[0].shape == (7, 1, 2, 3)


def test_sizes_that_disagree_are_an_error_that_names_the_node():
    source = network(
        "h = Hardmax(x) t = Transpose <perm = [0, 1, 3, 2]> (h) s = Add(t, x) y = Conv(s, w)",
        "(float[1,4,H,W] x) => (float[] y)",
    )
    with pytest.raises(convopt.Error, match=r"'s' \(Add\): .* do not broadcast"):
        convopt.compile(source)(normal(1, 4, 2, 3))


def test_a_size_whose_value_is_needed_is_compiled_once_it_has_cost_as_much(
    slow_compiler, monkeypatch, remarks
):
    monkeypatch.setattr(stand_in, "monotonic", count(step=5).__next__)  # Three things compile.
    source = network(
        'a = Conv(x, k) t = Hardmax(a) u = Resize <mode = "cubic"> (t, , twice) y = Conv(u, v)',
        "(float[N,4,6,W] x, float[4,4,1,1] k) => (float[] y)",
        twice=np.float32([1, 1, 1, 2]),
    )
    model, found = convopt.compile(source, backend="numpy", constants={"k": ARRAYS["w"]}), []
    for batch, width in ((1, 6), (2, 6), (1, 3), (1, 4), (1, 5), (2, 3), (3, 3), (1, 3)):
        image = normal(batch, 4, 6, width)
        assert_close([model(image)], run_onnxruntime(source, image, ARRAYS["w"]))
        found.append(sides(model))
    assert found == ["oto", "oto", *["t"] * 5, "oto"]
    assert "for each size of 'W': the node 'u' (Resize)" in remarks[1]
    for wrong, message in ((normal(3, 5, 6, 7), "invalid dimensions"), (X[:0] > 0, "float32")):
        with pytest.raises(convopt.Error, match=message):
            model(wrong)


def test_pickles_the_cache_and_threads(monkeypatch, remarks):
    images = [selecting(rows) for rows in (3, 4) * 8]
    model = compile_and_compare(SELECTING, images[0], backend="native", threads=2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model, images))
    assert_close(results, [run_onnxruntime(SELECTING, image)[0] for image in images])
    monkeypatch.setattr("convopt.model.build.lower", None)  # All of it must come from the cache.
    assert (pickle.loads(pickle.dumps(model))(images[0]) == results[0]).all()


def test_our_idle_workers_sleep_while_onnxruntime_runs(tmp_path):
    """They are told to spin for a minute, so one that is asleep has been told to rest."""
    script = """if True:
        import ctypes, sys, time, numpy, convopt
        from convopt.runtime.native.pool import Field, Worker
        from convopt.runtime.native.threads import POOL
        convopt.compile(sys.argv[1], threads=2)(numpy.ones((1, 4, 256, 256), "f"))
        flag = POOL._address + Field.WORKERS + Worker.SIZE + Worker.IS_ASLEEP
        while not ctypes.c_uint64.from_address(flag).value:
            time.sleep(0.01)
    """
    source = network("a = Conv(x, w) y = Hardmax(a)", "(float[1,4,256,256] x) => (float[] y)")
    onnx.save(source, path := tmp_path / "model.onnx")
    spinning = os.environ | {"CONVOPT_SPIN_MICROSECONDS": str(60 * 10**6)}
    subprocess.run([sys.executable, "-c", script, path], env=spinning, timeout=30, check=True)


def test_a_forked_child_runs_it_and_frees_it():
    model = convopt.compile(SANDWICH, threads=2)
    expected = model(X)
    if (child := os.fork()) == 0:
        try:
            is_same = (model(X) == expected).all()
            del model
            os._exit(0 if is_same else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("layers", "halved"), [(True, [True, True]), (["y"], [False, True])])
def test_half_weights_find_their_piece(layers, halved):
    model = convopt.compile(SANDWICH, backend="numpy", half_weights=layers)
    ours = [visit.runner.module for visit in model.runner.visits([X]) if visit.module]
    assert ["f16" in str(module) for module in ours] == halved
    with pytest.raises(convopt.Error, match="'h' is no layer with weights"):
        convopt.compile(SANDWICH, backend="numpy", half_weights=["y", "h"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("t = Hardmax(x) y = Conv <group = 2> (t, w)", r"'y' \(Conv\): the input has 4 channels"),
        ("t = Hardmax(x) y = Reshape(t, second)", r"'y' \(Reshape\): .* cannot take the shape"),
        ("a = Conv(x, w) t = Transpose(a) y = Add(t, x)", r"'y' \(Add\): .* do not broadcast"),
        ("y = Hardmax <axis = 7> (x)", "onnxruntime refuses it: .*axis"),
        ("y = Nonsense(x)", "not supported: Nonsense(.|\n)*onnxruntime refuses it"),
        ("t = Hardmax(x) y = Add(t, nowhere)", "'nowhere' is no input"),
    ],
)
def test_an_invalid_model_is_refused_as_it_compiles(body, message, capfd):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(network(body))
    assert capfd.readouterr().err == ""


def test_an_unknown_op_is_refused_before_the_sizes_are_known():
    with pytest.raises(convopt.Error, match="not supported: Nonsense"):
        convopt.compile(network("y = Nonsense(x)", "(float[N] x) => (float[] y)"))


def test_a_call_that_fails_leaves_the_model_usable():
    source = network("y = Reshape(x, s)", "(float[6] x, int64[2] s) => (float[] y)")
    model = convopt.compile(source)
    with pytest.raises(convopt.Error, match="onnxruntime refuses it: .*Reshape"):
        model(normal(6), np.array([4, 2]))
    assert model(normal(6), np.array([3, 2])).shape == (3, 2)


@pytest.mark.parametrize("batch", ["1", "N"])
def test_without_onnxruntime_the_error_says_what_to_install(batch, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    body = "a = Conv(x, w) n = NonZero(a) f = Cast <to = 1> (n) y = Hardmax(f)"
    with pytest.raises(convopt.Error, match="not supported: Hardmax, NonZero") as refusal:
        convopt.compile(network(body, f"(float[{batch},4,6,6] x) => (float[] y)"))
    assert refusal.value.notes[-1].endswith("pip install 'convopt[fallback]'")


def test_telemetry_is_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    convopt.compile(network("y = Hardmax(x)"))
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("shape", ["1,4,6,6", "N,4,H,W"])
@pytest.mark.parametrize("name", ["an optional output", "a type", "a loop", "at the end", None])
def test_check_supported_agrees_with_the_importer(name, shape):
    def refusal(function, *arguments):
        try:
            function(*arguments)
        except convopt.Error as error:
            return str(error)

    body = CASES[name][0] if name else "a = Conv(x, w) y = MatMul(a, m)"
    source = network(body, f"(float[{shape}] x) => (float[] y)")
    expected = refusal(import_onnx, source, {"x": X.shape})
    assert refusal(check_supported, source) == expected and bool(expected) == bool(name)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(SELECTING, "model.onnx")
    np.save("x", selecting(5))

    def run(name, options=""):
        given = "" if name in ("import", "export") else "--input x.npy"
        return main(shlex.split(f"{name} model.onnx {given} {options}")), *capsys.readouterr()

    return run


def test_run(command):
    code, out, err = command("run", "-o out.npz --stats")
    assert code == 0 and "piece 2 of 3: onnxruntime runs" in out and err.count("remark") == 1
    assert_close([np.load("out.npz")["y"]], run_onnxruntime(SELECTING, selecting(5)))


def test_run_saves_a_sequence_and_strings(command):
    signature = "(float[1,4,6,6] x) => (seq(float[]) y, string[] s)"
    onnx.save(network("y = SequenceConstruct(x, m) s = Cast <to = 8> (x)", signature), "model.onnx")
    assert command("run", "-o out.npz")[0] == 0
    assert list(saved := np.load("out.npz")) == ["y.0", "y.1", "s"] and saved["s"].dtype.kind == "U"


def test_check(command):
    code, out, _ = command("check")
    assert code == 0 and out.count("ok  native") == 2


def test_bench(command):
    report = json.loads(command("bench", "--seconds 0 --json")[1])
    (theirs,) = (layer for layer in report["layers"] if layer["algorithm"] == "onnxruntime")
    assert theirs["milliseconds"] > 0 and theirs["contents"] == "Compress"
    assert {"a", "p"} <= {layer["name"] for layer in report["layers"]}


def test_explain(command):
    code, out, _ = command("explain")
    assert code == 0 and "piece 2 of 3: onnxruntime runs Compress" in out and ". p: " in out
    assert command("explain", "--html page.html --seconds 0")[0] == 0
    assert all("runs Compress" in Path(f"{n}.html").read_text() for n in ("page", "page-2"))


def test_tune(command):
    code, out, _ = command("tune", "--seconds 0.01")
    assert code == 0 and "piece 1\n" in out and "piece 3\n" in out


@pytest.mark.parametrize("name", ["export", "import"])
def test_export_and_import_name_the_outputs_that_would_do(command, name):
    code, _, err = command(name, "-o out")
    assert code == 1 and "not supported: Compress" in err and not Path("out").exists()
    assert err.endswith("--outputs b keep\n")
    assert command(name, "-o out --outputs b keep")[0] == 0
