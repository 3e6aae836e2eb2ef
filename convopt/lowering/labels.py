"""What `model.layers`, `convopt bench` and `convopt explain` say of a kernel.

A kernel's *contents* are a phrase for each thing that it does, and the shape of its result:

    3x3 convolution, 64 to 64 channels, 56x56 to 56x56; add, max -> 1x56x56x64

Its *kind* is the start of the phrase of its main work, here `3x3 convolution`.
"""

import re
from collections.abc import Iterable
from math import prod

from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.analysis.calls import CONTENTS, CONVOLUTIONS, FLOPS, KIND, LAYER
from convopt.dialects.conv import ContractOp, KernelOp, ReduceOp, StageOp, WindowOp
from convopt.dialects.conv.geometry import Geometry
from convopt.dialects.types import shape_of
from convopt.sizes import nominal

_REDUCTIONS = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum"}
_CONVERSION = re.compile(r"ext|trunc[fi]|[su]itofp|fpto|bitcast|index_cast|unrealized")
_TYPE_SUFFIX = re.compile(r"(imum|num)?f$|[su]?i$")


def _by(sizes: Iterable[int]) -> str:
    return "x".join(str(nominal(size)) for size in sizes) or "1"


def describe_convolution(geometry: Geometry) -> str:
    def along(name: str) -> str:
        return _by(getattr(axis, name) for axis in geometry.axes)

    is_depthwise = geometry.groups > 1 and geometry.group_channels == 1
    grouping = "depthwise " if is_depthwise else "grouped " * (geometry.groups > 1)
    kernel = along("kernel") + "-tap" * (len(geometry.axes) == 1)
    parts = [
        "dense layer" if kernel == "1-tap" and not grouping else f"{kernel} {grouping}convolution",
        f"{geometry.channels} to {geometry.filters} channels",
        f"{along('size')} to {along('output')}",
    ]
    for name in ("stride", "dilation"):
        if any(getattr(axis, name) > 1 for axis in geometry.axes):
            parts.append(f"{name} {along(name)}")
    counts = {"groups": 1 if is_depthwise else geometry.groups, "batch": geometry.batch}
    return ", ".join([*parts, *(f"{name} {n}" for name, n in counts.items() if n > 1)])


def convolutions_in(op: Operation) -> list[str]:
    """Their descriptions. The stages of an algorithm no longer show what it computes."""
    found = op.attributes.get(CONVOLUTIONS)
    return found.data.split("; ") if isinstance(found, StringAttr) else []


def call_attributes(kernel: KernelOp) -> dict[str, Attribute]:
    convolutions = convolutions_in(kernel)
    others = [op for op in kernel.stages if not (convolutions and _is_of_an_algorithm(op))]
    phrases = [*convolutions, *dict.fromkeys(filter(None, map(_phrase, others)))] or ["copy"]
    shapes = ", ".join(_by(shape_of(result)) for result in kernel.results)
    products = (op for op in kernel.stages if isinstance(op, ContractOp))
    counted = sum(2 * nominal(prod(op.loops.values())) for op in products)
    flops = kernel.flops.value.data if kernel.flops else counted
    return {
        LAYER: kernel.layer,
        **({FLOPS: IntegerAttr(flops, i64)} if flops else {}),
        KIND: StringAttr(_kind(kernel)),
        CONTENTS: StringAttr(f"{'; '.join(phrases)} -> {shapes}"),
    }


def _is_of_an_algorithm(stage: StageOp) -> bool:
    if any(map(_is_row_scale, (stage.result, *stage.operands))):
        return True
    return not stage.regions and not isinstance(stage, ReduceOp)


def _is_row_scale(value: SSAValue) -> bool:
    if not isinstance(op := value.owner, StageOp) or not op.regions or not op.operands:
        return False
    return isinstance(op, ReduceOp) or all(map(_is_row_scale, op.operands))


def _kind(kernel: KernelOp) -> str:
    if convolutions := convolutions_in(kernel):
        return " + ".join(phrase.partition(",")[0] for phrase in convolutions)
    if isinstance(kernel.main, ContractOp):
        return "matrix product"
    if isinstance(kernel.main, ReduceOp):
        return "reduction"
    computing = [op for op in kernel.stages if not isinstance(op, WindowOp) and _phrase(op)]
    return computing[-1].name.removeprefix("conv.") if computing else "copy"


def _phrase(stage: StageOp) -> str:
    if isinstance(stage, ContractOp):
        sizes = _by(stage.result_loops.values()), _by(stage.reduced_loops.values())
        return "matrix product, {}, {} deep".format(*sizes)
    if isinstance(stage, ReduceOp):
        return f"{_REDUCTIONS[stage.kind.data]} over {_by(stage.reduced_loops.values())}"
    if isinstance(stage, WindowOp):
        return _movement(stage)
    if not stage.regions:
        return stage.name.removeprefix("conv.")
    code = (op for op in stage.regions[0].block.ops if op.operands and op.results)
    return ", ".join(dict.fromkeys(map(_scalar_name, code)))


def _movement(window: WindowOp) -> str:
    (read,), shape = window.reads, shape_of(window.operands[0])
    if not all(window.interval(i).within(size) for i, size in zip(read.subscripts, shape)):
        return "pad"
    return f"copy of {_by(shape)}"


def _scalar_name(op: Operation) -> str:
    """`arith.maximumf` is max, and `math.erf` is erf."""
    dialect, _, name = op.name.partition(".")
    if _CONVERSION.match(name):
        return "convert"
    return _TYPE_SUFFIX.sub("", name) if dialect == "arith" else name
