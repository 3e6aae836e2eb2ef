"""Reading the file of tuning records. `convopt tune` writes it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llvmlite import binding

from convopt.errors import Error, remark
from convopt.files import read_file
from convopt.lowering.planning.choices import Knobs
from convopt.target import KIB, find_target
from convopt.user_folder import user_folder

VERSION = 1
_REQUIRED = {"cpu": str, "threads": int, "layer": str, "choice": dict}

Record = dict[str, Any]
"""It has the fields in `_REQUIRED`. Any others are for people to read."""


@dataclass(frozen=True)
class Machine:
    """What a measurement holds for, besides the layer."""

    cpu: str
    threads: int

    @staticmethod
    def here(threads: int) -> "Machine":
        target = find_target("host")
        caches = f"L1 {target.l1_bytes // KIB} KiB, L2 {target.l2_bytes // KIB} KiB"
        name = binding.get_host_cpu_name()
        return Machine(f"{name}, {8 * target.vector_bytes}-bit vectors, {caches}", threads)

    def owns(self, record: Record) -> bool:
        return (record["cpu"], record["threads"]) == (self.cpu, self.threads)


def records_path() -> Path:
    return user_folder() / "tuning" / "records.json"


def read_records() -> list[Record]:
    """Those of every machine. Raises an `Error` for a file that is there but cannot be used."""
    path = records_path()
    try:
        content = json.loads(read_file(path))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except Error as error:
        raise Error(f"cannot read {path}: {error.message}") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or type(version := content.get("version")) is not int:
        raise Error(f"{path} is damaged: it has no version")
    if version != VERSION:
        raise Error(f"{path} has version {version}, but this convopt reads version {VERSION}")
    if not isinstance(records := content.get("records"), list):
        raise Error(f"{path} is damaged: it has no list of records")
    for number, record in enumerate(records, 1):
        for name, kind in _REQUIRED.items():
            if not isinstance(record, dict) or not isinstance(record.get(name), kind):
                raise Error(f"{path} is damaged: record {number} has no valid '{name}'")
    return records


def recorded_choices(threads: int) -> dict[str, Knobs]:
    """By layer key, for this machine. A file that cannot be used causes only a remark."""
    try:
        records = read_records()
    except Error as error:
        remark(f"{error.message}; compiling without tuning records")
        return {}
    if not records:
        return {}
    own = filter(Machine.here(threads).owns, records)
    return dict(sorted({record["layer"]: record["choice"] for record in own}.items()))
