"""The state of one run, and the form that ops are translated to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp

from convopt.analysis.calls import functions_of
from convopt.dialects.constants import to_array
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.runtime.interpreter.batch import Batch, Cell
from convopt.runtime.interpreter.journal import Journal
from convopt.runtime.interpreter.memory import Buffer, View, allocate
from convopt.runtime.interpreter.scalars import storage_type

Step = Callable[[], None]


@dataclass(frozen=True)
class Code:
    """A translated block."""

    steps: Sequence[Step]
    yielded: Sequence[Cell]
    work: int
    """Roughly how many ops one run executes."""
    memory: int
    """Roughly how many bytes one run holds."""
    breadth: int
    """Roughly how many iterations of its heaviest loop nest can run at once."""

    def run(self) -> list[Any]:
        for step in self.steps:
            step()
        return [cell.value for cell in self.yielded]


class Machine:
    def __init__(self, module: ModuleOp) -> None:
        self.functions = functions_of(module)
        self.batch = Batch()
        self.journal: Journal | None = None
        self.mutable_globals: list[Buffer] = []
        self._declared = {
            op.sym_name.data: op for op in module.ops if isinstance(op, memref.GlobalOp)
        }
        self._globals: dict[str, View] = {}

    def run_in(self, batch: Batch, code: Code) -> list[Any]:
        outer, self.batch = self.batch, batch
        try:
            return code.run()
        finally:
            self.batch = outer

    def global_named(self, name: str) -> View:
        if name not in self._declared:
            raise Error(f"there is no global @{name}")
        if name not in self._globals:
            view = self._globals[name] = _initial_value(self._declared[name])
            if not view.buffer.is_constant:
                self.mutable_globals.append(view.buffer)
        return self._globals[name]


def _initial_value(op: memref.GlobalOp) -> View:
    name, shape, is_constant = f"@{op.sym_name.data}", shape_of(op.type), op.constant is not None
    if isinstance(op.initial_value, DenseIntOrFPElementsAttr):
        data = to_array(op.initial_value).reshape(-1)
        view = View(Buffer(name, data if is_constant else data.copy(), shape))
    else:
        view = allocate(name, shape, prod(shape), storage_type(op.type), Batch())
    view.buffer.is_constant = is_constant
    return view
