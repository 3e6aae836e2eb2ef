"""Translating ops on tensors into loops on buffers.

A slice is a view, and costs nothing. An op that updates a tensor works in that tensor's buffer if
nothing reads the old content again, and otherwise in a copy. To insert the updated slice where it
came from is no such read, so a tiled loop works in place.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue, Use

from convopt.analysis.nesting import ancestor_in
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import INDEX
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Index
from convopt.dialects.linalg import indexing_of, is_structured, numbered_loops
from convopt.dialects.names import walk
from convopt.dialects.tensor import Slice
from convopt.dialects.types import element_of
from convopt.dialects.unknown import refusal_of
from convopt.errors import Error
from convopt.frontend.linalg.buffers import Size, View, Writer, size_of
from convopt.frontend.linalg.folding import folded_scalar
from convopt.frontend.upstream import has_tensors
from convopt.ir.editing import insert_before

Translation = Callable[["Bufferizer", Any], View | SSAValue | Sequence[View | SSAValue]]
"""Gives a view for each result of an op that is a tensor, and a value for each other one."""


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def positive(step: Index) -> int:
    if not step.is_constant or step.constant < 1:
        raise Error("its steps and strides must be positive constants")
    return step.constant


class Bufferizer(Writer):
    """Translates `root`, and all that it holds."""

    def __init__(
        self, root: Operation, end: Operation, translations: Mapping[str, Translation]
    ) -> None:
        super().__init__(end)
        self._translations = {**translations, "linalg.index": Bufferizer._counter}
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
        method = Bufferizer._structured if is_structured(op) else self._translations.get(op.name)
        if not has_tensors(op) and op.name != "linalg.index":
            method = Bufferizer._clone
        if method is None:
            raise refusal_of(op, "{} on tensors cannot be turned into loops")
        found = method(self, op)
        for result, each in zip(
            op.results, found if isinstance(found, Sequence) else [found], strict=True
        ):
            self.define(result, each)

    def run(self, block: Block, arguments: Sequence[View | SSAValue]) -> Operation:
        """Translate all but the block's terminator, which is returned."""
        for argument, found in zip(block.args, arguments, strict=True):
            self.define(argument, found)
        *ops, end = block.ops
        for op in ops:
            self.translate(op)
        return end

    def index(self, value: int | SSAValue) -> Index:
        if isinstance(value, int):
            return Index(value)
        if value not in self.scalars:  # `_replaces` looks ahead.
            written = resolve(value)
            return written.substitute({v: self.index(v) for v in written.variables()})
        if (scalar := self.scalars[value]).type == INDEX:
            return resolve(scalar)
        number = constant_number(scalar)  # The bound of a loop may be any integer.
        return Index.of(
            self.add(arith.IndexCastOp(scalar, INDEX)) if number is None else int(number)
        )

    def sizes(self, values: Sequence[int | SSAValue]) -> tuple[Size, ...]:
        return tuple(size_of(self.index(value)) for value in values)

    def writable(self, op: Operation, position: int, keeps_content: bool = True) -> View:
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
        if value.owner is self._root:
            return True
        if home is None or (here := ancestor_in(home, op)) is None:
            return False
        for use in value.uses:
            user = ancestor_in(home, use.operation)
            if user is None or self._order.get(user, -1) < self._order.get(here, -1):
                continue
            is_that_operand = use.operation is op is here and use.index == position
            if not is_that_operand and not self._replaces(use, self.views[op.operands[position]]):
                return True
        return False

    def _replaces(self, use: Use, view: View) -> bool:
        """Whether `use` is as the destination of a slice that takes the place of just `view`."""
        op = use.operation
        if not op.name.endswith("insert_slice") or use.index != 1:
            return False
        source, dest, *numbers = op.operands
        is_known = all(v in self.scalars for n in numbers for v in resolve(n).variables())
        return is_known and self.slice(op, self.views[dest], source) == view

    def _clone(self, op: Operation) -> Sequence[SSAValue]:
        operands = [self.scalars[value] for value in op.operands]
        copy = folded_scalar(op, operands) or op.clone_without_regions(self.scalars)
        insert_before(self.end, copy)
        for region, copied in zip(op.regions, copy.regions):
            for block in region.blocks:
                *_, end = block.ops
                copied.add_block(new := Block([last := scf.YieldOp()], arg_types=block.arg_types))
                with self.inside(last):
                    self.run(block, new.args)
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
            outputs.append(self.writable(op, position, keeps_content=is_read or not is_covered))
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
                self.run(block, elements).operands, outputs, places[first:]
            ):
                self.store(self.scalars[value], view, place)
        self._counters = outer
        return outputs

    def _counter(self, op: linalg.IndexOp) -> SSAValue:
        return self.value_of(self._counters[op.dim.value.data])

    def slice(self, op: Operation, view: View, part: SSAValue) -> View:
        cut = Slice.of(op)
        names = dict(zip(kept := cut.kept_axes(part), numbered_loops(len(kept))))
        place = [
            self.index(offset) + Index.of(names.get(axis, 0)) * positive(self.index(stride))
            for axis, (offset, stride) in enumerate(zip(cut.offsets, cut.strides))
        ]
        return View(view.buffer, view.at(place), self.sizes([cut.sizes[axis] for axis in kept]))
