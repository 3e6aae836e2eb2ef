"""Memrefs with `?`, and bounds that are arguments."""

import pickle
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from upstream import needs_runner

import convopt
from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.model.runner import as_loops
from convopt.runtime.native.program import llvm_of
from convopt.tools.cli import main

CASES = Path(__file__).parents[1] / "cases" / "polybench"
both = pytest.mark.parametrize("backend", ["native", "numpy"])
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@both
def test_one_compilation_takes_every_size(backend):
    model = convopt.compile(CASES / "gemm.mlir", backend=backend)
    runner = model.runner
    for ni, nj, nk in [(7, 25, 30), (1, 1, 1), (19, 17, 5), (0, 3, 3), (4, 9, 0), (-2, 5, 5)]:
        c, a, b = (RANDOM.standard_normal(s) for s in [(abs(ni), 25), (abs(ni), 30), (nk, 25)])
        expected, rows = c.copy(), max(ni, 0)
        expected[:rows, :nj] = 1.5 * a[:rows, :nk] @ b[:, :nj] + 1.2 * c[:rows, :nj]
        model(ni, nj, nk, 1.5, 1.2, c, a, b)
        np.testing.assert_allclose(c, expected, atol=1e-12)
    assert model.runner is runner
    assert pickle.loads(pickle.dumps(model)).inputs[5].shape == (-1, 25)


@both
def test_undefined_scalars_and_symbols_in_subscripts(backend):
    x, y = RANDOM.standard_normal(23), np.zeros(21)
    convopt.compile(CASES / "reversed_sums.mlir", backend=backend)(21, x, y)
    np.testing.assert_allclose(y, np.cumsum(x[:21][::-1]), atol=1e-12)


@both
def test_a_size_beyond_an_array_is_an_error(backend):
    model = convopt.compile(CASES / "gemm.mlir", backend=backend)
    c, a, b = np.zeros((4, 25)), np.zeros((4, 30)), np.zeros((6, 25))
    for sizes in [(5, 25, 6), (4, 26, 6), (4, 25, 7)]:
        with pytest.raises(convopt.Error, match=r"gemm.mlir:\d+.*out of bounds"):
            model(*sizes, 1.0, 1.0, c, a, b)
    model(4, 0, 99, 1.0, 1.0, c, a, b)  # No access happens.
    with pytest.raises(convopt.Error, match=re.escape("shape (?, 30), not (4, 25)")):
        model(4, 25, 6, 1.0, 1.0, c, c.copy(), b)


def test_inner_loops_have_no_checks():
    module = as_loops(parse_module((CASES / "reversed_sums.mlir").read_text()))
    blocks = re.findall(r'^"?([\w.]+)"?:$', llvm_of(module, entry_function(module)), re.M)
    first_loop = next(n for n, name in enumerate(blocks) if name.startswith("loop"))
    assert any(name.endswith(".if") for name in blocks[:first_loop])
    assert not any(".if" in name for name in blocks if name.startswith(("loop", "done")))


STRIDED = """
func.func @main(%A: memref<?xf32>, %first: index, %n: index, %m: index) {
  %one = arith.constant 1.0 : f32
  affine.for %i = %first to %n step 3 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 floordiv 2)>(%i) step 2 {
      affine.if affine_set<(d0, d1)[s0] : (d0 + d1 - s0 >= 0)>(%i, %j)[%m] {
        affine.store %one, %A[%i + %j mod 3 - 4] : memref<?xf32>
      }
    }
  }
  return
}"""


