"""The models in tests/cases/onnx and tests/cases/exports, through the default pipeline."""

from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_close, run

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.frontend.onnx import import_onnx, input_ports, load_onnx

FOLDER = Path(__file__).parents[1] / "cases"
NEEDS_ONNXRUNTIME = FOLDER / "exports" / "topk_detection_head.onnx"
CASES = sorted({*FOLDER.glob("onnx/*.onnx"), *FOLDER.glob("exports/*.onnx")} - {NEEDS_ONNXRUNTIME})
each_case = pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)


def arrays_of(path, prefix):
    with np.load(path.with_suffix(".npz")) as stored:
        count = sum(name.startswith(prefix) for name in stored)
        return [stored[f"{prefix}_{number}"] for number in range(count)]


@each_case
@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_case(path, backend, remarks):
    results = run(load_onnx(path), *arrays_of(path, "input"), backend=backend)
    assert_close(results, arrays_of(path, "expected"), 2e-3 if "fp16" in path.stem else 5e-5)
    assert remarks == []


def test_a_case_that_ends_in_onnxruntime(remarks, with_onnxruntime):
    model = convopt.compile(NEEDS_ONNXRUNTIME)
    results = model(*arrays_of(NEEDS_ONNXRUNTIME, "input"))
    assert_close(results, arrays_of(NEEDS_ONNXRUNTIME, "expected"))
    assert model.layers[0].kind == "3x3 convolution" and "TopK" in model.layers[-1].contents


@each_case
def test_import_prints_and_parses_back_and_leaves_the_model_alone(path):
    model = load_onnx(path)
    shapes = {port.name: a.shape for port, a in zip(input_ports(model), arrays_of(path, "input"))}
    module = import_onnx(model, shapes)
    assert model == load_onnx(path)
    text = print_ir(parse_module(print_ir(module)))
    assert print_ir(parse_module(text)) == text
