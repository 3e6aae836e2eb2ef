"""Large constants in a file beside the MLIR text, which names that file before its first op:

    {-# external_resources: { convopt_weights: { version: "1", file: "model.mlir.npz" } } #-}

The file is a NumPy archive. The text calls each array `dense_resource<KEY>`, and the key is a hash
of the array's bytes, so a text can never be read with the weights of another.
"""

from collections.abc import Mapping
from hashlib import sha256
from os.path import realpath
from pathlib import Path
from typing import IO, Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr

from convopt.dialects.types import dtype_of
from convopt.errors import Error
from convopt.limits import MAX_MEMORY_BYTES, require_bytes

SECTION = "convopt_weights"
VERSION = "1"


def _key_of(data: bytes) -> str:
    return f"w{sha256(data).hexdigest()[:16]}"


class WeightsWriter:
    """Collects the large constants while IR is printed. `file_name` is where they will be."""

    def __init__(self, file_name: str | None = None) -> None:
        self.file_name = file_name
        self.constants: dict[str, DenseIntOrFPElementsAttr[Any]] = {}

    def add(self, elements: DenseIntOrFPElementsAttr[Any]) -> str:
        self.constants.setdefault(key := _key_of(elements.data.data), elements)
        return key

    def save(self, stream: IO[bytes]) -> None:
        import numpy as np

        arrays: dict[str, Any] = {}
        for key, elements in self.constants.items():
            raw = np.frombuffer(elements.data.data, np.uint8)
            try:
                arrays[key] = raw.view(dtype_of(elements.type)).reshape(elements.get_shape())
            except Error:  # A type that NumPy lacks, such as bf16.
                arrays[key] = raw
        np.savez(stream, **arrays)


class WeightsReader:
    """The large constants of the text at `text_path`, which is None for a text that has no file."""

    def __init__(self, text_path: str | None = None, data: Mapping[str, bytes] = {}) -> None:
        self._text_path = text_path
        self.data = dict(data)
        self.file: Path | None = None
        """Known once the text has named it."""

    def load(self, fields: Mapping[str, str]) -> None:
        if (version := fields.get("version")) != VERSION:
            raise Error(f"the weights have version {version}; this convopt reads version {VERSION}")
        if fields.keys() != {"version", "file"}:
            raise Error(f"{SECTION} must have a version and a file, and nothing else")
        name = fields["file"]
        if self._text_path is None:
            raise Error(f"the weights are in '{name}' beside the text, so give the text's path")
        folder = Path(realpath(self._text_path)).parent
        if "/" in name or "\0" in name or Path(realpath(folder / name)).parent != folder:
            raise Error(f"the weights must be in the same folder as the text; '{name}' is not")
        self.file = Path(realpath(folder / name))
        self.data |= {_key_of(data): data for data in _read_archive(self.file)}


def _read_archive(file: Path) -> list[bytes]:
    import numpy as np

    if not file.is_file():
        raise Error(f"the weights file {file} is missing; keep it beside the text")
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
            size = sum(member.file_size for member in archive.zip.infolist())
            require_bytes(f"the weights file {file}, unpacked,", size, MAX_MEMORY_BYTES)
            return [array.tobytes() for array in archive.values()]
    except OSError as error:
        raise Error(f"cannot read the weights file {file}: {error.strerror or error}") from None
    except Error:
        raise
    except Exception:
        # zipfile, zlib and NumPy report damage with exceptions of many kinds.
        raise Error(f"the weights file {file} is truncated, damaged or no .npz file") from None
