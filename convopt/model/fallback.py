"""Running an ONNX model, or a piece of one, in onnxruntime."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from weakref import WeakSet

import onnx
import onnx.parser

from convopt.errors import Error
from convopt.frontend.onnx.node import node_name
from convopt.model.runner import FALLBACK, Interface, Layer, Runner
from convopt.ports import Array
from convopt.runtime.native.threads import POOL, keep_forever

_SETTINGS = {
    # Its workers spin between the ops of a run, and sleep as soon as the run ends.
    "session.force_spinning_stop": "1",
    # Without this, its products of uint8 and int8 saturate on some x86 CPUs.
    "session.x64quantprecision": "1",
}
_FATAL_ONLY = 4  # Its other messages would repeat our errors on standard error.
_PREAMBLE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(cc|h):\d+ .*?\) ")


@contextmanager
def explaining(refusal: Error) -> Iterator[None]:
    """If onnxruntime cannot take over, the error starts with the reason why it was asked to."""
    try:
        yield
    except Error as error:
        raise Error(refusal.message, notes=[*refusal.notes, error.message]) from None


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It reads this as it starts.
    try:
        onnxruntime = import_module("onnxruntime")
    except ImportError:
        raise Error(
            "onnxruntime can run what convopt does not compile: pip install 'convopt[fallback]'"
        ) from None
    onnxruntime.disable_telemetry_events()  # In case it had started before.
    return onnxruntime


@contextmanager
def _reporting() -> Iterator[None]:
    """onnxruntime's exceptions have no base class of their own."""
    try:
        yield
    except Exception as error:
        reason = " ".join(_PREAMBLE.sub("", str(error)).split())
        raise Error(f"onnxruntime refuses it: {reason}") from None


class Session:
    """Any number of threads may run it at once."""

    def __init__(self, model: onnx.ModelProto, threads: int) -> None:
        with _reporting():
            self._data, self.threads = model.SerializeToString(), threads
        self._loaded: Any = self._load()
        _SESSIONS.add(self)

    def _load(self) -> Any:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, _FATAL_ONLY
        options.enable_mem_pattern = False  # It would keep a plan for every size that it has seen.
        for key, value in _SETTINGS.items():
            options.add_session_config_entry(key, value)
        with _reporting():
            return onnxruntime.InferenceSession(
                self._data, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        loaded = self._loaded = self._loaded or self._load()
        POOL.rest()
        with _reporting():
            return loaded.run(None, feeds)

    def output_types(self) -> dict[str, onnx.TypeProto]:
        """Without their shapes. It knows those of its own ops too, which ONNX does not."""
        return {output.name: _parse_type(output.type) for output in self._loaded.get_outputs()}

    def abandon_workers(self) -> None:
        """A forked child lacks the session's threads, and freeing it would wait for them."""
        keep_forever(self._loaded)
        self._loaded = None


_SESSIONS: WeakSet[Session] = WeakSet()
os.register_at_fork(after_in_child=lambda: [session.abandon_workers() for session in _SESSIONS])


def _parse_type(text: str) -> onnx.TypeProto:
    """onnxruntime writes `seq(tensor(float))` for what ONNX writes as `seq(float[])`."""
    text = re.sub(r"\btensor\((\w+)\)", r"\1[]", text)
    return onnx.parser.parse_graph(f"types ({text} value) => () {{}}").input[0].type


def layer_of(nodes: Sequence[onnx.NodeProto]) -> Layer:
    """It goes by the name of the first of the nodes."""
    counts = Counter(str(node.op_type) for node in nodes)
    contents = ", ".join(f"{count} {kind}".removeprefix("1 ") for kind, count in counts.items())
    return Layer(str(node_name(nodes[0])), FALLBACK, "", kind=FALLBACK, contents=contents)


class FallbackRunner(Runner):
    def __init__(self, interface: Interface, session: Session) -> None:
        super().__init__(interface)
        self.threads = session.threads
        self._session, self._names = session, [port.name for port in interface.signature.inputs]

    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        return self._session.run(dict(zip(self._names, arguments)))
