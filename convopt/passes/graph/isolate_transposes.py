"""`conv-isolate-transposes`: give a change of layout a stage of its own.

A stage that reads channels last and writes them first would have to load its vectors lane by lane.
Apart, it runs on whole vectors, and the copy after it transposes tiles in registers.

    y[c, h] = max x[h + k, c]    ->    t[h, c] = max x[h + k, c]
                                       y[c, h] = t[h, c]

If another operand as large is in the order of the result already, it is the odd one that is copied.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.conv import ElementwiseOp, KernelOp, ReduceOp, StageOp, WindowOp
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import shape_of
from convopt.ir.editing import emit, replace
from convopt.passes.graph.stage_layout import rebuilt
from convopt.sizes import highest


def _order_of(read: Read, loops: Loops) -> list[str]:
    """The loops that it uses, by axis. There are none if its last axis has no loop of its own."""
    long = [name for name, extent in loops.items() if highest(extent) > 1]
    axes = [
        index
        for index, extent in zip(read.subscripts, shape_of(read.tensor))
        if highest(extent) > 1
    ]
    by_axis = [[name for name in long if index.uses(name)] for index in axes]
    order = [name for names in by_axis for name in names]
    return order if by_axis and len(by_axis[-1]) == 1 and len({*order}) == len(order) else []


def _is_plain_copy(op: StageOp, names: list[str]) -> bool:
    """Whether it only moves elements, to the next one in each iteration of these loops."""
    if not isinstance(op, WindowOp) or not op.only_moves:
        return False
    (read,) = op.reads
    steps = (any(index.slope(name) == 1 for index in read.subscripts) for name in names)
    return read.stays_in_bounds(op.loops) and all(steps)


def _isolate(op: StageOp) -> None:
    loops, reads = op.result_loops, op.reads
    own = [name for name, extent in loops.items() if highest(extent) > 1]
    orders = [_order_of(read, loops) for read in reads]
    whole = [order for order in orders if own and len(order) == len(own)]
    crossed = [order for order in whole if order[-1] != own[-1]]
    if not crossed or _is_plain_copy(op, [own[-1], crossed[0][-1]]):
        return
    if len(crossed) < len(whole):
        plain = list(map(Index.of, loops))
        copies = [
            Read(emit(op, WindowOp.get(read, loops)), plain) if order in crossed else read
            for read, order in zip(reads, orders)
        ]
        parts = [rebuilt(op, copies, loops)]
    else:
        names = [name for name in loops if name not in own] + crossed[0]
        first = rebuilt(op, reads, {name: loops[name] for name in names})
        parts = [first, WindowOp.get(Read(first.results[0], list(map(Index.of, names))), loops)]
    for part in parts:
        part.location, emit(op, part).name_hint = op.location, op.result.name_hint
    replace(op, parts[-1].results)


def _is_free(op: StageOp) -> bool:
    """Whether its loops may be put in any order."""
    if op.attributes or op.guards or isinstance(op.parent_op(), KernelOp):
        return False
    if isinstance(op, ElementwiseOp):
        return op.is_plain
    return isinstance(op, WindowOp) or (isinstance(op, ReduceOp) and op.body is None)


@dataclass(frozen=True)
class ConvIsolateTransposes(ModulePass):
    """Split a stage that reads one layout and writes another into its work and a plain copy."""

    name = "conv-isolate-transposes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stage in [inner for inner in walk(op) if isinstance(inner, StageOp)]:
            if _is_free(stage):
                _isolate(stage)
