"""`auto-schedule` on numeric loops whose sizes are arguments."""

import numpy as np
import pytest
from numeric_loops import KERNELS
from random_nests import check_nest

import convopt

AWKWARD = [0, 1, 2, 5, 13, 37, 47]


@pytest.mark.parametrize(
    ("name", "target", "steps"),
    [
        ("gemm", "host", ["loop-reorder", "loop-vectorize", "loop-unroll-jam", "loop-hoist"]),
        ("syrk", "host", ["loop-reorder", "loop-vectorize", "loop-unroll-jam", "loop-hoist"]),
        ("trmm", "aarch64", ["loop-vectorize", "loop-hoist"]),
        ("covariance", "x86-64-v3", ["loop-vectorize", "loop-hoist"]),
        ("doitgen", "host", ["loop-vectorize", "loop-hoist"]),
        ("bicg", "host", ["loop-vectorize", "loop-unroll-jam", "loop-hoist"]),
        ("trisolv", "host", ["loop-vectorize", "loop-hoist"]),
        ("lu", "host", ["loop-vectorize", "loop-hoist"]),
        ("jacobi_2d", "host", ["loop-vectorize"]),
        ("seidel_2d", "host", ["loop-unroll"]),
    ],
)
def test_one_schedule_is_right_at_every_size(name, target, steps):
    kernel, random = KERNELS[name], np.random.default_rng(0)
    model = convopt.compile(kernel.path, pipeline=f"convopt-pipeline{{target={target}}}")
    assert all(f"{step}{{" in model.layers[0].schedule for step in steps)
    for turn in range(2 * len(AWKWARD)):
        count = len(kernel.sizes)
        drawn = [AWKWARD[turn // 2]] * count if turn % 2 else random.choice(AWKWARD, count).tolist()
        sizes = {key: min(n, most) for (key, most), n in zip(kernel.sizes.items(), drawn)}
        kernel.check(model, sizes)
    kernel.check(model, dict.fromkeys(kernel.sizes, -3))


def test_random_nests_keep_their_results():
    schedules = "".join(map(check_nest, range(12)))
    assert all(f"loop-{step}{{" in schedules for step in ("hoist", "unroll-jam", "vectorize"))


def test_a_tile_is_staged_and_peeled_by_hand():
    kernel = KERNELS["two_products"]
    s = convopt.Schedule(kernel.path)
    i, j = s.split("i", 3), s.split("j", 8)
    s.reorder(i.outer, j.outer, "k", i.inner, j.inner)
    tile = s.stage("T", at=j.outer)
    s.peel_partial_tiles(i.inner, j.inner, *tile.loops)
    assert (i.inner.op.trip_count, j.inner.op.trip_count) == (3, 8)
    s.vectorize(s.loop(j.inner, tile.loops[1]), 8)
    s.unroll(s.loop(i.inner, tile.loops[0]))
    s.parallelize(i.outer)
    model = convopt.compile(s.module, pipeline="")
    for sizes in [(7, 19, 5, 2), (6, 16, 0, 1), (1, 1, 1, 1), (0, 3, 3, 3), (5, 190, 2, 3)]:
        kernel.check(model, dict(zip(kernel.sizes, sizes)))
