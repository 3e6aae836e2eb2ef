"""Executes IR of any level with NumPy, and checks every access to memory.

`tensors` evaluates the `conv` ops. `translation` turns the other ops into closures, and `loops`
makes them fast by running independent iterations as the axes of arrays.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.dialects.layouts import Layout
from convopt.dialects.names import name_of
from convopt.dialects.size_attributes import TENSOR_TYPE, symbols_of
from convopt.dialects.types import is_memref, shape_of
from convopt.dialects.views import is_static, may_be_row_major
from convopt.errors import Error
from convopt.ir.fixing_sizes import fix_sizes
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.machine import Machine
from convopt.runtime.interpreter.memory import Buffer, View
from convopt.runtime.interpreter.memrefs import contents
from convopt.runtime.interpreter.scalars import storage_type
from convopt.runtime.interpreter.tensors import evaluate
from convopt.runtime.interpreter.translation import Function
from convopt.sizes import solve

__all__ = ["evaluate", "interpret"]


def interpret(
    module: ModuleOp, function: FuncOp, arguments: Sequence[NDArray[Any]]
) -> list[NDArray[Any]]:
    """Run `function`. Memref arguments are updated in place, and the results are new arrays."""
    if (symbols := symbols_of(function)) and TENSOR_TYPE not in function.attributes:
        declared = [shape_of(argument) for argument in function.args]
        if (values := solve(symbols, declared, [array.shape for array in arguments])) is None:
            raise Error("the arguments do not have shapes that the function takes", function)
        fix_sizes(function := function.clone(), values.__getitem__)
    block = function.body.blocks[0]
    values = [_passed(function, *pair) for pair in zip(block.args, arguments, strict=True)]
    with np.errstate(all="ignore"):
        translated = Function(Machine(module), function)
        returned = translated(values)
    *_, terminator = block.ops
    return [
        _copied(translated.frame, terminator, *pair) for pair in zip(terminator.operands, returned)
    ]


def _passed(function: FuncOp, parameter: SSAValue, array: NDArray[Any]) -> Any:
    if not is_memref(parameter):
        return array[()]
    if not may_be_row_major(parameter):
        raise Error(f"an argument must be row-major, not {parameter.type}", function)
    layout = None if is_static(parameter) else Layout.row_major(array.shape)
    return View(Buffer(f"%{name_of(parameter)}", array.reshape(-1), array.shape), 0, layout)


def _copied(frame: Frame, terminator: Operation, result: SSAValue, value: Any) -> NDArray[Any]:
    if is_memref(result):
        return contents(frame, terminator, result, value)
    copy = np.empty(shape_of(result), storage_type(result))
    copy[...] = value
    return copy
