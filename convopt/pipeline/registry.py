"""The passes by name, and those of the default pipeline in their order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from convopt.errors import Error
from convopt.pipeline.plugins import NO_PLUGINS, Plugins
from convopt.pipeline.running import run_passes

# Each is imported when it is first asked for: some need NumPy or isl, which are slow to load.
OWN_PASSES = {
    "convopt-pipeline": "pipeline.registry:ConvoptPipeline",
    "convert-linalg-to-conv": "frontend.linalg:ConvertLinalgToConv",
    "raise-to-affine": "frontend.loops:RaiseToAffine",
    "conv-expand-gradients": "lowering.gradients:ConvExpandGradients",
    "conv-fold-padding": "passes.graph.fold_padding:ConvFoldPadding",
    "conv-fold-batch-norm": "passes.graph.fold_batch_norm:ConvFoldBatchNorm",
    "conv-fuse-epilogue": "passes.graph.fuse_epilogue:ConvFuseEpilogue",
    "conv-propagate-layout": "passes.graph.layout:ConvPropagateLayout",
    "conv-isolate-transposes": "passes.graph.isolate_transposes:ConvIsolateTransposes",
    "conv-separate-pools": "passes.graph.separate_pools:ConvSeparatePools",
    "conv-pad-in-producer": "passes.graph.pad_in_producer:ConvPadInProducer",
    "conv-scale-filter": "passes.graph.scale_filter:ConvScaleFilter",
    "conv-half-weights": "lowering.half_weights:ConvHalfWeights",
    "conv-select-algorithm": "lowering.select:ConvSelectAlgorithm",
    "conv-fuse-kernels": "lowering.fuse_kernels:ConvFuseKernels",
    "convert-conv-to-affine": "lowering.to_affine:ConvertConvToAffine",
    "auto-schedule": "lowering.auto_schedule:AutoSchedule",
    "shorten-sums": "lowering.shorten_sums:ShortenSums",
    "expand-dot": "passes.expand_dot:ExpandDot",
    "expand-math": "passes.expand_math:ExpandMath",
    "plan-memory": "passes.plan_memory:PlanMemory",
    "loop-coalesce": "passes.loops.coalesce:LoopCoalesce",
    "loop-fission": "passes.loops.fission:LoopFission",
    "loop-flatten": "passes.loops.flatten:LoopFlatten",
    "loop-fuse": "passes.loops.fuse:LoopFuse",
    "loop-fuse-at": "passes.loops.fuse_at:LoopFuseAt",
    "loop-hoist": "passes.loops.hoist:LoopHoist",
    "loop-parallelize": "passes.loops.parallelize:LoopParallelize",
    "loop-peel": "passes.loops.peel:LoopPeel",
    "loop-reorder": "passes.loops.reorder:LoopReorder",
    "loop-shift": "passes.loops.shift:LoopShift",
    "loop-slide": "passes.loops.slide:LoopSlide",
    "loop-split": "passes.loops.split:LoopSplit",
    "loop-tile": "passes.loops.tile:LoopTile",
    "loop-transpose": "passes.loops.transpose:LoopTranspose",
    "loop-unroll": "passes.loops.unroll:LoopUnroll",
    "loop-unroll-jam": "passes.loops.unroll_jam:LoopUnrollJam",
    "loop-vectorize": "passes.loops.vectorize:LoopVectorize",
    "merge-loads": "passes.loops.merge_loads:MergeLoads",
    "pad-buffer": "passes.loops.pad_buffer:PadBuffer",
    "prefetch": "passes.loops.prefetch:Prefetch",
    "prefetch-next": "passes.loops.prefetch_stream:PrefetchNext",
    "prefetch-sweep": "passes.loops.prefetch_stream:PrefetchSweep",
    "stage-buffer": "passes.loops.stage:StageBuffer",
    "start-sum": "passes.loops.start_sum:StartSum",
    "tensorize": "passes.loops.tensorize:Tensorize",
}

# Passes of xDSL that are not offered, with the reason.
WITHHELD_PASSES = {
    "lower-affine": "xDSL's version gets mod and floordiv of negative numbers wrong; "
    "convopt executes affine ops as they are, and mlir-opt can lower them",
}


@dataclass(frozen=True)
class ConvoptPipeline(ModulePass):
    """The whole default pipeline, from linalg or conv ops to scheduled loops."""

    name = "convopt-pipeline"

    algorithm: str = "auto"
    target: str = "host"
    precision: str = "full"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        run_passes(op, self.passes(), ctx, verify_each=False)

    def passes(self) -> list[ModulePass]:
        return default_passes(self.algorithm, self.target, self.precision)


def default_passes(
    algorithm: str = "auto", target: str = "host", precision: str = "full"
) -> list[ModulePass]:
    options: dict[str, dict[str, Any]] = {
        "convert-linalg-to-conv": {},
        "raise-to-affine": {},
        "conv-expand-gradients": {},
        "conv-propagate-layout": {},
        "conv-fold-padding": {},
        "conv-fold-batch-norm": {},
        "conv-fuse-epilogue": {},
        "conv-isolate-transposes": {},
        "conv-separate-pools": {},
        "conv-pad-in-producer": {},
        "conv-scale-filter": {},
        "conv-select-algorithm": {"algorithm": algorithm, "target": target, "precision": precision},
        "conv-fuse-kernels": {},
        "convert-conv-to-affine": {},
        "auto-schedule": {"target": target},
        "expand-math": {},
        "plan-memory": {},
    }
    return [find_pass(name)(**values) for name, values in options.items()]


def pass_names(plugins: Plugins = NO_PLUGINS) -> list[str]:
    """Those of the plug-ins, then convopt's, then xDSL's."""
    names = dict.fromkeys([*plugins, *OWN_PASSES, *get_all_passes()])
    return [name for name in names if name in plugins or name not in WITHHELD_PASSES]


def find_pass(name: str, plugins: Plugins = NO_PLUGINS) -> type[ModulePass]:
    if name in plugins:
        return plugins[name]
    if name in OWN_PASSES:
        module, _, class_name = OWN_PASSES[name].partition(":")
        return getattr(import_module(f"convopt.{module}"), class_name)
    if name in WITHHELD_PASSES:
        raise Error(f"the pass '{name}' is not offered: {WITHHELD_PASSES[name]}")
    if load := get_all_passes().get(name):
        return load()
    raise Error(
        f"unknown pass '{name}'{suggestion(name, pass_names(plugins))}",
        notes=["convopt-opt --list-passes lists the passes, and --load-pass-plugin adds your own"],
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a `word` that may be misspelt."""
    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word, [*known], 1))
