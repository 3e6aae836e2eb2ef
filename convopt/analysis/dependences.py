"""Whether a new order of execution keeps every dependence.

Each access happens at a *time*: for each loop around it, the loop's place in the text and its
induction variable, and last its own place in the text. Times compare like words in a dictionary.
A step says what each time would become. It is legal if no two accesses to one element, one of
them a write, would change places.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from xdsl.ir import Operation

from convopt.analysis.accesses import Access, Buffer, accesses_in, allocation_of
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.nesting import ancestors, enclosing_loops, is_defined_in
from convopt.analysis.polyhedra import Instance, Polyhedron
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index, Interval
from convopt.dialects.names import name_of, walk
from convopt.errors import Error

Time = list[Index]


@dataclass(frozen=True)
class Event:
    """An access, with the loops and conditions around it inside the part that a step changes."""

    access: Access
    path: Sequence[Operation]
    time: Time


@dataclass(frozen=True)
class Dependence:
    source: Access
    sink: Access
    distance: Sequence[int]
    loops: Sequence[str]

    def __str__(self) -> str:
        does = "overwrites" if self.sink.is_write else "reads"
        did = "wrote" if self.source.is_write else "read"
        text = f"{self.sink.describe()} {does} what {self.source.describe()} {did}"
        if self.distance:
            text += f" at distance ({', '.join(map(str, self.distance))})"
            text += f" along {', '.join(f'%{name}' for name in self.loops)}"
        if self.source.subscripts is None or self.sink.subscripts is None:
            return f"it may be that {text}"
        return text

    def refusal(self, message: str, at: Operation) -> Error:
        first = "be read first" if not self.sink.is_write else "be written first"
        return Error(message, at, [f"{self}; it would {first}"])


class Scope:
    """Ops of one block, in order, whose insides a step wants to run in another order."""

    def __init__(self, *roots: Operation) -> None:
        self._roots = roots
        self.place = {op: n for n, op in enumerate(op for root in roots for op in walk(root))}
        self._events: dict[Buffer, list[Event]] = defaultdict(list)
        self._kinds: dict[Operation, str] = {}
        for access in accesses_in(*roots):
            path = list(takewhile(self.place.__contains__, ancestors(access.op)))[::-1]
            time: Time = []
            for op in path:
                time += [Index(self.place[op]), Index.of(op.iv if isinstance(op, ForOp) else 0)]
            time.append(Index(self.place[access.op]))
            self._events[access.buffer].append(Event(access, path, time))
            if access.is_write and (update := accumulation_of(access.op)):
                self._kinds[update.load] = self._kinds[update.store] = update.kind

    def find_reversed(
        self, new_time: Callable[[Event], Time], reassociate: bool = True
    ) -> Dependence | None:
        """A dependence whose sink would come before its source."""
        for source, sink in self._conflicts(reassociate):
            if found := self._find(source, sink, new_time(sink), new_time(source)):
                return found
        return None

    def find_carried(self) -> Dependence | None:
        """A dependence between two iterations of the loop that is the scope."""
        # Running the loop backwards reverses just those.
        return self.find_reversed(lambda event: [-event.time[1]], reassociate=False)

    def _conflicts(self, reassociate: bool) -> Iterator[tuple[Event, Event]]:
        for events in self._events.values():
            writes = [event for event in events if event.access.is_write]
            # Reads of what was written come first: they make the clearest message.
            pairs = [(w, e) for e in events if not e.access.is_write for w in writes]
            for source, sink in pairs + [(e, w) for e in events for w in writes]:
                kind = self._kinds.get(source.access.op)
                if reassociate and kind and kind == self._kinds.get(sink.access.op):
                    continue
                if not _plainly_apart(source.access, sink.access):
                    yield source, sink

    def _is_inside(self, variable: object) -> bool:
        return isinstance(variable, str) or any(is_defined_in(variable, r) for r in self._roots)

    def _find(
        self, source: Event, sink: Event, new_sink: Time, new_source: Time
    ) -> Dependence | None:
        polyhedron = Polyhedron()
        first, second = (polyhedron.instance(tag, self._is_inside) for tag in ("a", "b"))
        in_order = _precedes(first, source.time, second, sink.time)
        swapped = _precedes(second, new_sink, first, new_source)
        if not in_order or not swapped:
            return None
        polyhedron.require(in_order, swapped)
        for instance, access in ((first, source.access), (second, sink.access)):
            instance.reach(access.op).span(access.spans)
        same = list(zip(source.access.subscripts or (), sink.access.subscripts or ()))
        if allocation := allocation_of(source.access.buffer):
            # Each iteration of the loops around an allocation has a buffer of its own.
            same += [(Index.of(loop.iv),) * 2 for loop in enclosing_loops(allocation)]
        polyhedron.require(*(f"{first.text(a)} = {second.text(b)}" for a, b in same))
        if polyhedron.is_empty():
            return None
        loops = _matching_loops(source, sink)
        steps = [
            f"{second.text(Index.of(b.iv))} - ({first.text(Index.of(a.iv))})" for a, b in loops
        ]
        names = [name_of(loop) for loop, _ in loops]
        return Dependence(source.access, sink.access, _shortest(polyhedron, steps), names)


def _plainly_apart(first: Access, second: Access) -> bool:
    return any(
        a.is_constant and b.is_constant and a != b
        for a, b in zip(first.subscripts or (), second.subscripts or ())
    )


def _precedes(first: Instance, early: Time, second: Instance, late: Time) -> str:
    """The condition that `early` is before `late`. Empty if that cannot be."""
    cases: list[str] = []
    equal_so_far = ["true"]
    for a, b in zip(early, late):
        if not (a.is_constant and b.is_constant):
            cases.append(" and ".join([*equal_so_far, f"{first.text(a)} < {second.text(b)}"]))
            equal_so_far.append(f"{first.text(a)} = {second.text(b)}")
        elif a != b:
            cases += [" and ".join(equal_so_far)] if a.constant < b.constant else []
            break
    return " or ".join(f"({case})" for case in cases)


def _matching_loops(source: Event, sink: Event) -> list[tuple[ForOp, ForOp]]:
    """The loops around both accesses, or failing that the two that a step would fuse."""
    paths = ([op for op in event.path if isinstance(op, ForOp)] for event in (source, sink))
    pairs = list(zip(*paths))
    return [(a, b) for a, b in pairs if a is b] or pairs[:1]


def _shortest(polyhedron: Polyhedron, steps: Sequence[str]) -> list[int]:
    """One distance that occurs, as near to zero as each loop in turn allows."""
    distance: list[int] = []
    for step in steps:
        ends: list[float] = []
        for sign in (">=", "<"):
            values = polyhedron.intervals([step], given=f"{step} {sign} 0")
            span = values[0] if values else Interval(float("inf"), float("inf"))
            ends.append(span.low if sign == ">=" else span.high)
        distance.append(int(min(ends, key=abs)))
        polyhedron.require(f"{step} = {distance[-1]}")
    return distance
