"""A wheel of the installed convopt for students: it has no solution and no hidden case.

It is made from the installed files, so a teacher needs no checkout. The format is that of
https://packaging.python.org/en/latest/specifications/binary-distribution-format/.
"""

import csv
import hashlib
import io
import stat
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from convopt.course.catalog import Entry

_PACKAGE = Path(__file__).parents[1]
_EXERCISES = "convopt/course/exercises"
_WHEEL = b"Wheel-Version: 1.0\nGenerator: convopt\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def students_wheel(entries: Iterable[Entry]) -> tuple[str, bytes]:
    """The file's name and contents. `entries` are its built-in exercises."""
    paths = {p.relative_to(_PACKAGE.parent).as_posix(): p for p in files_under(_PACKAGE)}
    paths = {name: path for name, path in paths.items() if not name.startswith(_EXERCISES)}
    for entry in entries:
        paths |= {f"{_EXERCISES}/{entry.folder.name}/{p.name}": p for p in entry.public_files}
    files = {name: path.read_bytes() for name, path in paths.items()}

    installed = distribution("convopt")
    stem = f"convopt-{installed.version}"
    metadata = installed.read_text("METADATA") or installed.read_text("PKG-INFO")
    for name, text in (("METADATA", metadata), ("entry_points.txt", None)):
        files[f"{stem}.dist-info/{name}"] = (text or installed.read_text(name) or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL
    record = f"{stem}.dist-info/RECORD"
    rows = [(name, _digest(data), len(data)) for name, data in files.items()]
    csv.writer(stream := io.StringIO()).writerows([*rows, (record, "", "")])
    return f"{stem}-py3-none-any.whl", zipped(files | {record: stream.getvalue().encode()})


def files_under(folder: Path) -> list[Path]:
    """Without compiled Python, which could be that of a solution."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Scripts are marked executable."""
    with ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            member = ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if data[:2] == b"#!" else 0o644)) << 16
            archive.writestr(member, data, ZIP_DEFLATED)
    return stream.getvalue()


def _digest(data: bytes) -> str:
    return "sha256=" + urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
