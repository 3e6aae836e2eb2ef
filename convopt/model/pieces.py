"""A model that is cut into pieces, of which onnxruntime runs those that are not ours."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import onnx
from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Unsupported
from convopt.frontend.onnx.cutting import Piece, Side, cut, extract
from convopt.frontend.onnx.files import numpy_type
from convopt.frontend.onnx.inference import sizes_of
from convopt.frontend.onnx.node import node_name
from convopt.frontend.onnx.survey import Survey
from convopt.model.build import Builder
from convopt.model.fallback import FallbackRunner, Session, explaining, import_onnxruntime, layer_of
from convopt.model.onnx_source import OnnxPiece
from convopt.model.piece_builders import builders_for
from convopt.model.runner import Interface, Runner
from convopt.model.signature import Signature, SymbolicShapes
from convopt.model.source import Shapes, Source
from convopt.ports import Array, Port
from convopt.runtime.native.thread_settings import choose_threads
from convopt.sizes import nominal, symbols_in


class Compiled(Protocol):
    """A piece of ours, or the rest of a model."""

    latest: Runner | None

    def runner_for(self, given: Sequence[Any]) -> Runner: ...

    def module_for(self, given: Sequence[Any]) -> ModuleOp: ...


@dataclass(frozen=True)
class _Step:
    inputs: list[str]
    outputs: list[str]
    work: Compiled | FallbackRunner
    builder: Builder


@dataclass(frozen=True)
class Visit:
    """One piece, with what a call gives to it."""

    runner: Runner
    arguments: list[Array]
    builder: Builder
    module: Callable[[], ModuleOp] | None
    """Imports it anew. None for a piece of onnxruntime's."""

    def __str__(self) -> str:
        layers = self.runner.interface.layers
        if self.module is None:
            return f"onnxruntime runs {layers[0].contents}"
        return f"compiled, from '{layers[0].name}' to '{layers[-1].name}'"


Compile = Callable[[Source, Builder, Shapes | None], Compiled]
"""Takes a piece of ours, its builder and its nominal shapes. The rest of a model has none."""


class PiecesRunner(Runner):
    def __init__(
        self, refusal: Unsupported, general: Survey | None, builder: Builder, compile_: Compile
    ) -> None:
        """`refusal` is for fixed sizes. With a survey for symbolic ones, it is cut by that."""
        survey: Survey = general or refusal.survey
        with explaining(refusal):
            import_onnxruntime()
        _require_valid(refusal.survey)
        pieces, threads = cut(survey), choose_threads(builder.threads)
        # Their pieces load first, so that an invalid model is refused before anything compiles.
        with explaining(refusal):
            places = (n for n, piece in enumerate(pieces) if piece.side is Side.THEIRS)
            theirs = {n: _load(survey, pieces, n, threads) for n in places}
        self._steps: list[_Step] = []
        for place, (piece, own) in enumerate(zip(pieces, builders_for(pieces, builder))):
            source = OnnxPiece(piece.model, piece.exact, survey.shapes)
            shapes = _nominal_shapes(survey, source) if piece.side is Side.OURS else None
            work = theirs.get(place) or compile_(source, own, shapes)
            outputs = [value.name for value in piece.model.graph.output]
            self._steps.append(_Step(source.names, outputs, work, own))
        self.summary = survey.summary()
        """What onnxruntime is needed for."""
        results = survey.model.graph.output
        self._constants = {n: survey.arrays[n] for v in results if (n := v.name) in survey.arrays}
        super().__init__(Interface(_signature(survey), (), ()))
        self._list_layers()

    def _list_layers(self) -> None:
        """Those of the rest are known only once it has been called."""
        works = (step.work for step in self._steps)
        runners = [r for work in works if (r := work if isinstance(work, Runner) else work.latest)]
        layers = tuple(layer for runner in runners for layer in runner.interface.layers)
        self.interface = Interface(self.interface.signature, (), layers)
        self.weight_bytes = sum(runner.weight_bytes for runner in runners)

    def execute(self, arguments: Sequence[Array]) -> list[Array]:
        values = self._start(arguments)
        fresh = {name for step in self._steps for name in step.outputs}
        for _ in self._run_steps(values):
            pass
        self._list_layers()
        results: list[Array] = []
        # An input, a constant or an output that is listed twice must be a new array too.
        for name in (port.name for port in self.interface.signature.outputs):
            results.append(values[name] if name in fresh else deepcopy(values[name]))
            fresh.discard(name)
        return results

    def pieces(self, arguments: Sequence[Array]) -> list[tuple[Runner, Sequence[Array]]]:
        return [(visit.runner, visit.arguments) for visit in self.visits(arguments)]

    def visits(self, arguments: Sequence[Array]) -> Iterator[Visit]:
        """Runs the model. The rest gives the pieces that it is cut into for these arguments."""
        for step, runner, given in self._run_steps(self._start(arguments)):
            if isinstance(runner, PiecesRunner):
                yield from runner.visits(given)
            elif isinstance(work := step.work, Runner):
                yield Visit(runner, given, step.builder, None)
            else:
                yield Visit(runner, given, step.builder, partial(work.module_for, given))

    def _start(self, arguments: Sequence[Array]) -> dict[str, Any]:
        names = (port.name for port in self.interface.signature.inputs)
        return dict(zip(names, arguments)) | self._constants

    def _run_steps(self, values: dict[str, Any]) -> Iterator[tuple[_Step, Runner, list[Array]]]:
        """Adds the results of each step to `values`."""
        for step in self._steps:
            given = [values[name] for name in step.inputs]
            runner = step.work if isinstance(step.work, Runner) else step.work.runner_for(given)
            values.update(zip(step.outputs, runner.run(given)))
            yield step, runner, given


