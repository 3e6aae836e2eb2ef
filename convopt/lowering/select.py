"""`conv-select-algorithm`: from `conv.convolution` to stage ops."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.passes import ModulePass

from convopt.analysis.calls import (
    ALGORITHM,
    BLOCK_PERCENT,
    FLOPS,
    LAYER,
    LONGEST_SUM,
    THREADS,
    functions_of,
)
from convopt.dialects.conv import ConvolutionOp, StageOp
from convopt.dialects.names import fresh_name, walk
from convopt.dialects.types import is_float
from convopt.errors import Error, remark
from convopt.ir.editing import block_of
from convopt.lowering.accuracy.plain_sums import layers_needing_plain_sums
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.layer import Layer
from convopt.lowering.choices import (
    Choice,
    Knobs,
    choice_with,
    choices,
    describe_knobs,
    layer_key,
    ruled_out,
)
from convopt.lowering.fold import fold_constants
from convopt.lowering.gradients import ConvExpandGradients
from convopt.lowering.pairing import direct_across_channels, feeder_of, pays_off
from convopt.lowering.records import recorded_choices, records_path
from convopt.runtime.native.threads import choose_threads
from convopt.target import find_target


@dataclass(frozen=True)
class Decision:
    """How one convolution is to be computed."""

    name: str
    layer: Layer
    found: Sequence[Choice]
    """The plans that were considered, cheapest first."""
    ruled_out: Mapping[str, str]
    """The algorithms that `auto` may not choose, each with the reason."""
    choice: Choice
    is_recorded: bool
    """Whether a tuning record made the choice."""
    partner: Layer | None = None
    """The layer before or after it that runs in the same kernel, and has the same name."""


def given_name(op: ConvolutionOp) -> str:
    given = op.attributes.get(LAYER)
    return (given.data if isinstance(given, StringAttr) else op.result.name_hint) or "conv"


def layer_names(module: ModuleOp) -> dict[ConvolutionOp, str]:
    """A name of its own for each convolution."""
    taken, names = set(functions_of(module)), {}
    labels = (op.attributes.get(LAYER) for op in walk(module) if not isinstance(op, ConvolutionOp))
    taken |= {label.data for label in labels if isinstance(label, StringAttr)}
    for op in walk(module):
        if isinstance(op, ConvolutionOp):
            taken.add(names.setdefault(op, fresh_name(given_name(op), taken)))
    return names


def _pair_up(decisions: Sequence[Decision]) -> list[Decision]:
    by_op = {decision.layer.op: decision for decision in decisions}
    for second in decisions:
        if (feeder := feeder_of(second.layer)) is None:
            continue
        first = by_op[feeder]
        if first.is_recorded or second.is_recorded:
            continue
        apart = first.choice.plan.cycles + second.choice.plan.cycles
        producing, consuming = (direct_across_channels(own.found) for own in (first, second))
        if pays_off(first.layer, second.layer, producing.plan, consuming.plan, apart):
            name = f"{first.name}+{second.name}"
            consuming = consuming.with_panel(min(producing.plan.panel, second.layer.columns))
            for own, other, choice in ((first, second, producing), (second, first, consuming)):
                by_op[own.layer.op] = replace(own, name=name, choice=choice, partner=other.layer)
    return list(by_op.values())


def _rewrite(decision: Decision) -> None:
    # Its input may have been replaced by now.
    layer = Layer.of(decision.layer.op, decision.layer.target, decision.layer.tile)
    op, block, choice, name = layer.op, layer.op.parent, decision.choice, decision.name
    assert block is not None
    result = ALGORITHMS[choice.algorithm].rewrite(layer, choice.plan)
    for stage in layer.stages:
        stage.location = op.location
        if isinstance(stage, StageOp):
            stage.attributes[LAYER] = StringAttr(name)
    if decision.partner is None or layer.is_depthwise:
        flops = sum(part.geometry.flops for part in (layer, decision.partner) if part)
        layer.stages[-1].attributes[ALGORITHM] = StringAttr(choice.algorithm)
        layer.stages[-1].attributes[FLOPS] = IntegerAttr(flops, i64)
        if layer.target.threads > 1:
            layer.stages[-1].attributes[THREADS] = IntegerAttr(layer.target.threads, i64)
    if choice.block_percent != 100:
        layer.stages[-1].attributes[BLOCK_PERCENT] = IntegerAttr(choice.block_percent, i64)
    if choice.plan.longest_sum:
        layer.stages[-1].attributes[LONGEST_SUM] = IntegerAttr(choice.plan.longest_sum, i64)
    block.insert_ops_before(layer.stages, op)
    op.result.replace_all_uses_with(result)
    block.erase_op(op)


def _recorded(
    layer: Layer, found: Sequence[Choice], records: Mapping[str, Knobs], excluded: Container[str]
) -> Choice | None:
    """A record holds for all layers of one shape, some of which may need plain sums."""
    knobs = records.get(layer_key(layer)) if records else None
    if knobs is None or str(knobs.get("algorithm")) in excluded:
        return None
    if (choice := choice_with(knobs, layer, found)) is None:
        remark(
            f"skipping the tuning record {describe_knobs(knobs)!r} in {records_path()}: "
            f"this convolution has no such plan; using {found[0].algorithm}",
            layer.op,
        )
    return choice


@dataclass(frozen=True)
class ConvSelectAlgorithm(ModulePass):
    """Rewrite each convolution into the stages of `algorithm`; `tile` is Winograd's tile size.

    The estimates are for one thread, or for `threads`. With `tuned`, follow the records that
    `convopt tune` made; `threads` is then the number of CPUs unless it is given. With
    `plain`, `auto` chooses only among the algorithms that add the products as they are.
    """

    name = "conv-select-algorithm"

    algorithm: str = "auto"
    tile: int | None = None
    target: str = "host"
    tuned: bool = False
    threads: int | None = None
    plain: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ConvExpandGradients().apply(ctx, op)
        decisions = self.decide(op)
        for decision in decisions:
            _rewrite(decision)
        for function in functions_of(op).values() if decisions else ():
            fold_constants(function.body.blocks[0])

    def records(self) -> Mapping[str, Knobs]:
        return recorded_choices(choose_threads(self.threads)) if self.tuned else {}

    def pinned(self) -> "PinnedSelection":
        """With the records read now, so that the pass's fields tell all that it will do."""
        self._check_options()
        options = self.algorithm, self.tile, self.target
        threads, records = self._thread_count(), self.records()
        return PinnedSelection(*options, threads=threads, plain=self.plain, choices=records)

    def _thread_count(self) -> int:
        return 1 if self.threads is None and not self.tuned else choose_threads(self.threads)

    def decide(self, op: ModuleOp) -> list[Decision]:
        """What `apply` would do. This changes nothing."""
        self._check_options()
        target = find_target(self.target)
        target = replace(target, threads=min(self._thread_count(), target.cores))
        layers = [Layer.of(o, target, self.tile) for o in walk(op) if isinstance(o, ConvolutionOp)]
        why_plain = self._reasons_for_plain_sums(layers)
        excluded = {layer: ruled_out(why_plain.get(layer.op, "")) for layer in layers}
        allowed = {layer: [a for a in ALGORITHMS if a not in excluded[layer]] for layer in layers}
        named = [self.algorithm] * (self.algorithm != "auto")
        options = [choices(layer, named or allowed[layer]) for layer in layers]
        if not layers and self.algorithm != "auto":
            raise Error(f"there is no conv.convolution for {self.algorithm} to compute", op)
        if layers and not any(found for found, _ in options):
            reason = options[0][1][self.algorithm]
            fitting = dict.fromkeys(c.algorithm for c in choices(layers[0], ALGORITHMS)[0])
            raise Error(
                f"{self.algorithm} cannot compute this convolution: {reason}",
                layers[0].op,
                [f"{', '.join(sorted(fitting))} or auto can"],
            )
        records, names, decisions = self.records(), layer_names(op), []
        for layer, (found, reasons) in zip(layers, options):
            if not found:
                found, _ = choices(layer, allowed[layer])
                reason = (
                    f"{self.algorithm} cannot compute this convolution: {reasons[self.algorithm]}"
                )
                remark(f"{reason}; using {found[0].algorithm}", layer.op)
            recorded = _recorded(layer, found, records, excluded[layer])
            name, choice = names[layer.op], recorded or found[0]
            decisions.append(Decision(name, layer, found, excluded[layer], choice, bool(recorded)))
        return _pair_up(decisions) if self.algorithm == "auto" else decisions

    def _reasons_for_plain_sums(self, layers: Sequence[Layer]) -> dict[ConvolutionOp, str]:
        if self.plain:
            floats = (layer.op for layer in layers if is_float(layer.op.accumulator))
            return dict.fromkeys(floats, "plain sums were asked for")
        blocks = dict.fromkeys(block_of(layer.op) for layer in layers)
        return {op: why for b in blocks for op, why in layers_needing_plain_sums(b).items()}

    def _check_options(self) -> None:
        if self.algorithm not in ("auto", *ALGORITHMS):
            known = ", ".join(["auto", *ALGORITHMS])
            raise Error(f"unknown algorithm '{self.algorithm}'; the algorithms are {known}")
        if self.tile is not None and self.algorithm not in ("auto", "winograd"):
            raise Error(f"{self.algorithm} has no tile; only winograd does")
        if self.tile is not None and self.tile < 2:
            raise Error(f"a Winograd tile must have at least 2 outputs, not {self.tile}")
        if self.tuned and (self.algorithm, self.tile, self.target) != ("auto", None, "host"):
            raise Error("tuning records are for the algorithm auto on the host, with no tile given")


@dataclass(frozen=True)
class PinnedSelection(ConvSelectAlgorithm):
    """The same pass with its records at hand, by layer key."""

    choices: Mapping[str, Knobs] = field(default_factory=dict)

    def records(self) -> Mapping[str, Knobs]:
        return self.choices
