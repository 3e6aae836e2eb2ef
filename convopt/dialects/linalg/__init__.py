"""The `linalg` dialect, with the named ops and the pieces of syntax that xDSL lacks."""

from xdsl.dialects import linalg
from xdsl.ir import Dialect

from convopt.dialects.linalg.elementwise import ElementwiseOp, KindAttr
from convopt.dialects.linalg.indexing import Indexing, indexing_of, is_structured, numbered_loops
from convopt.dialects.linalg.map_reduce import MapOp, ReduceOp
from convopt.dialects.linalg.named import NAMED_OPS, QUANTIZED, CastAttr, NamedOp
from convopt.dialects.linalg.syntax import GenericOp, IndexOp
from convopt.dialects.linalg.unstructured import PackingOp, PackOp, SoftmaxOp, UnpackOp

__all__ = [
    "QUANTIZED",
    "Indexing",
    "Linalg",
    "NamedOp",
    "PackOp",
    "PackingOp",
    "SoftmaxOp",
    "indexing_of",
    "is_structured",
    "numbered_loops",
]

_OWN = (GenericOp, IndexOp, ElementwiseOp, MapOp, ReduceOp, SoftmaxOp, PackOp, UnpackOp, *NAMED_OPS)
_BY_NAME = {op.name: op for op in (*linalg.Linalg.operations, *_OWN)}
Linalg = Dialect("linalg", list(_BY_NAME.values()), [*linalg.Linalg.attributes, CastAttr, KindAttr])
