"""The variants of direct convolution."""

import re

import numpy as np
import pytest
from hypothesis import given, reject, settings
from layers import TOLERANCE, Case, cases
from reference import relative_error

import convopt
from convopt.dialects.names import walk
from convopt.dialects.parser import parse_module
from convopt.lowering.algorithms.planes import Planes
from convopt.lowering.planning import selection
from convopt.pipeline import parse_pipeline, run_passes


def only_plans(monkeypatch, wanted):
    """Returns the list of the choices that were made."""
    made, choices = [], selection.choices

    def filtered(layer, algorithms):
        found, reasons = choices(layer, algorithms)
        found = [choice for choice in found if isinstance(choice.variant, wanted)]
        if not found:
            reject()
        made.append(found[0])
        return found, reasons

    monkeypatch.setattr(selection, "choices", filtered)
    return made


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_vectors_along_lines(backend, monkeypatch, remarks):
    made = only_plans(monkeypatch, Planes)

    @settings(max_examples=10 if backend == "native" else 4)
    @given(cases())
    def agrees(case):
        made.clear()
        assert case.error("direct", backend, cache=False) <= TOLERANCE
        assert made

    agrees()
    assert remarks == []


@pytest.mark.parametrize("backend", ("native", "numpy"))
@pytest.mark.parametrize("kernel", [1, 3])
def test_strided_lines_of_a_large_image(kernel, backend, monkeypatch):
    only_plans(monkeypatch, Planes)
    case = Case(43, 3, (131, 99), (kernel, kernel), (1, 0, 0, 1), (3, 2), channels_last=False)
    inputs, expected = case.arrays()
    model = convopt.compile(case.text(), algorithm="direct", backend=backend, cache=False)
    assert re.search(r"loop-vectorize\{[^}]*stride=2.*prefetch\{", model.layers[0].schedule)
    assert relative_error(model(**inputs), expected) <= TOLERANCE


def stages(case):
    """By the names of their results."""
    module = parse_module(case.text())
    run_passes(module, parse_pipeline("conv-select-algorithm{algorithm=direct}"))
    return {value.name_hint: op for op in walk(module) for value in op.results}


def test_few_filters_fill_the_lanes_with_pixels():
    case = Case(12, 4, (9, 37), (5, 3), (2, 1, 2, 1), (1, 2), (1, 2), groups=4, channels_last=False)
    assert list(stages(case)["sums"].result_loops)[-1] == "ow"
    assert case.error("direct") <= TOLERANCE


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_taps_that_meet_only_padding_are_skipped(backend, remarks):
    case = Case(5, 19, (4, 7, 5), (3, 3, 3), (4, 6, 1, 9, 6, 1), (2, 1, 1), (4, 6, 1))
    assert len(stages(case)["sums"].guards) == 4
    assert case.error("direct", backend) <= TOLERANCE
    assert remarks == []


def test_a_register_tile_skips_the_taps_that_none_of_its_rows_needs(remarks):
    case = Case(19, 37, (5, 23), (1, 3), (0, 14, 0, 14), dilations=(1, 14))
    assert {"ow", "kw"} == {*stages(case)["sums"].guards[0].variables()}
    assert case.error("direct") <= TOLERANCE
    assert remarks == []


@pytest.mark.parametrize(
    ("case", "backend", "target"),
    [
        (Case(77, 77, (9, 31), (3, 3), (1, 1, 1, 1), groups=77, batch=2), "native", "host"),
        (Case(35, 35, (6, 17), (5, 5), (2, 1, 0, 3), (2, 2), groups=35), "numpy", "x86-64-v3"),
        (Case(32, 32, (4, 23), (3, 7), (2, 18, 2, 18), (), (2, 6), groups=32), "native", "host"),
        (Case(48, 48, (301,), (9,), (4, 4), groups=48), "native", "host"),
        (Case(19, 38, (7, 13), (3, 3), (1, 1, 1, 1), (1, 2), groups=19), "native", "host"),
        (Case(12, 48, (5, 9), (3, 3), (1, 1, 1, 1), groups=12), "numpy", "x86-64-v3"),
    ],
)
def test_a_depthwise_layer_reads_its_input_in_place(case, backend, target, remarks):
    assert "padded" not in stages(case)
    assert case.error("direct", backend, target=target) <= TOLERANCE
    assert remarks == []


def test_cropping_a_filter_keeps_the_result():
    case = Case(3, 5, (4, 3), (3, 5), (5, 7, 6, 4), (1, 2), (5, 3))
    inputs, expected = case.arrays()
    model = convopt.compile(case.text(), constants={"filter": inputs.pop("filter")})
    assert model.layers[0].flops < 2 * expected.size * 3 * 3 * 5
    assert relative_error(model(**inputs), expected) <= TOLERANCE


def test_the_last_panel_of_the_last_block_is_vectorized():
    case = Case(23, 54, (737,), (3,), (1, 1))
    module = parse_module(case.text())
    run_passes(module, parse_pipeline("convopt-pipeline{algorithm=winograd target=x86-64-v4}"))
    sums = [op for op in walk(module) if op.name == "arith.mulf" and str(op.result.type) == "f32"]
    assert sums == []


def test_a_layer_with_two_results_keeps_both():
    image, weights = "memref<2x4x8x16xf32>", "memref<16x16xf32>"

    def layer(name, source, results):
        loops = "".join(f"affine.for %{i} = 0 to {n} {{" for i, n in zip("nhwf", (2, 4, 8, 16)))
        at = f"[%n, %h, %w, %f] : {image}"
        return f"""%{name} = memref.alloca() : {image}
          {loops} affine.store %zero, %{name}{at}
            affine.for %c = 0 to 16 {{
              %a = affine.load %{source}[%n, %h, %w, %c] : {image}
              %b = affine.load %k[%c, %f] : {weights}
              %p = arith.mulf %a, %b : f32
              %old = affine.load %{name}{at}
              %new = arith.addf %old, %p : f32
              affine.store %new, %{name}{at}
          {"}" * 5}
          {loops} %sum = affine.load %{name}{at}
            {" ".join(f"affine.store %sum, %{result}{at}" for result in results)}
          {"}" * 4}"""

    text = f"""func.func @main(%x: {image}, %k: {weights}, %u: {image}, %v: {image}, %y: {image}) {{
      %zero = arith.constant 0.0 : f32
      {layer("first", "x", "uv")} {layer("second", "u", "y")}
      return
    }}"""
    random = np.random.default_rng(0)
    x, u, v, y = random.standard_normal((4, 2, 4, 8, 16), np.float32)
    k = random.standard_normal((16, 16), np.float32)
    convopt.compile(text, backend="numpy")(x, k, u, v, y)
    assert relative_error(v, x @ k) <= TOLERANCE
    assert relative_error(y, x @ k @ k) <= TOLERANCE
