"""Shape inference and a verifier for `course.conv`. See shapes.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("infer_shape is not written yet; see shapes.md")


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
