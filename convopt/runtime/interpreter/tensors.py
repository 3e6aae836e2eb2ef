"""The ops of the `conv` dialect, on whole arrays."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from convopt.dialects import conv
from convopt.dialects.conv.geometry import Layout
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import shape_of
from convopt.errors import Error, naming_node
from convopt.runtime.interpreter import gradients
from convopt.runtime.interpreter.scalars import (
    as_unsigned,
    convert,
    function_named,
    run_scalar_code,
    storage_type,
)
from convopt.runtime.interpreter.slabs import Slab

Array = NDArray[Any]

_LONGEST_F32_SUM = 2048  # BLAS may add a sum in one row, which on flat data loses digits.
_REDUCERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
# An i1 wraps around like any integer, and true is -1.
_BIT_REDUCERS = {"add": np.logical_xor, "mul": np.minimum, "max": np.minimum, "min": np.maximum}


def evaluate(
    op: Operation, operands: Sequence[Array], wide: bool = False, out: Array | None = None
) -> Array:
    """The result of a convolution or a stage. With `wide`, floats are computed in float64."""
    if type(op) not in EVALUATORS:
        raise Error(f"the interpreter cannot evaluate '{op.name}' on tensors", op)
    if (result := out) is None:
        result = np.zeros(shape_of(op.results[0]), storage_type(op.results[0], wide))
    elif not isinstance(op, conv.WindowOp):  # A window writes every element.
        result[...] = 0
    with np.errstate(all="ignore"):
        EVALUATORS[type(op)](op, [np.asarray(operand) for operand in operands], result, wide)
    return result


def _window(op: conv.WindowOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    loops, subscripts, source = op.loops, op.reads[0].subscripts, operands[0]
    if not op.only_moves:
        source = convert(source, result.dtype)
        if op.offset:
            offset = np.array(op.offset_value).astype(source.dtype)
            source = function_named("arith.addi", source.dtype)(source, offset)
    for slab in Slab.of(loops).split(loops, [loops]):
        result[slab.slices(loops)] = slab.gather(source, subscripts, op.fill_value)


def _gather(op: conv.GatherOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    loops, (source, indices), length = op.loops, op.reads, op.length
    for slab in Slab.of(loops).split(loops, [loops]):
        picked = slab.gather(operands[1], indices.subscripts)
        if (wrong := picked[(picked < -length) | (picked >= length)]).size:
            message = f"the index {wrong[0]} is out of bounds of {source.tensor.type}"
            raise Error(naming_node(message, op), op)
        place = list(map(slab.evaluate, source.subscripts))
        place.insert(op.axis.value.data, picked)
        result[slab.slices(loops)] = operands[0][tuple(place)]


def _iota(op: conv.IotaOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    result[...] = Slab.of(op.loops).evaluate(op.value)


def _reduce(op: conv.ReduceOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    loops, kept, reads = op.loops, op.result_loops, op.reads
    axes = tuple(range(len(kept), len(loops)))
    reducer = (_BIT_REDUCERS if result.dtype == np.bool_ else _REDUCERS)[op.kind.data]
    total = np.float64 if result.dtype == np.float32 and reducer is np.add else result.dtype
    for slab in Slab.of(loops).split(kept, [loops]):
        terms = _arguments(slab, reads, operands, wide)
        (term,) = run_scalar_code(op.body, terms, wide) if op.body else terms
        elements = convert(term, result.dtype)
        result[slab.slices(kept)] = reducer.reduce(
            np.broadcast_to(elements, slab.shape), axes, total
        )


def _elementwise(
    op: conv.ElementwiseOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    loops, reads = op.loops, op.reads
    for slab in Slab.of(loops).split(loops, [loops]):
        runs = _holds(slab, op.guards)
        (values,) = run_scalar_code(op.body, _arguments(slab, reads, operands, wide), wide, runs)
        if op.into is None and not op.guards:
            result[slab.slices(loops)] = values
            continue
        runs = np.broadcast_to(runs, slab.shape)
        # The leading axis gives a result of rank zero something to subscript.
        *places, values = (
            np.broadcast_to(array, slab.shape)[runs]
            for array in (0, *map(slab.evaluate, op.destination), values)
        )
        result[np.newaxis][tuple(places)] = values


def _recurrence(
    op: conv.RecurrenceOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    """A loop that subscripts every state carries nothing, so its iterations run at once."""
    loops, reads, written = op.loops, op.reads, op.states
    states = [np.array(array, storage_type(r.tensor, wide)) for array, r in zip(operands, written)]
    sources = [*states, *operands[len(states) :]]
    ordered = [x for x in loops if not all(Index.of(x) in state.subscripts for state in written)]
    for step in np.ndindex(*(loops[name] for name in ordered)):
        slab = Slab(
            {**Slab.of(loops).ranges, **{x: range(i, i + 1) for x, i in zip(ordered, step)}}
        )
        # An argument may be a view of a state, which must not change before all are computed.
        arguments = [array.copy() for array in _arguments(slab, reads, sources, wide)]
        for state, read, value in zip(states, written, run_scalar_code(op.body, arguments, wide)):
            *place, value = np.broadcast_arrays(0, *map(slab.evaluate, read.subscripts), value)
            state[np.newaxis][tuple(place)] = value
    result[...] = states[0]


def _arguments(
    slab: Slab, reads: Sequence[Any], operands: Sequence[Array], wide: bool
) -> list[Array]:
    return [
        convert(slab.gather(operand, read.subscripts), storage_type(read.tensor, wide))
        for read, operand in zip(reads, operands, strict=True)
    ]


@dataclass(frozen=True)
class _Factor:
    """One side of a contraction: the loops that it varies in, and its elements in a slab."""

    loops: Collection[str]
    gather: Callable[[Slab], Array]


def _factor(source: Array, subscripts: Sequence[Index]) -> _Factor:
    return _Factor(variables_of(subscripts), lambda slab: slab.gather(source, subscripts))


def _sum_products(lhs: _Factor, rhs: _Factor, loops: Mapping[str, int], result: Array) -> None:
    """The first loops subscript `result`, and the others are summed over."""
    kept, summed = list(loops)[: result.ndim], list(loops)[result.ndim :]
    arrays = [{*lhs.loops, *summed}, {*rhs.loops, *summed}, kept]
    for slab in Slab.of(loops).split(kept, arrays):
        sides = [convert(side.gather(slab), result.dtype) for side in (lhs, rhs)]
        left, right = (
            np.broadcast_to(side, side.shape[: len(kept)] + slab.shape[len(kept) :])
            for side in sides
        )
        result[slab.slices(kept)] = _as_matrix_product(left, right, len(kept))


def _as_matrix_product(lhs: Array, rhs: Array, kept: int) -> Array:
    """`(lhs * rhs).sum()` over all but the first `kept` axes."""
    columns = [axis for axis in range(kept) if lhs.shape[axis] == 1]
    rows = [axis for axis in range(kept) if axis not in columns and rhs.shape[axis] == 1]
    shared = [axis for axis in range(kept) if axis not in columns + rows]
    summed = list(range(kept, lhs.ndim))

    def matrices(array: Array, *groups: list[int]) -> Array:
        sizes = [prod(array.shape[axis] for axis in group) for group in groups[:3]]
        return array.transpose([axis for group in groups for axis in group]).reshape(sizes)

    product = _matmul(
        matrices(lhs, shared, rows, summed, columns), matrices(rhs, shared, summed, columns, rows)
    )
    order = shared + rows + columns
    shape = [max(lhs.shape[axis], rhs.shape[axis]) for axis in order]
    return product.reshape(shape).transpose([order.index(axis) for axis in range(kept)])


def _matmul(lhs: Array, rhs: Array) -> Array:
    if lhs.dtype == np.float32 and lhs.shape[-1] > _LONGEST_F32_SUM:
        return lhs.astype(np.float64) @ rhs.astype(np.float64)
    if lhs.dtype.kind == "f":
        return lhs @ rhs
    # Only floats go through BLAS. They are exact while every sum fits in 53 bits.
    largest = prod(max(int(side.max()), -int(side.min())) for side in (lhs, rhs)) * lhs.shape[-1]
    through = np.float64 if largest < 1 << 53 else np.int64
    return convert((lhs.astype(through) @ rhs.astype(through)).astype(np.int64), lhs.dtype)


def _transform(op: conv.TransformOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    matrix, column = np.array(op.matrix), "matrix column"
    subscripts = [Index.of(column if name == op.along.data else name) for name in op.loops]
    _sum_products(
        _factor(matrix, [Index.of(op.along.data), Index.of(column)]),
        _factor(operands[0], subscripts),
        {**op.loops, column: matrix.shape[1]},
        result,
    )


def _contract(op: conv.ContractOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    if op.unsigned is not None:
        operands = [as_unsigned(operands[0]), *operands[1:]]
    lhs, rhs, *table = (_factor(array, read.subscripts) for array, read in zip(operands, op.reads))
    if op.paired is not None:
        return _sum_pairs(lhs, rhs, op, result)
    if op.is_indirect:
        lhs = _through_table(operands[0], table[0], op.reads[0].subscripts[0], op.fill_value)
    _sum_products(_masked(lhs, op.guards) if op.guards else lhs, rhs, op.loops, result)


def _sum_pairs(lhs: _Factor, rhs: _Factor, op: conv.ContractOp, result: Array) -> None:
    kept, summed = op.result_loops, tuple(range(result.ndim, len(op.loops) - 1))
    for slab in Slab.of(op.loops).split(kept, [op.loops]):
        sides = (np.broadcast_to(side.gather(slab), slab.shape) for side in (lhs, rhs))
        (a0, a1, a2), (b0, b1, b2) = (np.moveaxis(side, -1, 0) for side in sides)
        first, second, a, b = (convert(x, result.dtype) for x in (a0 + b1, a1 + b0, a2, b2))
        result[slab.slices(kept)] = (first * second + a * b).sum(summed, result.dtype)


def _holds(slab: Slab, guards: Sequence[Index]) -> Any:
    return reduce(np.logical_and, (slab.evaluate(guard) >= 0 for guard in guards), np.True_)


def _masked(factor: _Factor, guards: Sequence[Index]) -> _Factor:
    def gather(slab: Slab) -> Array:
        values = factor.gather(slab)
        return np.where(_holds(slab, guards), values, values.dtype.type(0))

    return _Factor({*factor.loops, *variables_of(guards)}, gather)


def _through_table(source: Array, table: _Factor, column: Index, fill: float) -> _Factor:
    rows = source.reshape(-1, source.shape[-1])

    def gather(slab: Slab) -> Array:
        wanted = table.gather(slab).astype(np.int64)
        nearest = np.clip(wanted, 0, len(rows) - 1)
        filler = np.array(fill).astype(rows.dtype)
        return np.where(wanted == nearest, rows[nearest, slab.evaluate(column)], filler)

    return _Factor({*table.loops, *column.variables()}, gather)


def _convolution(
    op: conv.ConvolutionOp, operands: Sequence[Array], result: Array, wide: bool
) -> None:
    image, filter_, *extras = operands
    sums = convolution_sums(op, image, filter_, wide)
    cells = places_in(op.settings.output_layout, sums.shape)
    result[cells] = apply_epilogue(op, sums, extras, wide)


def _channels_first(layout: Layout, shape: Sequence[int]) -> Slab:
    return Slab.of(dict(zip(f"nc{layout.spatial}", shape, strict=True)))


def places_in(layout: Layout, shape: Sequence[int]) -> tuple[Array, ...]:
    """Where `layout` stores each element of an array of shape [samples, channels, *spatial]."""
    n, c, *pixel = map(Index.of, f"nc{layout.spatial}")
    return tuple(map(_channels_first(layout, shape).evaluate, layout.subscripts(n, c, pixel)))


def convolution_sums(op: conv.ConvolutionOp, image: Array, filter_: Array, wide: bool) -> Array:
    """What the epilogue is given, as an array of shape [samples, filters, *outputs]."""
    settings, geometry = op.settings, op.geometry
    n, group, f, c = map(Index.of, "ngfc")
    outputs = {axis.letter: axis.output for axis in geometry.axes}
    kernel = {f"k{axis.letter}": axis.kernel for axis in geometry.axes}
    pixel, tap = [Index.of(name) for name in outputs], [Index.of(name) for name in kernel]

    sizes = {axis.letter: axis.size for axis in geometry.axes}
    unpacked = Slab.of({"n": geometry.batch, "c": geometry.channels, **sizes})
    padded = np.pad(
        unpacked.gather(image, settings.input_layout.subscripts(n, c, pixel)),
        [(0, 0), (0, 0), *((axis.before, axis.after) for axis in geometry.axes)],
        constant_values=np.array(settings.pad_value).astype(image.dtype),
    )

    kept = {"n": geometry.batch, "g": geometry.groups, "f": geometry.group_filters, **outputs}
    accumulators = np.empty(tuple(kept.values()), storage_type(op.accumulator, wide))
    under = [axis.padded_position(*place) for axis, *place in zip(geometry.axes, pixel, tap)]
    weight = settings.filter_layout.subscripts(group * geometry.group_filters + f, c, tap)
    _sum_products(
        _factor(filter_, weight),
        _factor(padded, [n, group * geometry.group_channels + c, *under]),
        {**kept, "c": geometry.group_channels, **kernel},
        accumulators,
    )
    return accumulators.reshape(geometry.batch, geometry.filters, *geometry.outputs)


def apply_epilogue(
    op: conv.ConvolutionOp, sums: Array, extras: Sequence[Array], wide: bool
) -> Array:
    output = _channels_first(op.settings.output_layout, sums.shape)
    arguments = [sums, *_arguments(output, op.extra_reads, extras, wide)]
    return np.broadcast_to(run_scalar_code(op.epilogue, arguments, wide)[0], sums.shape)


def _concat(op: conv.ConcatOp, operands: Sequence[Array], result: Array, wide: bool) -> None:
    np.concatenate(operands, op.axis, out=result)


EVALUATORS: dict[type[Operation], Callable[[Any, Sequence[Array], Array, bool], None]] = {
    conv.ConvolutionOp: _convolution,
    conv.InputGradientOp: gradients.input_gradient,
    conv.FilterGradientOp: gradients.filter_gradient,
    conv.BiasGradientOp: gradients.bias_gradient,
    conv.ActivationGradientOp: gradients.activation_gradient,
    conv.WindowOp: _window,
    conv.GatherOp: _gather,
    conv.IotaOp: _iota,
    conv.TransformOp: _transform,
    conv.ContractOp: _contract,
    conv.ReduceOp: _reduce,
    conv.ElementwiseOp: _elementwise,
    conv.RecurrenceOp: _recurrence,
    conv.ConcatOp: _concat,
}
