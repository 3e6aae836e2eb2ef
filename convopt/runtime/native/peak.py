"""The most arithmetic that one core can do: the yardstick for every share of peak."""

import timeit

import numpy as np

from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.runtime.native.executable import Executable
from convopt.runtime.native.program import build_program
from convopt.target import find_target

_CHAINS = 12  # This many accumulators keep two FMA units with a latency of six cycles busy.
_STEPS = 400_000


class PeakProbe:
    """A loop of nothing but vector FMAs on registers, compiled like any other function."""

    def __init__(self) -> None:
        self._lanes = lanes = find_target("host").lanes(4)
        vector, memory = f"vector<{lanes}xf32>", f"memref<{_CHAINS + 1}x{lanes}xf32>"

        def each(template: str, separator: str = "\n") -> str:
            return separator.join(template.replace("@", str(chain)) for chain in range(_CHAINS))

        module = parse_module(f"""
            func.func @main(%data: {memory}) {{
              %x = affine.vector_load %data[{_CHAINS}, 0] : {memory}, {vector}
              {each(f"%a@ = affine.vector_load %data[@, 0] : {memory}, {vector}")}
              {each("%d@", ", ")} = affine.for %i = 0 to {_STEPS}
                  iter_args({each("%b@ = %a@", ", ")}) -> ({each(vector, ", ")}) {{
                {each(f"%c@ = vector.fma %x, %x, %b@ : {vector}")}
                affine.yield {each("%c@", ", ")} : {each(vector, ", ")}
              }}
              {each(f"affine.vector_store %d@, %data[@, 0] : {memory}, {vector}")}
              return
            }}""")
        self._executable = Executable(build_program(module, entry_function(module)))

    def flops_per_second(self) -> float:
        """One measurement, of a few milliseconds."""
        data = np.random.default_rng(0).random((_CHAINS + 1, self._lanes), np.float32)
        # The first run also pays for whatever has fallen out of the caches.
        seconds = min(timeit.repeat(lambda: self._executable.run([data]), number=1, repeat=2))
        return 2 * self._lanes * _CHAINS * _STEPS / seconds
