"""The stages of attention, with the queries of a band side by side in the lanes of the vectors.

    queries[band, depth, query]      transposed; keys and values are only copied
    scores[band, key, query]         = Σ keys[key, depth] * queries[band, depth, query]
    ...                              the softmax, which now needs no sum across lanes
    sums[band, channel, query]       = Σ values[key, channel] * weights[band, key, query]
    out[query, channel]              transposed back

The softmax's division waits until the sums, which are far fewer than the weights.
"""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.analysis.digits import loops_at
from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements, number_op
from convopt.dialects.conv import ContractOp, ElementwiseOp, ReduceOp, StageOp, WindowOp, YieldOp
from convopt.dialects.conv.scalar import append
from convopt.dialects.conv.stages import Loops, Read, substituted, within_loops
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.ir.editing import clone, emit
from convopt.lowering.attention.pattern import (
    CHANNEL,
    DEPTH,
    KEY,
    QUERY,
    Attention,
    at_its_source,
    moves_with,
)
from convopt.multiples import ceil_div
from convopt.passes.graph.storage import axes_of, gathered
from convopt.sizes import highest

BAND = "band"


class Rewriter:
    """Puts the stages in front of the attention's second product."""

    def __init__(self, attention: Attention, band: int) -> None:
        self.stages: list[StageOp] = []
        self._attention, self._batch = attention, list(attention.batch)
        self._extents = attention.loops | {
            BAND: ceil_div(attention.loops[QUERY], band),
            QUERY: band,
        }
        self._query = Index.of(BAND) * band + Index.of(QUERY)

    def rewrite(self) -> tuple[SSAValue, SSAValue]:
        """Returns the value that is to be replaced, and what replaces it."""
        attention, loops = self._attention, self._attention.loops
        (queries, a), (keys, b) = (
            at_its_source(r, loops) for r in (attention.queries, attention.keys)
        )
        keys = self._packed("keys", keys, a * b, DEPTH)
        values = self._packed("values", *at_its_source(attention.values, loops), CHANNEL)
        queries = self._in_lanes("queries", queries, DEPTH)
        reads = {op: list(map(self._bias, own)) for op, own in attention.stages.items()}
        scores = self._product("scores", keys, queries, KEY, DEPTH)
        known: dict[SSAValue, Read] = {attention.scores.result: scores}
        *stages, last = attention.stages
        for op in stages:
            known[op.result] = self._softmax_stage(op, reads[op], known)
        if not (division := self._division_in(last, known)):
            known[last.result] = self._softmax_stage(last, reads[last], known)
        weights, *total = division or [known[last.result]]
        sums = self._product("sums", values, weights, CHANNEL, KEY)
        if total:
            sums = self._map(
                "means", [sums, *total], self._in_band(CHANNEL), last.regions[0].clone()
            )
        return self._finish(self._copy("transposed", sums, self._loops(BAND, QUERY, CHANNEL)))

    def _loops(self, *names: str) -> dict[str, int]:
        return {name: self._extents[name] for name in (*self._batch, *names)}

    def _in_band(self, *rows: str) -> dict[str, int]:
        return self._loops(BAND, *rows, QUERY)

    def _emit(self, name: str, op: StageOp) -> Read:
        emit(self._attention.op, op).name_hint = name
        self.stages.append(op)
        return Read(op.result, list(map(Index.of, op.result_loops)))

    def _copy(self, name: str, read: Read, loops: Loops) -> Read:
        return self._emit(name, WindowOp.get(read, loops))

    def _map(self, name: str, reads: Sequence[Read], loops: Loops, code: Region) -> Read:
        assert code.block.last_op is not None
        result = tensor_of(code.block.last_op.operand_types[0], loops.values())
        return self._emit(name, ElementwiseOp.get(reads, loops, code, result))

    def _product(self, name: str, lhs: Read, rhs: Read, rows: str, summed: str) -> Read:
        op = ContractOp.get([lhs, rhs], self._in_band(rows), {summed: self._extents[summed]}, f32)
        return self._emit(name, op)

    def _packed(self, name: str, read: Read, factor: float, inner: str) -> Read:
        """One head's keys or values, with no gaps between them."""
        if factor == 1:
            return self._copy(name, read, self._loops(KEY, inner))
        code = Block(arg_types=[f32])
        scaled = arith.MulfOp(code.args[0], append(code, number_op(factor, f32)))
        code.add_op(YieldOp(append(code, scaled)))
        return self._map(name, [read], self._loops(KEY, inner), Region(code))

    def _in_lanes(self, name: str, read: Read, *rows: str) -> Read:
        read = substituted(read, {QUERY: self._query}, self._extents)
        loops = self._in_band(*rows)
        if constant_elements(read.tensor) is not None:  # This copy is made at compile time.
            used = {loop: n for loop, n in loops.items() if loop == QUERY or moves_with(read, loop)}
            return self._copy(name, read, used)
        if rows:  # A transposition in registers takes only whole tiles.
            read = self._copy(f"{name}_rows", read, self._loops(BAND, QUERY, *rows))
        return self._copy(name, read, loops)

    def _bias(self, read: Read) -> Read:
        """A mask or a bias needs its queries side by side too."""
        is_inside = read.tensor.owner in (self._attention.scores, *self._attention.stages)
        if is_inside or not moves_with(read, QUERY):
            return read
        return self._in_lanes("bias", read, *[KEY] * moves_with(read, KEY))

    def _softmax_stage(
        self, op: StageOp, reads: Sequence[Read], known: dict[SSAValue, Read]
    ) -> Read:
        reads = [known.get(read.tensor, read) for read in reads]
        if isinstance(op, ReduceOp):
            keys, kind = {KEY: self._extents[KEY]}, op.kind.data
            reduction = ReduceOp.get(reads[0], self._in_band(), keys, kind, element_of(op.result))
            return self._emit(kind, reduction)
        if isinstance(op, ElementwiseOp):
            rows = [KEY] * any(moves_with(read, KEY) for read in reads)
            return self._map("weights", reads, self._in_band(*rows), op.body.clone())
        return reads[0]

    def _division_in(self, op: StageOp, known: dict[SSAValue, Read]) -> list[Read]:
        """The dividend and the divisor, if `op` just divides by one number for each query."""
        if not isinstance(op, ElementwiseOp) or not all(value in known for value in op.operands):
            return []
        division, *rest = op.body.block.ops
        is_division = isinstance(division, arith.DivfOp) and len(rest) == 1
        if not is_division or (*division.operands, *rest[0].operands) != (
            *op.body.block.args,
            *division.results,
        ):
            return []
        reads = [known[value] for value in op.operands]
        return [] if moves_with(reads[1], KEY) else reads

    def _finish(self, rows: Read) -> tuple[SSAValue, SSAValue]:
        """The last stage also does the work of the copies and the activation that follow."""
        attention, code = self._attention, Block(arg_types=[f32])
        loops = {name: attention.loops[name] for name in (*self._batch, QUERY, CHANNEL)}
        old, place, element = attention.op.result, attention.place, code.args[0]
        while later := _in_only_reader(old, place, loops):
            op, place = later
            old, element = op.result, _inlined(op, element, code)
        code.add_op(YieldOp(element))
        offset = within_loops(linearize(place, shape_of(old)), loops)
        stored = dict(sorted(loops.items(), key=lambda loop: -highest(offset.slope(loop[0]) or 0)))
        into = [self._query if name == QUERY else Index.of(name) for name in stored]
        where = [loops[QUERY] - 1 - self._query] * bool(loops[QUERY] % self._extents[QUERY])
        result, own = tensor_of(element.type, stored.values()), self._loops(BAND, QUERY, CHANNEL)
        out = self._emit("out", ElementwiseOp.get([rows], own, Region(code), result, into, where))
        axes = axes_of(shape_of(old))
        flat = linearize(list(map(Index.of, axes)), shape_of(old))
        reshaped = Read(out.tensor, delinearize(flat, shape_of(result)))
        return old, gathered(reshaped, axes, attention.op)


