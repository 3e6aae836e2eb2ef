"""The time to compile a network, as a whole process: cold, with new weights, and from the cache.

With `--baseline`, another checkout takes turns with this one. Python's bytecode is cached for both,
as it is in an installed package. Each figure is the median of the rounds.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from networks import NETWORKS
from onnx import numpy_helper
from race import model_file, random_input

import convopt
from convopt.cpus import available_cpus

CASES = ("cold", "new weights", "cached")
COMPILE = "import sys, convopt; model = convopt.compile(sys.argv[1])"
# From the first job to the last result, every core is busy.
WATCHED = f"""
import json, time
from convopt.model.workers import Workers
found, submit, finish = {{"kernels": 0, "parallel": 0}}, Workers.submit, Workers.finish
def watched_submit(self, jobs):
    found["kernels"] += len(jobs)
    vars(self).setdefault("since", time.perf_counter())
    submit(self, jobs)
def watched_finish(self, description):
    results = finish(self, description)
    found["parallel"] += time.perf_counter() - self.since if results else 0
    return results
Workers.submit, Workers.finish = watched_submit, watched_finish
{COMPILE}
status = dict(line.split(":") for line in open("/proc/self/status"))
found["resident"] = int(status["VmRSS"].split()[0]) * 1024
found["weights"] = len(model.runner.executable.program.weights)
print(json.dumps(found))
"""


def with_other_weights(path: Path) -> onnx.ModelProto:
    model, random = onnx.load(path), np.random.default_rng(1)
    for tensor in model.graph.initializer:
        if (array := numpy_helper.to_array(tensor)).ndim:  # A scalar is a bound, as of a Clip.
            tensor.raw_data = (array * random.uniform(0.9, 1.1, array.shape).astype("f")).tobytes()
    return model


def run(python: str, script: str, path: Path, cache: str, bytecode: str) -> dict[str, float]:
    settings = {"CONVOPT_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": bytecode}
    environment = os.environ | settings | {"PYTHONDONTWRITEBYTECODE": ""}
    before, start = os.times(), time.perf_counter()
    output = subprocess.check_output([python, "-P", "-c", script, path], env=environment)
    seconds, after = time.perf_counter() - start, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return {"seconds": seconds, "cpu": cpu, **json.loads(output or "{}")}


def measure(name: str, baseline: str | None, rounds: int, bytecode: str) -> None:
    path = model_file(name, partial(NETWORKS[name], (1, 3, 224, 224)))
    other = model_file(f"{name}_retrained", partial(with_other_weights, path))
    sides = {"ours": (sys.executable, WATCHED)} | ({"old": (baseline, COMPILE)} if baseline else {})
    runs = defaultdict(list)
    for _ in range(rounds):
        for side, (python, script) in sides.items():
            with TemporaryDirectory() as cache:
                for case, file in zip(CASES, (path, other, path)):
                    runs[side, case].append(run(python, script, file, cache, bytecode))
    typical = {at: {key: median(r[key] for r in rs) for key in rs[0]} for at, rs in runs.items()}
    for case in CASES:
        ours = typical["ours", case]
        line = f"{name}, {case}: {ours['seconds']:.2f} s ({ours['cpu']:.2f} s of CPU)"
        if old := typical.get(("old", case)):
            line += f" against {old['seconds']:.2f} s ({old['cpu']:.2f})"
            line += f", {old['seconds'] / ours['seconds']:.2f}×"
        memory = f"{ours['resident'] / 1e6:.0f} MB resident, {ours['weights'] / 1e6:.0f} of weights"
        print(f"{line}; {ours['kernels']:.0f} kernels compiled; {memory}", flush=True)
    cold = typical["ours", "cold"]
    serial, shared = cold["seconds"] - cold["parallel"], cold["parallel"] * available_cpus()
    print(
        f"{name}, cold: {serial:.2f} s is serial, or {serial / (serial + shared):.0%} of the work; "
        f"8 cores would need at least {serial + shared / 8:.2f} s",
        flush=True,
    )


def time_the_interpreter() -> None:
    path = model_file("resnet18", partial(NETWORKS["resnet18"], (1, 3, 224, 224)))
    model, image = convopt.compile(path, backend="numpy"), random_input(path)
    start = time.perf_counter()
    model(image)
    print(f"the interpreter runs scheduled ResNet-18 in {time.perf_counter() - start:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--baseline", metavar="PYTHON", help="a Python in which another convopt is installed")
    add("--only", nargs="+", default=["resnet50", "efficientnetb0"], choices=NETWORKS)
    add("--rounds", type=int, default=3)
    add("--interpreter", action="store_true", help="also time the interpreter on ResNet-18")
    options = parser.parse_args()
    with TemporaryDirectory() as bytecode:
        small = model_file("resnet18_small", partial(NETWORKS["resnet18"], (1, 3, 8, 8)))
        for python in filter(None, (sys.executable, options.baseline)):
            with TemporaryDirectory() as cache:
                run(python, COMPILE, small, cache, bytecode)
        for name in options.only:
            measure(name, options.baseline, options.rounds, bytecode)
    if options.interpreter:
        time_the_interpreter()


if __name__ == "__main__":
    main()
