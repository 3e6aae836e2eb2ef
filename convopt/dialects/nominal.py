"""How the function of a kernel takes symbolic sizes.

    func.func @relu(%x: memref<?x8xf32>, %size: index, %out: memref<?x8xf32>)
        attributes {conv.nominal = [array<i64: 56, 8>, array<i64: 56>, array<i64: 56, 8>]}

The attribute has the likely shape of each memref, and the likely value of each index. Such an index
is a *size*: it is at least 1, and a subscript may be multiplied or divided by it. A `memref.alloc`
between kernels has the same attribute, with its one likely shape. So does a size that a step has
computed from others, which is an `affine.max` with 1.
"""

from collections.abc import Iterable
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IndexType, i64
from xdsl.ir import Attribute, BlockArgument, OpResult
from xdsl.ir.affine import AffineConstantExpr

from convopt.sizes import nominal

NOMINAL = "conv.nominal"


def stated_nominal(value: Any) -> tuple[int, ...]:
    """What the attribute says of an argument, an allocation or a size; otherwise nothing."""
    if type(value) is OpResult and NOMINAL in (op := value.op).attributes:
        is_stated = op.name == "memref.alloc" or _is_at_least_one(op)
        return _numbers(op.attributes[NOMINAL]) if is_stated else ()
    if type(value) is not BlockArgument or not (function := value.block.parent_op()):
        return ()
    listed = function.attributes.get(NOMINAL) if function.name == "func.func" else None
    if type(listed) is not ArrayAttr or value.index >= len(listed):
        return ()
    return _numbers(listed.data[value.index])


def _is_at_least_one(op: Any) -> bool:
    return op.name == "affine.max" and AffineConstantExpr(1) in op.properties["map"].data.results


def nominal_attr(sizes: Iterable[int]) -> Attribute:
    return DenseArrayBase.from_list(i64, list(map(nominal, sizes)))


def _numbers(array: Any) -> tuple[int, ...]:
    return (
        tuple(map(int, array.get_values()))
        if getattr(array, "name", "") == DenseArrayBase.name
        else ()
    )


def is_size(value: Any) -> bool:
    return bool(stated_nominal(value)) and type(value.type) is IndexType
