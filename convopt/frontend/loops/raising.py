"""The second sweep, which makes affine ops of `scf.for`, `scf.if`, loads and stores."""

from collections.abc import Sequence

from xdsl.dialects import arith, cf, memref, scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store, is_harmless
from convopt.analysis.nesting import ancestor_in, users
from convopt.analysis.ranges import is_affine, simplified
from convopt.dialects import affine
from convopt.dialects.affine import INDEX, Condition
from convopt.dialects.arith import IndexCastUIOp
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import settle_names, stored_name, walk
from convopt.dialects.types import is_memref, is_vector, lanes_of, shape_of
from convopt.dialects.views import known_extent
from convopt.frontend.loops.forms import Forms, Test, is_modest
from convopt.frontend.loops.writer import Values, Writer
from convopt.ir.editing import erase, insert_before, replace


def raise_function(function: FuncOp, is_strict: bool) -> None:
    """Unless `is_strict`, a bound or a condition may use any value."""
    if len(function.body.blocks) != 1:
        return
    raiser, ops = _Raiser(function, is_strict), list(walk(function))
    for op in ops:
        if _is_attached(op, function):
            raiser.visit(op)
    for op in reversed(list(walk(function))):
        if raiser.only_computes_indices(op) and not op.results[0].first_use:
            erase(op)
        elif op.results and isinstance(op, affine.ForOp):
            _drop_unchanged_memrefs(op)
    settle_names(function)


