"""The thread pool, and models among Python threads, forks and pickles."""

import ctypes
import multiprocessing
import os
import pickle
import platform
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_close, normal, run_onnxruntime
from small_networks import Network, after, pipeline_with

import convopt
from convopt.runtime.native.pool import Field
from convopt.runtime.native.threads import POOL

SHAPE = (1, 16, 24, 24)
IMAGE = normal(*SHAPE)
PATIENCE_SECONDS = 60
GATHER = """func.func @main(%a: memref<64xi32>, %b: memref<64xi32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xi32>
    %at = arith.index_cast %x : i32 to index
    %y = memref.load %a[%at] : memref<64xi32>
    affine.store %y, %b[%i] : memref<64xi32>
  } {conv.parallel}
  return
}"""

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture(scope="module")
def network():
    net = Network(*SHAPE)
    x = net.node("Relu", net.conv("x", 48))
    return net.model(net.conv(net.pool(net.conv(x, 48, group=48)), 24, kernel=1))


@pytest.fixture(scope="module")
def with_threads(network):
    scheduled = after(network, pipeline_with())
    return lambda threads: convopt.compile(scheduled, pipeline="", threads=threads, cache=False)


@pytest.fixture(scope="module")
def model(with_threads):
    compiled = with_threads(3)
    assert compiled.runner.executable.threads == 3
    return compiled


def test_any_number_of_threads_gives_the_same_bits(network, with_threads, model):
    expected = model(IMAGE)
    assert_close([expected], run_onnxruntime(network, IMAGE), 1e-4)
    for other in map(with_threads, (1, 2, 8)):
        assert {other(IMAGE).tobytes() for _ in range(20)} == {expected.tobytes()}


def run_in_pool(threads, iterations, task):
    """Gives the pool a Python function in place of a compiled loop."""
    word, pool = ctypes.c_int64, POOL.address(threads)
    task_type = ctypes.CFUNCTYPE(ctypes.c_int32, *[word] * 4)
    run_type = ctypes.CFUNCTYPE(ctypes.c_int32, word, word, task_type, word, word)
    run = run_type(word.from_address(pool + Field.RUN).value)
    return run(pool, threads, task_type(lambda _, *chunk: task(*chunk)), 0, iterations)


@pytest.mark.parametrize("threads", (8, 2, 3))
def test_every_worker_runs_chunks_and_every_iteration_runs_once(threads):
    everyone, workers, done = threading.Barrier(threads), set(), []

    def task(first, end, worker):
        if worker not in workers:
            workers.add(worker)
            everyone.wait(PATIENCE_SECONDS)
        done.extend(range(first, end))
        return 0

    assert run_in_pool(threads, 1001, task) == 0
    assert workers == set(range(threads)) and sorted(done) == list(range(1001))


@linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it knows x86's `fenv_t`")
def test_every_worker_flushes_denormals_if_the_caller_does():
    libm, denormal = ctypes.CDLL("libm.so.6"), sys.float_info.min / 4

    def workers_that_flush(mxcsr):
        everyone, flushes = threading.Barrier(3), {}

        def task(first, end, worker):
            if worker not in flushes:
                flushes[worker] = denormal * 2 == 0
                everyone.wait(PATIENCE_SECONDS)
            return 0

        libm.fegetenv(environment := (ctypes.c_uint32 * 8)())
        environment[7] = mxcsr
        libm.fesetenv(environment)
        run_in_pool(3, 100, task)
        return sum(flushes.values())

    keeping, flushing = 0x1F80, 0x9FC0
    modes = flushing, keeping, flushing, keeping
    assert in_a_fork(lambda: list(map(workers_that_flush, modes))) == [3, 0, 3, 0]


@pytest.mark.parametrize("position", (0, 63))
def test_a_check_that_fails_in_a_parallel_loop(position):
    model = convopt.compile(GATHER, pipeline="", threads=3)
    places, result = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    wrong = np.where(places == position, np.int32(64), places)
    with pytest.raises(convopt.Error, match="<text>:5:5: error: .*out of bounds"):
        model(wrong, result)
    model(places, result)
    assert model.runner.executable.threads == 3 and list(result) == list(places)


def test_four_python_threads_share_a_model(model):
    images = [normal(*SHAPE, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as callers:
        found = callers.map(lambda image: {model(image).tobytes() for _ in range(50)}, images)
        assert list(found) == [{model(image).tobytes()} for image in images]


def test_a_result_survives_the_next_call(model):
    kept = (first := model(IMAGE)).copy()
    assert not np.array_equal(model(-IMAGE), kept) and np.array_equal(first, kept)


def test_a_pickle_works_in_another_process_that_exits_with_busy_workers(model, monkeypatch):
    monkeypatch.setenv("CONVOPT_SPIN_MICROSECONDS", "100000000")
    script = """if True:
        import pickle, sys
        model, image = pickle.load(sys.stdin.buffer)
        sys.stdout.buffer.write(model(image).tobytes())"""
    command, pickled = [sys.executable, "-c", script], pickle.dumps((model, IMAGE))
    done = subprocess.run(command, input=pickled, capture_output=True, timeout=3 * PATIENCE_SECONDS)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    assert done.stdout == model(IMAGE).tobytes()


def in_a_fork(function):
    """What `function` returns in a child, which has no thread but those that it starts."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    (child := context.Process(target=lambda: sender.send(function()))).start()
    sender.close()
    try:
        assert receiver.poll(PATIENCE_SECONDS * 2), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def test_a_model_works_after_fork(model):
    expected = model(IMAGE)
    np.testing.assert_array_equal(in_a_fork(lambda: model(IMAGE)), expected)
    np.testing.assert_array_equal(model(IMAGE), expected)


def states_of_workers():
    tasks = (task for task in Path("/proc/self/task").iterdir() if int(task.name) != os.getpid())
    return [(task / "stat").read_text().rpartition(")")[2].split()[0] for task in tasks]


@linux
def test_idle_workers_sleep(model):
    def call_and_wait():
        model(IMAGE)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "R" in states_of_workers() and time.monotonic() < deadline:
            time.sleep(0.01)
        return states_of_workers()

    assert in_a_fork(lambda: [call_and_wait(), call_and_wait()]) == [["S", "S"]] * 2


def test_a_wrong_spin_time(model, monkeypatch):
    def refusal():
        with pytest.raises(convopt.Error) as caught:
            model(IMAGE)
        return caught.value.message

    monkeypatch.setenv("CONVOPT_SPIN_MICROSECONDS", "soon")
    assert in_a_fork(refusal) == "CONVOPT_SPIN_MICROSECONDS must be a whole number, not 'soon'"
