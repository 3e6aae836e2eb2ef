"""Reordering a perfect nest, where that is legal. See dependences.md."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import Error, ForOp, LoadOp, StoreOp, erase, insert_before, loops_in, name_of, nest

Distance = tuple[int, ...]


def distances(loops: Sequence[ForOp]) -> list[Distance]:
    """For each dependence in the nest, the later iteration minus the earlier one."""
    body, found = loops[-1].statements, []
    (store,) = (op for op in body if isinstance(op, StoreOp))
    for load in (op for op in body if isinstance(op, LoadOp) and op.buffer is store.buffer):
        pairs = zip(store.get_indices(), load.get_indices())
        distance = tuple((written - read).constant for written, read in pairs)
        backwards = tuple(-step for step in distance)
        # If the load comes first, the store must wait for it just the same.
        found.append(max(distance, backwards))
    return found


def keeps(distance: Distance, permutation: Sequence[int]) -> bool:
    """Whether a dependence still points forwards when loop `permutation[d]` is at depth `d`."""
    return tuple(distance[old] for old in permutation) >= (0,) * len(distance)


def permute(loops: Sequence[ForOp], permutation: Sequence[int]) -> None:
    """Replace the nest by one that has loop `permutation[d]` at depth `d`."""
    moved = [loops[old] for old in permutation]
    copies = [ForOp.get(name_of(loop), loop.lower, loop.upper) for loop in moved]
    insert_before(nest(copies, loops[0]), *loops[-1].statements)
    for loop, copy in zip(moved, copies):
        loop.iv.replace_all_uses_with(copy.iv)
    erase(loops[0])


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
