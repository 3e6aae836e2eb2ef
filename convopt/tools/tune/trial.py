"""One layer compiled on its own, in such a way that it runs as it does in its network.

There a layer finds its input, its scratch and its output's memory in the caches, but its weights
have not been read since the last inference. So a trial holds the layer twice, with weights of its
own each time. After a run of the network, the first copy warms all else, and the second is timed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import LAYER
from convopt.dialects.constants import constant_elements, from_array
from convopt.dialects.conv.scalar import append
from convopt.dialects.types import element_of
from convopt.errors import ignoring_remarks
from convopt.lowering.algorithms import MIXING
from convopt.lowering.algorithms.layer import Layer
from convopt.lowering.choices import Choice, layer_key
from convopt.lowering.select import PinnedSelection
from convopt.model.runner import NativeRunner, compile_natively
from convopt.model.signature import Array, Port
from convopt.pipeline import run_passes
from convopt.runtime.native.memory import aligned_array
from convopt.tools.tune.race import Timer
from convopt.tools.tune.validation import Validation

_WARMING, _TIMED = "warming", "timed"


@dataclass(frozen=True)
class Trial:
    runner: NativeRunner
    arrays: Sequence[Array]
    is_accurate: bool

    def seconds(self, timer: Timer) -> float:
        kernels = zip(self.runner.interface.layers, timer(self.runner, self.arrays))
        return sum(float(seconds) for kernel, seconds in kernels if kernel.name == _TIMED)

    def has_code_of(self, other: "Trial") -> bool:
        return self.runner.executable.program.code == other.runner.executable.program.code


class Testbed:
    """A layer's operands and its float64 answers. `lowering` are the passes after selection."""

    def __init__(self, layer: Layer, lowering: Sequence[ModulePass], threads: int) -> None:
        self._layer, self._lowering, self._threads = layer, lowering, threads
        self._validation = Validation(layer.op)
        self._result = Port.of("result", layer.op.result.type)

    def trial(self, choice: Choice) -> Trial:
        module = self._module()
        records = {layer_key(self._layer): choice.knobs}
        selection = PinnedSelection(threads=self._threads, choices=records)
        with ignoring_remarks():  # A nest that is left unscheduled just loses.
            run_passes(module, [selection, *self._lowering], verify_each=False)
            runner = NativeRunner(*compile_natively(module), self._threads)
        output = aligned_array(self._result.shape, self._result.dtype)
        is_accurate = self._validation.accepts(
            lambda operands: runner.run(self._arguments(operands))[-1],
            is_guarded=choice.algorithm in MIXING,
            has_half_weights=choice.plan.rounded,
        )
        arrays = [*self._arguments(self._validation.operands), output, output]
        return Trial(runner, arrays, is_accurate)

    def _arguments(self, operands: Sequence[Array]) -> list[Array]:
        pairs = zip(self._layer.op.operands, operands)
        return [array for value, array in pairs if constant_elements(value) is None]

    def _module(self) -> ModuleOp:
        op, block = self._layer.op, Block()

        def define(value: SSAValue, array: Array) -> SSAValue:
            if constant_elements(value) is not None:
                return append(block, arith.ConstantOp(from_array(array, element_of(value))))
            return block.insert_arg(value.type, len(block.args))

        operands, results = list(map(define, op.operands, self._validation.operands)), []
        for name in (_WARMING, _TIMED):
            copy = op.clone()
            copy.operands, copy.attributes[LAYER] = operands, StringAttr(name)
            results.append(append(block, copy))
        block.add_op(func.ReturnOp(*results))
        types = (block.arg_types, [result.type for result in results])
        return ModuleOp([func.FuncOp("main", types, Region(block))])
