"""`raise-to-affine`: from the loops of other dialects to `affine`.

It takes two sweeps. The first expands each op into a few basic ones: `scf.for`, `scf.if`, loads,
stores and arithmetic. The second makes affine ops of those whose indices are affine.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from convopt.dialects.affine import IndexedOp
from convopt.dialects.names import walk
from convopt.dialects.types import is_memref

_FOREIGN = (
    *("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.parallel", "index."),
    *("affine.delinearize_index", "affine.linearize_index", "affine.parallel"),
    *("vector.create_mask", "vector.transfer_", "llvm.mlir.undef", "ub.poison"),
    *("memref.alloca_scope", "memref.assume_alignment", "memref.extract_strided_metadata"),
)
_IMPROVABLE = (
    *("memref.dim", "memref.load", "memref.store", "vector.load", "vector.store"),
    "arith.index_cast",
)


def is_foreign(op: Operation) -> bool:
    """Whether `op` belongs among loops, but the back ends do not know it."""
    if op.name.startswith("linalg."):
        return any(map(is_memref, op.operands))
    if op.name.startswith("affine.") and isinstance(op, IndexedOp):
        return op.is_semi_affine
    return op.name.startswith(_FOREIGN)


def _raise(module: ModuleOp, is_strict: bool) -> None:
    for function in (op for op in module.ops if isinstance(op, FuncOp)):
        if any(op.name in _IMPROVABLE or is_foreign(op) for op in walk(function)):
            # Every compilation runs this pass, and most need not load these dialects.
            from convopt.frontend.loops.expansion import expand
            from convopt.frontend.loops.raising import raise_function

            expand(function)
            raise_function(function, is_strict)


def for_back_ends(module: ModuleOp) -> ModuleOp:
    """`module`, or a copy of it that has no foreign ops.

    MLIR allows only induction variables and symbols in an affine bound or condition. The back ends
    take any index there, so they can run what `raise-to-affine` has to leave.
    """
    if any(map(is_foreign, walk(module))):
        _raise(module := module.clone(), is_strict=False)
    return module


@dataclass(frozen=True)
class RaiseToAffine(ModulePass):
    """Rewrite linalg on memrefs, scf, and other dialects' loads and index ops into affine ops."""

    name = "raise-to-affine"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _raise(op, is_strict=True)
