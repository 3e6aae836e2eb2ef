"""One state of the loops, as the data that the page's script draws."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import prod
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.calls import functions_of
from convopt.analysis.dependences import Dependence
from convopt.dialects.loop_view import LoopView
from convopt.dialects.names import function_of, name_of, named_values
from convopt.dialects.types import element_bytes, element_of, shape_of
from convopt.dialects.views import has_plain_layout, span_of
from convopt.errors import Excess, with_escapes
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.limits import MAX_PICTURED_ELEMENTS
from convopt.pictures.arrows import draw, draw_variable, find_dependences, find_instances
from convopt.pictures.trace import Site, Trace
from convopt.runtime.stats.cache import LINE_BYTES, find_misses
from convopt.runtime.stats.counts import is_in_registers
from convopt.runtime.stats.visits import Integers

# A small nest fits in any real cache, so the page also offers toy ones.
LINE_SIZES = (16, LINE_BYTES)
CAPACITIES = (4, 8, 16, 32, 64, 128, 256, 512)
_MOST_DIAGRAMS = 12
# Of a larger buffer, or a longer axis, only the rows and columns that are touched are drawn.
_LARGEST_WHOLE, _LONGEST_WHOLE = 4096, 64


@dataclass(frozen=True)
class Grid:
    """A buffer. Its cells are numbered in row-major order."""

    name: str
    type: str
    axes: list[list[int]]
    """The subscripts that are drawn."""
    is_whole: bool
    is_in_registers: bool


class Picture:
    def __init__(self, module: ModuleOp, function: FuncOp) -> None:
        self._trace = trace = Trace(module, function)
        self._lines: list[str] = []
        self._views: dict[Operation, tuple[int, LoopView]] = {}
        for op in (function, *(site.op for site in trace.sites)):
            self._view(op)
        grids, cells, is_cached = self._grids(_names_in_registers(module))
        dependences = find_dependences(trace)
        is_new = (np.diff(trace.site, prepend=-1) != 0) | (np.diff(trace.run, prepend=-1) != 0)
        self.bytes_touched = sum(
            len(np.unique(trace.offset[trace.buffer == number])) * element_bytes(buffer)
            for number, buffer in enumerate(trace.buffers)
            if number in trace.buffer
        )
        self.data: dict[str, Any] = {
            "lines": list(map(with_escapes, self._lines)),
            "sites": list(map(self._describe, trace.sites)),
            "grids": list(map(asdict, grids)),
            "site": _packed(trace.site),
            "run": _packed(trace.run),
            "access": _packed(np.cumsum(is_new) - 1),
            "cell": _packed(cells),
            "caches": {size: _cache(trace.address // size, is_cached) for size in LINE_SIZES},
            "diagrams": [asdict(draw(pairs)) for pairs in dependences[:_MOST_DIAGRAMS]],
            "undrawn": len(dependences[_MOST_DIAGRAMS:]),
        }

    def diagram_of(self, broken: Dependence) -> dict[str, Any] | None:
        """None if it does not occur here, or is between accesses that the step itself has made."""
        pairs = find_instances(self._trace, broken)
        diagram = draw(pairs, is_broken=True) if pairs else draw_variable(self._trace, broken)
        return asdict(diagram) if diagram else None

    def _view(self, op: Operation) -> tuple[int, LoopView]:
        """The loop view of the function around `op`, and the line at which that starts."""
        if (function := function_of(op)) not in self._views:
            self._views[function] = len(self._lines), (view := LoopView(function))
            self._lines += view.lines
        return self._views[function]

    def _line(self, op: Operation) -> int:
        start, view = self._view(op)
        return start + view.line_of(op)

    def _describe(self, site: Site) -> dict[str, Any]:
        return {
            "line": self._line(site.op),
            "text": with_escapes(self._view(site.op)[1].elements.get(site.op, "")),
            "is_write": site.is_write,
            "loops": [{"name": name_of(op), "line": self._line(op)} for op in site.loops],
            "counters": _packed(site.counters.T.reshape(-1)),
        }

    def _grids(self, in_registers: set[tuple[str, str]]) -> tuple[list[Grid], Integers, Integers]:
        """The buffers that are touched, the cell of each touch, and the touches of memory."""
        trace, grids, count = self._trace, list[Grid](), 0
        cells, is_cached = np.zeros_like(trace.buffer), np.ones(len(trace.buffer), np.bool_)
        for number in np.unique(trace.buffer).tolist():
            buffer, own = trace.buffers[number], trace.buffer == number
            shape = shape_of(buffer) if has_plain_layout(buffer) else (span_of(buffer),)
            subscripts = np.unravel_index(trace.offset[own] // element_bytes(buffer), shape or (1,))
            is_small = prod(shape) <= _LARGEST_WHOLE
            axes = [
                np.arange(extent) if is_small and extent <= _LONGEST_WHOLE else np.unique(found)
                for extent, found in zip(shape or (1,), subscripts)
            ]
            places = [np.searchsorted(axis, found) for axis, found in zip(axes, subscripts)]
            first, count = count, count + prod(extents := list(map(len, axes)))
            if count > MAX_PICTURED_ELEMENTS:
                raise Excess("too many cells")
            cells[own] = first + np.ravel_multi_index(places, extents)
            is_cached[own] = not (is_held := _full_name(buffer) in in_registers)
            type_ = f"{element_of(buffer)}{list(shape_of(buffer))}"
            aliases = (argument for argument, given in trace.passed.items() if given is buffer)
            name = with_escapes(" = ".join(dict.fromkeys(map(name_of, (*aliases, buffer)))))
            listed = [axis.tolist() for axis in axes]
            grids.append(Grid(name, type_, listed, prod(extents) == prod(shape), is_held))
        return grids, cells, np.flatnonzero(is_cached)


def _full_name(buffer: SSAValue) -> tuple[str, str]:
    op = buffer.owner if isinstance(buffer.owner, Operation) else buffer.owner.parent_op()
    return cast(FuncOp, function_of(cast(Operation, op))).sym_name.data, name_of(buffer)


def _names_in_registers(module: ModuleOp) -> set[tuple[str, str]]:
    def buffers() -> Iterator[SSAValue]:
        for function in functions_of(with_marked_loops_unrolled(module)).values():
            yield from (value for _, value in named_values(function))

    return set(map(_full_name, filter(is_in_registers, buffers())))


def _cache(lines: Integers, cached: Integers) -> dict[str, str]:
    """For each touch its line, or -1, and how many of the `CAPACITIES` are too small for it."""
    numbers, misses = np.full_like(lines, -1), np.zeros_like(lines)
    distinct, numbers[cached] = np.unique(lines[cached], return_inverse=True)
    found = None
    for capacity in CAPACITIES:
        if found is None or found.sum() > len(distinct):  # First touches miss in any cache.
            found = find_misses(numbers[cached], capacity)
        misses[cached] += found
    return {"line": _packed(numbers), "misses": _packed(misses)}


def _packed(numbers: Integers) -> str:
    """Loops repeat their steps, so the differences compress well."""
    differences = np.diff(numbers, prepend=0).astype("<f8")
    return base64.b64encode(zlib.compress(differences.tobytes())).decode()
