"""The upstream cases survive printing and parsing, here and through mlir-opt."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from reference import relative_error

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.mlir"))
each_case = pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
each_form = pytest.mark.parametrize("generic", [False, True], ids=["pretty", "generic"])


@each_case
@each_form
def test_round_trip(path, generic):
    module = parse_module(path.read_text())
    again = parse_module(print_ir(module, generic=generic, locations=True))
    assert print_ir(again) == print_ir(module)


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="mlir-opt-22 is absent")
@each_case
@each_form
def test_mlir_reads_ours_and_we_read_its(path, generic):
    done = subprocess.run(
        ["mlir-opt-22", "--mlir-print-debuginfo", f"--mlir-print-op-generic={generic}"],
        input=print_ir(parse_module(path.read_text()), generic=generic),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    data = np.load(path.with_suffix(".npz"))
    inputs = [data[f"input_{n}"] for n in range(len(data) - 1)]
    pipeline = "convert-linalg-to-conv"
    result = convopt.compile(done.stdout, backend="numpy", pipeline=pipeline)(*inputs)
    result = inputs[-1] if path.stem.startswith("affine") else result
    assert relative_error(result, data["expected"]) < 1e-5


def test_a_large_constant_goes_to_the_end_of_the_file():
    module = parse_module(f"%c = arith.constant dense<{list(range(600))}> : tensor<600xi32>")
    text = print_ir(module)
    assert "dense_resource<blob0> : tensor<600xi32>" in text
    assert parse_module(text).is_structurally_equivalent(module)


@pytest.mark.parametrize("key", ("torch_tensor_2_torch.float32", '"conv/w:0"'))
def test_a_resource_is_read_by_its_key_and_not_from_a_comment(key):
    text = f"""%w = arith.constant dense_resource<{key}> : tensor<2xf32>
    {{-# dialect_resources: {{ builtin: {{
      {key}: "0x040000000000803F00000040"
      // {key}: "0x040000000000000000000000"
    }} }} #-}}""".replace("\n", "\r\n")
    assert parse_module(text).body.block.first_op.value.get_values() == (1, 2)
