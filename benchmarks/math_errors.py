"""The largest error of each math function on vectors, against float64.

python benchmarks/math_errors.py                        # Every 509th f32
python benchmarks/math_errors.py --every 1 --only sin   # All of them
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

import numpy as np
from math_functions import (  # pyright: ignore[reportMissingImports]
    ULPS,
    call,
    compiled,
    exact,
    ulps,
)

BATCH = 1 << 16


def largest_error(name: str, every: int, target: str) -> float:
    """A second operand is random: within 8 of zero, and of any size down to 1e-4."""
    run, random = compiled(call(name), BATCH, target=target), np.random.default_rng(0)
    y = (random.uniform(-8, 8, BATCH) * 10 ** random.uniform(-4, 0, BATCH)).astype("f")
    steps = (np.arange(BATCH) * every).astype(np.uint32)
    batches = ((steps + np.uint32(first)).view("f") for first in range(0, 2**32, BATCH * every))
    return max(ulps(run(x, y), exact(name, x, y)).max() for x in batches)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ULPS, default=ULPS)
    parser.add_argument("--every", type=int, default=509)
    parser.add_argument("--target", default="host")
    options = parser.parse_args()
    failures = 0
    for name in options.only:
        error = largest_error(name, options.every, options.target)
        print(f"{name:6} {error:5.2f} of {ULPS[name]} units in the last place", flush=True)
        failures += error > ULPS[name]
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
