"""Models in a process that lives long: many loads, CPU quotas, denormals and bursts of callers."""

import ctypes
import mmap
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from c_programs import LIBRARIES, STRICT, attempt, export, needs, succeed
from children import exit_code, start

import convopt
from convopt import cpus, target
from convopt.runtime.native import executable, workspaces
from convopt.runtime.native.executable import Executable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
PATIENCE_SECONDS = 60
# The factor is a constant beside the code, and the buffer is in the workspace.
SCALE = """func.func @main(%a: memref<100000xf32>, %b: memref<100000xf32>) {
  %factor = arith.constant 1.5 : f32
  %scaled = memref.alloc() : memref<100000xf32>
  affine.for %i = 0 to 100000 {
    %x = affine.load %a[%i] : memref<100000xf32>
    %y = arith.mulf %x, %factor : f32
    affine.store %y, %scaled[%i] : memref<100000xf32>
  } {conv.parallel}
  memref.copy %scaled, %b : memref<100000xf32> to memref<100000xf32>
  return
}"""
NUMBERS = np.arange(100_000, dtype=np.float32)


def scaling(**options):
    return convopt.compile(SCALE, pipeline="", cache=False, **options)


def assert_scales(model):
    model(NUMBERS, result := np.empty_like(NUMBERS))
    assert np.array_equal(result, NUMBERS * 1.5)


def test_code_loads_when_the_free_addresses_are_far_apart():
    program = scaling(threads=1).runner.executable.program

    def load_across_a_gulf():
        """Leaves one free page above 3 GiB of addresses, so the next page comes from below."""
        kept, page = [], mmap.PAGESIZE

        def reserve(size):
            kept.append(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
            return ctypes.addressof(ctypes.c_char.from_buffer(kept[-1]))

        for free_pages in range(1, 5):
            above = [reserve(page) and kept.pop() for _ in range(free_pages)]
            gulf = reserve(3 << 30)
            while reserve(page) > gulf:
                pass
            above.clear()
            kept.append(loaded := Executable(program))
            assert_scales(lambda *arrays, loaded=loaded: loaded.run(arrays))

    assert exit_code(start(load_across_a_gulf)) == 0


def v1(quota, period=100_000):
    return {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": period}


def v2(quota, period=100_000):
    return {"cpu.max": f"{quota} {period}"}


# The lines of /proc/self/cgroup; the mount's type and root; the files below it; the CPUs, of 64.
CGROUPS = {
    "v2 container": ("0::/", "cgroup2", "/", {"": v2(300_000)}, 3),
    "v2 without a quota": ("0::/a", "cgroup2", "/", {"a": v2("max")}, 64),
    "a quota above the CPUs": ("0::/", "cgroup2", "/", {"": v2(9_000_000)}, 64),
    "part of a CPU": ("0::/a", "cgroup2", "/", {"a": v2(1000)}, 1),
    "rounded up": ("0::/a", "cgroup2", "/", {"a": v2(125_000, 50_000)}, 3),
    "v2 parent": ("0::/a/b:c/d", "cgroup2", "/", {"a": v2(500_000), "a/b:c/d": v2("max")}, 5),
    "v2 child": ("0::/a/b", "cgroup2", "/", {"a": v2(500_000), "a/b": v2(400_000)}, 4),
    "v2 sibling": ("0::/a", "cgroup2", "/", {"b": v2(100_000), "a/b": v2(100_000)}, 64),
    "outside the namespace": ("0::/../b", "cgroup2", "/", {"": v2(100_000)}, 64),
    "v1 without a quota": ("1:cpu:/", "cgroup", "/", {"": v1(-1)}, 64),
    "v1 parent": (
        *("3:cpuset:/c\n2:cpuacct,cpu:/a/b\n1:cpuacct:/c\n0::/c", "cgroup", "/"),
        *({"": v1(-1), "a": v1(600_000), "a/b": v1(-1), "c": v1(100_000)}, 6),
    ),
    "v1 container": ("2:cpu,cpuacct:/docker/a", "cgroup", "/docker/a", {"": v1(700_000)}, 7),
    "v1 inside a container": (
        *(r"2:cpu:/a\x2db/c", "cgroup", r"/a\134x2db"),
        *({"": v1(700_000), "c": v1(300_000)}, 3),
    ),
    "another group's mount": ("2:cpu:/ab", "cgroup", "/a", {"": v1(100_000)}, 64),
    "no /proc": (None, None, None, {}, 64),
}


def set_up_cgroup(folder, groups, kind, root, files):
    """Returns the folder that stands for /proc/self."""
    for group, contents in files.items():
        (inside := folder / "c groups" / group).mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            (inside / name).write_text(f"{text}\n")
    if groups:
        (folder / "cgroup").write_text(f"{groups}\n")
        (folder / "mountinfo").write_text(
            "22 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {root} {folder}/c\\040groups rw shared:4 master:1 - {kind} none rw\n"
        )
    return folder


@pytest.fixture
def many_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))


@pytest.mark.parametrize("case", CGROUPS)
def test_the_cpus_of_a_cgroup(case, tmp_path, monkeypatch, many_cpus):
    *cgroup, expected = CGROUPS[case]
    monkeypatch.setattr(cpus, "_PROCESS", set_up_cgroup(tmp_path, *cgroup))
    assert cpus.available_cpus() == expected


