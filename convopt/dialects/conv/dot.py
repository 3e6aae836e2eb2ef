"""`conv.dot`: the small sum of integer products that CPUs have as one instruction."""

from typing import Self

from xdsl.dialects.builtin import UnitAttr, VectorType, i8, i16, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from convopt.dialects.types import element_bytes, element_of, lanes_of, shape_of
from convopt.errors import Error

GROUP_BYTES = 4


@irdl_op_definition
class DotOp(IRDLOperation):
    """In scheduled loops, a CPU's integer dot product.

    It adds the products of a group of four `i8` or two `i16` to each `i32` of the total:

        for lane: for q in 0..group:
            total[lane] += extend(lhs[group * lane + q]) * extend(rhs[group * lane + q])

    So nothing saturates. A factor that holds a single group is shared by all lanes. The `tensorize`
    pass makes this op. It becomes `vpdpbusd`, `vpdpwssd`, `vpmaddwd`, `sdot` or `udot` where the
    CPU has one that fits, and narrower products elsewhere.

    ```mlir
    func.func @dot(%a: vector<4xi8>, %b: vector<32xi8>, %acc: vector<8xi32>) -> vector<8xi32> {
      %new = conv.dot %a unsigned, %b, %acc
          : vector<4xi8>, vector<32xi8>, vector<8xi32> -> vector<8xi32>
      return %new : vector<8xi32>
    }
    ```
    """

    name = "conv.dot"

    lhs = operand_def(VectorType)
    rhs = operand_def(VectorType)
    total = operand_def()
    result = result_def()
    lhs_unsigned = opt_prop_def(UnitAttr)
    rhs_unsigned = opt_prop_def(UnitAttr)

    traits = traits_def(Pure())
    assembly_format = (
        "$lhs (`unsigned` $lhs_unsigned^)? `,` $rhs (`unsigned` $rhs_unsigned^)? `,` $total "
        "attr-dict `:` type($lhs) `,` type($rhs) `,` type($total) `->` type($result)"
    )

    @classmethod
    def get(
        cls, lhs: SSAValue, rhs: SSAValue, total: SSAValue, unsigned: tuple[bool, bool]
    ) -> Self:
        marked = {name: UnitAttr() for name, is_set in zip(_MARKS, unsigned) if is_set}
        return cls.create(operands=[lhs, rhs, total], result_types=[total.type], properties=marked)

    @property
    def unsigned(self) -> tuple[bool, bool]:
        return self.lhs_unsigned is not None, self.rhs_unsigned is not None

    @property
    def group(self) -> int:
        return GROUP_BYTES // element_bytes(self.lhs)

    def verify_(self) -> None:
        if element_of(self.total) != i32 or self.result.type != self.total.type:
            raise Error("the total and the result must be i32, or equal vectors of i32")
        if {element_of(self.lhs), element_of(self.rhs)} not in ({i8}, {i16}):
            raise Error("the factors must both be vectors of i8, or both of i16")
        lengths = dict.fromkeys([self.group, self.group * lanes_of(self.total)])
        for factor in (self.lhs, self.rhs):
            if shape_of(factor) not in [(length,) for length in lengths]:
                wanted = " or ".join(map(str, lengths))
                raise Error(f"a factor needs {wanted} elements, which {factor.type} has not")


_MARKS = "lhs_unsigned", "rhs_unsigned"
