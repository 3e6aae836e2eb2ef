from functools import cache
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_values, random_arrays
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.runtime.stats import LINE_BYTES, count_misses


def _cases(pixels: int, channels: int, filters: int) -> list[Case]:
    """The same layer with a loose budget, and with a tight one."""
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

    return [case(4), case(1.5)]


def parts(random: Random) -> list[Part]:
    def odd(least: int) -> int:
        return random.randrange(least, least + 8, 2)

    square = _cases(odd(91), 96, 96)
    deep = _cases(odd(21), 16 * random.randint(24, 28), 32)
    wide = _cases(odd(21), 32, 16 * random.randint(24, 28))
    loose, tight = zip(square, deep, wide)
    return [
        Part("within 4 times the least misses", 5, loose),
        Part("within 1.5 times the least misses", 5, tight),
    ]


EXERCISE = Exercise("Tile a 1x1 convolution to a budget of cache misses", parts)
