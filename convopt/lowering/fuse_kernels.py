"""`conv-fuse-kernels`: put every stage in a kernel, and merge the kernels that run together.

A stage joins the kernel that holds all its readers, up to 16 stages. So a softmax, a norm or a pool
is one kernel. A contraction shares its kernel with no other sum, and with no stage that has several
readers. A layer joins the next if its plan has a `band`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, TensorType
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from convopt.analysis.calls import ALGORITHM, FLOPS, LAYER, functions_of
from convopt.analysis.nesting import users
from convopt.dialects.conv import ContractOp, KernelOp, ReduceOp, StageOp, WindowOp
from convopt.dialects.conv.plans import GemmPlan
from convopt.ir.editing import erase
from convopt.lowering.fold import fold_constants
from convopt.lowering.outlining import outline

# Each step looks at its whole kernel, so the time to schedule one grows as the square of this.
MAX_STAGES = 16


def _remove_unused(block: Block) -> None:
    for op in reversed(list(block.ops)):
        is_pure = op.dialect_name() == "conv" or op.name in ("arith.constant", "tensor.empty")
        if is_pure and all(isinstance(r.type, TensorType) and not r.first_use for r in op.results):
            erase(op)


def _group_stages(block: Block) -> list[list[StageOp]]:
    group_of: dict[Operation, list[StageOp]] = {}
    groups: list[list[StageOp]] = []
    for op in reversed(block.ops):
        if isinstance(op, StageOp) and not (isinstance(op, WindowOp) and op.is_view):
            readers = users(op.result)
            group = group_of.get(readers[0]) if readers else None
            if group is None or not all(r in group for r in readers) or not _may_join(op, group):
                groups.append(group := [])
            group.insert(0, op)
            group_of[op] = group
    return groups


def _may_join(op: StageOp, group: Sequence[StageOp]) -> bool:
    """In files of release 0.1, a layer's stages carry its name, and the last its algorithm."""
    if ALGORITHM in op.attributes or op.attributes.get(LAYER) != group[-1].attributes.get(LAYER):
        return False
    sums = [stage for stage in (op, *group) if isinstance(stage, ContractOp | ReduceOp)]
    has_room, is_chain = len(group) < MAX_STAGES, len(users(op.result)) == 1
    if sums and all(isinstance(stage, ReduceOp) for stage in sums):
        return has_room
    return is_chain and ((len(sums) <= 1 and has_room) or ALGORITHM in group[-1].attributes)


def _outline_stages(group: Sequence[StageOp]) -> None:
    name, algorithm, flops = (group[-1].attributes.get(key) for key in (LAYER, ALGORITHM, FLOPS))
    for stage in group:
        stage.attributes = {k: v for k, v in stage.attributes.items() if not k.startswith("conv.")}
    main = next((op for op in group if isinstance(op, ContractOp | ReduceOp)), group[-1])
    default = group[-1].result.name_hint or main.name.removeprefix("conv.")
    outline(
        group,
        name.data if isinstance(name, StringAttr) else default,
        algorithm.data if isinstance(algorithm, StringAttr) else "",
        flops.value.data if isinstance(flops, IntegerAttr) else 0,
    )


def _chain_from(kernel: KernelOp) -> list[KernelOp]:
    """The kernel, and those that take its result on a band at a time."""
    readers = {op for result in kernel.results for op in users(result)}
    sums = [op for op in kernel.stages if isinstance(op, ContractOp | ReduceOp)]
    # A chain that ends in a pool has used its last band already.
    last = kernel.plans[-1] if kernel.plans and isinstance(sums[-1], ContractOp) else None
    has_band = isinstance(last, GemmPlan) and last.band
    if has_band and len(readers) == 1 and isinstance(reader := readers.pop(), KernelOp):
        has_plans = reader.plans or not any(isinstance(op, ContractOp) for op in reader.stages)
        if has_plans and reader.parent is kernel.parent:
            return [kernel, *_chain_from(reader)]
    return [kernel]


def _merge(chain: Sequence[KernelOp]) -> None:
    """The kernel is named after its layers, and has the algorithm of the one with most work."""
    flops = {op: op.flops.value.data if op.flops else 0 for op in chain if op.plans}
    name, main = "+".join(op.layer.data for op in flops), max(flops, key=flops.__getitem__)
    plans = [plan for op in chain for plan in op.plans]
    outline(chain, name, main.algorithm.data if main.algorithm else "", sum(flops.values()), plans)


@dataclass(frozen=True)
class ConvFuseKernels(ModulePass):
    """Put every stage in a kernel, and merge the kernels that are to run together."""

    name = "conv-fuse-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op).values():
            _remove_unused(block := function.body.blocks[0])
            fold_constants(block)
            for group in _group_stages(block):
                _outline_stages(group)
            for kernel in [inner for inner in block.ops if isinstance(inner, KernelOp)]:
                if kernel.parent is block and len(chain := _chain_from(kernel)) > 1:
                    _merge(chain)
