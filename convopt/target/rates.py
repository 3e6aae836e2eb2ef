"""How fast a core computes, and how fast data reaches it. The cost model plans with these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rates:
    """The defaults are those of a recent x86 core. Rates of ops are in vectors per cycle."""

    fmas: float = 2
    adds: float = 3
    """In a mix with FMAs, as in Winograd's transforms."""
    spare_adds: float = 0
    """On adders of their own, beside FMAs at their full rate."""
    loads: float = 2
    stores: float = 2
    fma_latency: int = 4
    accumulators_in_flight: int = 8
    """How many independent sums keep the FMA units busy: their number times their latency."""

    # Bytes per cycle, for one core. All are below the best of a Zen 5, since a kernel shares them
    # with its other operands. Memory can give 9, but the ResNets ran 2 to 5% faster when planned
    # for 6.5.
    l2: float = 32
    l3: float = 16
    memory: float = 6.5

    streams_through_l2: bool = False
    """Whether what a non-temporal prefetch brings waits in L2, and is the first to leave it."""

    scalar_move_cycles: float = 2
    """For loading and storing one element on its own."""
