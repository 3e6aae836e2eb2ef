"""The first sweep, which expands each foreign op into basic ones."""

from typing import Any, cast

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


def _is_invalid(op: IndexedOp) -> bool:
    """A semi-affine op gave a valid index, but the arithmetic that stands for it may not."""
    return not isinstance(op, ComputeIndexOp) and not is_affine(*map(resolve, op.get_indices()))


def expand(function: FuncOp) -> None:
    is_tainted = False
    for op in list(walk(function)):
        expansion: Expansion | None = _EXPANSIONS.get(op.name)
        if structured.is_on_memrefs(op):
            expansion = structured.expand_linalg
        elif isinstance(op, IndexedOp) and (op.is_semi_affine or (is_tainted and _is_invalid(op))):
            expansion, is_tainted = expand_affine, True
        if expansion is None:
            continue
        try:
            values = expansion(Writer(op), cast(Any, op))
        except Error as error:
            raise Error(f"cannot expand '{op.name}': {error.message}", op, error.notes) from None
        for result, value in zip(op.results, values):
            value.name_hint = value.name_hint or result.name_hint
        replace(op, values)