def test_a_check_before_a_nest_fails_just_when_an_access_would():
    model, random, outcomes = convopt.compile(STRIDED), np.random.default_rng(1), set()
    for size, first, n, m in random.integers(0, 16, (400, 4)).tolist():
        pairs = [(i, j) for i in range(first, n, 3) for j in range(0, i // 2, 2) if i + j >= m]
        places = {i + j % 3 - 4 for i, j in pairs}
        outcomes.add(is_inside := places <= set(range(size)))
        if is_inside:
            model(array := np.zeros(size, np.float32), first, n, m)
            assert set(np.flatnonzero(array)) == places
        else:
            with pytest.raises(convopt.Error, match="out of bounds"):
                model(np.zeros(size, np.float32), first, n, m)
    assert outcomes == {False, True}


NETWORK = """
#same = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<?x?xf32>, %w: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %w, %c1 : tensor<?x?xf32>
  %e = tensor.empty(%m, %n) : tensor<?x?xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
  %p = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<?x?xf32>) outs(%z : tensor<?x?xf32>)
    -> tensor<?x?xf32>
  %q = tensor.pad %p low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %f = tensor.collapse_shape %p [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  return %q, %f : tensor<?x?xf32>, tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %t, %l:2 = transform.structured.tile_using_for %op tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}"""
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"


@needs_runner
@pytest.mark.parametrize(
    "route",
    [
        BUFFERIZE,
        f"{BUFFERIZE} --convert-linalg-to-parallel-loops",
        f"--transform-interpreter {BUFFERIZE}",
        f"--transform-interpreter {BUFFERIZE} --canonicalize --convert-linalg-to-loops",
    ],
)
def test_bufferized_networks_allocate_and_return_any_size(route):
    lowered = subprocess.check_output(["mlir-opt-22", *route.split()], input=NETWORK, text=True)
    lowered = re.sub(r"(?s)  module attributes \{transform.*\n  \}\n", "", lowered)
    for backend in ("native", "numpy"):
        model = convopt.compile(lowered, backend=backend)
        for m, k, n in [(9, 5, 7), (1, 1, 1), (0, 2, 3), (4, 0, 3)]:
            padded, flat = model(x := floats(m, k), w := floats(k, n))
            np.testing.assert_allclose(padded, np.pad(x @ w, [(1, 0), (0, 2)]), atol=1e-5)
            np.testing.assert_allclose(flat, (x @ w).ravel(), atol=1e-5)


VIEWS = """
func.func @main(%A: memref<?xf32>, %at: index, %rows: index, %n: index) -> memref<?x4xf32> {
  %part = memref.subview %A[%at] [%n] [2] : memref<?xf32> to memref<?xf32, strided<[2], offset: ?>>
  %own = memref.alloc(%n) : memref<?xf32>
  memref.copy %part, %own : memref<?xf32, strided<[2], offset: ?>> to memref<?xf32>
  %wide = memref.expand_shape %own [[0, 1]] output_shape [%rows, 4]
    : memref<?xf32> into memref<?x4xf32>
  %fixed = memref.cast %A : memref<?xf32> to memref<20xf32>
  return %wide : memref<?x4xf32>
}"""


@both
def test_views_are_checked_against_the_real_sizes(backend):
    model, a = convopt.compile(VIEWS, backend=backend), floats(20)
    np.testing.assert_array_equal(model(a, 5, 2, 8), a[5::2].reshape(2, 4))
    for arguments, message in [
        ((a, 6, 2, 8), "out of bounds"),
        ((a, -1, 2, 8), "out of bounds"),
        ((a, 0, 2, -8), "negative size"),
        ((a, 0, 3, 8), "number of elements"),
        ((a[:19], 0, 2, 8), "not those of memref<20xf32>"),
    ]:
        with pytest.raises(convopt.Error, match=message):
            model(*arguments)


@both
def test_a_memref_of_any_size_can_be_a_constant(backend):
    x, y = RANDOM.standard_normal(9), np.zeros(9)
    convopt.compile(CASES / "reversed_sums.mlir", backend=backend, constants={"x": x, "n": 9})(y)
    np.testing.assert_allclose(y, np.cumsum(x[::-1]), atol=1e-12)


def test_a_refusal_can_name_a_copy_of_any_size():
    text = """func.func @main(%A: memref<?xf32>, %B: memref<?xf32>, %x: f32) {
      affine.for %i = 0 to 4 {
        memref.copy %A, %B : memref<?xf32> to memref<?xf32>
        affine.store %x, %A[%i] : memref<?xf32>
      }
      return }"""
    with pytest.raises(convopt.Error, match="in memref.copy"):
        convopt.compile(text, pipeline="loop-parallelize{loop=i}")


def test_the_commands_take_sizes(tmp_path, capsys):
    gemm = str(CASES / "gemm.mlir")
    sizes = ["--shape", "C=40x25", "--shape", "A=40x30", "--input", "ni=40", "--input", "alpha=1.5"]
    assert not main(["run", gemm, *sizes])
    out, err = capsys.readouterr()
    assert "C: float64 (40, 25)" in out
    assert "19, the least extent of any array, stands for nj, nk" in err
    assert not main(["check", gemm])
    assert not main(["bench", gemm, *sizes, "--seconds", "0.01"])
    assert main(["export", gemm, "-o", str(tmp_path / "out")])
    assert "'C' is a memref<?x25xf64>" in capsys.readouterr().err
