"""`loop-transpose`: a small transposing copy, done in vector registers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from xdsl.ir import SSAValue

from convopt.analysis.accesses import LoadOrStore, as_load_or_store, buffers_of
from convopt.analysis.directions import runs_along
from convopt.analysis.ranges import is_affine, resolve, simplified
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import is_vector, lanes_of
from convopt.dialects.views import stated_strides
from convopt.errors import Error
from convopt.ir.editing import block_of, emit, erase, insert_before
from convopt.ir.loads_and_stores import shuffled
from convopt.ir.lookup import Names
from convopt.ir.simplification import remove_dead
from convopt.passes.step import Step, require_at_least

_MAX_SIDE = 64


def copy_in(loop: ForOp) -> tuple[LoadOrStore, LoadOrStore] | None:
    """The load and the store, if the body is nothing but a copy between two buffers."""
    if len(loop.statements) != 2 or loop.results:
        return None
    read, write = map(as_load_or_store, loop.statements)
    if not read or not write or read.is_write or read.value is not write.value:
        return None
    is_apart = not buffers_of(read.view) & buffers_of(write.view)
    return (read, write) if is_apart and not is_vector(read.value) else None


def transpose(outer: ForOp, inner: ForOp, lanes: int) -> None:
    """Load whole rows, exchange their lanes, and store whole columns.

        for i in 0..2:                  a, b = A[0, 0:2], A[1, 0:2]
            for j in 0..2:      ->      B[0, 0:2] = (a[0], b[0])
                B[j, i] = A[i, j]       B[1, 0:2] = (a[1], b[1])

    The loops must have constant lengths, at most 64 each. Legal if A and B are different buffers,
    and no two iterations write the same element.
    """
    require_at_least(2, "width", lanes, outer)
    refusal = f"cannot transpose %{name_of(outer)} and %{name_of(inner)}"
    if outer.statements != [inner] or outer.results or not (copy := copy_in(inner)):
        raise Error(f"{refusal}: they must nest directly around a copy between two buffers", outer)
    read, write = copy
    across, down = (inner, outer) if runs_along(read, inner) else (outer, inner)
    is_plain = is_affine(*map(resolve, (*read.subscripts, *write.subscripts)))
    if not is_plain or not runs_along(read, across) or not runs_along(write, down):
        raise Error(f"{refusal}: one must run along the load's last axis, one the store's", outer)
    width, height = across.trip_count or 0, down.trip_count or 0
    distance = _distance(write, across, height)
    if width > 1 and abs(distance or 0) < height:
        raise Error(f"{refusal}: different iterations may write the same element", outer)
    is_rectangle = len(outer.lower) == len(inner.lower) == 1 and not inner.lower[0].uses(outer.iv)
    if not is_rectangle or not 0 < min(width, height) <= max(width, height) <= _MAX_SIDE:
        raise Error(f"{refusal}: each needs a constant length of at most {_MAX_SIDE}", outer)

    def place(access: LoadOrStore, row: int, column: int) -> list[Index]:
        at = {down.iv: down.lower[0] + row, across.iv: across.lower[0] + column}
        return [resolve(index).substitute(at) for index in access.subscripts]

    for top, left in product(range(0, height, lanes), range(0, width, lanes)):
        count, rows = min(lanes, width - left), range(top, min(top + lanes, height))
        lines = [emit(outer, affine.load(read.view, place(read, row, left), count)) for row in rows]
        for column, line in enumerate(_transposed(lines, outer), left):
            insert_before(outer, affine.store(line, write.view, place(write, top, column)))
    block = block_of(outer)
    erase(outer)
    remove_dead(block)


def _distance(write: LoadOrStore, across: ForOp, row: int) -> int | None:
    """How many elements apart its iterations write. A stride that varies is at least a `row`."""
    axes = list(zip(map(resolve, write.subscripts), stated_strides(write.view)))
    if any(index.slope(across.iv) for index, stride in axes if stride is None):
        return row
    offset = sum((index * stride for index, stride in axes if stride is not None), Index())
    return simplified(offset).slope(across.iv)


def _transposed(rows: Sequence[SSAValue], before: ForOp) -> list[SSAValue]:
    shuffle = partial(shuffled, before)

    def resized(value: SSAValue, count: int) -> SSAValue:
        have = lanes_of(value)
        return value if have == count else shuffle(value, value, [n % have for n in range(count)])

    width, height = lanes_of(rows[0]), len(rows)
    side = 1 << (max(width, height) - 1).bit_length()
    lines = [resized(row, side) for row in rows]
    lines += lines[-1:] * (side - height)
    # Interleaving the first half of the lines with the second, log2(side) times, transposes them.
    half = side // 2
    zips = [[start + n // 2 + n % 2 * side for n in range(side)] for start in (0, half)]
    for _ in range(side.bit_length() - 1):
        lines = [shuffle(a, b, lanes) for a, b in zip(lines, lines[half:]) for lanes in zips]
    return [resized(line, height) for line in lines[:width]]


@dataclass(frozen=True)
class LoopTranspose(Step):
    """Replace two short `loops` around a transposing copy by shuffles of `width` lanes."""

    name = "loop-transpose"

    loops: tuple[str, ...]
    width: int = 16

    def rewrite(self, names: Names) -> None:
        transpose(*self.two_loops(names, self.loops), self.width)
