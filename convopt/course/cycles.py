"""The core of the exercise `peak`: how many cycles it takes to run a function.

One iteration of a loop takes as long as the slowest of three things: its multiplications, all its
instructions, and the additions that wait for each other. benchmarks/course_peak.py compares this
with real code. Cache misses are left out: they made no difference there, as the layer fits in L2.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import LoadOrStore, as_load_or_store
from convopt.analysis.calls import entry_function, functions_of
from convopt.analysis.nesting import users
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import shape_of
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.runtime.stats.visits import Visits

LANES = 8
REGISTERS = 16
MULTIPLIES_PER_CYCLE = 2
INSTRUCTIONS_PER_CYCLE = 4
LOOP_INSTRUCTIONS = 3
ADDITION_CYCLES = 4
# From one addition to the next, for a sum that is stored and loaded again in between.
THROUGH_MEMORY_CYCLES = 12
# The core starts the next iteration early if no more than this many additions are waiting.
_OVERLAPPED_ADDITIONS = 16

_MULTIPLIES = ("arith.mulf", "math.fma", "vector.fma")
_ADDITIONS = ("arith.addf", "arith.subf", "math.fma", "vector.fma")
# A load can broadcast, and can add an offset to its address.
_FREE = ("vector.broadcast", "arith.constant", "affine.apply", "affine.yield", "memref.alloca")


@dataclass(frozen=True)
class Cost:
    cycles: float
    bottleneck: str
    """What limits the loop that takes the most time."""


def cost_of(module: ModuleOp) -> Cost:
    module = with_marked_loops_unrolled(module)
    return _cost(entry_function(module).body.block, Visits(functions_of(module)))


def _cost(block: Block, visits: Visits) -> Cost:
    """Of all the runs of `block`, with the blocks inside it."""
    runs, loop = int(visits.weights.sum()), block.parent_op()
    inner = [_cost(*each) for op in block.ops for each in visits.inside(op, lambda _: True)]
    issuing, waiting = _issuing(block), _waiting(block)
    costs = [Cost(runs * issuing.cycles, issuing.bottleneck), *inner]
    total = Cost(sum(c.cycles for c in costs), max(costs, key=lambda c: c.cycles).bottleneck)
    if isinstance(loop, ForOp) and runs * waiting.cycles > total.cycles:
        return Cost(runs * waiting.cycles, waiting.bottleneck)
    return total


def _issuing(block: Block) -> Cost:
    """Of one run of the block's own instructions."""
    held, remark = _held_elements(block), ""
    if (needed := len(held) + len(block.args[1:]) + _most_live_loads(block, held)) > REGISTERS:
        held, remark = set(), f"; the sums stay in memory, as they would need {needed} registers"
    multiplies = accesses = others = 0
    for op in block.ops:
        if access := as_load_or_store(op):
            accesses += _element(access) not in held
        elif isinstance(op, memref.CopyOp):
            accesses += 2 * prod(shape_of(op.source))
        elif op.name in _MULTIPLIES:
            multiplies += 1
        elif op.name not in _FREE and not op.regions:
            others += 1
    accesses += 2 * len(block.args[1:]) if remark else 0
    instructions = multiplies + accesses + others + LOOP_INSTRUCTIONS
    cycles = max(multiplies / MULTIPLIES_PER_CYCLE, instructions / INSTRUCTIONS_PER_CYCLE)
    counts = f"{multiplies} multiply-adds, and {accesses} loads and stores"
    return Cost(cycles, f"{_iteration(block)} takes {cycles:g} cycles for {counts}{remark}")


def _waiting(block: Block) -> Cost:
    """The least time for one iteration, if it needs a sum that the one before it has updated."""
    waits: dict[Hashable, int] = {}  # The additions behind each value, and each stored element.
    cycles = 0
    for op in block.ops:
        access = as_load_or_store(op)
        sources = [_element(access)] if access and not access.is_write else op.operands
        additions = max((waits.get(s, 0) for s in sources), default=0) + (op.name in _ADDITIONS)
        waits |= dict.fromkeys(op.results, additions)
        is_carried = op is block.last_op
        if access and access.is_write:
            waits[_element(access)], is_carried = additions, _stays(access, block)
        if is_carried or additions > _OVERLAPPED_ADDITIONS:
            cycles = max(cycles, additions * ADDITION_CYCLES)
        for nested in filter(None, map(as_load_or_store, walk(op) if op.regions else ())):
            if nested.is_write and _stays(nested, block):
                cycles = max(cycles, THROUGH_MEMORY_CYCLES)
    return Cost(cycles, f"{_iteration(block)} waits {cycles} cycles for the previous one's sums")


def _held_elements(block: Block) -> set[Hashable]:
    """Those of a staged buffer, if each iteration of the loop names the same ones."""
    accesses = [access for op in block.ops if (access := as_load_or_store(op))]
    moving = {access.view for access in accesses if not _stays(access, block)}
    return {
        _element(access)
        for access in accesses
        if isinstance(access.view.owner, memref.AllocaOp) and access.view not in moving
    }


def _most_live_loads(block: Block, held: set[Hashable]) -> int:
    """A loaded value needs a register until its last use."""
    position = {op: number for number, op in enumerate(block.ops)}

    def last_use(value: SSAValue) -> int:
        def end(op: Operation) -> int:
            return last_use(op.results[0]) if op.name == "vector.broadcast" else position.get(op, 0)

        return max(map(end, users(value)), default=0)

    ends: list[int] = []
    most = 0
    for op, number in position.items():
        if (access := as_load_or_store(op)) and op.results and _element(access) not in held:
            ends = [end for end in ends if end > number] + [last_use(access.value)]
            most = max(most, len(ends))
    return most


def _element(access: LoadOrStore) -> Hashable:
    return access.view, access.subscripts


def _stays(access: LoadOrStore, block: Block) -> bool:
    """Whether the counter of the block's loop is absent from the subscripts."""
    return not any(index.uses(counter) for index in access.subscripts for counter in block.args[:1])


def _iteration(block: Block) -> str:
    loop = block.parent_op()
    return (
        f"each iteration of {name_of(loop)}" if isinstance(loop, ForOp) else "the code in a block"
    )
