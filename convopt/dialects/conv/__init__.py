"""The `conv` dialect: convolutions on tensors, and the stages that they are rewritten into."""

from xdsl.ir import Dialect

from convopt.dialects.conv.concat import ConcatOp
from convopt.dialects.conv.convolution import ConvolutionOp
from convopt.dialects.conv.dot import DotOp
from convopt.dialects.conv.elementwise import ElementwiseOp
from convopt.dialects.conv.gather import GatherOp
from convopt.dialects.conv.gradients import (
    ActivationGradientOp,
    BiasGradientOp,
    FilterGradientOp,
    InputGradientOp,
)
from convopt.dialects.conv.iota import IotaOp
from convopt.dialects.conv.kernel import PLAN_ATTRS, KernelOp
from convopt.dialects.conv.recurrence import RecurrenceOp
from convopt.dialects.conv.reductions import ContractOp, ReduceOp
from convopt.dialects.conv.scalar import YieldOp
from convopt.dialects.conv.stages import StageOp
from convopt.dialects.conv.transform import TransformOp
from convopt.dialects.conv.window import WindowOp
from convopt.dialects.size_attributes import SizesAttr, SymbolsAttr

__all__ = [
    "ActivationGradientOp",
    "BiasGradientOp",
    "ConcatOp",
    "ContractOp",
    "Conv",
    "ConvolutionOp",
    "DotOp",
    "ElementwiseOp",
    "FilterGradientOp",
    "GatherOp",
    "InputGradientOp",
    "IotaOp",
    "RecurrenceOp",
    "KernelOp",
    "ReduceOp",
    "StageOp",
    "TransformOp",
    "WindowOp",
    "YieldOp",
]

Conv = Dialect(
    "conv",
    [
        ConvolutionOp,
        InputGradientOp,
        FilterGradientOp,
        BiasGradientOp,
        ActivationGradientOp,
        WindowOp,
        GatherOp,
        TransformOp,
        ContractOp,
        ReduceOp,
        ElementwiseOp,
        IotaOp,
        RecurrenceOp,
        ConcatOp,
        KernelOp,
        DotOp,
        YieldOp,
    ],
    [*PLAN_ATTRS.values(), SizesAttr, SymbolsAttr],
)
