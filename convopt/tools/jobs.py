"""From the options of a command to what it works on: a module, a builder and inputs."""

import shlex
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function
from convopt.dialects.conv import GatherOp
from convopt.dialects.names import walk
from convopt.dimensions import sizes_of_symbols
from convopt.errors import Error, Unsupported, remark
from convopt.frontend.generalizing import guessed
from convopt.lowering.algorithms import ALGORITHMS
from convopt.model.build import Builder, choose_passes, collecting_rarely
from convopt.model.nominal import Nominal
from convopt.model.opening import open_source
from convopt.model.signature import Signature
from convopt.model.source import Shapes, Source
from convopt.model.variants import build_pieces
from convopt.pipeline import load_plugin
from convopt.ports import Array
from convopt.sizes import SizeError, lowest
from convopt.tools.arrays import read_inputs, split_name
from convopt.tools.shell import printable

if TYPE_CHECKING:
    from convopt.model.pieces import PiecesRunner

_ABOUT_SPEED = ("bench", "explain", "tune")
_ON_SYMBOLS = ("run", "check", "bench")


@dataclass(frozen=True)
class Job:
    module: ModuleOp
    builder: Builder
    inputs: list[Array]


@dataclass(frozen=True)
class CutJob:
    """A model of which onnxruntime runs a part."""

    runner: "PiecesRunner"
    inputs: list[Array]


def our_parts(job: Job | CutJob, file: TextIO | None = None) -> Iterator[Job]:
    """Of a cut model, this prints a heading for each piece, and gives those that are ours."""
    if isinstance(job, Job):
        yield job
        return
    visits = list(job.runner.visits(job.inputs))
    headings = [f"piece {n} of {len(visits)}: {visit}" for n, visit in enumerate(visits, 1)]
    print(*map(printable, headings), sep="\n", file=file)
    for number, visit in enumerate(visits, 1):
        if visit.module:
            print(f"\npiece {number}", file=file)
            yield Job(visit.module(), visit.builder, visit.arguments)


def open_file(options: Namespace) -> tuple[Source, dict[str, tuple[int, ...]]]:
    """The source takes the sizes of its dimensions. The shapes of whole inputs are returned."""
    source = open_source(Path(options.file)).ending_at(options.outputs)
    shapes, sizes = _shapes_and_sizes(source, options.shape)
    return source.with_dimensions(sizes), shapes


def nominal_of(options: Namespace, source: Source, fixed: Shapes) -> Nominal:
    return Nominal(*_shapes_and_sizes(source, options.nominal)).checked(source, fixed)


def _shapes_and_sizes(
    source: Source, texts: Sequence[str]
) -> tuple[dict[str, tuple[int, ...]], dict[str, int]]:
    shapes: dict[str, tuple[int, ...]] = {}
    sizes: dict[str, int] = {}
    for text in texts:
        name, _, listed = text.rpartition("=")
        extents = listed.replace(",", "x").split("x")
        if not all(map(str.isdecimal, extents)) or not (name or source.names):
            raise Error(f"'{text}' is not a shape; write one such as image=1x3x224x224")
        if name and name not in source.names and len(extents) == 1:
            sizes[name] = int(extents[0])
        else:
            shapes[source.require_input(name or source.names[0])] = tuple(map(int, extents))
    return shapes, sizes


def _fixed_shapes(source: Source, shapes: Shapes) -> Shapes:
    for name in source.unknown_shapes(shapes):
        example = "x".join(map(str, source.example_port(name, shapes).shape))
        raise Error(f"'{name}' has symbolic dimensions; fix them, as in --shape {name}={example}")
    return shapes


def _as_options(flag: str, shapes: Shapes) -> str:
    words = ((flag, f"{name}={'x'.join(map(str, shape))}") for name, shape in shapes.items())
    return " ".join(map(shlex.join, words))


