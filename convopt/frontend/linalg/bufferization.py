"""Translating ops on tensors into loops on buffers.

A slice is a view, and costs nothing. An op that updates a tensor works in that tensor's buffer if
nothing reads the old content again, and otherwise in a copy. So in a tiled loop, each iteration
copies only its tile.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import Any

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.analysis.nesting import ancestor_in
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import INDEX, ForOp
from convopt.dialects.constants import constant_number, number_op
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.linalg import indexing_of, is_structured, numbered_loops
from convopt.dialects.names import walk
from convopt.dialects.tensor import Slice, listed, sizes_of
from convopt.dialects.types import element_of, shape_of
from convopt.dialects.unknown import refusal_of
from convopt.errors import Error
from convopt.frontend.linalg.buffers import Size, View, Writer, fixed, largest_shape, size_of
from convopt.frontend.linalg.folding import folded_scalar
from convopt.frontend.upstream import has_tensors
from convopt.ir.editing import erase, insert_before


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


class Bufferizer(Writer):
    """Translates `root`, and all that it holds."""

    def __init__(self, root: Operation, end: Operation) -> None:
        super().__init__(end)
        self.scalars: dict[SSAValue, SSAValue] = {}
        self.views: dict[SSAValue, View] = {}
        self._root, self._order = root, {op: n for n, op in enumerate(walk(root))}
        self._tenants: dict[SSAValue, list[SSAValue]] = {}
        """The tensors that each buffer holds."""
        self._counters: list[Index] = []
        """Of the linalg op that is being translated."""

    def define(self, value: SSAValue, found: View | SSAValue) -> None:
        if isinstance(found, View):
            self.views[value] = found
            self._tenants.setdefault(found.buffer, []).append(value)
        else:
            self.scalars[value] = found

    def translate(self, op: Operation) -> None:
        self.end.location = op.location
        method = Bufferizer._structured if is_structured(op) else _METHODS.get(op.name)
        if not has_tensors(op) and op.name != "linalg.index":
            method = Bufferizer._clone
        if method is None:
            raise refusal_of(op, "{} on tensors cannot be turned into loops")
        found = method(self, op)
        for result, each in zip(
            op.results, found if isinstance(found, Sequence) else [found], strict=True
        ):
            self.define(result, each)

    def _run(self, block: Block, arguments: Sequence[View | SSAValue]) -> Operation:
        """Translate all but the block's terminator, which is returned."""
        for argument, found in zip(block.args, arguments, strict=True):
            self.define(argument, found)
        *ops, end = block.ops
        for op in ops:
            self.translate(op)
        return end

    def _index(self, value: int | SSAValue) -> Index:
        if isinstance(value, int):
            return Index(value)
        if (scalar := self.scalars[value]).type == INDEX:
            return resolve(scalar)
        number = constant_number(scalar)  # The bound of a loop may be any integer.
        return Index.of(
            self.add(arith.IndexCastOp(scalar, INDEX)) if number is None else int(number)
        )

    def _sizes(self, values: Sequence[int | SSAValue]) -> tuple[Size, ...]:
        return tuple(size_of(self._index(value)) for value in values)

    def _writable(self, op: Operation, position: int, keeps_content: bool = True) -> View:
        """Where `op` may update its operand at `position`."""
        view = self.views[op.operands[position]]
        tenants = self._tenants[view.buffer]
        is_own = view.buffer in self.allocated and len(view.subscripts) > 0
        if is_own and not any(self._is_live(t, op, position) for t in tenants):
            tenants.clear()
            return view
        return (
            self.duplicate(view) if keeps_content else self.new(view.sizes, element_of(view.buffer))
        )

    def _is_live(self, value: SSAValue, op: Operation, position: int) -> bool:
        """Whether anything but that operand reads `value` when `op` runs, or later."""
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        assert home is not None
        if (here := ancestor_in(home, op)) is None:
            return False
        for use in value.uses:
            user = ancestor_in(home, use.operation)
            is_that_operand = use.operation is op is here and use.index == position
            if self._order.get(user, -1) >= self._order.get(here, -1) and not is_that_operand:  # pyright: ignore[reportArgumentType,reportCallIssue]
                return True
        return False

    def _clone(self, op: Operation) -> Sequence[SSAValue]:
        operands = [self.scalars[value] for value in op.operands]
        copy = folded_scalar(op, operands) or op.clone_without_regions(self.scalars)
        insert_before(self.end, copy)
        for region, copied in zip(op.regions, copy.regions):
            for block in region.blocks:
                *_, end = block.ops
                copied.add_block(new := Block([last := scf.YieldOp()], arg_types=block.arg_types))
                with self.inside(last):
                    self._run(block, new.args)
                    self.translate(end)
                new.erase_op(last)
        return copy.results

    def _structured(self, op: Operation) -> list[View]:
        indexing, block = indexing_of(op), op.regions[0].block
        first = len(op.operands) - len(indexing.outputs)
        outputs: list[View] = []
        for position in range(first, len(op.operands)):
            subscripts = [index.single_term for index in indexing.subscripts[position]]
            is_covered = (
                len(set(subscripts) & set(indexing.loops)) == len(subscripts) == len(indexing.loops)
            )
            is_read = block.args[position].first_use is not None
            outputs.append(self._writable(op, position, keeps_content=is_read or not is_covered))
        views = [*map(self.views.get, op.operands[:first]), *outputs]
        sizes = {
            index.single_term: size
            for view, subscripts in zip(views, indexing.subscripts)
            for index, size in zip(subscripts, view.sizes if view else ())
        }
        outer = self._counters
        with self.loops({name: sizes[name] for name in indexing.loops}) as self._counters:
            given = dict(zip(indexing.loops, self._counters))
            places = [[index.substitute(given) for index in each] for each in indexing.subscripts]
            elements = [
                self.load(view, place) if view else self.scalars[operand]
                for operand, view, place in zip(op.operands, views, places)
            ]
            for value, view, place in zip(
                self._run(block, elements).operands, outputs, places[first:]
            ):
                self.store(self.scalars[value], view, place)
        self._counters = outer
        return outputs

    def _counter(self, op: linalg.IndexOp) -> SSAValue:
        return self.value_of(self._counters[op.dim.value.data])

    def _for(self, op: Any) -> list[View | SSAValue]:
        if isinstance(op, ForOp):
            lower, upper = (
                [resolve(i.substitute({v: self._index(v) for v in i.variables()})) for i in side]
                for side in (op.lower, op.upper)
            )
            step = op.stride
        else:
            start, end, stride = map(self._index, (op.lb, op.ub, op.step))
            lower, upper, step = [start], size_of(end), _positive(stride)
        counter, *carried = (block := op.body.block).args
        positions = range(len(op.operands) - len(carried), len(op.operands))
        homes = {a: self._writable(op, n) for a, n in zip(carried, positions) if is_tensor(a)}
        inits = [self.scalars[op.operands[n]] for a, n in zip(carried, positions) if a not in homes]
        insert_before(
            self.end, loop := ForOp.get(counter.name_hint or "i", lower, upper, step, inits)
        )
        inner, results = iter(loop.block.args[1:]), iter(loop.results)
        with self.inside(loop.terminator):
            number = (
                loop.iv
                if counter.type == INDEX
                else self.add(arith.IndexCastOp(loop.iv, counter.type))
            )
            end = self._run(block, [number, *(homes.get(a) or next(inner) for a in carried)])
            yielded = dict(zip(carried, end.operands))
            self._bring_home([(self.views[yielded[a]], home) for a, home in homes.items()], op)
            loop.terminator.operands = [self.scalars[yielded[a]] for a in carried if a not in homes]
        return [homes.get(a) or next(results) for a in carried]

    def _bring_home(self, moves: Sequence[tuple[View, View]], op: Operation) -> None:
        """Copy each view to its home, all at once."""
        if any(list(map(set, view.sizes)) != list(map(set, home.sizes)) for view, home in moves):
            raise Error("each tensor that it yields must keep one shape", op)
        written = {home.buffer for _, home in moves}
        moves = [(self.duplicate(v) if v != h and v.buffer in written else v, h) for v, h in moves]
        for view, home in moves:
            self.copy(view, home)

    def _forall(self, op: Any) -> list[View]:
        block, count = op.body.block, len(op.results)
        homes = [self._writable(op, n) for n in range(len(op.operands) - count, len(op.operands))]
        counters: list[SSAValue] = []
        with self.inside(self.end):
            for counter, lower, upper, step in zip(block.args, *op.bounds):
                bounds = (
                    [self._index(lower)],
                    size_of(self._index(upper)),
                    _positive(self._index(step)),
                )
                insert_before(self.end, loop := ForOp.get(counter.name_hint or "i", *bounds))
                counters.append(loop.iv)
                self.end = loop.terminator
            for insertion in self._run(block, [*counters, *homes]).regions[0].ops:
                source, dest = insertion.operands[:2]
                self._put(self.views[source], self._slice(insertion, self.views[dest], source))
        return homes

    def _if(self, op: scf.IfOp) -> list[View | SSAValue]:
        """Each branch copies its tensors into buffers from before, and yields their open sizes."""
        regions = [Region(Block([scf.YieldOp()])) for _ in op.regions]
        insert_before(
            self.end, draft := type(op)(self.scalars[op.cond], [], regions[0], regions[1])
        )
        ends, yielded = [next(iter(region.ops)) for region in regions], list[Sequence[SSAValue]]()
        for region, end in zip(op.regions, ends):
            with self.inside(end):
                yielded.append(self._run(region.block, []).operands)
        homes: dict[SSAValue, SSAValue] = {}
        for result, *values in zip(op.results, *yielded):
            if is_tensor(result):
                shapes = [largest_shape(self.views[value].sizes) for value in values]
                with self.inside(draft):
                    homes[result] = self.new(
                        self._sizes(list(map(max, *shapes))), element_of(result)
                    ).buffer
        for end, values in zip(ends, yielded):
            with self.inside(end):
                end.operands = [
                    scalar
                    for result, value in zip(op.results, values)
                    for scalar in self._leave_branch(value, result, homes.get(result))
                ]
        detached = [draft.detach_region(0) for _ in regions]
        insert_before(
            draft, final := type(op)(draft.cond, ends[0].operand_types, detached[0], detached[1])
        )
        erase(draft)
        results = iter(final.results)

        def view_of(result: SSAValue) -> View:
            pairs = zip(shape_of(result), shape_of(homes[result]))
            sizes = [
                (Index(n),) if n >= 0 else (Index.of(next(results)), Index(most))
                for n, most in pairs
            ]
            return View.whole(homes[result], sizes)

        return [view_of(result) if result in homes else next(results) for result in op.results]

    def _leave_branch(
        self, value: SSAValue, result: SSAValue, home: SSAValue | None
    ) -> list[SSAValue]:
        if home is None:
            return [self.scalars[value]]
        sizes = self.copy(view := self.views[value], View.whole(home, view.sizes)).sizes
        return [self.value_of(*size) for size, n in zip(sizes, shape_of(result)) if n < 0]

    def _slice(self, op: Operation, view: View, part: SSAValue) -> View:
        cut = Slice.of(op)
        names = dict(zip(kept := cut.kept_axes(part), numbered_loops(len(kept))))
        place = [
            self._index(offset) + Index.of(names.get(axis, 0)) * _positive(self._index(stride))
            for axis, (offset, stride) in enumerate(zip(cut.offsets, cut.strides))
        ]
        return View(view.buffer, view.at(place), self._sizes([cut.sizes[axis] for axis in kept]))

    def _put(self, source: View, target: View) -> None:
        overlaps = source.buffer is target.buffer and source != target
        self.copy(self.duplicate(source) if overlaps else source, target)

    def _extract_slice(self, op: tensor.ExtractSliceOp) -> View:
        return self._slice(op, self.views[op.source], op.result)

    def _insert_slice(self, op: tensor.InsertSliceOp) -> View:
        dest = self._writable(op, 1)
        self.copy(self.views[op.source], self._slice(op, dest, op.source))
        return dest

    def _extract(self, op: tensor.ExtractOp) -> SSAValue:
        return self.load(self.views[op.tensor], list(map(self._index, op.indices)))

    def _insert(self, op: tensor.InsertOp) -> View:
        dest = self._writable(op, 1)
        self.store(self.scalars[op.scalar], dest, list(map(self._index, op.indices)))
        return dest

    def _dim(self, op: tensor.DimOp) -> SSAValue:
        axis, sizes = self._index(op.index), self.views[op.source].sizes
        if not axis.is_constant or not 0 <= axis.constant < len(sizes):
            raise Error(f"'{op.name}' needs a constant that is a dimension of its tensor", op)
        return self.value_of(*sizes[axis.constant])

    def _empty(self, op: Operation) -> View:
        return self.uniform(
            self._sizes(sizes_of(op)), self.add(number_op(0, element_of(op.results[0])))
        )

    def _splat(self, op: tensor.SplatOp) -> View:
        return self.uniform(self._sizes(sizes_of(op)), self.scalars[op.input])

    def _from_elements(self, op: tensor.FromElementsOp) -> View:
        view = self.new(self._sizes(shape := shape_of(op.result)), element_of(op.result))
        for number, element in enumerate(op.elements):
            self.store(self.scalars[element], view, delinearize(Index(number), shape))
        return view

    def _generated(self, op: Operation, sizes: Sequence[Size]) -> View:
        def element_at(place: Sequence[Index]) -> SSAValue:
            end = self._run(op.regions[0].block, list(map(self.value_of, place)))
            return self.scalars[end.operands[0]]

        return self.fill(self.new(sizes, element_of(op.results[0])), element_at)

    def _generate(self, op: Operation) -> View:
        return self._generated(op, self._sizes(sizes_of(op)))

    def _placed(self, source: View, whole: View, corner: Sequence[Index]) -> None:
        place = [Index.of(name) + at for name, at in zip(numbered_loops(len(corner)), corner)]
        self.copy(source, View(whole.buffer, whole.at(place), source.sizes))

    def _pad(self, op: tensor.PadOp) -> View:
        source = self.views[op.source]
        before, after = (
            list(map(self._index, listed(*side)))
            for side in ((op.static_low, op.low), (op.static_high, op.high))
        )
        sums = [
            tuple(bound for n in size for bound in size_of(n + a + b))
            for size, a, b in zip(source.sizes, before, after)
        ]
        sizes = _as_stated(sums, op.result)
        self._placed(source, padded := self._generated(op, sizes), before)
        return padded

    def _concat(self, op: tensor.ConcatOp) -> View:
        axis, pieces = op.dim.value.data, [self.views[piece] for piece in op.operands]
        starts = list(accumulate((_fixed(piece.sizes[axis], op) for piece in pieces), initial=0))
        sizes = [
            (Index(starts[-1]),) if a == axis else size for a, size in enumerate(pieces[0].sizes)
        ]
        whole = self.new(sizes, element_of(op.result))
        for piece, start in zip(pieces, starts):
            self._placed(piece, whole, [Index(start * (a == axis)) for a in range(len(sizes))])
        return whole

    def _cast(self, op: tensor.CastOp) -> View:
        view = self.views[op.source]
        return replace(view, sizes=_as_stated(view.sizes, op.dest))

    def _expand_shape(self, op: tensor.ExpandShapeOp) -> View:
        sizes, view = (
            self._sizes(listed(op.static_output_shape, op.dynamic_output_shape)),
            self.views[op.src],
        )
        place = [
            linearize([Index.of(f"d{axis}") for axis in group], _radices(sizes, group, op))
            for group in _groups(op)
        ]
        return View(view.buffer, view.at(place), sizes)

    def _collapse_shape(self, op: tensor.CollapseShapeOp) -> View:
        view, sizes = self.views[op.src], list[Size]()
        place = [Index()] * len(view.sizes)
        for axis, group in enumerate(_groups(op)):
            group = [a for a in group if fixed(view.sizes[a]) != 1] or group[:1]
            radices = _radices(view.sizes, group, op)
            for member, index in zip(group, delinearize(Index.of(f"d{axis}"), radices)):
                place[member] = index
            sizes.append(tuple(bound * prod(radices[1:]) for bound in view.sizes[group[0]]))
        return View(view.buffer, view.at(place), tuple(sizes))


