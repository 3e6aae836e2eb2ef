"""`convopt course`, and what its grader makes of bad submissions.

That the reference solutions get full marks is tested with the handouts, in test_course_pages.py.
"""

import json
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest
from course_trials import ENTRIES, run_in_fork, submit, submit_body
from wrong_solutions import WRONG

from convopt.course import grader, submission
from convopt.course.layers import Convolution
from convopt.course.mismatch import describe_mismatch

OWN_PASSES = {
    "direct": "convert-conv-to-affine",
    "im2col": "conv-select-algorithm{{algorithm=im2col}}",
    "dependences": "loop-reorder{{order={','.join(self.order)}}}",
    "tiling": "auto-schedule",
    "fusion": "loop-fuse{{loops=i,j}}",
    "unroll-jam": "loop-unroll-jam{{loop={self.loop} factor={self.factor}}}",
    "vectorize": "loop-vectorize{{loop=o width={self.width}}}",
    "winograd": "conv-select-algorithm{{algorithm=winograd tile={self.tile}}}",
    "peak": "auto-schedule",
}
BORROWED = {
    name: "from convopt.pipeline import parse_pipeline, run_passes; "
    f'run_passes(op, parse_pipeline(f"{text}"))'
    for name, text in OWN_PASSES.items()
} | {"shapes": "from convopt.dialects.conv.geometry import Axis as A; A('h', 5, 3).output"}


def test_list_has_one_exercise_a_line(course):
    code, output = course("list")
    assert code == 0 and [line.split()[0] for line in output.splitlines()] == list(ENTRIES)


def test_start_never_overwrites(course):
    Path("api.md").write_text("my notes")
    assert course("start", "direct", ".")[0] == 0
    Path("direct.py").write_text("my work")
    code, output = course("start", "direct", ".", "--solution")
    assert code == 1 and "exists already" in output
    assert (Path("direct.py").read_text(), Path("api.md").read_text()) == ("my work", "my notes")


@pytest.mark.parametrize(
    "words, message",
    [
        (["start", "nothing", "."], "there is no exercise 'nothing'"),
        (["grade", "."], "holds none of intro.py"),
        (["grade", "intro.py"], "intro.py is no folder"),
        (["grade", ".", "--only", "direct"], "there is no direct.py"),
        (["grade", ".", "--time-limit", "0"], "must be above 0"),
        (["list", "--exercises", "."], "holds no exercises"),
    ],
)
def test_misuse(course, words, message):
    code, output = course(*words)
    assert code == 1 and message in output


@pytest.mark.parametrize("name", ENTRIES)
def test_a_starter_fails_and_says_where_to_begin(quick_course, name):
    quick_course("start", name, "work")
    code, output = quick_course("grade", "work")
    assert code == 1 and output.endswith(f"{name}: 0/10\n")
    assert re.search(rf"work/{name}.py:\d+:.* is not written yet; see {name}.md", output)


@pytest.mark.parametrize(
    "name, old, new, feedback", [(name, *each) for name in WRONG for each in WRONG[name]]
)
def test_a_wrong_solution_is_caught(quick_course, name, old, new, feedback):
    submit(name, old, new)
    code, output = quick_course("grade", ".")
    assert code == 1 and "smallest failing case" in output and re.search(feedback, output), output


STORES_ITS_RESULTS = """
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, VectorType, f32
from xdsl.passes import ModulePass
import numpy as np
from convopt.course.checks import random_arrays
from convopt.course.layers import Convolution
from convopt.ir import affine, emit, entry_function, erase, insert_before, loops_in, shape_of

class Stores(ModulePass):
    name = "my-peak"
    def apply(self, ctx, op):
        shapes = dict(zip("ifo", map(shape_of, arguments := entry_function(op).args)))
        image, filter_, out = random_arrays(**shapes).values()
        out += Convolution((1, *image.shape), filter_.shape).compute(image[None], filter_)[0]
        nest, row = loops_in(op)[0], VectorType(f32, [out.shape[-1]])
        for place in np.ndindex(out.shape[:2]):
            values = DenseIntOrFPElementsAttr.from_list(row, out[place].tolist())
            stored = emit(nest, arith.ConstantOp(values))
            insert_before(nest, affine.store(stored, arguments[2], [*place, 0]))
        erase(nest)
"""


