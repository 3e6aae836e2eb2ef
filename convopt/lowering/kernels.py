"""A kernel: the stages that become one function of loops."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from convopt.analysis.calls import (
    ALGORITHM,
    BLOCK_PERCENT,
    IN_PLACE,
    LAYER,
    LONGEST_SUM,
    SCHEDULE,
    THREADS,
)
from convopt.analysis.nesting import users
from convopt.dialects.conv import ContractOp, ElementwiseOp, ReduceOp, StageOp
from convopt.dialects.memref import allocate
from convopt.dialects.names import fresh_name, name_of, set_argument_names, settle_names, walk
from convopt.dialects.types import element_of, shape_of
from convopt.ir.editing import emit
from convopt.lowering.coverage import unwritten_boxes
from convopt.lowering.nests import NestWriter


@dataclass(frozen=True)
class Kernel:
    stages: list[StageOp]
    """Only the last one's result is used outside the kernel."""

    @property
    def last(self) -> StageOp:
        return self.stages[-1]

    @property
    def main(self) -> StageOp:
        return next((op for op in self.stages if isinstance(op, ContractOp | ReduceOp)), self.last)

    @property
    def inputs(self) -> list[SSAValue]:
        own = {stage.result for stage in self.stages}
        return list(dict.fromkeys(v for op in self.stages for v in op.operands if v not in own))

    @property
    def algorithm(self) -> str:
        given = self.last.attributes.get(ALGORITHM)
        return given.data if isinstance(given, StringAttr) else self.main.name.removeprefix("conv.")

    @property
    def name(self) -> str:
        given = self.last.attributes.get(LAYER)
        default = self.last.result.name_hint or self.algorithm
        return given.data if isinstance(given, StringAttr) else default

    @property
    def _hints(self) -> dict[str, Attribute]:
        """What the choice of algorithm has to tell the recipes."""
        given = self.last.attributes
        return {key: given[key] for key in (BLOCK_PERCENT, LONGEST_SUM, THREADS) if key in given}

    def accepts(self, op: StageOp) -> bool:
        """A kernel is one layer, or else has at most one sum."""
        sums = sum(isinstance(stage, ContractOp | ReduceOp) for stage in (op, *self.stages))
        is_layer = ALGORITHM in self.last.attributes
        is_same_layer = op.attributes.get(LAYER) == self.last.attributes.get(LAYER)
        return is_same_layer and ALGORITHM not in op.attributes and (sums <= 1 or is_layer)

    def structure(self) -> Hashable:
        """Equal for kernels that differ only in their names and arguments."""
        numbers = {value: number for number, value in enumerate(self.inputs)}
        description: list[Hashable] = [self.algorithm, *self._hints.items()]
        for op in (op for stage in self.stages for op in walk(stage)):
            for value in (*op.results, *(a for region in op.regions for a in region.block.args)):
                numbers[value] = len(numbers)
            settings = [f"{key}={value}" for key, value in op.properties.items()]
            operands = map(numbers.get, op.operands)
            description.append((op.name, *settings, *op.result_types, *operands))
        return tuple(description)

    def _may_overwrite(self, value: SSAValue) -> bool:
        """Whether each element of `value` is read only to compute the one in its place."""
        last = self.last
        # By now an input is a memref, while the result is still a tensor.
        is_alike = all(facet(value) == facet(last.result) for facet in (shape_of, element_of))
        if not isinstance(last, ElementwiseOp) or not is_alike:
            return False
        reads = [(op, read) for op in self.stages for read in op.reads if read.tensor is value]
        is_aligned = all(op is last and tuple(r.subscripts) == last.destination for op, r in reads)
        return is_aligned and _writes_each_element_once(last)

    def build(self, symbol: str, types: Sequence[Attribute]) -> func.FuncOp:
        """The function takes the inputs, and last the buffer for the result."""
        inputs, block = self.inputs, Block([end := func.ReturnOp()], arg_types=types)
        function = func.FuncOp(symbol, (types, ()), Region(block), "private")
        function.location = self.last.location
        function.attributes |= {ALGORITHM: StringAttr(self.algorithm), SCHEDULE: StringAttr("")}
        function.attributes |= self._hints
        if reusable := [n for n, value in enumerate(inputs) if self._may_overwrite(value)]:
            function.attributes[IN_PLACE] = DenseArrayBase.from_list(i64, reusable)
        taken = {"out", *self.main.loops}

        def unique(value: SSAValue) -> str:
            wanted = name_of(value)
            taken.add(name := fresh_name("input" if wanted.isdigit() else wanted, taken))
            return name

        set_argument_names(function, [*map(unique, inputs), "out"])
        values: dict[SSAValue, SSAValue] = dict(zip([*inputs, self.last.result], block.args))
        for result in (stage.result for stage in self.stages[:-1]):
            scratch = allocate(unique(result), shape_of(result), element_of(result), on_stack=True)
            values[result] = emit(end, scratch)
        writer = NestWriter(block, values)
        for stage in self.stages:
            writer.lower(stage, has_plain_names=stage is self.main)
        settle_names(function)
        return function


def _writes_each_element_once(op: ElementwiseOp) -> bool:
    # A layer's epilogue does by construction, though its guards skip iterations.
    is_exact = ALGORITHM in op.attributes or prod(op.loops.values()) == prod(shape_of(op.result))
    return is_exact and not unwritten_boxes(op)


def find_kernels(block: Block) -> list[Kernel]:
    """In the order in which they run."""
    kernel_of: dict[Operation, Kernel] = {}
    kernels: list[Kernel] = []
    for op in reversed(block.ops):
        if not isinstance(op, StageOp):
            continue
        readers = users(op.result)
        kernel = kernel_of.get(readers[0]) if len(readers) == 1 else None
        if kernel is None or not kernel.accepts(op):
            kernels.append(kernel := Kernel([]))
        kernel.stages.insert(0, op)
        kernel_of[op] = kernel
    return kernels[::-1]
