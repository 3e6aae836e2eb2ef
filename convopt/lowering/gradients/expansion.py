"""Emitting the ops that replace one gradient op."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.analysis.calls import LAYER
from convopt.dialects.conv import ConvolutionOp, WindowOp
from convopt.dialects.conv.geometry import Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.types import element_of, tensor_of
from convopt.ir.editing import emit
from convopt.lowering.relayout import converted, relayout


class Expansion:
    def __init__(self, op: Operation) -> None:
        self._op, self._element = op, element_of(op.results[0])
        self._name = op.results[0].name_hint or op.name.removeprefix("conv.")

    def emit(self, role: str, op: Operation) -> SSAValue:
        result = emit(self._op, op)
        op.location, result.name_hint = self._op.location, f"{self._name}_{role}"
        return result

    def window(self, role: str, read: Read, loops: Loops, fill: float = 0) -> SSAValue:
        return self.emit(role, WindowOp.get(read, loops, fill))

    def relayout(
        self,
        tensor: SSAValue,
        old: Layout,
        new: Layout,
        batch: int,
        channels: int,
        sizes: Sequence[int],
    ) -> SSAValue:
        if old == new:
            return tensor
        return self.emit(new.order, relayout(tensor, old, new, batch, channels, sizes))

    def convolution(
        self,
        image: SSAValue,
        filter_: SSAValue,
        settings: Settings,
        element: Attribute | None = None,
    ) -> SSAValue:
        """The result has the gradient's element type, unless another is given."""
        settings = settings.completed(image.type)
        shape = settings.result_shape(image.type, filter_.type)
        result = tensor_of(element or self._element, shape)
        op = ConvolutionOp.get(image, filter_, settings, result=result)
        op.attributes[LAYER] = self._op.attributes.get(LAYER, StringAttr(self._name))
        return self.emit("part", op)

    def rounded(self, sums: SSAValue) -> SSAValue:
        """In the gradient's element type."""
        if element_of(sums) == self._element:
            return sums
        return self.emit("rounded", converted(sums, self._element))
