from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product
from math import prod
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.nesting import enclosing_loops
from convopt.course.checks import Array, check_no_empty_loops, check_values, random_arrays, require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.dialects.affine import StoreOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of

Offset = tuple[int, ...]
MARGIN = 3


@dataclass(frozen=True)
class Stencil:
    """`A[i + written] = B[i + other] - A[i + read] - ...`, for a vector `i` of counters."""

    ranges: dict[str, range]
    written: Offset
    reads: Sequence[Offset]
    other: Offset

    @property
    def arguments(self) -> dict[str, Array]:
        shape = [span.stop + MARGIN for span in self.ranges.values()]
        return random_arrays(A=shape, B=shape)

    def element(self, buffer: str, offset: Offset) -> str:
        subscripts = (Index.of(f"%{name}") + step for name, step in zip(self.ranges, offset))
        return f"{buffer}[{', '.join(map(str, subscripts))}]"

    @property
    def ir(self) -> str:
        buffers = Buffers(self.arguments)
        body = [buffers.load("v0", self.element("B", self.other))]
        for n, offset in enumerate(self.reads):
            body += [buffers.load(f"a{n}", self.element("A", offset))]
            body += [f"%v{n + 1} = arith.subf %v{n}, %a{n} : f32"]
        body += [buffers.store(f"v{len(self.reads)}", self.element("A", self.written))]
        return buffers.function([loops(self.ranges, *body)])

    def run(self, order: Sequence[str]) -> Array:
        """No analysis decides what is legal: the nest is simply run in that order."""
        a, b = (array.astype(np.float64) for array in self.arguments.values())
        for counters in product(*(self.ranges[name] for name in order)):
            here = np.array([counters[order.index(name)] for name in self.ranges])
            subtracted = sum(a[tuple(here + offset)] for offset in self.reads)
            a[tuple(here + self.written)] = b[tuple(here + self.other)] - subtracted
        return a


def _case(stencil: Stencil, order: Sequence[str]) -> Case:
    expected = stencil.run(list(stencil.ranges))

    def check(module: ModuleOp) -> None:
        stores = [op for op in module.walk() if isinstance(op, StoreOp)]
        require(len(stores) == 1, "the nest must keep its one store")
        # A loop is known by the subscript that it moves, whatever it is called now.
        moved = {v: name for i, name in zip(stores[0].get_indices(), "ijk") for v in i.variables()}
        found = [moved.get(loop.iv, name_of(loop)) for loop in enclosing_loops(stores[0])]
        require(found == list(order), f"the loops nest as {','.join(found)}")
        check_no_empty_loops(module)
        check_values(module, stencil.arguments, {"A": expected})

    read = [stencil.element("B", stencil.other), *(stencil.element("A", r) for r in stencil.reads)]
    label = f"{stencil.element('A', stencil.written)} = {' - '.join(read)}".replace("%", "")
    size, options = prod(map(len, stencil.ranges.values())), f"order={','.join(order)}"
    if len(changed := np.argwhere(stencil.run(order) != expected)):
        reason = f"this order changes the result, first at A{changed[0].tolist()}"
        return Case(label, size, stencil.ir, options=options, refuse_because=reason)
    return Case(label, size, stencil.ir, check, options)


def _cases(random: Random, *signs: Offset) -> list[Case]:
    """Every new order of a stencil that reads in these directions from the element it writes."""
    depth = len(signs[0])
    extents = random.sample(range(3, 6), depth)
    written = tuple(random.choice([-1, 0, 1]) for _ in range(depth))
    stencil = Stencil(
        {name: range(MARGIN, MARGIN + extent) for name, extent in zip("ijk", extents)},
        written,
        [tuple(at + s * random.randint(1, 2) for at, s in zip(written, sign)) for sign in signs],
        other=tuple(at + step for at, step in zip(written, (-1, 1, -1))),
    )
    return [_case(stencil, order) for order in list(permutations(stencil.ranges))[1:]]


def parts(random: Random) -> list[Part]:
    def cases(*stencils: Sequence[Offset]) -> list[Case]:
        return [case for signs in stencils for case in _cases(random, *signs)]

    earlier = cases([(-1, 0)], [(-1, -1)], [(-1, 1)], [(0, -1), (-1, 1)], [(0, 0)])
    later = cases([(0, 1)], [(1, 1)], [(1, -1)], [(-1, 0), (1, -1)])
    deep = cases([(-1, -1, 1)], [(0, 1, -1), (-1, 0, 0)], [(1, -1, 0), (0, 0, -1)])
    return [
        Part("reads of earlier iterations", 3, earlier),
        Part("reads of later iterations", 3, later),
        Part("three loops", 4, deep),
    ]


_STEPS = ("convopt.passes.loops.reorder", "convopt.passes.loops.tile")

EXERCISE = Exercise(
    "Find dependences, and reorder loops only where that is legal",
    parts,
    forbidden=("convopt.lowering", "convopt.analysis.dependences", *_STEPS),
)
