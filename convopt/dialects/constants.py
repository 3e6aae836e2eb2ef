"""Between constant attributes and Python numbers or NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    TensorType,
)
from xdsl.ir import Attribute, SSAValue

from convopt.dialects.types import dtype_of, is_float, shape_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class PendingBytes:
    """Stands for the bytes of a constant until they are needed.

    Packed weights are then computed while the kernels compile, straight into the model's memory.
    """

    def __init__(self, size: int, compute: Callable[[NDArray[Any]], None]) -> None:
        """`compute` fills an array of `size` bytes."""
        self._size = size
        self._source: Callable[[NDArray[Any]], None] | bytes = compute

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        import numpy as np

        if not isinstance(self._source, bytes):
            self.write_to(array := np.empty(self._size, np.uint8))
            self._source = array.tobytes()
        return self._source

    def write_to(self, memory: NDArray[Any]) -> None:
        if isinstance(source := self._source, bytes):
            memory.data[:] = source
        else:
            source(memory)


def bytes_in(attribute: DenseIntOrFPElementsAttr[Any]) -> bytes:
    return bytes(attribute.data.data)


def pending_elements(
    type_: TensorType[Any], compute: Callable[[NDArray[Any]], None]
) -> DenseIntOrFPElementsAttr[Any]:
    """A constant that only `bytes_in` and `to_array` can read. `compute` fills an array."""
    shape, dtype = shape_of(type_), dtype_of(type_)
    size = prod(shape) * type_.element_type.compile_time_size
    data = PendingBytes(size, lambda memory: compute(memory.view(dtype).reshape(shape)))
    return DenseIntOrFPElementsAttr(type_, BytesAttr(cast(bytes, data)))


def settled(attribute: DenseIntOrFPElementsAttr[Any]) -> DenseIntOrFPElementsAttr[Any]:
    return DenseIntOrFPElementsAttr(attribute.type, BytesAttr(bytes_in(attribute)))


def to_array(attribute: DenseIntOrFPElementsAttr[Any]) -> NDArray[Any]:
    """A read-only view of the attribute's bytes."""
    import numpy as np

    dtype = dtype_of(attribute.type)
    flat = np.frombuffer(bytes_in(attribute), "int8" if dtype == "bool" else dtype)
    return flat.astype(dtype, copy=False).reshape(shape_of(attribute.type))


def from_array(array: NDArray[Any], element: Attribute) -> DenseIntOrFPElementsAttr[Any]:
    data = _contents(array.astype(dtype_of(element), copy=False))
    return DenseIntOrFPElementsAttr(TensorType(cast(Any, element), array.shape), BytesAttr(data))


def _contents(array: NDArray[Any]) -> bytes:
    """Weights are mostly views of whole `bytes` objects, which need no copy."""
    base = array.base
    while isinstance(base, type(array)):
        base = base.base
    is_whole = type(base) is bytes and len(base) == array.nbytes and array.flags.c_contiguous
    return cast(bytes, base) if is_whole else array.tobytes()


def packed_bits(data: bytes) -> bytes:
    """We hold an i1 in a byte. MLIR's hexadecimal text has eight in each, the lowest bit first."""
    import numpy as np

    return np.packbits(np.frombuffer(data, np.uint8), bitorder="little").tobytes()


def unpacked_bits(data: bytes, count: int) -> bytes:
    import numpy as np

    return np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little").tobytes()


def number_attr(number: float, element: Attribute) -> FloatAttr[Any] | IntegerAttr[Any]:
    if is_float(element):
        return FloatAttr(float(number), cast(Any, element))
    return IntegerAttr(int(number), cast(Any, element))


def number_op(number: float, element: Attribute) -> arith.ConstantOp:
    return arith.ConstantOp(number_attr(number, element))


def constant_number(value: SSAValue) -> float | None:
    """The number that `value` is, if an `arith.constant` defines it."""
    if isinstance(op := value.owner, arith.ConstantOp) and isinstance(
        op.value, FloatAttr | IntegerAttr
    ):
        return op.value.value.data
    return None


def constant_elements(value: SSAValue) -> DenseIntOrFPElementsAttr[Any] | None:
    """The elements of `value`, if an `arith.constant` defines it."""
    if isinstance(op := value.owner, arith.ConstantOp) and isinstance(
        op.value, DenseIntOrFPElementsAttr
    ):
        return op.value
    return None


def array_op(array: NDArray[Any], element: Attribute) -> arith.ConstantOp:
    return arith.ConstantOp(from_array(array, element))


def constant_array(value: SSAValue) -> NDArray[Any] | None:
    """A read-only array of `value`, if an `arith.constant` defines it."""
    return None if (elements := constant_elements(value)) is None else to_array(elements)


def splat_number(elements: DenseIntOrFPElementsAttr[Any]) -> float | None:
    """The number that every element is, bit for bit, if there is one."""
    data, size = bytes_in(elements), elements.get_element_type().compile_time_size
    is_splat = data and data.startswith(memoryview(data)[size:])  # Shifted, it is the same.
    return cast(float, next(elements.iter_values())) if is_splat else None
