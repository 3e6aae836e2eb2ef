"""Where a kernel's result goes: a buffer of its own, or its place in a concatenation."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.conv import ConcatOp, ContractOp, KernelOp, WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.memref import allocate
from convopt.dialects.types import element_of, shape_of
from convopt.ir.editing import emit
from convopt.lowering.outlining import outline


def _reads_any_strides(op: Operation) -> bool:
    if isinstance(op, KernelOp):
        return not any(isinstance(stage, ContractOp) and stage.is_indirect for stage in op.stages)
    return isinstance(op, ConcatOp)


class Placement:
    def __init__(self, block: Block) -> None:
        """A piece that cannot be computed in its place gets a kernel that copies it there."""
        self.allocated: list[SSAValue] = []
        self._buffers: dict[SSAValue, SSAValue] = {}
        self._homes: dict[SSAValue, tuple[ConcatOp, int]] = {}
        for concat in [op for op in block.ops if isinstance(op, ConcatOp)]:
            for position, (piece, start) in enumerate(zip(concat.pieces, concat.starts)):
                is_free = isinstance(piece.owner, KernelOp | ConcatOp) and piece not in self._homes
                if not is_free or not all(map(_reads_any_strides, users(piece))):
                    loops = {f"d{axis}": extent for axis, extent in enumerate(shape_of(piece))}
                    copy = WindowOp.get(Read(piece, [Index.of(name) for name in loops]), loops)
                    concat.operands[position] = emit(concat, copy)
                    (piece,) = outline([copy], "window").results
                self._homes[piece] = concat, start

    def buffer_for(self, result: SSAValue, before: Operation) -> SSAValue:
        """Made in front of `before`, when it is first asked for."""
        if result in self._buffers:
            return self._buffers[result]
        shape = shape_of(result)
        if result in self._homes:
            concat, start = self._homes[result]
            whole = self.buffer_for(concat.result, before)
            offsets = [start * (axis == concat.axis) for axis in range(len(shape))]
            assert isinstance(whole.type, MemRefType)
            steps = [1] * len(shape)
            part = memref.SubviewOp.from_static_parameters(whole, whole.type, offsets, shape, steps)
            buffer = emit(before, part)
            buffer.name_hint = result.name_hint
        else:
            buffer = emit(before, allocate(result.name_hint or "result", shape, element_of(result)))
            self.allocated.append(buffer)
        self._buffers[result] = buffer
        return buffer
