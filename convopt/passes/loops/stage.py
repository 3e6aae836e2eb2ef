"""`stage-buffer`: work on a small copy of part of a buffer."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import Access, accesses_in, as_load_or_store, buffers_of, is_bulk
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.footprints import Elements, Extent, footprint, reads_old_contents
from convopt.analysis.initialization import is_initialized
from convopt.analysis.nesting import ancestors, enclosing_loops, is_defined_in
from convopt.analysis.ranges import is_affine, is_symbol, resolve
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import combine
from convopt.dialects.index import Index
from convopt.dialects.memref import allocate
from convopt.dialects.names import function_of, name_of
from convopt.dialects.types import element_of, shape_of
from convopt.dialects.views import known_extent
from convopt.errors import Error
from convopt.ir.editing import Namer, emit, guard, insert_before, nest
from convopt.ir.loads_and_stores import element_users, retarget, subscripts_of
from convopt.ir.lookup import Names
from convopt.ir.simplification import simplify, tighten_bounds
from convopt.passes.step import Step


@dataclass(frozen=True)
class Staged:
    tile: SSAValue
    copies: list[list[ForOp]]
    """The nests that copy in and out, each outermost first."""


def stage(
    buffer: SSAValue, loop: ForOp, innermost: int | None = None, partial: bool = False
) -> Staged:
    """In each iteration of `loop`, keep the part of `buffer` that it uses in BUFFER_tile.

        for i:                         for i:
            for k:              ->         tile[] = C[i]
                C[i] += f(k)               for k: tile[] += f(k)
                                           C[i] = tile[]

    The tile, BUFFER_tile, is the box that one iteration touches, stored contiguously. Once all its
    subscripts are constants, it lives in registers. Legal if the loop does not also write the
    memory under another name, and what is copied in is known to be initialised. Views of `buffer`
    are not another name.

    With `partial`, the loop must only add to the buffer. The tile then holds a partial sum, which
    starts from zero and is added to the buffer afterwards. Short sums lose fewer digits:

        for o:                         for o:
            for k:              ->         tile[] = 0
                C[] += f(o, k)             for k: tile[] += f(o, k)
                                           C[] += tile[]
    """
    name, shape = name_of(buffer), shape_of(buffer)
    refusal = f"cannot stage %{name} in %{name_of(loop)}"
    if innermost is not None and not 0 <= innermost < len(shape):
        raise Error(f"{refusal}: {buffer.type} has no axis {innermost}", loop)
    if is_defined_in(buffer, loop):
        raise Error(f"{refusal}: it must be defined outside the loop", loop)
    ops = [op for op in element_users(buffer, loop, "stage") if as_load_or_store(op)]
    related = [access for access in accesses_in(loop) if access.buffer in buffers_of(buffer)]
    accesses = [access for access in related if access.view is buffer]
    if not accesses:
        raise Error(f"{refusal}: the loop does not use it", loop)
    aliases = [access for access in related if access.view is not buffer or is_bulk(access.op)]
    if aliases and any(access.is_write for access in related):
        raise Error(f"{refusal}: {aliases[0].describe()} reaches the same memory", loop)
    box = footprint(buffer, accesses, loop)
    writes = [access for access in accesses if access.is_write]
    if partial and (other := _first_besides_additions(accesses)):
        raise Error(f"{refusal} as a partial sum: {other.describe()} does not just add", loop)
    elements = Elements([*enclosing_loops(loop), loop])
    origins = [extent.origin for extent in box]
    ends = [[extent.origin + extent.size, *extent.ends] for extent in box]
    # The copies must stay inside the buffer. They do if the loop itself touches the whole box.
    is_plain = buffers_of(buffer) == {buffer}
    is_inside = is_plain and min(shape, default=0) < 0
    is_inside = is_inside and elements.covers(
        accesses, elements.box(loop.terminator, origins, ends)
    )
    for axis, whole in enumerate(shape):
        if whole >= 0 or not is_inside:
            ends[axis].append(_extent(buffer, axis, loop, refusal))
    copied = elements.box(loop.terminator, origins, ends)
    copies_in = (
        not is_plain or reads_old_contents(accesses, loop) or not elements.covers(writes, copied)
    )
    is_read_anyway = is_plain and not writes and elements.covers(accesses, copied)
    needs_proof = copies_in and not is_read_anyway
    if needs_proof and not is_initialized(buffer, (origins, ends), loop.terminator, before=loop):
        raise Error(f"{refusal}: part of the tile may be uninitialised at that point", loop)

    axes = [axis for axis, extent in enumerate(box) if extent.size > 1 and axis != innermost]
    axes += [] if innermost is None else [innermost]
    has_vectors = any(access.spans for access in accesses)
    if has_vectors and innermost is None and len(shape) - 1 not in axes:
        axes.append(len(shape) - 1)
    if has_vectors and axes[-1] != len(shape) - 1:
        raise Error(
            f"{refusal}: vectors are loaded along its last axis, which must stay last", loop
        )
    fresh = Namer(loop)
    sizes = [box[axis].size for axis in axes]
    scratch = allocate(fresh(f"{name}_tile"), sizes, element_of(buffer), on_stack=True)
    tile = emit(loop.statements[0], scratch)
    for op in ops:
        subscripts = subscripts_of(op)
        retarget(op, tile, [subscripts[axis] - box[axis].origin for axis in axes])
    copy = _Copier(buffer, tile, box, ends, axes, fresh, partial)
    copies = [copy.emit("in", loop.statements[1])] if copies_in else []
    copies += [copy.emit("out", loop.terminator)] if writes else []
    simplify(loop)
    tighten_bounds(loop)
    return Staged(tile, copies)


def _extent(buffer: SSAValue, axis: int, loop: ForOp, refusal: str) -> Index:
    """The length of an axis, as a constant or as a symbol that a bound may use."""
    if (known := known_extent(buffer, axis)) is not None and is_affine(resolve(Index.of(known))):
        return resolve(Index.of(known))
    if not is_symbol(buffer) or not isinstance(function := function_of(loop), FuncOp):
        raise Error(f"{refusal}: its size is not fixed for the whole function", loop)
    nest = next(op for op in (loop, *ancestors(loop)) if op.parent_op() is function)
    number = emit(nest, number_op(axis, affine.INDEX))
    return Index.of(emit(nest, memref.DimOp(buffer, number)))


def _first_besides_additions(accesses: Sequence[Access]) -> Access | None:
    updates = (accumulation_of(access.op) for access in accesses)
    adding = {op for u in updates if u and u.kind == "add" for op in (u.load, u.store)}
    return next((access for access in accesses if access.op not in adding), None)


@dataclass(frozen=True)
class _Copier:
    buffer: SSAValue
    tile: SSAValue
    box: Sequence[Extent]
    ends: Sequence[Sequence[Index]]
    axes: Sequence[int]
    fresh: Namer
    is_partial: bool

    def emit(self, direction: str, before: Operation) -> list[ForOp]:
        place = [extent.origin for extent in self.box]
        inside = [
            affine.Condition(constraint)
            for axis, origin in enumerate(place)
            if axis not in self.axes
            for constraint in (origin, *(end - 1 - origin for end in self.ends[axis]))
        ]
        loops: list[ForOp] = []
        for axis in self.axes:
            name = self.fresh(f"{name_of(self.buffer)}_{direction}{axis}")
            loops.append(
                ForOp.get(name, [0, -place[axis]], [e - place[axis] for e in self.ends[axis]])
            )
            place[axis] += Index.of(loops[-1].iv)
        end = nest(loops, guard(inside, [], before))
        sides = [(self.buffer, place), (self.tile, [loop.iv for loop in loops])]
        source, target = sides if direction == "in" else reversed(sides)
        if self.is_partial and direction == "in":
            value = emit(end, number_op(0, element_of(self.tile)))
        else:
            value = emit(end, affine.load(*source))
        if self.is_partial and direction == "out":
            value = emit(end, combine("add", emit(end, affine.load(*target)), value))
        insert_before(end, affine.store(value, *target))
        return loops


@dataclass(frozen=True)
class StageBuffer(Step):
    """Keep what an iteration of `loop` uses of `buffer` in a tile, with axis `innermost` last."""

    name = "stage-buffer"

    buffer: str
    loop: str
    innermost: int | None = None
    partial: bool = False

    def rewrite(self, names: Names) -> Staged:
        return stage(names.buffer(self.buffer), names.loop(self.loop), self.innermost, self.partial)
