"""Compare the marks of the exercise `peak` with real speed, on schedules that students write.

    python benchmarks/course_peak.py

The code is compiled for x86-64-v3, which has the 8 lanes and 16 registers of the modelled core.
"""

from collections.abc import Iterator
from itertools import product
from random import Random

import numpy as np

from convopt.course.catalog import Catalog
from convopt.course.cycles import LANES, MULTIPLIES_PER_CYCLE, cost_of
from convopt.course.exercise import Mistake
from convopt.ir import parse_module
from convopt.model.runner import NativeRunner, compile_natively
from convopt.pipeline import parse_pipeline, run_passes
from convopt.tools.bench import measure

ROUNDS = 7


def tiled(pixels: int, vectors: int, order: str, stages: bool, unrolls: str) -> list[str]:
    copies = ["out_in2", "out_out2", "out_in1", "out_out1"] if stages else []
    unrolled = {
        "nothing": [],
        "f": ["f_i"],
        "tile": ["f_i", "ow_i"],
        "all": ["f_i", "ow_i", *copies],
    }
    return [
        f"loop-split{{loop=ow factor={pixels}}}",
        f"loop-split{{loop=f factor={8 * vectors}}}",
        f"loop-reorder{{order={order}}}",
        *["stage-buffer{buffer=out loop=ow_o}"] * stages,
        *(f"loop-vectorize{{loop={loop} width=8}}" for loop in ["f_i", *copies[:2]]),
        *(f"loop-unroll{{loop={loop}}}" for loop in unrolled[unrolls]),
    ]


def schedules() -> Iterator[tuple[str, list[str]]]:
    vectorize, order = "loop-vectorize{loop=f width=8}", "f_o,oh,ow_o,kh,kw,c,ow_i,f_i"
    yield "plain", []
    yield "scalars, f innermost", ["loop-reorder{order=kh,kw,c,f}"]
    yield "vectors", [vectorize]
    yield "vectors, f outermost", [vectorize, "loop-reorder{order=f,oh,ow}"]
    yield "vectors, f innermost", [vectorize, "loop-reorder{order=kh,kw,c,f}"]
    yield "vectors, ow innermost", [vectorize, "loop-reorder{order=f,kh,kw,c,ow}"]
    yield "vectors, c unrolled", [vectorize, "loop-unroll{loop=c}"]
    yield "vectors, f unrolled", [vectorize, "loop-reorder{order=kh,kw,c,f}", "loop-unroll{loop=f}"]
    for stages, unrolls in product((False, True), ("nothing", "f", "tile")):
        name = f"6x2, {'staged, ' * stages}{unrolls} unrolled"
        yield name, tiled(6, 2, order, stages, unrolls)
    for tile in ((6, 2), (2, 1), (3, 1), (2, 2), (4, 1), (6, 1), (3, 2), (4, 2), (8, 1), (12, 1)):
        yield "{}x{}, staged, all unrolled".format(*tile), tiled(*tile, order, True, "all")
    for tile in ((2, 4), (3, 4), (4, 4), (8, 2), (12, 2), (6, 4), (12, 4)):
        yield "{}x{}, staged, all unrolled".format(*tile), tiled(*tile, order, True, "all")
    for tile in ((2, 2), (4, 2), (12, 2)):
        yield "{}x{}, tile unrolled".format(*tile), tiled(*tile, order, False, "tile")
    for other in ("oh,ow_o,f_o,kh,kw,c", "kh,kw,f_o,oh,ow_o,c", "c,f_o,oh,ow_o,kh,kw"):
        yield f"6x2, {other}", tiled(6, 2, f"{other},ow_i,f_i", False, "tile")
    best = tiled(6, 2, order, True, "all")
    yield "6x2, all, c unrolled by 4", [*best, "loop-unroll{loop=c factor=4}"]
    yield "6x2, hoisted", [*tiled(6, 2, order, False, "tile"), "loop-hoist{loop=c}"]
    yield "6x2, all, f_i outside ow_i", tiled(6, 2, "f_o,oh,ow_o,kh,kw,c,f_i,ow_i", True, "all")
    for tile in ((6, 2), (4, 2), (6, 1)):
        sliding = tiled(*tile, "f_o,oh,ow_o,kh,c,kw,ow_i,f_i", True, "all")
        yield "{}x{}, all, kw unrolled".format(*tile), [*sliding, "loop-unroll{loop=kw}"]
    yield (
        "vectors, sum unrolled",
        [vectorize, *(f"loop-unroll{{loop={n}}}" for n in ("c", "kw", "kh"))],
    )
    yield "6x2, sums outermost", tiled(6, 2, "kh,kw,c,f_o,oh,ow_o,ow_i,f_i", False, "tile")


def main() -> None:
    entry = Catalog().find("peak")
    parts = entry.exercise.parts(Random(0))
    (case,) = (case for part in parts for case in part.cases if case.flops)
    rows = []
    for name, steps in schedules():
        run_passes(module := parse_module(case.ir), parse_pipeline(",".join(steps)))
        points = 0
        for part in parts:
            try:
                (check,) = (c.check for c in part.cases if c.ir == case.ir and c.check)
                check(module)
                points += part.points
            except Mistake:
                pass
        share = case.flops / (2 * LANES * MULTIPLIES_PER_CYCLE) / cost_of(module).cycles
        runner = NativeRunner(*compile_natively(module, "x86-64-v3"), threads=1)
        rows.append((name, points, share, runner, []))
    inputs = [p.random(np.random.default_rng(0)) for p in runner.interface.signature.inputs]
    for _, (*_, runner, times) in product(range(ROUNDS), rows):
        times.append(measure(runner, inputs, seconds=0.01).total.milliseconds)
    print(f"{'schedule':<32}{'GFLOP/s':>8}{'model':>7}{'marks':>7}")
    for name, points, share, _, times in sorted(rows, key=lambda row: -min(row[-1])):
        print(f"{name:<32}{case.flops / min(times) / 1e6:>8.1f}{share:>7.0%}{points:>7}")


if __name__ == "__main__":
    main()
