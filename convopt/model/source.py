"""From whatever the user has to a module of their own to compile."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import entry_function, functions_of, written_buffers
from convopt.dialects.constants import from_array, number_op
from convopt.dialects.context import adopt, new_context
from convopt.dialects.memref import GlobalOp
from convopt.dialects.names import fresh_name, name_of, set_argument_names, settle_names
from convopt.dialects.parser import parse_module, read_source
from convopt.dialects.types import element_of, is_memref
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.model.signature import Port, Signature
from convopt.passes.loops.editing import emit, insert_before


def load_module(source: Any) -> ModuleOp:
    if isinstance(source, ModuleOp):
        adopt(module := source.clone(), new_context())
        verify(module)
        for function in functions_of(module).values():
            settle_names(function)
        return module
    # MLIR text has a function, and so a brace; a path that exists wins all the same.
    if isinstance(source, str) and "{" in source and not os.path.isfile(source):
        return parse_module(source.removeprefix("\ufeff"))
    if not isinstance(source, str | os.PathLike):
        raise Error(f"cannot compile a {type(source).__name__}; give a path, MLIR text or a module")
    return parse_module(read_source(path := os.fsdecode(source)), path)


def _port(function: FuncOp, name: str, what: str) -> tuple[int, Port]:
    ports = Signature.of(function).inputs
    names = [port.name for port in ports]
    if name not in names:
        raise Error(f"{what} names '{name}', but the inputs are {', '.join(names) or 'none'}")
    return names.index(name), ports[names.index(name)]


def check_shapes(module: ModuleOp, shapes: Mapping[str, Sequence[int]]) -> None:
    for name, shape in shapes.items():
        _, port = _port(entry_function(module), name, "`shapes`")
        if tuple(shape) != port.shape:
            raise Error(
                f"'{name}' has the fixed shape {port.shape}, so it cannot be {tuple(shape)}"
            )


def bind_constants(module: ModuleOp, constants: Mapping[str, Any]) -> None:
    """Replace arguments of the entry function by constants."""
    function = entry_function(module)
    block = function.body.blocks[0]
    for name, given in constants.items():
        position, port = _port(function, name, "`constants`")
        argument, array, first = block.args[position], port.accept(given), block.first_op
        assert first is not None
        elements = from_array(array, element_of(argument))
        if is_memref(argument):
            if argument in written_buffers(function, functions_of(module)):
                raise Error(f"'{name}' cannot be a constant: the function writes it", function)
            taken = [getattr(op.properties.get("sym_name"), "data", "") for op in module.ops]
            insert_before(
                function, GlobalOp.of_constant(symbol := fresh_name(name, taken), elements)
            )
            value = emit(first, memref.GetGlobalOp(symbol, argument.type))
        elif argument.type == element_of(argument):
            value = emit(first, number_op(array.item(), argument.type))
        else:
            value = emit(first, arith.ConstantOp(elements))
        value.name_hint = argument.name_hint
        argument.replace_all_uses_with(value)
        remaining = [name_of(other) for other in block.args if other is not argument]
        block.erase_arg(argument)
        set_argument_names(function, remaining)
        function.update_function_type()
