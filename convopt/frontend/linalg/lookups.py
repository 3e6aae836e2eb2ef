"""The ops of a linalg body that are not arithmetic: indices, extracts and assertions.

Front ends flip, upsample and pad by a `tensor.extract` at subscripts that the body computes, often
through floats. However they are written, they depend only on the loops. So they are evaluated now
for every iteration, and an affine subscript is fitted to that table:

    fptosi(min(floor(sitofp(i) / 2.0), 7.0))   ->   0 0 1 1 2 2 3 3 ...   ->   i floordiv 2

An assertion is evaluated in the same way, and goes if it always holds.

Symbolic sizes allow no table. There the arithmetic itself is followed, and a subscript that is not
affine becomes a `conv.gather`.
"""

from bisect import bisect_left
from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.constants import from_array
from convopt.dialects.conv import GatherOp, IotaOp
from convopt.dialects.conv.scalar import convert
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import shape_of
from convopt.frontend.linalg.elementwise import ScalarCode, compute
from convopt.frontend.linalg.folding import Array, compute_scalar, constant_array, is_arithmetic
from convopt.frontend.linalg.moves import joined, loops_over, taken, whole
from convopt.frontend.linalg.nest import Body, NoStage
from convopt.frontend.linalg.producers import span_of, through_moves, uniform_value
from convopt.frontend.linalg.shape_arithmetic import reads_sizes, subscript_of
from convopt.runtime.interpreter.scalars import storage_type
from convopt.runtime.interpreter.slabs import Slab
from convopt.sizes import is_symbolic

_LARGEST_TABLE = 1 << 22
_MOST_PIECES = 4  # Each is a kernel. A reflected or a clamped border takes three.
_LARGEST_DIVISOR = 4096


def resolve_lookups(builder: Builder, body: Body) -> None:
    """Make each index and extract one of the body's reads. Raises `NoStage` if one cannot be."""
    *ops, end = body.block.ops
    # An output changes while the loops run, even if it starts as a constant.
    tables = _Tables(body, set(body.block.args[len(body.block.args) - len(end.operands) :]))
    counters: dict[SSAValue, str] = {}
    for op in ops:
        if isinstance(op, linalg.IndexOp):
            loop, extent = list(body.loops.items())[op.dim.value.data]
            body.reads[op.result] = Read(_counter(builder, extent), [Index.of(loop)])
            counters[op.result] = loop
        elif isinstance(op, tensor.ExtractOp) and _has_sizes(body, op):
            body.reads[op.result] = _as_symbolic_read(builder, body, op, counters, tables)
        elif isinstance(op, affine.ComputeIndexOp):
            table = tables.of(op.results[0])
            varying = [Index.of(x) for x, n in zip(body.loops, table.shape) if n > 1]
            body.reads[op.results[0]] = Read(_constant(builder, table.squeeze()), varying)
        elif isinstance(op, tensor.ExtractOp):
            places = list(map(tables.of, op.indices))
            body.reads[op.result] = _as_read(builder, op.tensor, places, list(body.loops))
        elif op.name == "cf.assert":
            if not tables.of(op.operands[0]).all():
                raise NoStage
        elif not is_arithmetic(op):
            raise NoStage


def _counter(builder: Builder, extent: int) -> SSAValue:
    if not is_symbolic(extent):
        return _constant(builder, np.arange(extent))
    iota = builder.insert(IotaOp.get(Index.of("d0"), loops := {"d0": extent})).result
    return compute(builder, [whole(iota, loops)], loops, partial(_cast, affine.INDEX))


def _cast(type_: Attribute, value: SSAValue) -> Operation:
    return arith.IndexCastOp(value, type_)


def _has_sizes(body: Body, op: tensor.ExtractOp) -> bool:
    used = (value for inner in (op, *body.needed_ops(op.indices)) for value in inner.operands)
    return is_symbolic(*body.loops.values(), *shape_of(op.tensor)) or any(map(reads_sizes, used))


def _as_symbolic_read(
    builder: Builder,
    body: Body,
    op: tensor.ExtractOp,
    counters: Mapping[SSAValue, str],
    tables: "_Tables",
) -> Read:
    source, subscripts = op.tensor, list[Index]()
    for axis, place in enumerate(op.indices):
        index = subscript_of(place, counters, body.loops)
        if index is None or not span_of(index, body.loops).within(shape_of(source)[axis]):
            sources = body.sources(place)
            varying = list(variables_of(i for v in sources for i in body.reads[v].subscripts))
            if len(varying) != 1 or not tables.outputs.isdisjoint(sources):
                raise NoStage
            source = _gathered(builder, body, source, axis, place, varying[0])
            index = Index.of(varying[0])
        subscripts.append(index)
    return Read(source, subscripts)