class _Raiser:
    def __init__(self, function: FuncOp, is_strict: bool) -> None:
        self._top, self._is_strict, self._forms = function.body.block, is_strict, Forms()

    def visit(self, op: Operation) -> None:
        if isinstance(op, scf.ForOp):
            self._loop(op)
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, memref.DimOp):
            self._dimension(op)
        elif isinstance(op, affine.IndexedOp) and not isinstance(op, affine.ComputeIndexOp):
            for variable in variables_of(op.get_indices()):
                self._hoist(variable)
        elif as_load_or_store(op):
            self._access(op)
        else:
            self._forms.learn(op)

    def only_computes_indices(self, op: Operation) -> bool:
        if len(op.results) != 1:
            return False
        is_known = self._forms.knows(op.results[0]) or op.name in ("arith.constant", "memref.dim")
        return is_known or (op.results[0].type == INDEX and is_harmless(op))

    def _dimension(self, op: memref.DimOp) -> None:
        axis = self._forms.of(op.index)
        if axis.is_constant and 0 <= axis.constant < len(shape_of(op.source)):
            if (extent := known_extent(op.source, axis.constant)) is None:
                self._hoist(op.result)
            else:
                replace(op, [value := Writer(op).value(extent)])
                if isinstance(extent, int):
                    self.visit(value.owner)  # pyright: ignore[reportArgumentType]

    def _hoist(self, value: SSAValue) -> bool:
        """Move a value out of all loops, if none changes it and computing it cannot fail."""
        op = value.owner
        if not isinstance(op, Operation) or op.parent is self._top:
            return op is self._top or isinstance(op, Operation)
        may_overflow = value.type == INDEX and len(op.operands) == 2
        is_safe = op.name == "memref.dim" or (is_harmless(op) and not may_overflow)
        if not is_safe or not all(map(self._hoist, op.operands)):
            return False
        statement = ancestor_in(self._top, op)
        assert statement is not None
        insert_before(statement, op)
        return True

    def _usable(
        self, indices: Sequence[Index], at: Operation, is_strict: bool
    ) -> list[Index] | None:
        """The indices over values of the type `index`. None if they must be affine and are not."""
        variables = variables_of(indices)
        if is_strict and not is_affine(*indices):
            return None
        for variable in variables:
            self._hoist(variable)
        casts = {v: Index.of(self._as_index(v, at)) for v in variables if v.type != INDEX}
        return [index.substitute(casts) for index in indices]

    def _as_index(self, value: SSAValue, at: Operation) -> SSAValue:
        """A symbol has one cast, so that the analyses see that its uses are equal."""
        if self._hoist(value):
            at = value.owner.next_op if isinstance(value.owner, Operation) else self._top.first_op  # pyright: ignore
            for cast in users(value):
                if cast.name == "arith.index_cast" and cast.parent is self._top:
                    if cast is not at:
                        insert_before(at, cast)
                    return cast.results[0]
        return Writer(at).emit(arith.IndexCastOp(value, INDEX))

    def _access(self, op: Operation) -> None:
        access = as_load_or_store(op)
        assert access is not None
        value, indices = access.value, list(map(self._forms.in_forms, access.subscripts))
        if len(shape_of(value)) > 1 or (found := self._usable(indices, op, True)) is None:
            return
        if not all(map(is_modest, subscripts := list(map(simplified, found)))):
            return
        if access.is_write:
            raised = affine.store(value, access.view, subscripts)
        else:
            raised = affine.load(
                access.view, subscripts, lanes_of(value) if is_vector(value) else None
            )
        insert_before(op, raised)
        _take_over(op, raised.results)

    def _loop(self, op: scf.ForOp) -> None:
        step = self._forms.of(op.step)
        if not step.is_constant or step.constant < 1:
            if not self._is_strict:
                self._count_iterations(op)
            return
        lower, upper = self._forms.bounds(op.lb, False), self._forms.bounds(op.ub, True)
        if (bounds := self._usable([*lower, *upper], op, self._is_strict)) is None:
            return
        loop = _loop_like(op, bounds[: len(lower)], bounds[len(lower) :], step.constant)
        self._move_body(op, loop, loop.iv)

    def _move_body(self, op: scf.ForOp, loop: affine.ForOp, position: SSAValue) -> None:
        body, (counter, *carried) = Writer(loop.terminator), op.body.block.args
        if counter.type != INDEX:
            position = body.emit(cast := arith.IndexCastOp(position, counter.type))
            self._forms.learn(cast)
        for old, new in zip(carried, loop.block.args[1:]):
            new.name_hint = old.name_hint
        body.give(*body.inline(op.body.block, [position, *loop.block.args[1:]]))
        _take_over(op, loop.results)

    def _count_iterations(self, op: scf.ForOp) -> None:
        """A loop whose step is no constant becomes one over the numbers of its iterations."""
        w = Writer(op)
        lower, upper, step = (
            v if v.type == INDEX else w.emit(arith.IndexCastOp(v, INDEX)) for v in op.operands[:3]
        )
        w.add(cf.AssertOp(w.compare(step, "sgt", 0), "the step of an scf.for must be positive"))
        count = w.compute(arith.CeilDivSIOp, w.compute(arith.SubiOp, upper, lower), step)
        loop = _loop_like(op, [Index()], [Index.of(count)], 1)
        body = Writer(loop.terminator)
        self._move_body(
            op, loop, body.compute(arith.AddiOp, lower, body.compute(arith.MuliOp, loop.iv, step))
        )

    def _branch(self, op: scf.IfOp) -> None:
        test = self._forms.tests.get(op.cond)
        if test and (outcome := test.outcome()) is not None:
            taken = op.regions[not outcome]
            return _take_over(op, Writer(op).inline(taken.block) if taken.blocks else [])
        indices = test and self._usable([c.index for c in test.conditions], op, True)
        if test is None or indices is None:
            if self._is_strict and not is_affine(Index.of(op.cond)):
                return
            flag = Writer(op).emit(IndexCastUIOp.create(operands=[op.cond], result_types=[INDEX]))
            self._hoist(flag)
            test = Test([Condition(Index.of(flag) - 1)])
            indices = [test.conditions[0].index]
        ends = affine.YieldOp.get(), affine.YieldOp.get()
        then, otherwise = op.regions[::-1] if test.is_negated else op.regions
        conditions = [Condition(i, c.equality) for i, c in zip(indices, test.conditions)]
        has_else = op.results or any(len(block.ops) > 1 for block in otherwise.blocks)
        for end in ends:
            end.operands, end.location = (
                op.results,
                op.location,
            )  # For now, the types count.
        raised = affine.IfOp.get(conditions, ends[:1], ends[1:] if has_else else ())
        insert_before(op, raised)
        for end, region in zip(ends[: 2 if has_else else 1], (then, otherwise)):
            end.operands = Writer(end).inline(region.block) if region.blocks else ()
        _take_over(op, raised.results)


def _loop_like(
    op: scf.ForOp, lower: Sequence[Index], upper: Sequence[Index], step: int
) -> affine.ForOp:
    counter = op.body.block.args[0]
    name = stored_name(counter) or counter.name_hint or "i"
    insert_before(op, loop := affine.ForOp.get(name, lower, upper, step, op.iter_args))
    loop.terminator.location = op.location
    return loop


def _is_attached(op: Operation, function: FuncOp) -> bool:
    return op is not function and ancestor_in(function.body.block, op) is not None


def _take_over(op: Operation, values: Values) -> None:
    for result, value in zip(op.results, values):
        value.name_hint = value.name_hint or result.name_hint
    replace(op, values)


def _drop_unchanged_memrefs(loop: affine.ForOp) -> None:
    """Bufferizing a loop leaves its tensors among the carried values."""
    for position, init in reversed(list(enumerate(loop.inits))):
        argument, yielded = loop.block.args[1 + position], list(loop.terminator.operands)
        if is_memref(init) and yielded.pop(position) in (argument, init):
            argument.replace_all_uses_with(init)
            loop.results[position].replace_all_uses_with(init)
            loop.terminator.operands = yielded
            loop.drop_carried(position)
