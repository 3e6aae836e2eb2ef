"""The long run of the fuzzers: mutated MLIR, pipelines, ONNX models and tuning records.

python benchmarks/fuzz_inputs.py --each 25000
"""

import argparse
import faulthandler
import gc
import os
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

from fuzzing import FUZZERS, fuzz  # pyright: ignore[reportMissingImports]

COLUMNS = ("inputs", "read", "transformed", "native", "numpy", "refused", "failed")
CPU_SECONDS = 20
MEMORY_BYTES = 6 << 30


class TooSlow(BaseException):
    """Not an `Exception`, so that nothing takes it for a refusal."""


def _interrupt(*_: Any) -> NoReturn:
    raise TooSlow


def run(kind: str, seeds: range, deep_every: int) -> Counter[str]:
    """Prints the first failure from each line of code."""
    counts: Counter[str] = Counter(inputs=len(seeds))
    places: set[tuple[str, int | None]] = set()
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            counts.update(fuzz(kind, seed, deep_every))
        except (Exception, TooSlow) as error:
            counts["failed"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            last = next(
                (f for f in frames[::-1] if "convopt" in Path(f.filename).parts), frames[-1]
            )
            if (
                isinstance(error, AssertionError | TooSlow)
                or (last.filename, last.lineno) not in places
            ):
                places.add((last.filename, last.lineno))
                print(f"{last.filename}:{last.lineno}\n{traceback.format_exc(-4)}", file=sys.stderr)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description="Feed damaged inputs to convopt.")
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(FUZZERS)}; by default all")
    parser.add_argument("--each", type=int, default=25_000, help="inputs of each kind")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deep-every", type=int, default=50, help="try to execute every Nth")
    options = parser.parse_args()
    faulthandler.enable()
    gc.set_threshold(50_000)  # Parsing makes so many objects that the collector would dominate.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _interrupt)
    seeds, failures = range(options.first_seed, options.first_seed + options.each), 0
    print(f"| Kind | {' | '.join(COLUMNS)} | CPU seconds |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    with TemporaryDirectory() as os.environ["CONVOPT_CACHE_DIR"]:
        for kind in options.kinds or FUZZERS:
            start, counts = time.process_time(), run(kind, seeds, options.deep_every)
            cells = " | ".join(str(counts[column]) for column in COLUMNS)
            print(f"| {kind} | {cells} | {time.process_time() - start:.0f} |", flush=True)
            failures += counts["failed"]
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
