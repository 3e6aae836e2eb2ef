"""The named ops of upstream MLIR's `linalg`, built from tables.

A named op is short for a `linalg.generic`: its name implies the loops, the subscripts and the body.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    i1,
)
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, opt_prop_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from convopt.dialects.affine_maps import to_map
from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import COMBINERS, append, convert
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import element_of, has_signedness, is_float, shape_of
from convopt.errors import Error

# Subscripts as in einsum. But along d, h and w the second operand slides over the first.
_CONVOLUTIONS = {
    "conv_1d": "w,w->w",
    "conv_2d": "hw,hw->hw",
    "conv_3d": "dhw,dhw->dhw",
    "conv_1d_nwc_wcf": "nwc,wcf->nwf",
    "conv_1d_ncw_fcw": "ncw,fcw->nfw",
    "conv_2d_nhwc_hwcf": "nhwc,hwcf->nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fhwc->nhwf",
    "conv_2d_nchw_fchw": "nchw,fchw->nfhw",
    "conv_2d_ngchw_fgchw": "ngchw,fgchw->ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfchw->ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfhwc->nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwc,dhwcf->ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcdhw->nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc,wc->nwc",
    "depthwise_conv_1d_ncw_cw": "ncw,cw->ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc,wcm->nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,hwc->nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw,chw->nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,hwcm->nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,dhwc->ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cdhw->ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,dhwcm->ndhwcm",
}
_POOLS = {
    "nwc": "sum max min max_unsigned min_unsigned",
    "ncw": "sum max",
    "nhwc": "sum max min max_unsigned min_unsigned",
    "nchw": "sum max",
    "ndhwc": "sum max min",
}
_CONTRACTIONS = {
    "dot": "k,k->",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "matmul": "mk,kn->mn",
    "mmt4d": "mkxz,nkyz->mnxy",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_mmt4d": "bmkxz,bnkyz->bmnxy",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "contract": "mk,kn->mn",
}
# These take two zero points after the operands of the op that they are named for.
QUANTIZED = {"quantized_matmul": "matmul", "quantized_batch_matmul": "batch_matmul"} | {
    f"{name}_q": name
    for name in [
        "conv_2d_nhwc_hwcf",
        "conv_2d_nhwc_fhwc",
        "conv_2d_nchw_fchw",
        "conv_2d_ngchw_gfchw",
        "conv_2d_nhwgc_gfhwc",
        "conv_3d_ndhwc_dhwcf",
        "depthwise_conv_2d_nhwc_hwc",
        "depthwise_conv_2d_nhwc_hwcm",
    ]
}

# The scalar op for floats, and the one for integers.
_BINARY: dict[str, tuple[Any, Any]] = COMBINERS | {
    "sub": (arith.SubfOp, arith.SubiOp),
    "div": (arith.DivfOp, arith.DivSIOp),
    "div_unsigned": (None, arith.DivUIOp),
    "powf": (math.PowFOp, None),
}
_UNSIGNED = {"max_unsigned": (None, arith.MaxUIOp), "min_unsigned": (None, arith.MinUIOp)}
_UNARY: dict[str, Any] = {
    "abs": math.AbsFOp,
    "ceil": math.CeilOp,
    "erf": math.ErfOp,
    "exp": math.ExpOp,
    "floor": math.FloorOp,
    "log": math.LogOp,
    "negf": arith.NegfOp,
    "round": math.RoundOp,
    "rsqrt": math.RsqrtOp,
    "sqrt": math.SqrtOp,
    "tanh": math.TanhOp,
}
ELEMENTWISE_INPUTS = {
    **dict.fromkeys([*_UNARY, "copy", "fill", "reciprocal", "square"], 1),
    **dict.fromkeys(_BINARY, 2),
    "select": 3,
}
_ON_BOOLEANS = {"add": arith.OrIOp, "mul": arith.AndIOp, "sub": None, "div": None}

_SPATIAL = "dhw"
_LOOP_ORDER = [
    "b",
    "m",
    "n",
    "g",
    "od",
    "oh",
    "ow",
    "f",
    "x",
    "y",
    "c",
    "k",
    "z",
    "kd",
    "kh",
    "kw",
]  # `indexing_maps` rely on b m n k.


class Cast(StrEnum):
    SIGNED = "cast_signed"
    UNSIGNED = "cast_unsigned"


@irdl_attr_definition
class CastAttr(EnumAttribute[Cast]):
    name = "linalg.type_fn"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Cast:
        with parser.in_angle_brackets():
            return super().parse_parameter(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            super().print_parameter(printer)


@irdl_op_definition
class NamedOp(NamedOperation):
    """Each name has a subclass, which sets `name` and the three constants."""

    name = "linalg.named"

    FUNCTION: ClassVar[str]
    """What the body does: "multiply_add", "pool_max", "add", "copy" and so on."""
    INPUTS: ClassVar[int]
    FORMULA: ClassVar[str]
    """The subscripts. An element-wise op has none."""

    PRINT_ATTRS_IN_FRONT: ClassVar[bool] = True

    strides = opt_prop_def(DenseIntOrFPElementsAttr)
    dilations = opt_prop_def(DenseIntOrFPElementsAttr)
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    cast = opt_prop_def(CastAttr)

    def _subscripts(self) -> list[list[Index]]:
        """Of each operand, in terms of the loops' names."""
        if not self.FORMULA:
            ranks = [len(shape_of(operand)) for operand in self.operands]
            loops = [Index.of(f"d{axis}") for axis in range(ranks[-1])]
            return [[] if self.FUNCTION == "fill" else loops] * self.INPUTS + [loops]
        first, second, result = self.FORMULA.replace("->", ",").split(",")
        spatial = [letter for letter in first if letter in _SPATIAL]
        strides, dilations = (self._per_axis(key, spatial) for key in ("strides", "dilations"))

        def loops_of(letters: str, prefix: str) -> list[Index]:
            return [Index.of(prefix + x if x in spatial else x) for x in letters]

        sliding = [
            output * strides[x] + tap * dilations[x] if x in spatial else output
            for x, output, tap in zip(first, loops_of(first, "o"), loops_of(first, "k"))
        ]
        zero_points: list[list[Index]] = [[]] * (self.INPUTS - 2)
        return [sliding, loops_of(second, "k"), *zero_points, loops_of(result, "o")]

    def _per_axis(self, key: str, spatial: Sequence[str]) -> dict[str, int]:
        if (given := cast(Any, self.properties.get(key))) is None:
            return dict.fromkeys(spatial, 1)
        values = given.get_values()
        if is_float(given.type) or len(values) != len(spatial) or min(values, default=0) < 1:
            raise Error(f"{self.name} takes {len(spatial)} positive {key}, not {list(values)}")
        return dict(zip(spatial, values))

    @property
    def loop_names(self) -> list[str]:
        used = variables_of(index for indices in self._subscripts() for index in indices)
        return sorted(used, key=_LOOP_ORDER.index) if self.FORMULA else used

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        names = self.loop_names
        return [to_map(subscripts, names) for subscripts in self._subscripts()]

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return self.indexing_maps or super().get_indexing_maps()

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        written = self.get_indexing_maps().data[-1].data
        return ArrayAttr(
            IteratorTypeAttr.parallel() if is_used else IteratorTypeAttr.reduction()
            for is_used in written.used_dims_bit_vector()
        )

    @classmethod
    def get_hidden_region(
        cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue], is_unsigned: bool = False
    ) -> Region:
        cls._verify_counts(inputs, outputs)
        block = Block(arg_types=map(element_of, (*inputs, *outputs)))
        is_unsigned = is_unsigned or cls.FUNCTION.endswith("unsigned")
        block.add_op(ops.YieldOp(compute(cls.FUNCTION, block, is_unsigned)))
        return Region(block)

    @classmethod
    def _verify_counts(cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> None:
        if (len(inputs), len(outputs)) != (cls.INPUTS, 1):
            raise Error(
                f"{cls.name} takes {cls.INPUTS} ins and 1 outs, "
                f"not {len(inputs)} and {len(outputs)}"
            )

    def verify_(self) -> None:
        self._verify_counts(self.inputs, self.outputs)
        super().verify_()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        maps = None
        if parser.parse_optional_keyword("indexing_maps"):
            parser.parse_punctuation("=")
            maps = parser.parse_attribute()
        op = super().parse(parser)
        if maps is not None:
            op.properties["indexing_maps"] = maps
        if op.cast == CastAttr(Cast.UNSIGNED):
            op.detach_region(op.body).erase()
            op.add_region(cls.get_hidden_region(op.inputs, op.outputs, is_unsigned=True))
        return op

    def print(self, printer: Printer) -> None:
        maps = self.indexing_maps
        if maps and (
            self.name == "linalg.contract"
            or [given.data for given in maps] != self.get_default_indexing_maps()
        ):
            printer.print_string(" indexing_maps = ")
            printer.print_attribute(maps)
        super().print(printer)


def compute(function: str, block: Block, is_unsigned: bool) -> SSAValue:
    """Append the body of a named op to `block`, and return the value to yield."""
    *inputs, out = block.args

    def converted(value: SSAValue) -> SSAValue:
        if value.type != out.type and (has_signedness(value) or has_signedness(out)):
            raise Error(f"linalg converts only signless integers, not {value.type} to {out.type}")
        return convert(block, value, out.type, is_unsigned)

    def binary(name: str, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        kind = (_BINARY | _UNSIGNED)[name][not is_float(lhs)]
        if lhs.type == i1:
            kind = _ON_BOOLEANS.get(name.removesuffix("_unsigned"), kind)
        if kind is None:
            raise Error(f"{name} is not defined for {lhs.type}")
        return append(block, kind(lhs, rhs))

    if function == "multiply_add":
        factors = [converted(value) for value in inputs[:2]]
        if zero_points := inputs[2:]:
            factors = [binary("sub", f, converted(z)) for f, z in zip(factors, zero_points)]
        return binary("add", out, binary("mul", *factors))
    if function.startswith("pool_"):
        return binary(function[5:].replace("sum", "add"), out, converted(inputs[0]))
    if function in ("copy", "fill"):
        return converted(inputs[0])
    if function == "select":
        return append(block, arith.SelectOp(*inputs))
    if function == "square":
        return binary("mul", inputs[0], inputs[0])
    if function == "reciprocal":
        return binary("div", append(block, number_op(1, out.type)), inputs[0])
    if function in _UNARY:
        return append(block, _UNARY[function](inputs[0]))
    return binary(function, *inputs)


def _define(name: str, function: str, inputs: int, formula: str = "") -> type[NamedOp]:
    members = {"name": f"linalg.{name}", "FUNCTION": function, "INPUTS": inputs, "FORMULA": formula}
    return cast(Any, type(name, (NamedOp,), members))


_PRODUCTS = _CONVOLUTIONS | _CONTRACTIONS
NAMED_OPS = [
    *(_define(name, "multiply_add", 2, formula) for name, formula in _PRODUCTS.items()),
    *(_define(name, "multiply_add", 4, _PRODUCTS[plain]) for name, plain in QUANTIZED.items()),
    *(_define(name, name, inputs) for name, inputs in ELEMENTWISE_INPUTS.items()),
    *(
        _define(f"pooling_{x}_{kind}", f"pool_{kind}", 2, f"{x},{x.strip('nc')}->{x}")
        for x, kinds in _POOLS.items()
        for kind in kinds.split()
    ),
]
