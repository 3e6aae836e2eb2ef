"""MLIR with a `?` in its tensors is compiled once.

The cases are torch-mlir's and JAX's own output. PyTorch and JAX computed the expected results.
"""

from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_close, model_of, normal, run_onnxruntime

import convopt
from convopt.errors import handling_remarks
from convopt.tools.opt import main as opt

CASES = Path(__file__).parents[1] / "cases" / "frontends" / "any_size"
NATIVE = ("deconv.torch", "nearest.torch")


def check_calls(model, name):
    arrays = np.load(CASES / f"{name}.npz")
    for n in range(len(arrays) // 2):
        assert_close([model(arrays[f"input_{n}"])], [arrays[f"expected_{n}"]], 1e-5)
    assert len(model._variants._runners) == 1


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.mlir")))
def test_one_compile_takes_each_size(name):
    options = {} if name in NATIVE else {"backend": "numpy", "pipeline": ""}
    with handling_remarks(pytest.fail):
        check_calls(convopt.compile(CASES / f"{name}.mlir", **options), name)


@pytest.mark.parametrize(
    ("name", "wanted", "unwanted"),
    [("nearest.torch", "conv.window", "conv.gather"), ("deconv.torch", "input_gradient", "window")],
)
def test_the_pass_names_the_sizes(name, wanted, unwanted, capsys):
    assert opt([str(CASES / f"{name}.mlir"), "-p", "convert-linalg-to-conv"]) == 0
    text = capsys.readouterr().out
    assert "@arg0_3 near 256 from 1" in text and wanted in text and unwanted not in text
    check_calls(convopt.compile(text, backend="numpy", pipeline=""), name)


TWO_LAYERS = """
func.func @main(%x: tensor<?x2x?xf32>, %k: tensor<2x2x3xf32>) -> tensor<?x2x?xf32> {
  %a = conv.convolution %x, %k strides[2] : tensor<?x2x?xf32>, tensor<2x2x3xf32>
  %b = conv.convolution %a, %k : tensor<?x2x?xf32>, tensor<2x2x3xf32>
  return %b : tensor<?x2x?xf32>
}"""
REFERENCE = model_of(
    "(float[n,2,w] x, float[2,2,3] k) => (float[] y)", "a = Conv<strides=[2]>(x, k) y = Conv(a, k)"
)


def test_convolutions_with_a_plain_question_mark():
    model = convopt.compile(TWO_LAYERS, constants={"k": (k := normal(2, 2, 3))})
    for x in (normal(2, 2, 30), normal(1, 2, 7), normal(3, 2, 41)):
        assert_close([model(x)], run_onnxruntime(REFERENCE, x, k))
    assert len(model._variants._runners) == 1
    with pytest.raises(convopt.Error, match="4:3: .*the filter spans 3 cells"):
        model(normal(1, 2, 6))


def test_declared_symbols_can_be_fixed_or_moved(tmp_path):
    (file := tmp_path / "net.mlir").write_text(TWO_LAYERS)
    assert opt([str(file), "-p", "convert-linalg-to-conv", "-o", str(file)]) == 0
    x, k = normal(2, 2, 9), normal(2, 2, 3)
    for option, is_general in (("shapes", False), ("nominal", True)):
        model = convopt.compile(file, backend="numpy", **{option: {"x": x.shape}})
        assert model.outputs[0].shape == (2, 2, 2)
        assert_close([model(x, k)], run_onnxruntime(REFERENCE, x, k))
        (runner,) = model._variants._runners.values()
        assert bool(runner.interface.signature.symbolic) == is_general
    with pytest.raises(convopt.Error, match="cannot take the shapes"):
        model(normal(1, 2, 6), k)


def test_an_op_that_runs_as_loops_is_compiled_for_each_size():
    text = """func.func @main(%x: tensor<?xf32>, %v: f32) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %y = tensor.insert %v into %x[%c0] : tensor<?xf32>
      return %y : tensor<?xf32>
    }"""
    model, remarks = convopt.compile(text, backend="numpy"), []
    with handling_remarks(remarks.append):
        for size in (1, 3):
            assert model(np.zeros(size, "f"), 2.0).tolist() == [2, 0, 0][:size]
    assert len(remarks) == 1 and "'tensor.insert'" in remarks[0].message
