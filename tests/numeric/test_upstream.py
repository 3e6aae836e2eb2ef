"""Upstream MLIR reads what we print, and computes the same numbers from it."""

import re

import numpy as np
import pytest
from layers import ALGORITHMS, Case
from reference import relative_error
from upstream import needs_runner, run_driver, tool

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.model.source import bind_constants
from convopt.pipeline import parse_pipeline, run_passes

pytestmark = needs_runner


def with_driver(module, image, shape):
    """The module, and a function that calls `@main` on `image` and prints the result."""
    x, y = (f"memref<{'x'.join(map(str, s))}xf32>" for s in (image.shape, shape))
    driver = f"""
      memref.global "private" constant @given : {x} = dense<"0x{image.tobytes().hex()}">
      func.func private @printMemrefF32(memref<*xf32>)
      func.func @driver() {{
        %x = memref.get_global @given : {x}
        %y = func.call @main(%x) : ({x}) -> {y}
        %any = memref.cast %y : {y} to memref<*xf32>
        func.call @printMemrefF32(%any) : (memref<*xf32>) -> ()
        return
      }}"""
    return print_ir(module).replace("builtin.module {", "builtin.module {" + driver, 1)


@pytest.mark.parametrize("last", ("", "auto-schedule"))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_mlir_runner_agrees_with_the_interpreter(algorithm, last):
    case = Case(19, 21, (7, 9), (3, 3), (1, 0, 1, 2), activation=True)
    inputs, expected = case.arrays()
    image, module = np.ascontiguousarray(inputs.pop("image")), parse_module(case.text())
    bind_constants(module, inputs)
    lowering = f"conv-select-algorithm{{algorithm={algorithm}}},convert-conv-to-affine,{last}"
    run_passes(module, parse_pipeline(lowering))
    model = convopt.compile(module, backend="numpy", pipeline="")
    assert model.layers[0].algorithm == algorithm

    for generic in (False, True):
        for flag in ("", "--mlir-print-op-generic"):
            reprinted = tool(f"mlir-opt-22 {flag}", print_ir(module, generic))
    back = convopt.compile(reprinted, backend="numpy", pipeline="")
    np.testing.assert_array_equal(back(image), model(image))

    printed = run_driver(with_driver(module, image, expected.shape)).decode()
    numbers = re.findall(r"[-+.\w]+", printed.partition("data =")[2])
    found = np.array(numbers, float).reshape(expected.shape)
    assert relative_error(found, model(image)) < 2e-5
