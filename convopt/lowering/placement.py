"""Where each tensor is: in a buffer of its own, in its place in a concatenation, or in a view."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.conv import ConcatOp, ContractOp, ElementwiseOp, KernelOp, WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Division, Index
from convopt.dialects.types import element_of, shape_of
from convopt.ir.editing import emit
from convopt.lowering.outlining import outline
from convopt.lowering.size_values import SizeValues


def _reads_any_strides(op: Operation) -> bool:
    if isinstance(op, KernelOp):
        return not any(isinstance(stage, ContractOp) and stage.is_indirect for stage in op.stages)
    return isinstance(op, ConcatOp | WindowOp)


def _writes_across_lines(op: Operation | Block) -> bool:
    """Whether a kernel's vectors go on from one line to the next. Gaps would break them up."""
    last = op.stages[-1] if isinstance(op, KernelOp) else None
    terms = (
        [i.single_term for i in last.destination[-1:]] if isinstance(last, ElementwiseOp) else []
    )
    return any(isinstance(term, Division) and term.remainder for term in terms)


def _copying(window: WindowOp) -> SSAValue:
    return outline([window], window.result.name_hint or "window").results[0]


class Placement:
    def __init__(self, block: Block, sizes: SizeValues) -> None:
        """A piece or a view that cannot be had for nothing gets a kernel that copies it."""
        self._sizes = sizes
        self.allocated: list[SSAValue] = []
        self._buffers: dict[SSAValue, SSAValue] = {}
        self._homes: dict[SSAValue, tuple[ConcatOp | WindowOp, int]] = {}
        self._slices: dict[WindowOp, Sequence[int]] = {}
        for concat in [op for op in block.ops if isinstance(op, ConcatOp)]:
            for position, (piece, start) in enumerate(zip(concat.pieces, concat.starts)):
                is_free = isinstance(piece.owner, KernelOp | ConcatOp) and piece not in self._homes
                if concat.axis == len(shape_of(piece)) - 1 and _writes_across_lines(piece.owner):
                    is_free = False
                if not is_free or not all(map(_reads_any_strides, users(piece))):
                    loops = {f"d{axis}": extent for axis, extent in enumerate(shape_of(piece))}
                    copy = WindowOp.get(Read(piece, [Index.of(name) for name in loops]), loops)
                    concat.operands[position] = emit(concat, copy)
                    piece = _copying(copy)
                self._homes[piece] = concat, start
        for window in [op for op in block.ops if isinstance(op, WindowOp)]:
            if not self._place_view(window):
                _copying(window)

    def _place_view(self, window: WindowOp) -> bool:
        (read,), readers = window.reads, users(window.result)
        if (starts := read.slice_starts(window.loops)) is not None:
            if is_free := all(map(_reads_any_strides, readers)):
                self._slices[window] = starts
            return is_free
        if read.tensor in self._homes or read.tensor.owner in self._slices:
            return False
        if not any(isinstance(op, func.ReturnOp) for op in readers):
            return True
        # The caller gets an allocation, so here it is the source that is the view.
        if is_free := isinstance(read.tensor.owner, KernelOp) and len(users(read.tensor)) == 1:
            self._homes[read.tensor] = window, 0
        return is_free

    def buffer_for(self, result: SSAValue, before: Operation) -> SSAValue:
        """Made in front of `before`, when it is first asked for."""
        if result not in self._buffers:
            self._buffers[result] = self._new_buffer(result, before)
            self._buffers[result].name_hint = self._buffers[result].name_hint or result.name_hint
        return self._buffers[result]

    def _new_buffer(self, result: SSAValue, before: Operation) -> SSAValue:
        shape, op = shape_of(result), result.owner
        if result in self._homes:
            home, start = self._homes[result]
            whole = self.buffer_for(home.result, before)
            if isinstance(home, WindowOp):
                return self._sizes.reshaped(before, whole, shape)
            starts = [start * (axis == home.axis) for axis in range(len(shape))]
            return self._sizes.sliced(before, whole, starts, shape)
        if isinstance(op, WindowOp) and op.operands[0] not in self._homes:
            if op in self._slices:
                return self._sizes.sliced(before, op.operands[0], self._slices[op], shape)
            return self._sizes.reshaped(before, op.operands[0], shape)
        buffer = self._sizes.allocate(
            before, result.name_hint or "result", shape, element_of(result)
        )
        self.allocated.append(buffer)
        return buffer
