"""How many queries a band has, and the register tiles of its two products."""

from dataclasses import dataclass
from math import prod

from convopt.dialects.conv.plans import AttentionPlan
from convopt.lowering import cost
from convopt.lowering.attention.pattern import CHANNEL, DEPTH, KEY, QUERY, Attention
from convopt.multiples import ceil_div
from convopt.sizes import nominal
from convopt.target import Target

_BYTES = 4
_SOFTMAX_OPERATIONS = 24  # For one vector of scores. Most are those of the exponential.


@dataclass(frozen=True)
class Bands:
    plans: tuple[AttentionPlan, AttentionPlan]
    cycles: float


def plan_bands(attention: Attention, target: Target, band: int, rows: int | None = None) -> Bands:
    """With `band` queries in each. The last is filled up with zeros."""
    queries, keys, depth, channels = (
        nominal(attention.loops[name]) for name in (QUERY, KEY, DEPTH, CHANNEL)
    )
    step = cost.max_rows(depth * _BYTES, target)
    scoring = cost.register_tile(
        cost.Gemm(keys, band, depth, _BYTES, max_rows=step), target, band, rows
    )
    summing = cost.register_tile(cost.Gemm(channels, band, keys, _BYTES), target, band, rows)
    cycles = scoring.cycles + summing.cycles
    cycles += keys * band / target.lanes(_BYTES) * _SOFTMAX_OPERATIONS / target.rates.fmas
    plans = AttentionPlan(KEY, QUERY, scoring.shape), AttentionPlan(CHANNEL, QUERY, summing.shape)
    return Bands(plans, cycles * ceil_div(queries, band) * nominal(prod(attention.batch.values())))


def bands_for(attention: Attention, target: Target) -> list[Bands]:
    """The cheapest first. There are none if over three quarters of the lanes would be empty."""
    lanes = target.lanes(_BYTES)
    widths = range(lanes, 4 * min(lanes, nominal(attention.loops[QUERY])) + 1, lanes)
    return sorted((plan_bands(attention, target, band) for band in widths), key=lambda b: b.cycles)
