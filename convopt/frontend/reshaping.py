"""Where each element of a reshaped tensor comes from."""

from collections.abc import Sequence
from math import prod

from convopt.dialects.index import Index, delinearize, linearize
from convopt.sizes import highest


def reshaping_subscripts(
    old: Sequence[int], new: Sequence[int], indices: Sequence[Index]
) -> list[Index]:
    """The subscripts in the shape `old` of the element at `indices` in the shape `new`.

    It pairs off the shortest runs of axes that hold equally many elements.
    An axis that the reshape leaves alone is then subscripted by a plain variable.
    """
    subscripts: list[Index] = []
    taken = 0
    while (start := len(subscripts)) < len(old):
        if old[start] == 1:
            is_kept = taken < len(new) and new[taken] == 1
            subscripts.append(indices[taken] if is_kept else Index())
            taken += is_kept
            continue
        first, end = taken, start + 1
        while (made := prod(new[first:taken])) != (needed := prod(old[start:end])):
            # A run that is longer than it need be is right too, so a guess does no harm.
            is_short = end == len(old) or (taken < len(new) and highest(needed - made) > 0)
            taken, end = (taken + 1, end) if is_short else (taken, end + 1)
        run = [axis for axis in range(first, taken) if new[axis] != 1]
        flat = linearize([indices[axis] for axis in run], [new[axis] for axis in run])
        subscripts += delinearize(flat, old[start:end])
    return subscripts
