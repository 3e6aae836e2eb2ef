"""Direct convolution where the filter is larger than the result, as in a filter gradient.

    partial[p, oh, ow, n, f] = Σ padded[p, n, c, oh + kh, ow + kw] * filter[p, c, kh, kw, f]
    sums = Σ partial over the parts p

There are too few outputs to fill a register tile, so its rows run along the batch. The sum is cut
into parts, by channels and by lines of the filter. A part stays in the cache and can go to a thread
of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import isqrt, prod

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp, ReduceOp, WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan, ProductPlan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import is_float
from convopt.lowering import cost
from convopt.lowering.accuracy.rounding import LONGEST_PRODUCT_SUM
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.multiples import ceil_div, round_up


def _divisors(number: int) -> list[int]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def _is_planar(layer: Layer) -> bool:
    return not layer.settings.input_layout.order.endswith("n")


def _block(layer: Layer) -> int:
    """How many members of the batch are copied together. Adjacent ones go a vector at a time."""
    return layer.geometry.batch if _is_planar(layer) else min(layer.geometry.batch, layer.lanes)


def _taps(layer: Layer, parts: tuple[int, ...]) -> dict[str, int]:
    """The loops over the taps of one part."""
    first = layer.axes[0]
    return layer.taps | {f"k{first.letter}": first.kernel // parts[1]}


def _reaches(layer: Layer, parts: tuple[int, ...]) -> dict[str, int]:
    return {
        axis.letter: (axis.output - 1) * axis.stride + (taps - 1) * axis.dilation + 1
        for axis, taps in zip(layer.axes, _taps(layer, parts).values())
    }


@dataclass(frozen=True)
class LongSums(Algorithm):
    parts: tuple[int, int]
    """Into how many parts the channels are cut, and the lines of the filter."""

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        """None for a constant filter, which the other algorithms pack ahead of time."""
        geometry = layer.geometry
        is_long = geometry.taps >= prod(geometry.outputs) and is_float(layer.op.accumulator)
        if not is_long or layer.has_constant_filter or layer.is_depthwise or layer.filters == 1:
            return []
        cuts = product(_divisors(geometry.group_channels), _divisors(layer.axes[0].kernel))
        return [min(map(cls, cuts), key=lambda variant: variant.estimate(layer, Tuning()).cycles)]

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        geometry, target, size = layer.geometry, layer.target, layer.sum_bytes
        count, block, last = prod(self.parts), _block(layer), layer.axes[-1]
        depth = geometry.taps * geometry.group_channels // count
        channels = geometry.group_channels // self.parts[0]
        cells = channels * prod(_reaches(layer, self.parts).values())
        rows, length = ("n", block) if block >= last.output else (f"o{last.letter}", last.output)
        step = (cells if rows == "n" else last.stride) if _is_planar(layer) else 1
        most_rows = cost.max_rows(step * size, target)
        gemm = cost.Gemm(length, layer.filters, depth, size, max_rows=most_rows)
        tile = cost.register_tile(gemm, target, tuning.panel, tuning.rows)
        all_rows = prod(geometry.outputs) * round_up(geometry.batch, block)
        cycles = tile.cycles * all_rows / length
        cycles += cost.copy_cycles(depth, layer.filters, size, target)
        cycles += cost.copy_cycles(cells, geometry.batch, size, target)
        cycles += 3 * all_rows * layer.filters * size / target.rates.l3
        if not cost.stays_in_l2((depth * tile.columns + cells * block) * size, target):
            cycles += all_rows / tile.rows * depth * layer.filters * size / target.rates.l3
        cycles *= 1 if depth <= LONGEST_PRODUCT_SUM else 1.25
        if count % target.threads:  # Threads divide each part, and pass its input between cores.
            cycles *= 1.2
        plan = ProductPlan(rows, "f", tile.shape, cost.parts(gemm, tile, target))
        return Estimate(plan, cycles * count * geometry.groups)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer = stages.layer
        geometry, block = layer.geometry, _block(layer)
        parts = dict(zip(["part_c", "part_k"], self.parts))
        taps, reaches = _taps(layer, self.parts), _reaches(layer, self.parts)
        channels = {"c": geometry.group_channels // self.parts[0]}
        skipped = Index.of("part_c") * channels["c"]
        first_tap = Index.of("part_k") * next(iter(taps.values()))
        blocks, members = {"block": ceil_div(geometry.batch, block)}, {"n": block}

        outer = parts | layer.group_loop
        cells = members | channels | reaches if _is_planar(layer) else channels | reaches | members
        loops, positions = outer | blocks | cells, variables(reaches)
        positions[0] += first_tap * layer.axes[0].dilation
        batch = Index.of("block") * block + Index.of("n")
        padded = stages.gather("padded", loops, batch, layer.channel + skipped, positions)

        outputs = layer.outputs
        cells = map(Axis.padded_position, layer.axes, variables(outputs), variables(taps))
        under = dict(zip(reaches, cells))
        line, *other_taps = variables(taps)
        weight = layer.settings.filter_layout.subscripts(
            layer.filter_number, Index.of("c") + skipped, [line + first_tap, *other_taps]
        )
        reads = [
            Read(padded, [index.substitute(under) for index in variables(loops)]),
            Read(layer.filter, weight),
        ]
        rows = outputs | members if plan.rows == "n" else members | outputs
        loops = outer | blocks | rows | {"f": layer.filters}
        contraction = ContractOp.get(reads, loops, channels | taps, layer.op.accumulator)
        partial = stages.emit("partial", contraction)

        n, count = Index.of("n"), prod(self.parts)
        place = dict(zip(parts, delinearize(Index.of("part" if count > 1 else 0), self.parts)))
        place |= {"block": n // block, "n": n % block}
        read = Read(partial, [index.substitute(place) for index in variables(loops)])
        pixels = {"n": geometry.batch} | outputs
        loops = pixels | layer.group_loop | {"f": layer.filters}
        adding = ReduceOp.get(read, loops, {"part": count}, "add") if count > 1 else None
        sums = stages.emit("sums", adding or WindowOp.get(read, loops))
        return stages.finish(sums, pixels, variables(pixels))
