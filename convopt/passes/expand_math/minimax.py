"""The coefficients of the polynomials, fitted when they are first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_POINTS, _ROUNDS = 64, 12


@dataclass(frozen=True)
class Minimax:
    """The polynomial whose largest error from `function`, between `low` and `high`, is least.

    Errors count in units of `tolerance`, which may differ from point to point. By default it is the
    function itself, which makes them relative.
    """

    function: Callable[[float], float]
    low: float
    high: float
    degree: int
    tolerance: Callable[[float], float] | None = None

    @cached_property
    def coefficients(self) -> list[float]:
        """Lawson's algorithm: least squares, with ever more weight where the error is large."""
        chebyshev = np.cos((np.arange(_POINTS) + 0.5) * np.pi / _POINTS)
        points = self.low + (self.high - self.low) * (1 + chebyshev) / 2
        units = np.array([*map(self.tolerance or self.function, points)])
        powers = np.vander(points, self.degree + 1, increasing=True) / units[:, None]
        wanted = np.array([*map(self.function, points)]) / units
        weights, fitted = np.ones(_POINTS), np.empty(0)
        for _ in range(_ROUNDS):
            fitted = np.linalg.lstsq(powers * weights[:, None], wanted * weights)[0]
            weights *= np.sqrt(np.abs(powers @ fitted - wanted))
            weights /= weights.max()
        return fitted.tolist()
