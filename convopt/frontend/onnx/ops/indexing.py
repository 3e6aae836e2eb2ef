"""Gather and ScatterND: reading and writing at listed places."""

import operator
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, require_storable
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.slicing import take
from convopt.frontend.onnx.scalars import Formula, Scalar
from convopt.frontend.onnx.tensors import Tensor

_MOST_ROUNDS = 16  # Each is a pass over all of the data, with code of its own.
_COMBINERS: dict[str, Formula] = {
    "none": lambda old, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "max": Scalar.max,
    "min": Scalar.min,
}


def _from_the_start(indices: Array, sizes: int | Array) -> Array:
    """ONNX counts a negative index from the end."""
    if indices.dtype.kind != "i" or ((indices < -sizes) | (indices >= sizes)).any():
        raise Error(f"its indices must be integers from {-sizes} to {sizes - 1}")
    return np.where(indices < 0, indices + np.int64(sizes), indices)


def _gather(node: Node, build: Builder) -> Tensor:
    tensor, indices = node[0], node[1]
    axis = tensor.axis(node.attribute("axis", 0))
    if indices.array is None:
        return build.gather(tensor, axis, indices)
    positions = _from_the_start(indices.array, tensor.shape[axis])
    taken = take(build, tensor, axis, positions.ravel().tolist())
    return build.reshape(taken, [*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :]])


def _rounds(cells: Array, are_all_needed: bool) -> Iterator[Array]:
    """The numbers of the updates, in groups within which no two go to the same cell."""
    if not are_all_needed:  # Of several for one cell, the last one stays.
        yield np.sort(len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1])
        return
    if (most := np.unique(cells, return_counts=True)[1].max()) > _MOST_ROUNDS:
        raise Error(f"{most} updates of one element are not supported, only {_MOST_ROUNDS}")
    pending = np.arange(len(cells))
    while len(pending):
        first = np.sort(np.unique(cells[pending], return_index=True)[1])
        yield pending[first]
        pending = np.delete(pending, first)


def _laid_out(
    build: Builder, rows: Tensor, numbers: Array, places: Array, grid: Sequence[int]
) -> Tensor:
    """A tensor with those `rows` at their `places` in `grid`. Its other cells have no meaning."""
    low, high = places.min(axis=0), places.max(axis=0) + 1
    box = (high - low).tolist()
    in_box = np.ravel_multi_index(tuple((places - low).T), box)
    # An assignment to a slice fills a box, in order, so it needs no table.
    if len(numbers) == rows.shape[0] == prod(box) and (np.diff(in_box) == 1).all():
        untouched = [0] * (rows.rank - 1)
        before, after = ([*side.tolist(), *untouched] for side in (low, np.array(grid) - high))
        return build.pad(build.reshape(rows, [*box, *rows.shape[1:]]), before, after)
    require_storable(grid, np.dtype(np.int32))
    table = np.zeros(grid, np.int32)
    table[tuple(places.T)] = numbers
    return build.gather(rows, 0, Tensor.constant(table, name="rows"))


def _mask(places: Array, grid: Sequence[int], rank: int) -> Tensor:
    """It has size 1 along each axis on which it does not depend."""
    require_storable(grid, np.dtype(np.bool_))
    mask = np.zeros([*grid, *[1] * (rank - len(grid))], np.bool_)
    mask[tuple(places.T)] = True
    for axis in range(len(grid)):
        if (mask == (first := mask.take([0], axis))).all():
            mask = first
    return Tensor.constant(mask, name="is_updated")


def _scatter_nd(node: Node, build: Builder) -> Tensor:
    """Each element of the result picks its update, so no two iterations write the same place."""
    data, indices, updates = node[0], node.known(1), node[2]
    reduction = node.choice("reduction", _COMBINERS)
    if indices is None or not indices.ndim or not 0 < indices.shape[-1] <= data.rank:
        raise Error(f"its indices must end in an axis of 1 to {data.rank} subscripts")
    grid, row = data.shape[: indices.shape[-1]], data.shape[indices.shape[-1] :]
    if updates.shape != (shape := indices.shape[:-1] + row):
        raise Error(f"its updates must have the shape {shape}, not {updates.shape}")
    places = _from_the_start(indices.reshape(-1, len(grid)), np.array(grid))
    if not updates.size:
        return data

    def updated(is_updated: Scalar, old: Scalar, new: Scalar) -> Scalar:
        return is_updated.select(_COMBINERS[reduction](old, new), old)

    rows = build.reshape(updates, [len(places), *row])
    cells = np.asarray(np.ravel_multi_index(tuple(places.T), grid))
    for numbers in _rounds(cells, reduction != "none"):
        spread = _laid_out(build, rows, numbers, places[numbers], grid)
        data = build.map(updated, _mask(places[numbers], grid, data.rank), data, spread)
    return data


CONVERTERS: dict[str, Converter] = {"Gather": _gather, "ScatterND": _scatter_nd}
