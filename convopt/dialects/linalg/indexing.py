"""The loops and the subscripts of a structured op, which is any linalg op that has a body."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation, SSAValue

from convopt.dialects.affine_maps import from_map
from convopt.dialects.index import Index
from convopt.dialects.linalg.named import NamedOp
from convopt.dialects.types import shape_of


@dataclass(frozen=True)
class Indexing:
    loops: Sequence[str]
    subscripts: Sequence[Sequence[Index]]
    """Of each operand, in terms of the loops' names."""
    outputs: Sequence[SSAValue]
    """The last operands, which the body yields elements of."""


def numbered_loops(rank: int) -> list[str]:
    return [f"d{axis}" for axis in range(rank)]


def is_structured(op: Operation) -> bool:
    return op.dialect_name() == "linalg" and bool(op.regions)


def indexing_of(op: Operation) -> Indexing:
    if isinstance(op, LinalgStructuredOperation):
        names = numbered_loops(op.get_num_loops())
        if isinstance(op, NamedOp) and len(op.loop_names) == len(names):
            names = op.loop_names
        return Indexing(
            names, [from_map(m.data, names) for m in op.get_indexing_maps()], op.outputs
        )
    names = numbered_loops(max(len(shape_of(operand)) for operand in op.operands))
    every, count = [Index.of(name) for name in names], len(op.operands)
    if op.name == "linalg.map":
        return Indexing(names, [every] * count, op.operands[-1:])
    listed = op.properties["dimensions"].get_values()  # pyright: ignore[reportAttributeAccessIssue]
    some = [index for axis, index in enumerate(every) if axis not in listed]
    if op.name == "linalg.broadcast":
        return Indexing(names, [some, every], op.operands[-1:])
    half = count // 2
    return Indexing(names, [every] * half + [some] * half, op.operands[half:])
