"""Time each op against onnxruntime: alone and after a convolution, in both layouts, at three sizes.

python benchmarks/ops.py --only 'Gelu|Pool'             # A regular expression
python benchmarks/ops.py --places nchw --shapes 8x197x197

A figure is onnxruntime's time over ours, on one thread. Each time is the least of many calls from
Python, taken in turns. It fails if a result differs, or if an op is slower than onnxruntime's.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable, Sequence
from itertools import product
from statistics import geometric_mean
from typing import Any

import numpy as np
import onnx
from op_cases import CASES, PLACES, model_of
from peers import onnxruntime_session

import convopt

SHAPES = ("24x80x80", "96x28x28", "320x14x14")
TURNS, CALLS = 5, 5


def least_seconds(engines: Sequence[Callable[[], Any]]) -> list[float]:
    best = [np.inf] * len(engines)
    for _, (at, engine), _ in product(range(TURNS), enumerate(engines), range(CALLS)):
        start = time.perf_counter()
        engine()
        best[at] = min(best[at], time.perf_counter() - start)
    return best


def agrees(ours: Any, theirs: Any) -> bool:
    """All but one in a thousand must be close: steps and poles magnify a convolution's rounding."""
    ours, theirs = (np.asarray(result, float) for result in (ours, theirs))
    scale = np.median(abs(theirs))
    return np.isclose(ours, theirs, 1e-3, 1e-4 * scale + 1e-5).mean() >= 0.999


def race(model: onnx.ModelProto, target: str) -> list[float]:
    """Our seconds and onnxruntime's."""
    compiled = convopt.compile(model, threads=1, target=target)
    session, random = onnxruntime_session(model.SerializeToString(), 1), np.random.default_rng(0)
    feed = {port.name: random.standard_normal(port.shape, "f") for port in session.get_inputs()}
    inputs = list(feed.values())
    ours, theirs = compiled(*inputs), session.run(None, feed)
    if not all(map(agrees, ours if len(theirs) > 1 else [ours], theirs)):
        raise ValueError(f"{model.graph.name}: the result differs from onnxruntime's")
    return least_seconds([lambda: compiled(*inputs), lambda: session.run(None, feed)])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="the ops whose names match this")
    parser.add_argument("--places", nargs="+", choices=PLACES, default=PLACES)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="channels x height x width")
    parser.add_argument("--target", default="host")
    parser.add_argument("--times", action="store_true", help="also print our microseconds")
    options = parser.parse_args()
    width, leads = 11 if options.times else 6, []
    for place in options.places:
        print(f"{place}: {', '.join(options.shapes)}", end="; ")
    print()
    for name in filter(re.compile(options.only).search, CASES):
        print(f"{name:28}", end="")
        for place in options.places:
            for text in options.shapes:
                model = model_of(name, place, (1, *map(int, text.split("x"))))
                ours, theirs = race(model, options.target)
                leads.append(theirs / ours)
                cell = f"{ours * 1e6:.0f}:" * options.times + f"{leads[-1]:.2f}"
                print(f"{cell:>{width}}", end="", flush=True)
            print(" |", end="")
        print()
    slower = sum(lead < 1 for lead in leads)
    print(f"{len(leads)} models, {slower} slower than onnxruntime;", end=" ")
    print(f"the least lead is {min(leads):.2f}, and the geometric mean {geometric_mean(leads):.2f}")
    return min(slower, 1)


if __name__ == "__main__":
    sys.exit(main())
