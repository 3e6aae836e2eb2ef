"""Counting arithmetic and memory traffic."""

from dataclasses import dataclass
from functools import cache
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.calls import entry_function, functions_of
from convopt.analysis.nesting import users
from convopt.dialects import affine
from convopt.dialects.conv import DotOp
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.types import bytes_of, element_bytes, element_of, lanes_of, shape_of
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.runtime.stats.visits import Visits

_MULTIPLICATIONS = ("arith.mulf", "arith.muli", "math.fma", "vector.fma")


@dataclass
class Counts:
    multiplications: int = 0
    """Of elements, so a vector counts once for each lane. Those of indices do not count."""
    multiply_instructions: int = 0
    loads: int = 0
    """Instructions, so a vector counts once."""
    stores: int = 0
    bytes_loaded: int = 0
    bytes_stored: int = 0
    bytes_allocated: int = 0
    """Each allocation in the text counts once, since iterations reuse it."""
    loop_iterations: int = 0


def is_in_registers(buffer: SSAValue) -> bool:
    """LLVM keeps a stack buffer in registers if all its subscripts are constants."""
    return isinstance(buffer.owner, memref.AllocaOp) and all(
        (access := as_load_or_store(op)) and all(index.is_constant for index in access.subscripts)
        for op in users(buffer)
    )


def count_operations(module: ModuleOp) -> Counts:
    """For one call of the entry function."""
    module = with_marked_loops_unrolled(module)
    counts, in_registers = Counts(), cache(is_in_registers)

    def count(block: Block, visits: Visits) -> None:
        runs = int(visits.weights.sum())
        counts.loop_iterations += runs if isinstance(block.parent_op(), affine.ForOp) else 0
        for op in block.ops:
            if access := as_load_or_store(op):
                if not in_registers(access.view):
                    _add_traffic(counts, access.is_write, runs, bytes_of(access.value))
            elif isinstance(op, memref.CopyOp):
                elements = runs * prod(shape_of(op.source))
                for is_write in (False, True):
                    _add_traffic(counts, is_write, elements, element_bytes(op.source))
            elif op.name in _MULTIPLICATIONS and element_of(op.results[0]) != affine.INDEX:
                counts.multiply_instructions += runs
                counts.multiplications += runs * lanes_of(op.results[0])
            elif isinstance(op, DotOp):
                counts.multiply_instructions += runs
                counts.multiplications += runs * lanes_of(op.result) * op.group
            elif isinstance(op, AnyAlloc) and not in_registers(op.results[0]):
                counts.bytes_allocated += bytes_of(op.results[0])
            for inner in visits.inside(op, _steers):
                count(*inner)

    count(entry_function(module).body.block, Visits(functions_of(module)))
    return counts


def _add_traffic(counts: Counts, is_write: bool, instructions: int, size: int) -> None:
    if is_write:
        counts.stores += instructions
        counts.bytes_stored += instructions * size
    else:
        counts.loads += instructions
        counts.bytes_loaded += instructions * size


def _steers(value: SSAValue) -> bool:
    """Whether a bound or a condition may depend on the index `value`."""

    def through(op: Operation) -> bool:
        return any(result.type == affine.INDEX and _steers(result) for result in op.results)

    return any(
        isinstance(op, affine.ForOp | affine.IfOp | CallOp) or through(op) for op in users(value)
    )
