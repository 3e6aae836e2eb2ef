"""`convopt.load` runs what `convopt export` wrote."""

import gc
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from c_programs import attempt, export, needs, succeed
from children import exit_code, start
from onnx_models import assert_close, model_of, run_onnxruntime
from small_networks import input_for, residual_network

import convopt
from convopt.target import find_target

NETWORK = residual_network()
IMAGE = input_for(NETWORK)
RELEASED = Path(__file__).parents[1] / "cases" / "released"
is_x86 = pytest.mark.skipif(find_target("host").architecture != "x86_64", reason="needs x86-64")


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVOPT_CACHE_DIR", str(folder / "cache"))
        return export(NETWORK, folder / "net", "--threads", "2")


def test_threads_share_a_loaded_model(net):
    model, images = convopt.load(net, threads=2), [IMAGE * n for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, pool.map(model, images)):
            assert_close([result], run_onnxruntime(NETWORK, image), 1e-4)
    with pytest.raises(convopt.Error, match="must have the shape"):
        model(IMAGE[..., 1:])


def test_it_needs_neither_the_compiler_nor_any_program(net):
    script = f"""
import os, sys, numpy, convopt
os.environ["PATH"] = ""
model = convopt.load({str(net)!r})
model(numpy.ones(model.inputs[0].shape, "f"))
try:
    model()
except convopt.Error:
    print(*{{"xdsl", "onnx", "islpy", "torch", "numpy"}} & set(sys.modules))
"""
    assert succeed(net, sys.executable, "-c", script) == "numpy\n"


def test_a_pickle_and_a_forked_child_get_workers_of_their_own(net):
    expected = (model := convopt.load(net, threads=2))(IMAGE)

    def in_child():
        assert np.array_equal(model(IMAGE), expected)

    assert exit_code(start(in_child), 20) == 0
    assert np.array_equal(pickle.loads(pickle.dumps(model))(IMAGE), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_dropping_a_model_ends_its_workers(net):
    gc.collect()
    before = set(os.listdir("/proc/self/task"))
    model = convopt.load(net, threads=4)
    assert len(workers := set(os.listdir("/proc/self/task")) - before) == 3
    del model
    assert len(workers & set(os.listdir("/proc/self/task"))) < 3  # The last may still be listed.


def test_names_types_and_a_dict(tmp_path):
    source = model_of(
        "(uint8[2] a, float16[2] b, float s) => (float[2] y, bool[2] z)",
        "f = Cast<to=1>(a)\ng = Cast<to=1>(b)\ny = Mul(f, s)\nz = Less(f, g)",
    )
    source.graph.input[0].name = source.graph.node[0].input[0] = name = 'größe "*/\\0?'
    model = convopt.load(export(source, tmp_path / "out", "--name", "mixed"))
    assert [(port.name, port.shape) for port in model.inputs] == [
        (name, (2,)),
        ("b", (2,)),
        ("s", ()),
    ]
    y, z = model({name: np.uint8([1, 200]), "b": np.float16([2, 3]), "s": 0.5})
    assert (y.tolist(), z.tolist(), z.dtype) == ([0.5, 100], [True, False], bool)


def test_an_argument_is_updated_in_place_and_a_failed_check_is_an_error(tmp_path):
    text = """func.func @main(%a: memref<3xi32>, %by: i32) {
      affine.for %i = 0 to 3 {
        %x = affine.load %a[%i] : memref<3xi32>
        %y = arith.divsi %x, %by : i32
        affine.store %y, %a[%i] : memref<3xi32>
      }
      return
    }"""
    model, array = convopt.load(export(text, tmp_path / "out")), np.int32([8, 1, 6, 1, 4, 1])
    with pytest.raises(convopt.Error, match="layer.mlir:4.*zero"):
        model(array[:3].copy(), 0)
    assert model(array[::2], 2) is None and array.tolist() == [4, 1, 3, 1, 2, 1]


def flipped(data):
    return data[:200] + bytes([data[200] ^ 1]) + data[201:]


@pytest.mark.parametrize(
    "file, change, message",
    [
        ("model.o", None, "cannot read model.o: No such file"),
        ("model.h", None, "cannot read model.h: No such file"),
        ("model.weights", None, "cannot read the weight file"),
        ("model.o", flipped, "model.o or model.h is damaged"),
        ("model.o", lambda data: b"", "model.o or model.h is damaged"),
        ("model.h", lambda data: data[:1200], "model.h is damaged, or does not come"),
        ("model.h", lambda data: data.replace(b"shape [", b"shape [1"), "model.h is damaged"),
        ("model.h", lambda data: data.replace(b"CONVOPT_", b"CONVOPT_x"), "another model.h"),
        ("model.weights", flipped, "the weight file is damaged"),
        ("model.weights", lambda data: data[:-1], "the weight file is truncated"),
    ],
)
def test_a_damaged_folder(net, tmp_path, file, change, message):
    path = shutil.copytree(net, tmp_path / "copy") / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(convopt.Error, match=f"cannot load .*copy: .*{message}"):
        convopt.load(path.parent)


def test_a_file_is_no_folder(net):
    with pytest.raises(convopt.Error, match="model.o is not a folder"):
        convopt.load(net / "model.o")


RELU = model_of("(float[40] x) => (float[40] y)", "y = Relu(x)")


@is_x86
def test_a_folder_for_another_architecture(tmp_path):
    with pytest.raises(convopt.Error, match="exported for aarch64.*, and this machine is x86_64"):
        convopt.load(export(RELU, tmp_path / "arm", "--target", "aarch64"))


@is_x86
@needs("qemu-x86_64")
def test_a_cpu_that_lacks_the_features(tmp_path):
    folder = export(RELU, tmp_path / "wide", "--target", "x86-64-v4")
    command = sys.executable, "-c", "import convopt; convopt.load('.')"
    assert "this CPU lacks" in attempt(folder, "qemu-x86_64", "-cpu", "Haswell", *command).stderr


@is_x86
@pytest.mark.skipif(sys.platform != "linux", reason="named targets are for Linux")
def test_a_folder_that_release_0_1_exported():
    data = np.load(RELEASED / "net.npz")
    assert_close([convopt.load(RELEASED / "exported")(data["input_0"])], [data["expected"]], 1e-4)
