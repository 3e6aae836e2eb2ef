"""What each command of `convopt` does."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import asdict
from io import StringIO
from pathlib import Path

import numpy as np

from convopt.dialects.printer import print_ir
from convopt.errors import Error, ignoring_remarks, remark
from convopt.model.build import Builder, collecting_rarely
from convopt.model.guard import build_guarded, builder_for
from convopt.pipeline import run_passes
from convopt.ports import Array
from convopt.target import runnable_target
from convopt.tools import bench as benching
from convopt.tools import check as checking
from convopt.tools.arrays import as_arrays, write_arrays
from convopt.tools.ir_output import weights_writer_for, write_ir
from convopt.tools.jobs import (
    CutJob,
    any_size_module,
    nominal_of,
    open_file,
    open_with_constants,
    our_parts,
    passes_of,
    prepare,
    shares_of_tuning,
    whole_module,
)
from convopt.tools.shell import ended_by_interrupt, printable, write_atomically
from convopt.tools.stats import describe_stats


def run(options: Namespace) -> None:
    job = prepare(options)
    runner = job.runner if isinstance(job, CutJob) else build_guarded(job.builder, job.module.clone)
    stats = StringIO()
    for part in our_parts(job, stats) if options.stats else ():
        with ignoring_remarks():  # The counts need the IR, which the code cache does not keep.
            run_passes(part.module, part.builder.passes)
        print(describe_stats(part.module), file=stats)
    signature = runner.interface.signature
    with ended_by_interrupt():
        values = zip((port.name for port in signature.outputs), runner.run(job.inputs))
    results = dict(pair for name, value in values for pair in as_arrays(name, value))
    results |= {signature.inputs[n].name: job.inputs[n] for n in runner.interface.written}
    if options.output:
        write_arrays(options.output, results)
    for name, array in results.items() if options.output != "-" else ():
        print(f"{printable(name)}: {array.dtype} {array.shape}{_summary(array)}")
    print(stats.getvalue(), end="", file=sys.stderr if options.output == "-" else sys.stdout)


def _summary(array: Array) -> str:
    if not array.size or array.dtype.kind == "U":
        return ""
    with np.errstate(all="ignore"):
        return f", min {array.min():g}, mean {array.mean(dtype=np.float64):g}, max {array.max():g}"


@collecting_rarely()
def check(options: Namespace) -> None:
    runnable_target(options.target)
    for job in our_parts(prepare(options)):
        error = checking.check(
            job.module,
            builder_for(job.builder, job.module, job.inputs),
            job.inputs,
            lambda stage, error: print(f"ok  {stage:<24} error {error:.1e}", flush=True),
        )
        if options.precision == "fast":
            print(f"precision fast costs this input {error:.1e} of the largest result")


def bench(options: Namespace) -> None:
    job = prepare(options)
    runner = job.runner if isinstance(job, CutJob) else job.builder.build_natively(job.module)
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

    whole, count = prepare(options), 0
    for count, job in enumerate(our_parts(whole), 1):
        explanation = trace(job.module, job.builder.pinned_passes())
        if options.html is None:
            print_explanation(explanation, options.schedules)
            continue
        # jinja2 and matplotlib are slow to import.
        from convopt.tools.explain.page import write_page
        from convopt.tools.explain.roofline import measure_roofline

        roofline = measure_roofline(job.module, job.inputs, job.builder, options.seconds)
        path, title = options.html, Path(options.file).name
        if isinstance(whole, CutJob):
            stem, suffix = os.path.splitext(path)
            path = f"{stem}-{count}{suffix}" if count > 1 and path != "-" else path
            title += f", compiled piece {count} (onnxruntime runs {whole.runner.summary})"
            print(f"its page is {printable(path)}")
        write_page(path, title, explanation, roofline)
    if options.html and not count:
        raise Error("no piece of the model is compiled, so there is no page to write")


def show(options: Namespace) -> None:
    from convopt.pictures import Page  # jinja2 is slow to import.
    from convopt.tools.show import fix_buffer_shapes, follow_passes

    passes = passes_of(options)  # A plug-in may define ops that the file uses.
    source, shapes = open_with_constants(options)
    fix_buffer_shapes(module := whole_module(source, shapes), shapes)
    story = follow_passes(module, passes, options)
    write_atomically(options.output, bytes(Page(Path(options.file).name, story)))
    if story.refusal:
        remark(f"{story.refusal.message}; the page shows why", story.refusal.location)


def tune(options: Namespace) -> None:
    from convopt.tools.tune.report import budget_bar, print_outcome
    from convopt.tools.tune.search import Search

    if not options.seconds > 0:
        raise Error(f"--seconds must be more than 0, not {options.seconds:g}")
    if options.target != "host":
        raise Error(f"tuning records are for the host, so {options.target} cannot be tuned")
    whole = prepare(options)
    for job, share in shares_of_tuning(whole):
        search = Search(job.module, job.builder, job.inputs)
        try:
            with budget_bar(share * options.seconds) as announce:
                search.run(share * options.seconds, announce)
        finally:  # Also after Ctrl-C.
            if search.outcome.contests:
                print_outcome(search.outcome)


@collecting_rarely()
def import_(options: Namespace) -> None:
    source, shapes = open_file(options)
    nominal = nominal_of(options, source, shapes)
    module = any_size_module(source, shapes, nominal) if nominal else whole_module(source, shapes)
    weights = weights_writer_for(options.output)
    write_ir(options.output, print_ir(module, weights=weights), weights)


@collecting_rarely()
def export(options: Namespace) -> None:
    from convopt.tools.export import export_model  # jinja2 is slow to import.

    builder = Builder(
        passes_of(options), "native", options.threads, not options.no_cache, options.target
    )
    source, shapes = open_with_constants(options)
    labels = {name: source.open_port(name, shapes).shape for name in source.unknown_shapes(shapes)}
    module = any_size_module(source, shapes, nominal_of(options, source, shapes))
    del source  # That frees a copy of the weights.
    folder, stem = Path(options.output), Path(options.file).stem
    export_model(module, labels, builder, folder, options.name, stem)
