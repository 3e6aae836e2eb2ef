"""`convopt run --stats`: print the counts by which the course grades."""

from dataclasses import asdict

from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error
from convopt.model.runner import as_loops
from convopt.runtime.stats import CACHE_BYTES, LINE_BYTES, count_misses, count_operations


def describe_stats(module: ModuleOp) -> str:
    module = as_loops(module)
    counts = asdict(count_operations(module))
    lines = [f"{name.replace('_', ' '):<22}{count:>14,}" for name, count in counts.items()]
    try:
        cache = f"{CACHE_BYTES // 1024} KiB in lines of {LINE_BYTES} bytes"
        lines.append(f"{'cache misses':<22}{count_misses(module):>14,}  ({cache})")
    except Error as error:
        lines.append(f"cache misses are not simulated: {error.message}")
    return "\n".join(lines)
