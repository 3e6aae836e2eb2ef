"""Processes that are killed or interrupted, disks that fill, and what a model leaves behind."""

import ctypes
import gc
import os
import pickle
import resource
import signal
import sys
import time
import weakref

import numpy as np
import pytest
from children import exit_code, start
from onnx_models import model_of, normal

import convopt
from convopt.frontend.onnx import import_onnx
from convopt.lowering.planning.records import Machine, read_records
from convopt.model import lowering, variants
from convopt.model.onnx_source import OnnxSource
from convopt.model.shelf import Shelf
from convopt.runtime.native.codegen import to_object
from convopt.runtime.native.executable import Executable
from convopt.target import find_target
from convopt.tools.cli import main
from convopt.tools.tune.store import save_record

WEIGHTS = normal(5000)
SOURCE = model_of("(float[n,5000] x) => (float[] y)", "y = Mul(x, w)", w=WEIGHTS)
ENDLESS = """func.func @main(%m: memref<2xf32>) {
  affine.for %i = 0 to 1000000000000000 {
    %x = affine.load %m[0] : memref<2xf32>
    %y = math.cos %x : f32
    affine.store %y, %m[0] : memref<2xf32>
  }
  return
}"""


def compile_and_check(**options):
    model = convopt.compile(SOURCE, **options)
    assert_right(model)
    return model


def assert_right(model, rows=64):
    np.testing.assert_array_equal(model(np.full((rows, 5000), 2, "f")), [2 * WEIGHTS] * rows)


def large_entries(folder):
    """Those of whole models, which hold the weights."""
    return [path for path in folder.glob("code/*.entry") if path.stat().st_size >= 10_000]


def limit_files(size, is_fatal):
    """A write past `size` bytes fails, or kills the process halfway."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    sys.dont_write_bytecode = True


@pytest.fixture(scope="module", autouse=True)
def loaded():
    """So that the children need not import the compiler."""
    compile_and_check(cache=False)


@pytest.fixture
def always_shelved(monkeypatch):
    monkeypatch.setattr(variants, "_MANY_WEIGHT_BYTES", 0)


def test_a_process_killed_while_it_writes_the_cache(cache_folder):
    child = start(lambda: (limit_files(10_000, is_fatal=True), compile_and_check()))
    assert exit_code(child) == -signal.SIGXFSZ
    assert len(list(cache_folder.glob("code/*.partial"))) == 1 and not large_entries(cache_folder)
    compile_and_check()
    assert len(large_entries(cache_folder)) == 1


def test_a_full_disk_does_not_stop_a_model(cache_folder, always_shelved):
    def on_a_full_disk():
        limit_files(10_000, is_fatal=False)
        assert_right(compile_and_check(), rows=1)

    assert exit_code(start(on_a_full_disk)) == 0
    assert not list(cache_folder.glob("code/*.partial")) and not large_entries(cache_folder)


@pytest.mark.parametrize("is_fatal", (True, False))
def test_a_record_that_cannot_be_written_leaves_the_others(is_fatal):
    def save():
        limit_files(10_000, is_fatal)
        with pytest.raises(convopt.Error, match="cannot write .*records.json"):
            save_record(Machine.here(1), "long" * 10_000, {})

    save_record(Machine.here(1), "first", {})
    assert exit_code(start(save)) == -signal.SIGXFSZ * is_fatal
    save_record(Machine.here(1), "second", {})
    assert [record["layer"] for record in read_records()] == ["first", "second"]


def test_processes_that_compile_at_once_share_one_entry(cache_folder, monkeypatch):
    children = [start(compile_and_check) for _ in range(3)]
    assert list(map(exit_code, children)) == [0, 0, 0]
    assert not list(cache_folder.glob("code/*.partial")) and len(large_entries(cache_folder)) == 1
    monkeypatch.delattr(lowering, "run_passes")
    compile_and_check()


def test_ctrl_c_at_any_stage_of_compiling_leaves_the_model_usable():
    model, threshold, stages = convopt.compile(SOURCE), gc.get_threshold(), set()

    def interrupt_in_a_new_file(frame, event, _):
        file = frame.f_code.co_filename
        is_plain_call = event == "call" and frame.f_code.co_name[0] not in "<_"
        if is_plain_call and file not in stages and any(map(file.endswith, wanted)):
            stages.add(file)
            raise KeyboardInterrupt

    wanted = "builder.py", "split.py", "footprints.py", "indices.py", "codegen.py", "memory.py"
    while True:
        sys.setprofile(interrupt_in_a_new_file)
        try:
            assert_right(model)
            break
        except KeyboardInterrupt:
            assert gc.get_threshold() == threshold
        finally:
            sys.setprofile(None)
    assert len(stages) >= 4


def test_ctrl_c_ends_a_command_in_native_code(tmp_path, monkeypatch):
    (path := tmp_path / "endless.mlir").write_text(ENDLESS)
    (reader, writer), run = os.pipe(), Executable.run
    monkeypatch.setattr(Executable, "run", lambda *given: (os.write(writer, b"!"), run(*given)))

    def command():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        main(["run", str(path), "-p", ""])

    child = start(command)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read(1) == b"!"
    time.sleep(0.1)
    os.kill(child.pid, signal.SIGINT)
    assert exit_code(child, seconds=20) == -signal.SIGINT


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_most_threads_on_one_cpu():
    def crowded():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        assert compile_and_check(threads=256).runner.executable.threads == 256

    assert exit_code(start(crowded)) == 0


def test_a_shelved_module_is_freed_at_once_and_can_be_pickled(always_shelved, monkeypatch):
    module, sources, fetch = import_onnx(SOURCE, {"x": (64, 5000)}), [], Shelf.fetch
    monkeypatch.setattr(
        Shelf, "fetch", lambda s: sources.append(weakref.ref(fetch(s)._module)) or fetch(s)
    )
    model = convopt.compile(module)
    assert sources[0]() is None
    assert_right(pickle.loads(pickle.dumps(model)))


def test_a_shelved_source_leaves_memory_and_still_serves(always_shelved):
    model = convopt.compile(SOURCE)
    source = weakref.ref(model._shelf.fetch())
    assert isinstance(source(), OnnxSource)
    assert_right(model)
    assert source() is None
    assert_right(model, rows=1)
    assert_right(pickle.loads(pickle.dumps(model)))


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs Linux")
def test_dropped_models_leave_no_thread_file_or_code(always_shelved):
    def held():
        model = weakref.ref(compile_and_check(threads=2).runner.executable)
        gc.collect()
        assert model() is None
        with open("/proc/self/maps") as mappings:
            code = sum("x" in line.split()[1] and len(line.split()) == 5 for line in mappings)
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), code

    # In a child, because the timer that frees another test's arenas may end at any moment.
    def three_times():
        assert held() == held() == held()

    assert exit_code(start(three_times)) == 0


class HeapStatistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [
        ("before", ctypes.c_size_t * 7),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    ]


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_running_llvm_leaves_little_on_the_heap():
    statistics = ctypes.CFUNCTYPE(HeapStatistics)(("mallinfo2", ctypes.CDLL(None)))

    def used_after(runs):
        for _ in range(runs):
            to_object("define i32 @one() { ret i32 1 }", find_target("host"))
        gc.collect()
        return statistics().used

    before = used_after(5)
    assert used_after(40) - before < 40 * 10_000
