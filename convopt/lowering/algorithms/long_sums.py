"""Direct convolution where the filter is larger than the result, as in a filter gradient.

    partial[p, oh, ow, n, f] = Σ padded[p, n, c, oh + kh, ow + kw] * filter[p, c, kh, kw, f]
    sums = Σ partial over the parts p

There are too few outputs to fill a register tile, so its rows run along the batch. The sum is cut
into parts, by channels and by lines of the filter. A part stays in the cache and can go to a thread
of its own, and two short sums lose fewer digits than a long one.
"""

from itertools import product
from math import isqrt, prod

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp, ReduceOp, WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_bytes, is_float
from convopt.lowering import cost
from convopt.lowering.algorithms.layer import Layer, variables
from convopt.lowering.algorithms.plan import Plan
from convopt.multiples import ceil_div

_ACCURATE_DEPTH = 2048  # A sum of so many equal terms, the worst case, is off by up to 3e-5.


def _divisors(number: int) -> list[int]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def _is_planar(layer: Layer) -> bool:
    return not layer.settings.input_layout.order.endswith("n")


def _block(layer: Layer) -> int:
    """How many members of the batch are copied together. Adjacent ones go a vector at a time."""
    lanes = layer.target.lanes(element_bytes(layer.op.accumulator))
    return layer.geometry.batch if _is_planar(layer) else min(layer.geometry.batch, lanes)


def plans(layer: Layer) -> list[Plan]:
    """None for a constant filter, which the other plans pack ahead of time."""
    geometry = layer.geometry
    is_long = geometry.taps >= prod(geometry.outputs) and is_float(layer.op.accumulator)
    if not is_long or layer.has_constant_filter or layer.is_depthwise or layer.filters == 1:
        return []
    cuts = product(_divisors(geometry.group_channels), _divisors(layer.axes[0].kernel))
    return [min((_plan(layer, parts) for parts in cuts), key=lambda plan: plan.cycles)]


def _plan(layer: Layer, parts: tuple[int, int]) -> Plan:
    geometry, target, size = layer.geometry, layer.target, element_bytes(layer.op.accumulator)
    depth, count = geometry.taps * geometry.group_channels // prod(parts), prod(parts)
    block = _block(layer)
    rows, all_rows = max(block, layer.axes[-1].output), prod(geometry.outputs)
    all_rows *= ceil_div(geometry.batch, block) * block
    tile = cost.register_tile(cost.Gemm(rows, layer.filters, depth, size), target)
    cells = geometry.group_channels // parts[0] * prod(_reaches(layer, parts).values())
    cycles = tile.cycles * all_rows / rows
    cycles += cost.copy_cycles(depth, layer.filters, size, target)
    cycles += cost.copy_cycles(cells, geometry.batch, size, target)
    cycles += 3 * all_rows * layer.filters * size / cost.L3_RATE
    if not cost.stays_in_l2((depth * tile.columns + cells * block) * size, target):
        cycles += all_rows / tile.rows * depth * layer.filters * size / cost.L3_RATE
    cycles *= 1 if depth <= _ACCURATE_DEPTH else 1.25
    if count % target.threads:  # Threads then divide each part, and pass its input between cores.
        cycles *= 1.2
    return Plan(cycles * count * geometry.groups, tile.columns, parts=parts)


def _taps(layer: Layer, parts: tuple[int, ...]) -> dict[str, int]:
    """Of one part."""
    first, *others = layer.axes
    return {f"k{first.letter}": first.kernel // parts[1]} | {
        f"k{a.letter}": a.kernel for a in others
    }


def _reaches(layer: Layer, parts: tuple[int, ...]) -> dict[str, int]:
    return {
        axis.letter: (axis.output - 1) * axis.stride + (taps - 1) * axis.dilation + 1
        for axis, taps in zip(layer.axes, _taps(layer, parts).values())
    }


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    geometry, block = layer.geometry, _block(layer)
    parts = dict(zip(["part_c", "part_k"], plan.parts))
    taps, reaches = _taps(layer, plan.parts), _reaches(layer, plan.parts)
    channels = {"c": geometry.group_channels // plan.parts[0]}
    skipped = Index.of("part_c") * channels["c"]
    first_tap = Index.of("part_k") * next(iter(taps.values()))
    blocks, members = {"block": ceil_div(geometry.batch, block)}, {"n": block}

    outer = parts | layer.group_loop
    cells = members | channels | reaches if _is_planar(layer) else channels | reaches | members
    loops, positions = outer | blocks | cells, variables(reaches)
    positions[0] += first_tap * layer.axes[0].dilation
    batch = Index.of("block") * block + Index.of("n")
    padded = layer.gather("padded", loops, batch, layer.channel + skipped, positions)

    outputs = {f"o{axis.letter}": axis.output for axis in layer.axes}
    under = {
        axis.letter: axis.padded_position(output, tap)
        for axis, output, tap in zip(layer.axes, variables(outputs), variables(taps))
    }
    line, *other_taps = variables(taps)
    weight = layer.settings.filter_layout.subscripts(
        layer.filter_number, Index.of("c") + skipped, [line + first_tap, *other_taps]
    )
    reads = [
        Read(padded, [index.substitute(under) for index in variables(loops)]),
        Read(layer.filter, weight),
    ]
    # The register tile's rows run along the last of these.
    rows = outputs | members if block >= layer.axes[-1].output else members | outputs
    loops = outer | blocks | rows | {"f": layer.filters}
    contraction = ContractOp.get(reads, loops, channels | taps, layer.op.accumulator)
    partial = layer.emit("partial", contraction)

    n, count = Index.of("n"), prod(plan.parts)
    place = dict(zip(parts, delinearize(Index.of("part" if count > 1 else 0), plan.parts)))
    place |= {"block": n // block, "n": n % block}
    read = Read(partial, [index.substitute(place) for index in variables(loops)])
    pixels = {"n": geometry.batch} | outputs
    loops = pixels | layer.group_loop | {"f": layer.filters}
    adding = ReduceOp.get(read, loops, {"part": count}, "add") if count > 1 else None
    sums = layer.emit("sums", adding or WindowOp.get(read, loops))
    return layer.finish(sums, pixels, variables(pixels))
