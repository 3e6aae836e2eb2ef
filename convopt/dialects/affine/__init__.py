"""The `affine` dialect with upstream MLIR's syntax, and with `Index` views of its maps."""

from xdsl.dialects.affine import YieldOp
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
from convopt.dialects.affine.linearizing import DelinearizeIndexOp, LinearizeIndexOp, basis_of
from convopt.dialects.affine.parallel import ParallelOp

__all__ = [
    "AccessOp",
    "Affine",
    "AnyLoad",
    "AnyStore",
    "ApplyOp",
    "ComputeIndexOp",
    "Condition",
    "DelinearizeIndexOp",
    "ForOp",
    "INDEX",
    "IfOp",
    "IndexLike",
    "IndexedOp",
    "LinearizeIndexOp",
    "LoadOp",
    "MaxOp",
    "MinOp",
    "PARALLEL",
    "ParallelOp",
    "PrefetchOp",
    "StoreOp",
    "UNROLL",
    "VectorLoadOp",
    "VectorStoreOp",
    "YieldOp",
    "basis_of",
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
        LinearizeIndexOp,
        DelinearizeIndexOp,
    ],
)
