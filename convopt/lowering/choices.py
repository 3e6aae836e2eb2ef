"""The ways to compute one layer, and how a tuning record names the layer and the way."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from convopt.dialects.types import element_bytes
from convopt.lowering.algorithms import ALGORITHMS, BY_NAME_ONLY, MIXING
from convopt.lowering.algorithms.layer import Layer
from convopt.lowering.algorithms.plan import Plan, Unfit
from convopt.lowering.algorithms.rounding import may_round

Knobs = Mapping[str, Any]
"""A choice as JSON data."""

BLOCK_PERCENTS = (25, 50, 100, 200, 400)
_PANEL_VECTORS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Choice:
    algorithm: str
    plan: Plan
    block_percent: int = 100
    """The size of a block of rows, against the size that the cost model gives."""

    @property
    def knobs(self) -> dict[str, Any]:
        """Without those at their defaults, so that a record outlives the addition of a knob."""
        defaults = {field.name: field.default for field in (*fields(self), *fields(self.plan))}
        values = {"algorithm": self.algorithm, **asdict(self.plan)}
        values["block_percent"] = self.block_percent
        del values["cycles"], values["longest_sum"]  # They follow from the layer.
        kept = {k: v for k, v in values.items() if v != defaults[k]}
        return json.loads(json.dumps(kept, default=str))

    def with_panel(self, panel: int) -> "Choice":
        return replace(self, plan=replace(self.plan, panel=panel))

    def __str__(self) -> str:
        return describe_knobs(self.knobs)


def describe_knobs(knobs: Knobs) -> str:
    """Such as `winograd panel=16 tiles=4x4`."""

    def spelt(value: Any) -> str:
        return "x".join(map(str, value)) if isinstance(value, list) else str(value).lower()

    return " ".join(str(v) if k == "algorithm" else f"{k}={spelt(v)}" for k, v in knobs.items())


def choices(layer: Layer, algorithms: Iterable[str]) -> tuple[list[Choice], dict[str, str]]:
    """Every plan of those algorithms, cheapest first, and the reason for each that has none."""
    found: list[Choice] = []
    reasons: dict[str, str] = {}
    for name in algorithms:
        try:
            found += [Choice(name, plan) for plan in ALGORITHMS[name].plans(layer)]
        except Unfit as reason:
            reasons[name] = str(reason)
    return sorted(found, key=lambda choice: choice.plan.cycles), reasons


def ruled_out(why_plain: str) -> dict[str, str]:
    """The algorithms that `auto` may not choose, each with the reason."""
    reasons = dict.fromkeys(MIXING, why_plain) if why_plain else {}
    return reasons | dict.fromkeys(BY_NAME_ONLY, "it mixes channels, so it runs only by name")


def panel_widths(layer: Layer) -> list[int]:
    lanes = layer.target.lanes(element_bytes(layer.op.accumulator))
    return sorted({min(vectors * lanes, layer.columns) for vectors in _PANEL_VECTORS})


def choice_with(knobs: Knobs, layer: Layer, found: Iterable[Choice]) -> Choice | None:
    """One of `found`, perhaps with another panel or block. None if `knobs` name no such thing."""
    panel, percent = knobs.get("panel"), knobs.get("block_percent", 100)
    if type(panel) is not int or type(percent) is not int or percent not in BLOCK_PERCENTS:
        return None
    for choice in found:
        if panel in (choice.plan.panel, *panel_widths(layer)):
            variant = replace(choice.with_panel(panel), block_percent=percent)
            if variant.knobs == knobs:
                return variant
    return None


def layer_key(layer: Layer) -> str:
    """Equal for layers that differ at most in their values and their epilogues."""
    op, settings = layer.op, layer.settings
    filter_ = f"{'constant ' if layer.has_constant_filter else ''}{op.filter.type}"
    filter_ += " rounded" * may_round(layer)
    values = ((field.name, getattr(settings, field.name)) for field in fields(settings))
    listed = (
        f"{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for name, value in values
    )
    return f"{op.image.type}, {filter_} -> {op.result.type} {' '.join(listed)}"
