"""A `conv.kernel` as a function of plain loops on memrefs."""

from collections.abc import Hashable, Sequence
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, i64
from xdsl.ir import Attribute, Block, Region, SSAValue

from convopt.analysis.calls import ALGORITHM, IN_PLACE, SCHEDULE
from convopt.dialects.conv import ContractOp, ElementwiseOp, KernelOp
from convopt.dialects.conv.plans import PLAN
from convopt.dialects.layouts import Layout
from convopt.dialects.names import fresh_name, name_of, set_argument_names, settle_names, walk
from convopt.dialects.types import element_of, shape_of
from convopt.lowering.coverage import unwritten_boxes
from convopt.lowering.nests import NestWriter
from convopt.lowering.size_values import KernelSizes


def structure_of(kernel: KernelOp) -> Hashable:
    """Equal for kernels that differ only in their names and operands."""
    numbers: dict[SSAValue, int] = {}
    description: list[Hashable] = [kernel.algorithm, *kernel.plans]
    for op in walk(kernel):
        for value in (*op.results, *(a for region in op.regions for a in region.block.args)):
            numbers[value] = len(numbers)
        if op is not kernel:
            settings = [f"{key}={value}" for key, value in op.properties.items()]
            description += [(op.name, *settings, *op.result_types, *map(numbers.get, op.operands))]
    return tuple(description)


def function_of(
    kernel: KernelOp, symbol: str, types: Sequence[Attribute], layouts: Sequence[Layout | None]
) -> tuple[func.FuncOp, list[int]]:
    """It takes the operands, the symbolic sizes that are returned, and a buffer for each result."""
    inputs, main = kernel.body.block.args, kernel.main
    block = Block([end := func.ReturnOp()], arg_types=types)
    function = func.FuncOp(symbol, (types, ()), Region(block), "private")
    function.location = kernel.location
    algorithm = kernel.algorithm or StringAttr(main.name.removeprefix("conv."))
    function.attributes |= {ALGORITHM: algorithm, SCHEDULE: StringAttr("")}
    if reusable := [n for n, value in enumerate(inputs) if _may_overwrite(kernel, value)]:
        function.attributes[IN_PLACE] = DenseArrayBase.from_list(i64, reusable)
    taken = set(main.loops)

    def unique(wanted: str) -> str:
        taken.add(name := fresh_name("input" if wanted.isdigit() else wanted, taken))
        return name

    outputs = [unique("out") for _ in kernel.results]
    names = [unique(name_of(value)) for value in kernel.operands]
    set_argument_names(function, [*names, *outputs])
    sizes = KernelSizes(function, layouts, len(inputs))
    values: dict[SSAValue, SSAValue] = dict(zip([*inputs, *kernel.yielded], block.args))
    for result in (stage.result for stage in kernel.stages if stage.result not in values):
        name, shape = unique(name_of(result)), shape_of(result)
        values[result] = sizes.allocate(end, name, shape, element_of(result), on_stack=True)
    # The loops of the main stage keep their names, and the others get that of their buffer too.
    prefixes = {op: f"{name_of(values[op.result])}_" * (op is not main) for op in kernel.stages}
    writer = NestWriter(block, values, sizes)
    for stage, prefix in prefixes.items():
        writer.lower(stage, prefix)
    contractions = (op for op in kernel.stages if isinstance(op, ContractOp))
    if plans := [plan.with_prefix(prefixes[op]) for plan, op in zip(kernel.plans, contractions)]:
        function.attributes[PLAN] = StringAttr(",".join(map(str, plans)))
    set_argument_names(function, [*names, *(unique("size") for _ in sizes.arguments), *outputs])
    settle_names(function)
    return function, list(sizes.arguments)


def _may_overwrite(kernel: KernelOp, value: SSAValue) -> bool:
    """Whether each element of `value` is read only to compute the one in its place."""
    last = kernel.stages[-1]
    if not isinstance(last, ElementwiseOp) or list(kernel.yielded) != [last.result]:
        return False
    reads = [(op, read) for op in kernel.stages for read in op.reads if read.tensor is value]
    is_aligned = all(op is last and tuple(r.subscripts) == last.destination for op, r in reads)
    # An algorithm's epilogue writes each element once, though its guards skip some iterations.
    is_once = kernel.algorithm is not None or prod(last.loops.values()) == prod(shape_of(value))
    return value.type == last.result.type and is_aligned and is_once and not unwritten_boxes(last)
