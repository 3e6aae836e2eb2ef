"""Which ops of upstream MLIR work on tensors, and what becomes of them."""

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation

# Ops of these dialects may also work on scalars or memrefs.
_POLYMORPHIC = ("affine", "arith", "linalg", "math", "scf")


def has_tensors(op: Operation) -> bool:
    return any(type(value._type) is TensorType for value in (*op._operands, *op.results))


def needs_converting(op: Operation) -> bool:
    """Whether `convert-linalg-to-conv` replaces `op`."""
    if (dialect := op.dialect_name()) == "tensor" or op.name == "bufferization.alloc_tensor":
        return True
    return dialect in _POLYMORPHIC and op.name != "arith.constant" and has_tensors(op)
