"""Each stage op as one plain loop nest on memrefs."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from math import prod
from typing import Any, cast

from xdsl.dialects import arith, math, memref
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr, i64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, SSAValue

from convopt.analysis.nesting import enclosing_loops
from convopt.dialects import affine
from convopt.dialects.affine import INDEX, Condition, ForOp, IfOp
from convopt.dialects.constants import number_attr, number_op
from convopt.dialects.conv import (
    ContractOp,
    ElementwiseOp,
    GatherOp,
    IotaOp,
    RecurrenceOp,
    ReduceOp,
    StageOp,
    TransformOp,
    WindowOp,
)
from convopt.dialects.conv.scalar import combine, conversions, identity_of
from convopt.dialects.conv.stages import Loops, Read, within_loops
from convopt.dialects.index import Division, Index, linearize, variables_of
from convopt.dialects.memref import CastOp, allocate, collapsed
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import element_of, is_float, is_memref, shape_of
from convopt.ir.editing import clone, emit, insert_before
from convopt.ir.loads_and_stores import load_at
from convopt.lowering.coverage import unwritten_boxes
from convopt.lowering.size_values import KernelSizes
from convopt.lowering.transform_code import multiply
from convopt.sizes import is_symbolic


class Nest:
    """Writes loops from the outside in. Subscripts are given in the stage's loop names."""

    def __init__(
        self, end: Operation, values: Mapping[SSAValue, SSAValue], sizes: KernelSizes, prefix: str
    ) -> None:
        self.end, self._values, self._sizes, self._prefix = end, values, sizes, prefix
        self._ivs: dict[str, Index] = {}
        self._extents: dict[str, int] = {}

    def add(self, op: Operation) -> SSAValue:
        return emit(self.end, op)

    def enter(self, loops: Loops, nonnegative: Sequence[Index] = ()) -> None:
        """Only iterations that satisfy `nonnegative` run. Where they can, loop bounds say so."""
        pending = list(nonnegative)
        for name, extent in loops.items():
            lower, upper = [Index()], [self._sizes.index(extent)]
            for slack in list(pending):
                rest = slack - Index.of(name) * (slope := slack.slope(name) or 0)
                if slope and set(rest.variables()) <= set(self._ivs):
                    bound = (-rest).ceildiv(slope) if slope > 0 else rest // -slope + 1
                    (lower if slope > 0 else upper).extend(self.place([bound]))
                    pending.remove(slack)
            insert_before(self.end, loop := ForOp.get(self._prefix + name, lower, upper))
            self._ivs[name], self._extents[name] = Index.of(loop.iv), extent
            self.end = loop.terminator
        self.enter_if(pending)

    def enter_if(self, nonnegative: Sequence[Index]) -> None:
        if nonnegative:
            insert_before(self.end, guard := IfOp.get(self.conditions(nonnegative)))
            self.end = list(guard.then_region.ops)[-1]

    def conditions(self, nonnegative: Sequence[Index]) -> list[Condition]:
        return list(map(Condition, self.place(nonnegative)))

    def place(self, subscripts: Sequence[Index]) -> list[Index]:
        simple = (within_loops(index, self._extents) for index in subscripts)
        return [self._sizes.lower(index, self._ivs) for index in simple]

    def load(self, read: Read) -> SSAValue:
        source = self._values.get(read.tensor, read.tensor)
        return self.add(affine.load(*self._element(source, read))) if is_memref(source) else source

    def store(self, value: SSAValue, into: Read) -> None:
        buffer = self._values.get(into.tensor, into.tensor)
        insert_before(self.end, affine.store(value, *self._element(buffer, into)))

    def _element(self, buffer: SSAValue, read: Read) -> tuple[SSAValue, list[Index]]:
        """`[m floordiv 7, m mod 7]` becomes `[m]` of a flat view, which needs no division."""
        subscripts = [within_loops(index, self._extents) for index in read.subscripts]
        is_cut = any(isinstance(index.single_term, Division) for index in subscripts)
        if not is_cut:
            return buffer, self.place(subscripts)
        shape, strides = (layout := self._sizes.layout(buffer)).sizes, layout.strides
        for first, last in combinations(range(len(shape)), 2):
            run = slice(first, last + 1)
            flat = within_loops(linearize(subscripts[run], shape[run]), self._extents)
            is_whole = self._extents.get(flat.single_term) == prod(shape[run])
            is_dense = all(strides[a] == strides[a + 1] * shape[a + 1] for a in range(first, last))
            if is_whole and is_dense and flat not in subscripts[run]:
                groups: list[Sequence[int]] = [[axis] for axis in range(len(shape))]
                groups[run], subscripts[run] = [range(first, last + 1)], [flat]
                buffer = self._sizes.collapsed(enclosing_loops(self.end)[0], buffer, groups)
                break
        return buffer, self.place(subscripts)

    def convert(self, value: SSAValue, to: Attribute) -> SSAValue:
        for op in conversions(value, to):
            value = self.add(op)
        return value


