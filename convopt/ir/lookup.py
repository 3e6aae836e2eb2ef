"""Finding the loops and buffers of a function by the names that a pipeline gives them."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.ranges import loop_of
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of, settle_names, walk
from convopt.dialects.types import is_memref
from convopt.errors import Error


class Names:
    """The loops and buffers of one function."""

    def __init__(self, function: FuncOp) -> None:
        self.function = function
        values = settle_names(function)
        self.loops = {name: loop for name, value in values.items() if (loop := loop_of(value))}
        self.buffers = {name: value for name, value in values.items() if is_memref(value)}

    def loop(self, name: str) -> ForOp:
        if name not in self.loops:
            raise unknown_name("loop", name, {self.function: self.loops})
        return self.loops[name]

    def distinct_loops(self, names: Sequence[str]) -> list[ForOp]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise Error(f"the loop %{repeated[0]} is named twice", self.loop(repeated[0]))
        return [self.loop(name) for name in names]

    def buffer(self, name: str) -> SSAValue:
        if name not in self.buffers:
            raise unknown_name("buffer", name, {self.function: self.buffers})
        return self.buffers[name]


def _other_loop(name: str, functions: Iterable[FuncOp]) -> Operation | None:
    """The loop of another kind that has an induction variable of this name."""
    for op in (op for function in functions for op in walk(function)):
        is_loop = op.name in ("affine.parallel", "scf.for", "scf.forall", "scf.parallel")
        if is_loop and name in map(name_of, op.regions[0].block.args):
            return op
    return None


def unknown_name(what: str, name: str, known: Mapping[FuncOp, Mapping[str, object]]) -> Error:
    """The error for a name that is not found. Its notes list the names that each function has."""
    if what == "loop" and (loop := _other_loop(name, known)):
        return Error(
            f"the loop %{name} is an '{loop.name}', but the steps take only 'affine.for'",
            loop,
            ["raise-to-affine makes it one, if its bounds are affine and its step is a constant"],
        )
    notes = [
        f"the {what}s of @{function.sym_name.data} are {', '.join(names)}"
        for function, names in known.items()
        if names
    ]
    hint = "; convert-conv-to-affine makes loops from conv ops" if not notes else ""
    linalg = (op for function in known for op in walk(function) if op.name.startswith("linalg."))
    if any(is_memref(operand) for op in linalg for operand in op.operands):
        hint = "; raise-to-affine makes loops from linalg ops on memrefs"
    return Error(f"there is no {what} named '{name}'{hint}", next(iter(known), None), notes)
