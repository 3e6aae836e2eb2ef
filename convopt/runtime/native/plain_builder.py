"""Shorthand for writing run-time support, such as the thread pool, directly in LLVM IR."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from convopt.runtime.native.indices import advance
from convopt.runtime.native.types import BYTE, INDEX, INT32, POINTER, Value, call_external


class PlainBuilder(ir.IRBuilder):
    def __init__(self, module: Any, name: str, signature: Any) -> None:
        super().__init__(ir.Function(module, signature, name).append_basic_block())

    @property
    def arguments(self) -> Any:
        return self.function.args

    @property
    def is_x86(self) -> bool:
        return self.module.triple.startswith("x86")

    def at(self, base: Value, offset: int) -> Value:
        return advance(self, base, INDEX(int(offset)), BYTE)

    def words(self, values: Sequence[Value]) -> Value:
        """An array on the stack that holds these indices and pointers."""
        with self.goto_entry_block():
            array: Any = self.alloca(INDEX, len(values))
        array.type = POINTER
        for position, value in enumerate(values):
            self.store(value, self.at(array, 8 * position))
        return array

    def get(self, base: Value, offset: int, type_: Any = INDEX) -> Value:
        return self.load_atomic(self.at(base, offset), "seq_cst", 8, typ=type_)

    def put(self, base: Value, offset: int, value: Value, ordering: str = "release") -> None:
        self._insert(ir.StoreAtomicInstr(self.block, value, self.at(base, offset), ordering, 8))

    def swapped(self, base: Value, offset: int, old: Value, new: Value) -> Value:
        return self.extract_value(self.cmpxchg(self.at(base, offset), old, new, "seq_cst"), 1)

    def test(self, lhs: Value, comparison: str, rhs: Value | int) -> Value:
        return self.icmp_signed(comparison, lhs, lhs.type(rhs) if isinstance(rhs, int) else rhs)

    def c_call(self, name: str, *arguments: Value) -> Value:
        return call_external(self, name, INT32, *arguments)

    def label(self) -> Any:
        """Start a block that can be jumped back to."""
        self.branch(block := self.append_basic_block())
        self.position_at_end(block)
        return block

    def jump_if(self, condition: Value, target: Any) -> None:
        self.cbranch(condition, target, following := self.append_basic_block())
        self.position_at_end(following)

    def return_if(self, condition: Value, number: int) -> None:
        with self.if_then(condition):
            self.ret(self.function.ftype.return_type(int(number)))


def add_attributes(function: Any, *attributes: str) -> None:
    """Any that LLVM reads. llvmlite's own `add` takes only those on its short list."""
    set.update(function.attributes, attributes)
