"""`convopt bench`: time a model and its layers against what the core can do."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from convopt.model.runner import Layer, NativeRunner, Runner
from convopt.ports import Array
from convopt.runtime.native.peak import PeakProbe
from convopt.tools.tables import by_kind, print_inputs, print_table

_MIN_ROUNDS = 5
_TURN_SECONDS = 0.01


@dataclass(frozen=True)
class Timing:
    name: str
    algorithm: str
    milliseconds: float
    gflops: float
    """Per second, counting the operations of the direct convolution."""
    share_of_peak: float
    kind: str
    contents: str
    kernels: int


@dataclass(frozen=True)
class Report:
    threads: int
    peak_gflops: float
    """Of one core, times the threads."""
    total: Timing
    layers: list[Timing]
    """In the order in which they run."""
    kinds: list[Timing]
    inputs: dict[str, tuple[int, ...]]


def _one_turn(runner: Runner, inputs: Sequence[Array]) -> float:
    """The median of calls in a row. The first ones after other work find the caches cold."""
    times: list[float] = []
    while sum(times) < _TURN_SECONDS:
        start = time.perf_counter()
        runner.run(inputs)
        times.append(time.perf_counter() - start)
    return median(times)


def _time_layers(runner: Runner, inputs: Sequence[Array]) -> list[float]:
    """A function that calls no kernel is one layer, and so is a piece of onnxruntime's."""
    start = time.perf_counter()
    if isinstance(runner, NativeRunner):
        times = runner.executable.time_calls([*inputs, *runner.new_outputs()]).tolist()
        return times or [time.perf_counter() - start]
    runner.run(inputs)
    return [time.perf_counter() - start]


def measure(runner: Runner, inputs: Sequence[Array], seconds: float = 1.0) -> Report:
    """Medians over rounds. Each round also measures the peak, because clock speeds drift."""
    runner = runner.for_shapes([np.shape(array) for array in inputs]) or runner
    probe, pieces = PeakProbe(), runner.pieces(inputs)
    layers = [layer for piece, _ in pieces for layer in piece.interface.layers]
    threads = max((piece.threads for piece, _ in pieces), default=1)
    peaks, totals, parts = [], [], []
    runner.run(inputs)
    end = time.perf_counter() + seconds
    while len(totals) < _MIN_ROUNDS or time.perf_counter() < end:
        peaks.append(probe.flops_per_second())
        totals.append(_one_turn(runner, inputs))
        parts.append([t for piece, given in pieces for t in _time_layers(piece, given)])
    peak = median(peaks) * threads

    def timing(layer: Layer, seconds: float, kernels: int = 1) -> Timing:
        rate = layer.flops / max(seconds, 1e-9)
        numbers = seconds * 1e3, rate / 1e9, rate / peak
        return Timing(layer.name, layer.algorithm, *numbers, layer.kind, layer.contents, kernels)

    def summed(name: str, group: Sequence[Layer], seconds: float) -> Timing:
        whole = Layer(name, "", "", sum(layer.flops for layer in group), name)
        return timing(whole, seconds, len(group))

    times = np.median(parts, axis=0).tolist()
    kinds = [
        summed(kind, group, sum(t for layer, t in zip(layers, times) if layer.kind == kind))
        for kind, group in by_kind(layers).items()
    ]
    ports = runner.interface.signature.inputs
    return Report(
        threads,
        peak / 1e9,
        summed("total", layers, median(totals)),
        list(map(timing, layers, times)),
        _slowest_first(kinds),
        {port.name: np.shape(array) for port, array in zip(ports, inputs)},
    )


def _slowest_first(timings: Sequence[Timing]) -> list[Timing]:
    return sorted(timings, key=lambda timing: -timing.milliseconds)


def print_report(report: Report, in_order: bool = False) -> None:
    # The kernels are timed in a run of their own, so their sum is not exactly the total.
    whole = max(sum(layer.milliseconds for layer in report.layers), 1e-9)

    def numbers(row: Timing) -> list[str]:
        share = "" if row is report.total else f"{row.milliseconds / whole:.1%}"
        rates = (f"{row.gflops:.1f}", f"{row.share_of_peak:.0%}") if row.gflops else ("", "")
        return [f"{row.milliseconds:.3f}", share, *rates]

    print_inputs(report.inputs)
    print(f"threads: {report.threads}; FMA peak: {report.peak_gflops:.1f} GFLOP/s")
    headings = ">ms", ">of time", ">GFLOP/s", ">of peak"
    print_table(
        ["kind", ">kernels", *headings],
        [[row.name, str(row.kernels), *numbers(row)] for row in (*report.kinds, report.total)],
    )
    layers = report.layers if in_order else _slowest_first(report.layers)
    print_table(
        [*headings, "layer", "algorithm", "contents"],
        [[*numbers(row), row.name, row.algorithm, row.contents] for row in layers],
    )
