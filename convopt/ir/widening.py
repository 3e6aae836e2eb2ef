"""Rewriting scalar code into vector code, once `loop-vectorize` has found that legal."""

from collections.abc import Sequence

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import VectorType
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.analysis.accesses import (
    LoadOrStore,
    accesses_in,
    as_load_or_store,
    buffers_of,
    is_pure,
)
from convopt.analysis.accumulations import Accumulation, accumulation_of
from convopt.analysis.initialization import is_initialized
from convopt.analysis.nesting import free_values, is_defined_in, users
from convopt.analysis.products import is_group
from convopt.analysis.ranges import range_of, resolve, simplified
from convopt.analysis.variance import Variance
from convopt.dialects import affine
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.constants import number_op
from convopt.dialects.conv import DotOp
from convopt.dialects.conv.scalar import combine, identity_of
from convopt.dialects.index import Index, Interval
from convopt.dialects.memref import AnyAlloc, allocate
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_float,
    is_memref,
    is_vector,
    lanes_of,
    shape_of,
    vector_of,
)
from convopt.dialects.views import has_dense_rows, is_static
from convopt.errors import Error
from convopt.ir.editing import Namer, clone, emit, erase, if_it_runs, insert_before
from convopt.ir.loads_and_stores import (
    load_at,
    load_strided,
    reallocate,
    retarget,
    shuffled,
    store_at,
    subscripts_of,
)
from convopt.ir.simplification import simplify

_REDUCTIONS = {"add": ("add", "add"), "mul": ("mul", "mul")}
_REDUCTIONS |= {"max": ("maximumf", "maxsi"), "min": ("minimumf", "minsi")}


def expose_scratch(loop: ForOp) -> None:
    """Rewrite the views and copies of the loop's scratch as plain loads and stores.

    Each lane will get its own copy of that scratch, and only loads and stores can be redirected.
    """
    for allocation in [op for op in walk(loop) if isinstance(op, AnyAlloc)]:
        if min(shape := shape_of(allocation.memref), default=0) < 0:
            refusal = f"cannot give each lane its own %{name_of(allocation.memref)}"
            raise Error(f"{refusal}: its size is not static", allocation)
        reallocate(allocation.memref, shape, allocation, list, "give each lane its own")


def widen(loop: ForOp, width: int, stride: int) -> ForOp:
    """Replace a loop of step 1, whose trip count is a multiple of `width`, by its vector form."""
    variance = Variance(loop)
    for value in variance.varying:
        is_view = is_memref(value) and isinstance(op := value.owner, Operation) and not op.regions
        is_exempt = (is_view and is_static(value)) or _is_group(value)
        if (shape_of(value) or is_memref(value)) and not is_exempt:
            raise Error(
                f"cannot vectorize %{name_of(loop)}: each lane would need its own {value.type}",
                loop,
            )
        if isinstance(value.owner, AnyAlloc) and any(map(_moves_a_vector, users(value))):
            # The lanes' copies are interleaved, so a vector's elements would not be adjacent.
            raise Error(
                f"cannot vectorize %{name_of(loop)}: its scratch %{name_of(value)} holds vectors",
                loop,
            )
    return _Widener(loop, width, stride, variance).run()


def _moves_a_vector(op: Operation) -> bool:
    return (access := as_load_or_store(op)) is not None and is_vector(access.value)


def _is_group(value: SSAValue) -> bool:
    """Whether `value` is loaded, added up or joined, in one block, for dot products."""
    if not isinstance(op := value.owner, Operation) or not is_group(value):
        return False
    is_made_here = (
        isinstance(op, arith.AddiOp | vector.ShuffleOp) or as_load_or_store(op) is not None
    )
    return is_made_here and all(user.parent is op.parent for user in users(value))


