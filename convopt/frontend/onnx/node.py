"""A node as its converter sees it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import onnx

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array, read_tensor
from convopt.frontend.onnx.tensors import Tensor
from convopt.sizes import SizeError, symbols_in


def node_name(node: onnx.NodeProto) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


class Node:
    """Keeps track of the attributes that were asked for, so that none is ignored in silence."""

    def __init__(self, proto: onnx.NodeProto, opset: int, inputs: Sequence[Tensor | None]) -> None:
        self.proto, self.opset, self.inputs = proto, opset, list(inputs)
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self.unread = set(self._attributes)

    def __getitem__(self, position: int) -> Tensor:
        if (tensor := self.optional(position)) is None:
            raise Error(f"its input {position} is missing")
        return tensor

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def present(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def known(self, position: int) -> Array | None:
        """An input that must be constant if it is there."""
        if (tensor := self.optional(position)) is not None and tensor.array is None:
            if tensor.sizes is not None:
                message = f"its input '{self.proto.input[position]}' depends on the sizes"
                raise SizeError(message, symbols_in(*tensor.sizes.flat))
            raise Error(
                f"its input '{self.proto.input[position]}' must be known at compile time",
                notes=["an input of the model can be bound to an array with `constants`"],
            )
        return None if tensor is None else tensor.array

    def attribute(self, name: str, default: Any = None) -> Any:
        if name not in self._attributes:
            return default
        self.unread.discard(name)
        value = onnx.helper.get_attribute_value(self._attributes[name])
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return read_tensor(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def set_default(self, name: str, value: Any) -> None:
        """For an op whose default differs from that of the op whose converter it borrows."""
        self._attributes.setdefault(name, onnx.helper.make_attribute(name, value))

    def choice(self, name: str, supported: Collection[Any]) -> Any:
        """An attribute with a few supported values, of which the first is the default."""
        if (value := self.attribute(name, next(iter(supported)))) not in supported:
            raise Error(f"{name} = {value} is not supported, only {', '.join(map(str, supported))}")
        return value

    def integers(self, name: str, position: int) -> list[int] | None:
        """A list that is an attribute in old opsets, and an input in new ones.

        It may have symbolic sizes.
        """
        if (tensor := self.optional(position)) is None:
            return self.attribute(name)
        array = np.asarray(self.known(position) if tensor.sizes is None else tensor.sizes)
        if tensor.dtype.kind not in "iu" or array.ndim > 1:
            raise Error(f"{name} must be a list of integers, not {tensor.dtype} of {array.shape}")
        return array.ravel().tolist()

    def without_effect(self, *names: str) -> None:
        """Accept attributes that cannot change the result in the modes that are supported."""
        self.unread.difference_update(names)

    def require_all_read(self) -> None:
        if self.unread:
            raise Error(f"the attribute {min(self.unread)} is not supported")

    def require_floats(self) -> None:
        """For an op whose inputs are all of one float type."""
        dtypes = list(dict.fromkeys(tensor.dtype for tensor in self.present))
        if len(dtypes) > 1 or dtypes[0].kind != "f":
            raise Error(f"it is supported on one float type, not {' and '.join(map(str, dtypes))}")


Converter = Callable[[Node, Builder], Tensor | Sequence[Tensor]]
