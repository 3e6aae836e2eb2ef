"""Race convopt against onnxruntime, OpenVINO and ncnn on whole networks.

The engines take turns for several rounds, through their Python calls, on the same ONNX file and
with the same number of threads. Results are compared before anything is timed.
"""

import argparse
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
from networks import NETWORKS
from peers import PEERS, Engine, load_convopt

FOLDER = Path(__file__).parents[1] / "build" / "networks"
PAUSE_SECONDS = 0.3  # An engine's threads spin for a while after a call.
TURN_SECONDS = 0.3


def network_file(name: str, side: int = 224) -> Path:
    if not (path := FOLDER / f"{name}_{side}.onnx").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        onnx.save(NETWORKS[name](side), path)
    return path


def one_turn(engine: Engine, image: Any) -> float:
    """The median milliseconds of a call, after one to warm up."""
    time.sleep(PAUSE_SECONDS)
    engine(image)
    times, end = [], time.perf_counter() + TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        engine(image)
        times.append(time.perf_counter() - start)
    return median(times) * 1e3


def race(engines: dict[str, Engine], image: Any, rounds: int) -> dict[str, float]:
    turns = [[one_turn(engine, image) for engine in engines.values()] for _ in range(rounds)]
    return dict(zip(engines, np.median(turns, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS), choices=NETWORKS)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--side", type=int, default=224, help="of the image")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    image = np.random.default_rng(0).standard_normal((1, 3, options.side, options.side), np.float32)
    loaders = {"convopt": load_convopt} | {name: PEERS[name] for name in options.peers}
    print(
        "| network | threads |", " | ".join(f"{name}, ms" for name in loaders), "| lead | error |"
    )
    print("|---" * (len(loaders) + 4) + "|")
    for name in options.networks:
        for threads in options.threads:
            path = network_file(name, options.side)
            engines = {engine: load(path, threads) for engine, load in loaders.items()}
            ours, *others = (np.array(engine(image)) for engine in engines.values())
            errors = [np.abs(ours - other).max() / np.abs(other).max() for other in others]
            if not all(error <= 1e-4 for error in errors):
                raise SystemExit(f"{name}: the results differ from the peers' by {errors}")
            times = race(engines, image, options.rounds)
            lead = min(times[peer] for peer in options.peers) / times["convopt"]
            listed = " | ".join(f"{milliseconds:.1f}" for milliseconds in times.values())
            print(f"| {name} | {threads} | {listed} | {lead:.2f}× | {errors[0]:.0e} |", flush=True)


if __name__ == "__main__":
    main()
