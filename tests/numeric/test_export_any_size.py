"""Exported models whose calls give the sizes."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from c_programs import (
    LIBRARIES,
    STRICT,
    attempt,
    build_example,
    export,
    needs,
    run_example,
    succeed,
)
from onnx_models import as_list, assert_close, model_of, normal, run_onnxruntime

import convopt
from convopt.target import find_target
from convopt.tools.cli import main

HEIGHT = '*/ "h\\\n#error'
NETWORK = model_of(
    "(float[n,32,h,w] x) => (float[] y)",
    """a = Conv<pads=[1,1,1,1]>(x, k) p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)
    u = Resize(p, , twice) s = Add(a, u) y = Conv(s, last)""",
    k=normal(32, 32, 3, 3),
    last=normal(3, 32, 1, 1),
    twice=np.float32([1, 1, 2, 2]),
)
NETWORK.graph.input[0].type.tensor_type.shape.dim[2].dim_param = HEIGHT
SHAPES = (1, 32, 2, 2), (3, 32, 10, 38), (1, 32, 50, 6)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVOPT_CACHE_DIR", str(folder / "cache"))
        options = "--nominal", "1x32x28x28", "--threads", "2"
        return export(NETWORK, folder / "net", *options, stem="net")


@needs("cc")
def test_the_example_takes_sizes(net):
    build_example(net)
    for shape in SHAPES:
        (expected,) = run_onnxruntime(NETWORK, x := normal(*shape))
        sizes = (word for size in (shape[0], *shape[2:]) for word in ("-s", size))
        found = np.frombuffer(run_example(net, [x], *sizes), np.float32)
        assert_close([found.reshape(expected.shape)], [expected], 1e-4)
    assert " ms" in attempt(net, "./a.out").stderr
    assert "usage" in attempt(net, "./a.out", "-s", 1).stderr
    assert "cannot take these sizes" in attempt(net, "./a.out", "-s1", "-s4", "-s5").stderr


@pytest.mark.parametrize("compiler", [pytest.param(c, marks=needs(c)) for c in ("cc", "c++")])
def test_a_program_gets_shapes_and_error_codes(net, compiler):
    source = Path(__file__).with_name("export_any_size.c")
    succeed(net, compiler, *STRICT, "-I.", "-o", "user", source, "model.o", *LIBRARIES)
    succeed(net, "./user")


@needs("cc", "qemu-x86_64")
@pytest.mark.skipif(find_target("host").architecture != "x86_64", reason="needs x86-64")
def test_an_older_cpu_gets_an_error_code(tmp_path):
    source = model_of(
        "(float[n,3] x) => (float[] y)", "s = Softmax<axis=0>(x) y = MatMul(s, k)", k=normal(3, 3)
    )
    folder = export(source, tmp_path / "out", "--target", "x86-64-v4", "--name", "net")
    (folder / "main.c").write_text("""#include "model.h"
        int main(void) {
          int64_t sizes[] = {5};
          net_shapes shapes;
          return net_measure(sizes, &shapes) || net_workspace_bytes(1, sizes);
        }""")
    succeed(build_example(folder), "qemu-x86_64", "-cpu", "Nehalem", "./a.out")


def test_a_loaded_model_takes_any_size(net):
    model = convopt.load(net, threads=2)
    assert model.inputs[0].shape == ("n", 32, HEIGHT, "w")
    for shape in SHAPES:
        assert_close([y := model(x := normal(*shape))], run_onnxruntime(NETWORK, x), 1e-4)
        assert (model.inputs[0].shape, model.outputs[0].shape) == (shape, y.shape)
    with pytest.raises(convopt.Error, match="'w' is at least 2, in steps of 2"):
        model(normal(1, 32, 4, 5))


def test_a_nan_stays_local(net):
    (x := normal(2, 32, 12, 18))[1, 0, 4, 4] = np.nan
    is_nan = np.isnan(convopt.load(net)(x))
    assert is_nan[1, :, 3:6, 3:6].all() and is_nan.sum() <= 3 * 16


def test_loading_needs_no_compiler(net):
    script = f"""
import sys, numpy, convopt
convopt.load({str(net)!r})(numpy.ones((2, 32, 4, 6), "f"))
print(*{{"xdsl", "onnx", "numpy"}} & set(sys.modules))
"""
    assert succeed(net, sys.executable, "-c", script) == "numpy\n"


def test_inputs_share_sizes_and_results_may_be_fixed(tmp_path, capsys):
    source = model_of(
        "(float[n,3] a, float[n,m] b, float c) => (float[] y, float[] z, float[] a)",
        "j = Concat<axis=1>(a, b) y = Mul(j, c) z = ReduceMax<keepdims=0>(b)",
    )
    model = convopt.load(export(source, tmp_path / "out", "--nominal", "m=5"))
    assert "fastest for --nominal a=1x3 --nominal b=1x5" in capsys.readouterr().err
    for n, m in ((1, 1), (7, 33)):
        inputs = normal(n, 3), normal(n, m), np.array(2, np.float32)
        assert_close(as_list(model(*inputs)), run_onnxruntime(source, *inputs))
    with pytest.raises(convopt.Error, match="'n' is 2, but in 'b' it is 7"):
        model(normal(2, 3), *inputs[1:])


def test_a_size_whose_value_is_needed_has_to_be_fixed(tmp_path, capsys):
    body, twice = 'y = Resize<mode="cubic">(x, , k)', np.float32([1, 1, 1, 2])
    source = model_of("(float[n,1,3,w] x) => (float[] y)", body, k=twice)
    onnx.save(source, file := tmp_path / "cubic.onnx")
    assert main(["export", str(file), "-o", str(tmp_path / "out")]) == 1
    assert "'y' (Resize)" in (error := capsys.readouterr().err) and "--shape w=256" in error
    model = convopt.load(export(source, tmp_path / "out", "--shape", "w=5"))
    assert_close([model(x := normal(3, 1, 3, 5))], run_onnxruntime(source, x))
