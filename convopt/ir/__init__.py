"""Reading, building and editing IR. This is the one import that a plug-in or an exercise needs.

    from convopt.ir import ForOp, Index, affine, emit, insert_before, nest

The modules of this package hold the edits that the passes are made of. Most check nothing: it is a
step, in `passes/loops`, that proves a change legal before it makes it.
"""

from convopt.analysis.accesses import accesses_in
from convopt.analysis.calls import entry_function, functions_of
from convopt.analysis.nesting import enclosing_loops, loops_in
from convopt.analysis.ranges import interval
from convopt.dialects import affine
from convopt.dialects.affine import ApplyOp, Condition, ForOp, IfOp, LoadOp, StoreOp
from convopt.dialects.constants import array_op, constant_array, constant_number, number_op
from convopt.dialects.conv import (
    ConcatOp,
    ContractOp,
    ConvolutionOp,
    ElementwiseOp,
    KernelOp,
    ReduceOp,
    TransformOp,
    WindowOp,
)
from convopt.dialects.conv.geometry import Geometry
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.loop_view import print_loops
from convopt.dialects.memref import allocate
from convopt.dialects.names import name_of, walk
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.types import element_of, shape_of
from convopt.dialects.verifier import verify
from convopt.errors import Error, remark
from convopt.ir.editing import (
    clone,
    emit,
    erase,
    guard,
    insert_after,
    insert_before,
    nest,
    replace,
    substitute,
)
from convopt.ir.lookup import Names
from convopt.ir.simplification import simplify

__all__ = [
    # Errors and remarks
    "Error",
    "remark",
    # Text
    "parse_module",
    "print_ir",
    "print_loops",
    "verify",
    # Ops
    "ApplyOp",
    "ConcatOp",
    "Condition",
    "ContractOp",
    "ConvolutionOp",
    "ElementwiseOp",
    "ForOp",
    "Geometry",
    "IfOp",
    "KernelOp",
    "LoadOp",
    "Read",
    "ReduceOp",
    "StoreOp",
    "TransformOp",
    "WindowOp",
    "affine",
    "allocate",
    "array_op",
    "number_op",
    # Subscripts
    "Index",
    "delinearize",
    "interval",
    "linearize",
    # Reading
    "Names",
    "accesses_in",
    "constant_array",
    "constant_number",
    "element_of",
    "enclosing_loops",
    "entry_function",
    "functions_of",
    "loops_in",
    "name_of",
    "shape_of",
    "walk",
    # Editing
    "clone",
    "emit",
    "erase",
    "guard",
    "insert_after",
    "insert_before",
    "nest",
    "replace",
    "simplify",
    "substitute",
]
