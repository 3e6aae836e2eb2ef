"""Race a network as torch-mlir lowers it against the same network from ONNX.

Files that are missing are first written by `mlir_models.py`, which needs torch, torch-mlir and
onnx. `--python` names an interpreter that has those.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from race import FOLDER, TOLERANCE, race

import convopt

ROUTES = {"onnx": ".torch.onnx", "torch-mlir": ".torch.mlir"}


def kernels_of(model: convopt.Model) -> list[tuple[str, int, list[str]]]:
    """The algorithm, the work, and the steps with their numbers but without names of loops."""
    return [
        (layer.algorithm, layer.flops, re.findall(r"[\w-]+(?=\{)|=\d+\b", layer.schedule))
        for layer in model.layers
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", nargs="?", default="resnet18")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.15)
    options = parser.parse_args()

    files = {route: options.folder / (options.network + end) for route, end in ROUTES.items()}
    if not all(file.exists() for file in files.values()):
        writer = Path(__file__).with_name("mlir_models.py")
        subprocess.run([options.python, writer, options.folder, options.network], check=True)
    arrays = np.load(options.folder / f"{options.network}.npz")
    image, expected = arrays["input_0"], arrays["expected_0"]
    models = {route: convopt.compile(f, threads=options.threads) for route, f in files.items()}
    for route, model in models.items():
        if (error := np.abs(model(image) - expected).max() / np.abs(expected).max()) > TOLERANCE:
            sys.exit(f"from {route}, the result is off by {error:.1e}")

    first, second = map(kernels_of, models.values())
    alike = sum(a == b for a, b in zip(first, second))
    print(f"{len(first)} and {len(second)} kernels; {alike} have the same algorithm and steps")
    times = race(dict(models), image, options.rounds, options.seconds)
    for route, milliseconds in times.items():
        print(f"{route:12}{milliseconds:8.2f} ms{milliseconds / times['onnx']:8.3f}")


if __name__ == "__main__":
    main()
