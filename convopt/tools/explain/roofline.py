"""Each kernel's speed against the two limits of the machine: arithmetic and memory."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot
from typing import Any

from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xdsl.dialects.builtin import ModuleOp

from convopt.model.build import Builder
from convopt.ports import Array
from convopt.tools import bench
from convopt.tools.explain.bandwidth import measure_bandwidth
from convopt.tools.explain.explanation import KernelFacts

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "convopt",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_ROOF = "#444c56"
_LABEL_GAP = 20  # Pixels. A dot closer than this to a labelled one gets no label.


@dataclass(frozen=True)
class Roofline:
    report: bench.Report
    gigabytes_per_second: float


@dataclass(frozen=True)
class _Dot:
    number: int
    algorithm: str
    intensity: float
    gflops: float
    share_of_time: float


def measure_roofline(
    module: ModuleOp, inputs: Sequence[Array], builder: Builder, seconds: float
) -> Roofline:
    """`module` has been through its passes."""
    runner = replace(builder, passes=[], use_cache=False).build_natively(module)
    report = bench.measure(runner, inputs, seconds)
    return Roofline(report, measure_bandwidth(report.threads) / 1e9)


def plot(roofline: Roofline, kernels: Sequence[KernelFacts], colours: Mapping[str, str]) -> str:
    """An `<svg>` element. Dots have numbers, so no text from the user's file reaches it."""
    times = [max(timing.milliseconds, 1e-6) for timing in roofline.report.layers]
    dots = [
        _Dot(n, k.algorithm, k.flops / k.operand_bytes, k.flops / ms / 1e6, ms / sum(times))
        for n, (k, ms) in enumerate(zip(kernels, times), 1)
        if k.flops and k.operand_bytes
    ]
    with rc_context(_STYLE):
        figure = Figure(figsize=(10, 4.6), layout="constrained")
        axes = figure.add_subplot(xscale="log", yscale="log")
        _draw_roof(axes, roofline, dots)
        _draw_dots(axes, dots, colours)
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text := io.StringIO(), format="svg", metadata=unsigned, transparent=True)
    return text.getvalue()[text.getvalue().index("<svg") :]


def _draw_roof(axes: Axes, roofline: Roofline, dots: Sequence[_Dot]) -> None:
    peak, bandwidth = roofline.report.peak_gflops, roofline.gigabytes_per_second
    ridge = peak / bandwidth
    intensities, rates = [ridge, *(d.intensity for d in dots)], [peak, *(d.gflops for d in dots)]
    left, right = min(*intensities, ridge / 2) / 2, max(*intensities, ridge * 2) * 2
    axes.axhline(peak, color=_ROOF, label=f"FMA peak, {peak:.0f} GFLOP/s")
    memory = f"memory, {bandwidth:.1f} GB/s"
    axes.plot([left, ridge], [left * bandwidth, peak], "--", color=_ROOF, label=memory)
    axes.set(xlim=(left, right), ylim=(min(*rates, left * bandwidth * 1.5) / 1.5, max(rates) * 1.6))
    axes.set(xlabel="operations per byte of input, weights and output", ylabel="GFLOP/s")
    axes.legend(loc="lower right", frameon=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(ticker.NullLocator())
    axes.grid(color="#e6e9ed")
    axes.set_axisbelow(True)


def _draw_dots(axes: Axes, dots: Sequence[_Dot], colours: Mapping[str, str]) -> None:
    dots = sorted(dots, key=lambda dot: -dot.share_of_time)
    areas = [30 + 700 * min(dot.share_of_time, 0.25) for dot in dots]
    axes.scatter(
        [dot.intensity for dot in dots],
        [dot.gflops for dot in dots],
        areas,
        color=[colours[dot.algorithm] for dot in dots],
        alpha=0.8,
        edgecolors="white",
        zorder=3,
    ).set_urls([f"#kernel-{dot.number}" for dot in dots])
    labelled: list[Sequence[float]] = []
    for dot, area in zip(dots, areas):
        x, y = axes.transData.transform(place := (dot.intensity, dot.gflops))
        if all(hypot(x - a, y - b) > _LABEL_GAP for a, b in labelled):
            labelled.append((x, y))
            shift = (area**0.5 / 2 + 2, -3)
            axes.annotate(str(dot.number), place, shift, textcoords="offset points", fontsize=8)
