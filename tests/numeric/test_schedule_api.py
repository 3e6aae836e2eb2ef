"""`convopt.Schedule`, and the plans that the recipes apply through it."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from layers import Case
from reference import relative_error

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.lowering.recipes.gemm import schedule_gemm
from convopt.passes.step import Step
from convopt.pipeline import OWN_PASSES, parse_pipeline, run_passes
from convopt.pipeline.registry import find_pass

ROOT = Path(__file__).parents[2]
MATMUL, BLUR = (ROOT / "examples" / f"{name}_loops.mlir" for name in ("matmul", "blur"))


def replayed(text, pipeline):
    run_passes(module := parse_module(text), parse_pipeline(pipeline))
    return print_ir(module)


def arrays_for(model):
    return [port.random(np.random.default_rng(n)) for n, port in enumerate(model.inputs)]


def test_the_examples_of_the_manual(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/scheduling.md").read_text(), re.DOTALL
    )
    exec("".join(blocks), names := {})
    assert "C_tile[3, 8:+8] = " in capsys.readouterr().out
    a, b, c = arrays_for(names["matmul"])
    expected = c + a.astype("f8") @ b
    names["matmul"](a, b, c)
    assert relative_error(c, expected) < 5e-6
    image, out = arrays_for(names["blur"])
    names["blur"](image, out)
    windows = np.lib.stride_tricks.sliding_window_view(image.astype("f8"), (3, 3))
    assert relative_error(out, windows.mean((2, 3))) < 1e-6
    s = names["s"]
    assert s.pipeline.count("loop-vectorize") == 4
    assert replayed(BLUR.read_text(), s.pipeline) == print_ir(s.module)


def test_the_manual_shows_the_recipe_as_it_is():
    assert inspect.getsource(schedule_gemm) in (ROOT / "docs/architecture.md").read_text()


def test_every_step_is_a_method():
    steps = {name for name in OWN_PASSES if issubclass(find_pass(name), Step)}
    methods = {re.sub("^loop-|^(stage)-buffer", r"\1", name).replace("-", "_") for name in steps}
    assert methods <= set(dir(convopt.Schedule))


def test_handles_follow_their_loops():
    s = convopt.Schedule(MATMUL)
    k = s.loop("k")
    i, j = s.tile(["i", "j"], [5, 7])
    assert (i.outer.names, j.inner.names) == (["i_o"], ["j_i"])
    s.peel_partial_tiles(i.inner, j.inner)
    assert len(k.names) == 4 and all(loop.trip_count for loop in j.inner.ops)
    s.reorder(k, i.inner, j.inner)
    halves = s.split(k, 2)
    assert k is halves.outer and len(halves.inner.names) == 4
    s.vectorize(j.inner, 4)
    s.unroll(i.inner)
    assert len(j.inner.names) > 4
    with pytest.raises(convopt.Error, match=r"%i_i\w* is gone: loop-unroll has removed it"):
        s.split(i.inner, 2)
    a, b, c = arrays_for(model := convopt.compile(s.module, pipeline=""))
    expected = c + a.astype("f8") @ b
    model(a, b, c)
    assert relative_error(c, expected) < 5e-6
    assert replayed(MATMUL.read_text(), s.pipeline) == print_ir(s.module)


def test_merged_and_parted_loops():
    s = convopt.Schedule(BLUR)
    y, x = s.loop("y"), s.loop("x")
    s.shift(y, 2)
    both = s.fuse("line", y)
    assert both.names == y.names == ["line"]
    first, second = s.fission(both)
    assert first.names == ["line"] and second.op is not first.op and x.names == ["x"]
    s = convopt.Schedule(MATMUL)
    j = s.loop("j")
    assert s.coalesce("i", j).names == j.names == ["i_j"]


def test_a_refusal_changes_nothing():
    s = convopt.Schedule(MATMUL)
    i, before = s.loop("i"), str(s)
    with pytest.raises(convopt.Error, match="cannot run %k in parallel"), s.atomically():
        s.split(i, 4)
        s.parallelize("k")
    assert (str(s), s.pipeline, i.names) == (before, "", ["i"])
    with pytest.raises(convopt.Error, match="no loop named 'm'"):
        s.unroll("m")
    with pytest.raises(convopt.Error, match=r"use its \.outer or its \.inner"):
        s.unroll(s.split(i, 4))
    with pytest.raises(convopt.Error, match="belongs to another schedule"):
        convopt.Schedule(MATMUL).unroll(i)


def test_a_convolution_is_lowered_first():
    case = Case(3, 20, (5, 7), (1, 1))
    s = convopt.Schedule(case.text())
    s.vectorize("out_f", 4)
    assert s.pipeline.startswith("conv-select-algorithm")
    assert replayed(case.text(), s.pipeline) == print_ir(s.module)
    inputs, expected = case.arrays()
    assert relative_error(convopt.compile(s.module, pipeline="")(**inputs), expected) < 1e-6


def test_a_function_must_be_chosen_among_several():
    text = MATMUL.read_text() + BLUR.read_text()
    with pytest.raises(convopt.Error, match="choose a function with func=.*blur"):
        convopt.Schedule(text)
    assert str(convopt.Schedule(text, func="blur")).startswith("func blur(")


@pytest.mark.parametrize(
    ("change", "telltale"),
    [
        ("tile = 3x8, block = 9", "loop-split{loop=out_m factor=9"),
        ("tile = 3x8, block = 9, shares = 2", "loop-split{loop=out_f_i factor=8"),
        ("tile = 5x8, block = 4, depth = 4", "partial"),
        ("tile = 3x8, block = 9, pack, fused", "loop-split{loop=m factor=3"),
        ("tile = 3x8, block = 9, lines = f", None),
        ("tile = 99x8, block = 9", "loop-fuse-at{buffer=sums"),
    ],
)
def test_any_plan_gives_the_same_result(change, telltale, remarks):
    case = Case(5, 16, (7, 6), (3, 2), (1, 0, 1, 1), activation=True)
    text = replayed(case.text(), "conv-select-algorithm{algorithm=im2col target=x86-64-v3}")
    text, count = re.subn(r"tile = \w+, block = \d+", change, text)
    model, (inputs, expected) = convopt.compile(text), case.arrays()
    assert count == 1 and relative_error(model(**inputs), expected) < 1e-6
    assert telltale in model.layers[0].schedule if telltale else remarks