def test_the_planner_and_the_model_follow_the_quota(tmp_path, monkeypatch, many_cpus):
    monkeypatch.setattr(cpus, "_PROCESS", set_up_cgroup(tmp_path, *CGROUPS["v2 parent"][:-1]))
    monkeypatch.setattr(target, "_host", target._host.__wrapped__)
    assert target.find_target("host").cores == scaling().runner.executable.threads == 5
    assert scaling(threads=6).runner.executable.threads == 6


@needs("cc")
def test_the_exported_example_follows_the_quota(tmp_path):
    folder = export(SCALE, tmp_path / "scale", "-p", "")
    # The example reads the files of its working folder, and has 64 CPUs.
    source = (folder / "main.c").read_text().replace("/proc/self/", "")
    (folder / "main.c").write_text(source.replace("CPU_COUNT(&allowed)", "64"))
    succeed(folder, "cc", *STRICT, "-O2", "main.c", "model.o", *LIBRARIES)
    for number, (case, (*cgroup, expected)) in enumerate(CGROUPS.items()):
        (place := tmp_path / str(number)).mkdir()
        done = attempt(
            set_up_cgroup(place, *cgroup), folder / "a.out", "-w", folder / "model.weights"
        )
        assert done.stderr.endswith(f"threads: {expected}\n"), case


@pytest.mark.parametrize(
    ("target_name", "compiler", "emulator"),
    [
        pytest.param("host", ["cc"], [], marks=needs("cc")),
        pytest.param(
            *("aarch64", ["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"]),
            marks=needs("qemu-aarch64", "aarch64-linux-gnu-gcc"),
        ),
    ],
)
def test_exported_workers_use_the_callers_denormal_mode(tmp_path, target_name, compiler, emulator):
    folder = export(SCALE, tmp_path / "scale", "-p", "", "--name", "scale", "--target", target_name)
    source = Path(__file__).with_name("denormal_user.c")
    succeed(folder, *compiler, *STRICT, "-I.", source, "model.o", *LIBRARIES)
    succeed(folder, *emulator, "./a.out")


@pytest.fixture
def arenas(monkeypatch):
    """A weak reference to each workspace that has been made."""
    made, allocate = [], executable.lasting_bytes

    def recording(size):
        made.append(weakref.ref(memory := allocate(size)))
        return memory

    monkeypatch.setattr(executable, "lasting_bytes", recording)
    return made


def count_alive(arenas):
    return sum(arena() is not None for arena in arenas)


def call_at_once(model, callers):
    """All callers are inside the model at the same time."""
    loaded, everyone = model.runner.executable, threading.Barrier(callers)
    entry = loaded._entry
    loaded._entry = lambda table: (everyone.wait(PATIENCE_SECONDS), entry(table))[1]
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(assert_scales, [model] * callers))
    loaded._entry = entry


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_arenas_of_each_burst_are_freed_with_no_further_call(arenas, monkeypatch):
    monkeypatch.setattr(workspaces, "SWEEP_SECONDS", 0.02)
    model, threads = scaling(threads=1), set(threading.enumerate())
    for burst in (1, 2):
        call_at_once(model, 32)
        assert len(arenas) == 1 + 31 * burst
        wait_until(lambda: count_alive(arenas) == 1 and set(threading.enumerate()) <= threads)
    assert_scales(model)
    assert len(arenas) == 63


@pytest.fixture
def sweeps(monkeypatch):
    """The timers that have been started. They fire when the test calls them."""
    due = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: due.append(timer.function))
    return due


def test_steady_callers_keep_their_arenas(arenas, sweeps):
    call_at_once(model := scaling(threads=1), 8)
    for _ in range(4):
        sweeps.pop()()
        call_at_once(model, 3)
    assert (len(arenas), count_alive(arenas), len(sweeps)) == (8, 3, 1)


def test_a_dropped_model_does_not_wait_for_the_sweep(arenas, sweeps):
    call_at_once(scaling(threads=1), 3)
    assert (len(arenas), count_alive(arenas)) == (3, 0)
    sweeps.pop()()


def test_a_forked_child_frees_its_parents_arenas_and_sweeps_for_itself(arenas, sweeps):
    call_at_once(model := scaling(threads=1), 4)

    def in_the_child():
        assert count_alive(arenas) == 1
        call_at_once(model, 4)
        assert len(sweeps) == 2

    assert exit_code(start(in_the_child)) == 0 and count_alive(arenas) == 4


def test_arenas_are_freed_if_no_thread_can_start(arenas, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Timer, "start", refuse)
    call_at_once(model := scaling(threads=1), 4)
    assert count_alive(arenas) <= 1
    assert_scales(model)


def test_python_exits_while_a_sweep_is_due():
    script = """if True:
        import threading
        from convopt.runtime.native import workspaces
        workspaces.SWEEP_SECONDS = 3600
        (idle := workspaces.IdleWorkspaces("first")).put("second")
        assert threading.active_count() == 2"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS)
    assert (done.returncode, done.stderr) == (0, b"")
