"""The `affine` dialect with upstream MLIR's syntax, and with `Index` views of its maps."""

from xdsl.dialects.affine import ParallelOp, YieldOp
from xdsl.ir import Dialect

from convopt.dialects.affine.accesses import (
    AccessOp,
    AnyLoad,
    AnyStore,
    LoadOp,
    PrefetchOp,
    StoreOp,
    VectorLoadOp,
    VectorStoreOp,
    load,
    store,
)
from convopt.dialects.affine.control import PARALLEL, UNROLL, Condition, ForOp, IfOp, conditions_of
from convopt.dialects.affine.indexed import (
    INDEX,
    ApplyOp,
    ComputeIndexOp,
    IndexedOp,
    IndexLike,
    MaxOp,
    MinOp,
)

__all__ = [
    "AccessOp",
    "Affine",
    "AnyLoad",
    "AnyStore",
    "ApplyOp",
    "ComputeIndexOp",
    "Condition",
    "ForOp",
    "INDEX",
    "IfOp",
    "IndexLike",
    "IndexedOp",
    "LoadOp",
    "MaxOp",
    "MinOp",
    "PARALLEL",
    "PrefetchOp",
    "StoreOp",
    "UNROLL",
    "VectorLoadOp",
    "VectorStoreOp",
    "YieldOp",
    "conditions_of",
    "load",
    "store",
]

Affine = Dialect(
    "affine",
    [
        ApplyOp,
        ForOp,
        IfOp,
        LoadOp,
        MaxOp,
        MinOp,
        PrefetchOp,
        StoreOp,
        VectorLoadOp,
        VectorStoreOp,
        YieldOp,
        ParallelOp,
    ],
)
