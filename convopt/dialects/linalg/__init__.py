"""The `linalg` dialect, with the named ops and the pieces of syntax that xDSL lacks."""

from xdsl.dialects import linalg
from xdsl.ir import Dialect

from convopt.dialects.linalg.named import NAMED_OPS, QUANTIZED, CastAttr, NamedOp
from convopt.dialects.linalg.syntax import GenericOp, ReduceOp

__all__ = ["QUANTIZED", "Linalg", "NamedOp"]

_BY_NAME = {op.name: op for op in (*linalg.Linalg.operations, GenericOp, ReduceOp, *NAMED_OPS)}
Linalg = Dialect("linalg", list(_BY_NAME.values()), [*linalg.Linalg.attributes, CastAttr])
