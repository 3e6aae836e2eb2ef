"""Compiling in worker processes: from every kind of program, and when processes are killed."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import onnx
import pytest
from children import exit_code, start
from small_networks import assert_right, residual_network

import convopt
from convopt.model import kernels, workers
from convopt.model.workers import Workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Even a small model gets a worker, and the parent leaves every kernel to it.
DELEGATING = """
import time
from convopt.model import kernels, workers
kernels._KERNELS_PER_WORKER, kernels.available_cpus, kernels.compile_alone = 1, lambda: 2, None
finish = workers.Workers.finish
def patiently(self, description):
    while self._waiting:
        time.sleep(0.01)
    return finish(self, description)
workers.Workers.finish = patiently
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except OSError:
        return True


@pytest.fixture
def started(monkeypatch):
    """The workers that have been started. Every model gets one."""
    found, start_worker = [], workers._start_worker
    monkeypatch.setattr(workers, "_start_worker", lambda: found.append(start_worker()) or found[-1])
    monkeypatch.setattr(kernels, "_KERNELS_PER_WORKER", 1)
    monkeypatch.setattr(kernels, "available_cpus", lambda: 2)
    return found


@pytest.mark.parametrize("is_file", (True, False), ids=("no main guard", "a thread in python -c"))
def test_a_program_is_not_run_again_and_keeps_no_worker(tmp_path, is_file):
    onnx.save(residual_network(), tmp_path / "model.onnx")
    script = f"""{DELEGATING}
import os, threading, convopt
from convopt.runtime.native import weights
weights._BYTES_PER_THREAD = 64
def work():
    print(len(convopt.compile("model.onnx").layers), file=open("runs", "a"))
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        print("alone")
{"work()" if is_file else "threading.Thread(target=work).start()  # It outlasts the main thread."}
"""
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, *(["script.py"] if is_file else ["-c", script])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert (done.stdout, done.stderr) == (b"alone\n", b"")
    assert len((tmp_path / "runs").read_text().split()) == 1
    assert_right(residual_network(), tmp_path / "model.onnx")  # From the cache.


def test_a_thread_whose_worker_is_killed_in_a_job_finishes(started, monkeypatch):
    send, finish, lost = workers._send, Workers.finish, []

    def send_and_kill(job, pipe):
        started[0].send_signal(signal.SIGSTOP)
        send(job, pipe)
        started[0].kill()
        lost.append(job)

    monkeypatch.setattr(workers, "_send", send_and_kill)
    monkeypatch.setattr(Workers, "finish", lambda *a: wait_until(lambda: lost) and finish(*a))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(assert_right, residual_network()).result()
    assert len(lost) == 1 and [process.returncode for process in started] == [-signal.SIGKILL]


def test_a_daemonic_process_compiles_in_place(started):
    def in_a_daemon():
        assert_right(residual_network())
        assert not started

    assert exit_code(start(in_a_daemon)) == 0


def test_a_small_model_or_a_missing_python_compiles_in_place(started, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/no/such/python")
        assert_right(residual_network())
    monkeypatch.setattr(kernels, "_KERNELS_PER_WORKER", 8)
    convopt.compile(residual_network(), cache=False)
    assert not started


def test_the_exception_of_a_job_is_raised_in_the_parent():
    with pytest.raises(ValueError, match="'many'"), Workers() as pool:
        pool.grow_to(1)
        pool.submit([os.getpid, partial(int, "many")])
        wait_until(lambda: pool._failed)
        assert pool._results[os.getpid] != os.getpid()
        pool.finish("")


@pytest.mark.parametrize("is_ctrl_c", (True, False), ids=("Ctrl-C", "killed parent"))
def test_a_busy_worker_does_not_outlive_its_parent(is_ctrl_c):
    script = """if True:
        import functools, signal, time
        from convopt.model.workers import Workers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with Workers() as pool:
                pool.grow_to(1)
                pool.submit([functools.partial(time.sleep, 1000)])
                while pool._waiting:
                    time.sleep(0.01)
                print(pool._processes[0].pid, flush=True)
                pool.finish("")
        except KeyboardInterrupt:
            print(pool._processes[0].returncode)"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], process_group=0, **pipes) as parent:
        worker = int(parent.stdout.readline())
        assert not has_ended(worker)
        os.killpg(parent.pid, signal.SIGINT) if is_ctrl_c else parent.kill()
        assert parent.communicate(timeout=60) == (b"-9\n" * is_ctrl_c, b"")
    wait_until(lambda: has_ended(worker))
