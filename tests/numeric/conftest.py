import gc
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from convopt.errors import Error, handling_remarks

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, on the other workers' cores.
gc.set_threshold(20_000)  # Building IR makes many objects and little garbage.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking would compile hundreds of layers.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test compiles afresh, and leaves the user's cache alone."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def remarks():
    """The remarks that the test has caused, as text."""
    found = []
    with handling_remarks(lambda diagnostic: found.append(str(diagnostic))):
        yield found


@pytest.fixture(autouse=True)
def no_worker_processes(monkeypatch):
    """The other tests keep the other cores busy already. test_workers.py asks for them."""
    monkeypatch.setattr("convopt.model.kernels.available_cpus", lambda: 1)


@pytest.fixture
def with_onnxruntime():
    """Lets the test's models run in onnxruntime."""


@pytest.fixture(autouse=True)
def no_fallback(request, monkeypatch):
    """Otherwise a broken converter would pass, by comparing onnxruntime with itself."""

    def refuse(name):
        raise Error("a test that needs the fallback must use the fixture with_onnxruntime")

    if "with_onnxruntime" not in request.fixturenames:
        monkeypatch.setattr("convopt.model.fallback.import_module", refuse)


@pytest.fixture
def course(tmp_path, monkeypatch, capsys):
    """Runs `convopt course` in an empty folder; gives its exit code and all that it printed."""
    from convopt.tools.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["course", *map(str, words)]), "".join(capsys.readouterr()))


@pytest.fixture
def quick_course(course, monkeypatch):
    """For tests that are not about the child process."""
    from course_trials import run_in_fork

    monkeypatch.setattr("convopt.course.grader.run_submission", run_in_fork)
    return course
