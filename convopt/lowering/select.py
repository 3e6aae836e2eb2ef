"""`conv-select-algorithm`: from `conv.convolution` to stage ops."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.passes import ModulePass

from convopt.analysis.calls import ALGORITHM, FLOPS, LAYER, functions_of
from convopt.dialects.conv import ConvolutionOp, StageOp
from convopt.dialects.names import fresh_name, walk
from convopt.errors import Error, remark
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.layer import Layer, Plan, Unfit
from convopt.lowering.fold import fold_constants
from convopt.target import find_target


@dataclass(frozen=True)
class Choice:
    algorithm: str
    plan: Plan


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


def _rewrite(layer: Layer, choice: Choice, name: str) -> None:
    op, block = layer.op, layer.op.parent
    assert block is not None
    result = ALGORITHMS[choice.algorithm].rewrite(layer, choice.plan)
    for stage in layer.stages:
        stage.location = op.location
        if isinstance(stage, StageOp):
            stage.attributes[LAYER] = StringAttr(name)
    layer.stages[-1].attributes[ALGORITHM] = StringAttr(choice.algorithm)
    layer.stages[-1].attributes[FLOPS] = IntegerAttr(layer.geometry.flops, i64)
    block.insert_ops_before(layer.stages, op)
    op.result.replace_all_uses_with(result)
    block.erase_op(op)


@dataclass(frozen=True)
class ConvSelectAlgorithm(ModulePass):
    """Rewrite each convolution into the stages of `algorithm`; `tile` is Winograd's tile size."""

    name = "conv-select-algorithm"

    algorithm: str = "auto"
    tile: int | None = None
    target: str = "host"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self._check_options()
        target = find_target(self.target)
        layers = [Layer(o, target, self.tile) for o in walk(op) if isinstance(o, ConvolutionOp)]
        wanted = ALGORITHMS if self.algorithm == "auto" else [self.algorithm]
        options = [choices(layer, wanted) for layer in layers]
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
        taken = set(functions_of(op))
        taken |= {
            n.data
            for o in walk(op)
            if isinstance(n := o.attributes.get(LAYER), StringAttr)
            and not isinstance(o, ConvolutionOp)
        }
        for layer, (found, reasons) in zip(layers, options):
            if not found:
                found, _ = choices(layer, ALGORITHMS)
                reason = (
                    f"{self.algorithm} cannot compute this convolution: {reasons[self.algorithm]}"
                )
                remark(f"{reason}; using {found[0].algorithm}", layer.op)
            given = layer.op.attributes.get(LAYER)
            name = given.data if isinstance(given, StringAttr) else layer.op.result.name_hint
            taken.add(name := fresh_name(name or "conv", taken))
            # Its input may have been replaced by now.
            _rewrite(Layer(layer.op, target, self.tile), found[0], name)
        for function in functions_of(op).values() if layers else ():
            fold_constants(function.body.blocks[0])

    def _check_options(self) -> None:
        if self.algorithm not in ("auto", *ALGORITHMS):
            known = ", ".join(["auto", *ALGORITHMS])
            raise Error(f"unknown algorithm '{self.algorithm}'; the algorithms are {known}")
        if self.tile is not None and self.algorithm not in ("auto", "winograd"):
            raise Error(f"{self.algorithm} has no tile; only winograd does")
        if self.tile is not None and self.tile < 2:
            raise Error(f"a Winograd tile must have at least 2 outputs, not {self.tile}")
