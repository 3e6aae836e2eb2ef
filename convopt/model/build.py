"""From a module to a runner: the passes, the back end, and the cache."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeGuard

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function
from convopt.analysis.polyhedra import forget_answers
from convopt.errors import Diagnostic, Error, handling_remarks, remark
from convopt.lowering.half_weights import ConvHalfWeights
from convopt.lowering.planning.choices import Packing
from convopt.lowering.select import ConvSelectAlgorithm, PinnedSelection
from convopt.meanwhile import meanwhile
from convopt.model import cache
from convopt.model.kernels import KernelCompiler
from convopt.model.lowering import lower, needs_verifying, transform
from convopt.model.runner import (
    Interface,
    InterpretedRunner,
    NativeRunner,
    Runner,
)
from convopt.model.workers import OBJECTS_BETWEEN_COLLECTIONS, Workers
from convopt.pipeline import NO_PLUGINS, Plugins, default_passes, parse_pipeline
from convopt.runtime.native.codegen import fingerprint, to_object
from convopt.runtime.native.entry import emit_module
from convopt.runtime.native.program import Program
from convopt.runtime.native.sharing import WeightPool
from convopt.runtime.native.thread_settings import choose_threads
from convopt.runtime.native.weights import WeightLayout
from convopt.target import Target, find_target, runnable_target

_BACKENDS = ("native", "numpy")
_WORTH_WRITING_EARLY = 16 << 20  # Such weights get an entry of their own, while kernels compile.
_YOUNG_COLLECTIONS = 1000  # Before their survivors, which are mostly live IR, are searched again.


def choose_passes(
    algorithm: str,
    pipeline: str | None,
    plugins: Plugins = NO_PLUGINS,
    threads: int | None = None,
    target: str = "host",
    half_weights: bool | Sequence[str] = False,
    precision: str = "full",
) -> list[ModulePass]:
    """Left to itself, the compiler follows the tuning records for that many threads."""
    halving = _halving(half_weights)
    if pipeline is None:
        passes = default_passes(algorithm, target, precision)
        at = next(n for n, p in enumerate(passes) if isinstance(p, ConvSelectAlgorithm))
        if algorithm == "auto":
            passes[at] = replace(passes[at], tuned=target == "host", threads=threads)
        # Only a filter that is still a constant can be halved.
        at = [p.name for p in passes].index("conv-scale-filter")
        return [*passes[:at], *halving, *passes[at:]]
    if algorithm != "auto":
        raise Error(
            "give an algorithm or a pipeline, not both; a pipeline can have "
            f"conv-select-algorithm{{algorithm={algorithm}}}"
        )
    if precision != "full":
        raise Error(
            "give a precision or a pipeline, not both; a pipeline can have "
            f"conv-select-algorithm{{precision={precision}}}"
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
class Graph:
    """A module that is not made if the cache has what it compiles to."""

    module: Callable[[], ModuleOp]
    digest: str | None = None
    """Tells it from every other module, if that can be done without making it."""

    def with_digest(self) -> "Graph":
        if self.digest:
            return self
        made = self.module()
        return Graph(lambda: made, cache.digest_of(made))


@dataclass(frozen=True)
class _Built:
    interface: Interface
    program: Program
    remarks: tuple[Diagnostic, ...]

    def with_weights(self, weights: Any) -> "_Built":
        return replace(self, program=replace(self.program, weights=weights))


@dataclass(frozen=True)
class Builder:
    passes: Sequence[ModulePass]
    backend: str = "native"
    threads: int | None = None
    use_cache: bool = True
    target: str = "host"
    """What the machine code is for."""
    pool: WeightPool | None = None
    """With one, the programs that it builds share their packed weights."""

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

    def packing_like(self, other: Runner) -> "Builder":
        """For another version of the same model, so that the two can share their weights."""
        passes = [
            replace(p.pinned(), earlier=other.interface.packings) if _is_selection(p) else p
            for p in self.passes
        ]
        return replace(self, passes=passes)

    def with_plain_sums(self) -> "Builder":
        passes = [
            replace(p, plain=True) if isinstance(p, ConvSelectAlgorithm) else p for p in self.passes
        ]
        return replace(self, passes=passes)

    def build(self, graph: ModuleOp | Graph) -> Runner:
        """This uses a module up."""
        if self.backend == "native":
            return self.build_natively(graph)
        module = graph.module() if isinstance(graph, Graph) else graph
        passes = self.pinned_passes()
        return InterpretedRunner(module, transform(module, passes, needs_verifying(passes)))

    def build_natively(self, graph: ModuleOp | Graph) -> NativeRunner:
        """This uses a module up."""
        passes, target = self.pinned_passes(), runnable_target(self.target)
        graph = graph if isinstance(graph, Graph) else Graph(lambda module=graph: module)
        key = None
        # The key cannot tell what a plug-in does.
        is_known = all(type(p).__module__.startswith(("convopt.", "xdsl.")) for p in passes)
        if self.use_cache and is_known:
            graph = graph.with_digest()
            key = cache.key_of(graph.digest, passes, fingerprint(target))
        built = (_load(key) if key else None) or self._compile(graph, passes, target, key)
        for diagnostic in built.remarks:
            remark(diagnostic.message, diagnostic.location)
        program = self.pool.shared(built.program) if self.pool else built.program
        return NativeRunner(built.interface, program, choose_threads(self.threads))

    def _compile(
        self, graph: Graph, passes: Sequence[ModulePass], target: Target, key: str | None
    ) -> _Built:
        """The cache gets the whole model under `key`, and each kernel under a key of its own."""
        remarks: list[Diagnostic] = []
        with ExitStack() as stack, handling_remarks(remarks.append), collecting_rarely():
            workers = stack.enter_context(Workers())
            compiler = KernelCompiler(workers, target, to_object, self.use_cache)
            packings: dict[str, Packing] = {}
            noting = [_noting(p, packings) for p in passes]
            lowered = lower(graph.module(), noting, compiler)
            (layout := WeightLayout()).add(lowered.module, entry_function(lowered.module))
            weights = layout.packed()  # The workers are compiling by now.
            if is_apart := key and layout.size > _WORTH_WRITING_EARLY:
                stack.enter_context(meanwhile(partial(cache.store, {f"{key}.weights": weights})))
            emitted = emit_module(lowered.finish(compiler), layout, target)
            program = Program.of(emitted, weights, compiler.generate)
        interface = replace(Interface.of(lowered.module, lowered.scanned), packings=packings)
        built = _Built(interface, program, tuple(remarks))
        if key:
            compiler.new_entries[key] = built.with_weights(None) if is_apart else built
        if self.use_cache:
            cache.store(compiler.new_entries)
        return built


def _is_selection(current: ModulePass) -> TypeGuard[ConvSelectAlgorithm]:
    """A plug-in's subclass is left as it is."""
    return type(current) in (ConvSelectAlgorithm, PinnedSelection)


def _noting(current: ModulePass, packings: dict[str, Packing]) -> ModulePass:
    return replace(current.pinned(), packings=packings) if _is_selection(current) else current


def _load(key: str) -> _Built | None:
    if (built := cache.load(key)) is None or built.program.weights is not None:
        return built
    weights = cache.load(f"{key}.weights")
    return None if weights is None else built.with_weights(weights)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The IR is one large cycle, which Python's collector would search in vain many times."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and OBJECTS_BETWEEN_COLLECTIONS, _YOUNG_COLLECTIONS)
    try:
        yield
    finally:
        # If another thread was compiling already, restoring the threshold is left to it.
        if usual[0] != OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(*usual)
        forget_answers()  # Scattered through the heap, they would keep its pages in use.
