"""Reordering a perfect nest, where that is legal. See dependences.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import Error, ForOp, LoadOp, StoreOp, erase, insert_before, loops_in, name_of, nest

Distance = tuple[int, ...]


def distances(loops: Sequence[ForOp]) -> list[Distance]:
    """For each dependence in the nest, the later iteration minus the earlier one."""
    # Your code goes here.
    raise NotImplementedError("distances is not written yet; see dependences.md")


def keeps(distance: Distance, permutation: Sequence[int]) -> bool:
    """Whether a dependence still points forwards when loop `permutation[d]` is at depth `d`."""
    # Your code goes here.
    raise NotImplementedError("keeps is not written yet; see dependences.md")


def permute(loops: Sequence[ForOp], permutation: Sequence[int]) -> None:
    """Replace the nest by one that has loop `permutation[d]` at depth `d`."""
    # Your code goes here.
    raise NotImplementedError("permute is not written yet; see dependences.md")


@dataclass(frozen=True)
class MyDependences(ModulePass):
    """Nest the loops in `order`, outermost first, or refuse."""

    name = "my-dependences"

    order: tuple[str, ...]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        loops = loops_in(op)
        names = [name_of(loop) for loop in loops]
        if sorted(self.order) != sorted(names):
            raise Error(f"the order must name each of {', '.join(names)} once", op)
        permutation = [names.index(name) for name in self.order]
        for distance in distances(loops):
            if not keeps(distance, permutation):
                raise Error(f"this order reverses the dependence of distance {distance}", loops[0])
        permute(loops, permutation)
