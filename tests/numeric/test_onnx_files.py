"""ONNX files as exporters, converters and download caches leave them."""

import os
from pathlib import Path

import onnx
import pytest
from onnx_models import (
    AS_IMPORTED,
    assert_close,
    assert_matches_onnxruntime,
    model_of,
    normal,
    run,
    run_onnxruntime,
    single_node,
)
from small_networks import one_layer

import convopt
from convopt.dialects.printer import print_ir
from convopt.frontend.onnx import import_onnx
from convopt.tools.cli import main

MODEL, IMAGE = one_layer(1, 3, 4, 5), normal(1, 3, 4, 5)
(EXPECTED,) = run_onnxruntime(MODEL, IMAGE)


def test_nodes_in_any_order():
    body = """
        a = Relu(x)  b = Neg(x)  c = Add(a, b)
        y = If(yes) <
            then_branch = t () => (float[3] a2) { a2 = Mul(c, a) },
            else_branch = e () => (float[3] b2) { b2 = Identity(b) }>"""
    model = model_of("(float[3] x) => (float[3] y)", body, yes=True)
    expected = run_onnxruntime(model, x := normal(3))
    model.graph.node.reverse()
    assert_close(run(model, x, **AS_IMPORTED), expected)


def test_nodes_that_are_in_order_keep_it():
    body = "a = Relu(x)  b = Exp(a)  c = Neg(x)  y = Add(c, b)"
    text = print_ir(import_onnx(model_of("(float[3] x) => (float[3] y)", body)))
    assert text.index("%a =") < text.index("%b =") < text.index("%c =")


def test_a_cycle_is_refused():
    model = model_of("(float[3] x) => (float[3] y)", "a = Add(x, y)  y = Relu(a)")
    with pytest.raises(convopt.Error, match="the node '[ay]' depends on its own result"):
        convopt.compile(model)


@pytest.mark.parametrize("auto_pad", ["SAME_LOWER", "VALID"])
def test_auto_pad_wins_over_pads(auto_pad):
    options, shape = {"auto_pad": auto_pad, "kernel_shape": [2, 3]}, [1, 2, 5, 6]
    for pool in ("MaxPool", "AveragePool"):
        model = single_node(pool, shape, pads=[1, 0, 1, 2], **options)
        assert_matches_onnxruntime(model, **AS_IMPORTED)
    for op in ("Conv", "ConvTranspose"):  # onnxruntime refuses these with both.
        both = single_node(op, shape, normal(2, 2, 2, 3), pads=[1, 0, 1, 2], **options)
        expected = run_onnxruntime(
            single_node(op, shape, normal(2, 2, 2, 3), **options), normal(*shape)
        )
        assert_close(run(both, normal(*shape), **AS_IMPORTED), expected)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_model_as_bytes(kind):
    assert_close([convopt.compile(kind(MODEL.SerializeToString()))(IMAGE)], [EXPECTED])
    with pytest.raises(convopt.Error, match="cannot read the bytes as an ONNX model"):
        convopt.compile(kind(b"func.func @main() {}"))


@pytest.mark.parametrize(
    "words",
    ["run", "check", "bench --seconds 0", "explain", "import -o out.mlir", "export -o out"],
)
def test_each_command_takes_a_file_of_any_name(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("5f3a.bin").write_bytes(MODEL.SerializeToString())
    assert main([*words.split(), "5f3a.bin"]) == 0


def test_a_model_from_a_pipe():
    source, sink = os.pipe()
    os.write(sink, MODEL.SerializeToString())
    os.close(sink)
    assert_close([convopt.compile(f"/dev/fd/{source}")(IMAGE)], [EXPECTED])
    os.close(source)


def in_a_download_cache(root, location="model.onnx_data"):
    """The layout of Hugging Face's cache. Returns the model's link and that of its data."""
    (blobs := root / "blobs").mkdir()
    (snapshot := root / "snapshots" / "main").mkdir(parents=True)
    model = onnx.ModelProto.FromString(MODEL.SerializeToString())
    onnx.save(model, blobs / "aa", save_as_external_data=True, size_threshold=0, location="bb")
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    (blobs / "aa").write_bytes(model.SerializeToString())
    (path := snapshot / "model.onnx").symlink_to("../../blobs/aa")
    (data := snapshot / "model.onnx_data").symlink_to("../../blobs/bb")
    return path, data


def test_external_data_in_a_download_cache(tmp_path):
    path, _ = in_a_download_cache(tmp_path)
    assert_close([convopt.compile(path)(IMAGE)], [EXPECTED])
    with pytest.raises(convopt.Error, match="is in an external file; give the model's path"):
        convopt.compile(path.read_bytes())


@pytest.mark.parametrize("shared", [["aa", "bb"], ["bb"]])
def test_external_data_in_a_cache_with_shared_blobs(tmp_path, shared):
    (repository := tmp_path / "models--net").mkdir()
    path, _ = in_a_download_cache(repository)
    for name in shared:
        (prefix := tmp_path / "blobs" / name).mkdir(parents=True)
        (link := repository / "blobs" / name).rename(prefix / name)
        link.symlink_to(f"../../blobs/{name}/{name}")
    with pytest.raises(convopt.Error, match="cannot read .*model.onnx"):
        convopt.compile(path)
    (tmp_path / "blobs" / ".huggingface-shared-blobs").write_text("1\n")
    assert_close([convopt.compile(path)(IMAGE)], [EXPECTED])


@pytest.mark.parametrize("fault", ["parent", "absolute", "link", "blob is a link", "plain model"])
def test_a_linked_model_cannot_name_a_file_elsewhere(tmp_path, fault):
    blob, outside = tmp_path / "blobs" / "bb", tmp_path / "outside"
    location = {"parent": "../../blobs/bb", "absolute": str(blob)}.get(fault, "model.onnx_data")
    path, data = in_a_download_cache(tmp_path, location)
    outside.write_bytes(blob.read_bytes())
    if link := {"link": data, "blob is a link": blob}.get(fault):
        link.unlink()
        link.symlink_to(outside)
    if fault == "plain model":
        path.resolve().replace(path)
    with pytest.raises(convopt.Error, match="cannot read .*model.onnx"):
        convopt.compile(path)
