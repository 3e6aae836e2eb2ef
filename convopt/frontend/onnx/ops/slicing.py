"""Ops that cut, join and extend tensors."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, require_storable
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import Tensor, indices_over
from convopt.multiples import ceil_div
from convopt.sizes import SizeError, agree, is_symbolic, symbols_in

_MOST_RUNS = 4  # Each is a kernel of its own. A reflected or a clamped border takes three.
_AXES_AT_ONCE = 2  # The number of kernels grows as this power of the runs.

_Run = tuple[int, int, int]
"""An arithmetic progression: its first value, its step and its count."""


def _strided(build: Builder, tensor: Tensor, runs: Mapping[int, _Run]) -> Tensor:
    shape, subscripts = list(tensor.shape), indices_over(tensor.shape)
    for axis, (first, step, count) in runs.items():
        shape[axis], subscripts[axis] = count, subscripts[axis] * step + first
    return build.window(tensor[subscripts], shape)


def _runs(positions: Sequence[int]) -> Iterator[_Run]:
    start = 0
    while start < len(positions):
        end = min(start + 2, len(positions))
        step = positions[end - 1] - positions[start]
        while end < len(positions) and positions[end] - positions[end - 1] == step:
            end += 1
        # An ascending run gets the position that it shares with the one before. After a border,
        # that makes it the whole axis, so the layer before can write it in its place.
        if step != 1 and end < len(positions) - 1 and end - start > 1:
            end -= positions[end - 1] + 2 == positions[end] + 1 == positions[end + 1]
        yield positions[start], step, end - start
        start = end


def take(build: Builder, tensor: Tensor, positions: Mapping[int, Sequence[int]]) -> Tensor:
    """`np.take` along each axis. A few evenly spaced runs are a window each, and need no table."""
    runs: dict[int, list[_Run]] = {}
    for axis, places in sorted(positions.items()):
        if tensor.array is not None:
            tensor = Tensor.constant(np.take(tensor.array, np.asarray(places, np.int64), axis))
        elif len(found := list(_runs(places)) or [(0, 1, 0)]) > _MOST_RUNS:
            tensor = build.gather(tensor, axis, Tensor.constant(places, np.int64, "positions"))
        else:
            runs[axis] = found
            if len(runs) == _AXES_AT_ONCE:
                tensor, runs = _mosaic(build, tensor, runs, {}), {}
    return _mosaic(build, tensor, runs, {})


def _mosaic(
    build: Builder, tensor: Tensor, runs: Mapping[int, Sequence[_Run]], chosen: Mapping[int, _Run]
) -> Tensor:
    """A window for each choice of one run along every axis, so that no element is copied twice."""
    if (axis := next((axis for axis in runs if axis not in chosen), None)) is None:
        return _strided(build, tensor, chosen)
    pieces = [_mosaic(build, tensor, runs, {**chosen, axis: run}) for run in runs[axis]]
    return build.concat(pieces, axis)


def _slice(node: Node, build: Builder) -> Tensor:
    tensor, starts, ends = node[0], node.integers("starts", 1) or [], node.integers("ends", 2) or []
    axes = tensor.axes(node.integers("axes", 3) or range(len(starts)))
    steps = node.integers("steps", 4) or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise Error("it needs as many starts, ends, axes and steps, and no step of 0")
    runs: dict[int, _Run] = {}
    for axis, start, end, step in zip(axes, starts, ends, steps):
        # Unlike Python, ONNX moves a start that lies before the first element onto it.
        size, is_back = tensor.shape[axis], step < 0
        first = _clamped(start, size, 0, size - is_back)
        stop = _clamped(end, size, -is_back, size - is_back)
        count = size and max(ceil_div(first - stop if is_back else stop - first, abs(step)), 0)
        runs[axis] = first, 1 if count in (0, 1) else step, count
    return _strided(build, tensor, runs)


def _clamped(position: int, size: int, low: int, high: int) -> int:
    """A negative position counts from the end."""
    position += size if position < 0 else 0
    return low if position < low else high if position > high else position


def _split(node: Node, build: Builder) -> list[Tensor]:
    tensor, count = node[0], len(node.proto.output)
    axis = tensor.axis(node.attribute("axis", 0))
    size = tensor.shape[axis]
    if (stated := node.attribute("num_outputs", count)) != count:
        raise Error(f"num_outputs is {stated}, but it has {count} outputs")
    share = ceil_div(size, count)
    sizes = node.integers("split", 1) or [*[share] * (count - 1), size - share * (count - 1)]
    if len(sizes) != count or not agree(sum(sizes), size) or any(part < 0 for part in sizes):
        raise Error(f"{size} elements cannot be split into {count} parts of {sizes}")
    starts = accumulate(sizes, initial=0)
    return [_strided(build, tensor, {axis: (start, 1, n)}) for start, n in zip(starts, sizes)]


def _concat(node: Node, build: Builder) -> Tensor:
    return build.concat(node.present, node[0].axis(node.attribute("axis")))


def _pad(node: Node, build: Builder) -> Tensor:
    tensor, pads, listed = node[0], node.integers("pads", 1) or [], node.integers("axes", 3)
    axes = tensor.axes(range(tensor.rank) if listed is None else listed)
    if len(pads) != 2 * len(axes):
        raise Error(f"pads must be {2 * len(axes)} numbers, not {pads}")
    before, after = [0] * tensor.rank, [0] * tensor.rank
    for axis, start, end in zip(axes, pads, pads[len(axes) :]):
        before[axis], after[axis] = start, end
    mode = node.choice("mode", ("constant", "reflect", "edge", "wrap"))
    if mode == "constant":
        return _pad_with_value(node, build, before, after)
    node.without_effect("value")
    tensor = build.pad(tensor, [min(pad, 0) for pad in before], [min(pad, 0) for pad in after])
    positions: dict[int, Sequence[int]] = {}
    for axis in axes:
        amounts = max(before[axis], 0), max(after[axis], 0)
        if any(amounts):
            if not tensor.shape[axis]:
                raise Error(f"axis {axis} is empty, so mode = {mode} has nothing to pad it with")
            if is_symbolic(tensor.shape[axis], *amounts):
                tensor = _with_borders(build, tensor, axis, mode, *amounts)
                continue
            require_storable([tensor.shape[axis] + sum(amounts)], np.dtype(np.int64))
            positions[axis] = np.pad(np.arange(tensor.shape[axis]), amounts, mode).tolist()
    return take(build, tensor, positions)


def _with_borders(
    build: Builder, tensor: Tensor, axis: int, mode: str, before: int, after: int
) -> Tensor:
    """For symbolic sizes. Each border must be one run, so it cannot be longer than the axis."""
    size, step = tensor.shape[axis], {"reflect": -1, "edge": 0, "wrap": 1}[mode]
    if step and any(amount > size + min(step, 0) for amount in (before, after)):
        raise SizeError("its pads are longer than the axis", symbols_in(size, before, after))
    starts = {"reflect": (before, size - 2), "edge": (0, size - 1), "wrap": (size - before, 0)}
    left, right = (
        _strided(build, tensor, {axis: (first, step, count)}) if count else None
        for first, count in zip(starts[mode], (before, after))
    )
    return build.concat([piece for piece in (left, tensor, right) if piece], axis)


def _pad_with_value(
    node: Node, build: Builder, before: Sequence[int], after: Sequence[int]
) -> Tensor:
    tensor, value = node[0], node.optional(2)
    if value is None or value.size == 0:
        return build.pad(tensor, before, after, node.attribute("value", 0))
    if value.number is not None:
        return build.pad(tensor, before, after, value.number)
    # A window's fill is a constant, so a value that arrives at run time is selected in.
    inside = build.pad(Tensor.constant(np.broadcast_to(True, tensor.shape)), before, after)
    operands = inside, build.pad(tensor, before, after), build.reshape(value, ())
    return build.map(lambda is_inside, x, fill: is_inside.select(x, fill), *operands)


CONVERTERS: dict[str, Converter] = {
    "Concat": _concat,
    "Pad": _pad,
    "Slice": _slice,
    "Split": _split,
}