def _nominal_shapes(source: Source, fixed: Shapes, nominal: Nominal) -> Shapes:
    """What the user does not say is guessed."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name, known in (given := nominal.known(source, fixed)).items():
        if known is None:
            raise Error(f"the model does not say what shape '{name}' has; give it with --nominal")
        shapes[name] = tuple(guessed(known))
    if shapes != given:
        remark(f"the code is made fastest for {_as_options('--nominal', shapes)}")
    return shapes


def _require_lengths(source: Source, shapes: Shapes) -> None:
    """A batch may be taken as 1, but the speed on a 1x1 image would say nothing."""
    has_batch = any(len(source.example_port(name, shapes).shape) > 1 for name in source.names)
    for name in source.unknown_shapes(shapes):
        if axes := [axis for axis in source.open_axes(name, shapes) if axis or not has_batch]:
            shape = enumerate(source.example_port(name, shapes).shape)
            example = "x".join("224" if axis in axes else str(size) for axis, size in shape)
            raise Error(
                f"the speed depends on the size of '{name}', which the model leaves open; "
                f"give it, as in --shape {name}={example}"
            )


def passes_of(options: Namespace) -> list[ModulePass]:
    plugins = {k: v for path in options.load_pass_plugin for k, v in load_plugin(path).items()}
    settings = options.threads, options.target, options.half_weights or options.half_layer
    return choose_passes(options.algorithm, options.pipeline, plugins, *settings, options.precision)


def _sizes_left_out(
    source: Source, arrays: Mapping[str, Array], given: Collection[str]
) -> dict[str, Array]:
    """Beside a `?`, an integer is likely a size, and a random one would say little."""
    scalars = [
        n for n, a in arrays.items() if not a.ndim and a.dtype.kind == "i" and n not in given
    ]
    if not scalars or not any(-1 in source.example_port(name, {}).shape for name in arrays):
        return {}
    size = min(extent for array in arrays.values() for extent in array.shape)
    remark(
        f"{size}, the least extent of any array, stands for {', '.join(scalars)}; "
        f"give others as in --input {scalars[0]}=100"
    )
    return {name: np.array(size).astype(arrays[name].dtype) for name in scalars}


@collecting_rarely()
def prepare(options: Namespace) -> Job | CutJob:
    if options.seed < 0:
        raise Error(f"the seed must not be negative, as {options.seed} is")
    passes = passes_of(options)
    builder = Builder(
        passes, options.backend, options.threads, not options.no_cache, options.target
    )
    source, fixed = open_file(options)
    valued = [c for c in options.constant if split_name(c, source.names)[1] is not None]
    given = read_inputs([*options.input, *valued], source.names)
    shapes = fixed | {
        name: np.shape(given[name]) for name in source.unknown_shapes(fixed) if name in given
    }
    example: Shapes = {}
    if nominal := nominal_of(options, source, fixed):
        completed = nominal.completed(source, fixed, shapes)
        example = completed or _nominal_shapes(source, fixed, nominal)
        shapes |= {name: example[name] for name in source.unknown_shapes(shapes)}
    if options.command in _ABOUT_SPEED:
        _require_lengths(source, shapes)
    generator, arrays = np.random.default_rng(options.seed), {}
    for name in source.names:
        port = source.example_port(name, shapes)
        arrays[name] = port.accept(given[name]) if name in given else port.random(generator)
    arrays |= _sizes_left_out(source, arrays, given)
    folded = [source.require_input(split_name(c, source.names)[0]) for c in options.constant]
    source.bind({name: arrays[name] for name in folded})
    inputs = [arrays[name] for name in source.names]
    try:
        module = source.module({name: arrays[name].shape for name in source.names})
    except Unsupported as refusal:
        return CutJob(build_pieces(refusal, builder, is_announced=True), inputs)
    example = {name: shape for name, shape in example.items() if name not in folded}
    if example and options.command in _ON_SYMBOLS:
        module = _general_for_call(source, fixed, example, inputs) or module
    # Made-up integers may be indices, such as BERT's token types, whose table has two rows.
    if lengths := [lowest(op.length) for op in walk(module) if isinstance(op, GatherOp)]:
        for name, array in zip(source.names, inputs):
            if name not in given and array.dtype in (np.int32, np.int64):
                array %= min(lengths)
    return Job(module, builder, inputs)


def _general_for_call(
    source: Source, fixed: Shapes, example: Shapes, inputs: Sequence[Array]
) -> ModuleOp | None:
    """The module with symbolic sizes, if there is one and it takes the inputs."""
    try:
        module = source.general_module(fixed, example)
        if Signature.of(entry_function(module)).fixed([array.shape for array in inputs]):
            return module
        reason = "the code for the nominal sizes cannot take them"
    except Error as error:
        reason = error.message
    remark(f"the model is compiled for just the sizes of its inputs: {reason}")
    return None


def shares_of_tuning(whole: Job | CutJob) -> Iterator[tuple[Job, float]]:
    """The pieces of a model share the budget by the operations of their convolutions."""
    if isinstance(whole, Job):
        yield whole, 1
        return
    layers = (v.runner.interface.layers for v in whole.runner.visits(whole.inputs) if v.module)
    flops = [sum(k.flops for k in own if k.algorithm in ALGORITHMS) for own in layers]
    if not any(flops):
        raise Error("there is no convolution to tune")
    yield from ((job, n / sum(flops)) for job, n in zip(our_parts(whole), flops) if n)


def any_size_module(source: Source, fixed: Shapes, nominal: Nominal) -> ModuleOp:
    """Every dimension that is not `fixed` stays symbolic."""
    if not (example := _nominal_shapes(source, fixed, nominal)):
        return whole_module(source, fixed)
    try:
        return source.general_module(fixed, example, may_fix=False)
    except Error as error:
        whole_module(source, {**fixed, **example})  # This tells if the symbols are not at fault.
        symbols = error.symbols if isinstance(error, SizeError) else ()
        sizes = sizes_of_symbols((source.open_port(n, fixed).shape, s) for n, s in example.items())
        names = [f"--shape {s.name}={sizes[s.name]}" for s in symbols if s.name in sizes]
        note = f"fix the sizes, as in {' '.join(names) or _as_options('--shape', example)}"
        raise Error(error.message, error.location, [*error.notes, note]) from None


def whole_module(source: Source, shapes: Shapes) -> ModuleOp:
    """For the commands whose results have to stand without onnxruntime."""
    try:
        return source.module(_fixed_shapes(source, shapes))
    except Unsupported as refusal:
        from convopt.frontend.onnx.cutting import outputs_that_are_ours

        notes = [*refusal.notes, "only Python and the commands that run a model use onnxruntime"]
        if names := outputs_that_are_ours(refusal.survey):
            notes.append(f"to end the model before that, add --outputs {shlex.join(names)}")
        raise Error(refusal.message, notes=notes) from None


def open_with_constants(options: Namespace) -> tuple[Source, Shapes]:
    """For the commands that take no inputs, so that `--constant` has to give the values."""
    source, shapes = open_file(options)
    for constant in options.constant:
        if split_name(constant, source.names)[1] is None:
            what = "an exported constant" if options.command == "export" else "a constant"
            raise Error(f"{what} needs its values: --constant {constant}=X.npy")
    source.bind(read_inputs(options.constant, source.names))
    return source, shapes
