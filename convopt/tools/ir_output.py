"""Writing IR to a file, with its large constants in a weights file beside it."""

import os
from pathlib import Path

from convopt.dialects.weights import WeightsWriter
from convopt.errors import Error
from convopt.tools.shell import write_atomically


def weights_file_for(path: str) -> Path | None:
    """None for standard output, a pipe or a device, which have nothing beside them."""
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return None
    return Path(f"{os.path.realpath(path)}.npz")


def weights_writer_for(path: str) -> WeightsWriter | None:
    return WeightsWriter(file.name) if (file := weights_file_for(path)) else None


def write_ir(path: str, text: str, weights: WeightsWriter | None) -> None:
    """Replace both files or neither: the new weights get their name only once the text is safe."""
    file = weights_file_for(path)
    if file is None or weights is None or not weights.constants:
        return write_atomically(path, text.encode())
    if os.path.exists(file) and not os.path.isfile(file):
        raise Error(f"cannot write the weights to {file}, which is not a plain file")
    temporary = file.with_name(f".convopt-{os.getpid()}.npz.tmp")
    try:
        with temporary.open("wb") as stream:
            weights.save(stream)
        if file.exists():
            temporary.chmod(file.stat().st_mode)
        write_atomically(path, text.encode())
        temporary.replace(file)
    except OSError as error:
        raise Error(f"cannot write {file}: {error.strerror}") from None
    finally:
        if os.path.exists(temporary):
            temporary.unlink()
