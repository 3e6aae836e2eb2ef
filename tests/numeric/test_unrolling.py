"""Loops marked `conv.unroll` against loops that were copied at once."""

import re

import numpy as np
import pytest

import convopt
from convopt.ir import entry_function, parse_module
from convopt.pipeline import parse_pipeline, run_passes
from convopt.runtime.native.program import assembly_of
from convopt.runtime.stats import count_misses, count_operations

MATMUL = """
func.func @main(%A: memref<9x37xf32>, %B: memref<37x16xf32>, %C: memref<9x16xf32>) {
  affine.for %i = 0 to 9 { affine.for %j = 0 to 16 { affine.for %k = 0 to 37 {
    %a = affine.load %A[%i, %k] : memref<9x37xf32>
    %b = affine.load %B[%k, %j] : memref<37x16xf32>
    %c = affine.load %C[%i, %j] : memref<9x16xf32>
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %c, %p : f32
    affine.store %s, %C[%i, %j] : memref<9x16xf32>
  } } }
  return
}"""


def register_tile(option):
    steps = [
        "loop-split{loop=i factor=3}",
        "loop-reorder{order=k,i_i,j}",
        "stage-buffer{buffer=C loop=i_o}",
    ]
    for rows, columns in (("C_in0", "C_in1"), ("i_i", "j"), ("C_out0", "C_out1")):
        steps.append(f"loop-vectorize{{loop={columns} width=8}}")
        steps += [f"loop-unroll{{loop={loop} {option}}}" for loop in (columns, rows)]
    run_passes(module := parse_module(MATMUL), parse_pipeline(",".join(steps)))
    return module


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_a_marked_tile_computes_the_product(backend):
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 9, s).astype("f") for s in ((9, 37), (37, 16), (9, 16)))
    expected = c + a @ b
    convopt.compile(register_tile("late"), pipeline="", backend=backend)(a, b, c)
    assert np.array_equal(c, expected)


def test_a_marked_tile_stays_in_registers():
    module = register_tile("late")
    assembly = assembly_of(module, entry_function(module), "x86-64-v3")
    assert assembly.count("vfmadd") == 6
    assert not re.search(r"ymm.*\(%r[sb]p\)|\(%r[sb]p\).*ymm", assembly)


def test_marked_loops_are_counted_as_their_copies():
    late, at_once = register_tile("late"), register_tile("")
    assert count_operations(late) == count_operations(at_once)
    assert count_misses(late) == count_misses(at_once)


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_a_mark_on_too_long_a_loop_is_ignored(backend):
    text = """func.func @main(%m: memref<900000xf32>, %x: f32) {
      affine.for %i = 0 to 900000 { affine.store %x, %m[%i] : memref<900000xf32> } {conv.unroll}
      return
    }"""
    convopt.compile(text, pipeline="", backend=backend)(array := np.zeros(900_000, "f"), 2.0)
    assert (array == 2).all()
