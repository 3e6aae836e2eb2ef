"""Giving the symbols of a function on tensors their values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, FunctionType, TensorType
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineExpr

from convopt.dialects.conv.stages import extents_attr
from convopt.dialects.names import walk
from convopt.dialects.size_attributes import SYMBOLS, SizesAttr
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.sizes import Symbol, substitute


def fix_sizes(root: Operation, value_of: Callable[[Symbol], int]) -> None:
    """Every `Size` in `root` becomes an int."""

    def in_expr(expr: AffineExpr) -> AffineExpr:
        if isinstance(expr, AffineBinaryOpExpr):
            return AffineBinaryOpExpr(expr.kind, in_expr(expr.lhs), in_expr(expr.rhs))
        is_number = isinstance(expr, AffineConstantExpr)
        return AffineConstantExpr(substitute(expr.value, value_of)) if is_number else expr

    def fixed(old: Any) -> Attribute:
        match old:
            case TensorType(encoding=SizesAttr()):
                return tensor_of(element_of(old), (substitute(n, value_of) for n in shape_of(old)))
            case SizesAttr():
                return extents_attr([substitute(extent, value_of) for extent in old.data])
            case AffineMapAttr():
                results = tuple(map(in_expr, old.data.results))
                return AffineMapAttr(replace(old.data, results=results))
            case ArrayAttr():
                return ArrayAttr(map(fixed, old.data))
            case FunctionType():
                return FunctionType.new([fixed(old.inputs), fixed(old.outputs)])
        return old

    for op in walk(root):
        op.attributes.pop(SYMBOLS, None)
        op.properties = {key: fixed(value) for key, value in op.properties.items()}
        arguments = (a for region in op.regions for block in region.blocks for a in block.args)
        for value in (*op.results, *arguments):
            value._type = fixed(value.type)
