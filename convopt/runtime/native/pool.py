"""The thread pool, as LLVM IR over pthreads.

A job is a task function and a number of chunks. Each thread gets a range of them in an atomic word,
its ticket, and works through it from the front. So from kernel to kernel it meets the data that it
wrote itself, and what it prefetches is its own. Then it steals from the back of the others' ranges.
The job ends when all chunks are counted done, so a worker that is late or descheduled holds nobody
up, unless it has a chunk in hand.

Workers compute in the caller's floating-point mode, so no result depends on who took a chunk.
An idle worker spins for a while, or until it is told to rest, and then sleeps. A caller that finds
the pool busy works alone.
"""

from enum import IntEnum
from typing import Any

from llvmlite import ir

from convopt.runtime.native.control import emit_loop
from convopt.runtime.native.float_mode import read_float_mode, set_float_mode
from convopt.runtime.native.indices import advance
from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.thread_settings import MAX_THREADS
from convopt.runtime.native.types import BYTE, INDEX, INT32, POINTER, Value, call_external
from convopt.target import Target

_CHUNKS_PER_THREAD = 16
_CPU_SET_BITS = 1024
_FIELD_BITS = 16  # A ticket holds three fields: the front chunk, the back chunk, the threads.
_LINE = 128  # Contended words are kept this far apart. A mutex or a condition fits too.

TASK = ir.FunctionType(INT32, [POINTER, INDEX, INDEX, INDEX])
"""task(closure, first, end, worker): runs those iterations, and returns a status."""
RUN = ir.FunctionType(INT32, [POINTER, INDEX, POINTER, POINTER, INDEX])
"""run(pool, threads, task, closure, iterations)"""


class Field(IntEnum):
    """Offsets into the pool's memory, which starts as zeros."""

    RUN = 0
    SPIN_NANOSECONDS = 8
    IS_STOPPING = 16
    THREADS = _LINE
    TASK = _LINE + 8
    CLOSURE = _LINE + 16
    ITERATIONS = _LINE + 24
    CHUNKS = _LINE + 32
    CALLER_CPU = _LINE + 40
    FLOAT_MODE = _LINE + 48
    IS_RESTING = _LINE + 56
    DONE = 2 * _LINE
    STATUS = 2 * _LINE + 8
    BUSY = 3 * _LINE
    MUTEX = 4 * _LINE
    WORKERS = 5 * _LINE


class Worker(IntEnum):
    """Offsets into a worker's record."""

    POOL = 0
    NUMBER = 8
    IS_ASLEEP = 16
    HANDLE = 24
    TICKET = 32
    CONDITION = _LINE
    SIZE = 2 * _LINE


POOL_BYTES = Field.WORKERS + MAX_THREADS * Worker.SIZE


def call_pointer(builder: Any, pointer: Value, signature: Any, *arguments: Value) -> Value:
    pointer.type = signature.as_pointer()  # llvmlite reads the signature from the pointer's type.
    return builder.call(pointer, arguments)


class _Builder(PlainBuilder):
    def fields(self, ticket: Value) -> list[Value]:
        mask = INDEX((1 << _FIELD_BITS) - 1)
        return [self.and_(self.lshr(ticket, INDEX(n * _FIELD_BITS)), mask) for n in range(3)]

    def has_work(self, ticket: Value, worker: Value) -> Value:
        front, back, threads = self.fields(ticket)
        return self.and_(self.test(front, "<", back), self.test(worker, "<", threads))

    def record(self, pool: Value, worker: Value) -> Value:
        return advance(
            self, self.at(pool, Field.WORKERS), self.mul(worker, INDEX(int(Worker.SIZE))), BYTE
        )

    def pause(self) -> None:
        if self.is_x86:
            call_external(self, "llvm.x86.sse2.pause", ir.VoidType())
        else:
            call_external(self, "llvm.aarch64.hint", ir.VoidType(), INT32(1))  # `yield`


def emit_pool(module: Any, target: Target) -> None:
    """Defines `convopt_pool_run`, `convopt_pool_start` and `convopt_pool_stop`."""
    module.triple = target.triple
    work = _emit_work(module)
    _emit_run(module, work)
    _emit_start(module, _emit_worker(module, work, target.monotonic_clock))
    _emit_stop(module)


def _emit_work(module: Any) -> Any:
    """work(pool, worker): run chunks until none is left."""
    b = _Builder(module, "convopt_pool_work", ir.FunctionType(ir.VoidType(), [POINTER, INDEX]))
    pool, worker = b.arguments
    threads, done = b.get(pool, Field.THREADS), b.alloca(INDEX)
    done.type = POINTER
    b.put(done, 0, INDEX(0))

    def empty_range(turn: Value, _: Any) -> list[Value]:
        record = b.record(pool, b.urem(b.add(worker, turn), threads))
        again, emptied = b.label(), b.append_basic_block()
        ticket = b.get(record, Worker.TICKET)
        b.jump_if(b.not_(b.has_work(ticket, worker)), emptied)
        front, back, _ = b.fields(ticket)
        is_own = b.test(turn, "==", 0)
        rest = b.add(ticket, b.select(is_own, INDEX(1), INDEX(-1 << _FIELD_BITS)))
        b.jump_if(b.not_(b.swapped(record, Worker.TICKET, ticket, rest)), again)
        _run_chunk(b, b.select(is_own, front, b.sub(back, INDEX(1))))
        b.put(done, 0, b.add(b.get(done, 0), INDEX(1)))
        b.branch(again)
        b.position_at_end(emptied)
        return []

    emit_loop(b, (INDEX(0), threads, 1), [], empty_range)
    b.atomic_rmw("add", b.at(pool, Field.DONE), b.get(done, 0), "seq_cst")
    b.ret_void()
    return b.function


