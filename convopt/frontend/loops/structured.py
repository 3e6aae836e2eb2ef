"""linalg ops on memrefs, as nests of loops."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, math
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import number_op
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref, shape_of
from convopt.errors import Error
from convopt.frontend.loops.writer import Values, Writer
from convopt.ir.editing import replace


def is_on_memrefs(op: Operation) -> bool:
    return op.name.startswith("linalg.") and any(map(is_memref, op.operands))


def expand_linalg(w: Writer, op: Operation) -> Values:
    if op.results or any(shape_of(value) and not is_memref(value) for value in op.operands):
        raise Error("it mixes memrefs and tensors")
    if op.name == "linalg.softmax":
        _softmax(w, op)
    elif op.regions:
        _structured(w, op)
    else:
        raise Error("it is supported only on tensors")
    return []


def _structured(w: Writer, op: Operation) -> None:
    from convopt.dialects.linalg import indexing_of  # Slow to import.

    indexing, body = indexing_of(op), op.regions[0].block
    extents = [_extent(w, op, indexing.subscripts, loop) for loop in indexing.loops]
    counters: dict[str, SSAValue] = {}
    for loop, extent in zip(indexing.loops, extents):
        w, (counters[loop],), _ = w.loop(loop, 0, extent)
    for inner in [inner for inner in walk(op) if inner.name == "linalg.index"]:
        if (number := _number(inner, "dim")) >= len(counters):
            raise Error(f"it has no loop {number} for '{inner.name}'")
        replace(inner, [counters[indexing.loops[number]]])
    in_counters = {loop: Index.of(counter) for loop, counter in counters.items()}
    places = [[w.index(i.substitute(in_counters)) for i in each] for each in indexing.subscripts]
    for argument, operand, place in zip(body.args, op.operands, places):
        # What the body ignores, such as an output's old element, may be uninitialised.
        if argument.first_use:
            argument.replace_all_uses_with(
                w.load(operand, place) if is_memref(operand) else operand
            )
    yielded, outputs = w.inline(body), indexing.outputs
    if [value.type for value in yielded] != list(map(element_of, outputs)):
        raise Error("its outs and what it yields do not match")
    for value, output, place in zip(yielded, outputs, places[-len(outputs) :]):
        w.store(value, output, place)


def _extent(w: Writer, op: Operation, subscripts: Sequence[Sequence[Index]], loop: str) -> SSAValue:
    """That of an axis which the loop alone subscripts. A static one is best."""
    axes = [
        (operand, axis)
        for operand, indices in zip(op.operands, subscripts)
        for axis, index in enumerate(indices)
        if index.single_term == loop
    ]
    if not axes:
        raise Error(f"no operand gives the extent of the loop {loop}")
    return w.extent(*min(axes, key=lambda pair: shape_of(pair[0])[pair[1]] < 0))


def _number(op: Operation, key: str) -> int:
    attribute: Any = op.properties[key]
    return attribute.value.data


def _softmax(w: Writer, op: Operation) -> None:
    (source, target), axis = op.operands, _number(op, "dimension")
    extents = [w.extent(source, n) for n in range(len(shape_of(source)))]
    place = list(extents)
    for other in (n for n in range(len(extents)) if n != axis):
        w, (place[other],), _ = w.loop(f"d{other}", 0, extents[other])

    def along_axis(name: str, *starts: float) -> tuple[Writer, Values, Values]:
        inits = [w.emit(number_op(start, element_of(source))) for start in starts]
        body, (place[axis], *carried), results = w.loop(name, 0, extents[axis], 1, inits)
        return body, carried, results

    body, (so_far,), (greatest,) = along_axis("greatest", float("-inf"))
    body.give(body.compute(arith.MaximumfOp, so_far, body.load(source, place)))
    body, (so_far,), (total,) = along_axis("total", 0)
    power = body.emit(math.ExpOp(body.compute(arith.SubfOp, body.load(source, place), greatest)))
    body.store(power, target, place)
    body.give(body.compute(arith.AddfOp, so_far, power))
    body, _, _ = along_axis(f"d{axis}")
    body.store(body.compute(arith.DivfOp, body.load(target, place), total), target, place)
