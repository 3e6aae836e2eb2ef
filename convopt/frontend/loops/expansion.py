"""The first sweep, which expands each foreign op into basic ones."""

from xdsl.dialects.func import FuncOp

from convopt.analysis.ranges import is_affine, resolve
from convopt.dialects.affine import ComputeIndexOp, IndexedOp
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.frontend.loops import control, scalars, structured, transfers
from convopt.frontend.loops.semi_affine import expand_affine
from convopt.frontend.loops.writer import Expansion, Writer
from convopt.ir.editing import replace

_EXPANSIONS = control.EXPANSIONS | scalars.EXPANSIONS | transfers.EXPANSIONS


def expand(function: FuncOp) -> None:
    has_lost_affinity = False
    for op in list(walk(function)):
        expansion: Expansion | None = _EXPANSIONS.get(op.name)
        if structured.is_on_memrefs(op):
            expansion = structured.expand_linalg
        elif isinstance(op, IndexedOp) and op.is_semi_affine:
            expansion, has_lost_affinity = expand_affine, True
        elif has_lost_affinity and isinstance(op, IndexedOp):
            # The result of a semi-affine op was a valid index, but its arithmetic is none.
            if not isinstance(op, ComputeIndexOp) and not is_affine(
                *map(resolve, op.get_indices())
            ):
                expansion = expand_affine
        if expansion is None:
            continue
        try:
            values = expansion(Writer(op), op)
        except Error as error:
            raise Error(f"cannot expand '{op.name}': {error.message}", op, error.notes) from None
        for result, value in zip(op.results, values):
            value.name_hint = value.name_hint or result.name_hint
        replace(op, values)
