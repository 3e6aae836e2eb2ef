"""Direct convolution: the definition, on a padded copy of the input.

sums[n, oh, ow, f] = Σ padded[n, oh + kh, ow + kw, c] * weights[kh, kw, c, f]

A depthwise layer does so little with each input that the copy would cost as much again. It reads
the input in place, and leaves out the taps that would meet padding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from convopt.dialects.conv.geometry import Axis, Layout
from convopt.dialects.conv.plans import GemmPlan, Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import bytes_of, element_bytes
from convopt.lowering import cost
from convopt.lowering.algorithms.common import estimate, packing, skipping
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Strip, Tuning
from convopt.lowering.algorithms.common.factors import for_dot_products
from convopt.lowering.algorithms.common.layer import MAX_PLANES, Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.sizes import highest, is_symbolic


def _working_layout(layer: Layer) -> Layout:
    stored = layer.settings.input_layout
    has_few_planes = layer.geometry.channels <= MAX_PLANES and not layer.is_depthwise
    last = layer.axes[-1]
    can_group = layer.factors.group == 1 or (stored.order[-1] == last.letter and last.dilation == 1)
    if has_few_planes and can_group and stored.is_plain:
        return stored
    return layer.channels_last


def _stacked_lines(layer: Layer) -> Layer | None:
    """A depthwise layer of bytes, in which a dot product takes the taps of several lines."""
    dots, stored = for_dot_products(layer.target, 1), layer.factors
    is_bytes = dots and dots.offset and (stored.input, stored.filter) == (dots.input, dots.filter)
    fits = _window(layer) and layer.geometry.group_filters == 1 and layer.has_constant_filter
    if not (dots and is_bytes and fits and layer.op.accumulator == i32):
        return None
    has_lines = len(layer.axes) > 1 and layer.axes[-2].kernel > 1
    return replace(layer, factors=dots, grouped=list(layer.taps)[-2]) if has_lines else None


def _with_grouped_taps(layer: Layer) -> Layer:
    """In channel planes, the products of a dot product are those of neighbouring taps."""
    if stacked := _stacked_lines(layer):
        return stacked
    is_planar = _working_layout(layer) != layer.channels_last
    return replace(layer, grouped=list(layer.taps)[-1]) if is_planar else layer


def _reaches(layer: Layer) -> dict[str, int]:
    taps = [axis.kernel for axis in layer.axes] if layer.is_depthwise else layer.taps.values()
    return {axis.letter: axis.reach + n - axis.kernel for axis, n in zip(layer.axes, taps)}


def _taps(layer: Layer) -> Iterator[Index]:
    """Taps that only fill a group have weights of zero. Repeating a line spares them a load."""
    for tap, count, axis in zip(variables(layer.taps), layer.taps.values(), layer.axes):
        if not layer.is_depthwise or count == axis.kernel:
            yield tap
        elif count == axis.kernel + 1:  # As in 0, 1, 2, 2. One broadcast loads the last two.
            yield (tap * axis.kernel + axis.kernel - 1) // count
        else:
            yield tap % axis.kernel


def _window(layer: Layer) -> cost.Window | None:
    last = layer.axes[-1]
    slides = layer.is_depthwise and 1 < last.kernel <= cost.MAX_WINDOW
    return cost.Window(last.kernel, last.stride, last.dilation) if slides else None


def _skips_all_padding(layer: Layer) -> bool:
    """The taps of a window are unrolled, so each row of a register tile can have its own."""
    is_plain = not layer.pad_value and not layer.needs_conversion
    is_plain &= not is_symbolic(*(axis.size for axis in layer.axes))
    return is_plain and bool(_window(layer)) and all(skipping.Skip(a).share for a in layer.axes)


def _skips(layer: Layer, rows: int) -> list[skipping.Skip]:
    """The last axis runs within a register tile of so many `rows`."""
    skips, last = list(map(skipping.Skip, layer.axes)), layer.axes[-1]
    if _skips_all_padding(layer):
        return [skip for skip in skips if skip.share < 1]
    skips = [skip for skip in skips[:-1] if f"k{skip.axis.letter}" != layer.grouped]
    along_rows = [] if _window(layer) else [skipping.Skip(last, rows)]
    return skipping.worthwhile(layer, [*skips, *along_rows])


def _is_gathered(layer: Layer) -> bool:
    if _skips_all_padding(layer):
        return False
    overreaches = any(
        highest(n - axis.size) > 0 for n, axis in zip(_reaches(layer).values(), layer.axes)
    )
    return layer.is_padded or layer.needs_conversion or overreaches


def _needs_copy(layer: Layer) -> bool:
    return _is_gathered(layer) or _working_layout(layer) != layer.settings.input_layout


def _rows(layer: Layer) -> dict[str, int]:
    return {"n": layer.geometry.batch} | layer.outputs


@dataclass(frozen=True)
class Direct(Algorithm):
    def strip(self, layer: Layer) -> Strip | None:
        return Strip(1)

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        layer = _with_grouped_taps(layer)
        geometry, first = layer.geometry, layer.axes[0]
        cells = geometry.batch * prod(axis.reach for axis in layer.axes)
        copying = estimate.gather_cycles(layer, cells) if _needs_copy(layer) else 0
        band = cells // (geometry.batch * first.reach) * first.span * geometry.channels
        band_bytes = band * element_bytes(layer.factors.input)
        is_read_again = len(layer.axes) > 1 and not _skips_all_padding(layer)
        if is_read_again and not cost.stays_in_l2(band_bytes, layer.target):
            copying += 2 * first.kernel * estimate.gather_cycles(layer, cells)
        is_copy = _is_gathered(layer)
        sizes = _reaches(layer).values() if is_copy else (axis.size for axis in layer.axes)
        step = layer.channels_read if _working_layout(layer) == layer.channels_last else 1
        elements = geometry.batch * layer.channels_read * prod(sizes)
        taps, row_step = prod(layer.taps.values()), step * layer.axes[-1].stride
        lhs = estimate.LeftOperand(_rows(layer), elements, taps, row_step, is_copy)
        lhs = replace(lhs, window=_window(layer))
        plan = estimate.gemm(layer, lhs, tuning, copying).plan
        share = skipping.share_of_taps(_skips(layer, plan.tile[0]))
        if layer.is_depthwise and isinstance(plan, GemmPlan) and plan.lines:
            # Each band fetches its halo from L2 again, and copies it, but does little with it.
            again = layer.axes[-2].overlap / (plan.block * layer.axes[-2].stride)
            copying += again * (copying + bytes_of(layer.image) / layer.target.rates.l2)
        return estimate.gemm(layer, lhs, tuning, copying, share)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        stages = stages.of(layer := _with_grouped_taps(stages.layer))
        layout, rows, batch = _working_layout(layer), _rows(layer), Index.of("n")
        cells = map(Axis.padded_position, layer.axes, variables(rows)[1:], _taps(layer))
        if _is_gathered(layer):
            extents = {"n": layer.geometry.batch, "c": layer.channels_read} | _reaches(layer)
            loops = {letter: extents[letter] for letter in layout.order}
            image = stages.gather("padded", loops, batch, Index.of("c"), variables(layout.spatial))
        else:
            image = stages.image_in(layout)
            cells = (cell - axis.before for cell, axis in zip(cells, layer.axes))
        inputs = Read(image, layout.subscripts(batch, layer.channel, list(cells)))
        inside = skipping.taps_inside(_skips(layer, plan.tile[0]))
        weights = packing.weights(stages, plan.panel)
        sums = stages.contract([inputs, weights], rows, layer.taps, where=inside)
        return stages.finish(sums, rows, variables(rows))
