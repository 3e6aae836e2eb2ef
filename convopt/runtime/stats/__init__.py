"""What a run of loop IR costs, in numbers that are the same on every machine.

Affine control flow does not depend on data, so nothing is executed: `counts` multiplies each op by
how often it runs, and `cache` lists the addresses in program order and replays them.
"""

from convopt.runtime.stats.cache import CACHE_BYTES, LINE_BYTES, count_misses
from convopt.runtime.stats.counts import Counts, count_operations

__all__ = ["CACHE_BYTES", "LINE_BYTES", "Counts", "count_misses", "count_operations"]
