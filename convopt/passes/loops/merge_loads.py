"""`merge-loads`: fetch neighbouring elements with one vector load."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store, buffers_of, buffers_written
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, is_memref, lanes_of
from convopt.dialects.views import ViewOp, has_dense_rows
from convopt.errors import Error
from convopt.ir.editing import emit, replace
from convopt.ir.loads_and_stores import load_at, shuffled
from convopt.ir.lookup import Names
from convopt.ir.simplification import simplify
from convopt.passes.step import Step, require_at_least


@dataclass(frozen=True)
class Run:
    """Loads that follow each other in memory without a gap."""

    view: SSAValue
    start: list[Index]
    parts: list[list[Operation]]
    """The loads of each element or vector of the run, in the order of their addresses."""


def find_runs(loop: ForOp, size: int) -> list[Run]:
    """The runs among the loads directly in the body of `loop`.

    Each run has a power of two of parts, and at most `size` bytes.
    """
    written = buffers_written(loop)
    lines: dict[tuple[Any, ...], dict[int, list[Operation]]] = defaultdict(dict)
    views: dict[Hashable, SSAValue] = {}
    for op in loop.statements:
        if not (load := as_load_or_store(op)) or buffers_of(load.view) & written:
            continue
        if has_dense_rows(load.view):
            *leading, last = map(resolve, load.subscripts)
            line = (
                views.setdefault(_definition(load.view), load.view),
                load.value.type,
                *leading,
                last - last.constant,
            )
            lines[line].setdefault(last.constant, []).append(op)
    runs: list[Run] = []
    for (view, _, *leading, last), loads in lines.items():
        while loads:
            first, count = min(loads), 1
            lanes = lanes_of(loads[first][0].results[0])
            while 2 * count * lanes * element_bytes(view) <= size and all(
                first + n * lanes in loads for n in range(count, 2 * count)
            ):
                count *= 2
            taken = [loads.pop(first + n * lanes) for n in range(count)]
            runs += [Run(view, [*leading, last + first], taken)] if count > 1 else []
    return runs


def _definition(value: SSAValue) -> Hashable:
    """A key that is equal for views that are made alike, as unrolling leaves them."""
    if is_memref(value) and isinstance(op := value.owner, ViewOp | arith.SelectOp):
        return op.name, *map(_definition, op.operands), *op.properties.items(), value.type
    return value


def merge_loads(loop: ForOp, size: int) -> None:
    """Replace loads of neighbouring elements in the loop's body by the lanes of one load.

        for k in 0..8 step 2:                   for k in 0..8 step 2:
            f(A[k]); f(A[k + 1])        ->          a = A[k:k + 2]; f(a[0]); f(a[1])

    Use it after `loop-unroll`; it looks only at the loop's own statements. On NEON, a product then
    takes its factor straight from a lane. Memory that the loop writes is left alone, so this is
    legal: only what was read before is read, but earlier.
    """
    require_at_least(2, "number of bytes", size, loop)
    if not (runs := find_runs(loop, size)):
        raise Error(
            f"cannot merge loads in %{name_of(loop)}: its body has no two that are adjacent, fit "
            f"in {size} bytes, and read what the loop does not write",
            loop,
        )
    order = {op: position for position, op in enumerate(loop.statements)}
    for run in runs:
        loads = {load: number for number, part in enumerate(run.parts) for load in part}
        earliest = min(loads, key=order.__getitem__)
        type_, lanes = earliest.results[0].type, lanes_of(earliest.results[0])
        whole = load_at(earliest, run.view, run.start, lanes * len(run.parts))
        for load, number in loads.items():
            if isinstance(type_, VectorType):
                part = shuffled(load, whole, whole, [number * lanes + n for n in range(lanes)])
            else:
                part = emit(load, vector.ExtractOp(whole, [number], type_))
            replace(load, [part])
    simplify(loop)


@dataclass(frozen=True)
class MergeLoads(Step):
    """Merge adjacent loads in the body of `loop` into vector loads of up to `bytes` bytes."""

    name = "merge-loads"

    loop: str
    bytes: int = 16

    def rewrite(self, names: Names) -> None:
        merge_loads(names.loop(self.loop), self.bytes)
