"""Shape inference and a verifier for `course.conv`. See shapes.md."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import DYNAMIC_INDEX, I64, DenseArrayBase, ModuleOp, TensorType, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt.ir import Error, shape_of


def integers(op: Operation, name: str) -> tuple[int, ...]:
    """The values of an attribute such as `strides = array<i64: 2, 2>`."""
    return cast(DenseArrayBase[I64], op.attributes[name]).get_values()


def infer_shape(op: Operation) -> tuple[int, ...]:
    """The shape of the result. Raises an `Error` if the op makes no sense."""
    batch, *sizes, channels = shape_of(op.operands[0])
    *kernel, filter_channels, filters = shape_of(op.operands[1])
    if channels != filter_channels:
        raise Error(f"the image has {channels} channels, but the filter has {filter_channels}", op)
    for name, least in (("strides", 1), ("dilations", 1), ("pads", 0)):
        if min(integers(op, name)) < least:
            raise Error(f"{name} must be at least {least}", op)
    strides, dilations, pads = (integers(op, name) for name in ("strides", "dilations", "pads"))
    outputs: list[int] = []
    for axis in range(2):
        padded = pads[axis] + sizes[axis] + pads[axis + 2]
        span = (kernel[axis] - 1) * dilations[axis] + 1
        if span > padded:
            raise Error(f"the filter spans {span} cells, but the padded image has {padded}", op)
        outputs.append((padded - span) // strides[axis] + 1)
    shape = (batch, *outputs, filters)
    for declared, inferred in zip(shape_of(op.results[0]), shape):
        if declared not in (DYNAMIC_INDEX, inferred):
            raise Error(f"the result has an extent of {declared}, which should be {inferred}", op)
    return shape


@dataclass(frozen=True)
class MyShapes(ModulePass):
    """Give each `course.conv` its static result type."""

    name = "my-shapes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in (inner for inner in op.ops if isinstance(inner, FuncOp)):
            *convolutions, _ = function.body.ops
            # In program order, so that each op's operands have their shapes already.
            for convolution in convolutions:
                inferred = TensorType(f32, infer_shape(convolution))
                Rewriter.replace_value_with_new_type(convolution.results[0], inferred)
            function.update_function_type()
