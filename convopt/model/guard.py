"""Sending a call whose inputs have extreme values to a version of the model with plain sums."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock

from xdsl.dialects.builtin import ModuleOp

from convopt.errors import ignoring_remarks, remark
from convopt.limits import refusing_excess
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.model.build import Builder, Graph, collecting_rarely
from convopt.model.runner import Interface, Runner
from convopt.model.scan import Scanned, scan_module, scanned_shape
from convopt.ports import Array
from convopt.target import find_target


class Scanner:
    """The scans are compiled like any model, for the same back end."""

    def __init__(self, builder: Builder, interface: Interface) -> None:
        as_they_are, target = replace(builder, passes=[]), find_target(builder.target)
        self._ports = interface.signature.inputs
        self._scans: list[tuple[Scanned, Runner]] = [
            (s, as_they_are.build(Graph(partial(scan_module, s, target), repr(s))))
            for s in interface.scanned
        ]

    def extreme_input(self, arguments: Sequence[Array]) -> str | None:
        """The name of the first one that has an extreme value."""
        for scanned, scan in self._scans:
            array = arguments[scanned.position]
            if scan.execute([array.reshape(scanned_shape(array.shape, scanned.axes))])[0]:
                return self._ports[scanned.position].name
        return None


class Guard:
    """Builds the version with plain sums when a call first needs it."""

    def __init__(self, scanner: Scanner, builder: Builder, graph: Graph) -> None:
        self._scanner, self._builder, self._graph = scanner, builder, graph
        self._lock = Lock()
        self.plain: Runner | None = None

    def __call__(self, arguments: Sequence[Array]) -> Runner | None:
        if (name := self._scanner.extreme_input(arguments)) is None:
            return None
        with self._lock:
            if self.plain is None:
                _remark_on(name)
                # The remarks would repeat those of the usual version.
                with ignoring_remarks(), refusing_excess(), collecting_rarely():
                    self.plain = self._builder.with_plain_sums().build(self._graph)
            return self.plain


def build_guarded(
    builder: Builder, module: Callable[[], ModuleOp], digest: str | None = None
) -> Runner:
    """`module` gives a new copy of the source each time. `digest` is as in `Graph`."""
    runner = builder.build(graph := Graph(module, digest))
    if runner.interface.scanned:
        runner.guard = Guard(Scanner(builder, runner.interface), builder, graph)
    return runner


def builder_for(builder: Builder, module: ModuleOp, arguments: Sequence[Array]) -> Builder:
    """The builder of the version that would take these arguments."""
    selecting = [n for n, p in enumerate(builder.passes, 1) if isinstance(p, ConvSelectAlgorithm)]
    if not selecting:
        return builder
    to_stages = replace(builder, passes=builder.passes[: selecting[-1]], backend="numpy")
    with ignoring_remarks():
        interface = to_stages.build(module.clone()).interface
    if (name := Scanner(builder, interface).extreme_input(arguments)) is None:
        return builder
    _remark_on(name)
    return builder.with_plain_sums()


def _remark_on(name: str) -> None:
    remark(
        f"'{name}' has a NaN, an infinity or an outlier, which Winograd would spread; "
        "such inputs get a version of the model with plain sums"
    )
