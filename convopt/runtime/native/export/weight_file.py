"""The weight file of an exported model: how it is written, and the code that reads it.

Three little-endian words (a mark, the format's version, the model's identity), then the weights as
they lie in memory. Their size and their checksum are in the code.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from xxhash import xxh3_64

from convopt.runtime.native.control import emit_loop
from convopt.runtime.native.export.status import Status
from convopt.runtime.native.indices import advance
from convopt.runtime.native.module import ModuleEmitter
from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.types import INDEX, INT32, POINTER, Value, call_external

_MARK = int.from_bytes(b"CONVOPTW", "little")
_VERSION = 1
_HEADER_BYTES = 24
_MIXER = 0x9E3779B97F4A7C15  # Odd, so that a change to any one word changes the checksum.
_WORDS_AT_A_TIME = 1 << 16


class WeightFile:
    def __init__(self, emitted: ModuleEmitter) -> None:
        self.weight_bytes = emitted.weights.size
        self.data = bytearray(_HEADER_BYTES + self.weight_bytes)
        emitted.weights.write_to(np.frombuffer(self.data, np.uint8)[_HEADER_BYTES:])
        digest = xxh3_64(f"{emitted.target.name} {emitted.llvm}".encode(errors="surrogatepass"))
        for part in (*emitted.linked.values(), self.data):
            digest.update(part)
        self.identity = digest.intdigest()
        words = np.frombuffer(self.data, "<u8")
        words[:3] = _MARK, _VERSION, self.identity
        self._checksum = _checksum(words[3:])

    def emit_reader(self, module: Any) -> Any:
        """read(file, weights) gives a `Status`, or 0."""
        b = PlainBuilder(module, "weights.read", ir.FunctionType(INT32, [POINTER, POINTER]))
        file, weights = b.arguments
        word = b.alloca(INDEX)
        word.type = POINTER

        def read(place: Value, size: int) -> None:
            count = call_external(b, "fread", INDEX, place, INDEX(1), INDEX(size), file)
            b.return_if(b.test(b.c_call("ferror", file), "!=", 0), Status.READ)
            b.return_if(b.test(count, "!=", size), Status.TRUNCATED)

        header = (_MARK, _VERSION, self.identity)
        for expected, status in zip(header, (Status.FORMAT, Status.VERSION, Status.OTHER_MODEL)):
            read(word, 8)
            b.return_if(b.test(b.load(word, typ=INDEX), "!=", expected), status)
        read(weights, self.weight_bytes)
        b.return_if(b.test(b.c_call("fgetc", file), ">=", 0), Status.DAMAGED)
        checksum = _emit_checksum(b, weights, self.weight_bytes // 8)
        b.return_if(b.test(checksum, "!=", self._checksum), Status.DAMAGED)
        b.ret(INT32(0))
        return b.function


def _checksum(words: Any) -> int:
    """The sum of all words, each mixed with its position."""
    total = 0
    for start in range(0, len(words), _WORDS_AT_A_TIME):
        mixed = words[start : start + _WORDS_AT_A_TIME]
        mixed = mixed + np.arange(start, start + len(mixed), dtype=np.uint64) * np.uint64(_MIXER)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(_MIXER)
        total += int(mixed.sum())
    return total % 2**64


def _emit_checksum(b: Any, words: Value, count: int) -> Value:
    def add(position: Value, totals: Any) -> list[Value]:
        word = b.load(advance(b, words, position, INDEX), typ=INDEX)
        mixed = b.add(word, b.mul(position, INDEX(_MIXER)))
        for _ in range(2):
            mixed = b.mul(b.xor(mixed, b.lshr(mixed, INDEX(32))), INDEX(_MIXER))
        return [b.add(totals[0], mixed)]

    return emit_loop(b, (INDEX(0), INDEX(count), 1), [INDEX(0)], add)[0]
