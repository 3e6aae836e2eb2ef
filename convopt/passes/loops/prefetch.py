"""`prefetch`: ask for memory some iterations before it is needed."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.ranges import is_affine
from convopt.dialects import affine
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import element_bytes
from convopt.errors import Error
from convopt.ir.editing import insert_before
from convopt.ir.loads_and_stores import subscripts_of
from convopt.ir.lookup import Names
from convopt.passes.step import Step, require_at_least
from convopt.target import LINE_BYTES


def prefetch(buffer: SSAValue, loop: affine.ForOp, distance: int, locality: int = 3) -> None:
    """Before each access to `buffer`, prefetch what it will touch `distance` iterations later.

        for i: f(A[i])       ->       for i: prefetch A[i + 8]; f(A[i])

    Always legal: a prefetch changes no value, and may be out of bounds. Accesses that share a cache
    line share a prefetch. It fails if no affine access to the buffer moves with the loop.
    """
    require_at_least(1, "distance", distance, loop)
    if not 0 <= locality <= 3:
        raise Error(f"the locality must be 0, 1, 2 or 3, not {locality}", loop)
    later = {loop.iv: Index.of(loop.iv) + distance * loop.stride}
    lines: set[object] = set()
    for op in list(walk(loop)):
        if not (access := as_load_or_store(op)) or access.view is not buffer:
            continue
        subscripts = subscripts_of(op)
        if not is_affine(*subscripts) or not any(index.uses(loop.iv) for index in subscripts):
            continue
        *leading, last = ahead = [index.substitute(later) for index in subscripts]
        offset = last.constant * element_bytes(buffer) // LINE_BYTES
        if (line := (op.parent, *leading, last - last.constant, offset)) not in lines:
            lines.add(line)
            insert_before(op, affine.PrefetchOp.get(buffer, ahead, access.is_write, locality))
    if not lines:
        raise Error(f"no affine access to %{name_of(buffer)} moves with %{name_of(loop)}", loop)


@dataclass(frozen=True)
class Prefetch(Step):
    """Prefetch `buffer` for the iteration of `loop` that is `distance` ahead."""

    name = "prefetch"

    buffer: str
    loop: str
    distance: int = 8
    locality: int = 3

    def rewrite(self, names: Names) -> None:
        prefetch(names.buffer(self.buffer), names.loop(self.loop), self.distance, self.locality)
