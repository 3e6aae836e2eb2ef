"""The recipes for ordinary numeric loops: imperfect nests, triangles, and lengths known only later.

They look at one innermost loop at a time, and take any arithmetic in it. The steps decide what is
legal, so each loop gets the first of several recipes that is not refused.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf

from convopt.analysis.nesting import contains, enclosing_loops, loops_in, unrolled_size
from convopt.analysis.products import is_scalar
from convopt.analysis.ranges import max_trip_count
from convopt.analysis.reuse import Body, innermost_loops, sets_bounds
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.passes.loops.hoist import hoistable_elements
from convopt.schedule import Loop, Schedule

# With an eighth of the registers for each row, six rows leave room for the operands.
_TILE_ROWS = 6
_JAMMED = 4  # An addition takes up to four cycles, so that many should be under way.
_NARROWEST_VECTOR = 4
_UNROLLED = 8
_MAX_UNROLLED_BODY = 64


def register_tile(
    s: Schedule, inner: Loop, columns: Loop, order: list[Loop], rows: Loop, height: int, lanes: int
) -> None:
    """Hold some rows of several vectors of results in registers for the whole of a sum.

    for i: for k: for j:            for j step 32: for i step 6:
        C[i, j] += f(i, k, j)  ->       for k: tile[0:6, 0:32] += f(i:i+6, k, j:j+32)
    """
    s.reorder(*order)
    panel = lanes * (s.target.registers // 8)
    # A single row of one vector would wait for each addition.
    vectorize_with_tails(s, columns, lanes, [panel] if height > 1 else [panel, 2 * lanes])
    if height > 1:
        s.unroll_jam(rows, height)
    hoist(s, inner)


def stream(s: Schedule, order: list[Loop], jammed: list[Loop], lanes: int) -> None:
    """Run vectors along the last loop of `order`, for several rows at once that share a vector.

    for i: for j:                   for i step 4: for j step 8:
        y[i] += A[i, j] * x[j]  ->      sums[0:4, 0:8] += A[i:i+4, j:j+8] * x[j:j+8]
    """
    s.reorder(*order)
    for rows in jammed:
        s.unroll_jam(rows, _JAMMED)
    hoist(s, columns := order[-1])
    vectorize_with_tails(s, columns, lanes)


def interleave(s: Schedule, inner: Loop, rows: Loop) -> None:
    """Where each iteration waits for the one before it, run those of several rows side by side."""
    s.unroll_jam(rows, _JAMMED)
    hoist(s, inner)


def unroll(s: Schedule, inner: Loop) -> None:
    """What one iteration stores then reaches the next in a register."""
    hoist(s, inner)
    if _length(inner.op) > _UNROLLED and unrolled_size(inner.op) <= _MAX_UNROLLED_BODY:
        s.unroll(inner, _UNROLLED)


def vectorize_with_tails(s: Schedule, loop: Loop, lanes: int, wider: Sequence[int] = ()) -> None:
    """What each width leaves over gets the next: several vectors, then one, then a short one."""
    for width in dict.fromkeys([*wider, lanes, min(lanes, _NARROWEST_VECTOR)]):
        shortest = width if width > lanes else 2
        for rest in s.loop(*(op for op in loop.ops if is_scalar(op) and _length(op) >= shortest)):
            name = rest.name
            # The step would make one vector of a known remainder, and LLVM splits odd ones badly.
            if width > lanes and (rest.op.trip_count or 0) % width:
                s.peel(name, width)
            s.vectorize(name, width)


def hoist(s: Schedule, loop: Loop) -> None:
    s.hoist(s.loop(*(op for op in loop.ops if _length(op) > 1 and hoistable_elements(op))))


def _length(loop: ForOp) -> float:
    return inf if (count := max_trip_count(loop)) is None else count


def _can_jam(rows: ForOp, factor: int) -> bool:
    is_rectangle = not sets_bounds(rows, *loops_in(rows))
    return is_rectangle and rows.stride == 1 and _length(rows) >= factor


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
    if outside and (rows := outside[-1]) in body.reusing(columns) and _can_jam(rows, _JAMMED):
        yield partial(stream, s, order, [s.loop(rows)], lanes)
    yield partial(stream, s, order, [], lanes)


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
    if (outside := enclosing_loops(inner.op)) and _can_jam(outside[-1], _JAMMED):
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
