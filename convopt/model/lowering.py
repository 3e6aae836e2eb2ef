"""Running a model's passes. Those that see one function at a time run on each kernel alone."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function, functions_of
from convopt.dialects.conv import KernelOp, TransformOp
from convopt.dialects.names import walk
from convopt.dialects.nominal import NOMINAL
from convopt.dialects.types import is_float
from convopt.lowering.fold import postponing_folds
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.model.kernels import KernelCompiler, separable_kernels
from convopt.model.runner import as_loops, is_loops
from convopt.model.scan import Scanned, inputs_to_scan
from convopt.pipeline import default_passes, run_passes
from convopt.runtime.native.entry import Loops

# These change a function by what is in it alone, and leave one that only makes calls as it is.
_KERNEL_PASSES = ("auto-schedule", "shorten-sums", "expand-dot", "expand-math")
# These change only the function that calls the kernels, whatever their schedules.
_CALLER_PASSES = ("plan-memory",)
# A pipeline is the default one with these anywhere or nowhere. A pickled model lists its passes.
_OPTIONAL_PASSES = (
    "conv-half-weights",
    "conv-propagate-layout",
    "conv-isolate-transposes",
    "conv-separate-pools",
    "conv-scale-filter",
    "conv-fuse-kernels",
    "raise-to-affine",
)


@dataclass(frozen=True)
class Lowered:
    module: ModuleOp
    scanned: tuple[Scanned, ...]
    kernels: Sequence[FuncOp] = ()
    """Those that are being compiled alone. In the module they keep their plain loops."""

    def finish(self, compiler: KernelCompiler) -> Loops:
        return Loops(self.module, entry_function(self.module), compiler.collect(self.kernels))


def lower(module: ModuleOp, passes: Sequence[ModulePass], compiler: KernelCompiler) -> Lowered:
    """This uses `module` up."""
    verify_each = needs_verifying(passes)
    graph_passes, caller_passes = _split_off(passes, _CALLER_PASSES)
    graph_passes, kernel_passes = _split_off(graph_passes, _KERNEL_PASSES)
    given = set(functions_of(module).values())
    if kernel_passes:
        compiler.expect(module)
    with nullcontext() if verify_each else postponing_folds():  # Other passes may read any bytes.
        scanned = transform(module, graph_passes, verify_each)
    if kernel_passes and is_loops(module) and (kernels := separable_kernels(module)):
        # isl cannot prove bounds that are products of sizes, but the stages' verifier has.
        proved = [k for k in kernels if NOMINAL in k.attributes and k not in given]
        compiler.submit(kernels, kernel_passes, verify_each, () if verify_each else proved)
        run_passes(module, caller_passes, verify_each=verify_each)
        return Lowered(module, scanned, kernels)
    run_passes(module, [*kernel_passes, *caller_passes], verify_each=verify_each)
    return Lowered(as_loops(module), scanned)


def _split_off(
    passes: Sequence[ModulePass], names: Sequence[str]
) -> tuple[Sequence[ModulePass], Sequence[ModulePass]]:
    """The second part is the longest ending that has only our own passes of these names."""
    end = len(passes)
    while end and (last := passes[end - 1]).name in names:
        if not type(last).__module__.startswith("convopt."):
            break
        end -= 1
    return passes[:end], passes[end:]


def needs_verifying(passes: Sequence[ModulePass]) -> bool:
    """Verifying takes about as long as scheduling. The tests verify the default passes."""
    given, default = (
        [p.name for p in listed if p.name not in _OPTIONAL_PASSES]
        for listed in (passes, default_passes())
    )
    return given != default or not all(type(p).__module__.startswith("convopt.") for p in passes)


def transform(
    module: ModuleOp, passes: Sequence[ModulePass], verify_each: bool
) -> tuple[Scanned, ...]:
    """Returns the arguments to scan. An algorithm that was asked for by name takes any input."""
    scanned = ()
    for current in passes:
        chooses = isinstance(current, ConvSelectAlgorithm) and current.algorithm == "auto"
        reaching = inputs_to_scan(module) if chooses else ()
        run_passes(module, [current], verify_each=verify_each)
        if reaching and any(map(_mixes_floats, walk(module))):
            scanned = reaching
    return scanned


def _mixes_floats(op: Operation) -> bool:
    is_scaled = isinstance(op, KernelOp) and any(getattr(plan, "scaled", 0) for plan in op.plans)
    return is_scaled or (isinstance(op, TransformOp) and is_float(op.result))
