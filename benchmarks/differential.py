"""Random small networks on realistic data, judged against float64 by docs/numerics.md.

python benchmarks/differential.py --default --trained --layers 3
python benchmarks/differential.py --networks 500    # Also named algorithms and thread counts
python benchmarks/differential.py --quantized --networks 150
"""

import argparse
import faulthandler
import logging
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would spin.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

import numpy as np
from differential_checks import (  # pyright: ignore[reportMissingImports]
    check_network,
    check_quantized_network,
)

EXPORT_EVERY = 100


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare random networks with a reference.")
    parser.add_argument("--networks", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--layers", type=int, default=4, help="the most in a float network")
    parser.add_argument("--default", action="store_true", help="default settings; export a few")
    parser.add_argument("--trained", action="store_true", help="draw on all of two ResNets")
    parser.add_argument("--quantized", action="store_true", help="in 8 bits, against onnxruntime")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # onnxruntime's quantiser has advice on every network.
    faulthandler.enable()
    drawn_from: dict[str, object] = {"most_layers": options.layers}
    if options.trained:
        from trained import MODELS, weights_of

        weights = (w for name in MODELS for w in weights_of(name).values())
        drawn_from["trained"] = [w for w in weights if w.ndim == 4]
    counts: Counter[str] = Counter()
    failed: list[int] = []
    shares: list[float] = []
    for seed in (seeds := range(options.first_seed, options.first_seed + options.networks)):
        try:
            if options.quantized:
                census, share = check_quantized_network(seed)
            else:
                is_exported = options.default and seed % EXPORT_EVERY == 0
                census, share = check_network(seed, options.default, is_exported, **drawn_from)
            counts += census
            # At a jump, a right result may use up all of its tolerance.
            shares += [] if census["Networks with a steep op"] else [share]
        except Exception:
            failed.append(seed)
            print(f"seed {seed}: {traceback.format_exc(-2)}", file=sys.stderr)
        if (seed + 1) % 25 == 0:
            print(f"seeds below {seed + 1} are done, {len(failed)} failed", file=sys.stderr)
    print("| Checked | Count |\n|---|--:|")
    print("\n".join(f"| {name} | {count} |" for name, count in sorted(counts.items())))
    if shares:
        median, high, worst = np.percentile(shares, [50, 99, 100])
        print(
            f"of the tolerance: median {median:.1%}, 99th percentile {high:.1%}, most {worst:.1%}"
        )
    print(f"{len(seeds)} networks, failed seeds {failed}, {time.process_time():.0f} s of CPU")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
