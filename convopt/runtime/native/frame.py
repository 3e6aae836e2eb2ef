"""Where a function keeps its buffers: on the stack, or in its part of the workspace."""

from typing import Any

from llvmlite import ir

from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.multiples import round_up
from convopt.runtime.native.indices import advance
from convopt.runtime.native.types import BYTE, INDEX, POINTER, Value
from convopt.target import LINE_BYTES

# A small buffer goes on the stack, from where LLVM can move it into registers.
_MAX_STACK_BUFFER = 8 << 10
_MAX_STACK_FRAME = 128 << 10


class Frame:
    def __init__(self, entry: Any, builder: Any, workspace: Value) -> None:
        """`entry` builds in the function's first block, and `builder` where the code has got to."""
        self.entry, self._builder, self._workspace = entry, builder, workspace
        self._stack_bytes = self.workspace_bytes = 0
        self.top = 0
        """The bytes of the workspace that are in use. Setting it back frees the later buffers."""

    def spare_the_stack(self) -> None:
        self._stack_bytes = _MAX_STACK_FRAME

    def allocate(self, size: int) -> Value:
        if size > _MAX_STACK_BUFFER or self._stack_bytes + size > _MAX_STACK_FRAME:
            return self.reserve(size)
        self._stack_bytes += round_up(size, LINE_BYTES)
        slot = self.stack_slot(ir.ArrayType(BYTE, size))
        slot.align = LINE_BYTES
        return slot

    def stack_slot(self, type_: Any) -> Value:
        slot = self.entry.alloca(type_)
        slot.type = POINTER
        return slot

    def reserve(self, size: int) -> Value:
        """`size` bytes of the workspace."""
        start = self.top
        self.top += round_up(size, LINE_BYTES)
        require_bytes("with this buffer, the arena", self.top, MAX_MEMORY_BYTES)
        self.workspace_bytes = max(self.workspace_bytes, self.top)
        return advance(self._builder, self._workspace, INDEX(start), BYTE)
