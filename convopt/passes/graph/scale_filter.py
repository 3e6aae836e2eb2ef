"""`conv-scale-filter`: let a run-time scale of each input channel multiply the filter instead.

    %a = conv.elementwise %x[n, h, w, c], %s[c]       %v = conv.elementwise %w[h, w, c, f], %s[c]
         { x * s }                                ->       { w * s }
    %y = conv.convolution %a, %w                      %y = conv.convolution %x, %v

That is how a squeeze-and-excite block ends. Early in a network, the filter is far smaller than the
image, so a pass over the image goes away. A convolution is linear in both, so only the rounding
changes. It applies to a pointwise layer with a constant filter of f32 or f64, where all pixels of
the batch share one scale.
"""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32, f64
from xdsl.passes import ModulePass

from convopt.dialects.constants import constant_elements, from_array, to_array
from convopt.dialects.conv import ConvolutionOp, ElementwiseOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, shape_of
from convopt.ir import editing
from convopt.passes.graph.linear import is_only_yielded

# A run-time filter is packed in each call, and rules out pairs. These gain with more filters.
_PIXELS_PER_FILTER, _MAX_FILTERS = 16, 48


def _is_worthwhile(op: ConvolutionOp) -> bool:
    geometry, pixels = op.geometry, op.geometry.pixels
    is_small = isinstance(pixels, int) and geometry.filters * _PIXELS_PER_FILTER <= pixels
    return is_small and geometry.filters <= _MAX_FILTERS and geometry.groups == 1


def _factors(op: ConvolutionOp, product: ElementwiseOp) -> tuple[Read, Read] | None:
    """The image as it stands, and the scale in terms of a loop `c` over the channels."""
    code, layout = product.body.block, op.settings.input_layout
    if not product.is_plain or not layout.is_plain or len(code.ops) != 2 or len(code.args) != 2:
        return None
    if not isinstance(first := code.first_op, arith.MulfOp) or first.lhs is first.rhs:
        return None
    if not is_only_yielded(first.result):
        return None
    letters = zip(product.loops.items(), layout.order)
    names = {loop: Index.of(letter) if n != 1 else Index() for (loop, n), letter in letters}
    reads = [Read(r.tensor, [i.substitute(names) for i in r.subscripts]) for r in product.reads]
    for image, scale in (reads, reads[::-1]):
        is_whole = image.tensor.type == op.image.type and image.subscripts == [*names.values()]
        if is_whole and set(variables_of(scale.subscripts)) <= {"c"}:
            return image, scale
    return None


def scale_filter(op: ConvolutionOp) -> None:
    product, elements = op.image.owner, constant_elements(op.filter)
    if not isinstance(product, ElementwiseOp) or not op.image.has_one_use() or elements is None:
        return
    types = {element_of(op.image), element_of(op.filter), op.accumulator}
    if types not in ({f32}, {f64}) or not _is_worthwhile(op) or not op.geometry.is_pointwise:
        return
    if product.attributes or not (factors := _factors(op, product)):
        return
    (image, scale), stored = factors, op.settings.filter_layout
    # With the filters last, the weights are scaled and packed in whole vectors.
    order, old = f"{stored.spatial}cf", op.filter
    array = to_array(elements).transpose([stored.order.index(letter) for letter in order])
    weights = editing.emit(op, arith.ConstantOp(from_array(array, op.accumulator)))
    reads = [Read(weights, list(map(Index.of, order))), scale]
    loops = dict(zip(order, shape_of(weights)))
    scaled = ElementwiseOp.get(reads, loops, product.body.clone(), weights.type)
    weights.name_hint, scaled.result.name_hint = old.name_hint, product.result.name_hint
    scaled.location = product.location
    settings = replace(op.settings, layouts=[op.settings.layouts[0], order, op.settings.layouts[2]])
    operands = image.tensor, editing.emit(op, scaled)
    new = ConvolutionOp.get(*operands, settings, op.extra_reads, op.epilogue.clone())
    new.attributes.update(op.attributes)
    new.location, new.result.name_hint = op.location, op.result.name_hint
    editing.replace(op, [editing.emit(op, new)])
    for unused in (product.result, old):
        editing.erase_if_unused(unused)


@dataclass(frozen=True)
class ConvScaleFilter(ModulePass):
    """Move a run-time scale of each channel from a large image to a small pointwise filter."""

    name = "conv-scale-filter"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]:
            scale_filter(convolution)
