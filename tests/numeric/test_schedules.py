"""Schedules are made of public steps, and fit loops that anyone wrote."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from layers import ALGORITHMS, Case, integer_layer, tensor
from reference import convolve, relative_error

import convopt
from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.model.source import bind_constants
from convopt.pipeline import parse_pipeline, run_passes
from convopt.runtime.native.program import assembly_of

CASES = Path(__file__).parents[1] / "cases"


def convopt_opt(text, pipeline):
    command = [Path(sys.executable).with_name("convopt-opt"), "-p", pipeline]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def float_layer():
    return parse_module(Case(20, 70, (13, 17), (3, 3), (1, 1, 1, 1), activation=True).text())


def int8_layer():
    image, filter = np.ones((1, 13, 5, 7), np.int8), np.ones((19, 13, 3, 3), np.int8)
    text, _, constants, _ = integer_layer(Case(13, 19, (5, 7), (3, 3), (1,) * 4), image, filter, -7)
    bind_constants(module := parse_module(text), constants)
    return module


def stencil():
    return parse_module(Case(1, 2, (9, 37), (5, 3), (2, 1, 2, 1), channels_last=False).text())


def strided_stencil():
    return parse_module(Case(1, 2, (9, 75), (3, 3), strides=(2, 2), channels_last=False).text())


def pair():
    """What passes between the layers is just over the 256 KiB of the smallest target's L2."""
    x, a, b, y = map(tensor, [(1, 43, 48, 3), (32, 3, 1, 1), (32, 1, 3, 3), (1, 43, 48, 32)])
    return parse_module(f"""func.func @main(%x: {x}, %b: {b}) -> {y} {{
      %a = arith.constant dense<0.5> : {a}
      %m = conv.convolution %x, %a layout(nhwc, fchw) activation(relu) : {x}, {a}
      %y = conv.convolution %m, %b layout(nhwc, fchw) pads [1, 1, 1, 1] groups 32 : {y}, {b}
      return %y : {y}
    }}""")


@pytest.mark.parametrize(
    ("make", "algorithm", "target", "telltale"),
    [
        (float_layer, "winograd", "host", "loop-fuse-at{buffer=patches"),
        (float_layer, "indirect", "host", "loop-fuse-at{buffer=sums"),
        (int8_layer, "direct", "x86-64-v4+vnni", "tensorize{"),
        (stencil, "direct", "x86-64-v3", "loop-vectorize{loop=out_ow_i"),
        (strided_stencil, "direct", "x86-64-v3", "stride=2"),
        (pair, "auto", "x86-64", "loop-slide{buffer=m"),
    ],
    ids=("winograd", "indirect", "int8", "stencil", "strided", "pair"),
)
def test_replaying_the_printed_schedule_gives_the_same_kernel(make, algorithm, target, telltale):
    def after(module, pipeline):
        run_passes(module, parse_pipeline(pipeline))
        return print_ir(module)

    selection = f"conv-select-algorithm{{algorithm={algorithm} target={target}}}"
    plain = after(make(), f"{selection},convert-conv-to-affine")
    scheduled = after(parse_module(plain), f"auto-schedule{{target={target}}}")
    (layer,) = convopt.compile(scheduled, pipeline="", backend="numpy").layers
    assert algorithm in (layer.algorithm, "auto") and telltale in layer.schedule
    assert "vector<" in scheduled and "vector<" not in plain
    assert convopt_opt(plain, layer.schedule) == scheduled


@pytest.mark.parametrize("backend", ("native", "numpy"))
@pytest.mark.parametrize("path", sorted(CASES.glob("*.mlir")), ids=lambda path: path.stem)
def test_cases(path, backend):
    data = np.load(path.with_suffix(".npz"))
    is_linalg = path.stem.startswith("linalg")
    unfit = {"winograd": "dilated", "strassen": "depthwise"}
    fitting = [a for a in ALGORITHMS if a not in unfit or unfit[a] not in path.stem]
    for algorithm in fitting if is_linalg else ["auto"]:
        model = convopt.compile(path, backend=backend, algorithm=algorithm)
        inputs = [data[f"input_{n}"] for n in range(len(model.inputs))]
        result = model(*inputs)
        assert not is_linalg or algorithm in [layer.algorithm for layer in model.layers]
        assert relative_error(inputs[-1] if result is None else result, data["expected"]) < 2e-5


