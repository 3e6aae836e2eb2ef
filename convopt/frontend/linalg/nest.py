"""What a linalg op means: a loop nest with subscripts and a scalar body, whatever its name."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from convopt.dialects.conv.stages import Read
from convopt.dialects.linalg import indexing_of
from convopt.dialects.names import fresh_name
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.frontend.linalg.producers import span_of
from convopt.sizes import agree


class NoStage(Exception):
    """No stage expresses the op, so it has to run as loops."""


@dataclass(frozen=True)
class Body:
    """The scalar code of a linalg op."""

    block: Block
    loops: dict[str, int]
    """In the op's own order, which `linalg.index` counts in, with their extents."""
    reads: dict[SSAValue, Read]
    """The values that are elements of tensors: the arguments, and later some ops' results."""

    @staticmethod
    def of(op: Operation) -> "Body":
        indexing, block = indexing_of(op), op.regions[0].block
        reads = list(map(Read, op.operands, indexing.subscripts))
        extents = {
            index.single_term: extent
            for read in reads
            for index, extent in zip(read.subscripts, shape_of(read.tensor))
        }
        loops = {name: extents[name] for name in indexing.loops}
        return Body(block, loops, dict(zip(block.args, reads, strict=True)))

    def require_agreeing_extents(self) -> None:
        """What the op's verifier checks where all extents are ints."""
        for read in self.reads.values():
            for index, extent in zip(read.subscripts, shape_of(read.tensor)):
                if isinstance(loop := index.single_term, str):
                    fits = agree(self.loops[loop], extent)
                else:
                    span = span_of(index, self.loops)
                    fits = span.low >= 0 and span.high < extent
                if not fits:
                    raise Error(f"{read.tensor.type} does not fit its loops {self.loops}")

    def needed_ops(self, wanted: Iterable[SSAValue]) -> list[Operation]:
        """The ops that compute the `wanted` values from the reads."""
        wanted, needed = set(wanted), list[Operation]()
        for op in reversed(self.block.ops):
            if any(result in wanted and result not in self.reads for result in op.results):
                needed.append(op)
                wanted.update(op.operands)
        return needed[::-1]

    def sources(self, *wanted: SSAValue) -> list[SSAValue]:
        """The reads that the `wanted` values depend on."""
        used = (*wanted, *(value for op in self.needed_ops(wanted) for value in op.operands))
        return [value for value in dict.fromkeys(used) if value in self.reads]


@dataclass(frozen=True)
class Nest:
    """How one result of a linalg op is computed."""

    body: Body
    loops: dict[str, int]
    """The loops that subscript the result, in its order, with their extents."""
    reduced: dict[str, int]
    """The other loops."""
    initial: SSAValue
    """The argument of the body that holds the result so far."""
    yielded: SSAValue
    updates: dict[SSAValue, SSAValue]
    """What the body yields for each result, this or another, whose elements it visits again."""

    @property
    def states(self) -> dict[SSAValue, SSAValue]:
        """This result's argument and update, then those of the growing results that it reads."""
        states = {self.initial: self.yielded}
        while True:
            used = set(self.body.sources(*states.values())) - states.keys()
            if not (more := {k: v for k, v in self.updates.items() if k in used}):
                return states
            states |= more


def nests_of(body: Body) -> list[Nest]:
    *_, end = body.block.ops
    nests: list[Nest] = []
    updates: dict[SSAValue, SSAValue] = {}
    for initial, yielded in zip(body.block.args[-len(end.operands) :], end.operands):
        loops = _result_loops(body.reads[initial])
        if reduced := {name: extent for name, extent in body.loops.items() if name not in loops}:
            updates[initial] = yielded
        nests.append(Nest(body, loops, reduced, initial, yielded, updates))
    return nests


def _result_loops(output: Read) -> dict[str, int]:
    """A stage needs a loop of its own for each subscript of its result."""
    loops: dict[str, int] = {}
    for index, extent in zip(output.subscripts, shape_of(output.tensor)):
        name = fresh_name("unit", loops) if index == 0 and extent == 1 else index.single_term
        if not isinstance(name, str) or name in loops:
            raise NoStage
        loops[name] = extent
    return loops
