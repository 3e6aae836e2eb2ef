"""Writing the files of an export: all of them, or none."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from xxhash import xxh3_64_hexdigest

from convopt.errors import Error, remark


def stamped(source: bytes) -> bytes:
    """C source, with a first line that tells whether the rest has been edited."""
    stamp = xxh3_64_hexdigest(source)
    return (
        f"/* convopt export replaces this file unless it is edited: {stamp} */\n".encode() + source
    )


def _is_edited(source: bytes) -> bool:
    return source != stamped(source.partition(b"\n")[2])


def write_folder(folder: Path, files: Mapping[str, bytes | bytearray], editable: str) -> None:
    """Other files in the folder stay. So does `editable`, if it is the user's work."""
    try:
        for path in (folder / name for name in files):
            if path.exists() and not path.is_file():
                raise Error(f"cannot write {path}, which is not a plain file")
        if (own := folder / editable).exists() and _is_edited(own.read_bytes()):
            files = {name: data for name, data in files.items() if name != editable}
        _replace_all(folder, files)
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror}") from None
    if editable not in files:
        remark(f"{own} has your own changes, so it is kept; remove it to get a new example")


def _replace_all(folder: Path, files: Mapping[str, bytes | bytearray]) -> None:
    with ExitStack() as undoing:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir(exist_ok=True)
            undoing.callback(missing.rmdir)
        with TemporaryDirectory(prefix=".convopt-", dir=folder) as staging, ExitStack() as moves:
            for name, data in files.items():
                Path(staging, name).write_bytes(data)
            for name in files:
                new, old, place = Path(staging, name), Path(staging, f"{name}.old"), folder / name
                if os.path.lexists(place):
                    place.rename(old)
                    moves.callback(old.rename, place)
                new.rename(place)
                moves.callback(place.unlink)
            moves.pop_all()
        undoing.pop_all()
