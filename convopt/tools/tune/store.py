"""Adding to the file of tuning records."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from convopt.errors import Error
from convopt.lowering.planning.choices import Knobs
from convopt.lowering.planning.records import VERSION, Machine, Record, read_records, records_path
from convopt.tools.shell import write_atomically


@contextmanager
def _locked_records() -> Iterator[list[Record]]:
    """One tuner at a time. The lock is a file of its own, since each write replaces the records."""
    path = records_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_suffix(".lock").open("w")
    except OSError as error:
        raise Error(f"cannot write in {path.parent}: {error.strerror}") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            records = read_records()
        except Error as error:
            advice = "it is left as it is; repair it, move it away, or set CONVOPT_CACHE_DIR"
            raise Error(error.message, notes=[advice]) from None
        yield records


def require_usable_records() -> None:
    """Refuse before the search, if what it finds could not be kept."""
    with _locked_records():
        pass


def save_record(machine: Machine, layer: str, choice: Knobs) -> None:
    """It replaces this machine's record for the layer. All others stay."""
    with _locked_records() as records:
        kept = [
            record for record in records if record["layer"] != layer or not machine.owns(record)
        ]
        new = {**asdict(machine), "layer": layer, "choice": choice}
        text = json.dumps({"version": VERSION, "records": [*kept, new]}, indent=2)
        write_atomically(records_path(), f"{text}\n".encode())
