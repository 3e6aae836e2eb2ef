"""Choosing the sizes that a model with symbolic ones is made fastest for."""

import gc
import pickle

import numpy as np
import onnx
import pytest
from onnx_models import assert_close, model_of, normal, run_onnxruntime

import convopt
from convopt.lowering.planning import selection
from convopt.model.build import Builder
from convopt.tools.cli import main

MODEL = model_of("(float[n,2,w] x) => (float[] y)", "y = Conv(x, k)", k=normal(3, 2, 3))


def flops(batch, width):
    return 2 * batch * (width - 2) * 3 * 2 * 3


@pytest.mark.parametrize(
    ("nominal", "expected"),
    [
        ({"x": (4, 2, 30)}, (4, 30)),
        ({"n": 4, "w": 30}, (4, 30)),
        ({"w": 30}, (2, 30)),
        ({}, (2, 9)),
    ],
)
def test_the_first_call_gives_what_is_not_said(nominal, expected):
    model = convopt.compile(MODEL, nominal=nominal, backend="numpy")
    if expected[0] == 4:
        assert model.outputs[0].shape == (4, 3, 28)
    for x in (normal(2, 2, 9), normal(1, 2, 3)):
        assert_close([model(x)], run_onnxruntime(MODEL, x))
        assert sum(layer.flops for layer in model.layers) == flops(*expected)


@pytest.mark.parametrize(
    ("nominal", "message"),
    [
        ({"q": 3}, "'q' is no input"),
        ({"w": 0}, "cannot have the nominal size 0"),
        ({"x": (1, 3, 9)}, r"cannot be \(1, 3, 9\)"),
        ({"x": (1, 2, 2)}, r"'y' \(Conv\)"),
    ],
)
def test_bad_nominal_sizes(nominal, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(MODEL, nominal=nominal)


def test_a_pickle_finds_the_code_of_the_first_call(monkeypatch):
    model = convopt.compile(MODEL)
    unused = pickle.loads(pickle.dumps(model))
    assert_close([unused(x := normal(1, 2, 3))], run_onnxruntime(MODEL, x))
    model(normal(2, 2, 9))
    monkeypatch.delattr(Builder, "_compile")
    copy = pickle.loads(pickle.dumps(model))
    assert_close([copy(x := normal(3, 2, 17))], run_onnxruntime(MODEL, x))


def test_versions_share_their_packed_weights():
    source = model_of(
        "(float[1,64,4,w] x) => (float[] y)",
        'r = Resize<mode="cubic">(x, , twice) y = Conv(r, k)',
        k=normal(64, 64, 1, 1),
        twice=np.float32([1, 1, 1, 2]),
    )
    model, programs = convopt.compile(source, algorithm="im2col", threads=1), []
    for x in (normal(1, 64, 4, 14), normal(1, 64, 4, 21)):
        model(x)
        programs.append(model.runner.executable.program)
    assert programs[1].weights.nbytes < 64 * 64 * 4 <= programs[0].weights.nbytes
    del programs, model._variants._runners[((1, 64, 4, 14),)]
    gc.collect()
    assert_close([model(x)], run_onnxruntime(source, x))


@pytest.mark.parametrize(("price", "is_shared"), [(100, True), (0, False)])
def test_a_later_version_packs_as_the_first_unless_that_is_too_slow(price, is_shared, monkeypatch):
    monkeypatch.setattr(selection, "_PRICE_OF_SHARING", price)
    source = model_of(
        "(float[1,32,h,w] x) => (float[] y)",
        'r = Resize<mode="cubic">(x, , twice) y = Conv(r, k)',
        k=normal(32, 32, 3, 3),
        twice=np.float32([1, 1, 2, 2]),
    )
    model, packings = convopt.compile(source, algorithm="winograd", threads=1), []
    for x in (normal(1, 32, 13, 13), normal(1, 32, 11, 11)):
        assert_close([model(x)], run_onnxruntime(source, x), 1e-4)
        packings.append(model.runner.interface.packings["y"])
    assert (packings[0] == packings[1]) == is_shared


def test_commands_keep_sizes_symbolic(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "net.onnx")
    np.save("x.npy", x := normal(3, 2, 7))
    options = ["net.onnx", "--nominal", "1x2x20"]
    assert main(["check", *options, "--input", "x.npy"]) == 0
    assert main(["bench", *options, "--seconds", "0.01"]) == 0
    assert main(["import", *options, "-o", "net.mlir"]) == 0
    assert "@w near 20 from 3" in (tmp_path / "net.mlir").read_text()
    assert_close([convopt.compile("net.mlir")(x)], run_onnxruntime(MODEL, x))
    monkeypatch.delattr(Builder, "_compile")
    assert main(["run", *options, "--input", "x.npy", "-o", "y.npz"]) == 0
    assert_close([np.load("y.npz")["y"]], run_onnxruntime(MODEL, x))
    assert "remark" not in capsys.readouterr().err
