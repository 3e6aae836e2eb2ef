"""`convopt show`, and a Schedule in a notebook."""

import base64
import html
import json
import pickle
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

import convopt
from convopt.dialects.parser import parse_module
from convopt.runtime.stats import count_misses
from convopt.tools.cli import main

ROOT = Path(__file__).parents[2]
MATMUL, STENCIL = (ROOT / "examples" / f"{name}_loops.mlir" for name in ("matmul", "stencil"))
CASES = ROOT / "tests" / "cases"


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])


def unpack(text):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f8").cumsum().astype(int)


def touches(picture):
    """Each as its buffer and subscripts."""
    cells = [
        (grid["name"], *(axis[n] for axis, n in zip(grid["axes"], place)))
        for grid in picture["grids"]
        for place in np.ndindex(*map(len, grid["axes"]))
    ]
    return [cells[cell] for cell in unpack(picture["cell"])]


def distances(diagram):
    """Down and across."""
    return {(row2 - row1, column2 - column1) for column1, row1, column2, row2 in diagram["arrows"]}


@pytest.fixture
def show(tmp_path):
    def show(source, *options):
        if isinstance(text := source, str):
            (source := tmp_path / "nest.mlir").write_text(text)
        assert main(["show", str(source), *options, "-o", str(tmp_path / "page.html")]) == 0
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return show


def test_the_order_of_the_accesses_before_and_after_each_step(show):
    steps = "loop-reorder{order=i,k,j},loop-vectorize{loop=j width=4}"
    before, reordered, wide = data_of(show(MATMUL, "--clip", "4", "-p", steps))["pictures"]

    def body(i, j, k):
        return [("A", i, k), ("B", k, j), ("C", i, j), ("C", i, j)]

    assert touches(before) == [t for i, j, k in np.ndindex(4, 4, 4) for t in body(i, j, k)]
    assert touches(reordered) == [t for i, k, j in np.ndindex(4, 4, 4) for t in body(i, j, k)]
    assert touches(wide)[:5] == [("A", 0, 0), *(("B", 0, j) for j in range(4))]
    assert unpack(wide["access"])[:6].tolist() == [0, 1, 1, 1, 1, 2]
    assert all(site["text"] in wide["lines"][site["line"]] for site in wide["sites"])
    assert [(d["kind"], distances(d)) for d in reordered["diagrams"]] == [("update", {(1, 0)})]


def test_the_misses_are_those_of_a_plain_cache_and_of_the_stats(show):
    source = CASES / "affine_conv_if_padding.mlir"
    (picture,) = data_of(show(source, "-p", ""))["pictures"]
    lines, levels = (unpack(picture["caches"]["64"][key]) for key in ("line", "misses"))
    for level, capacity in enumerate([4, 8, 16]):
        held, missed = [], []
        for line in lines.tolist():
            missed.append(line not in held)
            held = [line, *(other for other in held if other != line)][:capacity]
        assert (levels > level).tolist() == missed
        assert sum(missed) == count_misses(parse_module(source.read_text()), capacity * 64)


@pytest.mark.parametrize(
    ("source", "step", "distance"),
    [
        (STENCIL, "loop-reorder{order=j,i}", (1, -1)),
        (STENCIL, "loop-tile{loops=i,j sizes=2,2}", (1, -1)),
        (STENCIL, "loop-unroll-jam{loop=i factor=2}", (1, -1)),
        (STENCIL, "loop-parallelize{loop=i}", (1, -1)),
        (STENCIL, "loop-vectorize{loop=j width=3}", (0, 1)),
        (CASES / "affine_producer_consumer_illegal_fusion.mlir", "loop-fuse{loops=i,i_1}", (1, -1)),
    ],
)
def test_a_refused_step_shows_the_dependence_that_it_would_break(show, source, step, distance):
    data = data_of(show(source, "-p", f"{step},loop-split{{loop=i factor=2}}"))
    (picture,), broken = data["pictures"], data["broken"]
    assert broken["is_broken"] and distances(broken) == {distance}
    first, second = broken["example"]
    assert first < second and touches(picture)[first] == touches(picture)[second]


def test_a_carried_variable_and_sizes_from_the_command_line(show):
    source = """func.func @main(%n: index, %x: memref<?x?xf32>, %first: f32) {
      call @shift(%n, %x, %first) : (index, memref<?x?xf32>, f32) -> ()
      return
    }
    func.func private @shift(%n: index, %x: memref<?x?xf32>, %first: f32) {
      %zero = arith.constant 0 : index
      %rows = memref.dim %x, %zero : memref<?x?xf32>
      affine.for %i = 0 to %rows {
        %last = affine.for %j = 0 to %n iter_args(%before = %first) -> f32 {
          %own = affine.load %x[%i, %j] : memref<?x?xf32>
          affine.store %before, %x[%i, %j] : memref<?x?xf32>
          affine.yield %own : f32
        }
      }
      return
    }"""
    sizes = "--constant", "n=4", "--shape", "x=2x5"
    data = data_of(show(source, *sizes, "-p", "loop-vectorize{loop=j width=2}"))
    assert touches(data["pictures"][0])[::2] == [("x", i, j) for i, j in np.ndindex(2, 4)]
    assert data["broken"]["kind"] == "variable" and distances(data["broken"]) == {(0, 1)}


