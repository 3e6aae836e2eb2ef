"""Which elements of its result an element-wise stage leaves to be zero."""

from convopt.analysis.polyhedra import Polyhedron, asking_isl
from convopt.dialects.conv import ElementwiseOp
from convopt.dialects.conv.stages import Loops, within_loops
from convopt.dialects.index import Division, Index
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.limits import MAX_ISL_OPERATIONS
from convopt.sizes import is_symbolic, lowest

# Tiles along three axes make this the hardest question of the pipeline.
_BUDGET = 30 * MAX_ISL_OPERATIONS


def unwritten_boxes(op: ElementwiseOp) -> list[list[range]]:
    """The margins, if the stage writes a box, as inside a halo. If not, the whole result.

    A box with no axes stands for the whole of a result that has symbolic sizes.
    """
    if is_symbolic(*op.loops.values(), *shape_of(op.result)):
        return [] if _counts_through_all(op) else [[]]
    whole = list(map(range, shape_of(op.result)))
    try:
        written = _written_box(op)
    except Error:  # It was too hard to tell.
        written = None
    if written is None:
        return [whole]
    return [
        [*written[:axis], margin, *whole[axis + 1 :]]
        for axis, cells in enumerate(written)
        for margin in _margins(cells, whole[axis].stop, is_in_line=axis >= len(whole) - 2)
        if margin
    ]


def _counts_through_all(op: ElementwiseOp) -> bool:
    """Whether each subscript counts from 0 to the end of its axis, in digits of its own.

    isl cannot tell, since a loop over all pixels has a product of sizes for its length.
    """
    loops, shape = op.loops, shape_of(op.result)
    ends = [extent - 1 - index for extent, index in zip(shape, op.destination)]
    if not set(op.guards) <= set(ends):
        return False
    places = [within_loops(index, loops) for index in op.destination]
    while cut := next(filter(None, (_cut_loop(index, loops) for index in places)), None):
        name, base = cut
        high, low = f"{name}/", f"{name}%"
        loops |= {high: loops[name] // base, low: base}
        digits = {name: Index.of(high) * base + Index.of(low)}
        places = [within_loops(index.substitute(digits), loops) for index in places]
    used = [term for index in places for term in index.terms]
    for index, extent in zip(places, shape):
        count, terms = 1, {t: f for t, f in index.terms.items() if loops.get(t) != 1}
        while digit := next((t for t, f in terms.items() if f == count and t in loops), None):
            count *= loops[digit]
            del terms[digit]
        if terms or index.constant or lowest(count - extent) < 0:
            return False
    return len(set(used)) == len(used)


def _cut_loop(index: Index, loops: Loops) -> tuple[str, int] | None:
    """A loop that `index` divides by a factor of its length, and that factor."""
    for term in (term for term in index.terms if isinstance(term, Division)):
        if (name := term.dividend.single_term) in loops and loops[name] % term.divisor == 0:
            return name, term.divisor
        if inner := _cut_loop(term.dividend, loops):
            return inner
    return None


def _margins(cells: range, extent: int, is_in_line: bool) -> list[range]:
    """Both ends of a line share a nest. Whole lines do not, so that a band can have just one."""
    if is_in_line and cells.start == extent - cells.stop == 1:
        return [range(0, extent, extent - 1)]
    return [range(cells.start), range(cells.stop, extent)]


def _written_box(op: ElementwiseOp) -> list[range] | None:
    if op.into is None and not op.guards:
        return list(map(range, op.loops.values()))
    iterations, elements = Polyhedron().instance(), Polyhedron().instance()
    iterations.span(op.loops)
    iterations.require(op.guards)
    places = list(map(iterations.text, op.destination))
    if (spans := iterations.polyhedron.intervals(places)) is None:
        return None
    box = {f"d{axis}": range(int(span.low), int(span.high) + 1) for axis, span in enumerate(spans)}
    elements.span({name: len(cells) for name, cells in box.items()})
    wanted = [elements.text(Index.of(name) + cells.start) for name, cells in box.items()]
    cells, written = elements.polyhedron.image(wanted), iterations.polyhedron.image(places)
    with asking_isl(_BUDGET):
        return list(box.values()) if cells.is_subset(written) else None
