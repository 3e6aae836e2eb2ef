"""Letting onnxruntime take the calls whose sizes are not worth compiling for.

Where a node needs the value of a length, each sentence of a vocoder needs code of its own. That
takes seconds, and saves a part of one call. This is the problem of renting or buying skis, and has
the same answer: rent until the rent has added up to the price. So a size that keeps coming gets
compiled, and the time that goes into compiling is at most what the calls have taken.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock
from time import monotonic

import onnx

from convopt.errors import Error
from convopt.model.fallback import FallbackRunner, Session, layer_of
from convopt.model.runner import Interface, Layer, Runner
from convopt.model.signature import Signature
from convopt.ports import Array

_FREE_SECONDS = 2.0  # Until compiling has taken this long in all, every size is compiled at once.


class StandIn:
    """Keeps the accounts of one model, for the last `remembered` sizes."""

    def __init__(self, model: Callable[[], onnx.ModelProto], threads: int, remembered: int) -> None:
        self._model, self._threads, self._remembered = model, threads, remembered
        self._lock = Lock()
        self._loaded: tuple[Session, Layer] | None = None
        self._signature: Signature | None = None
        self._spent = self._price = 0.0
        self._rents: dict[Hashable, float] = {}

    def note_compiled(self, key: Hashable, runner: Runner, seconds: float) -> None:
        with self._lock:
            self._signature = runner.interface.signature
            self._spent, self._price = self._spent + seconds, max(self._price, seconds)
            self._rents.pop(key, None)

    def runner_for(self, key: Hashable, shapes: Mapping[str, tuple[int, ...]]) -> Runner | None:
        """None if it is time to compile for these `shapes`, which `key` stands for."""
        with self._lock:
            is_due = self._spent < _FREE_SECONDS or self._rents.get(key, 0) >= self._price
            if is_due or self._signature is None:
                return None
            try:
                session, layer = self._loaded = self._loaded or self._load()
            except Error:
                return None  # It lacks a few of our ops, such as a convolution in f64.
            inputs = [replace(p, shape=shapes.get(p.name, p.shape)) for p in self._signature.inputs]
            outputs = [replace(p, shape=(-1,) * len(p.shape)) for p in self._signature.outputs]
        interface = Interface(Signature(tuple(inputs), tuple(outputs)), (), (layer,))
        return _Rented(interface, session, partial(self._pay, key))

    def _load(self) -> tuple[Session, Layer]:
        return Session(model := self._model(), self._threads), layer_of(model.graph.node)

    def _pay(self, key: Hashable, seconds: float) -> None:
        with self._lock:
            self._rents[key] = self._rents.pop(key, 0) + seconds
            if len(self._rents) > self._remembered:
                del self._rents[next(iter(self._rents))]


class _Rented(FallbackRunner):
    def __init__(
        self, interface: Interface, session: Session, pay: Callable[[float], None]
    ) -> None:
        super().__init__(interface, session)
        self._pay = pay

    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        start = monotonic()
        results = super().execute(arguments)
        self._pay(monotonic() - start)
        return results
