from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.course.checks import (
    Array,
    check_at_most,
    check_no_empty_loops,
    check_values,
    random_arrays,
    require,
    small_integers,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.dialects.affine import ForOp
from convopt.multiples import ceil_div
from convopt.runtime.stats import LINE_BYTES, count_misses


@dataclass(frozen=True)
class Layers:
    """A depthwise convolution into `sums`; then the maximum of zero and of `pool` rows of it."""

    rows: int
    channels: int
    taps: int
    pool: int = 1
    pools_in_loop: bool = False
    """Then the maximum also takes in what `out` held."""
    skipped: int = 0
    """Rows at the top of the image, which the convolution does not read."""
    cropped: int = 0
    """Rows at the end of the sums, which the consumer does not read."""
    has_shortcut: bool = False
    """Then the maximum also takes in `image[j + 1]`. Two reads of one row need no lag."""
    in_place_at: int | None = None
    """If given, the consumer writes the image, from this row on."""

    @property
    def outputs(self) -> int:
        return self.rows - self.cropped - self.pool + 1

    @property
    def target(self) -> tuple[str, int]:
        return ("out", 0) if self.in_place_at is None else ("image", self.in_place_at)

    def arguments(self) -> dict[str, Array]:
        rows = {"image": self.skipped + self.rows + self.taps - 1, "filter": self.taps}
        rows |= {"sums": self.rows} | ({"out": self.outputs} if self.in_place_at is None else {})
        draw = small_integers if self.channels == 1 else random_arrays
        return draw(**{name: (extent, self.channels) for name, extent in rows.items()})

    def ir(self, buffers: Buffers) -> str:
        pixel = f"image[%i + %k + {self.skipped}, %c]"
        product = buffers.multiply_add("sums[%i, %c]", pixel, "filter[%k, %c]")
        ranges = {"i": range(self.rows), "k": range(self.taps), "c": range(self.channels)}
        producer = loops(ranges, product)

        ranges = {"j": range(self.outputs), "d": range(self.channels)}
        read = [f"sums[%j + {row}, %d]" for row in range(self.pool)]
        if self.pools_in_loop:
            ranges["r"], read = range(self.pool), ["sums[%j + %r, %d]", "out[%j, %d]"]
        read += ["image[%j + 1, %d]"] if self.has_shortcut else []
        body = ["%m0 = arith.constant 0.0 : f32"]
        for n, element in enumerate(read):
            body += [buffers.load(f"s{n}", element)]
            body += [f"%m{n + 1} = arith.maximumf %m{n}, %s{n} : f32"]
        body += [buffers.store(f"m{len(read)}", "{}[%j + {}, %d]".format(*self.target))]
        return buffers.function([producer, loops(ranges, *body)])

    def expected(self, arguments: dict[str, Array]) -> dict[str, Array]:
        image, filter_ = arguments["image"].astype(np.float64), arguments["filter"]
        windows = (image[self.skipped + k :][: self.rows] for k in range(self.taps))
        sums = arguments["sums"] + sum(window * tap for window, tap in zip(windows, filter_))
        read = [sums[row:] for row in range(self.pool)]
        read += [arguments["out"]] if self.pools_in_loop else []
        read += [image[1:]] if self.has_shortcut else []
        name, first = self.target
        written = arguments[name].astype(np.float64)
        written[first:][: self.outputs] = np.max([r[: self.outputs] for r in read], 0, initial=0)
        return {"sums": sums, name: written}

    def __str__(self) -> str:
        remarks = {
            f"pooling {self.pool} rows{' in a loop' * self.pools_in_loop}": self.pool > 1,
            f"reading image[i + k + {self.skipped}]": self.skipped,
            f"consuming only {self.outputs} rows": self.cropped,
            "also reading image[j + 1]": self.has_shortcut,
            f"writing image[j + {self.in_place_at}]": self.in_place_at is not None,
        }
        sizes = f"{self.rows} rows, {self.channels} channels, {self.taps} taps"
        return ", ".join([sizes, *(remark for remark, holds in remarks.items() if holds)])


def _case(layers: Layers) -> Case:
    arguments = layers.arguments()
    lag = max(layers.pool - 1, layers.target[1] - layers.skipped)
    iterations = max(layers.rows, layers.outputs + lag)

    def check(module: ModuleOp) -> str:
        check_no_empty_loops(module)
        nests = [op for op in entry_function(module).body.ops if isinstance(op, ForOp)]
        require(len(nests) == 1, f"there are {len(nests)} outer loops; fuse them into one")
        check_values(module, arguments, layers.expected(arguments))
        require(
            nests[0].trip_count == iterations,
            f"the fused loop runs {nests[0].trip_count} times; the least lag takes {iterations}",
        )
        lines = sum(ceil_div(array.nbytes, LINE_BYTES) for array in arguments.values())
        return check_at_most(count_misses(module), lines, "cache misses")

    return Case(str(layers), layers.rows * layers.channels, layers.ir(Buffers(arguments)), check)


def parts(random: Random) -> list[Part]:
    tiny, large = partial(Layers, 4, 1, 2), partial(Layers, random.randint(20, 24), 512, 3)

    def small(taps: int, **settings: Any) -> Layers:
        return Layers(random.randint(6, 9), random.randint(2, 3), taps, **settings)

    relu = [tiny(), small(3, cropped=2), small(4, has_shortcut=True), large()]
    pooled = [tiny(pool=2), small(3, pool=3, pools_in_loop=True), small(4, pool=4), large(pool=2)]
    in_place = [tiny(in_place_at=1), small(4, in_place_at=2), large(in_place_at=0)]
    in_place += [small(3, skipped=skipped, in_place_at=2) for skipped in (1, 3)]
    return [
        Part("convolution and ReLU", 3, list(map(_case, relu))),
        Part("ReLU and pooling", 4, list(map(_case, pooled))),
        Part("in place", 3, list(map(_case, in_place))),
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
