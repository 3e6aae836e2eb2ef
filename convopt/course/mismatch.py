"""Showing a student which elements are wrong. Their pattern often gives the cause away."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_MOST_SHOWN = 25  # Elements of an array that is printed whole.
_MOST_ROWS, _MOST_COLUMNS = 16, 64


def describe_mismatch(
    name: str, found: Array, wanted: Array, is_wrong: Array, arguments: Mapping[str, Array]
) -> str:
    place = tuple(map(int, np.argwhere(is_wrong)[0]))
    lines = [
        f"{name}{list(place)} is {found[place]:.6g}, but should be {wanted[place]:.6g}; "
        f"{is_wrong.sum()} of {wanted.size} elements are wrong"
    ]
    if all(a.size <= _MOST_SHOWN and (a == a.round()).all() for a in arguments.values()):
        lines += [*_side_by_side(arguments), ""]
        lines += _side_by_side({f"your {name}": found, f"the right {name}": wanted})
    elif not is_wrong.all():
        lines += _map(name, is_wrong)
    return "\n".join(lines)


def _side_by_side(arrays: Mapping[str, Array]) -> list[str]:
    """Each array as a grid of numbers under its name, without its axes of one element."""
    columns: list[list[str]] = []
    for name, array in arrays.items():
        grid = np.atleast_2d(array.squeeze())
        cells = [[f"{round(x, 3):g}" for x in row] for row in grid.reshape(-1, grid.shape[-1])]
        width = max(len(cell) for row in cells for cell in row)
        columns.append([name, *(" ".join(cell.rjust(width) for cell in row) for row in cells)])
    height = max(map(len, columns))
    padded = [
        [line.ljust(max(map(len, column))) for line in column + [""] * (height - len(column))]
        for column in columns
    ]
    return [f"  {'     '.join(row)}".rstrip() for row in zip(*padded)]


def _map(name: str, is_wrong: Array) -> list[str]:
    """Over two axes: those along which the errors differ most, and then the longest."""

    def interest(axis: int) -> tuple[float, int]:
        share = np.moveaxis(is_wrong, axis, 0).reshape(is_wrong.shape[axis], -1).mean(1)
        return share.max() - share.min(), len(share)

    axes = sorted(sorted(range(is_wrong.ndim), key=interest)[-2:])
    others = tuple(axis for axis in range(is_wrong.ndim) if axis not in axes)
    share = np.atleast_2d(is_wrong.mean(others))
    names = dict(zip(axes, ("down", "across")[-len(axes) :]))
    subscripts = ", ".join(names.get(axis, ":") for axis in range(is_wrong.ndim))
    # A large map shrinks, so that its last rows and columns still show.
    whole = share.shape
    for axis, most in enumerate((_MOST_ROWS, _MOST_COLUMNS)):
        pieces = np.array_split(share, min(most, share.shape[axis]), axis)
        share = np.stack([piece.mean(axis) for piece in pieces], axis)
    marks = np.select([share == 0, share == 1], [".", "X"], "x")
    scale = "" if share.shape == whole else f", shrunk from {whole[0]}x{whole[1]}"
    legend = ". right, X wrong" + (", x partly wrong" if (marks == "x").any() else "")
    return [f"{name}[{subscripts}]{scale} ({legend}):", *(f"  {''.join(row)}" for row in marks)]