def test_a_buffer_of_one_iteration_carries_no_dependence(show):
    steps = "stage-buffer{buffer=B loop=i}"
    _, staged = data_of(show(MATMUL, "--clip", "3", "-p", steps))["pictures"]
    captions = [d["caption"] for d in staged["diagrams"] if "B_tile" in d["caption"]]
    assert captions and not any("distance" in caption for caption in captions)


def test_a_convolution_is_followed_through_its_table_and_its_recipe(show):
    source = """func.func @main(%x: tensor<1x2x2x1xf32>, %w: tensor<3x3x1x1xf32>)
        -> tensor<1x2x2x1xf32> {
      %y = conv.convolution %x, %w layout(nhwc, hwcf) pads [1, 1, 1, 1]
          : tensor<1x2x2x1xf32>, tensor<3x3x1x1xf32> -> tensor<1x2x2x1xf32>
      return %y : tensor<1x2x2x1xf32>
    }"""
    plain, *scheduled = data_of(show(source, "--algorithm", "indirect"))["pictures"]
    # Each of the four windows covers the whole image, and five taps of padding.
    pixels = [("x", 0, h, w, 0) for h, w in np.ndindex(2, 2)]
    assert [touch for touch in touches(plain) if touch[0] == "x"] == 4 * pixels
    assert sum(touch[0] == "zero_row" for touch in touches(plain)) == 1 + 4 * 5
    assert len(scheduled) > 3


def test_integer_dot_products_are_drawn(show):
    *_, last = data_of(show(CASES / "faults" / "unsigned_filter.mlir", "--clip", "16"))["pictures"]
    assert any("dot(" in line for line in last["lines"])


OUTSIDE = STENCIL.read_text().replace("%i = 1", "%i = 0")


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (MATMUL, [], "the limit is 200,000 elements read and written\nnote: --clip 16 would"),
        (MATMUL, ["--clip", "0"], "not to 0"),
        (STENCIL, ["-p", "loop-split{loop=q factor=2}"], "no loop"),
        (STENCIL, ["-p", ",".join(61 * ["loop-shift{loop=i offset=1}"])], "at most 60 steps"),
        (CASES / "numeric_loops" / "lu.mlir", ["--shape", "A=9x400"], "--constant NAME=8"),
        (CASES / "numeric_loops" / "lu.mlir", ["--constant", "n=8"], "--shape A=8x400"),
        (OUTSIDE, ["-p", ""], "%A"),
    ],
    ids=["large", "clip", "name", "steps", "size", "shape", "outside"],
)
def test_a_refusal_leaves_the_old_page(tmp_path, capsys, source, options, expected):
    if isinstance(text := source, str):
        (source := tmp_path / "nest.mlir").write_text(text)
    (page := tmp_path / "page.html").write_text("old")
    assert main(["show", str(source), *options, "-o", str(page)]) == 1
    assert expected in capsys.readouterr().err and page.read_text() == "old"


def test_a_notebook_shows_the_steps_and_the_last_refusal():
    def shown(s):
        return data_of(html.unescape(re.search('srcdoc="(.*)"', s._repr_html_(), re.DOTALL)[1]))

    s = convopt.Schedule(STENCIL)
    j = s.split("j", 4)
    with pytest.raises(convopt.Error) as refusal:
        s.reorder(j.outer, "i")
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
    assert len(shown(s)["pictures"]) == 2 and shown(s)["broken"]
    s.unroll(j.inner)
    assert shown(s)["pictures"][2]["lines"] == str(s).split("\n") and not shown(s)["broken"]
    large = convopt.Schedule(MATMUL)
    assert "show(clip=16)" in large._repr_html_()
    assert len(touches(data_of(large.show(clip=2).html)["pictures"][0])) == 4 * 8


def test_the_page_runs_in_a_browser_and_names_stay_text(show, tmp_path):
    name = "</script><img src=x>"
    source = tmp_path / "<i>.mlir"
    source.write_text(STENCIL.read_text().replace("@main", f'@"{name}"'))
    page = show(source, "-p", "loop-reorder{order=j,i}")
    assert "<img" not in page and "<i>" not in page and "http" not in page.split('id="data"')[0]
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    flags = "--headless --no-sandbox --disable-background-networking --disable-gpu --dump-dom"
    command = [chromium, *flags.split(), "--virtual-time-budget=500", f"--user-data-dir={tmp_path}"]
    done = subprocess.run([*command, tmp_path / "page.html"], capture_output=True, timeout=60)
    drawn = done.stdout.decode().split('id="data"')[0]
    assert "in 168 accesses" in drawn and 'class="broken"' in drawn
    assert html.escape(name) in drawn and "<img" not in drawn
