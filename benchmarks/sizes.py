"""What it costs to compile once for any size.

Each network is compiled with symbolic sizes, by a call at its nominal size. That code then races
our own code for one fixed size, and onnxruntime, at sizes from half to four times the nominal one.
Last, it is called at many different sizes. All compiles start from an empty cache.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from any_size_networks import CASES, Case
from peers import load_onnxruntime
from race import TOLERANCE, model_file, race

import convopt


def seconds_of(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - start, result


def random_input(shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CONVOPT_CACHE_DIR"] = folder
        yield Path(folder)


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def compiled(path: Path, image: Any, **options: Any) -> convopt.Model:
    """With its first call, since that is when a model with symbolic sizes is compiled."""
    (model := convopt.compile(path, **options))(image)
    return model


def warm_up() -> None:
    """So that the first compile that is timed does not pay for importing the compiler."""
    convopt.compile(Path(__file__).parents[1] / "examples" / "resnet_layer.mlir", cache=False)


def extra_milliseconds(model: convopt.Model, image: Any) -> float:
    """How much longer a call at a new size takes than a repeat of it."""
    first, *repeats = (seconds_of(model, image)[0] for _ in range(3))
    return (first - min(repeats)) * 1e3


def call_at_many_sizes(model: convopt.Model, case: Case, count: int, seconds: float) -> int:
    """Returns how many there was time for."""
    shapes, end = case.smallest(count), time.perf_counter() + seconds
    for start in range(0, count, 20):  # Small ones first, but in no strict order.
        if time.perf_counter() > end:
            return start
        for shape in Random(0).sample(group := shapes[start : start + 20], len(group)):
            model(random_input(shape))
    return count


def measure(name: str, case: Case, options: argparse.Namespace) -> tuple[list[str], str]:
    """The rows of the table of speeds, and the row of the table of costs."""
    path, threads = model_file(f"{name}_any_size", case.build), options.threads
    images = [random_input(shape) for shape in (case.nominal, *case.others)]
    with empty_cache() as cache:
        compiling, general = seconds_of(compiled, path, images[0], threads=threads)
        cached = bytes_in(cache)
        largest, *others = sorted(images[1:], key=lambda image: -image.size)
        growing = extra_milliseconds(general, largest)  # The system has to find pages for this.
        extra = max(extra_milliseconds(general, image) for image in others)
        resident = resident_megabytes()
        count = call_at_many_sizes(general, case, options.sizes, options.patience)
        growth = f"{resident_megabytes() - resident:.1f} | {bytes_in(cache) - cached}"
    peer, speeds, fixed_compiles = load_onnxruntime(path, threads), [], []
    for image in images:
        shapes = {general.inputs[0].name: image.shape}
        with empty_cache():
            seconds, fixed = seconds_of(compiled, path, image, threads=threads, shapes=shapes)
        fixed_compiles.append(seconds)
        error = np.abs(general(image) - (wanted := peer(image))).max() / np.abs(wanted).max()
        if not error <= TOLERANCE:
            raise ValueError(f"{name} at {image.shape} differs from onnxruntime by {error:.0e}")
        engines = {"any": general, "fixed": fixed, "peer": peer}
        ours, own, theirs = race(engines, image, options.rounds, options.seconds).values()
        speeds.append(
            f"| {name} | {'×'.join(map(str, image.shape))} | {ours:.3g} | {own:.3g} | {theirs:.3g} "
            f"| {ours / own:.2f}× | {theirs / ours:.2f}× |"
        )
    compiles = f"{compiling:.1f} | {fixed_compiles[0]:.1f} | {compiling / fixed_compiles[0]:.2f}×"
    return speeds, f"| {name} | {compiles} | {extra:.1f} | {growing:.1f} | {count} | {growth} |"


def print_header(*titles: str) -> None:
    print("|", " | ".join(titles), "|")
    print("|---" * len(titles) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.15, help="of a turn, and before it")
    parser.add_argument("--sizes", type=int, default=500, help="how many different ones to call")
    parser.add_argument("--patience", type=float, default=10, help="seconds for those calls")
    options, costs = parser.parse_args(), []
    warm_up()
    times = "any size, ms", "fixed, ms", "onnxruntime, ms"
    print_header("model", "input", *times, "against fixed", "lead")
    for name in options.only:
        speeds, cost = measure(name, CASES[name], options)
        print(*speeds, sep="\n", flush=True)
        costs.append(cost)
    print()
    compiles = "compile, s", "fixed, s", "against fixed"
    extras = "new size, +ms", "largest so far, +ms"
    print_header("model", *compiles, *extras, "sizes", "memory, +MB", "cache, +bytes")
    print(*costs, sep="\n")


if __name__ == "__main__":
    main()
