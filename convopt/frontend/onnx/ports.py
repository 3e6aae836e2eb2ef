"""The inputs of a model, and how their symbolic dimensions get values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import index
from typing import Any

import numpy as np
import onnx

from convopt.dimensions import sizes_of_symbols
from convopt.errors import Error
from convopt.frontend.onnx.files import Array, initializers_of, numpy_type
from convopt.frontend.onnx.refusals import blaming, require_text
from convopt.sizes import is_symbolic


@dataclass(frozen=True)
class OnnxInput:
    name: str
    shape: tuple[int | str | None, ...] | None
    """A dimension that is a name or None is symbolic. None for the whole is an unknown rank."""
    dtype: np.dtype[Any]
    """`object` for strings, and for a sequence or anything else that is not a tensor."""


def input_ports(model: onnx.ModelProto) -> list[OnnxInput]:
    """The inputs in order. One that has an initializer is a constant, and is left out."""
    initialized = initializers_of(model.graph)
    ports = [_port(value) for value in model.graph.input if value.name not in initialized]
    if len({port.name for port in ports}) < len(ports):
        raise Error("two inputs of the model have the same name")
    return ports


def _port(value: onnx.ValueInfoProto) -> OnnxInput:
    with blaming(f"the input '{value.name}'"):
        if not (kind := value.type.WhichOneof("value")):
            raise Error("it has no type")
        if kind != "tensor_type":
            return OnnxInput(require_text(value.name), (), np.dtype(object))
        tensor = value.type.tensor_type
        shape = tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None
        return OnnxInput(require_text(value.name), shape, numpy_type(tensor.elem_type))


def _dimension(dimension: onnx.TensorShapeProto.Dimension) -> int | str | None:
    # Some exporters write -1, "?" or "None" for every unknown size, and mean no equality.
    if dimension.HasField("dim_value"):
        return dimension.dim_value if dimension.dim_value >= 0 else None
    return None if (name := dimension.dim_param) in ("", "?", "None") else require_text(name)


def bound_arrays(model: onnx.ModelProto, constants: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays of `constants`, checked against the inputs and initializers that they replace."""
    ports = {port.name: port for port in input_ports(model)}
    initializers = initializers_of(model.graph)
    arrays: dict[str, Array] = {}
    for name, given in constants.items():
        if name not in ports and name not in initializers:
            raise _unknown("constants", name, list(ports))
        with blaming(f"the constant '{name}'"):
            port = ports.get(name) or _initializer_port(name, initializers[name])
            array = np.asarray(given)
            # Python's numbers have no width of their own.
            is_plain = not isinstance(given, np.ndarray | np.generic)
            if not np.can_cast(array.dtype, port.dtype, "same_kind" if is_plain else "equiv"):
                raise Error(f"it must hold {port.dtype}, not {array.dtype}")
            arrays[name] = np.asarray(given, port.dtype)
        _require_fit(port, array.shape)
    return arrays


def _initializer_port(name: str, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> OnnxInput:
    values = tensor.values if isinstance(tensor, onnx.SparseTensorProto) else tensor
    return OnnxInput(name, tuple(tensor.dims), numpy_type(values.data_type))


def static_shapes(
    ports: Sequence[OnnxInput], shapes: Mapping[str, Sequence[int]], bound: Mapping[str, Array]
) -> dict[str, tuple[int, ...]]:
    """The shape of each input. A symbol that one input fixes stands in those that are not given."""
    by_name = {port.name: port for port in ports}
    known = {name: array.shape for name, array in bound.items() if name in by_name}
    for name, given in shapes.items():
        if name not in by_name:
            raise _unknown("shapes", name, list(by_name))
        shape = _sizes(name, given)
        if known.setdefault(name, shape) != shape:
            raise Error(f"'{name}' is a constant of shape {known[name]}, so it cannot be {shape}")
    for name, shape in known.items():
        _require_fit(by_name[name], shape)
    symbols = sizes_of_symbols((by_name[name].shape, shape) for name, shape in known.items())
    return {p.name: known[p.name] if p.name in known else _resolve(p, symbols) for p in ports}


def _sizes(name: str, given: Sequence[int]) -> tuple[int, ...]:
    with suppress(TypeError):
        shape = tuple(size if is_symbolic(size) else index(size) for size in given)
        if all(size >= 0 for size in shape):
            return shape
    raise Error(f"the shape of '{name}' must be a list of sizes, which cannot be negative: {given}")


def _require_fit(port: OnnxInput, shape: tuple[int, ...]) -> None:
    if port.shape is None:
        return
    fixed = [(old, new) for old, new in zip(port.shape, shape) if isinstance(old, int)]
    if len(shape) != len(port.shape) or any(old != new for old, new in fixed):
        raise Error(f"'{port.name}' has the shape {_format(port.shape)}, so it cannot be {shape}")


def _resolve(port: OnnxInput, symbols: Mapping[str, int]) -> tuple[int, ...]:
    if port.shape is None:
        found, example = "no shape in the model", "(1, 3, 224, 224)"
    else:
        sizes = [symbols.get(size) if isinstance(size, str) else size for size in port.shape]
        if None not in sizes:
            return tuple(size or 0 for size in sizes)
        found = f"the symbolic shape {_format(port.shape)}"
        example = str(tuple(1 if size is None else size for size in sizes))
    raise Error(
        f"'{port.name}' has {found}; give its sizes, as in shapes={{{port.name!r}: {example}}}"
    )


def _format(shape: Sequence[int | str | None]) -> str:
    return f"({', '.join('?' if size is None else str(size) for size in shape)})"


def _unknown(what: str, name: str, inputs: Sequence[str]) -> Error:
    return Error(f"`{what}` names '{name}', but the inputs are {', '.join(inputs) or 'none'}")
