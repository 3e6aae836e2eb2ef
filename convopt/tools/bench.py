"""`convopt bench`: time a model and its layers against what the core can do."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from convopt.model.runner import NativeRunner
from convopt.model.signature import Array
from convopt.runtime.native.peak import PeakProbe
from convopt.tools.shell import printable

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


@dataclass(frozen=True)
class Report:
    threads: int
    peak_gflops: float
    """Of one core, times the threads."""
    total: Timing
    layers: list[Timing]


def _one_turn(runner: NativeRunner, inputs: Sequence[Array]) -> float:
    """The median of calls in a row. The first ones after other work find the caches cold."""
    times: list[float] = []
    while sum(times) < _TURN_SECONDS:
        start = time.perf_counter()
        runner.run(inputs)
        times.append(time.perf_counter() - start)
    return median(times)


def measure(runner: NativeRunner, inputs: Sequence[Array], seconds: float = 1.0) -> Report:
    """Medians over rounds. Each round also measures the peak, because clock speeds drift."""
    probe, layers = PeakProbe(), runner.interface.layers
    peaks, totals, parts = [], [], []
    runner.run(inputs)
    end = time.perf_counter() + seconds
    while len(totals) < _MIN_ROUNDS or time.perf_counter() < end:
        peaks.append(probe.flops_per_second())
        totals.append(_one_turn(runner, inputs))
        parts.append(runner.executable.time_calls([*inputs, *runner.new_outputs()]))
    peak = median(peaks) * runner.executable.threads

    def timing(name: str, algorithm: str, flops: int, seconds: float) -> Timing:
        rate = flops / max(seconds, 1e-9)
        return Timing(name, algorithm, seconds * 1e3, rate / 1e9, rate / peak)

    total = timing("total", "", sum(layer.flops for layer in layers), median(totals))
    times = np.median(parts, axis=0).tolist() or [median(totals)]
    each = [timing(layer.name, layer.algorithm, layer.flops, t) for layer, t in zip(layers, times)]
    return Report(runner.executable.threads, peak / 1e9, total, each)


def print_report(report: Report) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table("layer", "algorithm", box=None, pad_edge=False)
    for heading in ("ms", "GFLOP/s", "of peak"):
        table.add_column(heading, justify="right")
    for row in (*report.layers, report.total):
        rates = (f"{row.gflops:.1f}", f"{row.share_of_peak:.0%}") if row.gflops else ("", "")
        names = (Text(printable(name)) for name in (row.name, row.algorithm))
        table.add_row(*names, f"{row.milliseconds:.3f}", *rates)
    Console(width=200).print(table)
    print(f"threads: {report.threads}; FMA peak: {report.peak_gflops:.1f} GFLOP/s")
