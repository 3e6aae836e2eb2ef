from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.course.checks import check_at_most, check_values, random_arrays, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.dialects.affine import ForOp
from convopt.multiples import ceil_div
from convopt.runtime.stats import LINE_BYTES, count_misses


def _case(rows: int, channels: int, taps: int, pool: int = 1, in_place_at: int = -1) -> Case:
    """A depthwise convolution into `sums`; then the maximum of zero and of `pool` rows of it."""
    outputs, is_in_place = rows - pool + 1, in_place_at >= 0
    shapes = {"image": rows + taps - 1, "filter": taps, "sums": rows}
    shapes |= {} if is_in_place else {"out": outputs}
    arguments = random_arrays(**{name: (extent, channels) for name, extent in shapes.items()})
    buffers = Buffers(arguments)
    target, first = ("image", in_place_at) if is_in_place else ("out", 0)

    product = buffers.multiply_add("sums[%i, %c]", "image[%i + %k, %c]", "filter[%k, %c]")
    producer = loops({"i": range(rows), "k": range(taps), "c": range(channels)}, product)
    body = ["%m0 = arith.constant 0.0 : f32"]
    for row in range(pool):
        body += [buffers.load(f"s{row}", f"sums[%j + {row}, %d]")]
        body += [f"%m{row + 1} = arith.maximumf %m{row}, %s{row} : f32"]
    body += [buffers.store(f"m{pool}", f"{target}[%j + {first}, %d]")]
    consumer = loops({"j": range(outputs), "d": range(channels)}, *body)

    image, filter_ = arguments["image"].astype(np.float64), arguments["filter"]
    sums = arguments["sums"] + sum(image[k : k + rows] * filter_[k] for k in range(taps))
    pooled = np.max([sums[row : row + outputs] for row in range(pool)], axis=0, initial=0)
    written = arguments[target].astype(np.float64)
    written[first : first + outputs] = pooled

    def check(module: ModuleOp) -> str:
        nests = [op for op in entry_function(module).body.ops if isinstance(op, ForOp)]
        require(
            len(nests) == 1, f"there are {len(nests)} outer loops; they should be fused into one"
        )
        check_values(module, arguments, {"sums": sums, target: written})
        require(
            nests[0].trip_count == rows + first,
            f"the fused loop runs {nests[0].trip_count} times; the least lag takes {rows + first}",
        )
        lines = sum(ceil_div(array.nbytes, LINE_BYTES) for array in arguments.values())
        return check_at_most(count_misses(module), lines, "cache misses")

    label = f"{rows} rows, {channels} channels, {taps} taps"
    label += f", pooling {pool} rows" if pool > 1 else ""
    label += f", writing image[j + {first}]" if is_in_place else ""
    return Case(label, rows * channels, buffers.function([producer, consumer]), check)


def parts(random: Random) -> list[Part]:
    def sizes() -> list[tuple[int, int, int]]:
        """The last does not fit in the cache."""
        small = [(random.randint(5, 9), random.randint(2, 3), taps) for taps in (3, 4)]
        return [*small, (random.randint(20, 24), 512, 3)]

    return [
        Part("convolution and ReLU", 3, [_case(*size) for size in sizes()]),
        Part("ReLU and pooling", 4, [_case(*s, pool=p) for s, p in zip(sizes(), (2, 4, 2))]),
        Part("in place", 3, [_case(*s, in_place_at=at) for s, at in zip(sizes(), (1, 2, 0))]),
    ]


_STEPS = ("fuse", "fuse_at", "shift")

EXERCISE = Exercise(
    "Fuse a convolution with its ReLU, and repair an illegal fusion",
    parts,
    forbidden=(
        "convopt.lowering",
        "convopt.analysis.dependences",
        *(f"convopt.passes.loops.{step}" for step in _STEPS),
    ),
)
