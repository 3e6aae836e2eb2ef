"""The `tensor` dialect, with what xDSL lacks: two ops, and static results of dynamic pads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import DynamicIndexList, get_dynamic_index_list
from xdsl.ir import Dialect, Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure, SingleBlockImplicitTerminator

from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error


def listed(static: DenseArrayBase[Any], dynamic: Sequence[SSAValue]) -> list[int | SSAValue]:
    """A list such as `[0, %n, 4]`, which an op stores as its numbers and its values."""
    return get_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX)


def sizes_of(op: Operation) -> list[int | SSAValue]:
    """Of the result of an op such as `tensor.empty`, whose last operands stand for each `?`."""
    shape = shape_of(op.results[0])
    if (count := shape.count(DYNAMIC_INDEX)) > len(op.operands):
        raise Error(f"it needs a size for each ? of {op.results[0].type}")
    return get_dynamic_index_list(shape, op.operands[len(op.operands) - count :], DYNAMIC_INDEX)


@dataclass(frozen=True)
class Slice:
    """The part of a tensor that an op extracts or inserts."""

    offsets: Sequence[int | SSAValue]
    sizes: Sequence[int | SSAValue]
    strides: Sequence[int | SSAValue]

    @staticmethod
    def of(op: Any) -> "Slice":
        names = ("offsets", "sizes", "strides")
        return Slice(*(listed(getattr(op, f"static_{name}"), getattr(op, name)) for name in names))

    def kept_axes(self, part: SSAValue) -> list[int]:
        """The axes that the type of the slice has. It may leave out any of size 1."""
        wanted, kept = shape_of(part), list[int]()
        for axis, size in enumerate(self.sizes):
            spare = len(self.sizes) - axis - (len(wanted) - len(kept))
            if size != 1 or not spare or wanted[len(kept) : len(kept) + 1] == (1,):
                kept.append(axis)
        if len(kept) != len(wanted):
            raise Error(f"{part.type} does not have the sizes of the slice")
        return kept


class ReshapeOp(tensor.ReshapeOp):
    def verify_(self) -> None:
        """xDSL counts the elements even where there is a `?`."""
        old, new = shape_of(self.source), shape_of(self.result)
        if DYNAMIC_INDEX not in (*old, *new):
            return super().verify_()
        if element_of(self.source) != element_of(self.result):
            raise Error(f"{self.source.type} and {self.result.type} differ in their elements")
        if shape_of(self.shape) != (len(new),):
            raise Error(f"{self.shape.type} cannot hold the shape of {self.result.type}")


class PadOp(tensor.PadOp):
    def verify_(self) -> None:
        rank = len(shape_of(self.source))
        if {len(self.static_low), len(self.static_high), len(shape_of(self.result))} != {rank}:
            raise Error(f"the pads and the result need the {rank} dimensions of {self.source.type}")
        _verify_generator(self)


@irdl_op_definition
class GenerateOp(IRDLOperation):
    name = "tensor.generate"

    sizes = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(Pure(), SingleBlockImplicitTerminator(tensor.YieldOp))
    assembly_format = "$sizes $body attr-dict `:` type($result)"

    def verify_(self) -> None:
        _verify_generator(self)


def _verify_generator(op: Any) -> None:
    block, element = op.regions[0].block, op.result.type.element_type
    if block.arg_types != (IndexType(),) * len(shape_of(op.result)):
        raise Error(f"the body must take an index for each dimension of {op.result.type}")
    if block.last_op.operand_types != (element,):
        raise Error(f"the body must yield one {element}")


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """An `insert_slice` at the end of an `scf.forall`, into one of its shared outputs."""

    name = "tensor.parallel_insert_slice"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    custom_directives = (DynamicIndexList,)
    assembly_format = tensor.InsertSliceOp.assembly_format


_OWN = (PadOp, ReshapeOp, GenerateOp, ParallelInsertSliceOp)
_BY_NAME = {op.name: op for op in (*tensor.Tensor.operations, *_OWN)}
Tensor = Dialect("tensor", list(_BY_NAME.values()), list(tensor.Tensor.attributes))
