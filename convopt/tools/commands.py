"""What `convopt run`, `check`, `bench`, `explain`, `tune`, `import` and `export` do."""

import json
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.printer import print_ir
from convopt.errors import Error, ignoring_remarks, remark
from convopt.model.build import Builder, choose_passes, collecting_rarely
from convopt.model.guard import build_guarded, builder_for
from convopt.model.opening import open_source
from convopt.model.source import Shapes, Source
from convopt.pipeline import load_plugin, run_passes
from convopt.ports import Array
from convopt.target import runnable_target
from convopt.tools import bench as benching
from convopt.tools import check as checking
from convopt.tools.arrays import read_inputs, split_name, write_arrays
from convopt.tools.ir_output import weights_writer_for, write_ir
from convopt.tools.shell import ended_by_interrupt, printable
from convopt.tools.stats import describe_stats

_ABOUT_SPEED = ("bench", "explain", "tune")


@dataclass(frozen=True)
class _Job:
    module: ModuleOp
    builder: Builder
    inputs: list[Array]


def _open(options: Namespace) -> tuple[Source, dict[str, tuple[int, ...]]]:
    """The source takes the sizes of its dimensions. The shapes of whole inputs are returned."""
    source = open_source(Path(options.file)).ending_at(options.outputs)
    shapes: dict[str, tuple[int, ...]] = {}
    sizes: dict[str, int] = {}
    for text in options.shape:
        name, _, listed = text.rpartition("=")
        extents = listed.replace(",", "x").split("x")
        if not all(map(str.isdecimal, extents)) or not (name or source.names):
            raise Error(f"'{text}' is not a shape; write one such as image=1x3x224x224")
        if name and name not in source.names and len(extents) == 1:
            sizes[name] = int(extents[0])
        else:
            shapes[source.require_input(name or source.names[0])] = tuple(map(int, extents))
    return source.with_dimensions(sizes), shapes


def _fixed_shapes(source: Source, shapes: Shapes) -> Shapes:
    for name in source.unknown_shapes(shapes):
        example = "x".join(map(str, source.example_port(name, shapes).shape))
        raise Error(f"'{name}' has symbolic dimensions; fix them, as in --shape {name}={example}")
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


def _passes(options: Namespace) -> list[ModulePass]:
    plugins = {k: v for path in options.load_pass_plugin for k, v in load_plugin(path).items()}
    settings = options.threads, options.target, options.half_weights or options.half_layer
    return choose_passes(options.algorithm, options.pipeline, plugins, *settings)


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
def _prepare(options: Namespace) -> _Job:
    if options.seed < 0:
        raise Error(f"the seed must not be negative, as {options.seed} is")
    passes = _passes(options)
    builder = Builder(
        passes, options.backend, options.threads, not options.no_cache, options.target
    )
    source, shapes = _open(options)
    valued = [c for c in options.constant if split_name(c, source.names)[1] is not None]
    given = read_inputs([*options.input, *valued], source.names)
    shapes |= {
        name: np.shape(given[name]) for name in source.unknown_shapes(shapes) if name in given
    }
    if options.command in _ABOUT_SPEED:
        _require_lengths(source, shapes)
    generator, arrays = np.random.default_rng(options.seed), {}
    for name in source.names:
        port = source.example_port(name, shapes)
        arrays[name] = port.accept(given[name]) if name in given else port.random(generator)
    arrays |= _sizes_left_out(source, arrays, given)
    folded = [source.require_input(split_name(c, source.names)[0]) for c in options.constant]
    source.bind({name: arrays[name] for name in folded})
    module = source.module({name: arrays[name].shape for name in source.names})
    return _Job(module, builder, [arrays[name] for name in source.names])


def run(options: Namespace) -> None:
    job = _prepare(options)
    runner, stats = build_guarded(job.builder, job.module.clone), ""
    if options.stats:  # The counts need the IR, which the code cache does not keep.
        with ignoring_remarks():
            run_passes(job.module, job.builder.passes)
        stats = describe_stats(job.module)
    signature = runner.interface.signature
    with ended_by_interrupt():
        results = dict(zip((port.name for port in signature.outputs), runner.run(job.inputs)))
    results |= {signature.inputs[n].name: job.inputs[n] for n in runner.interface.written}
    if options.output:
        write_arrays(options.output, results)
    for name, array in results.items() if options.output != "-" else ():
        with np.errstate(all="ignore"):
            mean = array.mean(dtype=np.float64) if array.size else 0
        summary = f", min {array.min():g}, mean {mean:g}, max {array.max():g}" if array.size else ""
        print(f"{printable(name)}: {array.dtype} {array.shape}{summary}")
    if stats:
        print(stats, file=sys.stderr if options.output == "-" else sys.stdout)


@collecting_rarely()
def check(options: Namespace) -> None:
    runnable_target(options.target)
    job = _prepare(options)
    checking.check(
        job.module,
        builder_for(job.builder, job.module, job.inputs),
        job.inputs,
        lambda stage, error: print(f"ok  {stage:<24} error {error:.1e}", flush=True),
    )


def bench(options: Namespace) -> None:
    job = _prepare(options)
    runner = job.builder.build_natively(job.module)
    with ended_by_interrupt():
        report = benching.measure(runner, job.inputs, options.seconds)
    if options.json:
        print(json.dumps(asdict(report), indent=2))
    else:
        benching.print_report(report, options.in_order)


@collecting_rarely()
def explain(options: Namespace) -> None:
    from convopt.tools.explain.text import print_explanation
    from convopt.tools.explain.trace import trace

    job = _prepare(options)
    explanation = trace(job.module, job.builder.pinned_passes())
    if options.html is None:
        return print_explanation(explanation, options.schedules)
    from convopt.tools.explain.page import write_page  # jinja2 and matplotlib are slow to import.
    from convopt.tools.explain.roofline import measure_roofline

    roofline = measure_roofline(job.module, job.inputs, job.builder, options.seconds)
    write_page(options.html, Path(options.file).name, explanation, roofline)


def tune(options: Namespace) -> None:
    from convopt.tools.tune.report import budget_bar, print_outcome
    from convopt.tools.tune.search import Search

    if not options.seconds > 0:
        raise Error(f"--seconds must be more than 0, not {options.seconds:g}")
    if options.target != "host":
        raise Error(f"tuning records are for the host, so {options.target} cannot be tuned")
    job = _prepare(options)
    search = Search(job.module, job.builder, job.inputs)
    try:
        with budget_bar(options.seconds) as announce:
            search.run(options.seconds, announce)
    finally:  # Also after Ctrl-C.
        if search.outcome.contests:
            print_outcome(search.outcome)


@collecting_rarely()
def import_(options: Namespace) -> None:
    source, shapes = _open(options)
    shapes = _fixed_shapes(source, shapes)
    weights = weights_writer_for(options.output)
    write_ir(options.output, print_ir(source.module(shapes), weights=weights), weights)


@collecting_rarely()
def export(options: Namespace) -> None:
    from convopt.tools.export import export_model  # jinja2 is slow to import.

    builder = Builder(
        _passes(options), "native", options.threads, not options.no_cache, options.target
    )
    source, shapes = _open(options)
    for constant in options.constant:
        if split_name(constant, source.names)[1] is None:
            raise Error(f"an exported constant needs its values: --constant {constant}=X.npy")
    source.bind(read_inputs(options.constant, source.names))
    module = source.module(_fixed_shapes(source, shapes))
    export_model(module, builder, Path(options.output), options.name, Path(options.file).stem)
