"""The linalg ops that have no body: `softmax`, `pack` and `unpack`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    var_operand_def,
)

from convopt.dialects.index import Index
from convopt.dialects.linalg.indexing import numbered_loops
from convopt.dialects.types import element_of, is_float, is_memref, shape_of
from convopt.errors import Error

_DEST = VarConstraint("DEST", base(TensorType))


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    name = "linalg.softmax"

    source = operand_def(TensorType | MemRefType)
    dest = operand_def(TensorType | MemRefType)
    result = opt_result_def(TensorType)
    dimension = prop_def(IntegerAttr.constr(i64))

    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` `ins` `(` $source `:` type($source) `)` "
        "`outs` `(` $dest `:` type($dest) `)` (`->` type($result)^)?"
    )

    def verify_(self) -> None:
        if not is_float(self.source) or element_of(self.source) != element_of(self.dest):
            raise Error(f"'{self.name}' needs floats of one type")
        if self.result_types != (() if is_memref(self.dest) else (self.dest.type,)):
            raise Error(f"'{self.name}' has a result just if its outs is a tensor, of that type")
        if not 0 <= self.dimension.value.data < len(shape_of(self.source)):
            raise Error(f"{self.source.type} has no dimension {self.dimension.value.data}")


class PackingOp(IRDLOperation):
    """Between a plain tensor and its tiles. The packed one has a last dimension for each tile's."""

    result = result_def(_DEST)
    outer_dims_perm = opt_prop_def(DenseArrayBase.constr(i64))
    inner_dims_pos = prop_def(DenseArrayBase.constr(i64))
    static_inner_tiles = prop_def(DenseArrayBase.constr(i64))

    custom_directives = (DynamicIndexList,)
    FORMAT: ClassVar[str] = (
        "(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos "
        "`inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles) "
        "`into` $dest attr-dict `:` type($source) `->` type($result)"
    )

    @property
    def plain_and_packed(self) -> tuple[SSAValue, SSAValue]:
        source, dest = self.operands[:2]
        return (source, dest) if isinstance(self, PackOp) else (dest, source)

    @property
    def outer_order(self) -> Sequence[int]:
        """The plain dimension that each of the first packed ones counts the tiles of."""
        given = self.outer_dims_perm.get_values() if self.outer_dims_perm else ()
        return given or range(len(shape_of(self.plain_and_packed[0])))

    def plain_subscripts(self, tiles: Mapping[int, int]) -> list[Index]:
        """Of the packed element d0, d1, ... `tiles` has the size for each of `inner_dims_pos`."""
        rank = len(self.outer_order)
        place = list(map(Index.of, numbered_loops(rank + len(tiles))))
        outer, inner = dict(zip(self.outer_order, place)), dict(zip(tiles, place[rank:]))
        return [outer[axis] * tiles.get(axis, 1) + inner.get(axis, 0) for axis in range(rank)]

    def packed_subscripts(self, tiles: Mapping[int, int]) -> list[Index]:
        """Of the plain element d0, d1, ..."""
        place = list(map(Index.of, numbered_loops(len(self.outer_order))))
        counts = [place[axis] // tiles.get(axis, 1) for axis in self.outer_order]
        return counts + [place[axis] % size for axis, size in tiles.items()]

    def verify_(self) -> None:
        plain, packed = self.plain_and_packed
        axes, tiled = range(len(shape_of(plain))), self.inner_dims_pos.get_values()
        if sorted(self.outer_order) != list(axes):
            raise Error(f"outer_dims_perm must order the dimensions of {plain.type}")
        if not len(set(tiled) & set(axes)) == len(tiled) == len(self.static_inner_tiles):
            raise Error(f"inner_dims_pos must name a dimension of {plain.type} for each tile size")
        if len(shape_of(packed)) != len(axes) + len(tiled):
            raise Error(f"{packed.type} must have {len(axes) + len(tiled)} dimensions")


@irdl_op_definition
class PackOp(PackingOp):
    name = "linalg.pack"

    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? "
        + PackingOp.FORMAT
    )


@irdl_op_definition
class UnpackOp(PackingOp):
    name = "linalg.unpack"

    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    inner_tiles = var_operand_def(IndexType)

    assembly_format = "$source " + PackingOp.FORMAT
