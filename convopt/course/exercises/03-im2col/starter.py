"""From `conv.convolution` to a matrix product. See im2col.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.ir import (
    ConcatOp,
    ContractOp,
    ConvolutionOp,
    Error,
    Index,
    Read,
    WindowOp,
    delinearize,
    emit,
    linearize,
    replace,
    shape_of,
)


def im2col(op: ConvolutionOp, limit: int | None) -> SSAValue:
    """Insert stage ops before `op` that compute its result, and return that."""
    # Your code goes here.
    raise NotImplementedError("im2col is not written yet; see im2col.md")


@dataclass(frozen=True)
class MyIm2col(ModulePass):
    """Rewrite each convolution by im2col, with at most `limit` bytes in a matrix of columns."""

    name = "my-im2col"

    limit: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [im2col(convolution, self.limit)])
