"""Affine ops that multiply or divide by a symbol, as arithmetic, `scf` and `memref` ops."""

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import i1
from xdsl.ir.affine import AffineMap

from convopt.dialects import affine
from convopt.dialects.affine_syntax import constraints_of
from convopt.dialects.constants import number_op
from convopt.dialects.names import name_of
from convopt.dialects.types import is_vector
from convopt.frontend.loops.writer import Values, Writer


def expand_affine(w: Writer, op: affine.IndexedOp) -> Values:
    if isinstance(op, affine.ForOp):
        return _loop(w, op)
    if isinstance(op, affine.IfOp):
        return _branch(w, op)
    assert isinstance(op, affine.ComputeIndexOp | affine.AccessOp)
    indices = w.evaluate(op._map, op.operands[op.PLAIN_OPERANDS :])
    if isinstance(op, affine.ComputeIndexOp):
        return [w.compute(arith.MaxSIOp if op.name == "affine.max" else arith.MinSIOp, *indices)]
    if isinstance(op, affine.AnyLoad):
        if is_vector(loaded := op.results[0]):
            return [w.emit(vector.LoadOp(op.buffer, indices, loaded.type))]  # pyright: ignore[reportArgumentType]
        return [w.load(op.buffer, indices)]
    if isinstance(op, affine.VectorStoreOp):
        w.add(vector.StoreOp(op.operands[0], op.buffer, indices))
    elif isinstance(op, affine.StoreOp):
        w.store(op.operands[0], op.buffer, indices)
    return []  # A prefetch is only a hint.


def _loop(w: Writer, op: affine.ForOp) -> Values:
    lower = w.compute(arith.MaxSIOp, *w.evaluate(op.lowerBoundMap.data, op.lowerBoundOperands))
    upper = w.compute(arith.MinSIOp, *w.evaluate(op.upperBoundMap.data, op.upperBoundOperands))
    body, arguments, results = w.loop(name_of(op), lower, upper, op.stride, op.inits)
    body.give(*body.inline(op.block, arguments))
    return results


def _branch(w: Writer, op: affine.IfOp) -> Values:
    space, tests = op.condition.data, [w.emit(number_op(1, i1))]
    for expr, is_equality in constraints_of(space):
        (value,) = w.evaluate(AffineMap(space.num_dims, space.num_symbols, (expr,)), op.operands)
        tests.append(w.compare(value, "eq" if is_equality else "sge", 0))
    *branches, results = w.branch(w.compute(arith.AndIOp, *tests[1:] or tests), op.result_types)
    for branch, region in zip(branches, op.regions):
        if region.blocks:
            branch.give(*branch.inline(region.block))
    return results
