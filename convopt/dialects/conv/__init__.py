"""The `conv` dialect: convolutions on tensors, and the stages that they are rewritten into."""

from xdsl.ir import Dialect

from convopt.dialects.conv.concat import ConcatOp
from convopt.dialects.conv.convolution import ConvolutionOp
from convopt.dialects.conv.scalar import YieldOp
from convopt.dialects.conv.stages import (
    ContractOp,
    ElementwiseOp,
    ReduceOp,
    StageOp,
    TransformOp,
    WindowOp,
)

__all__ = [
    "ConcatOp",
    "ContractOp",
    "Conv",
    "ConvolutionOp",
    "ElementwiseOp",
    "ReduceOp",
    "StageOp",
    "TransformOp",
    "WindowOp",
    "YieldOp",
]

Conv = Dialect(
    "conv",
    [ConvolutionOp, WindowOp, TransformOp, ContractOp, ReduceOp, ElementwiseOp, ConcatOp, YieldOp],
)
