"""Chains: layers that run band by band in one kernel, so that what they pass on stays in the cache.

Each layer keeps its algorithm. Only its block changes, to whole lines that divide its band, so that
all layers move down the image in step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log, prod

from convopt.dialects.conv import ConvolutionOp, ReduceOp, WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import GemmPlan
from convopt.dialects.index import Index
from convopt.dialects.types import bytes_of
from convopt.lowering import cost
from convopt.lowering.algorithms.common.algorithm import Tuning
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning.choices import Choice
from convopt.multiples import ceil_div, round_up

MAX_LAYERS = 3  # The time to schedule a kernel grows as the square of its size.
LEAST_GAIN = 0.03  # Of a chain's cycles. The estimates cannot tell less, and it compiles slower.
_MIN_BANDS = 3
_MAX_BAND = 16  # In lines of the last result. By then a halo hardly counts.


def can_join(layer: Layer, choice: Choice, is_first: bool) -> bool:
    """Whether it computes its result from the top down, a block of lines at a time."""
    has_blocks = isinstance(choice.plan, GemmPlan) and not choice.plan.pack
    strip = choice.variant.strip(layer) if len(layer.axes) == 2 and has_blocks else None
    return strip is not None and (is_first or not strip.copies_input)


def passes_lines(layer: Layer) -> bool:
    """Whether its result has one reader, and lies in memory line after line."""
    return layer.op.result.has_one_use() and layer.settings.output_layout == layer.channels_last


def follows(layer: Layer) -> ConvolutionOp | None:
    """The convolution whose result it reads."""
    producer = layer.op.image.owner
    is_linked = layer.is_channels_last and producer.parent is layer.op.parent
    return producer if is_linked and isinstance(producer, ConvolutionOp) else None


def pool_after(layer: Layer) -> Axis | None:
    """How a pool that reads the layer's result moves down the image."""
    reader = layer.op.result.get_user_of_unique_use() if passes_lines(layer) else None
    if isinstance(reader, WindowOp) and _keeps_order(reader):
        reader = reader.result.get_user_of_unique_use()
    if not isinstance(reader, ReduceOp) or len(reader.reads) > 1:
        return None
    # A wide pool takes one axis at a time, in stages that have bands of their own.
    if (len(reader.result_loops), len(reader.reduced_loops)) != (4, 2):
        return None
    (_, lines, *_), (batch, line, *others) = reader.result_loops, reader.reads[0].subscripts
    stride = line.slope(lines) or 0
    window = line - Index.of(lines) * stride
    is_apart = not any(index.uses(lines) for index in others) and not batch.uses(lines)
    if stride < 1 or not is_apart or any(map(window.uses, reader.result_loops)):
        return None
    low, high = reader.interval(window)
    return Axis("h", layer.axes[0].output, int(high - low) + 1, stride)


def _keeps_order(window: WindowOp) -> bool:
    shifted = [index - index.constant for index in window.reads[0].subscripts]
    loops = window.loops.items()
    pairs = zip(shifted, loops)
    return len(shifted) == len(loops) and all(i == Index.of(k) or n == 1 for i, (k, n) in pairs)


@dataclass(frozen=True)
class Chain:
    """Convolutions, each of which reads the one before, and perhaps a pool after them."""

    layers: Sequence[Layer]
    alone: Sequence[Choice]
    """How each would be computed on its own."""
    pool: Axis | None = None

    @property
    def readers(self) -> list[Axis]:
        """How the result of each layer is read, as far as that happens within the chain."""
        return [*(layer.axes[0] for layer in self.layers[1:]), *filter(None, [self.pool])]

    @property
    def costliest(self) -> int:
        """The layer whose register tile is tuned."""
        return max(range(len(self.alone)), key=lambda n: self.alone[n].cycles)

    @property
    def saving(self) -> float:
        """The cycles that it takes to pass the results on, if each layer is a kernel."""
        sizes = (bytes_of(layer.op.result) for layer in self.layers[: len(self.readers)])
        return sum(cost.handover_cycles(size, self.layers[0].target) for size in sizes)

    def plan(self, tuning: Tuning) -> Choice | None:
        """None if the image is too small. `block_percent` scales the cost model's band."""
        tile = Tuning(tuning.panel, tuning.rows)
        found = {band: self._with_band(band, tile) for band in self._bands()}
        if not found:
            return None
        wanted = min(found, key=lambda band: found[band].cycles) * tuning.block_percent / 100
        return replace(found[min(found, key=lambda band: abs(log(band / wanted)))], tuning=tuning)

    def _heights(self, band: int) -> list[int]:
        """The lines that each layer computes for a band of the last result."""
        strides = [axis.stride for axis in self.readers]
        return [band * prod(strides[n:]) for n in range(len(self.layers))]

    def _bands(self) -> Iterator[int]:
        """Those for which each layer computes whole strips."""
        strips = [choice.variant.strip(layer) for layer, choice in zip(self.layers, self.alone)]
        for band in range(1, _MAX_BAND + 1):
            heights = self._heights(band)
            is_whole = all(strip and h % strip.lines == 0 for h, strip in zip(heights, strips))
            if is_whole and heights[-1] * _MIN_BANDS <= self.layers[-1].axes[0].output:
                yield band

    def _with_band(self, band: int, tile: Tuning) -> Choice:
        target, heights = self.layers[0].target, self._heights(band)
        bands = self.layers[-1].geometry.batch * ceil_div(
            self.layers[-1].axes[0].output, heights[-1]
        )
        members, cycles, rings, halo = list[Choice](), 0.0, 0, 0
        for n in reversed(range(len(self.layers))):
            layer, height = self.layers[n], heights[n]
            tuning = tile if n == self.costliest and tile.panel else self.alone[n].tuning
            reader = self.readers[n] if n < len(self.readers) else None
            # A ring holds whole blocks, so they should be no taller than the halo that it keeps.
            tallest = reader.overlap if reader and reader.overlap else height
            choice, block_lines = _in_whole_lines(layer, self.alone[n], tuning, height, tallest)
            lines = layer.geometry.batch * layer.axes[0].output
            if reader:
                halo = round_up(halo * reader.stride + reader.overlap, block_lines)
                ring = height + round_up(reader.overlap, block_lines)
                rings += ring * bytes_of(layer.op.result) // lines
                choice = _planned(choice, band=height, parts=target.threads * (target.threads > 1))
            # All wait for the thread with the most bands, which has also computed its own halo.
            longest = min(ceil_div(bands, target.threads) * height + halo, lines)
            cycles += choice.cycles * target.threads * longest / lines
            members.insert(0, choice)
        cycles += cost.banding_cycles(rings, [own.weight_bytes for own in members], bands, target)
        return replace(members[self.costliest], cycles=cycles, members=tuple(members))


def _planned(choice: Choice, **changes: int) -> Choice:
    return replace(choice, plan=replace(choice.plan, **changes))


def _in_whole_lines(
    layer: Layer, alone: Choice, tuning: Tuning, height: int, tallest: int
) -> tuple[Choice, int]:
    """The layer with the block nearest to its own that divides `height` lines, and its lines."""
    strip, plan = alone.variant.strip(layer), alone.plan
    assert strip is not None and isinstance(plan, GemmPlan)
    strips, most = height // strip.lines, ceil_div(tallest, strip.lines)
    divisors = (count for count in range(1, most + 1) if strips % count == 0)
    count = min(divisors, key=lambda count: abs(log(count * strip.rows / plan.block)))
    tuning = replace(tuning, block=count * strip.rows)
    choice = Choice.of(layer, alone.algorithm, alone.variant, tuning)
    return _planned(choice, shares=0), count * strip.lines