def _nominal_shapes(survey: Survey, piece: Source) -> Shapes:
    return {name: tuple(map(nominal, survey.shapes[name])) for name in piece.unknown_shapes({})}


def _signature(survey: Survey) -> Signature:
    """The verdicts and the constants hold only where the survey's symbols are in their ranges."""
    inputs = tuple(_port(survey, onnx.ValueInfoProto(name=name)) for name in survey.inputs)
    outputs = tuple(_port(survey, value) for value in survey.model.graph.output)
    given, results = (
        tuple(survey.shapes.get(port.name, port.shape) for port in ports)
        for ports in (inputs, outputs)
    )
    symbols = tuple(symbols_in(*(extent for shape in given for extent in shape)))
    return Signature(inputs, outputs, SymbolicShapes(symbols, given, results) if symbols else None)


def _load(survey: Survey, pieces: Sequence[Piece], place: int, threads: int) -> FallbackRunner:
    """This also tells the later pieces the types of its results that ONNX's rules did not give."""
    graph = pieces[place].model.graph
    refused = {node_name(refusal.node) for refusal in survey.refusals if refusal.node}
    nodes = sorted(graph.node, key=lambda node: node_name(node) not in refused)
    session = Session(pieces[place].model, threads)
    types = session.output_types()
    for value in (value for piece in pieces[place + 1 :] for value in piece.model.graph.input):
        if value.name in types and not value.type.tensor_type.elem_type:
            value.type.CopyFrom(types[value.name])
    inputs, outputs = (
        tuple(Port.of_anything(value.name) for value in values)
        for values in (graph.input, graph.output)
    )
    return FallbackRunner(Interface(Signature(inputs, outputs), (), (layer_of(nodes),)), session)


def _require_valid(survey: Survey) -> None:
    """A converter refuses invalid nodes too, and onnxruntime would notice many only in a call.

    So it loads each such node alone, and runs it on zeros if its other inputs are constants.
    """
    places = {id(node): place for place, (node, _) in enumerate(survey.nodes)}
    for refusal in survey.refusals:
        if (node := refusal.node) is None or refusal.lacks_converter or node.op_type == "If":
            continue
        model = extract(survey, [places[id(node)]], list(filter(None, node.output)))
        ports = [_port(survey, value) for value in model.graph.input]
        if not all(-1 not in p.shape and p.dtype.kind in "fiub" for p in ports):
            continue
        with explaining(refusal.error):
            session = Session(model, 1)
            if survey.fits_numpy(node) and all(port.name == node.input[0] for port in ports):
                session.run({port.name: np.zeros(port.shape, port.dtype) for port in ports})


def _port(survey: Survey, value: onnx.ValueInfoProto) -> Port:
    """What the model declares counts only where the survey found nothing."""
    if (array := survey.arrays.get(value.name)) is not None:
        return Port(value.name, array.shape, array.dtype)
    types = survey.types[value.name], value.type
    code = next((code for type_ in types if (code := type_.tensor_type.elem_type)), None)
    shape = next((sizes for type_ in types if (sizes := sizes_of(type_)) is not None), (-1,))
    return Port(value.name, shape, numpy_type(code)) if code else Port.of_anything(value.name)
