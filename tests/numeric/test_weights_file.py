"""`convopt import`, and the weights file that it writes beside the IR."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from small_networks import assert_right, one_layer

import convopt
from convopt.dialects.parser import parse_module, weights_beside
from convopt.dialects.printer import print_ir
from convopt.errors import Error
from convopt.tools import cli, ir_output
from convopt.tools.opt.arguments import parse_arguments
from convopt.tools.opt.driver import Driver

MODEL = one_layer(1, 16, 4, 4, filters=24)
OTHER = one_layer(1, 16, 4, 4, filters=25)
TEXT, WEIGHTS = Path("model.mlir"), Path("model.mlir.npz")
PLAINLY = {"backend": "numpy", "pipeline": ""}


def import_(model, output=TEXT):
    onnx.save(model, "model.onnx")
    return cli.main(["import", "model.onnx", "-o", str(output)])


def opt(*words):
    return Driver(parse_arguments([*map(str, words)])).run()


def snapshot():
    files = (path for path in Path().iterdir() if path.is_file() and path.suffix != ".onnx")
    return {path: path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert import_(MODEL) == 0


def test_the_text_is_short_and_numpy_reads_the_weights():
    text = TEXT.read_text()
    assert len(text) < 3000 and 'version: "1", file: "model.mlir.npz"' in text
    ((key, array),) = np.load(WEIGHTS).items()
    assert f"dense_resource<{key}>" in text
    np.testing.assert_equal(array, numpy_helper.to_array(MODEL.graph.initializer[0]), strict=True)


def test_importing_again_gives_the_same_files():
    before = snapshot()
    assert import_(MODEL) == 0 and snapshot() == before


def test_the_pair_can_be_moved_and_linked_to():
    Path("moved").mkdir()
    for file in (TEXT, WEIGHTS):
        shutil.move(file, "moved")
    Path("link.mlir").symlink_to("moved/model.mlir")
    assert_right(MODEL, "moved/model.mlir")
    assert cli.main(["run", "link.mlir"]) == 0


@pytest.mark.parametrize("output", ("model.mlir", "model.opt", 'far/größe "1".mlir'))
@pytest.mark.parametrize("passes", ("conv-fuse-epilogue", "convert-conv-to-affine"))
def test_opt_writes_the_weights_beside_its_output(output, passes):
    Path("far").mkdir()
    assert opt(TEXT, "-p", passes, "-o", output) == 0
    assert Path(f"{output}.npz").exists() and "dialect_resources" not in Path(output).read_text()
    for source in (output, TEXT):
        assert_right(MODEL, source, **PLAINLY)


def test_standard_output_holds_the_weights_itself(capsys):
    for command in (lambda: opt(TEXT), lambda: import_(MODEL, "-")):
        assert command() == 0
        assert_right(MODEL, capsys.readouterr().out, **PLAINLY)


def test_opt_spares_the_weights_of_a_renamed_input(capsys):
    TEXT.rename("old.mlir")
    before = snapshot()
    assert opt("old.mlir", "-p", "convert-conv-to-affine", "-o", TEXT) == 1
    assert "the weights of old.mlir" in capsys.readouterr().err and snapshot() == before


@pytest.mark.parametrize("element", ("i1", "i8", "index", "f16", "bf16", "f64"))
def test_every_element_type_survives(element):
    numbers = [n % 3 % 2 if "f" not in element else n % 3 / 2 for n in range(1100)]
    module = parse_module(f"%c = arith.constant dense<{numbers}> : tensor<1100x{element}>")
    weights = ir_output.weights_writer_for(str(TEXT))
    ir_output.write_ir(str(TEXT), print_ir(module, weights=weights), weights)
    assert "convopt_weights" in TEXT.read_text()
    again = parse_module(TEXT.read_text(), weights=weights_beside(str(TEXT)))
    assert again.is_structurally_equivalent(module)


def edit(file, change):
    return lambda: file.write_bytes(change(file.read_bytes()))


def replace_in_text(old, new):
    return edit(TEXT, lambda text: text.replace(old, new))


def link_out_of_the_folder():
    Path("far").mkdir()
    WEIGHTS.symlink_to(WEIGHTS.rename("far/weights.npz"))


def change_the_numbers():
    np.savez(WEIGHTS, **{key: array + 1 for key, array in np.load(WEIGHTS).items()})


@pytest.mark.parametrize(
    ("damage", "line", "message"),
    [
        (WEIGHTS.unlink, 1, "model.mlir.npz is missing"),
        (edit(WEIGHTS, lambda data: b""), 1, "truncated"),
        (edit(WEIGHTS, lambda data: data[:-100]), 1, "truncated"),
        (edit(WEIGHTS, lambda data: data[:999] + bytes(8) + data[1007:]), 1, "damaged"),
        (change_the_numbers, 4, "model.mlir.npz does not match"),
        (replace_in_text(b"24x16x3x3", b"24x16x3x2"), 4, "has 13824 bytes"),
        (replace_in_text(b'version: "1"', b'version: "2"'), 1, "reads version 1"),
        (replace_in_text(b"file:", b"path:"), 1, "must have a version and a file"),
        (replace_in_text(b"convopt_weights", b"other"), 1, "unknown external resource 'other'"),
        (replace_in_text(b'"model.mlir', b'"../model.mlir'), 1, "in the same folder"),
        (link_out_of_the_folder, 1, "in the same folder"),
    ],
)
def test_bad_weights_are_a_located_error(damage, line, message):
    damage()
    with pytest.raises(convopt.Error, match=rf"^model.mlir:{line}:\d+: error: .*{message}"):
        convopt.compile(TEXT)


def test_text_without_a_path_reads_no_file():
    with pytest.raises(convopt.Error, match="give the text's path"):
        convopt.compile(TEXT.read_text())


def test_a_refused_model_leaves_both_files(capsys):
    before, model = snapshot(), one_layer(1, 16, 4, 4, filters=25)
    model.graph.node[-1].op_type = "Mystery"
    assert import_(model) == 1 and "Mystery" in capsys.readouterr().err
    assert snapshot() == before


@pytest.mark.parametrize(
    ("function", "failure"),
    [
        ("numpy.savez", OSError(28, "No space left on device")),
        ("convopt.tools.ir_output.write_atomically", Error("No space left on device")),
    ],
)
def test_a_full_disk_leaves_both_files(function, failure, monkeypatch, capsys):
    def fail(*arguments, **named):
        raise failure

    before = snapshot()
    monkeypatch.setattr(function, fail)
    assert import_(OTHER) == 1 and "No space left" in capsys.readouterr().err
    assert snapshot() == before


def test_a_pickle_holds_the_weights_as_bytes():
    model, size = convopt.compile(TEXT, **PLAINLY), WEIGHTS.stat().st_size
    WEIGHTS.unlink()
    pickled, image = pickle.dumps(model), np.ones((1, 16, 4, 4), "f")
    assert len(pickled) < 1.5 * size
    np.testing.assert_array_equal(pickle.loads(pickled)(image), model(image))
