"""What `convopt run`, `check` and `bench` do."""

import json
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function
from convopt.errors import Error
from convopt.model.model import BACKENDS, choose_passes
from convopt.model.runner import NativeRunner
from convopt.model.signature import Array, Signature
from convopt.model.source import bind_constants, load_module
from convopt.pipeline import load_plugin, run_passes
from convopt.tools import bench as benching
from convopt.tools import check as checking
from convopt.tools.arrays import read_inputs, write_arrays


@dataclass(frozen=True)
class _Job:
    module: ModuleOp
    passes: list[ModulePass]
    inputs: list[Array]


def _prepare(options: Namespace) -> _Job:
    if options.seed < 0:
        raise Error(f"the seed must not be negative, as {options.seed} is")
    plugins = {k: v for path in options.load_pass_plugin for k, v in load_plugin(path).items()}
    passes = choose_passes(options.algorithm, options.pipeline, plugins)
    module = load_module(Path(options.file))
    signature = Signature.of(entry_function(module))
    names = [port.name for port in signature.inputs]
    given = read_inputs([*options.input, *(c for c in options.constant if "=" in c)], names)
    arrays = {
        port.name: port.accept(given.get(port.name, random))
        for port, random in zip(signature.inputs, signature.random_inputs(options.seed))
    }
    folded = dict.fromkeys(constant.partition("=")[0] for constant in options.constant)
    bind_constants(module, {name: arrays.pop(name, None) for name in folded})
    return _Job(module, passes, list(arrays.values()))


def run(options: Namespace) -> None:
    job = _prepare(options)
    run_passes(job.module, job.passes)
    runner = BACKENDS[options.backend](job.module)
    signature = runner.interface.signature
    results = dict(zip((port.name for port in signature.outputs), runner.run(job.inputs)))
    results |= {signature.inputs[n].name: job.inputs[n] for n in runner.interface.written}
    if options.output:
        write_arrays(options.output, results)
    for name, array in results.items() if options.output != "-" else ():
        with np.errstate(all="ignore"):
            mean = array.mean(dtype=np.float64) if array.size else 0
        summary = f", min {array.min():g}, mean {mean:g}, max {array.max():g}" if array.size else ""
        print(f"{name}: {array.dtype} {array.shape}{summary}")


def check(options: Namespace) -> None:
    job = _prepare(options)
    checking.check(
        job.module,
        job.passes,
        job.inputs,
        lambda stage, error: print(f"ok  {stage:<24} error {error:.1e}", flush=True),
    )


def bench(options: Namespace) -> None:
    job = _prepare(options)
    run_passes(job.module, job.passes)
    report = benching.measure(NativeRunner.of(job.module), job.inputs, options.seconds)
    if options.json:
        print(json.dumps(asdict(report), indent=2))
    else:
        benching.print_report(report)