def _as_stated(sizes: Sequence[Size], result: SSAValue) -> tuple[Size, ...]:
    """A padded last tile has a static type, though its size is a sum that varies in its terms."""
    pairs = list(zip(sizes, shape_of(result), strict=True))
    if any(stated >= 0 and fixed(size) not in (None, stated) for size, stated in pairs):
        found = "x".join("?" if fixed(size) is None else str(fixed(size)) for size in sizes)
        raise Error(f"it gives the shape {found}, not a {result.type}")
    return tuple(size if stated < 0 else (Index(stated),) for size, stated in pairs)


def _positive(step: Index) -> int:
    if not step.is_constant or step.constant < 1:
        raise Error("its steps and strides must be positive constants")
    return step.constant


def _groups(op: tensor.ExpandShapeOp | tensor.CollapseShapeOp) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


def _radices(sizes: Sequence[Size], group: Sequence[int], op: Operation) -> list[int]:
    """The sizes of the dimensions that merge. No subscript depends on that of the first."""
    return [2, *(_fixed(sizes[axis], op) or 1 for axis in group[1:])]


def _fixed(size: Size, op: Operation) -> int:
    if (number := fixed(size)) is None:
        raise Error(f"'{op.name}' needs sizes that are the same in every iteration", op)
    return number


_METHODS: dict[str, Callable[[Bufferizer, Any], View | SSAValue | Sequence[View | SSAValue]]] = {
    "affine.for": Bufferizer._for,
    "bufferization.materialize_in_destination": lambda self, op: self.views[op.operands[0]],
    "linalg.index": Bufferizer._counter,
    "scf.for": Bufferizer._for,
    "scf.forall": Bufferizer._forall,
    "scf.if": Bufferizer._if,
    "tensor.cast": Bufferizer._cast,
    "tensor.collapse_shape": Bufferizer._collapse_shape,
    "tensor.concat": Bufferizer._concat,
    "tensor.dim": Bufferizer._dim,
    "tensor.empty": Bufferizer._empty,
    "tensor.expand_shape": Bufferizer._expand_shape,
    "tensor.extract": Bufferizer._extract,
    "tensor.extract_slice": Bufferizer._extract_slice,
    "tensor.from_elements": Bufferizer._from_elements,
    "tensor.generate": Bufferizer._generate,
    "tensor.insert": Bufferizer._insert,
    "tensor.insert_slice": Bufferizer._insert_slice,
    "tensor.pad": Bufferizer._pad,
    "tensor.splat": Bufferizer._splat,
}
