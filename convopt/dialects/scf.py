"""The `scf` dialect, with what xDSL lacks: `scf.forall`, and the syntax of `scf.parallel`."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, i1, i64
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    parse_assignment,
    print_assignment,
    split_dynamic_index_list,
)
from xdsl.ir import Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.list_syntax import (
    parse_induction_variables,
    parse_mixed_list,
    parse_result_types,
    print_mixed_list,
    print_result_types,
)

_INDEX = IndexType()


def _ended(region: Region, terminator: Operation) -> Region:
    """The text may leave out a terminator that has no operands."""
    if not region.blocks:
        region.add_block(Block())
    last = region.blocks[-1].last_op
    if last is None or not last.has_trait(IsTerminator, value_if_unregistered=False):
        region.blocks[-1].add_op(terminator)
    return region


def _parse_carried(
    parser: Parser, keyword: str
) -> tuple[list[Parser.Argument], Sequence[SSAValue]]:
    """The arguments and the first values in `keyword(%a = %x, ...) -> (types)`, if it is there."""
    start, pairs = parser.pos, []
    if parser.parse_optional_keyword(keyword):
        pairs = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_assignment(parser)
        )
    types = parse_result_types(parser)
    inits = parser.resolve_operands([init for _, init in pairs], types, start)
    return [argument.resolve(type_) for (argument, _), type_ in zip(pairs, types)], inits


def _verify_yields(op: Operation) -> None:
    for region in op.regions:
        last = region.block.last_op if region.blocks else None
        if (last.operand_types if last else ()) != op.result_types:
            raise VerifyException("each branch must yield values of the types of its results")


class IfOp(scf.IfOp):
    """One result type needs no parentheses."""

    def verify_(self) -> None:
        super().verify_()
        _verify_yields(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, types = parser.parse_operand(i1), parse_result_types(parser)
        regions = [_ended(parser.parse_region(), scf.YieldOp()), Region()]
        if parser.parse_optional_keyword("else"):
            regions[1] = _ended(parser.parse_region(), scf.YieldOp())
        return cls(condition, types, regions[0], regions[1], parser.parse_optional_attr_dict())


class ForOp(scf.ForOp):
    """One result type needs no parentheses."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, (variable, lower) = parser.pos, parse_assignment(parser)
        bounds = [lower]
        for keyword in ("to", "step"):
            parser.parse_keyword(keyword)
            bounds.append(parser.parse_unresolved_operand())
        arguments, inits = _parse_carried(parser, "iter_args")
        counter = parser.parse_type() if parser.parse_optional_punctuation(":") else _INDEX
        lower, upper, step = parser.resolve_operands(bounds, [counter] * 3, start)
        body = parser.parse_region([variable.resolve(counter), *arguments])
        op = cls(lower, upper, step, inits, _ended(body, scf.YieldOp()))
        op.attributes.update(parser.parse_optional_attr_dict())
        return op


class WhileOp(scf.WhileOp):
    def verify_(self) -> None:
        super().verify_()
        test, body = (region.block for region in self.regions)
        ends = [(op.name, op.operand_types) for block in (test, body) if (op := block.last_op)]
        expected = [("scf.condition", (i1, *self.result_types)), ("scf.yield", self.operand_types)]
        taken = test.arg_types, body.arg_types
        if ends != expected or taken != (self.operand_types, self.result_types):
            raise VerifyException("each region must take the types that the other passes on")


