"""One kernel compiled on its own, in such a way that it runs as it does in its network.

There a layer finds its input, its scratch and its output's memory in the caches, but its weights
have not been read since the last inference. So a trial holds the layer twice, with weights of its
own each time. After a run of the network, the first copy warms all else, and the second is timed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import LAYER
from convopt.dialects.constants import constant_elements, from_array
from convopt.dialects.conv.scalar import append
from convopt.dialects.types import element_of
from convopt.errors import ignoring_remarks
from convopt.lowering.accuracy.rounding import FAST_TOLERANCE, TOLERANCE
from convopt.lowering.algorithms import MIXING
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning.choices import Choice, layer_key
from convopt.lowering.select import PinnedSelection
from convopt.model.runner import NativeRunner, compile_natively
from convopt.model.signature import port_of
from convopt.pipeline import run_passes
from convopt.ports import Array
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
        return sum(float(seconds) for kernel, seconds in kernels if _TIMED in kernel.name)

    def has_code_of(self, other: "Trial") -> bool:
        return self.runner.executable.program.code == other.runner.executable.program.code


def _room_for(choice: Choice) -> float:
    """Its tolerance, as a multiple of that of f32."""
    if choice.algorithm == "int16":
        return FAST_TOLERANCE / TOLERANCE
    return (
        1
        + (any("rounded" in own.knobs for own in choice.for_each_layer))
        * float(np.finfo(np.float16).eps)
        / TOLERANCE
    )


class Testbed:
    """A kernel's operands and its float64 answers. `lowering` are the passes after selection."""

    def __init__(
        self, layers: Sequence[Layer], lowering: Sequence[ModulePass], threads: int
    ) -> None:
        self._layers, self._lowering, self._threads = layers, lowering, threads
        self._validation = Validation(*(layer.op for layer in layers))
        self._result = port_of("result", layers[-1].op.result.type)

    def trial(self, choice: Choice) -> Trial:
        module = self._module()
        records = {layer_key(*self._layers): choice.knobs}
        selection = PinnedSelection(
            threads=self._threads, precision=self._layers[0].precision, choices=records
        )
        with ignoring_remarks():  # A nest that is left unscheduled just loses.
            run_passes(module, [selection, *self._lowering], verify_each=False)
            runner = NativeRunner(*compile_natively(module), self._threads)
        output = aligned_array(self._result.shape, self._result.dtype)
        is_accurate = self._validation.accepts(
            lambda operands: runner.run(self._arguments(operands))[-1],
            is_guarded=any(own.algorithm in MIXING for own in choice.for_each_layer),
            room=_room_for(choice),
        )
        arrays = [*self._arguments(self._validation.operands), output, output]
        return Trial(runner, arrays, is_accurate)

    def _arguments(self, operands: Sequence[Array]) -> list[Array]:
        pairs = zip(self._validation.values, operands)
        return [array for value, array in pairs if constant_elements(value) is None]

    def _module(self) -> ModuleOp:
        block = Block()

        def define(value: SSAValue, array: Array) -> SSAValue:
            if constant_elements(value) is not None:
                return append(block, arith.ConstantOp(from_array(array, element_of(value))))
            return block.insert_arg(value.type, len(block.args))

        defined = list(map(define, self._validation.values, self._validation.operands))
        results: list[SSAValue] = []
        for name in (_WARMING, _TIMED):
            image, others = defined[0], iter(defined[1:])
            for layer in self._layers:
                copy = layer.op.clone()
                copy.operands = [image, *islice(others, len(copy.operands) - 1)]
                copy.attributes[LAYER] = StringAttr(name)
                image = append(block, copy)
            results.append(image)
        block.add_op(func.ReturnOp(*results))
        types = (block.arg_types, [result.type for result in results])
        return ModuleOp([func.FuncOp("main", types, Region(block))])
