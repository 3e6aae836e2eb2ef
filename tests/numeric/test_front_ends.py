"""Networks on tensors as real front ends lower them, and the kernels that they get."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from reference import relative_error

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.unknown import TOSA_TO_LINALG
from convopt.pipeline import parse_pipeline, run_passes
from convopt.tools.cli import main

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases" / "frontends"
DYNAMIC = CASES / "grouped.torch-dynamic.mlir"

# The conv ops that are left once the graph passes have run.
CLASSIFIER = {"convolution": 2, "window": 3, "reduce": 4, "elementwise": 3}
GRAPHS = {
    "classifier.torch": CLASSIFIER,
    "classifier.onnx-iree": None,
    "classifier.tosa-linalg": None,
    "deconv.torch": {"input_gradient": 1, "elementwise": 1},
    "deconv.tosa-linalg": None,
    "upsample.torch": {"convolution": 1, "window": 1},
    "jdwblock.hlo-linalg": {"convolution": 2},
    "dwblock.onnx-iree-unitdims": {"convolution": 3},
}


def arrays_of(name):
    arrays = np.load(CASES / f"{name.partition('.')[0]}.npz")
    return arrays["input_0"], arrays["expected_0"]


def graph_of(name):
    module = parse_module((CASES / f"{name}.mlir").read_text())
    passes = "convert-linalg-to-conv,conv-fold-padding,conv-fold-batch-norm,conv-fuse-epilogue"
    run_passes(module, parse_pipeline(passes))
    (function,) = module.ops
    return [op for op in function.body.ops if op.name not in ("arith.constant", "func.return")]


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("name", GRAPHS)
def test_result(name, backend):
    image, expected = arrays_of(name)
    model = convopt.compile(CASES / f"{name}.mlir", backend=backend)
    assert relative_error(model(image), expected) < 1e-5


@pytest.mark.parametrize("name", [name for name, graph in GRAPHS.items() if graph])
def test_the_graph_is_as_short_as_from_onnx(name):
    assert Counter(op.name.removeprefix("conv.") for op in graph_of(name)) == GRAPHS[name]


@pytest.mark.parametrize("name", [name for name in GRAPHS if name.startswith("classifier")])
def test_the_batch_norm_folds_into_a_bias(name):
    first = graph_of(name)[0]
    assert first.name == "conv.convolution"
    kinds = [op.name for op in first.epilogue.ops if op.name != "arith.constant"]
    assert [kind for kind in kinds if "imumf" not in kind] == ["arith.addf", "conv.yield"]


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_each_call_fixes_the_batch(backend):
    images, expected = arrays_of(DYNAMIC.name)
    model = convopt.compile(DYNAMIC, backend=backend)
    for batch in ([1], [1, 0, 1]):
        assert relative_error(model(images[batch]), expected[batch]) < 1e-5
        assert model.outputs[0].shape == expected[batch].shape
    with pytest.raises(convopt.Error, match=r"tensor<\?x3x16x16xf32>, so it cannot have the shape"):
        model(images[:, :2])


def test_shapes_fixes_the_batch(tmp_path, capsys):
    model = convopt.compile(DYNAMIC, backend="numpy", shapes={"arg0": (5, 3, 16, 16)})
    assert model.outputs[0].shape[0] == 5
    written = tmp_path / "fixed.mlir"
    assert main(["import", str(DYNAMIC), "-o", str(written)]) == 1
    assert "--shape arg0=1x3x16x16" in capsys.readouterr().err
    assert main(["import", str(DYNAMIC), "--shape", "4x3x16x16", "-o", str(written)]) == 0
    assert "?" not in written.read_text()


@pytest.mark.parametrize(
    ("op", "command"),
    [
        (
            "tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !tosa.shape<1>",
            "mlir-opt",
        ),
        ("tosa.add %x, %x : (T, T) -> T", "tosa-to-linalg"),
        ("stablehlo.add %x, %x : T", "iree-opt"),
        ('"stablehlo.add"(%x, %x) : (T, T) -> T', "iree-opt"),
        ("builtin.unrealized_conversion_cast %x : T to !torch.vtensor<[4],f32>", "torch-mlir-opt"),
    ],
)
def test_a_higher_dialect_gets_the_command_that_lowers_it(op, command):
    text = f"func.func @main(%x: T) {{ %y = {op}\n return }}".replace("T", "tensor<4xf32>")
    for backend in ("native", "numpy"):
        with pytest.raises(convopt.Error, match=f"lower it to linalg first: .*{command}"):
            convopt.compile(text, backend=backend)(np.zeros(4, "f"))


def test_the_docs_give_the_same_command_for_tosa():
    page = (ROOT / "docs" / "front-ends.md").read_text()
    assert TOSA_TO_LINALG in page
