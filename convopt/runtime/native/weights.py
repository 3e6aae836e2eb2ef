"""The globals of a model in one block of memory, each starting on a cache line."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import callees_first, functions_of
from convopt.cpus import available_cpus
from convopt.dialects.constants import PendingBytes, bytes_in
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.meanwhile import meanwhile
from convopt.multiples import round_up
from convopt.runtime.native.memory import lasting_bytes
from convopt.target import LINE_BYTES

_BYTES_PER_THREAD = 16 << 20  # Less is packed before a thread has paid for itself.


class WeightLayout:
    def __init__(self) -> None:
        self.size = 0
        self.offsets: dict[memref.GetGlobalOp, int] = {}
        self._contents: dict[int, DenseIntOrFPElementsAttr[Any]] = {}
        """By offset."""

    def add(self, module: ModuleOp, entry: FuncOp) -> None:
        """Place the globals that `entry` reaches. Those that an earlier module has are shared."""
        defined = {op.sym_name.data: op for op in module.ops if isinstance(op, memref.GlobalOp)}
        earlier = {bytes_in(elements): at for at, elements in self._contents.items()}
        placed: dict[str, int] = {}
        reached = (op for f in callees_first(entry, functions_of(module)) for op in walk(f))
        for op in (op for op in reached if isinstance(op, memref.GetGlobalOp)):
            definition = defined.get(name := op.name_.string_value())
            if definition is None or definition.type != op.memref.type:
                raise Error(f"there is no global @{name} of type {op.memref.type}", op)
            if not isinstance(elements := definition.initial_value, DenseIntOrFPElementsAttr):
                raise Error(f"the global @{name} needs an initial value to run natively", op)
            if name not in placed:
                shared = earlier.get(bytes_in(elements)) if earlier else None
                placed[name] = self._append(elements, op) if shared is None else shared
            self.offsets[op] = placed[name]

    def _append(self, elements: DenseIntOrFPElementsAttr[Any], use: memref.GetGlobalOp) -> int:
        self._contents[offset := self.size] = elements
        self.size += round_up(len(elements.data.data), LINE_BYTES)
        try:
            require_bytes("with this global, the model", self.size, MAX_MEMORY_BYTES)
        except Error as error:
            raise Error(error.message, use) from None
        return offset

    @property
    def extents(self) -> tuple[tuple[int, int], ...]:
        """The offset and the bytes of each global, in their order."""
        return tuple((at, len(elements.data.data)) for at, elements in self._contents.items())

    def packed(self) -> NDArray[np.uint8]:
        self.write_to(memory := lasting_bytes(self.size))
        return memory

    def write_to(self, memory: NDArray[np.uint8]) -> None:
        remaining = iter(self._contents.items())  # Each thread takes the next global from it.

        def write() -> None:
            for offset, elements in remaining:
                place = memory[offset : offset + len(data := elements.data.data)]
                if isinstance(data, PendingBytes):
                    data.write_to(place)
                else:
                    place[:] = np.frombuffer(data, np.uint8)

        with ExitStack() as threads:
            if (wanted := self.size // _BYTES_PER_THREAD) > 1:
                for _ in range(min(wanted, available_cpus()) - 1):
                    threads.enter_context(meanwhile(write))
            write()
