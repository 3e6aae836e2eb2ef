"""Putting a layer's integer sums right, in front of its epilogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, Region, SSAValue

from convopt.dialects.constants import constant_elements, from_array, number_op, to_array
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.ir.editing import emit


@dataclass
class Epilogue:
    code: Region
    extras: list[Read]

    def add_bias(self, bias: Any) -> arith.ConstantOp:
        """One number for each filter. Returns the constant that the epilogue now reads."""
        block, position = self.code.block, self._bias_position()
        if position is None:
            position, addend = len(self.extras), block.insert_arg(i32, len(block.args))
            self._precede([(arith.AddiOp, addend)])
        elif (elements := constant_elements(self.extras[position].tensor)) is not None:
            bias = bias + to_array(elements)
        constant = arith.ConstantOp(from_array(bias, i32))
        self.extras[position : position + 1] = [Read(constant.result, [Index.of("c")])]
        return constant

    def divide_exactly(self, divisor: int) -> None:
        """The sums are multiples of `divisor`, modulo 2^32. Its odd part has an inverse there."""
        twos = trailing_zeros(divisor)
        inverse = pow(divisor >> twos, -1, 1 << 32)
        steps = [(arith.MuliOp, inverse, 1), (arith.ShRSIOp, twos, 0)]
        self._precede([(kind, number) for kind, number, neutral in steps if number != neutral])

    def _bias_position(self) -> int | None:
        """Of a constant extra that is added to the sum before anything else is done with either."""
        total, *arguments = self.code.block.args
        if not isinstance(first := total.get_user_of_unique_use(), arith.AddiOp):
            return None
        for position, (argument, extra) in enumerate(zip(arguments, self.extras)):
            is_bias = list(extra.subscripts) == [Index.of("c")] and constant_elements(extra.tensor)
            if is_bias and argument.get_user_of_unique_use() is first:
                return position
        return None

    def _precede(self, steps: Sequence[tuple[Any, SSAValue | int]]) -> None:
        """Pass the sum through ops of those kinds, each with a second operand."""
        first, total = self.code.block.first_op, self.code.block.args[0]
        assert first is not None
        value: SSAValue = total
        added: list[Operation] = []
        for kind, other in steps:
            operand = other if isinstance(other, SSAValue) else emit(first, number_op(other, i32))
            added.append(op := kind(value, operand))
            value = emit(first, op)
        if added:
            total.replace_uses_with_if(value, lambda use: use.operation is not added[0])


def trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1
