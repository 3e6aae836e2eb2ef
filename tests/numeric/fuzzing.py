"""Feeding damaged inputs to convopt. The only outcomes are success and `convopt.Error`.

Each fuzzer is a generator that yields the name of each stage as it passes it.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import onnx
from mutations import NUMBERS, mutate_bytes, mutate_json, mutate_model, mutate_text, tokens_of
from random_networks import random_network
from small_networks import one_layer

import convopt
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.errors import handling_remarks
from convopt.frontend.onnx import import_onnx, load_onnx
from convopt.frontend.onnx.folding import FOLDABLE
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning.choices import choices, layer_key
from convopt.lowering.planning.records import VERSION, Machine, records_path
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.pipeline import OWN_PASSES, default_passes, parse_pipeline, run_passes
from convopt.target import find_target
from convopt.user_folder import user_folder

TESTS = Path(__file__).parents[1]
SEED_BYTES = 2500
GRAPH_PASSES = [p for p in default_passes() if p.name.startswith(("conv-", "convert-linalg"))][:-1]
SLOW = re.compile("convopt-pipeline|auto-schedule")
# Nothing stops a long native run, so a program with a large integer is only compiled.
LARGE_NUMBER = re.compile(r"(?<![.\d])\d{4}")


@cache
def programs():
    """The small inputs of the lit tests, each with a pipeline that its file runs."""
    found = []
    for path in sorted(TESTS.rglob("*.mlir")):
        text = path.read_text(errors="replace")
        pipelines = re.findall(r"RUN:.* -p '([^']*)'", text) or [""]
        own = [p for p in pipelines if set(re.findall(r"([\w-]+)\{", p)) <= set(OWN_PASSES)]
        for part in text.split("// -----"):
            code = re.sub(r"\n\s*", "\n", re.sub("//.*", "", part)).strip()
            preamble, *functions = re.split(r"(?=func\.func )", code)
            pieces = [code] if len(code) < SEED_BYTES else [preamble + f for f in functions]
            for piece in pieces if own and functions else ():
                with suppress(convopt.Error):
                    if len(piece) < SEED_BYTES and parsed(piece):
                        found.append((piece, own))
    return found


@cache
def vocabulary(of_pipelines=False):
    texts = [" ".join(pipelines) if of_pipelines else text for text, pipelines in programs()]
    return sorted({*tokens_of(" ".join(texts)), *(OWN_PASSES if of_pipelines else ())})


def execute(module, random, **options):
    """Both back ends. The interpreter may refuse what the native one lets pass."""
    for backend in ("native", "numpy"):
        model = convopt.compile(module, backend=backend, cache=False, **options)
        if LARGE_NUMBER.search(print_ir(module, elide_above=0)):
            return
        generator = np.random.default_rng(random.getrandbits(32))
        model(*(port.random(generator) for port in model.inputs))
        yield backend


def round_trip(module):
    try:
        parse_module(print_ir(module))
    except convopt.Error as error:
        raise AssertionError(f"what was printed does not parse: {error}") from None


def fuzz_mlir(random, is_deep):
    text, pipelines = random.choice(programs())
    pipeline, form = fitting_pipeline(text, pipelines, random), random.random()
    if form < 0.3 and not SLOW.search(pipeline) and len(transformed(text, pipeline)) < SEED_BYTES:
        text, pipeline = transformed(text, pipeline), random.choice(pipelines)
    if form < 0.1 or form > 0.9:
        text = print_ir(parsed(text), generic=True)
    text = mutate_text(text, vocabulary(), random)
    yield f"input:\n{pipeline}\n{text}"
    module = parse_module(text)
    yield "read"
    if random.random() < 0.1:
        round_trip(module)
    if is_deep:
        yield from execute(module, random, pipeline=random.choice(("", "", None)))
    else:
        is_slow = SLOW.search(pipeline) and not is_deep
        run_passes(module, GRAPH_PASSES if is_slow or not pipeline else parse_pipeline(pipeline))
        yield "transformed"


@cache
def parsed(text):
    return parse_module(text)


@cache
def transformed(text, pipeline):
    """Lower levels of IR make seeds too."""
    with suppress(convopt.Error), handling_remarks(str):
        run_passes(module := parsed(text).clone(), parse_pipeline(pipeline))
        return print_ir(module)
    return text


def fitting_pipeline(text, pipelines, random):
    """Of a few, the first that changes the program."""
    tried = random.choices(pipelines, k=4)
    return next((p for p in tried if SLOW.search(p) or transformed(text, p) != text), tried[0])


def with_other_values(pipeline, text, random):
    """Options that are well formed, but name other loops and buffers, or other numbers."""
    names = re.findall(r"%(\w+)", text) or ["x"]

    def other(value):
        if random.random() < 0.6:
            return value[0]
        return str(random.choice(NUMBERS if value[0].isdecimal() else names))

    return re.sub(r"(?<=[=,])\w+(?=[ ,}])", other, pipeline)


def fuzz_pipeline(random, is_deep):
    text, pipelines = random.choice([pair for pair in programs() if all(pair[1])])
    pipeline = fitting_pipeline(text, pipelines, random)
    pipeline += f",{random.choice(pipelines)}" * (random.random() < 0.2)
    if random.random() < 0.5:
        pipeline = with_other_values(pipeline, text, random)
    else:
        pipeline = mutate_text(pipeline, vocabulary(True), random, random.choice(", "))
    yield f"input:\n{pipeline}\n{text}"
    passes = parse_pipeline(pipeline)
    yield "read"
    if is_deep or "auto-schedule" not in [step.name for step in passes]:
        run_passes(module := parsed(text).clone(), passes)
        yield "transformed"
        if is_deep:
            yield from execute(module, random, pipeline="")


@cache
def models():
    paths = sorted(TESTS.glob("cases/onnx/*.onnx"))
    small = [onnx.load(path) for path in paths if path.stat().st_size < 5000]
    return small + [random_network(seed, most_layers=2, most_channels=4) for seed in range(150)]


def fuzz_onnx(random, is_deep):
    data = mutate_model(random.choice(models()), sorted({*CONVERTERS, *FOLDABLE}), random)
    (path := user_folder() / f"fuzz{os.getpid()}.onnx").write_bytes(data)
    yield f"input: {path}"
    module = import_onnx(load_onnx(path))
    yield "read"
    if is_deep or random.random() < 0.6:
        run_passes(module.clone(), GRAPH_PASSES)
        yield "transformed"
    if is_deep:
        yield from execute(module, random)


@cache
def tuned_layer():
    """A module, and a file of records for each way to compute its layer."""
    module = import_onnx(one_layer(1, 2, 4, 4, filters=2))
    op = next(op for op in module.walk() if isinstance(op, ConvolutionOp))
    layer = Layer.of(op, find_target("host"))
    common = {**asdict(Machine.here(1)), "layer": layer_key(layer)}
    records = [common | {"choice": choice.knobs} for choice in choices(layer, ALGORITHMS)[0]]
    return module, [{"version": VERSION, "records": [record]} for record in records]


def fuzz_records(random, is_deep):
    module, files = tuned_layer()
    if random.random() < 0.3:
        data = mutate_bytes(json.dumps(random.choice(files)).encode(), random)
    else:
        data = json.dumps(mutate_json(random.choice(files), random)).encode()
    records_path().parent.mkdir(exist_ok=True)
    records_path().write_bytes(data)
    yield f"input: {data}"
    try:
        selection = ConvSelectAlgorithm(tuned=True, threads=1).pinned()
        yield "read"
        if is_deep or selection.records():
            selection.decide(module)
            yield "transformed"
        if is_deep:
            yield from execute(module, random, threads=1)
    except convopt.Error as error:
        raise AssertionError(f"a damaged record must only cause a remark: {error}") from None
    finally:
        records_path().unlink()


FUZZERS = {"mlir": fuzz_mlir, "pipeline": fuzz_pipeline, "onnx": fuzz_onnx, "records": fuzz_records}


def fuzz(kind, seed, deep_every):
    """The stages that an input passed, and "refused" if it ended that way."""
    stages = FUZZERS[kind](Random(f"{kind} {seed}"), seed % deep_every == 0)
    described, passed = next(stages), []
    try:
        with handling_remarks(str):
            for stage in stages:
                passed.append(stage)
    except convopt.Error:
        passed.append("refused")
    except BaseException as error:
        error.add_note(f"{kind}, seed {seed}, {described}")
        raise
    return passed
