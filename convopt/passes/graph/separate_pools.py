"""`conv-separate-pools`: reduce a sliding window in steps that neighbouring windows share.

    y[h, w] = max x[h + i, w + j]     ->    t[h, w] = max x[h + i, w]       for i < 9
              for i < 9, j < 9              y[h, w] = max t[h, w + j]       for j < 9

A long window along one axis is in its turn a window of windows: 9 cells are 3 runs of 3. So 80
comparisons for each result become 8. The runs of a maximum or a minimum may overlap, and those of a
sum must divide its window. A step is taken where it saves instructions. It only regroups the terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isqrt, prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.conv import ReduceOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_float
from convopt.ir import editing
from convopt.sizes import is_symbolic, nominal

_STORE_AND_LOAD = 3  # A store takes as long as two other instructions.
_STRIDED_LOAD = 2  # Along the last axis, it takes a second load and a shuffle.
_FLOAT_EXTREME = 3  # On x86, two more instructions pass on a NaN.


@dataclass(frozen=True)
class _Window:
    """Along `axis`, the subscript is `stride * position + dilation * tap`."""

    axis: int
    position: str
    tap: str
    stride: int
    dilation: int


@dataclass(frozen=True)
class _Step:
    """A reduction, apart from the tensor that it reads."""

    subscripts: list[Index]
    loops: dict[str, int]
    taps: dict[str, int]

    def instructions(self, for_each_tap: int) -> int:
        taps = prod(self.taps.values())
        is_strided = any((i.slope(x) or 0) > 1 for i in self.subscripts[-1:] for x in self.loops)
        each = (taps - 1) * for_each_tap + taps * is_strided * _STRIDED_LOAD + _STORE_AND_LOAD
        return nominal(prod(self.loops.values()) * each)


def _windows(step: _Step) -> list[_Window]:
    """There are none unless each axis is a window, or is kept as it is."""
    if len(step.subscripts) != len(step.loops):
        return []
    windows: list[_Window] = []
    for axis, (index, position) in enumerate(zip(step.subscripts, step.loops)):
        tap = next((tap for tap in step.taps if index.uses(tap)), "")
        stride, dilation = index.slope(position) or 0, index.slope(tap) or 0
        is_window = stride > 0 and dilation > 0 and all(w.tap != tap for w in windows)
        if is_window and index == Index.of(position) * stride + Index.of(tap) * dilation:
            windows.append(_Window(axis, position, tap, stride, dilation))
        elif index != Index.of(position) and not (index == 0 and step.loops[position] == 1):
            return []
    return windows if len(windows) == len(step.taps) else []


def _one_axis_first(step: _Step, first: _Window, *others: _Window) -> tuple[_Step, _Step]:
    inner, outer, loops = list(step.subscripts), list(step.subscripts), dict(step.loops)
    outer[first.axis] = Index.of(first.position)
    for w in others:
        inner[w.axis] = Index.of(w.position)
        loops[w.position] = (loops[w.position] - 1) * w.stride
        loops[w.position] += (step.taps[w.tap] - 1) * w.dilation + 1
    rest = {w.tap: step.taps[w.tap] for w in others}
    return _Step(inner, loops, {first.tap: step.taps[first.tap]}), _Step(outer, step.loops, rest)


def _in_runs(step: _Step, w: _Window, runs: int, gap: int) -> tuple[_Step, _Step]:
    """So many runs of cells, which start `gap` taps apart."""
    inner, outer, reach = list(step.subscripts), list(step.subscripts), (runs - 1) * gap
    inner[w.axis] = Index.of(w.position) + Index.of(w.tap) * w.dilation
    outer[w.axis] = Index.of(w.position) * w.stride + Index.of(w.tap) * (gap * w.dilation)
    starts = (step.loops[w.position] - 1) * w.stride + reach * w.dilation + 1
    first = _Step(inner, step.loops | {w.position: starts}, {w.tap: step.taps[w.tap] - reach})
    return first, replace(step, subscripts=outer, taps={w.tap: runs})


def _ways_to_split(step: _Step, may_overlap: bool) -> Iterator[tuple[_Step, _Step]]:
    match _windows(step):
        case [window]:
            length = step.taps[window.tap]
            for runs in range(2, isqrt(length) + 2):
                if (gap := length // runs) and (may_overlap or length % runs == 0):
                    yield _in_runs(step, window, runs, gap)
        case [first, *others]:
            yield _one_axis_first(step, first, *others)


def _separate(op: ReduceOp) -> None:
    (read,), kind = op.reads, op.kind.data
    # A loop of one iteration may still stand in a subscript.
    single = {name: Index() for name, extent in op.reduced_loops.items() if extent == 1}
    taps = {name: extent for name, extent in op.reduced_loops.items() if extent != 1}
    step = _Step([index.substitute(single) for index in read.subscripts], op.result_loops, taps)
    is_extreme = kind in ("max", "min")
    price = _FLOAT_EXTREME if is_extreme and is_float(op.result) else 1

    def cost(steps: tuple[_Step, ...]) -> int:
        return sum(part.instructions(price) for part in steps)

    best = min([(step,), *_ways_to_split(step, is_extreme)], key=cost)
    if len(best) == 1:
        return
    parts, source = list[ReduceOp](), read.tensor
    for part in best:
        source_read, element = Read(source, part.subscripts), element_of(op.result)
        parts.append(new := ReduceOp.get(source_read, part.loops, part.taps, kind, element))
        source = editing.emit(op, new)
        new.location, source.name_hint = op.location, op.result.name_hint
    editing.replace(op, [source])
    for new in parts:
        _separate(new)


@dataclass(frozen=True)
class ConvSeparatePools(ModulePass):
    """Split each pool with overlapping windows into pools with short windows along one axis."""

    name = "conv-separate-pools"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for pool in [inner for inner in walk(op) if isinstance(inner, ReduceOp)]:
            is_fixed = not is_symbolic(*pool.reduced_loops.values())
            if is_fixed and not pool.attributes and not pool.guards and pool.body is None:
                _separate(pool)
