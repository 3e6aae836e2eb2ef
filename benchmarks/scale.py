"""Time and peak memory of each feature, on a small input and on three very large ones.

Every cell is one whole process, start-up included. It starts with an empty code cache unless the
row says `cached`.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer


@dataclass(frozen=True)
class Network:
    """A chain of 3×3 convolutions with ReLU. Every second one has a residual add if it can."""

    channels: Sequence[int]
    height: int
    width: int


NETWORKS = {
    "small": Network([3, 16, 16], 32, 32),
    "500 layers": Network([32] * 501, 14, 14),
    "4K image": Network([3, 8, 3], 2160, 3840),
    "500 MB": Network([1024] * 14 + [256], 4, 4),
}


@dataclass(frozen=True)
class Feature:
    command: str
    """It runs in a folder that holds `m.onnx`."""
    needs: str = ""
    """The feature that makes its input."""
    takes_network: bool = True


def python(statements: str) -> str:
    return f"python -c {shlex.quote(f'import convopt, numpy; {statements}')}"


COMPILE = "model = convopt.compile('m.onnx')"
CALL = "model(numpy.ones(model.inputs[0].shape, 'f'))"
FEATURES = {
    "Python: compile": Feature(python(COMPILE)),
    "Python: compile, cached": Feature(python(COMPILE), "Python: compile"),
    "Python: compile and call, cached": Feature(python(f"{COMPILE}; {CALL}"), "Python: compile"),
    "Python: NumPy back end": Feature(
        python(f"model = convopt.compile('m.onnx', backend='numpy'); {CALL}")
    ),
    "run, cached": Feature("convopt run m.onnx", "Python: compile"),
    "bench, cached": Feature("convopt bench m.onnx", "Python: compile"),
    "check": Feature("convopt check m.onnx"),
    "explain": Feature("convopt explain m.onnx"),
    "explain --html": Feature("convopt explain m.onnx --html m.html"),
    "export": Feature("convopt export m.onnx -o exported"),
    "import": Feature("convopt import m.onnx -o m.mlir"),
    "run MLIR": Feature("convopt run m.mlir", "import"),
    "opt: parse and print": Feature("convopt-opt m.mlir -o copy.mlir", "import"),
    "opt: convopt-pipeline": Feature(
        "convopt-opt m.mlir -p convopt-pipeline -o low.mlir", "import"
    ),
    "opt: parse and print loops": Feature(
        "convopt-opt low.mlir -o copy.mlir", "opt: convopt-pipeline"
    ),
    "course start": Feature("convopt course start tiling work --solution", "", False),
    "course grade": Feature("convopt course grade work", "course start", False),
}


def write_network(network: Network, path: Path) -> None:
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper, save

    random, channels = np.random.default_rng(0), network.channels
    nodes, weights = [], []
    for n, (inputs, filters) in enumerate(zip(channels, channels[1:])):
        is_residual = n % 2 and channels[n - 1] == filters
        gain = 0.005 if is_residual else 2  # So that 500 layers neither vanish nor overflow.
        filter_ = random.standard_normal((filters, inputs, 3, 3), np.float32)
        filter_ *= (gain / (9 * inputs)) ** 0.5
        weights.append(numpy_helper.from_array(filter_, f"w{n}"))
        nodes.append(helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"sum{n}"], pads=[1] * 4))
        if is_residual:
            nodes.append(helper.make_node("Add", [f"sum{n}", f"x{n - 1}"], [f"both{n}"]))
        nodes.append(helper.make_node("Relu", nodes[-1].output, [f"x{n + 1}"]))
    first, last = (
        helper.make_tensor_value_info(
            f"x{n}", TensorProto.FLOAT, [1, channels[n], network.height, network.width]
        )
        for n in (0, len(channels) - 1)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


class Column:
    """Runs features on one network, each after the one that it needs."""

    def __init__(self, network: Network, folder: Path, options: argparse.Namespace) -> None:
        self._folder, self._options = folder, options
        self._cells: dict[str, str] = {}
        folder.mkdir()
        # A child's peak starts at its parent's, so this process must stay small.
        writer = get_context("spawn").Process(
            target=write_network, args=(network, folder / "m.onnx")
        )
        writer.start()
        writer.join()

    def cell(self, name: str) -> str:
        if name not in self._cells:
            feature = FEATURES[name]
            if feature.needs:
                self.cell(feature.needs)
            keeps_cache = name.startswith("Python: compile") or "cached" in name
            self._cells[name] = self._measure(feature.command, "kept" if keeps_cache else "empty")
            shutil.rmtree(self._folder / "empty", ignore_errors=True)
        return self._cells[name]

    def _measure(self, command: str, cache: str) -> str:
        tool, *arguments = shlex.split(command)
        start = time.perf_counter()
        child = subprocess.Popen(
            [Path(sys.executable).parent / tool, *arguments],
            cwd=self._folder,
            env=os.environ | {"CONVOPT_CACHE_DIR": str(self._folder / cache)},
            stdout=subprocess.DEVNULL,
        )
        (timer := Timer(self._options.timeout, child.kill)).start()
        _, status, usage = os.wait4(child.pid, 0)
        timer.cancel()
        child.returncode, seconds = os.waitstatus_to_exitcode(status), time.perf_counter() - start
        if child.returncode and seconds < self._options.timeout:
            return "failed"
        if self._options.cpu:
            seconds = usage.ru_utime + usage.ru_stime
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return f"{'over ' * bool(child.returncode)}{seconds:.1f} s, {peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the rows whose names have one")
    add("--inputs", nargs="+", default=list(NETWORKS), choices=list(NETWORKS), help="the columns")
    add("--cpu", action="store_true", help="show CPU time in place of wall time")
    add("--timeout", type=float, default=600, help="wall seconds for one cell")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        columns = {
            name: Column(NETWORKS[name], Path(folder, name), options) for name in options.inputs
        }
        print(f"| {'CPU' if options.cpu else 'Wall'} time, peak memory | {' | '.join(columns)} |")
        print("|---" * (1 + len(columns)) + "|")
        for name, feature in FEATURES.items():
            if any(text in name for text in options.only):
                cells = [
                    column.cell(name) if feature.takes_network or size == "small" else ""
                    for size, column in columns.items()
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
