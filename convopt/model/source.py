"""What a model is compiled from, and MLIR as such a source.

Stored pickles name `_unpickle` by this module's path, so it must stay here.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import ArrayAttr, LocationAttr, ModuleOp, StringAttr

from convopt.analysis.calls import (
    INPUT_NAMES,
    UNSIGNED_INPUTS,
    entry_function,
    functions_of,
    written_buffers,
)
from convopt.dialects.constants import from_array, number_op
from convopt.dialects.conv.scalar import conversions
from convopt.dialects.memref import GlobalOp
from convopt.dialects.names import fresh_name, name_of, set_argument_names, walk
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.types import element_of, is_memref, signless
from convopt.dialects.weights import WeightsReader, WeightsWriter
from convopt.errors import Error
from convopt.ir.editing import emit, insert_before
from convopt.model.signature import Port, Signature

Shapes = Mapping[str, tuple[int, ...]]


class Source(ABC):
    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of the inputs that are not bound to constants."""

    @abstractmethod
    def example_port(self, name: str, shapes: Shapes) -> Port:
        """An input, with 1 for each dimension that is still symbolic."""

    @abstractmethod
    def bind(self, constants: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def module(self, shapes: Shapes) -> ModuleOp:
        """A new module, for inputs of these shapes."""

    def digest(self, shapes: Shapes) -> str | None:
        """What tells `module(shapes)` from every other module, if that is quicker to find."""
        return None

    @property
    def file_bytes(self) -> int:
        """The size of the file whose bytes it holds as they are, or 0."""
        return 0

    def unknown_shapes(self, shapes: Shapes) -> list[str]:
        """The inputs that have a symbolic dimension that `shapes` does not fix."""
        return []

    def require_input(self, name: str) -> str:
        if name not in self.names:
            raise Error(f"'{name}' is no input; the inputs are {', '.join(self.names) or 'none'}")
        return name


class MlirSource(Source):
    def __init__(self, module: ModuleOp) -> None:
        self._module = module

    def __reduce__(self) -> tuple[Any, ...]:
        text = print_ir(self._module, weights=(weights := WeightsWriter()))
        data = {key: elements.data.data for key, elements in weights.constants.items()}
        return _unpickle, (text, data, [op.location for op in walk(self._module)])

    @property
    def _ports(self) -> dict[str, Port]:
        return {port.name: port for port in Signature.of(entry_function(self._module)).inputs}

    @property
    def names(self) -> list[str]:
        return list(self._ports)

    def example_port(self, name: str, shapes: Shapes) -> Port:
        port = self._ports[self.require_input(name)]
        if (shape := shapes.get(name, port.shape)) != port.shape:
            raise Error(f"'{name}' has the fixed shape {port.shape}, so it cannot be {shape}")
        return port

    def bind(self, constants: Mapping[str, Any]) -> None:
        bind_constants(self._module, {self.require_input(n): a for n, a in constants.items()})

    def module(self, shapes: Shapes) -> ModuleOp:
        for name in shapes:
            self.example_port(name, shapes)
        return self._module.clone()


def _unpickle(text: str, data: Mapping[str, bytes], locations: Sequence[LocationAttr]) -> Source:
    module = parse_module(text, weights=WeightsReader(data=data))
    # Errors still point into the user's file, and the cache's key stays the same.
    for op, location in zip(walk(module), locations, strict=True):
        op.location = location
    return MlirSource(module)


def bind_constants(module: ModuleOp, constants: Mapping[str, Any]) -> None:
    """Replace arguments of the entry function by constants."""
    function = entry_function(module)
    block = function.body.blocks[0]
    for name, given in constants.items():
        ports = Signature.of(function).inputs
        position = [port.name for port in ports].index(name)
        port = ports[position]
        argument, array, first = block.args[position], port.accept(given), block.first_op
        assert first is not None
        array = array.view(port.signless)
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
            value = emit(first, number_op(array.item(), signless(argument.type)))
            for cast in conversions(value, argument.type):
                value = emit(first, cast)
        else:
            value = emit(first, arith.ConstantOp(elements))
        value.name_hint = argument.name_hint
        argument.replace_all_uses_with(value)
        remaining = [name_of(other) for other in block.args if other is not argument]
        block.erase_arg(argument)
        set_argument_names(function, remaining)
        if INPUT_NAMES in function.attributes:
            names = (StringAttr(other.name) for other in ports if other is not port)
            function.attributes[INPUT_NAMES] = ArrayAttr(names)
        if UNSIGNED_INPUTS in function.attributes:
            unsigned = (p.name for p in ports if p is not port and p.dtype.kind == "u")
            function.attributes[UNSIGNED_INPUTS] = ArrayAttr(map(StringAttr, unsigned))
        function.update_function_type()
