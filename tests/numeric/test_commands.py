"""`convopt run`, `check` and `bench`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from layers import Case
from onnx_models import model_of, normal, single_node
from reference import relative_error

from convopt.tools.cli import main

CASES = Path(__file__).parents[1] / "cases"
CASE = Case(3, 5, (6, 7), (3, 3))
WRONG_PASSES = """
from xdsl.passes import ModulePass
from convopt.analysis.nesting import loops_in

def change_last(module, name, by):
    loop = [loop for loop in loops_in(module) if loop.attributes["conv.name"].data == name][-1]
    loop.set_bounds(loop.lower, [bound + by for bound in loop.upper])

class DropTap(ModulePass):
    name = "drop-a-tap"
    def apply(self, ctx, op):
        change_last(op, "kw", -1)

class Overrun(ModulePass):
    name = "overrun"
    def apply(self, ctx, op):
        change_last(op, "c", 1)
"""


@pytest.fixture
def convopt(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds layer.mlir; gives its exit code and its output."""
    monkeypatch.chdir(tmp_path)
    Path("layer.mlir").write_text(CASE.text())
    return lambda *words: (main([*map(str, words)]), *capsys.readouterr())


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_run_saves_results(convopt, backend):
    inputs, expected = CASE.arrays()
    for name, array in inputs.items():
        np.save(name, array)
    words = "run layer.mlir --input bias=bias.npy image.npy --constant filter=filter.npy -o out.npz"
    code, out, _ = convopt(*words.split(), "--backend", backend)
    assert (code, out[:31]) == (0, "output_0: float32 (1, 4, 5, 5),")
    assert relative_error(np.load("out.npz")["output_0"], expected) < 1e-5


@pytest.mark.parametrize(
    "words",
    [
        "--input a=b=two.npy a=c=5.npy",
        "--input c=5.npy two.npy",
        "--constant a=b=two.npy --constant a=c=5.npy",
        "--input a=b=two.npy a=c=5.npy --constant a=b",
    ],
)
def test_names_and_files_may_hold_an_equals_sign(convopt, words):
    signature = '(float[1] a, float[1] "a=b") => (float[1] y)'
    onnx.save(model_of(signature, 'y = Sub(a, "a=b")'), "m.onnx")
    np.save("two", np.float32([2]))
    np.save("c=5", np.float32([5]))
    code, out, err = convopt("run", "m.onnx", "--backend", "numpy", *words.split())
    assert (code, out, err) == (0, "y: float32 (1,), min 3, mean 3, max 3\n", "")


def test_run_saves_updated_memrefs(convopt):
    case = CASES / "affine_matmul_prime_sizes.npz"
    assert convopt("run", case.with_suffix(".mlir"), "--input", case, "-o", "out.npz")[0] == 0
    assert relative_error(np.load("out.npz")["C"], np.load(case)["expected"]) < 1e-5


def test_random_inputs_follow_the_seed(convopt):
    first, again, other = (convopt("run", "layer.mlir", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run none.mlir", "error: cannot read none.mlir"),
        ("run layer.mlir --input layer.mlir", "error: layer.mlir is not an .npy or .npz file"),
        ("run layer.mlir --input small.npy", "error: 'image' must have the shape (1, 6, 7, 3)"),
        ("run layer.mlir --input x=small.npy", "error: 'x' is no input"),
        ("run layer.mlir --constant bias=", "error: 'bias' needs a file"),
        ("run layer.mlir --constant x", "'x' is no input; the inputs are image, filter, bias"),
        ("run layer.mlir --algorithm fft", "error: unknown algorithm 'fft'"),
        ("run layer.mlir --backend gpu", "error: argument --backend: invalid choice"),
        ("run layer.mlir --threads 0", "threads must be a positive integer"),
        ("run bad.mlir", "bad.mlir:1:"),
    ],
)
def test_a_failure_leaves_the_output_alone(convopt, words, message):
    np.save("small", np.zeros(3, "f"))
    Path("bad.mlir").write_text("func.func @main( {")
    Path("out.npz").write_text("before")
    code, _, err = convopt(*words.split(), "-o", "out.npz")
    assert (code, Path("out.npz").read_text()) == (1, "before")
    assert message in err


def test_check_passes_the_default_pipeline(convopt):
    code, out, _ = convopt("check", "layer.mlir", "--algorithm", "winograd")
    stages = [line.split()[1] for line in out.splitlines()]
    assert code == 0 and stages[-1] == "native" and "auto-schedule" in stages


@pytest.mark.parametrize(
    ("name", "symptom"), [("drop-a-tap", "elements differ"), ("overrun", "out of bounds")]
)
def test_check_names_a_wrong_pass(convopt, name, symptom):
    Path("wrong.py").write_text(WRONG_PASSES)
    pipeline = f"convert-conv-to-affine,loop-split{{loop=ow factor=2}},{name},cse"
    code, out, err = convopt(
        "check", "layer.mlir", "--load-pass-plugin", "wrong.py", "-p", pipeline
    )
    assert code == 1 and f"pass 3, {name}, changed the result" in err and symptom in err
    assert [line.split()[1] for line in out.splitlines()] == [
        "convert-conv-to-affine",
        "loop-split",
    ]


def test_bench_reports_each_layer(convopt):
    words = ["bench", "layer.mlir", "--algorithm", "im2col", "--constant", "filter", "--seconds", 0]
    report = json.loads(convopt(*words, "--json")[1])
    (layer,) = report["layers"]
    assert (layer["name"], layer["algorithm"]) == ("layer", "im2col")
    assert layer["gflops"] * layer["milliseconds"] * 1e6 == pytest.approx(2 * 20 * 5 * 27)
    assert "im2col" in convopt(*words)[1]


def test_names_and_paths_stay_text(convopt):
    model = single_node("Conv", [1, 2, 4, 4], normal(40, 2, 3, 3))
    node, name = model.graph.node[0], '/a"層[/b]\x1b[2J'
    node.name = model.graph.output[0].name = node.output[0] = name
    (folder := Path("größe {卷积}")).mkdir()
    onnx.save(model, source := folder / "é.onnx")
    assert convopt("import", source, "-o", text := folder / "層.mlir")[0] == 0
    for words in (["run", text, "-o", "out.npz"], ["bench", source, "--seconds", "0.01"]):
        code, printed, _ = convopt(*words)
        assert code == 0 and r'/a"層[/b]\x1b[2J' in printed
    assert list(np.load("out.npz")) == [name]
    node.op_type = "Loop"
    onnx.save(model, source)
    assert r"\x1b[2J" in convopt("run", source)[2]
