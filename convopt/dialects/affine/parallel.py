"""`affine.parallel`: a nest of loops whose iterations may run in any order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.affine.control import terminated, verify_yield
from convopt.dialects.affine.indexed import INDEX
from convopt.dialects.index_syntax import SsaMapParser, print_ssa_exprs
from convopt.dialects.list_syntax import (
    parse_induction_variables,
    parse_result_types,
    print_mixed_list,
    print_result_types,
)
from convopt.dialects.types import has_signedness, is_float

# The generic form gives a reduction by its position here.
_REDUCTIONS = [
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
]
_SIDES = {"lowerBounds": "max", "upperBounds": "min"}


@irdl_op_definition
class ParallelOp(IRDLOperation):
    name = "affine.parallel"

    map_operands = var_operand_def(INDEX)
    res = var_result_def()
    body = region_def("single_block")

    reductions = prop_def(ArrayAttr[IntegerAttr])
    steps = prop_def(ArrayAttr[IntegerAttr])
    lowerBoundsMap = prop_def(AffineMapAttr)
    upperBoundsMap = prop_def(AffineMapAttr)
    lowerBoundsGroups = prop_def(DenseIntOrFPElementsAttr)
    """How many of the map's results belong to each loop."""
    upperBoundsGroups = prop_def(DenseIntOrFPElementsAttr)

    traits = traits_def(RecursiveMemoryEffect())

    @property
    def reduction_kinds(self) -> list[str]:
        return [_REDUCTIONS[kind.value.data] for kind in self.reductions]

    def bounds(self, is_upper: bool) -> tuple[list[AffineMap], Sequence[SSAValue]]:
        """A map for each loop, and the operands that these maps share."""
        lower = self.lowerBoundsMap.data
        whole, cut = self.upperBoundsMap.data if is_upper else lower, _operand_count(lower)
        counts: Any = (self.upperBoundsGroups if is_upper else self.lowerBoundsGroups).get_values()
        maps = [
            AffineMap(whole.num_dims, whole.num_symbols, whole.results[start:end])
            for start, end in pairwise(accumulate(counts, initial=0))
        ]
        return maps, self.operands[cut:] if is_upper else self.operands[:cut]

    def verify_(self) -> None:
        loops = len(self.steps)
        if self.body.block.arg_types != (INDEX,) * loops:
            raise VerifyException(f"it has {loops} steps, so its body must take as many indices")
        for is_upper, whole in enumerate((self.lowerBoundsMap.data, self.upperBoundsMap.data)):
            maps, operands = self.bounds(bool(is_upper))
            counts = [len(part.results) for part in maps]
            if len(maps) != loops or 0 in counts or sum(counts) != len(whole.results):
                raise VerifyException("each loop needs a lower and an upper bound")
            if len(operands) != _operand_count(whole):
                raise VerifyException("its operands do not match its maps")
        if any(step.value.data < 1 for step in self.steps):
            raise VerifyException("the steps must be positive")
        kinds = [kind.value.data for kind in self.reductions]
        if len(kinds) != len(self.res) or not set(kinds) <= set(range(len(_REDUCTIONS))):
            raise VerifyException("each result needs a reduction")
        for kind, result in zip(self.reduction_kinds, self.res):
            if kind != "assign" and (
                kind.endswith("f") != is_float(result) or has_signedness(result)
            ):
                raise VerifyException(f"'{kind}' cannot reduce values of the type {result.type}")
        verify_yield(self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_reduction() -> int:
            if (kind := parser.parse_str_literal()) not in _REDUCTIONS:
                parser.raise_error(f"'{kind}' is no reduction; those are {', '.join(_REDUCTIONS)}")
            return _REDUCTIONS.index(kind)

        variables = parse_induction_variables(parser)
        properties: dict[str, Attribute] = {}
        parser.parse_punctuation("=")
        operands = _parse_bounds(parser, "lowerBounds", properties)
        parser.parse_keyword("to")
        operands += _parse_bounds(parser, "upperBounds", properties)
        for keyword, key, parse_one, default in (
            ("step", "steps", parser.parse_integer, [1] * len(variables)),
            ("reduce", "reductions", parse_reduction, []),
        ):
            numbers = default
            if parser.parse_optional_keyword(keyword):
                numbers = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)
            properties[key] = ArrayAttr(IntegerAttr(number, i64) for number in numbers)
        return cls.create(
            operands=operands,
            properties=properties,
            result_types=parse_result_types(parser),
            regions=[terminated(parser.parse_region(variables))],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_mixed_list(printer, " ", self.body.block.args)
        _print_bounds(printer, " = ", "max", *self.bounds(False))
        _print_bounds(printer, " to ", "min", *self.bounds(True))
        if set(steps := [step.value.data for step in self.steps]) - {1}:
            printer.print_string(f" step ({', '.join(map(str, steps))})")
        if self.res:
            kinds = ", ".join(f'"{kind}"' for kind in self.reduction_kinds)
            printer.print_string(f" reduce ({kinds})")
            print_result_types(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body, False, False, bool(self.res))
        printer.print_op_attributes(self.attributes)


def _operand_count(affine_map: AffineMap) -> int:
    return affine_map.num_dims + affine_map.num_symbols


def _parse_bounds(parser: Parser, side: str, properties: dict[str, Attribute]) -> list[SSAValue]:
    """Adds the side's map and groups to `properties`, and returns the map's operands."""
    reader = SsaMapParser(parser)

    def parse_group() -> list[AffineExpr]:
        if parser.parse_optional_keyword(_SIDES[side]):
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, reader.parse_expr)
        return [reader.parse_expr()]

    groups = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_group)
    properties[f"{side}Map"], operands = reader.map_of([e for group in groups for e in group])
    properties[f"{side}Groups"] = DenseIntOrFPElementsAttr.from_list(
        TensorType(i32, [len(groups)]), list(map(len, groups))
    )
    return operands


def _print_bounds(
    printer: Printer, lead: str, pick: str, maps: Sequence[AffineMap], operands: Sequence[SSAValue]
) -> None:
    def print_group(group: AffineMap) -> None:
        with printer.delimited(*((f"{pick}(", ")") if len(group.results) > 1 else ("", ""))):
            print_ssa_exprs(printer, group.results, operands, group.num_dims)

    with printer.delimited(f"{lead}(", ")"):
        printer.print_list(maps, print_group)
