from functools import cache
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_values, random_arrays, require
from convopt.course.cycles import LANES, MULTIPLIES_PER_CYCLE, cost_of
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution
from convopt.course.nests import Buffers, loops
from convopt.dialects.types import lanes_of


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
        for value in (result for op in module.walk() for result in op.results):
            require(
                lanes_of(value) <= LANES, f"the core has {LANES} lanes, too few for {value.type}"
            )
        cost, least = cost_of(module), layer.multiplications / (LANES * MULTIPLIES_PER_CYCLE)
        return least / cost.cycles, cost.bottleneck

    def case(goal: float, flops: int = 0) -> Case:
        def check(module: ModuleOp) -> str:
            share, found = measure(module)
            require(share >= goal, f"{share:.1%} of peak is short of {goal:.0%}: {found}")
            return f"{share:.1%} of peak: {found}"

        label = f"{height}x{width} outputs, {channels} channels, {filters} filters"
        return Case(label, layer.multiplications, ir, check, flops=flops)

    return [case(0.1, 2 * layer.multiplications if is_timed else 0), case(0.35), case(0.75)]


def parts(random: Random) -> list[Part]:
    drawn = _cases(
        random.randint(2, 4), 12, random.randint(16, 24), 16 * random.randint(1, 2), False
    )
    # The leaderboard compares everyone on one layer, whatever the seed.
    vectors, registers, tile = zip(drawn, _cases(8, 24, 32, 32, is_timed=True))
    return [
        Part("10% of peak", 3, vectors),
        Part("35% of peak", 3, registers),
        Part("75% of peak", 4, tile),
    ]


EXERCISE = Exercise("Schedule a 3x3 layer as near to peak as you can", parts)
