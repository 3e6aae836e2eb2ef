"""A thread's floating-point mode: how it rounds, and whether it flushes denormals to zero.

The mode is a register of each thread: MXCSR on x86, and FPCR on AArch64.
"""

from llvmlite import ir

from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.types import INDEX, INT32, POINTER, Value, call_external

_MXCSR_FLAGS = 0x3F  # These bits record which exceptions have happened. They are no setting.


def read_float_mode(b: PlainBuilder) -> Value:
    if not b.is_x86:
        return call_external(b, "llvm.aarch64.get.fpcr", INDEX)
    call_external(b, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot := _stack_slot(b))
    return b.and_(b.zext(b.load(slot, typ=INT32), INDEX), INDEX(~_MXCSR_FLAGS))


def set_float_mode(b: PlainBuilder, mode: Value) -> None:
    # Writing the register may stall the pipeline, and the mode seldom changes.
    with b.if_then(b.test(read_float_mode(b), "!=", mode), likely=False):
        if b.is_x86:
            b.store(b.trunc(mode, INT32), slot := _stack_slot(b))
            call_external(b, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        else:
            call_external(b, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)


def _stack_slot(b: PlainBuilder) -> Value:
    """MXCSR moves only to and from memory. A slot made inside a loop would grow the stack."""
    with b.goto_entry_block():
        slot = b.alloca(INT32)
    slot.type = POINTER
    return slot
