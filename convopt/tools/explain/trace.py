"""Running the passes, and taking notes between them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp, NameLoc
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function, functions_of
from convopt.dialects.constants import constant_number
from convopt.dialects.conv import ConcatOp, KernelOp
from convopt.dialects.loop_view import print_loops
from convopt.dialects.types import bytes_of, is_memref, shape_of
from convopt.errors import ignoring_remarks
from convopt.frontend.linalg import ConvertLinalgToConv
from convopt.lowering.auto_schedule import AutoSchedule
from convopt.lowering.fuse_kernels import ConvFuseKernels
from convopt.lowering.recipes.matcher import plans_for
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.lowering.to_affine import ConvertConvToAffine
from convopt.model.lowering import needs_verifying
from convopt.model.runner import Interface, as_loops
from convopt.model.signature import Signature
from convopt.pipeline import run_passes
from convopt.target import find_target
from convopt.tools.explain.explanation import (
    ArenaBuffer,
    Concatenation,
    Explanation,
    FunctionFacts,
    Input,
    KernelFacts,
    Selection,
    Source,
)
from convopt.tools.explain.fusion import FusionTracker, source_of
from convopt.tools.explain.selection import explain_decision


def trace(module: ModuleOp, passes: Sequence[ModulePass]) -> Explanation:
    """Applies `passes` to `module`."""
    notes, plain_loops = _Notes(module), {}
    for current in passes:
        notes.before(current)
        run_passes(module, [current], verify_each=needs_verifying(passes))
        if isinstance(current, ConvertConvToAffine):
            plain_loops = {name: print_loops(f) for name, f in functions_of(module).items()}
    return notes.explanation(as_loops(module), plain_loops)


class _Notes:
    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._signature = Signature.of(entry_function(module))
        self._fusion: FusionTracker | None = None
        self._selections: dict[str, Selection] = {}
        self._kernels: dict[tuple[str, Attribute], list[KernelFacts]] = defaultdict(list)
        """By the name and the location that their calls will have."""
        self._outputs: dict[str, list[Source]] = {}
        self._matched: dict[str, list[str]] = {}
        """The plans that the matcher makes, by function."""

    def before(self, current: ModulePass) -> None:
        if isinstance(current, ConvertLinalgToConv):
            return
        self._fusion = self._fusion or FusionTracker(self._module)
        if isinstance(current, ConvSelectAlgorithm):
            self._fusion.note_folding(self._module)
            with ignoring_remarks():  # The pass itself will make them.
                for decision in current.decide(self._module):
                    self._selections[decision.name] = explain_decision(decision, current.algorithm)
        elif isinstance(current, ConvertConvToAffine):
            run_passes(self._module, [ConvFuseKernels()], verify_each=False)  # As the pass will.
            self._note_graph(entry_function(self._module), self._fusion)
        elif isinstance(current, AutoSchedule):
            for name, function in functions_of(self._module).items():
                self._matched[name] = [*map(str, plans_for(function, find_target(current.target)))]

    def _note_graph(self, entry: FuncOp, fusion: FusionTracker) -> None:
        """Tensors show what reads what. Buffers no longer do, since they are shared."""
        block = entry.body.blocks[0]
        makers: dict[SSAValue, Source] = {
            value: Input(port.name) for value, port in zip(block.args, self._signature.inputs)
        }

        def sources(values: Sequence[SSAValue]) -> list[Source]:
            for value in values:
                if isinstance(op := value.owner, ConcatOp) and value not in makers:
                    makers[value] = Concatenation(source_of(op), sources(op.pieces))
            return [makers[value] for value in values if value in makers]

        for kernel in (op for op in block.ops if isinstance(op, KernelOp)):
            # A reshape may have the name of the layer that it belongs to.
            name = kernel.layer.data
            selection = self._selections.get(name) if kernel.algorithm else None
            is_node = isinstance(kernel.main.location, NameLoc)
            facts = KernelFacts(
                source_of(kernel.main) if is_node and not selection else name,
                shape=shape_of(kernel.results[0]),
                plans=list(map(str, kernel.plans)),
                fused=fusion.fused_in(kernel),
                selection=selection,
                sources=sources(kernel.operands),
            )
            makers |= dict.fromkeys(kernel.results, facts)
            self._kernels[name, kernel.location].append(facts)
        assert block.last_op is not None
        for port, value in zip(self._signature.outputs, block.last_op.operands):
            self._outputs[port.name] = sources([value])

    def explanation(self, module: ModuleOp, plain_loops: dict[str, str]) -> Explanation:
        entry, bodies = entry_function(module), functions_of(module)
        calls = [op for op in entry.body.blocks[0].ops if isinstance(op, CallOp)]
        kernels: list[KernelFacts] = []
        functions: dict[str, FunctionFacts] = {}
        for layer, use in zip(Interface.of(module).layers, calls or [entry]):
            noted = self._kernels[layer.name, use.location]
            kernels.append(facts := noted.pop(0) if noted else KernelFacts(layer.name))
            body = bodies[use.callee.string_value()] if isinstance(use, CallOp) else entry
            facts.algorithm, facts.function = layer.algorithm, body.sym_name.data
            facts.kind, facts.contents, facts.flops = layer.kind, layer.contents, layer.flops
            facts.plans = facts.plans or self._matched.get(facts.function, [])
            facts.operand_bytes = sum(map(bytes_of, filter(is_memref, body.args)))
            if facts.function not in functions:
                steps = re.findall(r"[\w-]+(?:\{[^}]*\})?", layer.schedule)
                loops = plain_loops.get(facts.function, ""), print_loops(body)
                functions[facts.function] = FunctionFacts(len(kernels), steps, *loops)
        return Explanation(
            self._signature.inputs, self._outputs, kernels, functions, _arena_buffers(calls)
        )


def _arena_buffers(calls: Sequence[CallOp]) -> list[ArenaBuffer]:
    buffers: dict[memref.ViewOp, ArenaBuffer] = {}
    for number, call in enumerate(calls, 1):
        for view in filter(None, map(_arena_view, call.operands)):
            offset = int(constant_number(view.byte_shift) or 0)
            new = ArenaBuffer(offset, bytes_of(view.result), number, number)
            buffers.setdefault(view, new).last = number
    return list(buffers.values())


def _arena_view(value: SSAValue) -> memref.ViewOp | None:
    """The view of the arena that `value` is, or is a piece of."""
    while isinstance(op := value.owner, Operation) and op.operands:
        if isinstance(op, memref.ViewOp):
            return op
        value = op.operands[0]
    return None
