"""Running a function in a forked child, where it may crash, hang or take all memory."""

import multiprocessing
import resource
import warnings
from pathlib import Path

_FORK = multiprocessing.get_context("fork")


def start(function):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads.
        (child := _FORK.Process(target=function, daemon=True)).start()
    return child


def exit_code(child, seconds=120):
    """1 after an exception, and minus the signal's number after a signal."""
    child.join(seconds)
    child.kill()
    child.join()
    return child.exitcode


def run_capped(function, cpu_seconds=20, more_bytes=1 << 30):
    def capped():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        if (usage := Path("/proc/self/statm")).exists():
            most = int(usage.read_text().split()[0]) * resource.getpagesize() + more_bytes
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
        function()

    return exit_code(start(capped))
