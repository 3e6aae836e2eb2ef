"""The ways to compute one kernel, and how a tuning record names the kernel and the way."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import zip_longest
from typing import Any

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, SSAValue

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.conv.geometry import Layout
from convopt.dialects.conv.plans import Plan
from convopt.dialects.conv.settings import Settings
from convopt.dialects.types import element_of, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms import ALGORITHMS, BY_NAME_ONLY, MIXING
from convopt.lowering.algorithms.common.algorithm import Algorithm, Tuning
from convopt.lowering.algorithms.common.half_precision import may_round
from convopt.lowering.algorithms.common.layer import Layer, Unfit
from convopt.passes.graph.pad_in_producer import halo_for
from convopt.target.dot_products import dot_products

Knobs = Mapping[str, Any]
"""A choice as JSON data."""

BLOCK_PERCENTS = (25, 50, 100, 200, 400)
_PANEL_VECTORS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Packing:
    """What decides how a layer's weights are packed."""

    variant: Algorithm
    panel: int


@dataclass(frozen=True)
class Choice:
    """Two choices are equal if they give the same kernel, whichever knobs have led there."""

    algorithm: str
    variant: Algorithm
    plan: Plan
    cycles: float = field(compare=False)
    tuning: Tuning = field(compare=False)
    weight_bytes: int = field(compare=False)
    members: tuple[Choice, ...] = ()
    """For each layer of a chain. The other fields are then those of the costliest."""

    @staticmethod
    def of(layer: Layer, algorithm: str, variant: Algorithm, tuning: Tuning) -> Choice:
        estimate = variant.estimate(layer, tuning)
        return Choice(
            algorithm, variant, estimate.plan, estimate.cycles, tuning, estimate.weight_bytes
        )

    @property
    def for_each_layer(self) -> list[Choice]:
        return list(self.members or [self])

    @property
    def knobs(self) -> dict[str, Any]:
        """Without those that are not set, so that a record outlives the addition of a knob."""
        percent = self.tuning.block_percent
        values = {"algorithm": self.algorithm, "panel": self.plan.panel}
        values |= asdict(self.variant)
        values |= {"rows": self.tuning.rows, "block_percent": percent * (percent != 100)}
        return json.loads(json.dumps({key: value for key, value in values.items() if value}))

    @property
    def packing(self) -> Packing:
        return Packing(self.variant, self.plan.panel)

    def __str__(self) -> str:
        return describe_knobs(self.knobs)


def describe_knobs(knobs: Knobs) -> str:
    """Such as `winograd panel=16 tiles=4x4`."""

    def spelt(value: Any) -> str:
        return "x".join(map(str, value)) if isinstance(value, list) else str(value).lower()

    return " ".join(str(v) if k == "algorithm" else f"{k}={spelt(v)}" for k, v in knobs.items())


def choices(layer: Layer, algorithms: Iterable[str]) -> tuple[list[Choice], dict[str, str]]:
    """Every variant of those algorithms, cheapest first, and the reason for each that has none."""
    found: list[Choice] = []
    reasons: dict[str, str] = {}
    for name in algorithms:
        for kind in ALGORITHMS[name]:
            try:
                found += [Choice.of(layer, name, v, Tuning()) for v in kind.variants(layer)]
            except Unfit as reason:
                reasons.setdefault(name, str(reason))
    for choice in found:
        reasons.pop(choice.algorithm, None)
    return sorted(found, key=lambda choice: choice.cycles), reasons


def ruled_out(layer: Layer, why_plain: str) -> dict[str, str]:
    """The algorithms that `auto` may not choose, each with the reason."""
    reasons = dict.fromkeys(MIXING, why_plain) if why_plain else {}
    if not layer.target.rates.spare_adds:
        reasons["paired"] = "the target has no spare adders"
    if not any(dot.element_bytes == 2 for dot in dot_products(layer.target)):
        reasons["int16"] = "the target has no dot product of i16"
    if layer.precision != "fast":
        reasons["int16"] = "it is for precision=fast"
    return reasons | dict.fromkeys(BY_NAME_ONLY, "it mixes channels, so it runs only by name")


def panel_widths(layer: Layer) -> list[int]:
    return sorted({min(vectors * layer.lanes, layer.columns) for vectors in _PANEL_VECTORS})


def tuning_in(knobs: Knobs, panels: Sequence[int]) -> Tuning | None:
    """None if a knob has a value that the tuner does not give it."""
    tuning = Tuning(knobs.get("panel"), knobs.get("rows"), knobs.get("block_percent", 100))
    allowed = panels, (None, *range(1, cost.MAX_ROWS + 1)), BLOCK_PERCENTS
    pairs = zip(vars(tuning).values(), allowed)
    is_known = all(type(value) in (int, type(None)) and value in known for value, known in pairs)
    return tuning if is_known else None


def layer_key(*layers: Layer) -> str:
    """Equal for the layers of kernels that differ at most in their values and their epilogues."""
    return "; ".join(_describe(x, x.settings, x.op.image.type, x.op.result.type) for x in layers)


def first_release_key(layer: Layer) -> str:
    """Release 0.1 gave depthwise layers a halo too, and its records have that in their keys."""
    op, settings = layer.op, layer.settings
    reader, types = op.result.get_user_of_unique_use(), [op.image.type, op.result.type]
    if halo := halo_for(op):
        types[0] = _with_halo(op.image, settings.input_layout, halo)
        settings = replace(settings, pads=(0,) * len(settings.pads))
    if (
        isinstance(reader, ConvolutionOp)
        and reader.image is op.result
        and (halo := halo_for(reader))
    ):
        types[1] = _with_halo(op.result, settings.output_layout, halo)
        settings = replace(settings, output_halo=halo)
    return _describe(layer, settings, *types)


def _with_halo(tensor: SSAValue, layout: Layout, halo: Sequence[int]) -> Attribute:
    margins = dict(zip(layout.spatial, halo))
    sizes = zip_longest(shape_of(tensor), layout.order)
    return TensorType(element_of(tensor), [n + 2 * margins.get(axis, 0) for n, axis in sizes])


def _describe(layer: Layer, settings: Settings, image: Attribute, result: Attribute) -> str:
    filter_ = f"{'constant ' if layer.has_constant_filter else ''}{layer.op.filter.type}"
    filter_ += " rounded" * may_round(layer) + " fast" * (layer.precision == "fast")
    values = ((field.name, getattr(settings, field.name)) for field in fields(settings))
    listed = (
        f"{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for name, value in values
    )
    return f"{image}, {filter_} -> {result} {' '.join(listed)}"
