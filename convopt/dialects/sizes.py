"""Holding types and subscripts to the limits, as part of verifying."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, VectorType
from xdsl.ir import Attribute, Operation

from convopt.dialects import affine
from convopt.dialects.index import Division, Index, Variable
from convopt.dialects.types import shape_of
from convopt.errors import Error, Excess
from convopt.limits import MAX_ELEMENTS, MAX_INDEX, MAX_INDEX_TERMS, MAX_LANES, MAX_RANK
from convopt.sizes import nominal

# The analyses look through these for what an index is made of.
_TRANSPARENT = arith.AddiOp | arith.SubiOp | arith.MuliOp | arith.MinSIOp | arith.MaxSIOp


def require_modest_shape(shape: Sequence[int]) -> None:
    if len(shape) > MAX_RANK:
        raise Excess(f"a shape has {len(shape)} dimensions; the limit is {MAX_RANK}")
    # Even an empty array has strides.
    if prod([extent for extent in map(nominal, shape) if extent > 0]) > MAX_ELEMENTS:
        raise Excess(f"the shape {'x'.join(map(str, shape))} has more than 2^48 elements")


def require_modest_type(type_: Attribute) -> None:
    if shape := shape_of(type_):
        require_modest_shape(shape)
        if isinstance(type_, VectorType) and (min(shape) < 1 or prod(shape) > MAX_LANES):
            raise Error(f"{type_} must have from 1 to {MAX_LANES} lanes")


class IndexSizes:
    """Counts the terms of each index written out. That can double with every line of a program."""

    def __init__(self) -> None:
        self._terms: dict[Variable, int] = {}

    def add(self, op: Operation) -> None:
        if isinstance(op, affine.IndexedOp) and not op.is_semi_affine:
            terms = self.count(op.get_indices())
            if isinstance(op, affine.ComputeIndexOp):
                self._terms[op.results[0]] = terms
            elif isinstance(op, affine.ForOp):
                _require_small(op.stride)
                self._terms[op.iv] = terms
        elif isinstance(op, _TRANSPARENT) and isinstance(op.result.type, IndexType):
            self._terms[op.result] = self.count([Index.of(value) for value in op.operands])

    def count(self, indices: Sequence[Index]) -> int:
        total = 1
        for index in indices:
            _require_small(index.constant)
            for term, factor in index.terms.items():
                _require_small(factor)
                if isinstance(term, Division):
                    _require_small(term.divisor if type(term) is Division else 0)
                    total += (1 + term.remainder) * self.count([term.dividend])
                else:
                    total += self._terms.get(term, 1)
        if total > MAX_INDEX_TERMS:
            raise Error(
                "an index is too involved: written out, with the values and the loop bounds that "
                f"it uses, it has more than {MAX_INDEX_TERMS:,} terms"
            )
        return total


def _require_small(number: int) -> None:
    if abs(nominal(number)) > MAX_INDEX:
        raise Error(f"{number} is too large for an index; the limit is 2^62")
