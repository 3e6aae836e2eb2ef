"""Whether a new order of execution keeps every dependence.

Each access happens at a *time*: for each loop around it, the loop's place in the text and its
induction variable, and last its own place in the text. Times compare like words in a dictionary.
A step says what each time would become. It is legal if no two accesses to one element, one of
them a write, would change places.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, product, takewhile
from typing import Any

from xdsl.dialects import memref
from xdsl.ir import Operation

from convopt.analysis.accesses import Access, Buffer, accesses_of, allocation_of, is_bulk
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.nesting import ancestors, enclosing_loops, values_defined_in
from convopt.analysis.ownership import is_owned_by_iterations
from convopt.analysis.polyhedra import Instance, Polyhedron
from convopt.analysis.ranges import interval
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Division, Index, Interval, Variable, in_quotients, linearize
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.limits import MAX_ACCESS_PAIRS

Time = list[Index]
Comparisons = tuple[tuple[Index, Index], ...]


@dataclass(frozen=True, eq=False)
class Event:
    """An access, with the loops and conditions around it inside the part that a step changes."""

    access: Access
    path: Sequence[Operation]
    time: Time


@dataclass(frozen=True)
class Dependence:
    """Two accesses to one element, one of them a write. The source runs before the sink."""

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
        return BrokenDependence(self, message, at, [f"{self}; it would {first}"])


class BrokenDependence(Error):
    """A step is refused because of `dependence`, which `convopt show` can then draw."""

    def __init__(
        self, dependence: Dependence, message: str, at: Operation, notes: Sequence[str]
    ) -> None:
        super().__init__(message, at, notes)
        self.dependence = dependence

    def __reduce__(self) -> tuple[Any, ...]:
        return Error, (self.message, self.location, self.notes)


class Dependences:
    """Finds the dependences among the accesses in `roots`, which a step wants to reorder.

    The roots are ops of one block, in the order in which they run.
    """

    def __init__(self, *roots: Operation) -> None:
        self.place = {op: n for n, op in enumerate(op for root in roots for op in walk(root))}
        self._inside = {value for root in roots for value in values_defined_in(root)}
        self._accesses: dict[Buffer, list[Access]] = defaultdict(list)
        for access in (access for op in self.place for access in accesses_of(op)):
            self._accesses[access.buffer].append(access)
        self._accesses = {key: _in_one_view(found) for key, found in self._accesses.items()}

    def find_reversed(
        self, new_time: Callable[[Event], Time], reassociate: bool = True
    ) -> Dependence | None:
        """A dependence whose sink would come before its source, if each access ran at `new_time`.

        With `reassociate`, the updates of one accumulator may change places.
        """
        return self._find(self._accesses.values(), new_time, reassociate)

    def _find(
        self,
        groups: Iterable[list[Access]],
        new_time: Callable[[Event], Time],
        reassociate: bool,
        letters: int | None = None,
    ) -> Dependence | None:
        """Search each group of accesses to one buffer for a dependence that `new_time` reverses.

        Only the first `letters` places of the old times are compared, if that number is given.
        """
        for accesses in groups:
            if any(access.is_write for access in accesses):
                events = [self._event(access, letters) for access in accesses]
                if found := self._find_among(events, new_time, reassociate):
                    return found
        return None

    def find_carried(self) -> Dependence | None:
        """A dependence between two different iterations of the root, which must be one loop."""

        def backwards(event: Event) -> Time:
            return [-event.time[1]]  # Running backwards reverses exactly the carried dependences.

        root = next(iter(self.place))
        assert isinstance(root, ForOp)
        doubtful = (
            accesses
            for buffer, accesses in self._accesses.items()
            if buffer not in self._inside and any(access.is_write for access in accesses)
            if not is_owned_by_iterations(accesses, root, self._is_inside)
        )
        return self._find(doubtful, backwards, reassociate=False, letters=2)

    def _event(self, access: Access, letters: int | None) -> Event:
        path = list(takewhile(self.place.__contains__, ancestors(access.op)))[::-1]
        time: Time = []
        for op in path:
            time += [Index(self.place[op]), Index.of(op.iv if isinstance(op, ForOp) else 0)]
        return Event(access, path, [*time, Index(self.place[access.op])][:letters])

    def _find_among(
        self, events: Sequence[Event], new_time: Callable[[Event], Time], reassociate: bool
    ) -> Dependence | None:
        """Search the events of one buffer, pair by pair, for a reversed dependence."""
        new_times = {event: new_time(event) for event in events}
        # Each iteration of the loops around an allocation has a buffer of its own.
        allocation = allocation_of(events[0].access.buffer)
        owners = {loop.iv for loop in enclosing_loops(allocation)} if allocation else set()
        harmless: set[Hashable] = set()
        for source, sink in _conflicts(events, reassociate):
            equal = owners | _equal_variables(source.access, sink.access, self._is_inside)
            old = self._deciding(source.time, sink.time, equal)
            new = self._deciding(new_times[source], new_times[sink], equal)
            if new == old[: len(new)]:
                continue  # The same comparisons give the same order.
            # Unrolled code asks one question many times, with both subscripts moved alike.
            question = (old, new, *_meeting(source.access, sink.access))
            if question not in harmless:
                if found := self._ask_isl(source, sink, old, new, equal):
                    return found
                harmless.add(question)
        return None

    def _is_inside(self, variable: Variable) -> bool:
        return isinstance(variable, str) or variable in self._inside

    def _deciding(self, first: Time, second: Time, equal: Set[Variable]) -> Comparisons:
        """The places at which two times may differ, up to the first at which they surely do."""
        pairs: list[tuple[Index, Index]] = []
        for a, b in zip(first, second):
            if a.terms or b.terms:
                if a != b or any(self._is_inside(v) and v not in equal for v in a.variables()):
                    pairs.append((a, b))
            elif a.constant != b.constant:
                return (*pairs, (Index(), Index(1 if a.constant < b.constant else -1)))
        return tuple(pairs)

    def _ask_isl(
        self, source: Event, sink: Event, old: Comparisons, new: Comparisons, equal: Set[Variable]
    ) -> Dependence | None:
        polyhedron = Polyhedron()
        first, second = (
            polyhedron.instance(tag, lambda v: self._is_inside(v) and v not in equal)
            for tag in ("a", "b")
        )
        in_order = _precedes(first, second, old)
        swapped = _precedes(second, first, [(b, a) for a, b in new])
        if not in_order or not swapped:
            return None
        polyhedron.require(in_order, swapped)
        for instance, access in ((first, source.access), (second, sink.access)):
            instance.reach(access.op).span(access.spans)
        same = zip(source.access.subscripts or (), sink.access.subscripts or ())
        polyhedron.require(*(f"{first.text(a)} = {second.text(b)}" for a, b in same))
        if polyhedron.is_empty():
            return None
        loops = _matching_loops(source, sink)
        steps = [
            f"{second.text(Index.of(b.iv))} - ({first.text(Index.of(a.iv))})" for a, b in loops
        ]
        names = [name_of(loop) for loop, _ in loops]
        return Dependence(source.access, sink.access, _shortest(polyhedron, steps), names)


def _in_one_view(accesses: list[Access]) -> list[Access]:
    """The accesses to one buffer, with equivalent subscripts that are easier for isl.

    If all go through one flattened view, that view's subscripts need no division.
    """
    view = accesses[0].view
    op, buffer = view.owner, accesses[0].buffer
    is_flat = isinstance(op, memref.CollapseShapeOp) and op.operands[0] is buffer
    if is_flat and all(a.view is view and (a.subscripts or not is_bulk(a.op)) for a in accesses):
        return [replace(access, subscripts=access.view_subscripts) for access in accesses]
    return _by_row_number(accesses) or accesses


def _divides(index: Index) -> bool:
    return any(isinstance(term, Division) for term in index.terms)


def _by_row_number(accesses: Sequence[Access]) -> list[Access] | None:
    """Rewrite `[m floordiv 7, m mod 7, c]` as `[m, c]`. Returns None if a division remains.

    Accesses that met in an element still do, so no dependence is lost.
    """
    shape, numbered = shape_of(accesses[0].view)[:-1], []
    is_cut = any(_divides(index) for access in accesses for index in access.view_subscripts[:-1])
    if not is_cut or min(shape, default=0) < 1:
        return None
    for access in accesses:
        if access.view is not access.buffer or not access.subscripts or is_bulk(access.op):
            return None
        *leading, last = access.subscripts
        if _divides(row := in_quotients(linearize(leading, shape))):
            return None
        numbered.append(replace(access, subscripts=[row, last]))
    return numbered


def _conflicts(events: Sequence[Event], reassociate: bool) -> Iterator[tuple[Event, Event]]:
    """The pairs, source first, that might meet in an element and must then keep their order."""
    writes = [event for event in events if event.access.is_write]
    reads = [event for event in events if not event.access.is_write]
    if len(events) * len(writes) > MAX_ACCESS_PAIRS:
        raise Error(
            f"{len(events)} accesses to one buffer are too many to compare in pairs; "
            f"the limit is {MAX_ACCESS_PAIRS:,} pairs",
            events[0].access.op,
            ["apply this step before unrolling"],
        )
    kinds: dict[Operation, str] = {}
    for write in writes if reassociate else ():
        if update := accumulation_of(write.access.op):
            kinds[update.load] = kinds[update.store] = update.kind
    # Reads of what was written come first: they make the clearest message.
    for source, sink in chain(((w, r) for r in reads for w in writes), product(events, writes)):
        if not _plainly_apart(source.access, sink.access):
            kind = kinds.get(source.access.op)
            if kind is None or kind != kinds.get(sink.access.op):
                yield source, sink


def _plainly_apart(first: Access, second: Access) -> bool:
    for a, b in zip(first.subscripts or (), second.subscripts or ()):
        if a.constant != b.constant and not a.terms and not b.terms:
            return True
    return False


def _equal_variables(
    first: Access, second: Access, is_inside: Callable[[Variable], bool]
) -> set[Variable]:
    """Induction variables that are plainly the same whenever two accesses meet in an element.

    With `j` in 0..8, the subscript `8 * i + j` on both sides decides `i`, and then `j`.
    """
    equal: set[Variable] = set()
    for a, b in zip(first.subscripts or (), second.subscripts or ()):
        if a != b or any(isinstance(term, Division | str) for term in a.terms):
            continue
        digits = sorted(filter(is_inside, a.terms), key=lambda variable: abs(a.terms[variable]))
        while digits:
            leading = digits.pop()
            rest = interval(Index(0, {variable: a.terms[variable] for variable in digits}))
            if rest.high - rest.low >= abs(a.terms[leading]):
                break
            equal.add(leading)
    return equal


def _meeting(first: Access, second: Access) -> tuple[Hashable, ...]:
    """A key that is equal for pairs of accesses that touch one element in the same iterations."""
    same = zip(first.subscripts or (), second.subscripts or ())
    sides = [(access.op.parent, *access.spans.items()) for access in (first, second)]
    return *sides, *((a - a.constant, b - a.constant) for a, b in same)


def _precedes(first: Instance, second: Instance, pairs: Iterable[tuple[Index, Index]]) -> str:
    """The isl condition that `first` runs before `second`, or "" if it never can."""
    cases: list[str] = []
    equal_so_far = ["true"]
    for a, b in pairs:
        if a.terms or b.terms:
            cases.append(" and ".join([*equal_so_far, f"{first.text(a)} < {second.text(b)}"]))
            equal_so_far.append(f"{first.text(a)} = {second.text(b)}")
        elif a.constant < b.constant:
            cases.append(" and ".join(equal_so_far))
    return " or ".join(f"({case})" for case in cases)


def _matching_loops(source: Event, sink: Event) -> list[tuple[ForOp, ForOp]]:
    """The loops around both accesses, or failing that the two that a step would fuse."""
    paths = ([op for op in event.path if isinstance(op, ForOp)] for event in (source, sink))
    pairs = list(zip(*paths))
    return [(a, b) for a, b in pairs if a is b] or pairs[:1]


def _shortest(polyhedron: Polyhedron, steps: Sequence[str]) -> list[int]:
    """A distance vector for the error message: the nearest to zero, loop by loop, that occurs."""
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
