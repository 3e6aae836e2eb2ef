"""Random small networks against onnxruntime, over algorithms, threads and both back ends.

python benchmarks/differential.py --first-seed 0 --networks 2000
python benchmarks/differential.py --quantized --networks 150
"""

import argparse
import faulthandler
import logging
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

from random_networks import check_network  # pyright: ignore[reportMissingImports]


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare random networks with onnxruntime.")
    parser.add_argument("--networks", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--quantized", action="store_true", help="in 8 bits, in QDQ form")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # onnxruntime's quantiser has advice on every network.
    faulthandler.enable()
    counts: Counter[str] = Counter()
    failed: list[int] = []
    for seed in (seeds := range(options.first_seed, options.first_seed + options.networks)):
        try:
            counts += check_network(seed, options.quantized)
        except Exception:
            failed.append(seed)
            print(f"seed {seed}: {traceback.format_exc(-4)}", file=sys.stderr)
        if (seed + 1) % 25 == 0:
            print(f"seeds below {seed + 1} are done, {len(failed)} failed", file=sys.stderr)
    print("| Checked | Count |\n|---|--:|")
    print("\n".join(f"| {name} | {count} |" for name, count in sorted(counts.items())))
    print(f"{len(seeds)} networks, failed seeds {failed}, {time.process_time():.0f} s of CPU")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
