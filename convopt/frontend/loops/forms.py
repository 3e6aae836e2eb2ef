"""What integer arithmetic computes, as affine expressions and conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i1
from xdsl.ir import Operation, SSAValue

from convopt.analysis.ranges import machine_interval, range_of_type
from convopt.dialects import affine
from convopt.dialects.affine import INDEX, Condition
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Index
from convopt.dialects.sizes import IndexSizes
from convopt.errors import Error

_MOST_TERMS, _MOST_BOUNDS = 64, 16  # Either number could double with each line of a program.
_SIGNED_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")
_UNSIGNED_CASTS = ("arith.index_castui", "arith.extui")
_LEAST, _GREATEST = ("affine.min", "arith.minsi"), ("affine.max", "arith.maxsi")
# By a positive constant. All but the first two need a dividend that is not negative.
_DIVISIONS: dict[str, Callable[[Index, int], Index]] = {
    "arith.floordivsi": Index.__floordiv__,
    "arith.ceildivsi": Index.ceildiv,
    "arith.ceildivui": Index.ceildiv,
    **dict.fromkeys(("arith.divsi", "arith.divui"), Index.__floordiv__),
    **dict.fromkeys(("arith.remsi", "arith.remui"), Index.__mod__),
}


@dataclass(frozen=True)
class Test:
    """All of the conditions hold, or if `is_negated`, not all of them do."""

    conditions: Sequence[Condition]
    is_negated: bool = False

    def negated(self) -> Test:
        if len(self.conditions) == 1 and not (only := self.conditions[0]).equality:
            return Test([Condition(-only.index - 1)])
        return Test(self.conditions, not self.is_negated)

    def outcome(self) -> bool | None:
        """What the ranges of the variables decide."""
        spans = [(machine_interval(c.index), c.equality) for c in self.conditions]
        if any(span.high < 0 or (equality and span.low > 0) for span, equality in spans):
            return self.is_negated
        if all(span.low >= 0 and not (equality and span.high) for span, equality in spans):
            return not self.is_negated
        return None


class Forms:
    """Learns the values of a function in program order. A value with no form stands for itself."""

    def __init__(self) -> None:
        self._indices: dict[SSAValue, Index] = {}
        self.tests: dict[SSAValue, Test] = {}

    def of(self, value: SSAValue) -> Index:
        return self._indices.get(value) or Index.of(value)

    def knows(self, value: SSAValue) -> bool:
        return value in self._indices or value in self.tests

    def bounds(self, value: SSAValue, is_upper: bool) -> list[Index]:
        """The indices of which `value` is the least if `is_upper`, and else the greatest."""
        found: dict[Index, None] = {}
        pending, seen = [self.of(value)], set[Index]()
        while pending:
            if (index := pending.pop()) in seen:
                continue
            seen.add(index)
            for term, factor in index.terms.items():
                op = term.owner if isinstance(term, SSAValue) else None
                kinds = _LEAST if is_upper == (factor > 0) else _GREATEST
                if isinstance(op, Operation) and op.name in kinds and len(seen) < _MOST_BOUNDS:
                    rest = index - Index.of(term) * factor
                    pending += [rest + part * factor for part in reversed(self._operands(op))]
                    break
            else:
                found[index] = None
        return list(found) if all(map(is_modest, found)) else [self.of(value)]

    def _operands(self, op: Operation) -> list[Index]:
        if isinstance(op, affine.ComputeIndexOp):
            return [self.in_forms(index) for index in op.get_indices()]
        return list(map(self.of, op.operands))

    def in_forms(self, index: Index) -> Index:
        return Index.of(index.evaluate(self.of))

    def learn(self, op: Operation) -> None:
        if len(op.results) != 1 or not op.name.startswith(("arith.", "affine.")):
            return
        result = op.results[0]
        if result.type == i1:
            if (test := self._test(op)) and all(is_modest(c.index) for c in test.conditions):
                self.tests[result] = test
        elif result.type == INDEX or type(result.type) is IntegerType:
            index = self._index(op)
            if index is not None and is_modest(index) and _fits(index, result):
                self._indices[result] = index

    def _index(self, op: Operation) -> Index | None:
        name = op.name
        if (number := constant_number(op.results[0])) is not None:
            return Index(int(number))
        if name == "arith.select":
            test = self.tests.get(op.operands[0])
            outcome = test and test.outcome()
            return None if outcome is None else self.of(op.operands[1 if outcome else 2])
        if not isinstance(op, affine.ComputeIndexOp) and not all(map(_is_number, op.operands)):
            return None
        operands = self._operands(op)
        if isinstance(op, affine.ComputeIndexOp) or name in _SIGNED_CASTS:
            return operands[0] if len(operands) == 1 else None
        if name in _UNSIGNED_CASTS:
            return operands[0] if _is_natural(operands[0]) else None
        return _binary(name, *operands) if len(operands) == 2 else None

    def _test(self, op: Operation) -> Test | None:
        if isinstance(op, arith.CmpiOp):
            predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            return _comparison(predicate, *self._operands(op)) if _is_number(op.lhs) else None
        if (number := constant_number(op.results[0])) is not None:
            return Test([Condition(Index(0 if number else -1))])
        sides = [test for value in op.operands if (test := self.tests.get(value))]
        if len(sides) != 2 or sum(len(side.conditions) for side in sides) > _MOST_BOUNDS:
            return None
        if op.name == "arith.xori" and sides[1].outcome():
            return sides[0].negated()
        if op.name == "arith.andi":
            return _both(*sides)
        neither = _both(*(side.negated() for side in sides)) if op.name == "arith.ori" else None
        return neither and neither.negated()


def _binary(name: str, lhs: Index, rhs: Index) -> Index | None:
    if name in ("arith.addi", "arith.subi"):
        return lhs + rhs if name == "arith.addi" else lhs - rhs
    if name == "arith.muli" and lhs.is_constant:
        return rhs * lhs.constant
    if not rhs.is_constant:
        return None
    number = rhs.constant
    if name == "arith.muli":
        return lhs * number
    if name in ("arith.shli", "arith.shrsi") and 0 <= number < 31:
        return lhs * 2**number if name == "arith.shli" else lhs // 2**number
    takes_any_sign = name in ("arith.floordivsi", "arith.ceildivsi")
    if name in _DIVISIONS and number > 0 and (takes_any_sign or _is_natural(lhs)):
        return _DIVISIONS[name](lhs, number)
    return None


def _comparison(predicate: str, lhs: Index, rhs: Index) -> Test | None:
    if predicate in ("eq", "ne"):
        return Test([Condition(lhs - rhs, equality=True)], predicate == "ne")
    if predicate[0] == "u" and not (_is_natural(lhs) and _is_natural(rhs)):
        return None
    excess = lhs - rhs if predicate[1] == "g" else rhs - lhs
    return Test([Condition(excess - int(predicate[2] == "t"))])


def _both(first: Test, second: Test) -> Test | None:
    if first.is_negated or second.is_negated:
        return None
    return Test([*first.conditions, *second.conditions])


def _is_number(value: SSAValue) -> bool:
    return value.type == INDEX or (type(value.type) is IntegerType and value.type != i1)


def _is_natural(index: Index) -> bool:
    return machine_interval(index).low >= 0


def _fits(index: Index, value: SSAValue) -> bool:
    """Whether the arithmetic did not wrap around. On an `index` that is an error."""
    if value.type == INDEX:
        return True
    span, room = machine_interval(index), range_of_type(value)
    return room.low <= span.low and span.high <= room.high


def is_modest(index: Index) -> bool:
    try:
        return IndexSizes().count([index]) <= _MOST_TERMS
    except Error:
        return False
