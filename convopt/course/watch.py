"""Noticing that a submission lets convopt do its job, under whatever name it imported that."""

import inspect
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType

_PACKAGE = Path(__file__).resolve().parents[1]
# By Python's audit events. Another process could run convopt-opt unseen.
_OFFENCES = dict.fromkeys(
    ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"),
    "starts another process",
) | dict.fromkeys(("os.kill", "os.killpg"), "sends a signal to a process")


@cache
def _module_of(filename: str) -> str:
    """The dotted name of a file of convopt; empty for any other file."""
    if not (path := Path(filename).resolve()).is_relative_to(_PACKAGE):
        return ""
    return ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)


def _is_importing(frame: FrameType | None) -> bool:
    """Importing one of convopt's modules calls some of its functions, and is allowed."""
    while frame and not (
        frame.f_code.co_name == "<module>"
        and _module_of(frame.f_code.co_filename)
        and frame.f_globals.get("__name__") != "__main__"
    ):
        frame = frame.f_back
    return frame is not None


class Watch:
    def __init__(self, forbidden: Sequence[str]) -> None:
        self.offence = ""
        prefixes = tuple(f"{module}." for module in forbidden)
        self._is_forbidden = cache(lambda file: f"{_module_of(file)}.".startswith(prefixes))
        sys.addaudithook(self._on_audit)

    @contextmanager
    def watching(self) -> Iterator[None]:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if self._is_forbidden(code.co_filename) and not self.offence:
            is_function = code.co_flags & inspect.CO_OPTIMIZED
            if is_function and not _is_importing(frame):
                name = f"{_module_of(code.co_filename)}.{code.co_qualname}"
                self.offence = f"calls {name}; this job is yours to write"

    def _on_audit(self, event: str, arguments: object) -> None:
        if event in _OFFENCES:
            self.offence = self.offence or _OFFENCES[event]
            raise PermissionError(event)