def nest(loops, arguments, body):
    types = {name: f"memref<{'x'.join(map(str, shape))}xf32>" for name, shape in arguments.items()}
    (a, at_a), (b, at_b), (c, at_c) = (access.rstrip("]").split("[") for access in body.split("; "))
    return f"""func.func @main({", ".join(f"%{n}: {t}" for n, t in types.items())}) {{
      {" ".join(f"affine.for %{name} = 0 to {extent} {{" for name, extent in loops.items())}
        %x = affine.load %{a}[{at_a}] : {types[a]}
        %y = affine.load %{b}[{at_b}] : {types[b]}
        %old = affine.load %{c}[{at_c}] : {types[c]}
        %product = arith.mulf %x, %y : f32
        %new = arith.addf %old, %product : f32
        affine.store %new, %{c}[{at_c}] : {types[c]}
      {"}" * len(loops)}
      return
    }}"""


def check_nest(text, arguments, answer, remarks):
    arrays = [np.random.default_rng(len(s)).standard_normal(s, "f") for s in arguments.values()]
    expected = arrays[2] + answer(*(array.astype(float) for array in arrays[:2]))
    model = convopt.compile(text)
    model(*arrays)
    assert relative_error(arrays[2], expected) < 1e-5
    assert "stage-buffer{buffer=C" in model.layers[0].schedule
    assert remarks == []


@pytest.mark.parametrize("order", ("ijk", "ikj", "kji"))
@pytest.mark.parametrize("transposed", (False, True))
def test_a_plain_matmul_gets_a_register_tile(order, transposed, remarks):
    sizes = {"i": 37, "j": 83, "k": 29}
    arguments = {"A": (37, 29), "B": (83, 29) if transposed else (29, 83), "C": (37, 83)}
    body = f"A[%i, %k]; B[{'%j, %k' if transposed else '%k, %j'}]; C[%i, %j]"
    text = nest({name: sizes[name] for name in order}, arguments, body)
    check_nest(text, arguments, lambda a, b: a @ (b.T if transposed else b), remarks)


def test_a_deep_matmul_is_summed_in_parts(remarks):
    arguments = {"A": (15, 9001), "B": (9001, 130), "C": (15, 130)}
    text = nest({"i": 15, "j": 130, "k": 9001}, arguments, "A[%i, %k]; B[%k, %j]; C[%i, %j]")
    check_nest(text, arguments, np.matmul, remarks)


def test_a_plain_convolution_gets_a_register_tile(remarks):
    arguments = {"A": (19, 13, 23), "B": (35, 19, 3, 3), "C": (35, 11, 21)}
    loops = {"f": 35, "oh": 11, "ow": 21, "c": 19, "kh": 3, "kw": 3}
    body = "A[%c, %oh + %kh, %ow + %kw]; B[%f, %c, %kh, %kw]; C[%f, %oh, %ow]"

    def answer(image, filter):
        return convolve(image[None], filter, (1, 1), (1, 1), (0,) * 4)[0]

    check_nest(nest(loops, arguments, body), arguments, answer, remarks)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_inner_loop_keeps_its_sums_in_registers(algorithm):
    module = parse_module(Case(64, 64, (14, 14), (3, 3), (1, 1, 1, 1)).text())
    run_passes(module, parse_pipeline(f"convopt-pipeline{{algorithm={algorithm}}}"))
    assembly = assembly_of(module, entry_function(module))
    loops = [
        body for _, body in re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\t\S+\t\1\n", assembly, re.M)
    ]
    if "vfmadd" not in assembly:
        pytest.skip("this test reads x86 FMA code")
    kernel = max(loops, key=lambda body: body.count("vfmadd231ps") - 9 * body.count("vsubps"))
    assert kernel.count("vfmadd") >= 8
    assert not re.search(r"vmov\w+\t%[yz]mm\d+, .*\(", kernel), "a sum is spilled"


@pytest.mark.parametrize("backend", ("native", "numpy"))
@pytest.mark.parametrize(("rows", "columns"), ((3, 5), (37, 19), (2, 352), (273, 16)))
def test_a_transposing_copy_is_done_in_registers(rows, columns, backend, remarks):
    a, b = f"memref<{rows}x{columns}xi32>", f"memref<{columns}x{rows}xi32>"
    text = f"""func.func @main(%A: {a}, %B: {b}) {{
      affine.for %i = 0 to {rows} {{ affine.for %j = 0 to {columns} {{
        %x = affine.load %A[%i, %j] : {a}
        affine.store %x, %B[%j, %i] : {b}
      }} }}
      return
    }}"""
    source = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    model, target = convopt.compile(text, backend=backend), np.zeros((columns, rows), np.int32)
    model(source, target)
    np.testing.assert_array_equal(target, source.T)
    assert "loop-transpose" in model.layers[0].schedule and remarks == []
