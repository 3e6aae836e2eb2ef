"""`conv-fold-padding`: let a convolution do the padding that a window did for it.

    %p = conv.window %x[n, c, h - 1, w - 1]   ->   %y = conv.convolution %x, %w pads [1, 1, 1, 1]
    %y = conv.convolution %p, %w

Legal where the window only adds cells around the spatial axes, and the convolution has no
padding yet or pads with the same value.

The pass also crops a constant filter whose outer taps meet nothing but zeros. A 3x3 filter with a
dilation of 24 on a 20x20 image becomes a pointwise one.
"""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt.dialects.constants import constant_elements, from_array, to_array
from convopt.dialects.conv import ConvolutionOp, WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.settings import Settings
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, shape_of
from convopt.ir.editing import emit
from convopt.multiples import ceil_div
from convopt.sizes import is_symbolic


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
        if (
            not is_shift
            or is_symbolic(before, extent - size)
            or before < 0
            or extent - size < before
        ):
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
    settings = replace(settings, pads=pads, pad_value=window.fill_value)
    return _rebuilt(op, window.operands[0], op.filter, settings)


def _idle_taps(axis: Axis) -> tuple[int, int]:
    """How many taps at each end of the kernel meet only padding. At least one tap remains."""
    if is_symbolic(axis.size):
        return 0, 0
    travel = (axis.output - 1) * axis.stride
    # The windows of the first and of the last output lie furthest in at either end.
    first = min(ceil_div(axis.before - travel, axis.dilation), axis.before // axis.dilation)
    overhang = axis.span - axis.before - axis.size
    last = min(ceil_div(overhang, axis.dilation), axis.after // axis.dilation)
    first = min(max(first, 0), axis.kernel - 1)
    return first, min(max(last, 0), axis.kernel - 1 - first)


def crop_filter(op: ConvolutionOp) -> None:
    settings, elements, axes = op.settings, constant_elements(op.filter), op.geometry.axes
    idle = list(map(_idle_taps, axes))
    if elements is None or settings.pad_value or not any(map(any, idle)):
        return
    kept = {a.letter: slice(first, a.kernel - last) for a, (first, last) in zip(axes, idle)}
    box = tuple(kept.get(letter, slice(None)) for letter in settings.filter_layout.order)
    cropped = arith.ConstantOp(from_array(to_array(elements)[box], element_of(op.filter)))
    cropped.result.name_hint = op.filter.name_hint
    spared = [taps[end] * axis.dilation for end in (0, 1) for axis, taps in zip(axes, idle)]
    pads = [own - less for own, less in zip(settings.pads, spared)]
    _rebuilt(op, op.image, emit(op, cropped), replace(settings, pads=pads))


def _rebuilt(
    op: ConvolutionOp, image: SSAValue, filter_: SSAValue, settings: Settings
) -> ConvolutionOp:
    """Replace `op`, and erase the window or the constant that only it has read."""
    operands, epilogue = dict.fromkeys([op.image, op.filter]), op.detach_region(0)
    new = ConvolutionOp.get(image, filter_, settings, op.extra_reads, epilogue, op.result.type)
    new.attributes.update(op.attributes)
    new.location = op.location
    Rewriter.replace_op(op, new)
    for operand in operands:
        if operand.first_use is None and isinstance(operand.owner, Operation):
            Rewriter.erase_op(operand.owner)
    return new


@dataclass(frozen=True)
class ConvFoldPadding(ModulePass):
    """Merge a window that only pads into the convolutions that read it, and crop idle taps."""

    name = "conv-fold-padding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pending = [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]
        while pending:
            if folded := fold_padding(convolution := pending.pop()):
                pending.append(folded)
            else:
                crop_filter(convolution)
