"""Compiling each kernel alone: its text and the target go in, and its code comes out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import (
    ALGORITHM,
    SCHEDULE,
    entry_function,
    functions_of,
    require_distinct_operands,
)
from convopt.cpus import available_cpus
from convopt.dialects.names import walk
from convopt.dialects.types import is_vector
from convopt.errors import Diagnostic, Error, handling_remarks, ignoring_remarks, remark
from convopt.model import cache
from convopt.model.anonymous import AnonymousKernel, parse_anonymous
from convopt.model.workers import Workers
from convopt.pipeline import run_passes
from convopt.progress import without_bars
from convopt.runtime.native.codegen import fingerprint
from convopt.runtime.native.entry import Generate, compile_alone
from convopt.runtime.native.module import KernelCode
from convopt.target import Target

# A worker takes as long to start as about four kernels take to compile.
_KERNELS_PER_WORKER = 8
_MAX_WORKERS = 15  # Each holds about 100 MB, and by then most of the time is the parent's own.
# A rough count of the graph's ops for each distinct kernel, constants included.
_OPS_PER_KERNEL = 8


@dataclass(frozen=True)
class _Compiled:
    code: KernelCode
    schedule: str
    remarks: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class _Job:
    """All that a kernel's code depends on."""

    text: str
    passes: tuple[ModulePass, ...]
    verify_each: bool
    target: Target
    generate: Generate
    is_proved: bool
    """Whether its bounds are taken on trust. Text cannot claim that for itself."""

    @cached_property
    def key(self) -> str:
        target = fingerprint(self.target)
        return cache.key_of(self.text, self.passes, target, self.generate.__name__, self.is_proved)

    @property
    def symbol(self) -> str:
        """Unlike the key, it is the same on every machine, so an export is too."""
        return f"kernel.{sha256(self.text.encode()).hexdigest()[:32]}"

    def __call__(self) -> _Compiled | Diagnostic:
        """The diagnostic is a refusal."""
        module, kernel = parse_anonymous(self.text)
        remarks: list[Diagnostic] = []
        try:
            with handling_remarks(remarks.append), without_bars():
                run_passes(module, self.passes, verify_each=self.verify_each)
            code = compile_alone(
                module, kernel, self.symbol, self.target, self.generate, self.is_proved
            )
        except Error as refusal:
            return refusal.diagnostic
        schedule = kernel.attributes.get(SCHEDULE)
        return _Compiled(code, getattr(schedule, "data", ""), tuple(remarks))


def separable_kernels(module: ModuleOp) -> list[FuncOp]:
    """All functions but the entry, if that only calls them and they stand alone. Otherwise none."""
    entry, functions = entry_function(module), functions_of(module)
    kernels = [function for function in functions.values() if function is not entry]
    ops = list(walk(entry))[1:]
    computes = any(op.regions or any(map(is_vector, op.results)) for op in ops)
    calls = [op for op in ops if isinstance(op, CallOp)]
    called = {call.callee.string_value() for call in calls}
    if computes or called != {kernel.sym_name.data for kernel in kernels}:
        return []
    try:
        for call in calls:
            require_distinct_operands(call, functions[call.callee.string_value()], functions)
    except Error:
        return []
    return kernels if all(map(_stands_alone, kernels)) else []


def _stands_alone(function: FuncOp) -> bool:
    refers_to_others = any(op.name in ("func.call", "memref.get_global") for op in walk(function))
    return ALGORITHM in function.attributes and not refers_to_others


class KernelCompiler:
    """Takes kernels from the cache, or has them compiled while its caller does other work."""

    def __init__(
        self, workers: Workers, target: Target, generate: Generate, use_cache: bool
    ) -> None:
        self._workers, self._use_cache = workers, use_cache
        self._target, self._generate = target, generate
        self._kernels: dict[FuncOp, tuple[AnonymousKernel, _Job]] = {}
        self._outcomes: dict[_Job, _Compiled | Diagnostic | None] = {}
        """None until `collect`, for those that the cache lacks."""
        self.new_entries: dict[str, object] = {}
        """For the caller to store, all at once."""

    def expect(self, graph: ModuleOp) -> None:
        """Start the workers now, so that they have their imports behind them when needed."""
        ops = sum(len(function.body.blocks[0].ops) for function in functions_of(graph).values())
        self._hire(ops // _OPS_PER_KERNEL)

    def _hire(self, kernels: int) -> None:
        if kernels >= _KERNELS_PER_WORKER:
            worthwhile = min(kernels // _KERNELS_PER_WORKER, _MAX_WORKERS)
            self._workers.grow_to(min(worthwhile, available_cpus() - 1))

    def submit(
        self,
        kernels: Sequence[FuncOp],
        passes: Sequence[ModulePass],
        verify_each: bool,
        proved: Collection[FuncOp],
    ) -> None:
        # With the longest first, the last jobs are short, and all processes end together.
        for function in sorted(kernels, key=lambda kernel: -sum(1 for _ in walk(kernel))):
            kernel = AnonymousKernel(function)
            job = _Job(
                kernel.text,
                tuple(passes),
                verify_each,
                self._target,
                self._generate,
                function in proved,
            )
            self._kernels[function] = kernel, job
            if job not in self._outcomes:
                self._outcomes[job] = cache.load(job.key) if self._use_cache else None
                if self._outcomes[job] is None:
                    self._workers.submit([job])
        self._hire(list(self._outcomes.values()).count(None))

    def collect(self, kernels: Sequence[FuncOp]) -> Mapping[FuncOp, KernelCode]:
        """Wait for their code. This makes their remarks, and records their schedules in them."""
        for job, outcome in self._workers.finish("Compiling kernels").items():
            assert isinstance(job, _Job)
            self._outcomes[job] = outcome
            if isinstance(outcome, _Compiled):
                self.new_entries[job.key] = outcome
        return {function: self._code_of(function) for function in kernels}

    def _code_of(self, function: FuncOp) -> KernelCode:
        kernel, job = self._kernels[function]
        if isinstance(outcome := self._outcomes[job], Diagnostic):
            refusal = kernel.in_source(outcome)
            raise Error(refusal.message, refusal.location, refusal.notes)
        assert outcome is not None
        for found in map(kernel.in_source, outcome.remarks):
            remark(found.message, found.location)
        if kernel.can_name(outcome.schedule):
            function.attributes[SCHEDULE] = StringAttr(kernel.with_names(outcome.schedule))
        else:
            with ignoring_remarks(), without_bars():
                run_passes(ModuleOp([named := function.clone()]), job.passes, verify_each=False)
            function.attributes[SCHEDULE] = named.attributes[SCHEDULE]
        return replace(outcome.code, failures=tuple(map(kernel.in_source, outcome.code.failures)))

    def generate(self, llvm_text: str, target: Target) -> bytes:
        """The code of the entry function, which is cached like a kernel's."""
        key = cache.key_of(llvm_text, fingerprint(target), self._generate.__name__)
        if (code := cache.load(key) if self._use_cache else None) is None:
            code = self.new_entries[key] = self._generate(llvm_text, target)
        return code
