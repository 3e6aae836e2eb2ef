"""The long run of the property test of the loop steps and of `auto-schedule`.

python benchmarks/fuzz_steps.py --programs 20000
"""

import argparse
import gc
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

from random_schedules import (  # pyright: ignore[reportMissingImports]
    Tally,
    check_auto_schedule,
    check_program,
)


def print_table(tally: Tally) -> None:
    refused = Counter(name for name, _ in tally.refusals)
    ordered = Counter(name for name, error in tally.refusals if error.notes)
    rows = [(name, tally.requests[name], refused[name], ordered[name]) for name in tally.requests]
    total = ("all", tally.requests.total(), refused.total(), ordered.total())
    print("| Step | Requests | Refused | Refused for a dependence |\n|---|--:|--:|--:|")
    for name, requests, *counts in [*sorted(rows), total]:
        print(f"| {name} | {requests} | {' | '.join(f'{n / requests:.1%}' for n in counts)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description="Apply random steps to random programs.")
    parser.add_argument("--programs", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--native-every",
        type=int,
        default=50,
        help="every Nth also runs natively, and is printed and parsed back",
    )
    parser.add_argument("--schedule-every", type=int, default=1, help="auto-schedule every Nth")
    parser.add_argument("--plain", action="store_true", help="only affine ops on static memrefs")
    options = parser.parse_args()
    gc.set_threshold(50_000)  # Parsing makes so many objects that the collector would dominate.
    tally, failures = Tally(), 0
    for done, seed in enumerate(range(options.first_seed, options.first_seed + options.programs)):
        try:
            natively = seed % options.native_every == 0
            check_program(seed, tally, natively, not options.plain, natively)
            if seed % options.schedule_every == 0:
                check_auto_schedule(seed, natively, not options.plain, natively)
        except Exception:
            failures += 1
            traceback.print_exc()
        if (done + 1) % 250 == 0:
            print(f"{done + 1} programs, {failures} failures", file=sys.stderr)
    print_table(tally)
    print(f"{options.programs} programs, {failures} failures, {time.process_time():.0f} s of CPU")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
