"""What a model is compiled from, and MLIR as such a source.

Stored pickles name `_unpickle` by this module's path, so it must stay here.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.builtin import ArrayAttr, LocationAttr, MemRefType, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from convopt.analysis.calls import (
    INPUT_NAMES,
    UNSIGNED_INPUTS,
    entry_function,
    functions_of,
    written_buffers,
)
from convopt.dialects.constants import from_array, number_op
from convopt.dialects.conv.scalar import conversions
from convopt.dialects.memref import CastOp, GlobalOp
from convopt.dialects.names import fresh_name, name_of, set_argument_names, walk
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.size_attributes import symbols_of
from convopt.dialects.types import element_of, is_memref, shape_of, signless, without_sizes
from convopt.dialects.weights import WeightsReader, WeightsWriter
from convopt.errors import Error
from convopt.frontend.generalizing import generalize, with_symbols
from convopt.frontend.linalg.tensor_shapes import (
    open_arguments,
    with_nominal_shapes,
    with_shape,
    with_shapes,
)
from convopt.frontend.loops import for_back_ends
from convopt.ir.editing import emit, insert_before
from convopt.model.signature import input_ports
from convopt.ports import OpenPort, Port
from convopt.sizes import is_symbolic, nominal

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
        """A new module, for inputs of these shapes, which may have `Size`s."""

    @property
    def nominal_shapes(self) -> Shapes:
        """Those that it states itself."""
        return {}

    def general_module(self, fixed: Shapes, example: Shapes, may_fix: bool = True) -> ModuleOp:
        """For as many sizes as it can take. `example` has nominal shapes for the open inputs.

        `may_fix` lets a dimension whose value is needed keep its nominal size.
        """
        declared = {
            name: [
                None if n == -1 else n
                for n in self.open_port(name, fixed).shape or [-1] * len(shape)
            ]
            for name, shape in example.items()
        }
        return generalize(with_symbols({**fixed, **example}, declared), self.module, may_fix)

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

    @abstractmethod
    def open_port(self, name: str, shapes: Shapes) -> OpenPort:
        """One of the `unknown_shapes`, with the sizes that are known."""

    def open_axes(self, name: str, shapes: Shapes) -> list[int]:
        """The symbolic dimensions that are left in one of the `unknown_shapes`."""
        sizes = self.open_port(name, shapes).shape or ()
        return [axis for axis, size in enumerate(sizes) if isinstance(size, str) or size < 0]

    @property
    def dimensions(self) -> list[str]:
        """The names of the inputs' symbolic dimensions."""
        return []

    def with_dimensions(self, sizes: Mapping[str, int]) -> "Source":
        """With these sizes in place of some of the `dimensions`. This uses the source up."""
        self.require_dimensions(sizes)
        return self

    def require_dimensions(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.dimensions:
                raise Error(
                    f"'{name}' is no input; the inputs are {', '.join(self.names) or 'none'}, "
                    f"and their named dimensions are {', '.join(self.dimensions) or 'none'}"
                )

    def ending_at(self, outputs: Sequence[str] | None) -> "Source":
        """With these values as its results, or with its own for None."""
        if outputs is not None:
            raise Error("outputs can be chosen only for an ONNX model; edit the function's return")
        return self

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
    def names(self) -> list[str]:
        return list(_example_ports(entry_function(self._module), {}))

    def unknown_shapes(self, shapes: Shapes) -> list[str]:
        return [name for name in open_arguments(entry_function(self._module)) if name not in shapes]

    def open_port(self, name: str, shapes: Shapes) -> OpenPort:
        sizes = without_sizes(shape_of(open_arguments(entry_function(self._module))[name]))
        dtype = self.example_port(name, shapes).dtype
        return OpenPort(name, tuple(max(size, -1) for size in sizes), dtype)

    def example_port(self, name: str, shapes: Shapes) -> Port:
        port = _example_ports(entry_function(self._module), shapes)[self.require_input(name)]
        if not port.fits(shape := shapes.get(name, port.shape)):
            raise Error(f"'{name}' has the fixed shape {port.shape_text}, so it cannot be {shape}")
        return replace(port, shape=tuple(shape))

    def bind(self, constants: Mapping[str, Any]) -> None:
        bind_constants(self._module, {self.require_input(n): a for n, a in constants.items()})

    def module(self, shapes: Shapes) -> ModuleOp:
        example = {name: tuple(map(nominal, shape)) for name, shape in shapes.items()}
        for name in shapes:
            self.example_port(name, example)
        return with_shapes(self._module, shapes)

    @property
    def nominal_shapes(self) -> Shapes:
        shapes = {n: shape_of(a) for n, a in open_arguments(entry_function(self._module)).items()}
        return {n: tuple(map(nominal, shape)) for n, shape in shapes.items() if is_symbolic(*shape)}

    def general_module(self, fixed: Shapes, example: Shapes, may_fix: bool = True) -> ModuleOp:
        if symbols_of(entry_function(self._module)):
            return with_nominal_shapes(self._module, {**fixed, **example})
        return super().general_module(fixed, example, may_fix)


def _example_ports(function: FuncOp, shapes: Shapes) -> dict[str, Port]:
    types = {
        name: with_shape(name, a.type, shapes.get(name, _example_shape(a)))
        for name, a in open_arguments(function).items()
    }
    return {port.name: port for port in input_ports(function, types)}


def _example_shape(argument: SSAValue) -> list[int]:
    return [1 if extent < 0 else nominal(extent) for extent in shape_of(argument)]


def _unpickle(text: str, data: Mapping[str, bytes], locations: Sequence[LocationAttr]) -> Source:
    module = parse_module(text, weights=WeightsReader(data=data))
    # Errors still point into the user's file, and the cache's key stays the same.
    for op, location in zip(walk(module), locations, strict=True):
        op.location = location
    return MlirSource(module)


def _is_written(module: ModuleOp, position: int) -> bool:
    entry = entry_function(module := for_back_ends(module))
    return entry.args[position] in written_buffers(entry, functions_of(module))


def bind_constants(module: ModuleOp, constants: Mapping[str, Any]) -> None:
    """Replace arguments of the entry function by constants."""
    function = entry_function(module)
    block = function.body.blocks[0]
    for name, given in constants.items():
        shapes = {name: np.shape(given)} if name in open_arguments(function) else {}
        ports = list(_example_ports(function, shapes).values())
        position = [port.name for port in ports].index(name)
        port = ports[position]
        argument, array, first = block.args[position], port.accept(given), block.first_op
        assert first is not None
        array = array.view(port.signless)
        elements = from_array(array, element_of(argument))
        if is_memref(argument):
            if _is_written(module, position):
                raise Error(f"'{name}' cannot be a constant: the function writes it", function)
            taken = [getattr(op.properties.get("sym_name"), "data", "") for op in module.ops]
            insert_before(
                function, GlobalOp.of_constant(symbol := fresh_name(name, taken), elements)
            )
            type_ = MemRefType(element_of(argument), array.shape)
            value = emit(first, memref.GetGlobalOp(symbol, type_))
            if type_ != argument.type:
                value = emit(first, CastOp.create(operands=[value], result_types=[argument.type]))
        elif argument.type == element_of(argument):
            value = emit(first, number_op(array.item(), signless(argument.type)))
            for cast in conversions(value, argument.type):
                value = emit(first, cast)
        else:
            value = emit(first, arith.ConstantOp(elements))
            if value.type != argument.type:
                value = emit(
                    first, tensor.CastOp.create(operands=[value], result_types=[argument.type])
                )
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
