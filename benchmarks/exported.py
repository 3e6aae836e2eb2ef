"""ResNet-18, exported and built with the C compiler, against the same code in the JIT.

The two take turns. Each turn gives its fastest run, and the table has the medians of those.
"""

import argparse
import re
import subprocess
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from race import model_file, random_input
from suites import headline

import convopt
from convopt.tools.cli import main

RUNS = 20


def compare(path: Path, target: str, threads: int, rounds: int, folder: Path) -> list[float]:
    """Milliseconds in the JIT, and in the C program."""
    options = ["--target", target, "--threads", str(threads)]
    if main(["export", str(path), "-o", str(folder), *options]):
        raise SystemExit(1)
    subprocess.run(["cc", "main.c", "model.o", "-lm", "-lpthread"], cwd=folder, check=True)
    model, image = convopt.compile(path, threads=threads, target=target), random_input(path)
    image.tofile(folder / "in.bin")
    command = ["./a.out", "-t", str(threads), "-r", str(RUNS), "in.bin", "out.bin"]

    def turn() -> tuple[float, float]:
        jit = min(timeit.repeat(lambda: model(image), number=1, repeat=RUNS)) * 1e3
        time.sleep(0.05)  # The JIT's workers spin for a while.
        report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return jit, float(re.findall(r"([\d.]+) ms", report.stderr)[0])

    times = np.median([turn() for _ in range(rounds)], axis=0).tolist()
    if (folder / "out.bin").read_bytes() != np.asarray(model(image)).tobytes():
        raise SystemExit(f"the exported model's result is not the JIT's, for {target}")
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", default=["host"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    file = model_file("resnet18", headline()["resnet18"])
    print("| Target | Threads | JIT, ms | Exported, ms | Ratio |\n|---|---|---|---|---|")
    for name in arguments.targets:
        for count in arguments.threads:
            with TemporaryDirectory() as scratch:
                jit, exported = compare(file, name, count, arguments.rounds, Path(scratch))
            print(f"| `{name}` | {count} | {jit:.2f} | {exported:.2f} | {exported / jit:.3f} |")
