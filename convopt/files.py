"""Reading a user's file, which may be huge or endless."""

import os

from convopt.errors import Error
from convopt.limits import GIB, MAX_FILE_BYTES, require_bytes

_CHUNK_BYTES = 1 << 20


def read_file(file: str | os.PathLike[str] | int) -> bytes:
    """From a path, or from a descriptor, which stays open. It may raise `OSError`."""
    with open(file, "rb", closefd=not isinstance(file, int)) as stream:
        require_bytes("the file", size := os.fstat(stream.fileno()).st_size, MAX_FILE_BYTES)
        chunks = [stream.read(size)]
        while chunk := stream.read(_CHUNK_BYTES):  # A pipe does not tell its size.
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_FILE_BYTES:
                raise Error(f"it goes on past the limit of {MAX_FILE_BYTES // GIB} GiB")
    return b"".join(chunks)


def read_input(path: str | os.PathLike[str]) -> bytes:
    """The file that the user has named. `-` is standard input."""
    try:
        return read_file(0 if path == "-" else path)
    except Error as error:
        raise Error(f"cannot read {path}: {error.message}") from None
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
