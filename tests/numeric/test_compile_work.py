"""How much work compiling takes, in counts that are the same on every machine."""

import pytest

from convopt.analysis import polyhedra
from convopt.errors import Error
from convopt.ir import parse_module
from convopt.pipeline import parse_pipeline, run_passes


def parallelize(*elements, rows=14):
    stores = "".join(
        f"affine.store %x, %A[{element}] : memref<99x99xf32>\n" for element in elements
    )
    text = f"""func.func @main(%A: memref<99x99xf32>, %x: f32) {{
      affine.for %o = 0 to 4 {{ affine.for %i = 0 to {rows} {{ affine.for %k = 0 to 3 {{
        {stores}
      }} }} }}
      return
    }}"""
    run_passes(parse_module(text), parse_pipeline("loop-parallelize{loop=o}"))


ROW = "(%o * 14 + %i)"
OWNED = {
    "rows": [f"{ROW}, {column}" for column in range(20)],
    "padded lines": [f"{ROW} floordiv 5 + 1, {ROW} mod 5 + 1"],
    "tiles": [f"({ROW} floordiv 5) * 3 + %k, ({ROW} mod 5) * 4 + {column}" for column in range(4)],
}


@pytest.mark.parametrize("name", OWNED)
def test_usual_parallel_loops_need_no_question_to_isl(name, monkeypatch):
    monkeypatch.setattr(polyhedra, "_intervals", lambda *_: pytest.fail("isl was asked"))
    parallelize(*OWNED[name])


@pytest.mark.parametrize("name", OWNED)
def test_one_row_more_is_a_dependence(name):
    with pytest.raises(Error, match="cannot run %o in parallel"):
        parallelize(*OWNED[name], rows=15)


def test_tiles_that_overlap_are_a_dependence():
    with pytest.raises(Error, match="cannot run %o in parallel"):
        parallelize(f"({ROW} floordiv 5) * 2 + %k, {ROW} mod 5")
