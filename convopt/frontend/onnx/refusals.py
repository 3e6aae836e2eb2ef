"""Turning whatever goes wrong with a model into an `Error` that says where."""

from collections.abc import Iterator
from contextlib import contextmanager

from convopt.errors import Error


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """protobuf, onnx and NumPy report a malformed model with exceptions of many kinds."""
    try:
        yield
    except Error as error:
        raise Error(f"{subject}: {error.message}", notes=error.notes) from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise Error(f"{subject}: {reason or type(error).__name__}") from error


def require_text(name: str | bytes) -> str:
    """protobuf hands over a damaged name as bytes."""
    if not isinstance(name, str):
        raise Error(f"the name {name!r} is not UTF-8 text")
    return name