def test_a_pass_cannot_foresee_the_values(course, monkeypatch):
    Path("peak.py").write_text(STORES_ITS_RESULTS)
    _, output = course("grade", ".")
    assert "elements are wrong" in output and output.endswith("peak: 0/10\n")
    # A fork of the grader has its secret, so there the stored values are right.
    monkeypatch.setattr(grader, "run_submission", run_in_fork)
    assert "too few for vector" in course("grade", ".")[1]


def test_peak_gives_the_same_marks_to_a_tile_whose_copies_are_not_unrolled(quick_course):
    """The two run equally fast: see benchmarks/course_peak.py."""
    submit("peak", "across + down", '["f_i", "ow_i"]')
    assert quick_course("grade", ".")[0] == 0


@pytest.mark.parametrize("name", BORROWED)
def test_calling_convopts_own_code_gets_no_marks(quick_course, name):
    submit_body(name, BORROWED[name])
    _, output = quick_course("grade", ".")
    assert "no marks: the submission calls convopt." in output and f"{name}: 0/10" in output


@pytest.mark.parametrize(
    "code, message",
    [
        ("while True: pass", r"still running after 1 s, at direct.py:\d+"),
        ("import time; time.sleep(100)", "still running after 1 s"),
        ("{}['key']", r" direct.py:\d+:\d+: error: the pass my-direct failed: KeyError"),
        ("import sys; print('direct: 10/10'); sys.exit(0)", "ended its process early"),
        ("import os; os.kill(os.getppid(), 0)", "sends a signal"),
    ],
)
def test_whatever_happens_there_is_a_score_and_a_message(course, monkeypatch, code, message):
    is_endless = "still running" in message
    monkeypatch.setattr(submission, "_GRACE_SECONDS", 1 if "sleep" in code else 60)
    monkeypatch.setattr(submission, "_WALL_SECONDS_PER_CPU_SECOND", 0)
    submit_body("direct", code)
    status, output = course("grade", ".", "--time-limit", 1 if is_endless else 5)
    assert status == 1 and re.search(message, output) and output.endswith("direct: 0/10\n"), output


@pytest.mark.parametrize(
    "code, message",
    [
        ("(", "cannot load the plug-in"),
        ("pass", "the output has a conv.convolution"),
        ("entry_function(op).body.block.first_op.detach()", "left invalid IR"),
        ("raise ValueError('\\x1b[2J' + 'a' * 9999)", r"ValueError: \\x1b\[2Ja{99,400}\n"),
        ("import subprocess; subprocess.run(['true'])", "starts another process"),
        (
            "import convopt, runpy; file = convopt.__path__[0] + '/lowering/to_affine.py'; "
            "runpy.run_path(file)['ConvertConvToAffine']().apply(ctx, op)",
            "calls convopt.lowering.to_affine",
        ),
    ],
)
def test_a_broken_pass_is_told_each_error_once(quick_course, code, message):
    submit_body("direct", code)
    _, output = quick_course("grade", ".")
    assert len(re.findall(message, output)) == 1 and output.endswith("direct: 0/10\n"), output
    assert output.count('the same error as in "plain windows"') == 2


LOAD = "affine.load(op.image, [n, y, x, c])"
MERGED = "ScaleOp(operands=[inner.image, both], result_types=[op.result.type])"


