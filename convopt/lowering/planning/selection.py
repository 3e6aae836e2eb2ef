"""Deciding how each convolution is computed: by the cost model, by a record, or as asked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp, StringAttr

from convopt.analysis.calls import LAYER, functions_of
from convopt.dialects.conv import ConvolutionOp, KernelOp
from convopt.dialects.names import fresh_name, walk
from convopt.errors import Error, remark
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.common.algorithm import Tuning
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning.choices import (
    Choice,
    Knobs,
    choices,
    describe_knobs,
    layer_key,
    panel_widths,
    ruled_out,
    tuning_in,
)
from convopt.lowering.planning.fusion import fusable_producer, fused_choice, pays_off
from convopt.lowering.planning.records import records_path


@dataclass(frozen=True)
class Decision:
    """How one kernel is to be computed."""

    names: Sequence[str]
    layers: Sequence[Layer]
    """One, or two that are fused."""
    found: Sequence[Choice]
    """The choices that were considered, cheapest first."""
    ruled_out: Mapping[str, str]
    """The algorithms that `auto` may not choose, each with the reason."""
    recorded: Choice | None = None

    @property
    def name(self) -> str:
        return "+".join(self.names)

    @property
    def choice(self) -> Choice:
        return self.recorded or self.found[0]

    def tuned(self, choice: Choice, tuning: Tuning) -> Choice:
        """The same variant, planned and priced with other knobs."""
        if len(self.layers) > 1:
            return fused_choice(self.layers[0], self.layers[1], tuning)
        return Choice.of(self.layers[0], choice.algorithm, choice.variant, tuning)


def given_name(op: ConvolutionOp) -> str:
    given = op.attributes.get(LAYER)
    return (given.data if isinstance(given, StringAttr) else op.result.name_hint) or "conv"


def layer_names(module: ModuleOp) -> dict[ConvolutionOp, str]:
    """A name of its own for each convolution."""
    taken, names = set(functions_of(module)), {}
    taken |= {op.layer.data for op in walk(module) if isinstance(op, KernelOp)}
    for op in walk(module):
        if isinstance(op, ConvolutionOp):
            taken.add(names.setdefault(op, fresh_name(given_name(op), taken)))
    return names


def decide(
    layers: Mapping[str, Layer],
    algorithm: str,
    why_plain: Mapping[ConvolutionOp, str],
    records: Mapping[str, Knobs],
) -> list[Decision]:
    """`why_plain` has the layers that need plain sums. `records` are by `layer_key`."""
    asked = layers if algorithm != "auto" else {}
    named = {name: choices(layer, [algorithm]) for name, layer in asked.items()}
    refusals = {
        name: f"{algorithm} cannot compute this convolution: {reasons[algorithm]}"
        for name, (found, reasons) in named.items()
        if not found
    }
    if refusals and len(refusals) == len(layers):
        name, first = next(iter(layers.items()))
        fitting = sorted({choice.algorithm for choice in choices(first, ALGORITHMS)[0]})
        raise Error(refusals[name], first.op, [f"{', '.join(fitting)} or auto can"])
    decisions: list[Decision] = []
    for name, layer in layers.items():
        excluded = ruled_out(layer, why_plain.get(layer.op, ""))
        found = named[name][0] if named else []
        found = found or choices(layer, (a for a in ALGORITHMS if a not in excluded))[0]
        if name in refusals:
            remark(f"{refusals[name]}; using {found[0].algorithm}", layer.op)
        decisions.append(_with_record(Decision([name], [layer], found, excluded), records))
    return decisions if named else _fuse(decisions, records)


def _fuse(decisions: Sequence[Decision], records: Mapping[str, Knobs]) -> list[Decision]:
    by_op = {decision.layers[0].op: decision for decision in decisions}
    for second in decisions:
        producer = fusable_producer(second.layers[0])
        if producer is None or (first := by_op[producer]).recorded or second.recorded:
            continue
        layers = first.layers[0], second.layers[0]
        together = fused_choice(*layers, Tuning())
        if pays_off(*layers, together.cycles, first.choice.cycles + second.choice.cycles):
            del by_op[producer]
            pair = Decision([*first.names, *second.names], layers, [together], second.ruled_out)
            by_op[layers[1].op] = _with_record(pair, records)
    return list(by_op.values())


def _with_record(decision: Decision, records: Mapping[str, Knobs]) -> Decision:
    """A record holds for all layers of one shape, some of which may need plain sums."""
    knobs = records.get(layer_key(*decision.layers)) if records else None
    if knobs is None or str(knobs.get("algorithm")) in decision.ruled_out:
        return decision
    for choice in decision.found:
        panels = [choice.knobs["panel"], *panel_widths(decision.layers[0])]
        tuning = tuning_in(knobs, panels)
        if tuning and (tuned := decision.tuned(choice, tuning)).knobs == knobs:
            return replace(decision, recorded=tuned)
    remark(
        f"skipping the tuning record {describe_knobs(knobs)!r} in {records_path()}: "
        f"this convolution has no such plan; using {decision.choice.algorithm}",
        decision.layers[-1].op,
    )
    return decision
