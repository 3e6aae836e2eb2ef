"""`loop-fission`: one loop into several."""

from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.ir import Operation

from convopt.analysis.accesses import buffers_written
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.distribution import cut, find_obstacle
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize
from convopt.passes.step import Step


def fission(loop: ForOp) -> list[ForOp]:
    """Give the statements of `loop` loops of their own.

        for i:                 for i:   a(i)
            a(i)        ->     for i_1: b(i)
            b(i)

    It cuts after each store or inner nest where nothing later affects what is earlier in a
    following iteration, and fails if there is no such place. A value that crosses a cut is computed
    again, or kept in scratch for each iteration.
    """
    privatize(loop)
    if len(_effects(loop)) < 2:
        raise Error(f"%{name_of(loop)} holds only one statement, so there is nothing to part", loop)
    loops, obstacles, name, passed = [loop], [], name_of(loop), 0
    while len(effects := _effects(loops[-1])) > passed + 1:
        following = effects[passed].next_op
        assert following is not None
        if obstacle := find_obstacle(loops[-1], following):
            obstacles.append(obstacle)
            passed += 1
        else:
            loops.append(cut(loops[-1], following, f"{name}_{len(loops)}"))
            passed = 0
    if len(loops) == 1:
        raise obstacles[0].refusal(f"cannot cut %{name} into several loops", loop)
    return loops


def _effects(loop: ForOp) -> list[Operation]:
    statements = (op for op in loop.statements if not isinstance(op, memref.DeallocOp))
    return [op for op in statements if buffers_written(op)]


@dataclass(frozen=True)
class LoopFission(Step):
    """Cut `loop` into LOOP, LOOP_1, ... wherever its statements can be parted."""

    name = "loop-fission"

    loop: str

    def rewrite(self, names: Names) -> list[ForOp]:
        return fission(names.loop(self.loop))
