"""The dependences in a trace, as arrows between iterations.

Each read depends on the last write of its element. Each write depends on that write too, and on
the reads since then. Every other dependence follows from these.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from convopt.analysis.accesses import Access, accesses_of
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.dependences import Dependence
from convopt.dialects.affine import ForOp
from convopt.errors import locate
from convopt.pictures.trace import Site, Trace
from convopt.runtime.stats.visits import Integers

_WINDOW = 10  # The iterations that a diagram shows along each axis.


@dataclass(frozen=True)
class Axis:
    name: str
    labels: list[str]


@dataclass(frozen=True)
class Diagram:
    """A corner of the iteration space. A point is a column and a row, or a row for each nest."""

    caption: str
    kind: str
    columns: Axis
    rows: Axis
    points: list[list[int]]
    arrows: list[list[int]]
    """Each the column and the row of the source, and then those of the sink."""
    example: tuple[int, int] | None
    """The two touches of one arrow, unless it leads through a variable."""
    is_broken: bool


@dataclass(frozen=True)
class Pairs:
    """Touches of one site, and for each a later touch of the same element by another."""

    trace: Trace
    sources: Integers
    sinks: Integers

    @property
    def sites(self) -> tuple[Site, Site]:
        sites, of = self.trace.sites, self.trace.site
        return sites[of[self.sources[0]]], sites[of[self.sinks[0]]]

    def where(self, kept: Integers) -> "Pairs":
        return Pairs(self.trace, self.sources[kept], self.sinks[kept])

    def distances(self, depth: int) -> Integers:
        counters = self.trace.counters
        return counters(self.sinks)[:, :depth] - counters(self.sources)[:, :depth]


def find_dependences(trace: Trace) -> list[Pairs]:
    """Grouped by their two sites and the signs of their distances, true dependences first."""
    found: list[Pairs] = []
    for pairs in _nearest_pairs(trace):
        source, sink = pairs.sites
        if source.is_write and accumulation_of(sink.op):
            continue  # An update also reads what it overwrites, and that has its own diagram.
        shared = _shared_path(source, sink)
        # Each run of an allocation makes a new buffer.
        owner = trace.allocations.get(trace.buffers[trace.buffer[pairs.sinks[0]]], ())
        if tuple(shared[: len(owner)]) != owner:
            continue
        signs = np.sign(pairs.distances(_count_loops(shared)))
        for direction in np.unique(signs, axis=0)[::-1]:
            is_in_one_body = source.path == sink.path and not direction.any()
            if not is_in_one_body and not direction[: _count_loops(owner)].any():
                found.append(pairs.where(np.flatnonzero((signs == direction).all(axis=1))))
    return sorted(found, key=lambda pairs: (pairs.sites[1].is_write, pairs.sites[0].is_write))


def _nearest_pairs(trace: Trace) -> Iterator[Pairs]:
    order = np.argsort(trace.element, kind="stable")  # The touches of each element, in turn.
    elements, count = trace.element[order], len(order)
    writes = np.array([site.is_write for site in trace.sites], np.bool_)[trace.site[order]]
    places, written = np.arange(count), np.flatnonzero(writes)
    previous = np.append(written, -1)[np.searchsorted(written, places) - 1]
    following = np.append(written, -1)[np.searchsorted(written, places, "right")]
    first = np.concatenate([previous, places[~writes]])
    second = np.concatenate([places, following[~writes]])
    meet = (first >= 0) & (second >= 0) & (elements[first] == elements[second])
    sources, sinks = order[first[meet]], order[second[meet]]
    keys = trace.site[sinks] * len(trace.sites) + trace.site[sources]
    by_key = np.lexsort((sinks, keys))
    for group in np.split(by_key, np.flatnonzero(np.diff(keys[by_key])) + 1) if len(keys) else ():
        yield Pairs(trace, sources[group], sinks[group])


def find_instances(trace: Trace, dependence: Dependence) -> Pairs | None:
    """Where a dependence that the analysis has found occurs, at just its distance."""
    for source in _sites_of(trace, dependence.source):
        for sink in _sites_of(trace, dependence.sink):
            names = trace.sites[source].names
            steps = dict(zip(dependence.loops, dependence.distance))
            # The loops outside the step are in one iteration.
            depth = max((names.index(name) + 1 for name in steps if name in names), default=0)
            depth = min(depth, len(trace.sites[sink].loops))
            distance = np.array([steps.get(name, 0) for name in names[:depth]], np.int64)
            if pairs := _at_distance(trace, source, sink, distance):
                return pairs
    return None


def _sites_of(trace: Trace, access: Access) -> list[int]:
    """A step may have copied the op before it was refused. The copy keeps the location."""
    sites = [(n, site) for n, site in enumerate(trace.sites) if site.is_write == access.is_write]
    return [n for n, site in sites if site.op is access.op] or [
        n for n, site in sites if locate(site.op) == locate(access.op)
    ]


def _at_distance(trace: Trace, source: int, sink: int, distance: Integers) -> Pairs | None:
    def keyed(site: int, shift: Integers | int) -> Iterator[tuple[tuple[int, ...], int]]:
        touches = np.flatnonzero(trace.site == site)
        counters = trace.counters(touches)[:, : len(distance)] + shift
        keys = np.column_stack([trace.element[touches], counters]).tolist()
        return zip(map(tuple, keys), touches.tolist())

    sources = dict(keyed(source, distance))
    found = [(sources[key], t) for key, t in keyed(sink, 0) if sources.get(key, t) < t]
    return Pairs(trace, *np.array(found).T) if found else None


def _shared_path(source: Site, sink: Site) -> list[object]:
    return [a for a, _ in takewhile(lambda ops: ops[0] is ops[1], zip(source.path, sink.path))]


def _count_loops(path: Sequence[object]) -> int:
    return sum(isinstance(op, ForOp) for op in path)


def draw(pairs: Pairs, is_broken: bool = False) -> Diagram:
    """A broken one gets no caption: the refusal has said it, and undoing has erased its ops."""
    source, sink = pairs.sites
    depth = _count_loops(_shared_path(source, sink))
    distances = pairs.distances(depth)
    shortest = distances[np.abs(distances).sum(axis=1).argmin()]
    is_nearest = (distances == shortest).all(axis=1)
    pairs = pairs.where(np.flatnonzero(is_nearest))
    if shortest.any():
        # The loops that carry it come first, and then the innermost.
        others = [axis for axis in _varying(source, 0)[::-1] if axis < depth and not shortest[axis]]
        layout = _grid(pairs, sorted([*np.flatnonzero(shortest), *others][:2]))
    else:
        outer = pairs.trace.counters(pairs.sinks)[:, :depth]  # One iteration of these is enough.
        layout = _two_nests(pairs.where(np.flatnonzero((outer == outer[0]).all(axis=1))), depth)
    kind = "output" if source.is_write and sink.is_write else "anti" if sink.is_write else "flow"
    caption = ""
    if not is_broken:
        distance = shortest.tolist() if shortest.any() else []
        found = Dependence(_access(source), _access(sink), distance, source.names[:depth])
        caption = str(found).removeprefix("it may be that ")  # The trace leaves no doubt.
        caption += "" if is_nearest.all() else ", and at other distances"
        kind = "update" if _is_update(source, sink) else kind
    example = int(pairs.sources[0]), int(pairs.sinks[0])
    return Diagram(caption, kind, *layout, example, is_broken)


def draw_variable(trace: Trace, broken: Dependence) -> Diagram | None:
    """A dependence through a value that a loop carries. A step puts that in a buffer to test it."""
    subscripts = broken.source.subscripts
    if len(broken.loops) != 1 or subscripts is None or any(index.terms for index in subscripts):
        return None
    (name,), (distance,) = broken.loops, broken.distance
    for site in (site for site in trace.sites if name in site.names):
        values = np.unique(site.counters[:, site.names.index(name)])[:_WINDOW].tolist()
        passing = [(n, value + distance) for n, value in enumerate(values)]
        arrows = [[n, 0, values.index(to), 0] for n, to in passing if to in values]
        axes = Axis(name, list(map(str, values))), Axis("", [""])
        return Diagram("", "variable", *axes, [[n, 0] for n, _ in passing], arrows, None, True)
    return None


def _is_update(source: Site, sink: Site) -> bool:
    update = accumulation_of(source.op)
    return update is not None and update.load is sink.op


def _varying(site: Site, depth: int) -> list[int]:
    """The loops from `depth` on that have more than one iteration."""
    return [axis for axis in range(depth, len(site.names)) if np.ptp(site.counters[:, axis])]


def _access(site: Site) -> Access:
    return next(access for access in accesses_of(site.op) if access.is_write == site.is_write)


_Layout = tuple[Axis, Axis, list[list[int]], list[list[int]]]


def _grid(pairs: Pairs, axes: Sequence[int]) -> _Layout:
    """One or two of the loops around both sites. The inner one runs across."""

    def place(counters: Integers) -> Integers:
        row = counters[:, axes[0]] if len(axes) > 1 else np.zeros(len(counters), np.int64)
        return np.column_stack([counters[:, axes[-1]], row])

    points = np.vstack([place(site.counters) for site in pairs.sites])
    ends = [place(pairs.trace.counters(touches)) for touches in (pairs.sources, pairs.sinks)]
    (columns, rows), points, arrows = _in_window(points, np.hstack(ends))
    names = [pairs.sites[0].names[axis] for axis in axes]
    vertical = Axis(names[0], rows) if len(axes) > 1 else Axis("", [""])
    return Axis(names[-1], columns), vertical, points, arrows


def _two_nests(pairs: Pairs, depth: int) -> _Layout:
    """A row for each site, with the iterations of the first loop that is its own."""
    axes = [_varying(site, depth)[:1] for site in pairs.sites]

    def place(counters: Integers, row: int) -> Integers:
        column = counters[:, axes[row]] if axes[row] else np.zeros(len(counters))
        return np.column_stack([column, np.full(len(counters), row)]).astype(np.int64)

    points = np.vstack([place(site.counters, row) for row, site in enumerate(pairs.sites)])
    touches = pairs.sources, pairs.sinks
    ends = [place(pairs.trace.counters(own), row) for row, own in enumerate(touches)]
    (columns, _), points, arrows = _in_window(points, np.hstack(ends))
    names = [site.names[own[0]] if own else "once" for site, own in zip(pairs.sites, axes)]
    return Axis("", columns), Axis("", names), points, arrows


def _in_window(
    points: Integers, arrows: Integers
) -> tuple[list[list[str]], list[list[int]], list[list[int]]]:
    """The labels of a window around the first arrow, and the points and arrows in its places."""
    labels: list[list[str]] = []
    for axis in range(2):
        values = np.unique(points[:, axis])
        low, high = np.searchsorted(values, np.sort(arrows[0, axis::2]))
        start = 0 if high < _WINDOW else min(low, len(values) - _WINDOW)
        shown = values[start : start + _WINDOW]
        if values[high] not in shown:  # A long arrow: leave out the iterations that it passes.
            shown = np.concatenate([shown[: _WINDOW // 2], values[high:][: _WINDOW // 2]])
        labels.append(list(map(str, shown)))
        points = points[np.isin(points[:, axis], shown)]
        arrows = arrows[np.isin(arrows[:, axis::2], shown).all(axis=1)]
        points[:, axis] = np.searchsorted(shown, points[:, axis])
        arrows[:, axis::2] = np.searchsorted(shown, arrows[:, axis::2])
    return labels, np.unique(points, axis=0).tolist(), np.unique(arrows, axis=0).tolist()
