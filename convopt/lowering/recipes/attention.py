"""The recipe for two `#conv.attention` plans: all stages run for one band of queries at a time.

for each head:
    copy its keys and values
    for each band of queries:
        for each tile of keys: the scores in registers, any bias, and the maximum so far
        for each key: the exponential, and the sum so far
        for each tile of channels: the weighted sums
"""

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.analysis.accesses import allocation_of, loads_and_stores_in
from convopt.analysis.nesting import loops_in
from convopt.analysis.products import is_scalar, scalar_nests
from convopt.dialects.affine import ForOp
from convopt.dialects.conv.plans import AttentionPlan
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, shape_of
from convopt.dialects.views import is_static
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.register_tile import accumulate_in_registers
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.lowering.recipes.vectors import vectorize
from convopt.schedule import Buffer, Loop, Schedule, Split

Product = tuple[Contraction, AttentionPlan]


@dataclass(frozen=True)
class _Stage:
    """The two innermost loops of a nest. Vectors run along `lanes`."""

    rows: Loop
    lanes: Loop
    result: str
    operands: set[str]
    reduces: bool

    @staticmethod
    def of(s: Schedule, nest: ForOp) -> "_Stage":
        *_, outer, inner = loops_in(nest)
        store = next(access for access in loads_and_stores_in(inner) if access.is_write)
        reduces = not any(index.uses(inner.iv) for index in store.subscripts)
        operands = {name_of(a.view) for a in loads_and_stores_in(nest) if not a.is_write}
        rows, lanes = map(s.loop, (inner, outer) if reduces else (outer, inner))
        return _Stage(rows, lanes, name_of(store.view), operands, reduces)


def schedule_attention(s: Schedule, scoring: Product, summing: Product) -> None:
    nests, lanes = scalar_nests(s.function), scoring[0].lanes
    stages = [_Stage.of(s, nest) for nest in nests]
    first, second = (nests.index(gemm.product.found.nest) for gemm, _ in (scoring, summing))
    per_head = {name_of(gemm.product.lhs.view) for gemm, _ in (scoring, summing)}
    *heads, band, _, _ = map(s.loop, loops_in(nests[-1]))
    for stage in reversed(stages[:-1]):
        for at in heads[-1:] if stage.result in per_head else [band]:
            s.fuse_at(stage.result, at)
    for stage in stages[first + 1 : second]:
        if stage.reduces:
            s.reorder(stage.rows, stage.lanes)

    (scores, plan), softmax = scoring, stages[first + 1 : second]
    step, reader = plan.tile[0], softmax[0]
    keys = s.split(reader.rows, step)
    if any(stages[first].result in stage.operands for stage in softmax[1:]):
        tile = s.split(scores.rows, step)
        s.fuse(tile.outer, keys.outer)
    else:
        s.fuse_at(stages[first].result, keys.outer)
        tile = Split(keys.outer, scores.rows)
    softmax = _fuse_up_to_reduction(s, tile.outer, softmax, step)
    while softmax:
        softmax = _fuse_up_to_reduction(s, softmax[0].rows, softmax, 1)
    accumulate_in_registers(s, scores, tile.outer, [tile.inner], scores.columns)
    sums, tile = summing[0], s.split(summing[0].rows, summing[1].tile[0])
    accumulate_in_registers(s, sums, tile.outer, [tile.inner], sums.columns)
    for bias in _large_biases(s, stages[first + 1 : second], plan.panel):
        s.prefetch_next(bias, band, s.loop(sums.reductions[-1].op))
    for place, stage in enumerate(stages):
        is_open = place not in (first, second) and all(map(is_scalar, stage.lanes.ops))
        if is_open and first < place < second:  # Unrolled, the totals stay in registers.
            vectorize(s, stage.lanes, lanes)
            s.unroll(s.loop(*stage.lanes.ops), late=True)
        elif is_open and not (stage.rows and transpose_in_tiles(s, stage.rows)):
            vectorize(s, stage.lanes, lanes)


def _large_biases(s: Schedule, softmax: Sequence[_Stage], band: int) -> list[Buffer]:
    """Those that are laid out by bands already, and that would not be in the cache."""
    buffers = map(s.buffer, sorted({name for stage in softmax for name in stage.operands}))
    least = s.target.l2_bytes // 4
    given = (buffer for buffer in buffers if not allocation_of(buffer.value))
    return [
        b
        for b in given
        if is_static(b.value) and bytes_of(b.value) > least and shape_of(b.value)[-1] == band
    ]


def _fuse_up_to_reduction(
    s: Schedule, keys: Loop, stages: Sequence[_Stage], step: int
) -> Sequence[_Stage]:
    """Each stage that reads the one before joins its loop, which takes `step` keys at a time.

    Returns the stages that are left.
    """
    for place, (before, stage) in enumerate(zip(stages, stages[1:]), 1):
        if before.reduces or before.result not in stage.operands:
            return stages[place:]
        s.fuse(keys, s.split(stage.rows, step).outer if step > 1 else stage.rows)
    return []
