"""Giving each `?` of the entry function's tensors an int or a `Size`, as for an ONNX model."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from convopt.analysis.calls import entry_function, port_names
from convopt.dialects.size_attributes import SYMBOLS, SymbolsAttr, symbols_of
from convopt.dialects.sizes import require_modest_shape
from convopt.dialects.types import element_of, shape_of, tensor_of, without_sizes
from convopt.errors import Error
from convopt.frontend.generalizing import Shapes, generalize, guessed, with_symbols
from convopt.frontend.signless import make_signless
from convopt.ir.fixing_sizes import fix_sizes
from convopt.sizes import Size, Symbol, solve


def is_open(type_: Attribute) -> bool:
    return isinstance(type_, TensorType) and DYNAMIC_INDEX in type_.get_shape()


def open_arguments(function: FuncOp) -> dict[str, SSAValue]:
    """The tensors that have a `?`, by the names that callers know them by."""
    named = zip(port_names(function)[0], function.args)
    return {name: argument for name, argument in named if is_open(argument.type)}


def with_shape(name: str, type_: Attribute, shape: Sequence[Any]) -> TensorType:
    stated = without_sizes(shape_of(type_))
    if len(shape) != len(stated) or any(n < 0 or 0 <= s != n for s, n in zip(stated, shape)):
        raise Error(f"'{name}' is a {type_}, so it cannot have the shape {tuple(shape)}")
    require_modest_shape(shape)
    return tensor_of(element_of(type_), shape)


def fix_shapes(module: ModuleOp, shapes: Shapes) -> None:
    """Converting the ops carries the arguments' shapes through to the results."""
    function = entry_function(module)
    if not any(map(is_open, (*function.function_type.inputs, *function.function_type.outputs))):
        return
    for name in open_arguments(function).keys() - shapes.keys():
        raise Error(
            f"'{name}' is a {open_arguments(function)[name].type}; give its shape", function
        )
    if symbols_of(function):
        return fix_sizes(module, _symbol_values(function, shapes).__getitem__)
    # Most compilations need not load the linalg dialect.
    from convopt.frontend.linalg.convert import convert

    make_signless(module)
    for name, argument in open_arguments(function).items():
        argument._type = with_shape(name, argument.type, shapes[name])
    convert(module, function)


def with_nominal_shapes(module: ModuleOp, shapes: Shapes) -> ModuleOp:
    """A copy of a module that declares its symbols, in which they are near other values."""
    function = entry_function(module := module.clone())
    renewed = {
        old: Symbol(old.name, value, old.least, old.most)
        for old, value in _symbol_values(function, shapes).items()
    }
    fix_sizes(module, lambda symbol: Size.of(renewed[symbol]))
    function.attributes[SYMBOLS] = SymbolsAttr(tuple(renewed.values()))
    return module


def _symbol_values(function: FuncOp, shapes: Shapes) -> Mapping[Symbol, int]:
    arguments, symbols = open_arguments(function), symbols_of(function)
    given = {name: tuple(shapes[name]) for name in arguments}
    if (
        values := solve(symbols, list(map(shape_of, arguments.values())), [*given.values()])
    ) is None:
        stated = ", ".join(f"'{name}' is {shape_of(a)}" for name, a in arguments.items())
        notes = [f"{stated}, with {function.attributes[SYMBOLS]}"]
        raise Error(f"the function cannot take the shapes {given}", function, notes)
    return {symbol: values[symbol] for symbol in symbols}


def with_shapes(module: ModuleOp, shapes: Shapes) -> ModuleOp:
    fix_shapes(module := module.clone(), shapes)
    return module


def has_unnamed_sizes(function: FuncOp) -> bool:
    return any(DYNAMIC_INDEX in shape_of(a) for a in open_arguments(function).values())


def name_sizes(module: ModuleOp) -> None:
    """Convert the module with a symbol for each `?` of the arguments, near a guess."""
    stated = {name: shape_of(a) for name, a in open_arguments(entry_function(module)).items()}
    declared = {name: [None if n < 0 else n for n in shape] for name, shape in stated.items()}
    example = with_symbols({name: tuple(guessed(s)) for name, s in stated.items()}, declared)
    try:
        general = generalize(example, lambda shapes: with_shapes(module, shapes), may_fix=False)
    except Error as error:
        note = "`convopt import` takes the sizes, with --nominal or --shape"
        raise Error(error.message, error.location, [*error.notes, note]) from None
    module.body.detach_block(0)
    module.body.add_block(general.body.detach_block(0))
