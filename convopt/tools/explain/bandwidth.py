"""The most bytes that can be read from memory in a second: the slanted side of the roofline."""

import timeit

import numpy as np

from convopt.dialects.parser import parse_module
from convopt.model.build import Builder
from convopt.pipeline import parse_pipeline
from convopt.runtime.native.memory import lasting_bytes
from convopt.target import find_target

_BYTES = 512 << 20  # Far more than a last-level cache holds.
_CHUNKS = 256
_VECTORS = 8  # So many sums at once that none waits for the last addition.


def measure_bandwidth(threads: int) -> float:
    """Times a sum over a large array, compiled like any other function."""
    lanes = _VECTORS * find_target("host").lanes(4)
    rows = _BYTES // (4 * lanes * _CHUNKS)
    vector = f"vector<{lanes}xf32>"
    data, sums = f"memref<{_CHUNKS}x{rows}x{lanes}xf32>", f"memref<{_CHUNKS}x{lanes}xf32>"
    module = parse_module(f"""
        func.func @main(%data: {data}, %sums: {sums}) {{
          affine.for %chunk = 0 to {_CHUNKS} {{
            %start = affine.vector_load %sums[%chunk, 0] : {sums}, {vector}
            %total = affine.for %row = 0 to {rows} iter_args(%sum = %start) -> ({vector}) {{
              %x = affine.vector_load %data[%chunk, %row, 0] : {data}, {vector}
              %next = arith.addf %sum, %x : {vector}
              affine.yield %next : {vector}
            }}
            affine.vector_store %total, %sums[%chunk, 0] : {sums}, {vector}
          }}
          return
        }}""")
    passes = parse_pipeline("loop-parallelize{loop=chunk}")
    runner = Builder(passes, threads=threads, use_cache=False).build_natively(module)
    arrays = [lasting_bytes(_BYTES), np.zeros((_CHUNKS, lanes), np.float32)]
    arrays[0].fill(0)  # Pages that were never written would all be one page.
    return _BYTES / min(timeit.repeat(lambda: runner.executable.run(arrays), number=1, repeat=3))