def _run_chunk(b: _Builder, chunk: Value) -> None:
    """The job cannot end, and so cannot be replaced, until this chunk is counted."""
    pool, worker = b.arguments
    iterations, chunks = b.get(pool, Field.ITERATIONS), b.get(pool, Field.CHUNKS)
    first, end = (b.udiv(b.mul(b.add(chunk, INDEX(n)), iterations), chunks) for n in (0, 1))
    task, closure = b.get(pool, Field.TASK, POINTER), b.get(pool, Field.CLOSURE, POINTER)
    set_float_mode(b, b.get(pool, Field.FLOAT_MODE))
    status = call_pointer(b, task, TASK, closure, first, end, worker)
    with b.if_then(b.test(status, "!=", 0)):
        b.put(pool, Field.STATUS, b.zext(status, INDEX))


def _emit_run(module: Any, work: Any) -> None:
    b = _Builder(module, "convopt_pool_run", RUN)
    pool, threads, task, closure, iterations = b.arguments
    alone = b.append_basic_block()
    b.jump_if(b.or_(b.test(threads, "<", 2), b.test(iterations, "<", 2)), alone)
    b.jump_if(b.not_(b.swapped(pool, Field.BUSY, INDEX(0), INDEX(1))), alone)
    most = b.mul(threads, INDEX(_CHUNKS_PER_THREAD))
    chunks = b.select(b.test(iterations, "<", most), iterations, most)
    threads = b.select(b.test(chunks, "<", threads), chunks, threads)
    job = {Field.TASK: task, Field.CLOSURE: closure, Field.ITERATIONS: iterations}
    job |= {Field.CHUNKS: chunks, Field.THREADS: threads}
    for field, value in (job | {Field.DONE: INDEX(0), Field.STATUS: INDEX(0)}).items():
        b.put(pool, field, value)
    b.put(pool, Field.FLOAT_MODE, read_float_mode(b))
    b.put(pool, Field.IS_RESTING, INDEX(0))
    if "linux" in module.triple:
        b.put(pool, Field.CALLER_CPU, b.sext(b.c_call("sched_getcpu"), INDEX))

    def deal(worker: Value, _: Any) -> list[Value]:
        front, back = (b.udiv(b.mul(b.add(worker, INDEX(n)), chunks), threads) for n in (0, 1))
        upper = b.shl(b.or_(back, b.shl(threads, INDEX(_FIELD_BITS))), INDEX(_FIELD_BITS))
        b.put(b.record(pool, worker), Worker.TICKET, b.or_(front, upper))
        return []

    def wake(worker: Value, _: Any) -> list[Value]:
        record = b.record(pool, worker)
        with b.if_then(b.test(b.get(record, Worker.IS_ASLEEP), "!=", 0)):
            b.c_call("pthread_mutex_lock", b.at(pool, Field.MUTEX))
            b.put(record, Worker.IS_ASLEEP, INDEX(0))
            b.c_call("pthread_cond_signal", b.at(record, Worker.CONDITION))
            b.c_call("pthread_mutex_unlock", b.at(pool, Field.MUTEX))
        return []

    emit_loop(b, (INDEX(0), threads, 1), [], deal)
    b.fence("seq_cst")
    emit_loop(b, (INDEX(1), threads, 1), [], wake)
    b.call(work, [pool, INDEX(0)])
    finished = b.append_basic_block()

    def poll(_: Value, __: Any) -> list[Value]:
        b.jump_if(b.test(b.get(pool, Field.DONE), "==", chunks), finished)
        b.pause()
        return []

    waiting = b.label()
    emit_loop(b, (INDEX(0), INDEX(1000), 1), [], poll)
    b.c_call("sched_yield")  # The worker with the last chunk may be waiting for this CPU.
    b.branch(waiting)
    b.position_at_end(finished)
    status = b.trunc(b.get(pool, Field.STATUS), INT32)
    b.put(pool, Field.BUSY, INDEX(0))
    b.ret(status)
    b.position_at_end(alone)
    b.ret(call_pointer(b, task, TASK, closure, INDEX(0), iterations, INDEX(0)))


