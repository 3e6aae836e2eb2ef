"""Fixing each `?` of the entry function's tensors, as a symbolic dimension of ONNX is fixed."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from convopt.analysis.calls import entry_function, port_names
from convopt.dialects.context import new_context
from convopt.dialects.sizes import require_modest_shape
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg import ConvertLinalgToConv


def is_open(type_: Attribute) -> bool:
    return isinstance(type_, TensorType) and DYNAMIC_INDEX in shape_of(type_)


def open_arguments(function: FuncOp) -> dict[str, SSAValue]:
    """The tensors that have a `?`, by the names that callers know them by."""
    named = zip(port_names(function)[0], function.args)
    return {name: argument for name, argument in named if is_open(argument.type)}


def with_shape(name: str, type_: Attribute, shape: Sequence[int]) -> TensorType:
    stated = shape_of(type_)
    if len(shape) != len(stated) or any(n < 0 or 0 <= s != n for s, n in zip(stated, shape)):
        raise Error(f"'{name}' is a {type_}, so it cannot have the shape {tuple(shape)}")
    require_modest_shape(shape)
    return TensorType(element_of(type_), shape)


def fix_shapes(module: ModuleOp, shapes: Mapping[str, Sequence[int]]) -> None:
    """Converting the ops carries the arguments' shapes through to the results."""
    function = entry_function(module)
    if not any(map(is_open, (*function.function_type.inputs, *function.function_type.outputs))):
        return
    for name, argument in open_arguments(function).items():
        if name not in shapes:
            raise Error(f"'{name}' is a {argument.type}; give its shape", function)
        argument._type = with_shape(name, argument.type, shapes[name])
    ConvertLinalgToConv().apply(new_context(), module)
    function.update_function_type()
