"""All the times that one block runs, side by side in arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.calls import callee_of
from convopt.dialects import affine
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.unknown import refusal_of
from convopt.errors import Error

Integers = NDArray[np.int64]

_MOST_VISITS = 20_000_000
_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}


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
    callers: tuple[FuncOp, ...] = ()

    def evaluate(self, index: Index) -> Integers:
        return np.broadcast_to(index.evaluate(self._value), len(self.parents))

    def _value(self, value: SSAValue) -> Any:
        if value in self.counters:
            return self.counters[value]
        if value in self.passed:
            return self._value(self.passed[value])
        if (number := constant_number(value)) is not None:
            return int(number)
        if isinstance(op := value.owner, affine.ComputeIndexOp):
            return self._extreme(op.get_indices(), is_least=isinstance(op, affine.MinOp))
        if isinstance(op, Operation) and op.name in _ARITHMETIC:
            return _ARITHMETIC[op.name](*map(self._value, op.operands))
        if self.outer is None:
            raise Error(f"%{name_of(value)} depends on the data or on a size that the call gives")
        self.counters[value] = self.outer.evaluate(Index.of(value))[self.parents]
        return self.counters[value]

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
                yield op.block, self._within(everyone, trips)
                return
            if trips.sum() > _MOST_VISITS:
                raise Error(f"%{name_of(op)} has too many iterations to follow", op)
            visits = self._within(parents := np.repeat(everyone, trips))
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
            if (callee := callee_of(op, self.functions)) in self.callers:
                raise Error(f"@{callee.sym_name.data} calls itself, which is not supported", op)
            passed = self.passed | dict(zip(callee.args, op.operands))
            callers = (*self.callers, callee)
            visits = Visits(self.functions, self, everyone, self.weights, {}, passed, callers)
            yield callee.body.block, visits
        elif op.regions or op.dialect_name() in ("conv", "linalg"):
            raise refusal_of(op, "{} cannot be counted; only affine loops can")

    def _within(self, parents: Integers, repeats: Integers | int = 1) -> Visits:
        weights = self.weights[parents] * repeats
        return Visits(self.functions, self, parents, weights, {}, self.passed, self.callers)