def _emit_worker(module: Any, work: Any, clock_id: int) -> Any:
    b = _Builder(module, "convopt_pool_worker", ir.FunctionType(POINTER, [POINTER]))
    (record,) = b.arguments
    timespec, masks = b.alloca(INDEX, 2), b.alloca(INDEX, 2 * _CPU_SET_BITS // 64)
    timespec.type = masks.type = POINTER
    pool, worker = b.get(record, Worker.POOL, POINTER), b.get(record, Worker.NUMBER)

    def now() -> Value:
        b.c_call("clock_gettime", INT32(clock_id), timespec)
        return b.add(b.mul(b.get(timespec, 0), INDEX(10**9)), b.get(timespec, 8))

    def poll(_: Value, __: Any) -> list[Value]:
        b.jump_if(b.has_work(b.get(record, Worker.TICKET), worker), working)
        b.pause()
        return []

    def is_stopping() -> Value:
        return b.test(b.get(pool, Field.IS_STOPPING), "!=", 0)

    awake = b.label()
    if "linux" in module.triple:
        _leave_callers_cpu(b, pool, masks)
    working = b.label()
    b.call(work, [pool, worker])
    deadline = b.add(now(), b.get(pool, Field.SPIN_NANOSECONDS))
    spinning = b.label()
    emit_loop(b, (INDEX(0), INDEX(200), 1), [], poll)
    b.c_call("sched_yield")
    with b.if_then(is_stopping()):
        b.ret(POINTER(None))
    is_wanted = b.test(b.get(pool, Field.IS_RESTING), "==", 0)
    b.jump_if(b.and_(is_wanted, b.test(now(), "<", deadline)), spinning)
    # Either the caller sees this flag after it posts a job, or this worker sees the job.
    mutex = b.at(pool, Field.MUTEX)
    b.c_call("pthread_mutex_lock", mutex)
    b.put(record, Worker.IS_ASLEEP, INDEX(1), "seq_cst")
    with b.if_then(b.not_(b.or_(b.has_work(b.get(record, Worker.TICKET), worker), is_stopping()))):
        b.c_call("pthread_cond_wait", b.at(record, Worker.CONDITION), mutex)
    b.put(record, Worker.IS_ASLEEP, INDEX(0))
    b.c_call("pthread_mutex_unlock", mutex)
    b.branch(awake)
    return b.function


def _leave_callers_cpu(b: _Builder, pool: Value, masks: Value) -> None:
    """Linux may wake a worker on its caller's CPU, and leave it there while another CPU idles.

    Ruling that CPU out for a moment moves the worker, and pins it to nothing.
    """
    cpu, size = b.sext(b.c_call("sched_getcpu"), INDEX), INDEX(_CPU_SET_BITS // 8)
    is_known = b.icmp_unsigned("<", cpu, INDEX(_CPU_SET_BITS))
    with b.if_then(b.and_(is_known, b.test(cpu, "==", b.get(pool, Field.CALLER_CPU)))):
        allowed, others = masks, b.at(masks, _CPU_SET_BITS // 8)
        b.c_call("sched_getaffinity", INT32(0), size, others)
        with b.if_then(b.test(b.c_call("sched_getaffinity", INT32(0), size, allowed), "==", 0)):
            word = advance(b, others, b.lshr(cpu, INDEX(6)), INDEX)
            bit = b.shl(INDEX(1), b.and_(cpu, INDEX(63)))
            b.put(word, 0, b.and_(b.get(word, 0), b.not_(bit)))
            for mask in (others, allowed):
                b.c_call("sched_setaffinity", INT32(0), size, mask)


def _emit_start(module: Any, body: Any) -> None:
    """start(pool, worker), for workers 1, 2, ... in turn. Returns 0 or an `errno`."""
    b = _Builder(module, "convopt_pool_start", ir.FunctionType(INT32, [POINTER, INDEX]))
    pool, worker = b.arguments
    null, record = POINTER(None), b.record(pool, worker)
    with b.if_then(b.test(worker, "==", 1)):
        b.c_call("pthread_mutex_init", b.at(pool, Field.MUTEX), null)
    b.c_call("pthread_cond_init", b.at(record, Worker.CONDITION), null)
    b.put(record, Worker.POOL, pool)
    b.put(record, Worker.NUMBER, worker)
    b.ret(b.c_call("pthread_create", b.at(record, Worker.HANDLE), null, body, record))


def _emit_stop(module: Any) -> None:
    """stop(pool, threads): end the workers below `threads`, while no job runs."""
    b = _Builder(module, "convopt_pool_stop", ir.FunctionType(ir.VoidType(), [POINTER, INDEX]))
    pool, threads = b.arguments
    mutex = b.at(pool, Field.MUTEX)
    b.put(pool, Field.IS_STOPPING, INDEX(1))

    def end(worker: Value, _: Any) -> list[Value]:
        record = b.record(pool, worker)
        b.c_call("pthread_mutex_lock", mutex)
        b.c_call("pthread_cond_signal", b.at(record, Worker.CONDITION))
        b.c_call("pthread_mutex_unlock", mutex)
        b.c_call("pthread_join", b.get(record, Worker.HANDLE), POINTER(None))
        b.c_call("pthread_cond_destroy", b.at(record, Worker.CONDITION))
        return []

    emit_loop(b, (INDEX(1), threads, 1), [], end)
    with b.if_then(b.test(threads, ">", 1)):
        b.c_call("pthread_mutex_destroy", mutex)
    b.ret_void()
