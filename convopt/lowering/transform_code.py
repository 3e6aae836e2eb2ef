"""Straight-line code that multiplies a short vector by a constant matrix, in few operations.

Zeros cost nothing and ones cost an addition. Two rows that differ only in some signs are the sum
and the difference of the same two parts, and so are two such columns. Winograd's matrices are full
of such pairs, because their points come as ±p.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, TypeVar

T = TypeVar("T")
Matrix = Sequence[Sequence[Any]]
"""Of floats, integers or fractions."""
Terms = list[tuple[float, T]]

Emit = Callable[[str, Sequence[T | float]], T]
"""Applies "add", "sub", "mul", "fma" or "constant" to values and numbers."""


def _mirrored_pairs(lines: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    paired: set[int] = set()
    for i, j in combinations(range(len(lines)), 2):
        entries = [(a, b) for a, b in zip(lines[i], lines[j]) if a or b]
        signs = {a == b for a, b in entries}
        is_mirrored = len(signs) == 2 and all(abs(a) == abs(b) for a, b in entries)
        if is_mirrored and len(entries) > 2 and not paired & {i, j}:
            pairs.append((i, j))
            paired |= {i, j}
    return pairs


def _weighted_sum(terms: Terms[T], emit: Emit[T]) -> T:
    terms = sorted((term for term in terms if term[0]), key=lambda term: term[0] != 1)
    if not terms:
        return emit("constant", [0.0])
    (factor, total), *others = terms
    if factor != 1:
        total = emit("mul", [factor, total])
    for factor, value in others:
        if abs(factor) == 1:
            total = emit("add" if factor == 1 else "sub", [total, value])
        else:
            total = emit("fma", [factor, value, total])
    return total


def multiply(matrix: Matrix, values: Sequence[T], emit: Emit[T]) -> list[T]:
    results: dict[int, T] = {}
    for i, j in _mirrored_pairs(matrix):
        terms = list(zip(matrix[i], matrix[j], values))
        even = _weighted_sum([(a, value) for a, b, value in terms if a == b], emit)
        odd = _weighted_sum([(a, value) for a, b, value in terms if a != b], emit)
        results[i], results[j] = emit("add", [even, odd]), emit("sub", [even, odd])
    rows = {i: list(zip(row, values)) for i, row in enumerate(matrix) if i not in results}
    for i, j in _mirrored_pairs(list(zip(*(matrix[row] for row in rows)))):
        total, difference = (emit(kind, [values[i], values[j]]) for kind in ("add", "sub"))
        for terms in rows.values():
            (a, _), (b, _) = terms[i], terms[j]
            terms[i], terms[j] = (a, total if a == b else difference), (0, total)
    results |= {i: _weighted_sum(terms, emit) for i, terms in rows.items()}
    return [results[i] for i in range(len(matrix))]


@cache
def count_operations(matrix: Any) -> int:
    kinds: list[str] = []
    multiply(matrix, [None] * len(matrix[0]), lambda kind, _: kinds.append(kind))
    return len(kinds)
