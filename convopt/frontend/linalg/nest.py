"""What a linalg op means: a loop nest with subscripts and a scalar body, whatever its name."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue

from convopt.dialects.conv.stages import Read
from convopt.dialects.index_syntax import format_named_indices
from convopt.dialects.linalg import indexing_of
from convopt.dialects.names import fresh_name
from convopt.dialects.types import shape_of
from convopt.errors import Error


@dataclass(frozen=True)
class Nest:
    """How one result of a linalg op is computed."""

    loops: dict[str, int]
    """The loops that subscript the result, in its order, with their extents."""
    reduced: dict[str, int]
    """The other loops."""
    declared: dict[str, int]
    """The loops in the op's own order, which `linalg.index` counts in."""
    reads: dict[SSAValue, Read]
    """What each argument of the body stands for."""
    body: Block
    initial: SSAValue
    """The argument of the body that holds the result so far."""
    yielded: SSAValue
    updates: dict[SSAValue, SSAValue]
    """What the body yields for each result, this or another, whose elements it visits again."""

    def needed_ops(self, wanted: Iterable[SSAValue]) -> list[Operation]:
        """The body, less the arithmetic that the `wanted` values do not depend on."""
        wanted, needed = set(wanted), list[Operation]()
        for op in list(self.body.ops)[-2::-1]:
            if op.dialect_name() not in ("arith", "math") or not wanted.isdisjoint(op.results):
                needed.append(op)
                wanted.update(op.operands)
        return needed[::-1]

    @property
    def states(self) -> dict[SSAValue, SSAValue]:
        """This result's argument and update, then those of the growing results that it reads."""
        states = {self.initial: self.yielded}
        while True:
            used = {value for op in self.needed_ops(states.values()) for value in op.operands}
            used.update(states.values())
            if not (more := {k: v for k, v in self.updates.items() if k in used - states.keys()}):
                return states
            states |= more


def nests_of(op: Operation) -> list[Nest]:
    indexing = indexing_of(op)
    names, subscripts = indexing.loops, indexing.subscripts
    body = op.regions[0].block
    if not isinstance(end := body.last_op, linalg.YieldOp):
        raise Error("its body must end in linalg.yield")
    outputs = op.operands[-len(op.results) :]
    if len(end.operands) != len(op.results) or op.result_types != tuple(o.type for o in outputs):
        raise Error("its outs, its results and what it yields do not match")
    reads = dict[SSAValue, Read](zip(body.args, map(Read, op.operands, subscripts), strict=True))
    extents = {
        index.single_term: extent
        for read in reads.values()
        for index, extent in zip(read.subscripts, shape_of(read.tensor))
        if index.single_term in names
    }
    declared = {name: extents[name] for name in names}
    nests: list[Nest] = []
    updates: dict[SSAValue, SSAValue] = {}
    for initial, yielded in zip(body.args[-len(op.results) :], end.operands):
        loops = _result_loops(reads[initial])
        if reduced := {name: extent for name, extent in declared.items() if name not in loops}:
            updates[initial] = yielded
        nests.append(Nest(loops, reduced, declared, reads, body, initial, yielded, updates))
    return nests


def _result_loops(output: Read) -> dict[str, int]:
    loops: dict[str, int] = {}
    for index, extent in zip(output.subscripts, shape_of(output.tensor)):
        name = fresh_name("unit", loops) if index == 0 and extent == 1 else index.single_term
        if not isinstance(name, str) or name in loops:
            raise Error(
                f"it writes to {format_named_indices(output.subscripts)}; "
                "each subscript of the result must be a loop of its own"
            )
        loops[name] = extent
    return loops
