"""Two matrix products with a softmax between them, whatever an exporter has put around it.

The search goes back from the second product, and substitutes its loops into each stage on the way.
That says of every read whether it moves with the query, with the key, or with both.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from convopt.analysis.digits import loops_at
from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_number
from convopt.dialects.conv import ContractOp, ElementwiseOp, ReduceOp, StageOp, WindowOp
from convopt.dialects.conv.stages import Loops, Read, substituted
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import element_of, shape_of
from convopt.ir.editing import block_of
from convopt.sizes import nominal

QUERY, KEY, DEPTH, CHANNEL = "query", "key", "depth", "channel"
_MAX_STAGES = 12


@dataclass(frozen=True)
class Attention:
    """Every read is in terms of `loops`.

    result[query, channel] = Σ f(Σ queries[query, depth] * keys[key, depth]) * values[key, channel]
    """

    op: ContractOp
    """The second product."""
    loops: dict[str, int]
    """Those over the batch and the heads, and then the four above."""
    scores: ContractOp
    queries: Read
    keys: Read
    stages: dict[StageOp, Sequence[Read]]
    """Those of `f`, in order, with their reads."""
    weights: SSAValue
    """The result of `f`."""
    values: Read
    place: Sequence[Index]
    """In the result."""

    @property
    def batch(self) -> dict[str, int]:
        return dict(list(self.loops.items())[:-4])


def moves_with(read: Read, loop: str) -> bool:
    return any(index.uses(loop) for index in read.subscripts)


def find_attention(op: Operation) -> Attention | None:
    """The one that ends with `op`."""
    if not _is_product(op):
        return None
    assert isinstance(op, ContractOp)
    for weights, values in (op.reads, op.reads[::-1]):
        own, other = (_loops_used(op, read) for read in (weights, values))
        queries, channels = own - other, other - own
        if queries and len(channels) == 1 and own | other == _loops_used(op):
            query = max(
                (name for name in op.loops if name in queries),
                key=lambda name: nominal(op.loops[name]),
            )
            for scores in _products_behind(weights.tensor):
                if found := _between(scores, op, weights, values, query, *channels):
                    return found
    return None


def _is_product(op: Operation) -> bool:
    if not isinstance(op, ContractOp) or op.attributes or len(op.reduced_loops) != 1:
        return False
    has_clauses = op.is_indirect or any(key in op.properties for key in op.CLAUSES)
    return not has_clauses and {*map(element_of, (*op.operands, op.result))} == {f32}


def _loops_used(op: StageOp, read: Read | None = None) -> set[str]:
    used = variables_of(read.subscripts) if read else op.loops
    return {name for name, extent in op.result_loops.items() if extent != 1 and name in used}


def _may_be_between(op: object) -> bool:
    if isinstance(op, WindowOp):
        return op.only_moves and op.reads[0].stays_in_bounds(op.loops) and not op.attributes
    if isinstance(op, ReduceOp):
        return op.body is None and not op.attributes
    return isinstance(op, ElementwiseOp) and op.is_plain and not op.attributes


def _products_behind(weights: SSAValue) -> Iterator[ContractOp]:
    """The nearest first."""
    values = [weights]
    for _, value in zip(range(4 * _MAX_STAGES), values):
        if isinstance(op := value.owner, ContractOp) and _is_product(op):
            yield op
        elif isinstance(op, StageOp) and _may_be_between(op):
            values += [operand for operand in op.operands if operand not in values]


def _stages_after(scores: ContractOp, last: ContractOp) -> list[StageOp] | None:
    """All that is computed from the scores, if nothing but `last` needs it."""
    found: list[StageOp] = [scores]
    for stage in found:
        for op in users(stage.result):
            if op is not last and op not in found:
                if (
                    not _may_be_between(op)
                    or op.parent is not last.parent
                    or len(found) > _MAX_STAGES
                ):
                    return None
                assert isinstance(op, StageOp)
                found.append(op)
    return [op for op in block_of(last).ops if isinstance(op, StageOp) and op in found]


def _between(
    scores: ContractOp, op: ContractOp, weights: Read, values: Read, query: str, channel: str
) -> Attention | None:
    stages, ((key, keys),) = _stages_after(scores, op), op.reduced_loops.items()
    if (
        not stages
        or stages[0] is not scores
        or values.tensor.owner in stages
        or stages[-1].result is not weights.tensor
    ):
        return None
    others = (n for n in op.result_loops if n not in (query, channel) and op.loops[n] != 1)
    names = {name: f"batch{axis}" for axis, name in enumerate(others)}
    loops = {new: op.loops[old] for old, new in names.items()}
    loops |= {QUERY: op.loops[query], KEY: keys, DEPTH: prod(scores.reduced_loops.values())}
    loops[CHANNEL] = op.loops[channel]
    names |= {query: QUERY, key: KEY, channel: CHANNEL}
    own = {name: Index.of(names.get(name, 0)) for name in op.loops}
    places = {weights.tensor: list(substituted(weights, own, loops).subscripts)}
    reads: dict[StageOp, Sequence[Read]] = {}
    for stage in reversed(stages):
        if (place := places.get(stage.result)) is None:
            return None
        iteration, summed = dict(zip(stage.result_loops, place)), stage.reduced_loops
        if isinstance(stage, ReduceOp) and (
            [*summed.values()] != [keys] or KEY in variables_of(place)
        ):
            return None
        iteration |= dict.fromkeys(summed, Index.of(DEPTH if stage is scores else KEY))
        reads[stage] = [substituted(read, iteration, loops) for read in stage.reads]
        for read in (read for read in reads[stage] if read.tensor.owner in stages):
            wanted = [i * (n != 1) for i, n in zip(read.subscripts, shape_of(read.tensor))]
            if places.setdefault(read.tensor, wanted) != wanted:
                return None
    queries, keys_ = sorted(reads.pop(scores), key=lambda read: moves_with(read, KEY))
    roles = [moves_with(read, loop) for read in (queries, keys_) for loop in (QUERY, KEY)]
    if roles != [True, False, False, True] or not any(isinstance(s, ReduceOp) for s in stages):
        return None
    place, values = [own[name] for name in op.result_loops], substituted(values, own, loops)
    in_order = dict(reversed(reads.items()))
    return Attention(op, loops, scores, queries, keys_, in_order, weights.tensor, values, place)


def at_its_source(read: Read, loops: Loops) -> tuple[Read, float]:
    """The element before any copies and scalings, and the factor of those."""
    factor = 1.0
    while isinstance(op := read.tensor.owner, StageOp) and (own := _factor_of(op)) is not None:
        written = op.destination if isinstance(op, ElementwiseOp) else [*map(Index.of, op.loops)]
        iteration = loops_at(read.subscripts, written, op.loops, shape_of(op.result))
        if iteration is None or not (
            source := substituted(op.reads[0], iteration, loops)
        ).stays_in_bounds(loops):
            break
        read, factor = source, factor * own
    return read, factor


def _factor_of(op: StageOp) -> float | None:
    """None unless the op copies one tensor, or multiplies it by a number."""
    if isinstance(op, WindowOp):
        return 1.0 if _may_be_between(op) else None
    if not isinstance(op, ElementwiseOp) or len(op.operands) != 1 or op.guards:
        return None
    (element,), end = op.body.block.args, op.body.block.last_op
    assert end is not None
    if (result := end.operands[0]) is element:
        return 1.0
    code = result.owner
    if not isinstance(code, arith.MulfOp | arith.DivfOp) or code.lhs is not element:
        return None
    if not (number := constant_number(code.rhs)) or not 2**-20 < abs(number) < 2**20:
        return None  # Another order of the factors could overflow.
    return number if isinstance(code, arith.MulfOp) else 1 / number
