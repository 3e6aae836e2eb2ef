"""Which elements of its result an element-wise stage leaves to be zero."""

from convopt.analysis.polyhedra import Polyhedron, asking_isl
from convopt.dialects.conv import ElementwiseOp
from convopt.dialects.index import Index
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.limits import MAX_ISL_OPERATIONS

# Tiles along three axes make this the hardest question of the pipeline.
_BUDGET = 30 * MAX_ISL_OPERATIONS


def unwritten_boxes(op: ElementwiseOp) -> list[list[range]]:
    """The margins, if the stage writes a box, as inside a halo. If not, the whole result."""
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
