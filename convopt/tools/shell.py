"""What the commands share: exit codes, usage errors and output files."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from convopt.errors import Error, print_diagnostic, with_escapes
from convopt.limits import refusing_excess


class ArgumentParser(argparse.ArgumentParser):
    """Reports a usage error like any other refusal."""

    def error(self, message: str) -> NoReturn:
        raise Error(message, notes=[f"{self.prog} --help lists the options"])


def run_command(main: Callable[[], int]) -> int:
    """The exit code of `main`. A refusal is printed; a closed pipe or Ctrl-C ends it quietly."""
    try:
        with refusing_excess():
            code = main()
        sys.stdout.flush()
        return code
    except Error as error:
        print_diagnostic(error.diagnostic)
        return 1
    except BrokenPipeError:
        # Python flushes standard output again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


@contextmanager
def ended_by_interrupt() -> Iterator[None]:
    """Around native code, which may run for long. Python would see Ctrl-C only afterwards."""
    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def printable(text: str) -> str:
    """With escapes also for what standard output cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return with_escapes(text).encode(encoding, "backslashreplace").decode(encoding)


def write_atomically(path: str | Path, data: bytes) -> None:
    """Replace the file at `path` whole or not at all. `-` is standard output."""
    try:
        if str(path) == "-":
            sys.stdout.flush()
            unwritten = memoryview(data)
            while unwritten:  # Unbuffered, as under `python -u`, it may take only a part.
                unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
            sys.stdout.flush()
        elif Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # A device or a pipe cannot be replaced.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def _replace(file: Path, data: bytes) -> None:
    temporary = file.with_name(f".convopt-{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        if file.exists():
            temporary.chmod(file.stat().st_mode)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
