"""ONNX models through `convopt.compile` and the commands, with symbolic dimensions."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import assert_close, model_of, normal, run_onnxruntime
from small_networks import one_layer

import convopt
from convopt.tools.cli import main

MODEL = one_layer("batch", 3, "height", 5)
SUM = model_of("(float[n] a, float[n] b) => (float[n] y)", "y = Add(a, b)")
IMAGE = normal(2, 3, 4, 5)


def test_one_compile_takes_each_size():
    model, runners = convopt.compile(MODEL, cache=False), []
    with pytest.raises(convopt.Error, match="the shape of 'x' is not known yet"):
        print(model.layers)
    for image in (IMAGE, normal(1, 3, 7, 5), IMAGE):
        assert_close([model(image)], run_onnxruntime(MODEL, image))
        assert model.inputs[0].shape == image.shape
        runners.append(model.runner.executable)
    assert runners[0] is runners[1] is runners[2]


def test_shapes_fix_the_size_at_once():
    model = convopt.compile(MODEL, shapes={"x": IMAGE.shape}, backend="numpy")
    assert model.outputs[0].shape == (2, 8, 4, 5)
    assert_close([model(x=IMAGE)], run_onnxruntime(MODEL, IMAGE))
    with pytest.raises(convopt.Error, match=r"'x' must have the shape \(2, 3, 4, 5\)"):
        model(IMAGE[:1])


@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 2, 3, 4, 5), (2, 4, 4, 5), ()])
def test_a_wrong_rank_or_fixed_size(shape):
    message = r"'x' has the shape \(batch, 3, height, 5\), so it cannot be"
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(MODEL, shapes={"x": shape})
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(MODEL)(np.zeros(shape, "f"))


def test_a_symbol_may_have_two_sizes_if_the_ops_allow_it():
    model, a, b = convopt.compile(SUM, backend="numpy"), normal(3), normal(1)
    assert_close([model(a, b)], run_onnxruntime(SUM, a, b))
    with pytest.raises(convopt.Error, match=r"\(2,\) and \(3,\) do not broadcast"):
        model(normal(2), normal(3))


def test_a_symbol_with_two_sizes_fixes_no_other_input():
    source = model_of("(float[n, n] a, float[n] b) => (float[] y)", "y = MatMul(b, a)")
    model = convopt.compile(source, shapes={"a": (2, 3)}, backend="numpy")
    assert_close([model(a := normal(2, 3), b := normal(2))], [b @ a])


def test_inputs_show_their_symbols_until_the_first_call():
    assert [(p.name, p.shape, p.dtype) for p in convopt.compile(MODEL).inputs] == [
        ("x", ("batch", 3, "height", 5), np.float32)
    ]
    mixed = model_of("(float[n, 1] a, float[n, ?] b, float[] c) => (float[] y)", "y = Sum(a, b, c)")
    ports = convopt.compile(mixed, shapes={"a": (4, 1)}).inputs
    assert [port.shape for port in ports] == [(4, 1), (4, -1), None]


def test_shapes_take_the_names_of_dimensions():
    model = pickle.loads(pickle.dumps(convopt.compile(MODEL, shapes={"batch": 2})))
    assert model.inputs[0].shape == (2, 3, "height", 5)
    assert_close([model(IMAGE)], run_onnxruntime(MODEL, IMAGE))
    with pytest.raises(convopt.Error, match=r"\(2, 3, height, 5\), so it cannot be \(1,"):
        model(IMAGE[:1])
    assert convopt.compile(SUM, shapes={"n": np.int64(3)}).outputs[0].shape == (3,)
    with pytest.raises(convopt.Error, match="named dimensions are batch, height"):
        convopt.compile(MODEL, shapes={"bach": 1})
    with pytest.raises(convopt.Error, match="'batch' cannot have the size -1"):
        convopt.compile(MODEL, shapes={"batch": -1})


def test_the_commands_take_the_names_of_dimensions(tmp_path, capsys):
    onnx.save(MODEL, path := tmp_path / "net.onnx")
    assert main(["run", str(path), "--shape", "batch=2", "--shape", "height=7"]) == 0
    assert "(2, 8, 7, 5)" in capsys.readouterr().out


def test_a_dict_of_inputs():
    model = convopt.compile(model_of("(float[1] a, float[1] b) => (float[1] y)", "y = Sub(a, b)"))
    assert model({"b": np.float32([1]), "a": np.float32([3])}) == [2]
    with pytest.raises(convopt.Error, match="the input 'b' is missing"):
        model({"a": np.float32([3])})


def test_constants_may_be_python_numbers_and_are_checked_at_once():
    model = convopt.compile(SUM, constants={"b": [1.0, 2.0]}, backend="numpy")
    assert list(pickle.loads(pickle.dumps(model))(np.ones(2, "f"))) == [2, 3]
    with pytest.raises(convopt.Error, match="`constants` names 'c', but the inputs are a, b"):
        convopt.compile(SUM, constants={"c": [1.0]})


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "model.onnx")
    np.save("image", IMAGE)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_run_takes_the_shape_from_the_input(command):
    assert command("run model.onnx --input image.npy -o out.npz")[0] == 0
    assert_close([np.load("out.npz")["relu1"]], run_onnxruntime(MODEL, IMAGE))


def test_run_takes_1_for_an_unknown_size(command):
    assert command("run model.onnx --backend numpy")[1].startswith("relu1: float32 (1, 8, 1, 5)")


def test_check(command):
    code, out, _ = command("check model.onnx --shape 1x3x2x5")
    assert code == 0 and out.splitlines()[-1].startswith("ok  native")


def test_bench(command):
    report = json.loads(command("bench model.onnx --shape x=1x3x2x5 --seconds 0 --json")[1])
    assert [layer["name"] for layer in report["layers"]] == ["conv0"]


@pytest.mark.parametrize("name", ["bench", "explain", "tune"])
def test_a_height_is_not_guessed_where_speed_counts(command, name):
    code, _, err = command(f"{name} model.onnx")
    assert code == 1 and "--shape x=1x3x224x5" in err


def test_bench_tells_where_the_time_goes(command):
    body = "s = MatMul(x, w)  e = Erf(x)  m = ReduceMax(x)"
    signature = "(float[n, 6, 5] x, float[5, 6] w) => (float[] s, float[] e, float[] m)"
    onnx.save(model_of(signature, body), "mixed.onnx")
    report = json.loads(command("bench mixed.onnx --seconds 0 --json")[1])
    assert report["inputs"] == {"x": [1, 6, 5], "w": [5, 6]}
    product, erf, most = (next(k for k in report["layers"] if k["name"] == n) for n in "sem")
    assert product["gflops"] * product["milliseconds"] * 1e6 == pytest.approx(2 * 6 * 6 * 5)
    assert (product["kind"], erf["kind"]) == ("matrix product", "elementwise")
    assert (erf["contents"], most["kind"]) == ("erf -> 1x6x5", "reduction")
    by_kind, each = ([row["milliseconds"] for row in report[key]] for key in ("kinds", "layers"))
    assert sum(by_kind) == pytest.approx(sum(each))
    header, _, kernels = command("bench mixed.onnx --seconds 0")[1].split("\n\n")
    times = [float(line.split()[0]) for line in kernels.splitlines()[1:]]
    assert header.startswith("inputs: x=1x6x5") and times == sorted(times, reverse=True)


def test_made_up_indices_are_in_bounds_and_given_ones_are_checked(command):
    onnx.save(
        model_of("(int64[40] i) => (float[] y)", "y = Gather(t, i)", t=normal(2, 3)), "t.onnx"
    )
    assert command("run t.onnx")[0] == 0
    np.save("indices", np.arange(40))
    assert "out of bounds" in command("run t.onnx --input indices.npy")[2]


def test_import_needs_every_size(command):
    code, _, err = command("import model.onnx -o model.mlir")
    assert code == 1 and "--shape x=1x3x1x5" in err and not Path("model.mlir").exists()
    assert command("import model.onnx --shape 2x3x4x5 -o model.mlir")[0] == 0
    assert_close([convopt.compile("model.mlir")(IMAGE)], run_onnxruntime(MODEL, IMAGE))


def test_import_lets_one_input_fix_a_shared_symbol(command):
    onnx.save(SUM, "sum.onnx")
    code, out, _ = command("import sum.onnx --shape a=3")
    assert code == 0 and "%b: tensor<3xf32>" in out


def test_a_product_is_one_layer_with_the_name_of_its_node():
    source = model_of("(float[2, 8] x) => (float[] fc)", "fc = Gemm(x, w)", w=normal(8, 4))
    layers = convopt.compile(source, backend="numpy").layers
    assert [layer.name for layer in layers] == ["fc"]


HEADS = model_of(
    "(float[1,3,4,5] x, float[1] limit) => (float[] y)",
    "c = Conv(x, w) [head] r = Relu(c) t = my.Op(r, limit) y = Neg(t)",
    w=normal(2, 3, 1, 1),
)


def test_outputs_end_a_model_early_and_drop_what_is_not_needed():
    model = pickle.loads(pickle.dumps(convopt.compile(HEADS, outputs=["r", "c"], backend="numpy")))
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["x", "r", "c"]
    expected = np.einsum("nchw,fcij->nfhw", IMAGE[:1], normal(2, 3, 1, 1))
    assert_close(model(IMAGE[:1]), [np.maximum(expected, 0), expected])
    assert [output.name for output in HEADS.graph.output] == ["y"]


def test_the_cache_tells_a_file_from_its_part(command):
    onnx.save(model_of("(float[2] x) => (float[2] y)", "n = Neg(x) y = Abs(n)"), "two.onnx")
    models = [convopt.compile("two.onnx", outputs=names) for names in (None, ["n"], None)]
    assert [model(np.ones(2, "f"))[0] for model in models] == [1, -1, 1]


@pytest.mark.parametrize(
    ("source", "outputs", "message"),
    [
        (HEADS, ["head"], "no value 'head' .*\n.* a node, which gives 'r'"),
        (HEADS, ["rr"], "similar names are 'r'"),
        (HEADS, [""], "its outputs are 'y'"),
        (HEADS, "r", "must be a list"),
        (HEADS, [], "one or more names"),
        ("func.func @main() { func.return }", ["r"], "only for an ONNX model"),
    ],
)
def test_wrong_outputs(source, outputs, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(source, outputs=outputs)


@pytest.mark.parametrize(
    "line", ["run", "check", "bench --seconds 0", "explain", "import", "export -o out"]
)
def test_the_commands_take_outputs(command, line):
    onnx.save(HEADS, "heads.onnx")
    assert command(f"{line} heads.onnx")[0] == 1
    assert command(f"{line} heads.onnx --outputs r c")[0] == 0
