"""Telling a gain from noise. Rivals are timed in turns, so that a slow moment hits them alike."""

from collections.abc import Callable, Sequence

import numpy as np

from convopt.model.runner import NativeRunner
from convopt.ports import Array

Timer = Callable[[NativeRunner, Sequence[Array]], Array]
"""Runs once on the arguments and result buffers, and gives the seconds that each kernel took."""

TURNS = 15
_FIRST_TURNS = 4
_MIN_GAIN = 0.02


def time_kernels(runner: NativeRunner, arrays: Sequence[Array]) -> Array:
    return runner.executable.time_calls(list(arrays))


def ratio(times: Sequence[float], rival: Sequence[float]) -> float:
    return float(np.median(_ratios(times, rival)))


def beats(times: Sequence[float], rival: Sequence[float]) -> bool:
    """Faster by `_MIN_GAIN` in 12 turns of 15. Of equals, fewer than one in fifty would be."""
    return bool(np.quantile(_ratios(times, rival), 0.75, method="higher") < 1 - _MIN_GAIN)


def is_hopeless(times: Sequence[float], rival: Sequence[float]) -> bool:
    return len(times) >= _FIRST_TURNS and ratio(times, rival) > 1


def _ratios(times: Sequence[float], rival: Sequence[float]) -> Array:
    return np.maximum(times, 1e-9) / np.maximum(rival, 1e-9)


def in_turn(count: int, turn: int) -> list[int]:
    """The order of `count` rivals in that turn. Each goes first as often as the others."""
    return [(turn + place) % count for place in range(count)]
