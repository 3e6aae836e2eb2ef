"""The counts of `convopt run --stats`."""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest

from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.pipeline import parse_pipeline, run_passes
from convopt.runtime.interpreter import accesses, interpret, loops
from convopt.runtime.stats import Counts, count_misses, count_operations
from convopt.runtime.stats.counts import is_in_registers
from convopt.tools.cli import main

ROOT = Path(__file__).parents[2]
MATMUL = (ROOT / "tests/cases/affine_matmul_prime_sizes.mlir").read_text()
PADDED = (ROOT / "tests/cases/affine_conv_if_padding.mlir").read_text()
VIEWS = """
func.func @double(%row: memref<40xf32, strided<[1], offset: ?>>) {
  affine.for %j = 0 to 40 step 8 {
    %x = affine.vector_load %row[%j] : memref<40xf32, strided<[1], offset: ?>>, vector<8xf32>
    %y = arith.addf %x, %x : vector<8xf32>
    affine.vector_store %y, %row[%j] : memref<40xf32, strided<[1], offset: ?>>, vector<8xf32>
  }
  return
}
func.func @main(%a: memref<9x43xf32>, %b: memref<9x43xf32>) {
  affine.for %i = 0 to 9 {
    %row = memref.subview %a[%i, 3] [1, 40] [1, 1]
        : memref<9x43xf32> to memref<40xf32, strided<[1], offset: ?>>
    func.call @double(%row) : (memref<40xf32, strided<[1], offset: ?>>) -> ()
  }
  memref.copy %a, %b : memref<9x43xf32> to memref<9x43xf32>
  return
}
"""


def transformed(text, pipeline=""):
    run_passes(module := parse_module(text), parse_pipeline(pipeline))
    return module


def test_counts_of_a_plain_product():
    n = 7 * 11 * 13
    iterations = 7 + 7 * 13 + n
    assert count_operations(transformed(MATMUL)) == Counts(
        n, n, 3 * n, n, 12 * n, 4 * n, 0, iterations
    )


def test_a_vector_is_one_instruction():
    counts = count_operations(transformed(MATMUL, "loop-vectorize{loop=j width=8}"))
    assert (counts.multiplications, counts.multiply_instructions) == (7 * 11 * 13, 7 * 11 * 2)


def test_skipped_taps_do_not_count():
    assert (
        count_operations(transformed(PADDED)).multiplications == (7 * 3 - 2) * (9 * 3 - 2) * 2 * 4
    )


def test_a_tile_in_registers_is_no_traffic():
    counts = count_operations(transformed(MATMUL, "stage-buffer{buffer=C loop=j}"))
    assert (counts.loads, counts.stores) == (2 * 7 * 11 * 13 + 7 * 13, 7 * 13)


@pytest.mark.parametrize(
    "text, pipeline",
    [
        (MATMUL, "loop-tile{loops=i,j,k sizes=3,5,4}"),
        (MATMUL, "loop-vectorize{loop=j width=8},loop-unroll-jam{loop=i factor=2}"),
        (MATMUL, "stage-buffer{buffer=C loop=j}"),
        (PADDED, "loop-coalesce{loops=oh,ow}"),
        (VIEWS, ""),
    ],
    ids=["tiled", "vectors", "registers", "conditions", "views"],
)
def test_the_trace_is_what_the_interpreter_touches(text, pipeline, monkeypatch):
    module, lines, moved = transformed(text, pipeline), [], []
    locate = accesses.Accessor._locate

    def recording(self, view, batch, action):
        plan, start = locate(self, view, batch, action)
        if not is_in_registers(self.addressing.memref):
            elements = (
                start + (plan.footprint.offsets[:, None] + np.arange(plan.footprint.length)).ravel()
            )
            lines.extend((view.buffer.name, element // 16) for element in elements)
            moved.append(4 * len(elements))
        return plan, start

    monkeypatch.setattr(loops, "MOST_ELEMENTS", 1)
    monkeypatch.setattr(accesses.Accessor, "_locate", recording)
    function = entry_function(module)
    interpret(module, function, [np.ones(shape_of(a), np.float32) for a in function.args])

    counts = count_operations(module)
    assert counts.bytes_loaded + counts.bytes_stored == sum(moved)
    for capacity in (2, 5, 11, 512):
        held, misses = OrderedDict(), 0
        for line in lines:
            misses += held.pop(line, 1)
            held[line] = 0
            if len(held) > capacity:
                held.popitem(last=False)
        assert count_misses(module, 64 * capacity) == misses


def test_addresses_from_data_are_not_simulated():
    text = """func.func @main(%place: memref<1xindex>, %x: memref<9xf32>) -> f32 {
      %i = affine.load %place[0] : memref<1xindex>
      %found = memref.load %x[%i] : memref<9xf32>
      return %found : f32
    }"""
    with pytest.raises(Error, match="depends on the data"):
        count_misses(transformed(text, ""))


def test_the_command_prints_the_counts(capsys):
    file = ROOT / "tests/cases/affine_matmul_prime_sizes.mlir"
    assert main(["run", str(file), "--stats", "-p", ""]) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "multiplications 1,001" in words and f"cache misses {5 + 9 + 6} " in words


def test_a_large_layer_is_counted_but_not_simulated(capsys):
    assert main(["run", str(ROOT / "examples/resnet_layer.mlir"), "--stats", "-p", ""]) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert f"multiplications {56 * 56 * 64 * 64 * 9:,}" in words
    assert "cache misses are not simulated" in words
