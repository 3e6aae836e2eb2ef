"""`conv.kernel`: the stages that run together, and the plan for their loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, TensorType, i64
from xdsl.ir import Attribute, Block, Data, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, Pure

from convopt.dialects.conv.plans import KINDS, NO_ROWS, Plan, parse_plan
from convopt.dialects.conv.reductions import ContractOp, ReduceOp
from convopt.dialects.conv.scalar import YieldOp
from convopt.dialects.conv.stages import StageOp
from convopt.dialects.conv.syntax import parse_types
from convopt.errors import Error


class PlanAttr(Data[Plan]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Plan:
        # MLIR's lexer has no token for a size such as 14x32, so the plan reads its own text.
        start, content = parser.pos, parser.lexer.input.content
        parser.parse_punctuation("<")
        if (end := content.find(">", start)) < 0:
            parser.raise_error("expected '>' at the end of the plan")
        try:
            plan = parse_plan(cls.name.removeprefix("conv."), content[start + 1 : end])
        except Error as error:
            parser.raise_error(error.message, start)
        parser._resume_from(end + 1)
        return plan

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(str(self.data).removeprefix(f"#{self.name}"))


PLAN_ATTRS: dict[str, Any] = {
    kind: irdl_attr_definition(type(f"{plan.__name__}Attr", (PlanAttr,), {"name": f"conv.{kind}"}))
    for kind, plan in KINDS.items()
}


@irdl_op_definition
class KernelOp(IRDLOperation):
    """Stages that become one function, which is scheduled and compiled on its own.

    The stages see only the kernel's operands, and the values that `conv.yield` names are its
    results. All else that they compute is scratch, which a schedule may shrink.

    ```mlir
    func.func @dense(%x: tensor<28x8xf32>, %w: tensor<8x32xf32>) -> tensor<28x32xf32> {
      %y = conv.kernel @dense(%x, %w) algorithm = "im2col" flops = 14336
          plan = #conv.gemm<rows = m, columns = f, tile = 14x32, block = 28>
          : tensor<28x8xf32>, tensor<8x32xf32> -> tensor<28x32xf32> {
        %sums = conv.contract %x[m, c], %w[c, f] over (m = 28, f = 32, c = 8)
            : tensor<28x8xf32>, tensor<8x32xf32> -> tensor<28x32xf32>
        %out = conv.elementwise %sums[m, f] over (m = 28, f = 32)
            : tensor<28x32xf32> -> tensor<28x32xf32> {
        ^bb0(%sum: f32):
          %squashed = math.tanh %sum : f32
          conv.yield %squashed : f32
        }
        conv.yield %out : tensor<28x32xf32>
      }
      return %y : tensor<28x32xf32>
    }
    ```

    The name, `algorithm` and `flops` are what `model.layers` shows. `plan` lists one
    [plan](architecture.md#plans) for each contraction, or none; `auto-schedule` then makes its own.
    A plan changes the speed and never the meaning. The attribute `conv.computes` describes the
    convolutions that the stages came from, for `convopt bench`.
    """

    name = "conv.kernel"

    inputs = var_operand_def()
    outputs = var_result_def(TensorType)
    body = region_def("single_block")

    layer = prop_def(StringAttr)
    algorithm = opt_prop_def(StringAttr)
    flops = opt_prop_def(IntegerAttr)
    plan = opt_prop_def(ArrayAttr[PlanAttr])

    traits = traits_def(IsolatedFromAbove(), Pure())

    @classmethod
    def get(
        cls,
        name: str,
        inputs: Sequence[SSAValue],
        body: Block,
        algorithm: str = "",
        flops: int = 0,
        plans: Sequence[Plan] = (),
    ) -> Self:
        """The ops of `body` still use the `inputs` themselves. Here they get arguments for them."""
        for value in (inputs := list(dict.fromkeys(inputs))):
            argument = body.insert_arg(value.type, len(body.args))
            argument.name_hint = value.name_hint
            value.replace_uses_with_if(argument, lambda use: use.operation.parent is body)
        optional: dict[str, Attribute | None] = {
            "algorithm": StringAttr(algorithm) if algorithm else None,
            "flops": IntegerAttr(flops, i64) if flops else None,
            "plan": ArrayAttr(PLAN_ATTRS[plan.kind](plan) for plan in plans) if plans else None,
        }
        return cls.create(
            operands=inputs,
            result_types=body.last_op.operand_types if body.last_op else (),
            properties={"layer": StringAttr(name)} | {k: v for k, v in optional.items() if v},
            regions=[Region(body)],
        )

    @property
    def stages(self) -> list[StageOp]:
        return cast(list[StageOp], list(self.body.block.ops)[:-1])

    @property
    def yielded(self) -> Sequence[SSAValue]:
        assert self.body.block.last_op is not None
        return self.body.block.last_op.operands

    @property
    def main(self) -> StageOp:
        """The stage that does most of the work."""
        sums = (op for kind in (ContractOp, ReduceOp) for op in self.stages if isinstance(op, kind))
        return next(sums, self.stages[-1])

    @property
    def plans(self) -> list[Plan]:
        return [attribute.data for attribute in self.plan or ()]

    def verify_(self) -> None:
        block = self.body.block
        if block.arg_types != tuple(self.operand_types):
            raise Error("a kernel's body needs one argument for each operand, of the same type")
        if not isinstance(block.last_op, YieldOp) or not self.results:
            raise Error("a kernel's body must end with a conv.yield of its results")
        if other := next((op for op in self.stages if not isinstance(op, StageOp)), None):
            raise Error(f"a kernel holds only stages, which '{other.name}' is not", other)
        yielded = self.yielded
        if [value.type for value in yielded] != list(self.result_types):
            raise Error("a kernel must yield values of the types of its results", block.last_op)
        if len(set(yielded).difference(block.args)) != len(yielded):
            raise Error("each result of a kernel must come from a stage of its own", block.last_op)
        contractions = [op for op in self.stages if isinstance(op, ContractOp)]
        if self.plans and len(self.plans) != len(contractions):
            raise Error(f"there are {len(self.plans)} plans for {len(contractions)} contractions")
        for plan, op in zip(self.plans, contractions):
            for name in (value for value in vars(plan).values() if isinstance(value, str)):
                if name not in ("", NO_ROWS, *op.result_loops):
                    listed = ", ".join(op.result_loops)
                    raise Error(f"the plan names '{name}', but the result's loops are {listed}", op)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def clause(keyword: str) -> bool:
            return bool(parser.parse_optional_keyword(keyword) and parser.parse_punctuation("="))

        def parse_plan_attribute() -> Plan:
            if not isinstance(attribute := parser.parse_attribute(), PlanAttr):
                parser.raise_error("expected a plan, such as #conv.gemm<...>")
            return attribute.data

        name = parser.parse_symbol_name().data
        listed = parser.parse_comma_separated_list
        names = listed(parser.Delimiter.PAREN, parser.parse_unresolved_operand)
        algorithm = parser.parse_str_literal() if clause("algorithm") else ""
        flops = parser.parse_integer(allow_boolean=False) if clause("flops") else 0
        plans = listed(parser.Delimiter.NONE, parse_plan_attribute) if clause("plan") else []
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        inputs = parser.resolve_operands(names, parse_types(parser) if names else [], parser.pos)
        parser.parse_punctuation("->")
        results, start = parse_types(parser), parser.pos
        if len((region := parser.parse_region()).blocks) != 1 or region.block.args:
            parser.raise_error(
                "a kernel's body is one block, which uses the operands' names", start
            )
        op = cls.get(name, inputs, region.detach_block(0), algorithm, flops, plans)
        if list(op.result_types) != list(results):
            parser.raise_error("a kernel must yield values of the types of its results", start)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.layer.data)
        with printer.in_parens():
            printer.print_list(self.operands, printer.print_ssa_value)
        # Inside, each argument goes by the name of its operand.
        for argument, operand in zip(self.body.block.args, self.operands):
            printer._ssa_values[argument] = printer._ssa_values[operand]
        if self.algorithm:
            printer.print_string(" algorithm = ")
            printer.print_attribute(self.algorithm)
        printer.print_string(f" flops = {self.flops.value.data}" if self.flops else "")
        printer.print_string(f" plan = {', '.join(map(str, self.plans))}" if self.plans else "")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_string(" -> " if self.operands else "-> ")
        printer.print_list(self.result_types, printer.print_attribute)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