class _Widener:
    """Builds the vector loop beside the scalar one.

    A value that is the same in all lanes stays a scalar. An op that has no vector form, such as a
    strided load or a condition on the lane, runs in a small loop over the lanes.
    """

    def __init__(self, loop: ForOp, width: int, stride: int, variance: Variance) -> None:
        self.loop, self.width, self.stride, self.variance = loop, width, stride, variance
        self.fresh = Namer(loop)
        self.wide = ForOp.get(name_of(loop), loop.lower, loop.upper, width)
        self.wide.attributes.update(loop.attributes)
        self.scalars: dict[SSAValue, SSAValue] = {}
        self.vectors: dict[SSAValue, SSAValue] = {}
        self.joined: dict[SSAValue, tuple[SSAValue, list[list[int]]]] = {}
        """For a shuffled group: a vector that holds all its elements, and their places by lane."""
        self.own_buffers: dict[SSAValue, SSAValue] = {}
        self.end = self.wide.terminator

    def run(self) -> ForOp:
        insert_before(self.loop, self.wide)
        self._block(self.loop.block, self.wide.terminator)
        erase(self.loop)
        simplify(self.wide)
        return self.wide

    def _type(self, value: SSAValue) -> VectorType:
        return vector_of(value.type, self.width)

    def _emit(self, op: Operation) -> SSAValue:
        return emit(self.end, op)

    def _varies(self, value: SSAValue) -> bool:
        return value in self.variance.varying

    def _is_deferred(self, value: SSAValue) -> bool:
        """Whether `value` is index arithmetic or a view, computed only where a lane needs it."""
        if value in self.own_buffers or not self._varies(value):
            return False
        if value is self.loop.iv or is_memref(value):
            return True
        return isinstance(value.owner, Operation) and resolve(value) != Index.of(value)

    def _vector(self, value: SSAValue) -> SSAValue:
        if value in self.vectors:
            return self.vectors[value]
        if self._is_deferred(value):
            return self._by_lane([], [value])[0]
        return self._emit(vector.BroadcastOp(self.scalars.get(value, value), self._type(value)))

    def _first_lane(self, index: Index) -> Index:
        renamed = {old: Index.of(self.scalars.get(old, old)) for old in resolve(index).variables()}
        return resolve(index).substitute({**renamed, self.loop.iv: Index.of(self.wide.iv)})

    def _block(self, block: Block, end: Operation) -> None:
        outer, self.end = self.end, end
        # Scratch comes first: an update of a lane's own scratch collides with no other lane's.
        for op in filter(lambda op: isinstance(op, AnyAlloc), block.ops):
            self._op(op)
        statements = [op for op in list(block.ops)[:-1] if not isinstance(op, AnyAlloc)]
        updates = [u for op in statements if (u := accumulation_of(op)) and self._collides(u)]
        skipped = {op for update in updates for op in (update.load, update.update)}
        for op in statements:
            if update := next((u for u in updates if u.store is op), None):
                self._accumulate(update)
            elif op not in skipped:
                self._op(op)
        assert block.last_op is not None
        end.operands = [self._vector(value) for value in block.last_op.operands]
        self.end = outer

    def _op(self, op: Operation) -> None:
        if isinstance(op, AnyAlloc):
            shape = [*shape_of(op.memref), self.width]
            scratch = allocate(name_of(op.memref), shape, element_of(op.memref), on_stack=True)
            self.own_buffers[op.memref] = self._emit(scratch)
        elif isinstance(op, ForOp | IfOp) and not self.variance.diverges(op):
            self._control(op)
        elif not op.regions and not any(map(self._varies, op.operands)):
            insert_before(self.end, clone(op, self.scalars))
        elif len(op.results) == 1 and self._is_deferred(op.results[0]) and is_pure(op):
            return
        elif isinstance(op, vector.ShuffleOp) and _is_group(op.result):
            self._shuffle_groups(op)
        elif op.results and _is_group(op.results[0]):
            (self._add_groups if isinstance(op, arith.AddiOp) else self._load_groups)(op)
        elif isinstance(op, DotOp):
            self.vectors[op.result] = self._arithmetic(op)
        elif (access := as_load_or_store(op)) and (place := self._contiguous(access)):
            if access.is_write:
                store_at(self.end, self._vector(access.value), *place)
            else:
                self.vectors[access.value] = load_at(self.end, *place, self.width)
        elif access and not access.is_write and (reordered := self._load_shuffled(access)):
            self.vectors[access.value] = reordered
        elif access and (picked := self._load_with_gaps(op, access)):
            self.vectors[access.value] = picked
        elif op.dialect_name() in ("arith", "math") and len(op.results) == 1:
            self.vectors[op.results[0]] = self._arithmetic(op)
        elif isinstance(op, affine.PrefetchOp) and not self._varies(op.buffer):
            insert_before(self.end, copy := clone(op, dict(self.scalars)))
            copy.set_indices([self._first_lane(index) for index in op.get_indices()])
        else:
            self.vectors.update(zip(op.results, self._by_lane([op], op.results)))

    def _load_shuffled(self, load: LoadOrStore) -> SSAValue | None:
        """For lanes that read a run of elements in another order, or each of them several times."""
        subscripts, view = self._in_lanes(load), load.view
        is_shared = not self._varies(view) and view not in self.own_buffers
        if not subscripts or is_vector(load.value) or not is_shared or not has_dense_rows(view):
            return None
        *leading, last = subscripts
        steps = [simplified(last.substitute({"lane": lane})) for lane in range(self.width)]
        steps = [step - steps[0] for step in steps]
        if any(index.uses("lane") for index in leading) or any(step.terms for step in steps):
            return None
        places = [step.constant for step in steps]
        low, count = min(places), len(set(places))
        if max(places) - low != count - 1:
            return None
        *leading, first = map(self._first_lane, load.subscripts)
        loaded = load_at(self.end, self.scalars.get(view, view), [*leading, first + low], count)
        return shuffled(self.end, loaded, loaded, [place - low for place in places])

    def _load_with_gaps(self, op: Operation, access: LoadOrStore) -> SSAValue | None:
        if access.is_write or is_vector(access.value) or access.view in self.own_buffers:
            return None
        stride = (self._lane_slopes(access) or [0])[-1] or 0
        if not 1 < stride <= self.stride or not (place := self._contiguous(access, stride)):
            return None
        if not self._has_initialized_gaps(op, access, stride):
            return None
        return load_strided(self.end, *place, self.width, stride)

    def _has_initialized_gaps(self, op: Operation, load: LoadOrStore, stride: int) -> bool:
        """Whether the elements between those of one lane and the next may be read as well."""
        *leading, last = origins = [resolve(index) for index in load.subscripts]
        extent = shape_of(load.view)[-1]
        ends = [*([index + 1] for index in leading), [last + stride, Index(extent)]]
        return extent >= 0 and is_initialized(load.view, (origins, ends), op, before=self.loop)

    def _groups(self, group: SSAValue) -> SSAValue:
        """Those of all lanes, one after another."""
        shared, mask = self.scalars.get(group, group), [*range(lanes_of(group))] * self.width
        return self.vectors.get(group) or shuffled(self.end, shared, shared, mask)

    def _add_groups(self, add: Operation) -> None:
        lhs, rhs = map(self._groups, add.operands)
        self.vectors[add.results[0]] = self._emit(arith.AddiOp(lhs, rhs))

    def _shuffle_groups(self, op: vector.ShuffleOp) -> None:
        """Joining whole vectors is cheap, so the elements are moved only once, after all joins."""

        def unsorted(group: SSAValue) -> tuple[SSAValue, list[list[int]]]:
            size = lanes_of(group)
            in_order = [list(range(lane * size, (lane + 1) * size)) for lane in range(self.width)]
            return self.joined.get(group) or (self._groups(group), in_order)

        (lhs, lhs_places), (rhs, rhs_places) = map(unsorted, op.operands)
        both = shuffled(self.end, lhs, rhs, range(lanes_of(lhs) + lanes_of(rhs)))
        lanes = ([*a, *(lanes_of(lhs) + at for at in b)] for a, b in zip(lhs_places, rhs_places))
        places = [[lane[max(at, 0)] for at in op.mask.get_values()] for lane in lanes]
        self.joined[op.result] = both, places
        self.vectors[op.result] = shuffled(self.end, both, both, [at for p in places for at in p])

    def _load_groups(self, load: Operation) -> None:
        access = as_load_or_store(load)
        assert access is not None
        group = lanes_of(access.value)
        if (place := self._contiguous(access, group)) is None:
            raise Error(
                f"cannot vectorize %{name_of(self.loop)}: the lanes' groups of {group} elements "
                f"do not follow each other in %{name_of(access.view)}",
                load,
            )
        self.vectors[access.value] = load_at(self.end, *place, group * self.width)

    def _arithmetic(self, op: Operation) -> SSAValue:
        if isinstance(op, DotOp):
            lhs, rhs = (self.vectors.get(v) or self.scalars.get(v, v) for v in (op.lhs, op.rhs))
            return self._emit(DotOp.get(lhs, rhs, self._vector(op.total), op.unsigned))
        if isinstance(op, arith.AddfOp) and (product := self._fusable_product(op)):
            total = op.rhs if op.lhs.owner is product else op.lhs
            factors = [self._vector(value) for value in product.operands]
            return self._emit(vector.FMAOp(factors[0], factors[1], self._vector(total)))
        operands = [self._vector(value) for value in op.operands]
        if isinstance(op, math.FmaOp):
            return self._emit(vector.FMAOp(*operands))
        wide = op.create(
            operands=operands, result_types=[self._type(op.results[0])], properties=op.properties
        )
        wide.location = op.location
        return self._emit(wide)

    def _fusable_product(self, add: arith.AddfOp) -> Operation | None:
        """The product that `add` adds to an accumulator, if the two can become one FMA.

        Those of f16 cannot, since few CPUs have such an instruction.
        """
        user = add.result.get_user_of_unique_use() if element_bytes(add.result) > 2 else None
        if user is not None and (update := accumulation_of(user)):
            addend = update.addends[0].owner
        elif isinstance(user, affine.YieldOp) and isinstance(add.lhs.owner, Block):
            addend = add.rhs.owner
        else:
            return None
        return addend if isinstance(addend, arith.MulfOp) else None

    def _control(self, op: ForOp | IfOp) -> None:
        if isinstance(op, ForOp):
            lower, upper = ([self._first_lane(b) for b in side] for side in (op.lower, op.upper))
            inits = [self._vector(init) for init in op.inits]
            wide = ForOp.get(name_of(op), lower, upper, op.stride, inits)
            wide.attributes.update(op.attributes)
            self.scalars[op.iv] = wide.iv
            self.vectors.update(zip(op.block.args[1:], wide.block.args[1:]))
        else:
            regions = [
                Region(Block([affine.YieldOp.get()]) if r.blocks else ()) for r in op.regions
            ]
            wide = IfOp.create(result_types=[self._type(r) for r in op.results], regions=regions)
            wide.set_conditions(
                [affine.Condition(self._first_lane(c.index), c.equality) for c in op.conditions]
            )
        wide.location = op.location
        insert_before(self.end, wide)
        for region, wide_region in zip(op.regions, wide.regions):
            if region.blocks:
                self._block(region.block, list(wide_region.ops)[-1])
        self.vectors.update(zip(op.results, wide.results))

    def _lane_slopes(self, access: LoadOrStore) -> list[int | None] | None:
        """How much each subscript grows from one lane to the next."""
        subscripts = self._in_lanes(access)
        return None if subscripts is None else [index.slope("lane") for index in subscripts]

    def _in_lanes(self, access: LoadOrStore) -> list[Index] | None:
        """The subscripts in terms of "strip", which counts the vectors, and "lane".

        It is None if a subscript uses a value that differs between lanes, besides the loop's own.
        """
        subscripts = [resolve(index) for index in access.subscripts]
        variables = {variable for index in subscripts for variable in index.variables()}
        if any(self._varies(variable) for variable in variables - {self.loop.iv}):
            return None
        lanes = Interval(0, self.width - 1)
        strip = Index() if self.loop.trip_count == self.width else Index.of("strip")
        iv = self.loop.lower[0] + strip * self.width + Index.of("lane")
        return [
            index.substitute({self.loop.iv: iv}).simplify(
                lambda variable: lanes if variable == "lane" else range_of(variable)
            )
            for index in subscripts
        ]

    def _contiguous(
        self, access: LoadOrStore, group: int | None = None
    ) -> tuple[SSAValue, list[Index]] | None:
        """The buffer and first subscripts of an access whose lanes are adjacent in memory.

        Each lane takes one element, or a `group` of them.
        """
        slopes, view = self._lane_slopes(access), access.view
        if slopes is None or (is_vector(access.value) and not group):
            return None
        first = [self._first_lane(index) for index in access.subscripts]
        if view in self.own_buffers:
            is_own_lane = set(slopes) <= {0} and not group
            return (self.own_buffers[view], [*first, Index()]) if is_own_lane else None
        if self._varies(view) or not has_dense_rows(view):
            return None
        is_adjacent = slopes == [0] * (len(slopes) - 1) + [group or 1]
        return (self.scalars.get(view, view), first) if is_adjacent else None

    def _collides(self, update: Accumulation) -> bool:
        """Whether several lanes of an update might meet in one element."""
        access = as_load_or_store(update.store)
        assert access is not None
        return self._contiguous(access) is None

    def _accumulate(self, update: Accumulation) -> None:
        access = as_load_or_store(update.store)
        assert access is not None
        slopes, view = self._lane_slopes(access), access.view
        if slopes is None or set(slopes) - {0} or self._varies(view) or is_vector(access.value):
            if isinstance(update.update, DotOp):
                raise Error(
                    f"cannot vectorize %{name_of(self.loop)}: the totals of the dot products do "
                    f"not follow each other in %{name_of(view)}",
                    update.store,
                )
            self._by_lane([update.load, update.update, update.store], [])
            return
        # All lanes update one element: each keeps an accumulator, and these are reduced.
        element, total = access.value.type, update.load.results[0]
        place = (self.scalars.get(view, view), [self._first_lane(i) for i in access.subscripts])

        def neutral(before: Operation) -> SSAValue:
            number = emit(before, number_op(identity_of(update.kind, element), element))
            return emit(before, vector.BroadcastOp(number, self._type(total)))

        def finish(partial: SSAValue, before: Operation) -> None:
            kind = _REDUCTIONS[update.kind][not is_float(element)]
            reduction = vector.ReductionOp.create(
                operands=[partial],
                result_types=[element],
                properties={"kind": vector.CombiningKindAttr(vector.CombiningKindFlag(kind))},
            )
            if is_float(element):  # The lanes have regrouped the sum already.
                flags = getattr(update.update.properties.get("fastmath"), "data", ())
                reduction.fastmath = arith.FastMathFlagsAttr([FastMathFlag.REASSOC, *flags])
            reduced, old = emit(before, reduction), load_at(before, *place)
            combined = combine(update.kind, old, reduced)
            if update.kind in ("max", "min"):
                combined.properties.update(update.update.properties)
            store_at(before, emit(before, combined), *place)

        if not self._can_finish_late(update, access):
            self.vectors[total] = neutral(self.end)
            return finish(self._arithmetic(update.update), self.end)
        name = self.fresh(f"{name_of(view)}_lanes")
        partials = emit(self.wide, allocate(name, [self.width], element, on_stack=True))
        insert_before(self.wide, affine.store(neutral(self.wide), partials, [0]))
        self.vectors[total] = self._emit(affine.load(partials, [0], self.width))
        insert_before(self.end, affine.store(self._arithmetic(update.update), partials, [0]))
        after = if_it_runs(self.wide, self.loop)
        finish(emit(after, affine.load(partials, [0], self.width)), after)

    def _can_finish_late(self, update: Accumulation, access: LoadOrStore) -> bool:
        """Whether the lanes' accumulators may be reduced once, after the loop.

        The update must run in every iteration, and be all that the loop does with that buffer.
        """
        variables = [v for index in access.subscripts for v in resolve(index).variables()]
        if any(is_defined_in(value, self.loop) for value in (access.view, *variables)):
            return False
        if update.store.parent_op() is not self.loop or self.loop.trip_count == 0:
            return False
        buffers = buffers_of(access.view)
        return sum(access.buffer in buffers for access in accesses_in(self.loop)) == 2

    def _by_lane(self, ops: Sequence[Operation], wanted: Sequence[SSAValue]) -> list[SSAValue]:
        """Run scalar copies of `ops` for each lane, and gather the values `wanted` into vectors."""
        blanks = [
            self._emit(vector.BroadcastOp(self._emit(number_op(0, value.type)), self._type(value)))
            for value in wanted
        ]
        lanes = ForOp.get(self.fresh(f"{name_of(self.loop)}_lane"), [0], [self.width], 1, blanks)
        insert_before(self.end, lanes)
        end, lane = lanes.terminator, Index.of(lanes.iv)
        values = dict(self.scalars)
        values[self.loop.iv] = emit(end, affine.ApplyOp.get(Index.of(self.wide.iv) + lane))

        def provide(value: SSAValue) -> None:
            if value in values or not self._varies(value) or value in self.own_buffers:
                return
            if value in self.vectors:
                values[value] = emit(
                    end, vector.ExtractOp(self.vectors[value], [lanes.iv], value.type)
                )
            else:
                assert isinstance(value.owner, Operation)
                copy_in(value.owner)

        def copy_in(op: Operation) -> None:
            for value in free_values(op):
                provide(value)
            insert_before(end, clone(op, values))

        for op in ops:
            copy_in(op)
        for value in wanted:
            provide(value)
        end.operands = [
            emit(end, vector.InsertOp(values[value], gathered, [lanes.iv]))
            for value, gathered in zip(wanted, lanes.block.args[1:])
        ]
        for op in list(walk(lanes)):
            for buffer in self.own_buffers.keys() & op.operands:
                retarget(op, self.own_buffers[buffer], [*subscripts_of(op), lane])
        return list(lanes.results)
