"""Past each limit comes a refusal that names it, under a cap on memory and time."""

import re
import sys

import numpy as np
import onnx
import pytest
from children import run_capped
from onnx_models import model_of

import convopt
from convopt import files, limits
from convopt.tools import commands  # noqa: F401  The children find it loaded.
from convopt.tools.cli import main

ROW = "memref<8xf32>"


def function(body, arguments=f"%m: {ROW}, %v0: index, %f: f32"):
    return f"func.func @main({arguments}) {{\n{body}\nreturn }}"


def store(index):
    return f"affine.store %f, %m[{index}] : {ROW}"


def nest(depth, bounds=lambda n: "0 to 1"):
    loops = "".join(f"affine.for %v{n + 1} = {bounds(n)} {{\n" for n in range(depth))
    return function(loops + store(f"%v{depth}") + "}" * depth)


def chain(length, line):
    return "".join(f"%v{n + 1} = {line.format(f'%v{n}')}\n" for n in range(length))


def calls(depth, each=1):
    def callee(n):
        inner = f"func.call @f{n + 1}(%m) : ({ROW}) -> ()\n" * each * (n + 1 < depth)
        return f"func.func private @f{n}(%m: {ROW}) {{ {inner} return }}\n"

    return "".join(map(callee, range(depth))).replace("private @f0", "@main")


def subset_sum(count=24):
    """Two iterations meet only if some of these numbers add up to others."""
    factors = np.random.default_rng(0).integers(1 << 38, 1 << 39, count)
    loops = "".join(f"affine.for %i{n} = 0 to 2 {{" for n in range(count))
    index = " + ".join(f"%i{n} * {factor}" for n, factor in enumerate(factors))
    big = f"memref<{1 << 46}xf32>"
    body = f"%m = memref.alloc() : {big} {loops} affine.store %f, %m[{index}] : {big}"
    return function(body + "}" * count + f"%x = affine.load %m[0] : {big}", "%f: f32")


def loop(count, body):
    return function(f"affine.for %i = 0 to {count} {{ {body} }}")


SHIFT = "affine_map<(d) -> (d)>(%v{0}) to affine_map<(d) -> (d + 1)>(%v{0})"
TEXTS = {
    "nesting": (nest(limits.MAX_NESTING), "nested more than 64 deep"),
    "nesting beyond the stack": (nest(2000), "in.mlir:.* nested too deeply"),
    "parentheses": (function(store("(" * 5000 + "0" + ")" * 5000)), "in.mlir:2:1: .* too deeply"),
    "rank": (function("", f"%m: memref<{'1x' * 33}f32>"), "33 dimensions; the limit is 32"),
    "elements": (function("", f"%m: memref<{1 << 25}x{1 << 25}xf32>"), r"more than 2\^48"),
    "input": (function("", f"%m: memref<{1 << 40}xf32>"), "'m', .* the limit is 64 GiB"),
    "lanes": (function("%v = vector.broadcast %f : f32 to vector<999999xf32>"), "1024 lanes"),
    "arena": (function(f"%a = memref.alloca() : memref<{1 << 40}xf32>"), ":2:1: .* is 64 GiB"),
    "memory at hand": (function(f"%a = memref.alloc() : memref<{1 << 32}xf32>"), "cannot allocate"),
    "splat": (function(f"%c = arith.constant dense<1.0> : tensor<{1 << 30}xf32>"), "is 2 GiB"),
    "index": (function(store(f"%v0 * {1 << 70}")), "too large for an index"),
    "doubling values": (function(chain(60, "arith.addi {0}, {0} : index")), "too involved"),
    "doubling bounds": (nest(60, SHIFT.format), "too involved"),
    "doubling remainders": (function(store("(" * 40 + "%v0" + " * 3 + 1) mod 7" * 40)), "involved"),
    "chain": (function(chain(1000, "arith.addi {0}, %v0 : index") + store("%v1000")), "a chain"),
    "calls": (calls(200), "calls are nested more than 32 deep"),
    "unrolling": (loop(10**12, store(0)), "the limit is 100000", "loop-unroll{loop=i}"),
    "pairs": (loop(8, store(0) * 1500), "2,000,000 pairs", "loop-vectorize{loop=i width=4}"),
    "isl": (subset_sum(), "too hard to analyse", "loop-parallelize{loop=i0}"),
}
BIG = np.int64(1 << 20)
MODELS = {
    "range": ("y = Range(zero, huge, one)", "the limit is 2 GiB"),
    "broadcast": ("r = Range(zero, big, one) c = Unsqueeze(r, axes) y = Add(r, c)", "is 2 GiB"),
    "rank": ("y = Reshape(x, ones)", "the limit is 32"),
    "result": ("y = Expand(x, square)", "the limit is 64 GiB"),
}


def assert_refused(words, message, capfd):
    assert run_capped(lambda: sys.exit(main(words))) == 1
    printed = capfd.readouterr().err
    assert re.search(message, printed) and "Traceback" not in printed, printed


@pytest.mark.parametrize("name", TEXTS)
def test_text_past_a_limit(name, tmp_path, capfd):
    text, message, *pipeline = TEXTS[name]
    (path := tmp_path / "in.mlir").write_text(text)
    assert_refused(["run", str(path), "-p", "".join(pipeline)], message, capfd)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_past_a_limit(name, tmp_path, capfd):
    body, message = MODELS[name]
    numbers = {"zero": BIG * 0, "one": BIG // BIG, "big": BIG, "huge": BIG * BIG}
    lists = {"axes": [1], "ones": [1] * 40, "square": [BIG, BIG]}
    model = model_of("(float[1] x) => (float[] y)", body, **numbers, **lists)
    onnx.save(model, path := tmp_path / "in.onnx")
    assert_refused(["run", str(path)], message, capfd)


@pytest.mark.parametrize("suffix", (".mlir", ".onnx"))
def test_a_huge_or_endless_file(suffix, tmp_path, capfd, monkeypatch):
    with (huge := tmp_path / f"huge{suffix}").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)  # A hole, which takes no room.
    assert_refused(["run", str(huge)], "cannot read .* the limit is 2 GiB", capfd)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1 << 22)
    (endless := tmp_path / f"endless{suffix}").symlink_to("/dev/zero")
    assert_refused(["run", str(endless)], "goes on past the limit", capfd)


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_up_to_the_limits_all_works(backend):
    row = np.zeros(8, "f")
    convopt.compile(nest(limits.MAX_NESTING - 2), backend=backend)(row, 0, 5.0)
    assert list(row) == [5] + [0] * 7
    shape = [1] * (limits.MAX_RANK - 2) + [2, 3]
    model = model_of(f"(float{shape} x) => (float[] y)", "y = Neg(x)")
    assert (convopt.compile(model, backend=backend)(np.ones(shape, "f")) == -1).all()


def test_compiling_takes_each_function_and_value_once():
    """Written out, either of these has billions of parts."""
    integers = function(
        "affine.for %i = 0 to 8 {"
        + chain(60, "arith.xori {0}, {0} : index")
        + f"memref.store %f, %m[%v60] : {ROW} }}"
    )
    texts = calls(limits.MAX_CALL_DEPTH, each=3), integers
    assert run_capped(lambda: list(map(convopt.compile, texts))) == 0
