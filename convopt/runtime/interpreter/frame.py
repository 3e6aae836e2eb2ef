"""The cells of one function, and what the translation of any op needs to know."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Index
from convopt.runtime.interpreter.accesses import Accessor, Addressing
from convopt.runtime.interpreter.batch import Cell
from convopt.runtime.interpreter.machine import Machine, Step
from convopt.runtime.interpreter.registers import Register


class Frame:
    def __init__(self, machine: Machine, callers: tuple[FuncOp, ...]) -> None:
        self.machine, self.callers = machine, callers
        self.cells: dict[SSAValue, Cell] = {}
        self.indices: dict[SSAValue, Index] = {}
        """Induction variables and `affine.apply`s, which subscripts use without their cells."""
        self.registers: dict[Operation, Register] = {}
        self.storing_registers: set[Operation] = set()
        """The loops that carry a value in a register from one iteration to the next."""
        self.overwriting: set[Operation] = set()
        """The loops that seem to store to the same place in each iteration."""
        self.work = self.memory = 0
        """Running totals for `Code`."""
        self.nests: list[tuple[int, int]] = []
        """The work and the breadth of each loop so far."""
        self.lanes = 1
        """Of the widest vector."""
        self.calls_left: Counter[FuncOp] = Counter()
        self.callees: dict[FuncOp, Callable[[Sequence[Any]], list[Any]]] = {}
        self._addressings: dict[Any, Addressing] = {}

    def cell(self, value: SSAValue) -> Cell:
        if (cell := self.cells.get(value)) is None:
            cell = self.cells[value] = Cell()
        return cell

    def index(self, subject: affine.IndexLike) -> Index:
        """The same expression over cells."""
        return Index.of(Index.of(subject).evaluate(self._variable))

    def _variable(self, value: SSAValue) -> Index:
        if (known := self.indices.get(value)) is not None:
            return known
        number = constant_number(value)
        return Index.of(self.cell(value) if number is None else int(number))

    def access(
        self,
        op: Operation,
        memref: SSAValue,
        subscripts: Sequence[affine.IndexLike],
        box: tuple[int, ...] | None = None,
    ) -> Accessor:
        indices = [self.index(subscript) for subscript in subscripts]
        terms = tuple(Index(0, index.terms) for index in indices)
        if (addressing := self._addressings.get(key := (memref, terms, box))) is None:
            addressing = self._addressings[key] = Addressing(memref, terms, box)
        return Accessor(self.machine, op, addressing, [index.constant for index in indices])

    def assign(
        self, result: SSAValue, function: Callable[..., Any], operands: Sequence[SSAValue]
    ) -> Step:
        """The step `result = function(*operands)`."""
        target, sources = self.cell(result), [self.cell(operand) for operand in operands]

        def step() -> None:
            target.value = function(*[source.value for source in sources])

        return step
