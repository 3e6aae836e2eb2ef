"""What a function takes and gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from convopt.analysis.calls import UNSIGNED_INPUTS, UNSIGNED_OUTPUTS, port_names
from convopt.dialects.types import dtype_of, is_memref, shape_of
from convopt.dialects.views import may_be_row_major
from convopt.errors import Error
from convopt.ports import Port


def port_of(name: str, type_: Attribute, is_memref: bool = False) -> Port:
    shape = tuple(max(extent, -1) for extent in shape_of(type_))
    if -1 in shape and not isinstance(type_, MemRefType):
        raise Error(f"'{name}' is a {type_}, but it needs a static shape to be executed")
    return Port(name, shape, np.dtype(dtype_of(type_)), is_memref)


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @staticmethod
    def of(function: FuncOp) -> Signature:
        inputs, types = input_ports(function), function.function_type.outputs
        try:
            outputs = list(map(port_of, port_names(function)[1], types))
            return Signature(inputs, _with_signs(function, UNSIGNED_OUTPUTS, outputs))
        except Error as error:
            raise Error(error.message, function) from None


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