def _in_only_reader(
    value: SSAValue, place: Sequence[Index], loops: Loops
) -> tuple[StageOp, list[Index]] | None:
    """The op that maps each element to one of its result, and where that at `place` goes."""
    op, *others = users(value) or [None]
    is_copy = isinstance(op, WindowOp) and op.only_moves
    is_map = isinstance(op, ElementwiseOp) and len(op.operands) == 1 and not op.guards
    if others or not (is_copy or is_map):
        return None
    assert isinstance(op, StageOp)
    (read,), shape = op.reads, shape_of(op.result)
    written = op.destination if isinstance(op, ElementwiseOp) else list(map(Index.of, op.loops))
    iteration = loops_at(place, read.subscripts, op.loops, shape_of(value))
    if iteration is None or loops_at(written, written, op.loops, shape) is None:
        return None
    if not read.stays_in_bounds(op.loops) or op.attributes:
        return None
    later = list(substituted(Read(op.result, written), iteration, loops).subscripts)
    return None if within_loops(linearize(later, shape), loops).divides else (op, later)


def _inlined(op: Operation, element: SSAValue, code: Block) -> SSAValue:
    if not op.regions:
        return element
    *statements, end = op.regions[0].block.ops
    values: dict[SSAValue, SSAValue] = {op.regions[0].block.args[0]: element}
    code.add_ops([clone(statement, values) for statement in statements])
    return values[end.operands[0]]
