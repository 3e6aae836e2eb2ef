"""The gathers and scatters: reading and writing at listed places."""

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
from convopt.sizes import is_symbolic

_MOST_ROUNDS = 16  # Each is a pass over all of the data, with code of its own.
_COMBINERS: dict[str, Formula] = {
    "none": lambda old, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "max": Scalar.max,
    "min": Scalar.min,
}


def _indices(node: Node) -> Array:
    """Where they must be constant."""
    return np.asarray(node.known(1))


def _from_the_start(indices: Array, sizes: int | Array) -> Array:
    """ONNX counts a negative index from the end."""
    if indices.dtype.kind != "i" or ((indices < -sizes) | (indices >= sizes)).any():
        raise Error(f"its indices must be integers from {-sizes} to {sizes - 1}")
    return np.where(indices < 0, indices + np.int64(sizes), indices)


def _cells_of(places: Array, grid: Sequence[int]) -> Array:
    """The number in `grid` of each place. The last axis of `places` holds the subscripts."""
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), grid))


def _grid_and_row(data: Tensor, indices: Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The axes that the indices of GatherND or ScatterND pick from, and those that stay whole."""
    if not indices.rank or not 0 < indices.shape[-1] <= data.rank:
        raise Error(f"its indices must end in an axis of 1 to {data.rank} subscripts")
    return data.shape[: indices.shape[-1]], data.shape[indices.shape[-1] :]


def _taken(build: Builder, tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
    if indices.array is None:
        return build.gather(tensor, axis, indices)
    if is_symbolic(size := tensor.shape[axis]):
        listed = indices.array.ravel().tolist()
        if not all(-size <= position < size for position in listed):
            raise Error(f"its indices must be integers from {-size} to {size - 1}")
        positions = [position + size if position < 0 else position for position in listed]
    else:
        positions = _from_the_start(indices.array, size).ravel().tolist()
    taken = take(build, tensor, {axis: positions})
    return build.reshape(taken, [*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :]])


def _gather(node: Node, build: Builder) -> Tensor:
    return _taken(build, node[0], node[0].axis(node.attribute("axis", 0)), node[1])


def _gather_nd(node: Node, build: Builder) -> Tensor:
    """PyTorch writes `x[:, indices]` as this op, with one subscript for each place."""
    node.choice("batch_dims", (0,))
    grid, row = _grid_and_row(node[0], node[1])
    if len(grid) == 1:
        cells = build.reshape(node[1], node[1].shape[:-1])
    else:
        cells = Tensor.constant(_cells_of(_from_the_start(_indices(node), np.array(grid)), grid))
    return _taken(build, build.reshape(node[0], [prod(grid), *row]), 0, cells)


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
    in_box = _cells_of(places - low, box)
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


def _scatter(node: Node, build: Builder, indices: Array, rows: Tensor) -> Tensor:
    """Each element of the result picks its update, so no two iterations write the same place."""
    data, reduction = node[0], node.choice("reduction", _COMBINERS)
    places = _from_the_start(indices, np.array(grid := data.shape[: indices.shape[1]]))
    if not rows.size:
        return data

    def updated(is_updated: Scalar, old: Scalar, new: Scalar) -> Scalar:
        return is_updated.select(_COMBINERS[reduction](old, new), old)

    for numbers in _rounds(_cells_of(places, grid), reduction != "none"):
        spread = _laid_out(build, rows, numbers, places[numbers], grid)
        data = build.map(updated, _mask(places[numbers], grid, data.rank), data, spread)
    return data


def _scatter_nd(node: Node, build: Builder) -> Tensor:
    indices, (grid, row) = _indices(node), _grid_and_row(node[0], node[1])
    if node[2].shape != (shape := indices.shape[:-1] + row):
        raise Error(f"its updates must have the shape {shape}, not {node[2].shape}")
    places = indices.reshape(-1, len(grid))
    return _scatter(node, build, places, build.reshape(node[2], [len(places), *row]))


def _scatter_elements(node: Node, build: Builder) -> Tensor:
    """PyTorch writes `x[:, 1] = y` as this op. An update keeps its place along the other axes."""
    indices, axis = _indices(node), node[0].axis(node.attribute("axis", 0))
    if indices.ndim != node[0].rank or node[2].shape != indices.shape:
        raise Error(f"its indices and updates must have one shape, of rank {node[0].rank}")
    require_storable([indices.size, indices.ndim], indices.dtype)
    own = enumerate(np.indices(indices.shape))
    places = np.stack([indices if n == axis else cells for n, cells in own], -1)
    places = places.reshape(-1, indices.ndim)
    return _scatter(node, build, places, build.reshape(node[2], [len(places)]))


CONVERTERS: dict[str, Converter] = {
    "Gather": _gather,
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
}
