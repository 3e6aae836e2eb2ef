from functools import cache
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_values, random_arrays, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution
from convopt.course.nests import Buffers, loops
from convopt.dialects.types import bytes_of, lanes_of
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.runtime.stats import count_misses, count_operations
from convopt.runtime.stats.cache import MOST_ACCESSES
from convopt.runtime.stats.counts import is_in_registers

# The core that the handout describes.
LANES = 8
TILE_REGISTERS = 12
MULTIPLIES_PER_CYCLE = 2
INSTRUCTIONS_PER_CYCLE = 3
CYCLES_PER_MISS = 2


def _cycles(module: ModuleOp) -> tuple[float, str]:
    """And what they come from."""
    module = with_marked_loops_unrolled(module)
    for value in (result for op in module.walk() for result in op.results):
        require(lanes_of(value) <= LANES, f"the core has {LANES} lanes, too few for {value.type}")
        require(
            not is_in_registers(value) or bytes_of(value) <= 4 * LANES * TILE_REGISTERS,
            f"a tile of {value.type} does not fit in {TILE_REGISTERS} registers",
        )
    counts = count_operations(module)
    multiplies, accesses = counts.multiply_instructions, counts.loads + counts.stores
    issuing = max(
        multiplies / MULTIPLIES_PER_CYCLE, (multiplies + accesses) / INSTRUCTIONS_PER_CYCLE
    )
    found = (
        f"{multiplies:,} multiply instructions, {counts.loads:,} loads, {counts.stores:,} stores"
    )
    if accesses > MOST_ACCESSES // 4:  # Slow to simulate, and short of every goal anyway.
        return issuing, found
    misses = count_misses(module)
    return issuing + CYCLES_PER_MISS * misses, f"{found}, {misses:,} misses"


def _cases(height: int, width: int, channels: int, filters: int, is_timed: bool) -> list[Case]:
    """The same layer, with each share of peak to reach."""
    layer = Convolution((1, height + 2, width + 2, channels), (3, 3, channels, filters))
    arguments = random_arrays(image=layer.image[1:], filter=layer.filter, out=layer.result[1:])
    image, filter_, out = arguments.values()
    buffers = Buffers(arguments)
    extents = zip(("oh", "ow", "f", "kh", "kw", "c"), (height, width, filters, 3, 3, channels))
    body = buffers.multiply_add(
        "out[%oh, %ow, %f]", "image[%oh + %kh, %ow + %kw, %c]", "filter[%kh, %kw, %c, %f]"
    )
    ir = buffers.function([loops({name: range(extent) for name, extent in extents}, body)])

    @cache
    def measure(module: ModuleOp) -> tuple[float, str]:
        check_values(module, arguments, {"out": out + layer.compute(image[None], filter_)[0]})
        cycles, found = _cycles(module)
        return layer.multiplications / (LANES * MULTIPLIES_PER_CYCLE) / cycles, found

    def case(goal: float, flops: int = 0) -> Case:
        def check(module: ModuleOp) -> str:
            share, found = measure(module)
            require(share >= goal, f"{share:.1%} of peak is short of {goal:.0%}: {found}")
            return f"{share:.1%} of peak: {found}"

        label = f"{height}x{width} outputs, {channels} channels, {filters} filters"
        return Case(label, layer.multiplications, ir, check, flops=flops)

    return [case(0.2, 2 * layer.multiplications if is_timed else 0), case(0.4), case(0.75)]


def parts(random: Random) -> list[Part]:
    drawn = _cases(
        random.randint(2, 4), 12, random.randint(16, 24), 16 * random.randint(1, 2), False
    )
    # The leaderboard compares everyone on one layer, whatever the seed.
    vectors, registers, tile = zip(drawn, _cases(8, 24, 32, 32, is_timed=True))
    return [
        Part("20% of peak", 3, vectors),
        Part("40% of peak", 3, registers),
        Part("75% of peak", 4, tile),
    ]


EXERCISE = Exercise("Schedule a 3x3 layer as near to peak as you can", parts)
