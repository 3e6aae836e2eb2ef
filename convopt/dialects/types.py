"""Questions about the types of values."""

from collections.abc import Iterable
from functools import lru_cache
from math import prod
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    Float16Type,
    Float32Type,
    Float64Type,
    IndexType,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    VectorType,
)
from xdsl.ir import Attribute, SSAValue

from convopt.dialects.size_attributes import SizesAttr
from convopt.errors import Error
from convopt.sizes import is_symbolic, nominal

# Types are compared exactly, because `isinstance` is slow on xDSL's classes.
_SHAPED = (MemRefType, TensorType, VectorType)
_FLOAT_DTYPES: dict[type, str] = {
    Float16Type: "float16",
    Float32Type: "float32",
    Float64Type: "float64",
}
_INTEGER_DTYPES = {1: "bool", 8: "int8", 16: "int16", 32: "int32", 64: "int64"}


def _type_of(subject: SSAValue | Attribute) -> Any:
    return getattr(subject, "_type", subject)


def shape_of(subject: SSAValue | Attribute) -> tuple[int, ...]:
    """The shape of a tensor, memref or vector; `()` for a scalar. A tensor's may have `Size`s."""
    if type(type_ := _type_of(subject)) not in _SHAPED:
        return ()
    shape = tuple([extent.data for extent in type_.shape.data])
    if DYNAMIC_INDEX in shape and type(getattr(type_, "encoding", None)) is SizesAttr:
        if shape.count(DYNAMIC_INDEX) != len(type_.encoding.data):
            raise Error(f"{type_} needs one size for each ?")
        sizes = iter(type_.encoding.data)
        return tuple([next(sizes) if extent == DYNAMIC_INDEX else extent for extent in shape])
    return shape


def nominal_shape_of(subject: SSAValue | Attribute) -> tuple[int, ...]:
    """For estimates of speed."""
    return tuple(map(nominal, shape_of(subject)))


def without_sizes(shape: Iterable[int]) -> list[int]:
    """With a `?` for each `Size`."""
    return [DYNAMIC_INDEX if is_symbolic(extent) else extent for extent in shape]


def tensor_of(element: Attribute, shape: Iterable[int]) -> TensorType[Any]:
    if not (sizes := tuple(filter(is_symbolic, shape := list(shape)))):
        return TensorType(element, shape)
    return TensorType(element, without_sizes(shape), SizesAttr(sizes))


def element_of(subject: SSAValue | Attribute) -> Attribute:
    """The element type of a tensor, memref or vector; a scalar's own type."""
    type_ = _type_of(subject)
    return type_.element_type if type(type_) in _SHAPED else type_


@lru_cache(maxsize=256)  # xDSL verifies each new type, which takes longer than building an op.
def vector_of(element: Attribute, lanes: int) -> VectorType[Any]:
    return VectorType(element, [lanes])


def is_memref(value: SSAValue) -> bool:
    return type(value._type) is MemRefType


def is_vector(value: SSAValue) -> bool:
    return type(value._type) is VectorType


def is_float(subject: SSAValue | Attribute) -> bool:
    return isinstance(element_of(subject), AnyFloat)


def has_signedness(subject: SSAValue | Attribute) -> bool:
    """Whether the elements are like `ui8` or `si8`, and not signless like `i8`."""
    element = element_of(subject)
    return type(element) is IntegerType and element.signedness.data is not Signedness.SIGNLESS


def is_unsigned(subject: SSAValue | Attribute) -> bool:
    element = element_of(subject)
    return type(element) is IntegerType and element.signedness.data is Signedness.UNSIGNED


def signless(element: Attribute) -> Attribute:
    """The type in which `arith` holds the same bits."""
    return IntegerType(element.width.data) if type(element) is IntegerType else element


def lanes_of(value: SSAValue) -> int:
    return shape[-1] if is_vector(value) and (shape := shape_of(value)) else 1


def dtype_of(subject: SSAValue | Attribute) -> str:
    """The name of the NumPy dtype that holds the elements."""
    element = element_of(subject)
    if type(element) is IndexType:
        return "int64"
    if type(element) is IntegerType and element.width.data in _INTEGER_DTYPES:
        dtype = _INTEGER_DTYPES[element.width.data]
        return f"u{dtype}" if is_unsigned(element) and dtype != "bool" else dtype
    if type(element) not in _FLOAT_DTYPES:
        raise Error(
            f"{element} is not a supported element type; "
            "the types are f16, f32, f64, i1, i8, i16, i32, i64 and index, "
            "and the integers with ui or si for i"
        )
    return _FLOAT_DTYPES[type(element)]


def element_bytes(subject: SSAValue | Attribute) -> int:
    dtype = dtype_of(subject)
    return 1 if dtype == "bool" else int(dtype.lstrip("floatuin")) // 8


def element_bits(subject: SSAValue | Attribute) -> int:
    return 1 if dtype_of(subject) == "bool" else 8 * element_bytes(subject)


def bytes_of(subject: SSAValue | Attribute) -> int:
    """Of all elements together, whatever gaps a layout leaves between them."""
    return prod(shape_of(subject)) * element_bytes(subject)


def row_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        strides[axis] = strides[axis + 1] * shape[axis + 1]
    return tuple(strides)
