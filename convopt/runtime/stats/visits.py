"""All the times that one block runs, side by side in arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from convopt.analysis.accesses import as_load_or_store, is_pure
from convopt.analysis.calls import callee_of
from convopt.dialects import affine
from convopt.dialects.constants import to_array
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import is_vector, shape_of
from convopt.dialects.unknown import refusal_of
from convopt.dialects.views import is_static, offset_of
from convopt.errors import Error, Excess
from convopt.runtime.interpreter.scalars import semantics

Integers = NDArray[np.int64]

REINTERPRETATIONS = (memref.CastOp, memref.CollapseShapeOp, memref.ExpandShapeOp)
_MOST_VISITS = 20_000_000


class Unknown(Error):
    """A bound, a condition or an address cannot be found without running the program."""


@dataclass(frozen=True)
class Visits:
    """The runs of a block in program order. `parents` gives the run of `outer` that each is in."""

    functions: dict[str, FuncOp]
    outer: Visits | None = None
    parents: Integers = field(default_factory=lambda: np.zeros(1, np.int64))
    weights: Integers = field(default_factory=lambda: np.ones(1, np.int64))
    """How many runs each entry stands for."""
    counters: dict[SSAValue, Integers] = field(default_factory=dict)
    passed: dict[SSAValue, SSAValue] = field(default_factory=dict)
    """The caller's value for each argument of the functions that have been entered."""
    path: tuple[affine.ForOp | CallOp, ...] = ()
    """The loops and the calls that lead to the block, outermost first."""

    def evaluate(self, index: Index) -> Integers:
        return np.broadcast_to(index.evaluate(self._value), len(self.parents))

    def _value(self, value: SSAValue) -> Any:
        if value in self.counters:
            return self.counters[value]
        if value in self.passed:
            return self._value(self.passed[value])
        if isinstance(op := value.owner, affine.ComputeIndexOp):
            return self._extreme(op.get_indices(), is_least=isinstance(op, affine.MinOp))
        if isinstance(op, Operation):
            found = self._result(op, 0)
        elif self.outer is not None:
            found = np.broadcast_to(self.outer._value(value), len(self.outer.parents))[self.parents]
        else:
            raise _unknown(value)
        self.counters[value] = found
        return found

    def _result(self, op: Operation | Block, lane: Any) -> Any:
        """Arithmetic and reads of constant tables are followed; of a vector, only one lane."""

        def operand(value: SSAValue) -> Any:
            found = self._result(value.owner, lane) if is_vector(value) else self._value(value)
            return np.asarray(found)

        if isinstance(op, Block):
            raise _unknown(op.args[-1])
        if isinstance(op, arith.ConstantOp) and is_vector(op.result):
            return semantics(op)()[lane]
        if op.dialect_name() == "arith":
            with np.errstate(all="ignore"):
                return semantics(op)(*map(operand, op.operands))
        if isinstance(op, memref.DimOp) and is_static(op.source):
            return np.take(shape_of(op.source), self._value(op.index), mode="clip")
        if isinstance(op, vector.BroadcastOp):
            return operand(op.source)
        if isinstance(op, vector.ExtractOp):
            lanes = [*map(self._value, op.operands[1:]), *op.static_position.get_values()]
            return self._result(op.vector.owner, lanes[0])
        if (load := as_load_or_store(op)) and (table := self._table(load.view)) is not None:
            place = self.evaluate(offset_of(load.view, load.subscripts)) + lane
            return table.take(place, mode="clip")
        raise _unknown(op.results[0])

    def _table(self, view: SSAValue) -> NDArray[Any] | None:
        if view in self.passed:
            return self._table(self.passed[view])
        if isinstance(op := view.owner, REINTERPRETATIONS):
            return self._table(op.operands[0])
        if not isinstance(op, memref.GetGlobalOp):
            return None
        symbol = SymbolTable.lookup_symbol(op, op.name_)
        elements = symbol.properties.get("initial_value") if symbol else None
        is_known = isinstance(elements, DenseIntOrFPElementsAttr)
        return to_array(cast(Any, elements)) if is_known else None

    def _extreme(self, indices: Sequence[Index], is_least: bool) -> Integers:
        return reduce(np.minimum if is_least else np.maximum, map(self.evaluate, indices))

    def inside(
        self, op: Operation, needs_counter: Callable[[SSAValue], bool]
    ) -> Iterator[tuple[Block, Visits]]:
        """The blocks that `op` runs. A loop whose counter is not needed only adds to `weights`."""
        everyone = np.arange(len(self.parents))
        if isinstance(op, affine.ForOp):
            first = self._extreme(op.lower, is_least=False)
            trips = np.maximum(0, -((first - self._extreme(op.upper, is_least=True)) // op.stride))
            if not needs_counter(op.iv):
                yield op.block, self._within(everyone, trips, op)
                return
            if trips.sum() > _MOST_VISITS:
                raise Excess(f"%{name_of(op)} has too many iterations to follow", op)
            visits = self._within(parents := np.repeat(everyone, trips), 1, op)
            numbers = np.arange(len(parents)) - (trips.cumsum() - trips)[parents]
            visits.counters[op.iv] = first[parents] + numbers * op.stride
            yield op.block, visits
        elif isinstance(op, affine.IfOp):
            holds = np.ones(len(everyone), np.bool_)
            for condition in op.conditions:
                value = self.evaluate(condition.index)
                holds &= value == 0 if condition.equality else value >= 0
            for region, taken in zip(op.regions, (holds, ~holds)):
                if region.blocks:
                    yield region.block, self._within(everyone[taken])
        elif isinstance(op, CallOp):
            callee = callee_of(op, self.functions)
            if op in self.path:
                raise Error(f"@{callee.sym_name.data} calls itself, which is not supported", op)
            passed = self.passed | dict(zip(callee.args, op.operands))
            path = (*self.path, op)
            visits = Visits(self.functions, self, everyone, self.weights, {}, passed, path)
            yield callee.body.block, visits
        elif op.regions or (op.dialect_name() in ("conv", "linalg") and not is_pure(op)):
            raise refusal_of(op, "{} cannot be counted; only affine loops can")

    def _within(
        self, parents: Integers, repeats: Integers | int = 1, *loops: affine.ForOp
    ) -> Visits:
        weights = self.weights[parents] * repeats
        return Visits(self.functions, self, parents, weights, {}, self.passed, (*self.path, *loops))


def _unknown(value: SSAValue) -> Unknown:
    op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    return Unknown(f"%{name_of(value)} depends on the data or on a size that the call gives", op)
