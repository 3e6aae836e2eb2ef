"""Deciding how each convolution is computed: by the cost model, by a record, or as asked."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import inf

from xdsl.dialects.builtin import ModuleOp, StringAttr

from convopt.analysis.calls import LAYER, functions_of
from convopt.dialects.conv import ConvolutionOp, KernelOp
from convopt.dialects.names import fresh_name, walk
from convopt.errors import Error, remark
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.common.algorithm import Tuning
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning import chains
from convopt.lowering.planning.choices import (
    Choice,
    Knobs,
    Packing,
    choices,
    describe_knobs,
    first_release_key,
    layer_key,
    panel_widths,
    ruled_out,
    tuning_in,
)
from convopt.lowering.planning.records import records_path

_PRICE_OF_SHARING = (
    1.2  # A layer may take this many times the cycles to save a copy of its weights.
)


@dataclass(frozen=True)
class Decision:
    """How one kernel is to be computed."""

    names: Sequence[str]
    layers: Sequence[Layer]
    """One, or those of a chain."""
    found: Sequence[Choice]
    """The choices that were considered, cheapest first."""
    ruled_out: Mapping[str, str]
    """The algorithms that `auto` may not choose, each with the reason."""
    recorded: Choice | None = None
    chain: chains.Chain | None = None

    @property
    def name(self) -> str:
        return "+".join(self.names)

    @property
    def choice(self) -> Choice:
        return self.recorded or self.found[0]

    @property
    def main(self) -> Layer:
        """The layer that `choice` names the algorithm and the register tile of."""
        return self.layers[self.chain.costliest if self.chain else 0]

    def tuned(self, choice: Choice, tuning: Tuning) -> Choice:
        """The same variant, planned and priced with other knobs."""
        if self.chain:
            return self.chain.plan(tuning) or choice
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
    unchained: Collection[str] = (),
    packings: Mapping[str, Packing] = {},
) -> list[Decision]:
    """`why_plain` has the layers that need plain sums. `records` are by `layer_key`.

    `packings` has, by their names, how another version of the model has packed the layers.
    """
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
        decision = _with_record(Decision([name], [layer], found, excluded), records)
        decisions.append(_packed_as(decision, packings.get(name)))
    return decisions if named else _in_chains(decisions, records, unchained)


def _packed_as(decision: Decision, packing: Packing | None) -> Decision:
    """The versions can then share the weights, which is worth a few cycles."""
    if packing is None or decision.recorded or decision.choice.packing == packing:
        return decision
    for choice in (choice for choice in decision.found if choice.variant == packing.variant):
        if packing.panel in (choice.plan.panel, *panel_widths(decision.main)):
            alike = decision.tuned(choice, Tuning(packing.panel))
            if alike.cycles <= _PRICE_OF_SHARING * decision.choice.cycles:
                return replace(decision, recorded=alike)
    return decision


def _in_chains(
    decisions: Sequence[Decision], records: Mapping[str, Knobs], unchained: Collection[str]
) -> list[Decision]:
    """Cut each run of layers that could be chained into the chains that save the most cycles."""
    runs: dict[ConvolutionOp | None, list[Decision]] = {}  # By their last layer.
    found = [decision for decision in decisions if decision.name in unchained]
    for decision in (decision for decision in decisions if decision.name not in unchained):
        (layer,), before = decision.layers, runs.get(chains.follows(decision.layers[0]))
        is_linked = before and chains.passes_lines(before[-1].layers[0])
        runs[layer.op] = [*(runs.pop(chains.follows(layer)) if is_linked else ()), decision]
    found += [each for run in runs.values() for each in _cut(run, records)]
    order = {decision.names[0]: n for n, decision in enumerate(decisions)}
    return sorted(found, key=lambda decision: order[decision.names[-1]])


def _cut(run: Sequence[Decision], records: Mapping[str, Knobs]) -> list[Decision]:
    best: list[tuple[float, list[Decision]]] = [(0, [])]  # For each count of leading layers.
    for end in range(1, len(run) + 1):
        options = [(best[-1][0], [*best[-1][1], run[end - 1]])]
        for start in range(max(end - chains.MAX_LAYERS, 0), end):
            if found := _chained(run[start:end], records):
                options.append((best[start][0] + found[0], [*best[start][1], found[1]]))
        best.append(max(options, key=lambda option: option[0]))
    return best[-1][1]


def _chained(
    members: Sequence[Decision], records: Mapping[str, Knobs]
) -> tuple[float, Decision] | None:
    """The cycles that it saves to run these layers in one kernel, and that kernel."""
    layers, alone = [member.layers[0] for member in members], list[Choice]()
    for layer, member in zip(layers, members):
        allowed = [member.recorded] if member.recorded else member.found
        is_first = member is members[0]
        alone += islice((own for own in allowed if chains.can_join(layer, own, is_first)), 1)
    chain = chains.Chain(layers, alone, chains.pool_after(layers[-1]))
    is_recorded = len(layers) > 1 and bool(records) and layer_key(*layers) in records
    apart = sum(member.choice.cycles for member in members)
    gain = chain.saving - chains.LEAST_GAIN * apart
    is_wanted = len(alone) == len(layers) and (gain > 0 or is_recorded)
    if not is_wanted or not (together := chain.plan(Tuning())):
        return None
    saved = apart + gain - together.cycles
    if len(members) == 1:  # Only a pool has joined it, and it is still tuned on its own.
        (member,), together = members, replace(together, tuning=alone[0].tuning)
        found = member.found if member.recorded else [together, *member.found]
        return saved, replace(member, found=found, recorded=member.recorded and together)
    names, excluded = [m.names[0] for m in members], members[chain.costliest].ruled_out
    decision = _with_record(Decision(names, layers, [together], excluded, chain=chain), records)
    return inf if is_recorded else saved, decision


def _with_record(decision: Decision, records: Mapping[str, Knobs]) -> Decision:
    """A record holds for all layers of one shape, some of which may need plain sums."""
    knobs = records.get(layer_key(*decision.layers)) if records else None
    if knobs is None and records and not decision.chain:
        knobs = records.get(first_release_key(decision.main))
    if knobs is None or str(knobs.get("algorithm")) in decision.ruled_out:
        return decision
    for choice in decision.found:
        panels = [choice.knobs["panel"], *panel_widths(decision.main)]
        tuning = tuning_in(knobs, panels)
        if tuning and (tuned := decision.tuned(choice, tuning)).knobs == knobs:
            return replace(decision, recorded=tuned)
    remark(
        f"skipping the tuning record {describe_knobs(knobs)!r} in {records_path()}: "
        f"this convolution has no such plan; using {decision.choice.algorithm}",
        decision.layers[-1].op,
    )
    return decision
