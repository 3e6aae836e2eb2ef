"""`conv-select-algorithm`: from `conv.convolution` to `conv.kernel`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import CONVOLUTIONS, functions_of
from convopt.dialects.conv import ConvolutionOp, StageOp
from convopt.dialects.size_attributes import symbols_of
from convopt.dialects.types import is_float, shape_of
from convopt.errors import Error
from convopt.ir import editing
from convopt.ir.editing import block_of
from convopt.ir.fixing_sizes import fix_sizes
from convopt.lowering.accuracy.plain_sums import layers_needing_plain_sums
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.algorithms.common.stages import Stages
from convopt.lowering.attention.fusing import fuse_attention
from convopt.lowering.fold import fold_constants
from convopt.lowering.gradients import ConvExpandGradients
from convopt.lowering.labels import describe_convolution
from convopt.lowering.outlining import outline
from convopt.lowering.planning.choices import Choice, Knobs, Packing
from convopt.lowering.planning.records import recorded_choices
from convopt.lowering.planning.selection import Decision, decide, layer_names
from convopt.runtime.native.thread_settings import choose_threads
from convopt.sizes import is_symbolic
from convopt.target import find_target


def _has_symbols(module: ModuleOp) -> bool:
    return any(map(symbols_of, functions_of(module).values()))


def _has_fixed_lines(op: ConvolutionOp) -> bool:
    """A chain's bands and rings are whole lines, so only the batch may be symbolic."""
    return not is_symbolic(*(axis.size for axis in op.geometry.axes))


def _emit_stages(layer: Layer, choice: Choice) -> tuple[Stages, SSAValue]:
    # Its input may have been replaced by now.
    stages = Stages(replace(layer, image=layer.op.image, filter=layer.op.filter))
    try:
        result = choice.variant.rewrite(stages, choice.plan)
        for stage in stages.ops if is_symbolic(*shape_of(layer.image)) else ():
            stage.verify_()
    except Error:
        for stage in reversed(stages.ops):
            stage.drop_all_references()
        raise
    return stages, result


def _rewrite(layer: Layer, choices: Sequence[Choice]) -> tuple[Choice, list[StageOp]]:
    """With the first of the choices that can take the layer's symbolic sizes, if it has any."""
    op, (choice, *others) = layer.op, choices
    try:
        stages, result = _emit_stages(layer, choice)
    except Error:
        if not others:
            raise
        return _rewrite(layer, others)
    for stage in stages.ops:
        stage.location = op.location
    editing.insert_before(op, *stages.ops)
    editing.replace(op, [result])
    return choice, [stage for stage in stages.ops if isinstance(stage, StageOp)]


@dataclass(frozen=True)
class ConvSelectAlgorithm(ModulePass):
    """Rewrite each convolution into a kernel, with the stages of `algorithm` and a plan.

    `tile` is Winograd's tile size. The estimates are for one thread, or for `threads`. With
    `tuned`, follow the records that `convopt tune` made; `threads` is then the number of CPUs
    unless it is given. With `plain`, `auto` chooses only among the algorithms that add the products
    as they are. With `precision=fast`, it may also choose `int16`.
    """

    name = "conv-select-algorithm"

    algorithm: str = "auto"
    tile: int | None = None
    target: str = "host"
    tuned: bool = False
    threads: int | None = None
    plain: bool = False
    precision: str = "full"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ConvExpandGradients().apply(ctx, op)
        parts = (
            self._rewrite_for_any_size(op)
            if _has_symbols(op)
            else [
                (name, layer, *_rewrite(layer, [choice]))
                for d in self.decide(op)
                for name, layer, choice in zip(d.names, d.layers, d.choice.for_each_layer)
            ]
        )
        self._note({name: choice.packing for name, _, choice, _ in parts})
        # What reads only constants, as the packing of weights does, runs now and in no kernel.
        for block in dict.fromkeys(block_of(stages[-1]) for *_, stages in parts):
            fold_constants(block)
        for name, layer, choice, stages in parts:
            remaining = [stage for stage in stages if stage.parent is not None]
            kernel = outline(remaining, name, choice.algorithm, layer.geometry.flops, [choice.plan])
            kernel.attributes[CONVOLUTIONS] = StringAttr(describe_convolution(layer.geometry))
        for function in functions_of(op).values():
            fuse_attention(function.body.blocks[0], find_target(self.target))

    def _rewrite_for_any_size(self, op: ModuleOp) -> list[tuple[str, Layer, Choice, list[StageOp]]]:
        """The decisions are those for a copy that has the nominal sizes."""
        ops, parts = {name: o for o, name in layer_names(op).items()}, []
        for decision in self.decide(op):
            for name, like, choice in zip(
                decision.names, decision.layers, decision.choice.for_each_layer
            ):
                layer = Layer.of(ops[name], like.target, self.tile, self.precision)
                layer = replace(layer, repeated_kernels=like.repeated_kernels, balance=like.balance)
                others = [] if decision.chain else decision.found
                parts.append((name, like, *_rewrite(layer, [choice, *others])))
        return parts

    def records(self) -> Mapping[str, Knobs]:
        return recorded_choices(choose_threads(self.threads)) if self.tuned else {}

    def _earlier_packings(self) -> Mapping[str, Packing]:
        return {}

    def _note(self, packings: Mapping[str, Packing]) -> None:
        pass

    def pinned(self) -> "PinnedSelection":
        """With the records read now, so that the pass's fields tell all that it will do."""
        self._check_options()
        options = self.algorithm, self.tile, self.target, False, self._thread_count()
        return PinnedSelection(*options, self.plain, self.precision, self.records())

    def _thread_count(self) -> int:
        return 1 if self.threads is None and not self.tuned else choose_threads(self.threads)

    def decide(self, op: ModuleOp) -> list[Decision]:
        """What `apply` would do. This changes nothing."""
        self._check_options()
        unchained = {name for o, name in layer_names(op).items() if not _has_fixed_lines(o)}
        if _has_symbols(op):
            fix_sizes(op := op.clone(), lambda symbol: symbol.nominal)
        target = find_target(self.target)
        target = replace(target, threads=min(self._thread_count(), target.cores))
        layers = {
            name: Layer.of(o, target, self.tile, self.precision)
            for o, name in layer_names(op).items()
        }
        if not layers and self.algorithm != "auto":
            raise Error(f"there is no conv.convolution for {self.algorithm} to compute", op)
        why_plain = self._reasons_for_plain_sums(list(layers.values()))
        return decide(
            layers, self.algorithm, why_plain, self.records(), unchained, self._earlier_packings()
        )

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
        if self.precision not in ("full", "fast"):
            raise Error(f"the precision must be full or fast, not '{self.precision}'")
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
    earlier: Mapping[str, Packing] = field(default_factory=dict)
    """How another version of the model has packed each layer."""
    packings: dict[str, Packing] = field(default_factory=dict, repr=False, compare=False)
    """Gets how this one does."""

    def _earlier_packings(self) -> Mapping[str, Packing]:
        return self.earlier

    def _note(self, packings: Mapping[str, Packing]) -> None:
        self.packings.update(packings)

    def records(self) -> Mapping[str, Knobs]:
        return self.choices

    def pinned(self) -> "PinnedSelection":
        return self
