"""The `index` dialect, linearized indices, metadata and undefined values, as `arith` ops."""

from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.arith import Arith
from convopt.dialects.constants import number_op
from convopt.dialects.index_dialect import ARITH_NAMES
from convopt.dialects.types import dtype_of, element_of, is_float, is_memref, shape_of
from convopt.dialects.views import has_plain_layout
from convopt.errors import Error
from convopt.frontend.loops.writer import Expansion, Values, Writer

_TAKING_ANY_BASE = ("memref.dealloc", "memref.reinterpret_cast")
_ARITH: dict[str, Any] = {kind.name: kind for kind in Arith.operations}


def _renamed(w: Writer, op: Operation) -> Values:
    kind = _ARITH[ARITH_NAMES[op.name]]
    if len(op.operands) == 2:
        return [w.compute(kind, *op.operands)]
    return [w.emit(kind.create(operands=op.operands, result_types=op.result_types))]


def _linearize(w: Writer, op: affine.LinearizeIndexOp) -> Values:
    position, *subscripts = op.multi_index
    basis = affine.basis_of(op)
    for subscript, extent in zip(subscripts, basis[len(basis) - len(subscripts) :]):
        position = w.compute(arith.AddiOp, w.compute(arith.MuliOp, position, extent), subscript)
    return [position]


def _delinearize(w: Writer, op: affine.DelinearizeIndexOp) -> Values:
    position: SSAValue = op.linear_index
    subscripts: list[SSAValue] = []
    for extent in affine.basis_of(op)[::-1][: len(op.results) - 1]:
        position, subscript = w.divide(position, extent)
        subscripts.append(subscript)
    return [position, *reversed(subscripts)]


def _undefined(w: Writer, op: Operation) -> Values:
    """Any value will do, and zero gives the same on both back ends."""
    result = op.results[0]
    dtype_of(result)  # Refuses a type that has no zero.
    if is_memref(result):
        raise Error("a memref cannot be undefined")
    if result.type == element_of(result):
        return [w.emit(number_op(0, result.type))]
    zero: Any = [0.0 if is_float(result) else 0]
    return [w.emit(arith.ConstantOp(DenseIntOrFPElementsAttr.from_list(result.type, zero)))]  # pyright: ignore


def _metadata(w: Writer, op: Operation) -> Values:
    """The base buffer, the offset, the sizes and the strides of a memref."""
    (source,), base = op.operands, op.results[0]
    if not has_plain_layout(source):
        raise Error(f"it needs a row-major memref at offset 0, not a {source.type}")
    if any(use.operation.name not in _TAKING_ANY_BASE for use in base.uses):
        raise Error("its base buffer can only be reinterpreted or deallocated")
    sizes = [w.extent(source, axis) for axis in range(len(shape_of(source)))]
    strides = [w.compute(arith.MuliOp, 1, *sizes[axis + 1 :]) for axis in range(len(sizes))]
    return [source, w.value(0), *sizes, *strides]


def _constant(w: Writer, op: Any) -> Values:
    return [w.emit(arith.ConstantOp(op.value))]


EXPANSIONS: dict[str, Expansion] = {
    **dict.fromkeys(ARITH_NAMES, _renamed),
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
    "index.bool.constant": _constant,
    "index.cmp": lambda w, op: [w.compare(op.lhs, op.pred.data.value, op.rhs)],
    "index.constant": _constant,
    "index.sizeof": lambda w, op: [w.value(64)],
    "llvm.mlir.undef": _undefined,
    "memref.assume_alignment": lambda w, op: op.operands[: len(op.results)],
    "memref.extract_strided_metadata": _metadata,
    "ub.poison": _undefined,
}
