"""Loops of other dialects, raised to affine or not, against upstream MLIR and stored results."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from reference import relative_error
from upstream import needs_runner, run_on_memrefs, tool

import convopt
from convopt.frontend.loops import RaiseToAffine
from convopt.ir import parse_module, print_ir

CASES = Path(__file__).parents[1] / "cases"
WAYS = [("native", None), ("native", ""), ("numpy", None), ("numpy", "")]

PROLOGUE = """
func.func @main(%A: memref<7x11xf32>, %B: memref<7x11xf32>, %I: memref<8xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %zero = arith.constant 0.0 : f32
  %first = memref.load %I[%c0] : memref<8xi32>
  %n = arith.index_cast %first : i32 to index
"""
BODIES = {
    "bounds and steps from data": """
      scf.for %i = %c0 to %c7 step %c1 {
        %raw = memref.load %I[%i] : memref<8xi32>
        %k = arith.index_castui %raw : i32 to index
        %end = index.add %k, %c3
        %s = scf.for %j = %c1 to %end step %k iter_args(%t = %zero) -> f32 {
          %a = memref.load %A[%i, %j] : memref<7x11xf32>
          %u = arith.subf %a, %t : f32
          scf.yield %u : f32
        }
        %big = arith.cmpf ogt, %s, %zero : f32
        scf.if %big { memref.store %s, %B[%i, %k] : memref<7x11xf32> }
      }""",
    "narrow counters that wrap": """
      %from = arith.constant -3 : i8
      %to = arith.constant 8 : i8
      %one = arith.constant 1 : i8
      %big = arith.constant 50 : i8
      %nil = arith.constant 0 : i8
      scf.for %i = %from to %to step %one : i8 {
        %wrapped = arith.muli %i, %big : i8
        %below = arith.cmpi slt, %wrapped, %nil : i8
        %high = arith.cmpi ugt, %i, %one : i8
        %either = arith.xori %below, %high : i1
        %moved = arith.subi %i, %from : i8
        %j = arith.index_cast %moved : i8 to index
        scf.if %below { memref.store %zero, %B[%c0, %j] : memref<7x11xf32> }
        scf.if %high { memref.store %zero, %B[%c1, %j] : memref<7x11xf32> }
        scf.if %either { memref.store %zero, %B[%c3, %j] : memref<7x11xf32> }
      }""",
    "signed divisions and joined conditions": """
      affine.for %i = 0 to 7 {
        %k = arith.subi %i, %c3 : index
        %r = arith.remsi %k, %c3 : index
        %q = arith.divsi %k, %c3 : index
        %x = arith.addi %r, %c3 : index
        %y = arith.addi %q, %c3 : index
        %p = arith.cmpi ne, %i, %c1 : index
        %low = arith.cmpi sle, %i, %c1 : index
        %high = arith.cmpi sgt, %i, %n : index
        %outer = arith.ori %low, %high : i1
        %a = memref.load %A[%x, %y] : memref<7x11xf32>
        scf.if %p { memref.store %a, %B[%i, %c0] : memref<7x11xf32> }
        %v = scf.if %outer -> f32 { scf.yield %a : f32 } else { scf.yield %zero : f32 }
        memref.store %v, %B[%i, %c1] : memref<7x11xf32>
      }""",
    "constants that no subscript may hold": """
      %huge = arith.constant 9223372036854775807 : index
      %far = arith.cmpi eq, %n, %huge : index
      scf.if %far { memref.store %zero, %B[%huge, %c0] : memref<7x11xf32> }
      memref.store %zero, %B[%n, %c0] : memref<7x11xf32>""",
    "while and switch": """
      affine.for %i = 0 to 7 {
        %last = scf.while (%j = %c0) : (index) -> index {
          %a = memref.load %A[%i, %j] : memref<7x11xf32>
          %small = arith.cmpf olt, %a, %zero : f32
          %more = arith.cmpi ult, %j, %c7 : index
          %both = arith.andi %small, %more : i1
          scf.condition(%both) %j : index
        } do {
        ^bb0(%j: index):
          %next = arith.addi %j, %c1 : index
          scf.yield %next : index
        }
        %at = scf.index_switch %last -> index
        case 0 { scf.yield %c7 : index }
        case 2 { scf.yield %c0 : index }
        default { scf.yield %last : index }
        memref.store %zero, %B[%i, %at] : memref<7x11xf32>
      }""",
    "parallel reductions": """
      %r:2 = affine.parallel (%i, %j) = (1, 0) to (7, min(11, symbol(%n) * 2)) step (2, 3)
          reduce ("addf", "maximumf") -> (f32, f32) {
        %a = affine.load %A[%i, %j] : memref<7x11xf32>
        affine.yield %a, %a : f32, f32
      }
      %s = scf.parallel (%i, %j) = (%c0, %c1) to (%c7, %n) step (%c3, %c1) init (%r#1) -> f32 {
        %a = memref.load %A[%i, %j] : memref<7x11xf32>
        scf.reduce(%a : f32) {
        ^bb0(%x: f32, %y: f32):
          %z = arith.addf %x, %y : f32
          scf.reduce.return %z : f32
        }
      }
      %t = arith.remf %s, %r#1 : f32
      scf.forall (%i, %j) = (1, 0) to (3, %n) step (1, 2) {
        memref.store %s, %B[%i, %j] : memref<7x11xf32>
      }
      affine.store %r#0, %B[0, 0] : memref<7x11xf32>
      affine.store %t, %B[0, 1] : memref<7x11xf32>""",
    "linearized and semi-affine indices": """
      affine.for %p = 0 to affine_map<()[s0] -> (s0 * s0)>()[%n] {
        %d:2 = affine.delinearize_index %p into (7, %n) : index, index
        %l = affine.linearize_index [%d#1, %d#0] by (%n, 6) : index
        %e:2 = affine.delinearize_index %l into (11) : index, index
        %a = affine.load %A[%p floordiv symbol(%n), (%p - 3) mod symbol(%n)] : memref<7x11xf32>
        memref.store %a, %B[%e#0, %e#1] : memref<7x11xf32>
      }
      affine.for %t = 0 to 2 {
        affine.for %j = affine_map<(d0)[s0] -> (d0 * s0)>(%t)[%n] to 7 {
          affine.if affine_set<(d0)[s0] : (d0 ceildiv s0 - 1 == 0)>(%j)[%n] {
            affine.store %zero, %B[%t + 5, %j] : memref<7x11xf32>
          }
        }
      }""",
    "transfers at the edges": """
      %mask = vector.create_mask %c3 : vector<4xi1>
      affine.for %i = 0 to 7 {
        affine.for %j = 0 to 11 step 4 {
          %row = vector.transfer_read %A[%i, %j], %zero : memref<7x11xf32>, vector<4xf32>
          %down = vector.transfer_read %A[%i, %j], %zero, %mask
            {permutation_map = affine_map<(d0, d1) -> (d0)>} : memref<7x11xf32>, vector<4xf32>
          %same = vector.transfer_read %A[%i, %j], %zero
            {permutation_map = affine_map<(d0, d1) -> (0)>} : memref<7x11xf32>, vector<4xf32>
          %sum = vector.fma %row, %same, %down : vector<4xf32>
          vector.transfer_write %sum, %B[%i, %j] : vector<4xf32>, memref<7x11xf32>
        }
      }""",
    "linalg on views": """
      %x = memref.subview %A[1, 0] [%n, 3] [1, 2]
        : memref<7x11xf32> to memref<?x3xf32, strided<[11, 2], offset: 11>>
      %y = memref.alloc(%n) : memref<3x?xf32>
      linalg.transpose ins(%x : memref<?x3xf32, strided<[11, 2], offset: 11>>)
        outs(%y : memref<3x?xf32>) permutation = [1, 0]
      %z = memref.reinterpret_cast %B to offset: [2], sizes: [%n, %n], strides: [12, 1]
        : memref<7x11xf32> to memref<?x?xf32, strided<[12, 1], offset: 2>>
      linalg.matmul ins(%x, %y : memref<?x3xf32, strided<[11, 2], offset: 11>>, memref<3x?xf32>)
        outs(%z : memref<?x?xf32, strided<[12, 1], offset: 2>>)""",
}
UPSTREAM_LOWERING = (
    "--convert-linalg-to-loops --affine-expand-index-ops --scf-forall-to-for "
    "--convert-vector-to-scf=target-rank=0"
)


@needs_runner
@pytest.mark.parametrize("name", BODIES)
def test_both_back_ends_agree_with_upstream(name):
    text, random = f"{PROLOGUE}{BODIES[name]}\nreturn }}", np.random.default_rng(3)
    arrays = [*random.integers(-9, 10, (2, 7, 11)).astype(np.float32), np.int32([5, 1, 3, 2] * 2)]
    expected = run_on_memrefs(text, arrays, ["f32", "f32", "i32"], UPSTREAM_LOWERING)[1]
    assert not np.array_equal(expected, arrays[1])
    for backend, pipeline in WAYS:
        copies = [array.copy() for array in arrays]
        convopt.compile(text, backend=backend, pipeline=pipeline)(*copies)
        np.testing.assert_array_equal(copies[1], expected, f"{backend} {pipeline}")
    tool("mlir-opt-22", raised(text))


def raised(text):
    module = parse_module(text)
    RaiseToAffine().apply(None, module)
    return print_ir(module)


def test_softmax_on_memrefs():
    text = """func.func @main(%x: memref<3x?x2xf32>, %y: memref<3x?x2xf32>) {
      linalg.softmax dimension(1) ins(%x : memref<3x?x2xf32>) outs(%y : memref<3x?x2xf32>)
      return }"""
    x = np.random.default_rng(0).standard_normal((3, 5, 2), np.float32)
    for backend, pipeline in WAYS:
        convopt.compile(text, backend=backend, pipeline=pipeline)(x + 90, y := np.zeros_like(x))
        np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-4)


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_a_step_that_is_not_positive_is_an_error(backend):
    text = (
        "func.func @main(%n: index, %step: index) { scf.for %i = %step to %n step %step {} return }"
    )
    with pytest.raises(convopt.Error, match="step of an scf.for must be positive"):
        convopt.compile(text, backend=backend)(4, 0)


BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
TO_AFFINE = f"{BUFFERIZE} --convert-linalg-to-affine-loops"
ROUTES = {
    "bufferized": BUFFERIZE,
    "scf": f"{BUFFERIZE} --convert-linalg-to-loops",
    "scf.parallel": f"{BUFFERIZE} --convert-linalg-to-parallel-loops",
    "affine.parallel": f"{TO_AFFINE} --affine-parallelize",
    "tiled": f"{TO_AFFINE} --affine-loop-tile=tile-size=4",
    "lowered": f"{TO_AFFINE} --affine-loop-tile=tile-size=4 --lower-affine",
}


@needs_runner
@pytest.mark.parametrize(
    ("route", "case"),
    list(zip(ROUTES, cycle(["linalg_conv_bias_relu_maxpool", "linalg_depthwise_nhwc_hwc"]))),
)
def test_what_upstream_lowers_gives_the_stored_result(case, route):
    text = tool(f"mlir-opt-22 {ROUTES[route]}", (CASES / f"{case}.mlir").read_text())
    stored = np.load(CASES / f"{case}.npz")
    assert "scf." not in raised(text) and "memref.load" not in raised(text)
    for backend, pipeline in (("native", None), ("numpy", "")):
        inputs = [stored[name] for name in sorted(stored) if name.startswith("input")]
        found = convopt.compile(text, backend=backend, pipeline=pipeline)(*inputs)
        assert relative_error(found, stored["expected"]) < 2e-5
