"""A plug-in with one useful pass and two faulty ones."""

from dataclasses import dataclass

from xdsl.dialects import affine
from xdsl.ir import Block, Region
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class AddLoop(ModulePass):
    """Put an empty loop first in each function."""

    name = "add-loop"

    trip_count: int = 4

    def apply(self, ctx, op):
        for function in op.ops:
            first = function.body.block.first_op
            body = Block([affine.YieldOp.get()], arg_types=first.body.block.arg_types)
            body.args[0].name_hint = "added"
            loop = affine.ForOp.from_region([], [], [], [], 0, self.trip_count, Region(body))
            function.body.block.insert_op_before(loop, first)


class DropLoads(ModulePass):
    name = "drop-loads"

    def apply(self, ctx, op):
        for load in [inner for inner in op.walk() if inner.name == "affine.load"]:
            load.detach()


class Crash(ModulePass):
    name = "crash"

    def apply(self, ctx, op):
        return op.attributes["absent"]
