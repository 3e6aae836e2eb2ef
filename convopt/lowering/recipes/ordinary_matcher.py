"""Which of the `ordinary` recipes an innermost loop gets.

The accesses suggest some recipes, and the steps decide what is legal. So they are tried in turn,
until one is not refused.
"""

from collections.abc import Callable, Iterator
from functools import partial

from convopt.analysis.nesting import contains, enclosing_loops, loops_in
from convopt.analysis.products import is_scalar
from convopt.analysis.reuse import Body, innermost_loops, sets_bounds
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.lowering.recipes.ordinary import (
    JAMMED,
    hoist,
    interleave,
    longest,
    register_tile,
    stream,
    unroll,
)
from convopt.schedule import Loop, Schedule

# With an eighth of the registers for each row, six rows leave room for the operands.
_TILE_ROWS = 6


def _can_jam(rows: ForOp, factor: int) -> bool:
    is_rectangle = not sets_bounds(rows, *loops_in(rows))
    return is_rectangle and rows.stride == 1 and longest(rows) >= factor


def _register_tiles(s: Schedule, body: Body, columns: ForOp, lanes: int) -> Iterator[partial[None]]:
    """With rows, or else with the panel of columns outermost, or else in the order as written."""
    sums = body.sums(columns)
    inner = sums[-1] if sums else body.loops[-1]
    if inner is columns or sets_bounds(columns, *sums, inner):
        return
    tile = partial(register_tile, s, s.loop(inner), s.loop(columns), lanes=lanes)
    order = list(map(s.loop, [columns, *sums]))
    rows = next((loop for loop in body.reusing(columns) if loop not in (*sums, inner)), None)
    if sums and rows and not sets_bounds(rows, columns):
        height = _TILE_ROWS // max(len(body.stores), 1)
        heights = [height, 1] if _can_jam(rows, height) else [1]
        around = [order[0], s.loop(rows), *order[1:]]
        yield from [partial(tile, around, around[1], height) for height in heights]
    yield partial(tile, order, s.loop(), 1)


def _streams(s: Schedule, body: Body, columns: ForOp, lanes: int) -> Iterator[partial[None]]:
    inside = [loop for loop in body.loops if contains(columns, loop) and loop is not columns]
    order = list(map(s.loop, [*inside, columns]))
    outside = [loop for loop in body.loops if loop is not columns]
    if outside and (rows := outside[-1]) in body.reusing(columns) and _can_jam(rows, JAMMED):
        yield partial(stream, s, order, s.loop(rows), lanes)
    yield partial(stream, s, order, s.loop(), lanes)


def _vector_recipes(s: Schedule, inner: Loop) -> list[Callable[[], None]]:
    """Those that may fit, the fastest first. They hold handles, which outlast a refusal."""
    body, recipes = Body.of(inner.op), []
    lanes = s.target.lanes(body.element_bytes)
    for columns in body.vector_loops(lanes):
        tiles, streams = (list(f(s, body, columns, lanes)) for f in (_register_tiles, _streams))
        # A tile walks down the columns of its operand, which pays only if it is read again.
        sums = body.sums(columns)
        is_read_again = any(loop not in sums for loop in body.reusing(columns))
        is_read_again |= any(body.slides(loop, columns) for loop in sums)
        recipes += tiles + streams if sums and is_read_again else streams + tiles
    return recipes


def _scalar_recipes(s: Schedule, inner: Loop) -> Iterator[Callable[[], None]]:
    if (outside := enclosing_loops(inner.op)) and _can_jam(outside[-1], JAMMED):
        yield partial(interleave, s, inner, s.loop(outside[-1]))
    yield partial(unroll, s, inner)


def schedule_innermost(s: Schedule, loops: Loop) -> Error | None:
    """Returns the first refusal, if the loop gets no vectors."""
    refusals: list[Error] = []
    # The recipe of a neighbour may have copied this loop, or vectorized it as well.
    was_vectorized = not all(map(is_scalar, loops.ops))
    for inner in filter(None, loops):
        recipes = [] if was_vectorized else [*_vector_recipes(s, inner), *_scalar_recipes(s, inner)]
        for recipe in recipes or [partial(hoist, s, inner)]:
            try:
                with s.atomically():
                    recipe()
                break
            except Error as refusal:
                refusals.append(refusal)
    return refusals[0] if refusals and all(map(is_scalar, loops.ops)) else None


def has_whole_vectors(nest: ForOp) -> bool:
    return all(Body.of(loop).vector_loops() for loop in innermost_loops(nest))


def is_irregular(nest: ForOp) -> bool:
    """Whether the nest is more than the box with one body that the other recipes expect."""
    if any(loop.trip_count is None for loop in loops_in(nest)):
        return True
    has_borders = any(isinstance(op, IfOp) for op in walk(nest))  # Those recipes peel them.
    return len(innermost_loops(nest)) > 1 and not has_borders
