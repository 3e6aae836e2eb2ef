"""From a module to a runner: the passes, the back end, and the cache."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from convopt.analysis.polyhedra import forget_answers
from convopt.dialects.conv import TransformOp
from convopt.dialects.names import walk
from convopt.dialects.types import is_float
from convopt.errors import Diagnostic, Error, handling_remarks, remark
from convopt.lowering.half_weights import ConvHalfWeights
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.model import cache
from convopt.model.runner import InterpretedRunner, NativeRunner, Runner, as_loops, compile_natively
from convopt.model.scan import Scanned, inputs_to_scan
from convopt.pipeline import NO_PLUGINS, Plugins, default_passes, parse_pipeline, run_passes
from convopt.runtime.native.threads import choose_threads
from convopt.target import find_target, runnable_target

_BACKENDS = ("native", "numpy")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_YOUNG_COLLECTIONS = 1000  # Before their survivors, which are mostly live IR, are searched again.


def choose_passes(
    algorithm: str,
    pipeline: str | None,
    plugins: Plugins = NO_PLUGINS,
    threads: int | None = None,
    target: str = "host",
    half_weights: bool | Sequence[str] = False,
) -> list[ModulePass]:
    """Left to itself, the compiler follows the tuning records for that many threads."""
    halving = _halving(half_weights)
    if pipeline is None:
        passes = default_passes(algorithm, target)
        at = next(n for n, p in enumerate(passes) if isinstance(p, ConvSelectAlgorithm))
        if algorithm == "auto":
            passes[at] = replace(passes[at], tuned=target == "host", threads=threads)
        return [*passes[:at], *halving, *passes[at:]]
    if algorithm != "auto":
        raise Error(
            "give an algorithm or a pipeline, not both; a pipeline can have "
            f"conv-select-algorithm{{algorithm={algorithm}}}"
        )
    if halving:
        raise Error(
            "give half weights or a pipeline, not both; a pipeline can have conv-half-weights"
        )
    return parse_pipeline(pipeline, plugins)


def _halving(layers: object) -> list[ModulePass]:
    if isinstance(layers, bool):
        return [ConvHalfWeights()] if layers else []
    if not isinstance(layers, list | tuple | set) or not all(isinstance(n, str) for n in layers):
        raise Error(f"half_weights must be True, False or a list of layer names, not {layers!r}")
    return [ConvHalfWeights(tuple(sorted(layers)))] if layers else []


@dataclass(frozen=True)
class Builder:
    passes: Sequence[ModulePass]
    backend: str = "native"
    threads: int | None = None
    use_cache: bool = True
    target: str = "host"
    """What the machine code is for."""

    def __post_init__(self) -> None:
        if self.backend not in _BACKENDS:
            known = " and ".join(_BACKENDS)
            raise Error(f"unknown back end '{self.backend}'; the back ends are {known}")
        choose_threads(self.threads)
        find_target(self.target)

    def pinned_passes(self) -> list[ModulePass]:
        """The records are read once, so the cache's key and the code cannot disagree on them."""
        return [
            p.pinned() if isinstance(p, ConvSelectAlgorithm) and p.tuned else p for p in self.passes
        ]

    def with_plain_sums(self) -> "Builder":
        passes = [
            replace(p, plain=True) if isinstance(p, ConvSelectAlgorithm) else p for p in self.passes
        ]
        return replace(self, passes=passes)

    def lower(self, module: ModuleOp) -> tuple[ModuleOp, tuple[Scanned, ...]]:
        """The loops that `build` would turn into machine code, and the arguments to scan first.

        This uses `module` up.
        """
        with collecting_rarely():
            scanned = _transform(module, self.pinned_passes())
            return as_loops(module), scanned

    def build(self, module: ModuleOp) -> Runner:
        """This uses `module` up."""
        if self.backend == "native":
            return self.build_natively(module)
        return InterpretedRunner(module, _transform(module, self.pinned_passes()))

    def build_natively(self, module: ModuleOp) -> NativeRunner:
        passes = self.pinned_passes()
        runnable_target(self.target)
        # The key cannot tell what a plug-in does.
        is_known = all(type(p).__module__.startswith(("convopt.", "xdsl.")) for p in passes)
        key = cache.key_of(module, passes, self.target) if self.use_cache and is_known else None
        if (entry := cache.load(key) if key else None) is None:
            remarks: list[Diagnostic] = []
            with handling_remarks(remarks.append), collecting_rarely():
                scanned = _transform(module, passes)
                interface, program = compile_natively(module, self.target)
                entry = cache.Entry(replace(interface, scanned=scanned), program, tuple(remarks))
            if key:
                cache.store(key, entry)
        for diagnostic in entry.remarks:
            remark(diagnostic.message, diagnostic.location)
        return NativeRunner(entry.interface, entry.program, choose_threads(self.threads))


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The IR is one large cycle, which Python's collector would search in vain many times."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and _OBJECTS_BETWEEN_COLLECTIONS, _YOUNG_COLLECTIONS)
    try:
        yield
    finally:
        # If another thread was compiling already, restoring the threshold is left to it.
        if usual[0] != _OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(*usual)
        forget_answers()  # Scattered through the heap, they would keep its pages in use.


def needs_verifying(passes: Sequence[ModulePass]) -> bool:
    """Verifying takes about as long as scheduling. The tests verify the default passes."""
    names = [p.name for p in passes if not isinstance(p, ConvHalfWeights)]
    return names != [p.name for p in default_passes()]


def _transform(module: ModuleOp, passes: Sequence[ModulePass]) -> tuple[Scanned, ...]:
    """Returns the arguments to scan. An algorithm that was asked for by name takes any input."""
    verify_each, scanned = needs_verifying(passes), ()
    for current in passes:
        chooses = isinstance(current, ConvSelectAlgorithm) and current.algorithm == "auto"
        reaching = inputs_to_scan(module) if chooses else ()
        run_passes(module, [current], verify_each=verify_each)
        if reaching and any(map(_mixes_floats, walk(module))):
            scanned = reaching
    return scanned


def _mixes_floats(op: Operation) -> bool:
    return isinstance(op, TransformOp) and is_float(op.result)
