"""Draw the times that `race.py --json` wrote: `chart.py TIMES.json CHART.svg`."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

COLOURS = {"convopt": "#1f6fb5", "onnxruntime": "#777", "openvino": "#aaa", "ncnn": "#d4d4d4"}

if __name__ == "__main__":
    rows = json.loads(Path(sys.argv[1]).read_text())
    counts = sorted({row["threads"] for row in rows})
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "convopt"}
    figure = Figure(figsize=(4.5 * len(counts), 3), layout="constrained")
    for axes, threads in zip(
        figure.subplots(1, len(counts), sharey=True, squeeze=False)[0], counts
    ):
        shown = [row for row in rows if row["threads"] == threads]
        for number, (engine, colour) in enumerate(COLOURS.items()):
            times = [row["milliseconds"] for row in shown]
            speeds = [row["lead"] * t["convopt"] / t[engine] for row, t in zip(shown, times)]
            places = [place + (number - 1.5) / 5 for place in range(len(shown))]
            bars = axes.bar(places, speeds, 0.2, color=colour, label=engine)
            if engine == "convopt":
                axes.bar_label(bars, fmt="%.2f×")
        axes.set_xticks(range(len(shown)), [row["model"] for row in shown])
        axes.set_title(f"{threads} thread{'s' * (threads > 1)}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("speed, with the fastest peer as 1")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(sys.argv[2], metadata={"Date": None})