class NestWriter:
    """Lowers the stages of one kernel. `values` gives the memref for each tensor."""

    def __init__(
        self, block: Block, values: Mapping[SSAValue, SSAValue], sizes: KernelSizes
    ) -> None:
        assert block.last_op is not None
        self._block, self._end, self._values = block, block.last_op, values
        self._sizes = sizes
        self._numbers: dict[str, SSAValue] = {}

    def lower(self, op: StageOp, prefix: str) -> None:
        """`prefix` goes in front of the names of its loops."""
        writers: dict[type, Callable[..., None]] = {
            WindowOp: self._window,
            GatherOp: self._gather,
            IotaOp: self._iota,
            TransformOp: self._transform,
            ContractOp: self._contract,
            ReduceOp: self._reduce,
            ElementwiseOp: self._elementwise,
            RecurrenceOp: self._recurrence,
        }
        self._end.location = op.location
        writers[type(op)](op, Nest(self._end, self._values, self._sizes, prefix))
        assert self._end.prev_op is not None
        for inner in walk(self._end.prev_op):
            # Telling -0.0 from 0.0 would double the cost of ReLU and of max pooling.
            if isinstance(inner, arith.MaximumfOp | arith.MinimumfOp):
                inner.fastmath = arith.FastMathFlagsAttr([FastMathFlag.NO_SIGNED_ZEROS])

    def _number(self, number: float, element: Attribute) -> SSAValue:
        """Constants stand at the top of the kernel, where no step has to move them."""
        if (key := str(number_attr(number, element))) not in self._numbers:
            assert self._block.first_op is not None
            self._numbers[key] = emit(self._block.first_op, number_op(number, element))
        return self._numbers[key]

    def _window(self, op: WindowOp, nest: Nest) -> None:
        (read,), element = op.reads, element_of(op.result)
        nest.enter(op.loops)
        slacks = [
            slack
            for index, extent in zip(read.subscripts, shape_of(read.tensor))
            for slack in (index, extent - 1 - index)
            if op.may_be_negative(slack)
        ]
        value = nest.convert(nest.load(read), element)
        if op.offset_value:
            value = nest.add(combine("add", value, self._number(op.offset_value, element)))
        if slacks:
            assert nest.end.parent is not None
            inside = [*list(nest.end.parent.ops)[:-1], affine.YieldOp.get(value)]
            for statement in inside[:-1]:
                statement.detach()
            outside = affine.YieldOp.get(self._number(op.fill_value, element))
            value = nest.add(IfOp.get(nest.conditions(slacks), inside, [outside]))
        nest.store(value, _own_element(op))

    def _gather(self, op: GatherOp, nest: Nest) -> None:
        """The index is loaded outside the loops that it does not depend on."""
        loops, indices = list(op.loops.items()), op.reads[1]
        used = variables_of(indices.subscripts)
        depth = max((n for n, (name, _) in enumerate(loops, 1) if name in used), default=0)
        nest.enter(dict(loops[: max(depth, 1)]))
        given = nest.add(arith.IndexCastOp(nest.load(indices), INDEX))
        is_negative = nest.add(arith.CmpiOp(given, self._number(0, INDEX), "slt"))
        length = self._sizes.value(op.length, nest.end) if is_symbolic(op.length) else None
        wrapped = nest.add(arith.AddiOp(given, length or self._number(op.length, INDEX)))
        index = nest.add(arith.SelectOp(is_negative, wrapped, given))
        nest.enter(dict(loops[max(depth, 1) :]))
        subscripts = nest.place(op.reads[0].subscripts)
        subscripts.insert(op.axis.value.data, Index.of(index))
        # No affine subscript says where this reads, so the back ends check its bounds.
        nest.store(load_at(nest.end, self._values[op.operands[0]], subscripts), _own_element(op))

    def _iota(self, op: IotaOp, nest: Nest) -> None:
        nest.enter(op.loops)
        value = nest.add(affine.ApplyOp.get(*nest.place([op.value])))
        nest.store(nest.add(arith.IndexCastOp(value, i64)), _own_element(op))

    def _transform(self, op: TransformOp, nest: Nest) -> None:
        along, element = op.along.data, element_of(op.result)
        nest.enter({name: extent for name, extent in op.loops.items() if name != along})

        def line(tensor: SSAValue) -> list[Read]:
            return [
                Read(tensor, [Index.of(cell if name == along else name) for name in op.loops])
                for cell in range(shape_of(tensor)[op.axis])
            ]

        def apply(kind: str, operands: Sequence[SSAValue | float]) -> SSAValue:
            values = [v if isinstance(v, SSAValue) else self._number(v, element) for v in operands]
            if kind == "constant":
                return values[0]
            if kind == "fma" and is_float(element):
                return nest.add(math.FmaOp.build(operands=values, result_types=[element]))
            if kind == "fma":
                return apply("add", [apply("mul", values[:2]), values[2]])
            lhs, rhs = values
            subtract = arith.SubfOp if is_float(element) else arith.SubiOp
            return nest.add(subtract(lhs, rhs) if kind == "sub" else combine(kind, lhs, rhs))

        results = multiply(op.matrix, list(map(nest.load, line(op.operands[0]))), apply)
        for value, into in zip(results, line(op.result)):
            nest.store(value, into)

    def _accumulate(self, op: StageOp, nest: Nest, kind: str, term: Callable[[], SSAValue]) -> None:
        self._start(op, nest, kind)
        nest.enter(op.reduced_loops, op.guards)
        self._update(op, nest, kind, term())

    def _start(self, op: StageOp, nest: Nest, kind: str) -> None:
        nest.enter(op.result_loops)
        element = element_of(op.result)
        nest.store(self._number(identity_of(kind, element), element), _own_element(op))

    def _update(self, op: StageOp, nest: Nest, kind: str, term: SSAValue) -> None:
        total = _own_element(op)
        # x86 tests the first operand of a maximum for NaN. If that is the total, each update waits.
        operands = (term, nest.load(total)) if kind in ("max", "min") else (nest.load(total), term)
        nest.store(nest.add(combine(kind, *operands)), total)

    def _reduce(self, op: ReduceOp, nest: Nest) -> None:
        def term() -> SSAValue:
            if op.body:
                return self._inline(op.body.block, op.reads, nest)[0]
            return nest.convert(nest.load(op.reads[0]), element_of(op.result))

        self._accumulate(op, nest, op.kind.data, term)

    def _contract(self, op: ContractOp, nest: Nest) -> None:
        if op.paired is not None:
            return self._contract_in_pairs(op, nest)
        lhs, rhs, *table = op.reads
        rows = self._rows(op) if table else None

        def product() -> SSAValue:
            source = self._row(nest, *rows, nest.load(table[0])) if rows else lhs.tensor
            factors = [nest.load(Read(source, lhs.subscripts)), nest.load(rhs)]
            if op.unsigned is not None:
                factors[0] = nest.add(arith.ExtUIOp(factors[0], cast(Any, element_of(op.result))))
            return _product(nest, factors, element_of(op.result))

        self._accumulate(op, nest, "add", product)

    def _contract_in_pairs(self, op: ContractOp, nest: Nest) -> None:
        *_, (last, count) = op.loops.items()
        steps = {name: extent for name, extent in op.reduced_loops.items() if name != last}

        def factor(read: Read, number: int) -> SSAValue:
            subscripts = [index.substitute({last: Index(number)}) for index in read.subscripts]
            return nest.load(Read(read.tensor, subscripts))

        self._start(op, nest, "add")
        nest.enter(steps)
        (a0, a1, a2), (b0, b1, b2) = ([factor(r, n) for n in range(count)] for r in op.reads)
        pair = nest.add(combine("add", a0, b1)), nest.add(combine("add", a1, b0))
        for factors in ((a2, b2), pair):
            self._update(op, nest, "add", _product(nest, factors, element_of(op.result)))

    def _rows(self, op: ContractOp) -> tuple[SSAValue, SSAValue]:
        """The first operand as a matrix, and the row that stands for all padding."""
        source = self._values[op.operands[0]]
        (*leading, length), element = map(int, shape_of(op.operands[0])), element_of(source)
        matrix = collapsed(source, [range(len(leading)), [len(leading)]], "rows")
        padding = emit(self._end, allocate("zero_row", [length], element, on_stack=True))
        self._fill(padding, op.fill_value)
        loose = CastOp.create(operands=[padding], result_types=[_row_type(padding)])
        loose.results[0].name_hint = "padding"
        return emit(self._end, matrix), emit(self._end, loose)

    def _row(self, nest: Nest, rows: SSAValue, padding: SSAValue, entry: SSAValue) -> SSAValue:
        """The row that a table's entry names. Clamping keeps even a wrong table in bounds."""
        count, length = shape_of(rows)
        number = nest.add(arith.IndexCastOp(entry, INDEX))
        clamped = nest.add(combine("max", number, self._number(0, INDEX)))
        clamped = nest.add(combine("min", clamped, self._number(count - 1, INDEX)))
        view = memref.SubviewOp.get(rows, [clamped, 0], [1, length], [1, 1], padding.type)
        named, is_inside = nest.add(view), nest.add(arith.CmpiOp(number, clamped, "eq"))
        row = nest.add(arith.SelectOp(is_inside, named, padding))
        named.name_hint, row.name_hint = "named_row", "row"
        return row

    def _fill(self, buffer: SSAValue, number: float, box: Sequence[range] = ()) -> None:
        counts = list(map(len, box)) or self._sizes.layout(buffer).sizes
        nest = Nest(self._end, {buffer: buffer}, self._sizes, f"{name_of(buffer)}_fill")
        nest.enter(loops := {str(axis): count for axis, count in enumerate(counts)})
        place = list(map(Index.of, loops))
        place[: len(box)] = [i * cells.step + cells.start for i, cells in zip(place, box)]
        nest.store(self._number(number, element_of(buffer)), Read(buffer, place))

    def _elementwise(self, op: ElementwiseOp, nest: Nest) -> None:
        for box in unwritten_boxes(op):
            self._fill(self._values[op.result], 0, box)
        nest.enter(op.loops)
        nest.enter_if(op.guards)
        (value,) = self._inline(op.body.block, op.reads, nest)
        nest.store(value, Read(op.result, op.destination))

    def _recurrence(self, op: RecurrenceOp, nest: Nest) -> None:
        states: list[Read] = []
        for initial in op.states:
            shape, buffer = shape_of(initial.tensor), self._values[op.result]
            if states:
                name = f"{name_of(buffer)}_state{len(states)}"
                buffer = self._sizes.allocate(
                    nest.end, name, shape, element_of(initial.tensor), True
                )
            copy = Nest(self._end, self._values, self._sizes, f"{name_of(buffer)}_start")
            copy.enter(loops := {str(axis): extent for axis, extent in enumerate(shape)})
            place = [Index.of(name) for name in loops]
            copy.store(copy.load(Read(initial.tensor, place)), Read(buffer, place))
            states.append(Read(buffer, initial.subscripts))
        nest.enter(op.loops)
        reads = [*states, *op.reads[len(states) :]]
        for value, state in zip(self._inline(op.body.block, reads, nest), states):
            nest.store(value, state)

    def _inline(self, code: Block, reads: Sequence[Read], nest: Nest) -> list[SSAValue]:
        """What scalar code yields for the elements that are read."""
        *statements, terminator = code.ops
        values: dict[SSAValue, SSAValue] = dict(zip(code.args, map(nest.load, reads)))
        for statement in statements:
            place = self._block.first_op if isinstance(statement, arith.ConstantOp) else nest.end
            assert place is not None
            insert_before(place, clone(statement, values))
        return [values[value] for value in terminator.operands]


def _product(nest: Nest, factors: Sequence[SSAValue], total: Attribute) -> SSAValue:
    lhs, rhs = (nest.convert(factor, total) for factor in factors)
    return nest.add(combine("mul", lhs, rhs))


def _own_element(op: StageOp) -> Read:
    return Read(op.result, [Index.of(name) for name in op.result_loops])


def _row_type(row: SSAValue) -> Attribute:
    return MemRefType(element_of(row), shape_of(row), StridedLayoutAttr([1], NoneAttr()))
