"""How large an input may be. docs/limits.md gives the reason for each limit."""

from collections.abc import Iterator
from contextlib import contextmanager

from convopt.errors import Error, Excess

GIB = 1 << 30

MAX_FILE_BYTES = 2 * GIB
"""Of MLIR text, of an ONNX model without its external data, and of the tuning records."""
MAX_CONSTANT_BYTES = 2 * GIB
"""The most that ONNX can store in one tensor. A few bytes of input can ask for any size."""
MAX_MEMORY_BYTES = 64 * GIB
"""Of a model's weights, of its arena, and of each result."""
MAX_ELEMENTS = 1 << 48
"""Of a tensor, a buffer or an iteration space. It keeps every offset far inside 64 bits."""
MAX_INDEX = 1 << 62
"""Of a number in a subscript or a loop bound."""
MAX_BOUND = MAX_INDEX // 2
"""Of the value of a loop bound, so that a step can be added to it and the other subtracted."""
MAX_RANK = 32
MAX_LANES = 1024
MAX_NESTING = 64
MAX_CALL_DEPTH = 32
MAX_INDEX_TERMS = 10_000
"""Of a subscript or a bound, with the values and the loop bounds that it uses written out."""
MAX_UNROLLED_OPS = 100_000
MAX_ACCESS_PAIRS = 2_000_000
"""That a step compares in one buffer to prove that it is legal."""
MAX_ISL_OPERATIONS = 30_000
"""For one question. Unlike a time limit, this gives the same code on a busy machine."""
MAX_PICTURED_ELEMENTS = 200_000
"""That the loops in one picture of `convopt show` read and write, each time counted."""
MAX_PICTURED_STEPS = 60
MAX_PICTURED_LAYERS = 40
"""Ops on tensors. This refuses a whole network before the time is spent to lower it."""

TOO_DEEP = (
    "the input is nested too deeply, or has too long a chain of values that depend on each other"
)


def require_bytes(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise Excess(f"{what} takes {size:,} bytes; the limit is {limit // GIB} GiB")


@contextmanager
def refusing_excess() -> Iterator[None]:
    """An input within every limit may still exhaust Python's stack or this machine's memory."""
    try:
        yield
    except RecursionError as error:
        raise Error(TOO_DEEP) from error
    except MemoryError as error:
        raise Error(f"out of memory{f': {error}' if str(error) else ''}") from error
