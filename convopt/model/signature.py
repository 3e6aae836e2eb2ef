"""What a function takes and gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, FunctionType, MemRefType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from convopt.analysis.calls import UNSIGNED_INPUTS, UNSIGNED_OUTPUTS, port_names
from convopt.dialects.size_attributes import TENSOR_TYPE, symbols_of
from convopt.dialects.types import dtype_of, is_memref, shape_of, without_sizes
from convopt.dialects.views import may_be_row_major
from convopt.errors import Error
from convopt.ports import Port
from convopt.sizes import Symbol, solve, substitute


def port_of(name: str, type_: Attribute, is_memref: bool = False) -> Port:
    shape = tuple(max(extent, -1) for extent in without_sizes(shape_of(type_)))
    if DYNAMIC_INDEX in shape_of(type_) and not isinstance(type_, MemRefType):
        raise Error(f"'{name}' is a {type_}, but it needs a static shape to be executed")
    return Port(name, shape, np.dtype(dtype_of(type_)), is_memref)


@dataclass(frozen=True)
class SymbolicShapes:
    """Those of a function that takes many sizes. An extent is an int or a `Size`."""

    symbols: tuple[Symbol, ...]
    inputs: tuple[tuple[Any, ...], ...]
    outputs: tuple[tuple[Any, ...], ...]

    @staticmethod
    def of(function: FuncOp) -> SymbolicShapes | None:
        if not (symbols := symbols_of(function)):
            return None
        if not isinstance(type_ := function.attributes.get(TENSOR_TYPE), FunctionType):
            type_ = function.function_type
        inputs, outputs = (tuple(map(shape_of, types)) for types in (type_.inputs, type_.outputs))
        return SymbolicShapes(symbols, inputs, outputs)

    def results_for(self, inputs: Sequence[Sequence[int]]) -> list[tuple[int, ...]] | None:
        """None if the function cannot take inputs of these shapes."""
        if (values := solve(self.symbols, self.inputs, inputs)) is None:
            return None
        return [tuple(substitute(n, values.__getitem__) for n in shape) for shape in self.outputs]


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    symbolic: SymbolicShapes | None = None
    """What the ports' open extents stand for."""

    def fixed(self, inputs: Sequence[Sequence[int]]) -> Signature | None:
        """For inputs of these shapes, if it has symbolic sizes that can take them."""
        if not self.symbolic or (outputs := self.symbolic.results_for(inputs)) is None:
            return None
        return Signature(_with_shapes(self.inputs, inputs), _with_shapes(self.outputs, outputs))

    @staticmethod
    def of(function: FuncOp) -> Signature:
        inputs, types = input_ports(function), function.function_type.outputs
        try:
            outputs = list(map(port_of, port_names(function)[1], types))
            signed = _with_signs(function, UNSIGNED_OUTPUTS, outputs)
            return Signature(inputs, signed, SymbolicShapes.of(function))
        except Error as error:
            raise Error(error.message, function) from None


def _with_shapes(ports: Sequence[Port], shapes: Sequence[Sequence[int]]) -> tuple[Port, ...]:
    return tuple(replace(port, shape=tuple(shape)) for port, shape in zip(ports, shapes))


def input_ports(function: FuncOp, types: Mapping[str, Attribute] | None = None) -> tuple[Port, ...]:
    """`types` stand in for those of some arguments."""
    try:
        for argument in filter(is_memref, function.args):
            if not may_be_row_major(argument):
                raise Error(f"an argument must be contiguous, which {argument.type} is not")
        ports = [
            port_of(name, (types or {}).get(name, argument.type), is_memref(argument))
            for name, argument in zip(port_names(function)[0], function.args)
        ]
        return _with_signs(function, UNSIGNED_INPUTS, ports)
    except Error as error:
        raise Error(error.message, function) from None


def _with_signs(function: FuncOp, key: str, ports: Sequence[Port]) -> tuple[Port, ...]:
    """`ports`, of which those that the attribute `key` names are unsigned."""
    listed = function.attributes.get(key, ArrayAttr([]))
    integers = {StringAttr(port.name) for port in ports if port.dtype.kind in "iu"}
    if not isinstance(listed, ArrayAttr) or not integers.issuperset(listed):
        known = ", ".join(sorted(map(str, integers))) or "there are none"
        raise Error(f"{key} must be a list of the names of integer arrays: {known}")
    return tuple(
        replace(port, dtype=np.dtype(f"u{port.signless}"))
        if StringAttr(port.name) in listed
        else port
        for port in ports
    )
