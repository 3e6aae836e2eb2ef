"""Starting the processes that contain a student's accidents, and confining them."""

import ctypes
import errno
import multiprocessing
import os
import pwd
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from convopt.errors import Error

_Result = TypeVar("_Result")

_READY = b"ready\n"
_LIMITS = {resource.RLIMIT_DATA: 4 << 30, resource.RLIMIT_FSIZE: 32 << 20, resource.RLIMIT_CORE: 0}
_MOST_PROCESSES = 256
# With no socket, hidden inputs cannot be sent away. With no new group, no process outlives the run.
_REFUSED_CALLS = ("socket", "io_uring_setup", "setsid", "setpgid")
# From seccomp.h.
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000


@dataclass(frozen=True)
class Ending:
    output: str
    exit_code: int | None
    """None if its time ran out."""


def run_confined(
    module: str, request: str, seconds: float, user: str | None, folder: Path | None = None
) -> Ending:
    """Run a module that calls `confine_this_process`, with `request` as its standard input."""
    with TemporaryFile() as stdin, TemporaryFile() as stdout:
        stdin.write(request.encode())
        stdin.seek(0)
        # With -P, a student's file cannot stand in for a module that the child imports.
        command = [sys.executable, "-P", "-m", module, *(["--untrusted"] if user else [])]
        streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
        try:
            child = subprocess.Popen(
                command, cwd=folder, start_new_session=True, **streams, **_identity(user)
            )
        except OSError as error:
            raise Error(f"cannot run {sys.executable} as {user}: {error.strerror}") from None
        try:
            assert child.stderr
            with child.stderr:
                startup = child.stderr.read()  # It ends when the child has confined itself.
            # No code of a student's has run yet, so this is no reason for a zero.
            if not startup.endswith(_READY):
                reason = startup.decode(errors="replace").strip().splitlines()[-1:]
                raise Error("the grader's child process did not start", notes=reason)
            exit_code = child.wait(seconds)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        stdout.seek(0)
        return Ending(stdout.read().decode(errors="replace"), exit_code)


def _identity(user: str | None) -> dict[str, Any]:
    """Popen's arguments. Another user gets none of the teacher's environment."""
    settings = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    if paths := os.environ.get("PYTHONPATH"):
        settings["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    if user is None:
        return {"env": os.environ | settings}
    account = account_of(user)
    return {"env": settings, "user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def account_of(user: str) -> pwd.struct_passwd:
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise Error(f"there is no user '{user}'; most systems have one called nobody") from None
    if os.geteuid() != 0 or account.pw_uid == 0:
        raise Error("only root can run a submission as another user, who must not be root")
    return account


def confine_this_process() -> int:
    """Set the child's limits, and silence it. Returns the descriptor that the parent reads."""
    for kind, most in _LIMITS.items():
        with suppress(ValueError, OSError):  # The limit may be lower already.
            resource.setrlimit(kind, (most, most))
    if "--untrusted" in sys.argv:
        resource.setrlimit(resource.RLIMIT_NPROC, (_MOST_PROCESSES, _MOST_PROCESSES))
        _refuse_system_calls()
    output, nowhere = os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.write(2, _READY)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    return output


def _refuse_system_calls() -> None:
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    numbers = [seccomp.seccomp_syscall_resolve_name(name.encode()) for name in _REFUSED_CALLS]
    failures = [seccomp.seccomp_rule_add(rules, _ERRNO | errno.EPERM, n, 0) for n in numbers]
    if any(failures) or seccomp.seccomp_load(rules):
        raise OSError("cannot install the seccomp filter that takes the network away")


def in_fork(function: Callable[[], _Result]) -> _Result:
    """Call `function` in a copy of this process, so that not even a crash harms this one."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def answer() -> None:
        try:
            sender.send(function())
        except Error as error:
            sender.send(error)

    (process := context.Process(target=answer)).start()
    sender.close()
    with receiver:
        try:
            result = receiver.recv()
        except EOFError:
            process.join()
            raise Error(f"the grading process ended with exit code {process.exitcode}") from None
    process.join()
    if isinstance(result, Error):
        raise result
    return result
