"""Which ops of upstream MLIR work on tensors."""

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation

# Ops of these dialects may also work on scalars or memrefs.
_POLYMORPHIC = ("affine", "arith", "linalg", "math", "scf")


def has_tensors(op: Operation) -> bool:
    return any(type(value._type) is TensorType for value in (*op._operands, *op.results))


def needs_converting(op: Operation) -> bool:
    """Whether `convert-linalg-to-conv` replaces `op`."""
    if (dialect := op.dialect_name()) == "tensor":
        return True
    if op.name in ("bufferization.alloc_tensor", "bufferization.materialize_in_destination"):
        return bool(op.results)  # The second has none if it writes to a memref.
    return dialect in _POLYMORPHIC and op.name != "arith.constant" and has_tensors(op)