@pytest.mark.parametrize(
    "name, old, new, cause",
    [
        ("direct", "kh * rows.dilation", "kh / rows.dilation", "with // in place of /"),
        ("direct", "- rows.before", "- rows.kernel / 2", "rows.kernel / 2 gives a float"),
        ("im2col", "limit // (4", "limit / (4", "limit / (4 * depth) gives a float"),
        ("shapes", "span) // strides", "span) / strides", "strides[axis] gives a float"),
        ("peak", "6, 2", "12 / 2, 2", "12 / 2 gives a float"),
        ("direct", "[n, y, x, c]", "['n', y, x, c]", "a string is no subscript"),
        ("im2col", "[kh, kw, c, f]", "[kh, kw, c, 'f']", "a string is no subscript"),
        ("direct", f"emit(end, {LOAD})", f"emit({LOAD}, end)", "the order is emit(place, new_op)"),
        ("direct", "store(total, out,", "store(out, total,", "the order is store(value, buffer"),
        ("direct", "emit(end, arith.MulfOp(pixel, weight))", "pixel * weight", "MulfOp(a, b)"),
        ("intro", "replace(op, [value])", "replace(op, value)", "takes a list of values"),
        ("intro", "emit(op, arith.AddfOp", "(arith.AddfOp", "an op is no value"),
        ("intro", "emit(op, arith.AddfOp", "emit(arith.AddfOp", "the call is emit(place, new_op)"),
        ("int8", "emit(end, number_op(multiplier, f32))", "multiplier / 1", "number is no value"),
        ("int8", "Read(image.tensor,", "Read(image,", "a Quantized stands where a value"),
        ("rewrite", MERGED, "ScaleOp(inner.image, both)", "takes its arguments by name"),
        ("rewrite", MERGED, f"rewriter.insert({MERGED})", "is in the IR already"),
        ("rewrite", MERGED, f"{MERGED}.result", "takes an op, not its result"),
    ],
)
def test_a_slip_gets_its_line_and_its_cause(quick_course, name, old, new, cause):
    text = submit(name, old, new).read_text()
    line = text[: text.index(new)].count("\n") + 1
    _, output = quick_course("grade", ".")
    assert cause in output and re.search(rf"{name}.py:{line}:|line {line}:", output), output


def test_a_file_from_windows_gets_the_same_report(course):
    file = submit("direct", "kh * rows.dilation", "kh * (rows.dilation + 0.5) / 1  # é")
    plain = course("grade", ".")
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert course("grade", ".") == plain and "in place of /" in plain[1]


def test_the_map_shows_where_the_wrong_elements_lie():
    wanted = np.full((1, 3, 5, 40), 0.5)
    found = wanted.copy()
    found[0, 0], found[0, :, 4, ::2] = 0, 0
    text = describe_mismatch("out", found, wanted, found != wanted, {"x": wanted})
    assert text.splitlines()[1:] == [
        "out[:, down, across, :] (. right, X wrong, x partly wrong):",
        *("  XXXXX", "  ....x", "  ....x"),
    ]


def test_an_endless_loop_in_the_output_is_stopped(quick_course):
    endless = "end = nest([ForOp.get('spin', [0], [10**12]), *outer], op)"
    submit("direct", "end = nest(outer, op)", endless)
    _, output = quick_course("grade", ".", "--time-limit", 0.3)
    assert "takes too long to run" in output and "direct: 0/10" in output


def test_importing_without_calling_is_allowed(quick_course):
    submit("direct", "def write_loops", "import convopt.lowering.to_affine\ndef write_loops")
    assert quick_course("grade", ".")[0] == 0


def test_the_seed_decides_the_shapes():
    for entry in ENTRIES.values():
        drawn = [
            [c.ir for p in entry.exercise.parts(Random(s)) for c in p.cases] for s in (1, 1, 2)
        ]
        assert drawn[0] == drawn[1] != drawn[2]


def test_every_seed_draws_each_dilation_and_each_pad():
    for seed in range(50):
        layers = Convolution.draw_set(Random(seed), strided=True, padded=True)
        assert all(max(layer.dilations[axis] for layer in layers) > 1 for axis in range(2))
        assert all(any(layer.pads[side] for layer in layers) for side in range(4))


def test_a_failing_report_points_to_a_section_that_exists(quick_course):
    quick_course("start", "direct", ".")
    (section,) = re.findall(r'see "(.*)" in api.md', quick_course("grade", ".")[1])
    assert f"\n## {section}\n" in Path("api.md").read_text()


def test_gradescope_results_and_the_failing_case(quick_course):
    submit("peak", "across + down", "across")
    quick_course(
        "grade", ".", "--gradescope", "out.json", "--leaderboard", "--save-failure", "case.mlir"
    )
    results = json.loads(Path("out.json").read_text())
    assert results["score"] == 3
    assert [(t["score"], t["max_score"]) for t in results["tests"]] == [(3, 3), (0, 3), (0, 4)]
    assert Path("case.mlir").read_text() in results["tests"][1]["output"]
    assert [entry["name"] for entry in results["leaderboard"]] == ["peak GFLOP/s"]