class ParallelOp(scf.ParallelOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_values(lead: str) -> list[UnresolvedOperand]:
            parser.parse_characters(lead)
            return parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_unresolved_operand
            )

        variables = parse_induction_variables(parser)
        bounds = [
            [parser.resolve_operand(value, _INDEX) for value in parse_values(lead)]
            for lead in ("=", "to", "step")
        ]
        inits = parse_values("init") if parser._current_token.text == "init" else []
        types = parse_result_types(parser)
        return cls.build(
            operands=[*bounds, parser.resolve_operands(inits, types, parser.pos)],
            result_types=[types],
            regions=[_ended(parser.parse_region(variables), scf.ReduceOp())],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_mixed_list(printer, " ", self.body.block.args)
        _print_bounds(printer, self.lowerBound, self.upperBound, self.step)
        if self.initVals:
            print_mixed_list(printer, " init ", self.initVals)
        print_result_types(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)


def _print_bounds(printer: Printer, *lists: Sequence[int | SSAValue]) -> None:
    for lead, items in zip((" = ", " to ", " step "), lists):
        print_mixed_list(printer, lead, items)


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends the body of `scf.forall`. It holds the writes to the shared outputs, if any."""

    name = "scf.forall.in_parallel"

    body = region_def("single_block")

    traits = traits_def(IsTerminator(), NoTerminator())
    assembly_format = "$body attr-dict"


@irdl_op_definition
class ForallOp(IRDLOperation):
    name = "scf.forall"

    lower = var_operand_def(_INDEX)
    upper = var_operand_def(_INDEX)
    step = var_operand_def(_INDEX)
    outputs = var_operand_def()
    res = var_result_def()
    body = region_def("single_block")

    staticLowerBound = prop_def(DenseArrayBase.constr(i64))
    staticUpperBound = prop_def(DenseArrayBase.constr(i64))
    staticStep = prop_def(DenseArrayBase.constr(i64))
    mapping = opt_prop_def()

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(RecursiveMemoryEffect())

    def _lists(self) -> list[tuple[Sequence[int], Sequence[SSAValue]]]:
        static = self.staticLowerBound, self.staticUpperBound, self.staticStep
        return list(zip([s.get_values() for s in static], (self.lower, self.upper, self.step)))

    @property
    def bounds(self) -> list[Sequence[int | SSAValue]]:
        """The lower bounds, the upper bounds and the steps."""
        return [get_dynamic_index_list(*pair, DYNAMIC_INDEX) for pair in self._lists()]

    def verify_(self) -> None:
        if self.outputs.types != self.result_types:
            raise VerifyException("its results must have the types of its shared_outs")
        for static, dynamic in self._lists():
            is_whole = self.body.block.arg_types == (*[_INDEX] * len(static), *self.result_types)
            if not is_whole or list(static).count(DYNAMIC_INDEX) != len(dynamic):
                raise VerifyException("each loop needs two bounds and a step")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_list(lead: str) -> list[int | SSAValue]:
            parser.parse_characters(lead)
            return parse_mixed_list(parser)

        variables = parse_induction_variables(parser)
        if parser._current_token.text == "in":
            bounds = [[0] * len(variables), parse_list("in"), [1] * len(variables)]
        else:
            bounds = [parse_list(lead) for lead in ("=", "to", "step")]
        shared, outputs = _parse_carried(parser, "shared_outs")
        static, dynamic = zip(*(split_dynamic_index_list(b, DYNAMIC_INDEX) for b in bounds))
        keys = "staticLowerBound", "staticUpperBound", "staticStep"
        end = InParallelOp.create(regions=[Region(Block())])
        body = _ended(parser.parse_region([*variables, *shared]), end)
        attributes = parser.parse_optional_attr_dict()
        return cls.build(
            operands=[*dynamic, outputs],
            result_types=[[output.type for output in outputs]],
            properties={key: DenseArrayBase.from_list(i64, s) for key, s in zip(keys, static)}
            | {"mapping": attributes.pop("mapping", None)},
            regions=[body],
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        (lower, upper, steps), arguments = self.bounds, self.body.block.args
        print_mixed_list(printer, " ", arguments[: len(steps)])
        if set(lower) <= {0} and set(steps) <= {1}:
            print_mixed_list(printer, " in ", upper)
        else:
            _print_bounds(printer, lower, upper, steps)
        if self.outputs:
            with printer.delimited(" shared_outs(", ")"):
                pairs = zip(arguments[len(steps) :], self.outputs)
                printer.print_list(pairs, lambda pair: print_assignment(printer, *pair))
        print_result_types(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body, False, False, bool(self.outputs))
        mapping = {} if self.mapping is None else {"mapping": self.mapping}
        printer.print_op_attributes(mapping | self.attributes)


_OWN = (ForOp, ForallOp, IfOp, InParallelOp, ParallelOp, WhileOp)
Scf = Dialect("scf", list({op.name: op for op in (*scf.Scf.operations, *_OWN)}.values()))
