"""`conv-fold-padding`: let a convolution do the padding that a window did for it.

    %p = conv.window %x[n, c, h - 1, w - 1]   ->   %y = conv.convolution %x, %w pads [1, 1, 1, 1]
    %y = conv.convolution %p, %w

Legal where the window only adds cells around the spatial axes, and the convolution has no
padding yet or pads with the same value.
"""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt.dialects.conv import ConvolutionOp, WindowOp
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import shape_of


def _margins(window: WindowOp) -> list[tuple[int, int]] | None:
    """The cells added before and after each dimension; None if the window does more than pad."""
    (read,), margins = window.reads, []
    if len(read.subscripts) != len(window.loops) or not window.only_moves:
        return None
    for index, size, (name, extent) in zip(
        read.subscripts, shape_of(read.tensor), window.loops.items()
    ):
        before = -index.constant
        is_shift = index + before == Index.of(name) or (index.is_constant and extent == 1)
        if not is_shift or before < 0 or extent < before + size:
            return None
        margins.append((before, extent - before - size))
    return margins


def fold_padding(op: ConvolutionOp) -> ConvolutionOp | None:
    """The convolution that replaces `op`; None if its input is no padding that it can take over."""
    window, settings = op.image.owner, op.settings
    layout = settings.input_layout
    if not isinstance(window, WindowOp) or any(layout.halos) or not (margins := _margins(window)):
        return None
    spatial = [layout.order.index(letter) for letter in layout.spatial]
    if any(any(margin) for axis, margin in enumerate(margins) if axis not in spatial):
        return None
    if any(settings.pads) and settings.pad_value != window.fill_value:
        return None
    added = [margins[axis][end] for end in (0, 1) for axis in spatial]
    pads = [own + more for own, more in zip(settings.pads, added)]
    folded = ConvolutionOp.get(
        window.operands[0],
        op.filter,
        replace(settings, pads=pads, pad_value=window.fill_value),
        op.extra_reads,
        op.detach_region(0),
        op.result.type,
    )
    folded.attributes.update(op.attributes)
    folded.location = op.location
    Rewriter.replace_op(op, folded)
    if window.result.first_use is None:
        Rewriter.erase_op(window)
    return folded


@dataclass(frozen=True)
class ConvFoldPadding(ModulePass):
    """Merge a window that only pads into the convolutions that read it."""

    name = "conv-fold-padding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pending = [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]
        while pending:
            if folded := fold_padding(pending.pop()):
                pending.append(folded)
