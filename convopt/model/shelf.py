"""Keeping a model's source out of memory. Only a pickle or a new shape needs it again."""

import gc
import os
import pickle
import weakref
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from tempfile import TemporaryFile
from typing import Any

from google.protobuf.message import EncodeError

from convopt.model.source import MlirSource, Source


class Shelf:
    def __init__(self, source: Source) -> None:
        self._kept: Source | int = source
        """The source, or the descriptor of a file that holds it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, (self.fetch(),)

    def fetch(self) -> Source:
        if isinstance(kept := self._kept, Source):
            return kept
        # A mapping has no file position, which threads and forked children would share.
        with mmap(kept, 0, access=ACCESS_READ) as data:
            return pickle.loads(data)

    def put_away(self) -> None:
        """Move the source to a file that has no name. It stays if there is no room for that,
        or if it is an ONNX model above protobuf's 2 GiB.
        """
        if not isinstance(self._kept, Source):
            return
        has_cycles = isinstance(self._kept, MlirSource)
        with suppress(OSError, EncodeError), TemporaryFile() as file:
            pickle.dump(self._kept, file)
            file.flush()
            self._kept = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._kept)
        if has_cycles:
            gc.collect()
