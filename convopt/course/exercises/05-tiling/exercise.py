from functools import cache
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_values, random_arrays
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.runtime.stats import LINE_BYTES, count_misses


def _cases(pixels: int, channels: int, filters: int, *factors: float) -> list[Case]:
    """The same layer with each budget, as a multiple of the least misses."""
    arguments = random_arrays(
        image=(pixels, channels), filter=(channels, filters), out=(pixels, filters)
    )
    image, filter_, out = arguments.values()
    buffers = Buffers(arguments)
    ranges = {"p": range(pixels), "f": range(filters), "c": range(channels)}
    body = buffers.multiply_add("out[%p, %f]", "image[%p, %c]", "filter[%c, %f]")
    ir = buffers.function([loops(ranges, body)])
    lines = sum(array.nbytes for array in arguments.values()) // LINE_BYTES

    @cache
    def misses(module: ModuleOp) -> int:
        check_values(module, arguments, {"out": out + image.astype(float) @ filter_})
        return count_misses(module)

    def case(factor: float) -> Case:
        return Case(
            f"{pixels} pixels, {channels} channels, {filters} filters",
            pixels * channels * filters,
            ir,
            lambda module: check_at_most(misses(module), int(factor * lines), "cache misses"),
        )

    return list(map(case, factors))


def parts(random: Random) -> list[Part]:
    def odd(least: int) -> int:
        return random.randrange(least, least + 8, 2)

    square = _cases(odd(91), 96, 96, 4, 1.5)
    deep = _cases(odd(21), 16 * random.randint(24, 28), 32, 4, 1.5)
    wide = _cases(odd(21), 32, 16 * random.randint(24, 28), 4, 1.5)
    loose, tight = zip(square, deep, wide)
    # These filters fit in the cache. Tiles that suit the square one cut them up, at a cost.
    fitting = [*_cases(odd(131), 256, 16, 1.05), *_cases(odd(131), 16, 256, 1.05)]
    return [
        Part("within 4 times the least misses", 5, loose),
        Part("near the least misses", 5, [*tight, *fitting]),
    ]


EXERCISE = Exercise("Tile a 1x1 convolution to a budget of cache misses", parts)
