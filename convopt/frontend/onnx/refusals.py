"""Turning whatever goes wrong with a model into an `Error` that says where."""

from collections.abc import Iterator
from contextlib import contextmanager

from convopt.errors import Error, Excess, reason_for
from convopt.sizes import SizeError


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """protobuf, onnx and NumPy report a malformed model with exceptions of many kinds."""
    try:
        yield
    except SizeError as error:
        raise SizeError(f"{subject}: {error.message}", error.symbols, error.difference) from None
    except Error as error:
        kind = Excess if isinstance(error, Excess) else Error
        raise kind(f"{subject}: {error.message}", notes=error.notes) from None
    except UnicodeDecodeError as error:  # onnx could not even word its own message.
        raise Error(f"{subject}: one of its names is not UTF-8 text") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or reason_for(error).partition(" ==> Context")[0]
        raise Error(f"{subject}: {reason}") from error


def require_text(name: str | bytes) -> str:
    """protobuf hands over a damaged name as bytes."""
    if not isinstance(name, str):
        raise Error(f"the name {name!r} is not UTF-8 text")
    return name
