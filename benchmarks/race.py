"""Race convopt against onnxruntime, OpenVINO and ncnn.

The engines take turns for several rounds, through their Python calls, on the same ONNX file and
with the same number of threads. Results are compared before anything is timed.

With --fast, convopt at precision="fast" races OpenVINO at its defaults. That race and the int8
suite also time convopt in f32, and show how far each engine's result is from that one's:
the mean of |result - f32| / |f32| in the Euclidean norm, over several inputs.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import numpy as np
import onnx
from peers import PEERS, Engine, load_convopt, load_openvino
from suites import SUITES, headline

from convopt.frontend.onnx import input_ports

FOLDER = Path(__file__).parents[1] / "build" / "networks"
TOLERANCE = 1e-4
ERROR_INPUTS, INT8_MARGIN = 8, 1.1


def model_file(name: str, build: Callable[[], onnx.ModelProto]) -> Path:
    if not (path := FOLDER / f"{name}.onnx").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        onnx.save(build(), path)
    return path


def random_input(path: Path, *count: int) -> Any:
    (port,) = input_ports(onnx.load(path))
    return np.random.default_rng(0).standard_normal((*count, *port.shape), np.float32)


def one_turn(engine: Engine, image: Any, seconds: float) -> float:
    """The median milliseconds of a call, after one to warm up."""
    time.sleep(seconds)  # The previous engine's threads spin for a while.
    engine(image)
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        engine(image)
        times.append(time.perf_counter() - start)
    return median(times) * 1e3


def race(engines: dict[str, Engine], image: Any, rounds: int, seconds: float) -> dict[str, float]:
    turns = [[one_turn(run, image, seconds) for run in engines.values()] for _ in range(rounds)]
    return dict(zip(engines, np.median(turns, axis=0).tolist()))


def agreeing_engines(
    path: Path, image: Any, peers: Sequence[str], threads: int, target: str
) -> dict[str, Engine]:
    """convopt must agree with the first peer. Another peer that does not is left out."""
    engines = {"convopt": load_convopt(path, threads, target=target)}
    ours = engines["convopt"](image)
    for name in peers:
        try:
            engine = PEERS[name](path, threads)
            theirs = np.reshape(engine(image), ours.shape)
            if not (error := np.abs(ours - theirs).max() / np.abs(theirs).max()) <= TOLERANCE:
                raise ValueError(f"its result differs from convopt's by {error:.0e}")
            engines[name] = engine
        except (ValueError, RuntimeError, IndexError, subprocess.CalledProcessError) as failure:
            if name == peers[0]:
                raise
            print(f"{path.stem}: {name} is left out: {failure}", file=sys.stderr)
    return engines


def errors_of(engines: dict[str, Engine], exact: Engine, path: Path) -> dict[str, float]:
    pairs = [(image, exact(image)) for image in random_input(path, ERROR_INPUTS)]
    return {
        name: fmean(np.linalg.norm(run(x) - y) / np.linalg.norm(y) for x, y in pairs)
        for name, run in engines.items()
    }


def quantized_engines(
    path: Path, peers: Sequence[str], threads: int, target: str
) -> tuple[dict[str, Engine], dict[str, float]]:
    """The engines and their errors. Ours must be within the margin of the first peer's."""
    engines = {"convopt": load_convopt(path, threads, target=target)}
    engines |= {name: PEERS[name](path, threads) for name in peers}
    original = path.stem.removesuffix("_int8")
    in_floats = load_convopt(model_file(original, headline()[original]), threads, target=target)
    errors = errors_of(engines, in_floats, path)
    if not errors["convopt"] <= INT8_MARGIN * errors[peers[0]]:
        raise ValueError(f"{path.stem}: convopt is too far from the f32 result: {errors}")
    return engines | {"convopt f32": in_floats}, errors


def fast_engines(
    path: Path, threads: int, target: str
) -> tuple[dict[str, Engine], dict[str, float]]:
    engines = {
        "convopt": load_convopt(path, threads, target=target, precision="fast"),
        "openvino": load_openvino(path, threads, in_f32=False),
    }
    in_floats = load_convopt(path, threads, target=target)
    return engines | {"convopt f32": in_floats}, errors_of(engines, in_floats, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="headline", choices=SUITES)
    parser.add_argument("--only", nargs="+", default=[""], help="models whose names have these")
    parser.add_argument("--seed", type=int, help="of the random suites, layers and timm")
    parser.add_argument("--peers", nargs="+", choices=PEERS)
    parser.add_argument("--fast", action="store_true", help="race in 16 bits")
    parser.add_argument("--target", default="host", help="convopt's")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.25, help="of a turn, and before it")
    parser.add_argument("--json", type=Path, help="also write the times to this file")
    options = parser.parse_args()
    is_int8 = options.suite == "int8"
    # ncnn does not read ONNX's quantised ops, nor many that recent networks have.
    with_ncnn = options.suite not in ("int8", "today", "timm")
    peers = options.peers or [name for name in PEERS if with_ncnn or name != "ncnn"]
    peers, has_errors = ["openvino"] if options.fast else peers, is_int8 or options.fast
    seed = {} if options.seed is None else {"seed": options.seed}
    columns, rows = ["convopt", *peers, *["convopt f32"] * has_errors], []
    titles = ["model", "threads", *(f"{name}, ms" for name in columns), "lead"]
    titles += [f"{name}, error" for name in columns[:-1] if has_errors]
    print("|", " | ".join(titles), "|")
    print("|---" * len(titles) + "|")
    for name, build in SUITES[options.suite](**seed).items():
        for threads in options.threads if any(part in name for part in options.only) else ():
            try:
                image = random_input(path := model_file(name, build))
            except RuntimeError as failure:  # PyTorch cannot export all of timm.
                print(f"{name} is left out: {failure}".partition("\n")[0], file=sys.stderr)
                break
            if is_int8:
                engines, errors = quantized_engines(path, peers, threads, options.target)
            elif options.fast:
                engines, errors = fast_engines(path, threads, options.target)
            else:
                engines, errors = agreeing_engines(path, image, peers, threads, options.target), {}
            times = race(engines, image, options.rounds, options.seconds)
            lead = min(times[peer] for peer in peers if peer in times) / times["convopt"]
            listed = " | ".join(f"{times[e]:.3g}" if e in times else "" for e in columns)
            measured = "".join(f" {error:.2e} |" for error in errors.values())
            print(f"| {name} | {threads} | {listed} | {lead:.2f}× |{measured}", flush=True)
            rows.append({"model": name, "threads": threads, "lead": lead, "milliseconds": times})
    leads = [row["lead"] for row in rows]
    print(f"\nLead: least {min(leads):.2f}×, geometric mean {geometric_mean(leads):.2f}×")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
