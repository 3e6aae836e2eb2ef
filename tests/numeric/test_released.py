"""What users stored with release 0.1 still works."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from reference import relative_error

import convopt
from convopt.lowering.planning.records import Machine, records_path

FOLDER = Path(__file__).parents[1] / "cases" / "released"
DATA = np.load(FOLDER / "net.npz")
NAMES = ["stem", "wide", "depthwise", "head"]


def error_of(model):
    return relative_error(model(DATA["input_0"]), DATA["expected"])


@pytest.mark.parametrize("level", ["graph", "stages", "loops", "scheduled"])
def test_ir_at_each_level(level, remarks):
    path = FOLDER / f"{level}.mlir"
    assert error_of(convopt.compile(path, backend="numpy", pipeline="")) < 1e-5
    model = convopt.compile(path)
    assert error_of(model) < 1e-5 and remarks == []
    assert [layer.name for layer in model.layers if layer.flops] == NAMES
    wide = model.layers[1]
    assert (wide.algorithm, wide.flops) == ("winograd", 658944)
    assert "loop-fuse-at{buffer=patches" in wide.schedule


@pytest.mark.parametrize("source, tolerance", [("onnx", 1e-5), ("mlir", 1e-3)])
def test_a_pickled_model(source, tolerance):
    model = pickle.loads((FOLDER / f"from_{source}.pickle").read_bytes())
    assert error_of(model) < tolerance
    assert model.layers[1].algorithm == {"onnx": "winograd", "mlir": "im2col"}[source]


def test_tuning_records(remarks):
    stored = json.loads((FOLDER / "records.json").read_text())
    for record in stored["records"]:
        record["cpu"] = Machine.here(1).cpu
    records_path().parent.mkdir()
    records_path().write_text(json.dumps(stored))
    model = convopt.compile(FOLDER / "net.onnx", threads=1)
    assert [layer.algorithm for layer in model.layers[:3]] == [
        "spatial-pack",
        "winograd",
        "indirect",
    ]
    assert error_of(model) < 1e-5 and remarks == []
