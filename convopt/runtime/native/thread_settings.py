"""How many threads a model has, and how long its idle workers spin."""

import os
from typing import Any

import numpy as np

from convopt.cpus import available_cpus
from convopt.errors import Error

MAX_THREADS = 256
DEFAULT_SPIN_MICROSECONDS = 1000  # Longer than the gaps between the kernels of a network.
_SPIN_VARIABLE = "CONVOPT_SPIN_MICROSECONDS"


def choose_threads(wanted: Any) -> int:
    """By default, the CPUs that the process may use."""
    if wanted is None:
        return min(available_cpus(), MAX_THREADS)
    if not isinstance(wanted, int | np.integer) or not 1 <= wanted <= MAX_THREADS:
        raise Error(f"threads must be a positive integer up to {MAX_THREADS}, not {wanted!r}")
    return int(wanted)


def spin_microseconds() -> int:
    if not (spin := os.environ.get(_SPIN_VARIABLE, str(DEFAULT_SPIN_MICROSECONDS))).isdecimal():
        raise Error(f"{_SPIN_VARIABLE} must be a whole number, not '{spin}'")
    return min(int(spin), 10**9)