def _gathered(
    builder: Builder, body: Body, source: SSAValue, axis: int, place: SSAValue, loop: str
) -> SSAValue:
    """`source`, in which `axis` has the cell that `place` names for each iteration of `loop`."""
    code = ScalarCode({loop: (extent := body.loops[loop])})
    cells = code.finish(builder, convert(code.block, code.copy(body, [place], {})[0], i64))
    loops = loops_over([extent if a == axis else n for a, n in enumerate(shape_of(source))])
    others = list(map(Index.of, loops))
    picks = Read(cells, [others.pop(axis)])
    return builder.insert(GatherOp.get(Read(source, others), picks, loops, axis)).result


def _constant(builder: Builder, indices: Array) -> SSAValue:
    return builder.insert(arith.ConstantOp(from_array(indices, affine.INDEX))).result


class _Tables:
    def __init__(self, body: Body, outputs: set[SSAValue]) -> None:
        self._body, self.outputs = body, outputs
        self._known: dict[SSAValue, Any] = {}

    def of(self, value: SSAValue) -> Array:
        """`value` in every iteration: an axis for each loop, of size one if it does not vary."""
        for op in self._body.needed_ops([value]):
            if op.results[0] not in self._known:
                operands = list(map(self._lookup, op.operands))
                if prod(np.broadcast_shapes(*map(np.shape, operands))) > _LARGEST_TABLE:
                    raise NoStage
                self._known[op.results[0]] = compute_scalar(op, operands)
        return np.array(self._lookup(value), copy=None, ndmin=len(self._body.loops))

    def _lookup(self, value: SSAValue) -> Any:
        if value not in self._known:
            self._known[value] = None if value in self.outputs else self._read(value)
        if self._known[value] is None:
            raise NoStage
        return self._known[value]

    def _read(self, value: SSAValue) -> Any:
        loops = self._body.loops
        read = through_moves(self._body.reads.get(value, Read(value, [])), loops)
        if (number := uniform_value(read.tensor)) is not None:
            return np.array(number).astype(storage_type(value))[()]
        array = constant_array(read.tensor)
        count = prod(loops[x] for x in variables_of(read.subscripts))
        if array is None or is_symbolic(count) or count > _LARGEST_TABLE:
            return None
        fixed = {loop: 1 if is_symbolic(extent) else extent for loop, extent in loops.items()}
        return Slab.of(fixed).gather(array, read.subscripts)


def _as_read(builder: Builder, source: SSAValue, places: list[Array], loops: list[str]) -> Read:
    subscripts: list[Index] = []
    for axis, (table, size) in enumerate(zip(places, shape_of(source), strict=True)):
        if table.min() < 0 or table.max() >= size:
            raise NoStage  # The loops will report that.
        if (index := _fit(table, loops)) is None:
            varying = [loop for loop, extent in zip(loops, table.shape) if extent > 1]
            if len(varying) > 1:
                raise NoStage
            source, index = _rearranged(builder, source, axis, table.ravel()), Index.of(varying[0])
        subscripts.append(index)
    return Read(source, subscripts)


def _fit(table: Array, loops: list[str]) -> Index | None:
    """A sum of one term for each loop that gives `table`."""
    corner = int(table.flat[0])
    total = Index(corner)
    for axis, loop in enumerate(loops):
        line = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)[:, 0]
        if (term := _fit_line(line - corner, loop)) is None:
            return None
        total += term
    return (
        total if (Slab.of(dict(zip(loops, table.shape))).evaluate(total) == table).all() else None
    )


def _fit_line(line: Array, loop: str) -> Index | None:
    """`(slope * loop + offset) floordiv divisor`, with the least divisor that gives `line`."""
    if len(line) == 1:
        return Index(int(line[0]))
    if np.ptp(np.diff(line)) > 1 or np.ptp(line - np.linspace(line[0], line[-1], len(line))) > 2:
        return None  # It strays too far from a straight line to be worth the search.
    counter = np.arange(len(line))
    for divisor in range(1, min(len(line), _LARGEST_DIVISOR) + 1):
        guess = int(line[-1] - line[0]) * divisor // (len(line) - 1)
        for slope in (guess, guess + 1):
            # Each cell allows a range of `divisor` offsets, which starts here.
            starts = line * divisor - counter * slope
            if np.ptp(starts) < divisor:
                return (Index.of(loop) * slope + int(starts.max())) // divisor
    return None


def _rearranged(builder: Builder, source: SSAValue, axis: int, cells: Array) -> SSAValue:
    """`source.take(cells, axis)`, as a concatenation of the longest runs that windows can read."""
    pieces: list[SSAValue] = []
    while len(cells):
        if len(pieces) == _MOST_PIECES:
            raise NoStage

        def fit(count: int, cells: Array = cells) -> Index | None:
            return _fit_line(cells[:count], f"d{axis}")

        count = bisect_left(range(1, len(cells) + 1), True, key=lambda n: fit(n) is None)
        index = fit(count)
        assert index is not None
        pieces.append(taken(builder, source, axis, index, count))
        cells = cells[count:]
    return joined(builder, pieces, axis)
