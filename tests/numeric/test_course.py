"""`convopt course`, and what its grader makes of bad submissions.

That the reference solutions get full marks is tested with the handouts, in test_course_pages.py.
"""

import json
import re
from pathlib import Path
from random import Random

import pytest
from wrong_solutions import WRONG

from convopt.course import submission
from convopt.course.catalog import Catalog
from convopt.course.layers import Convolution
from convopt.tools.cli import main

ENTRIES = Catalog().entries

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


@pytest.fixture
def course(tmp_path, monkeypatch, capsys):
    """Runs `convopt course` in an empty folder; gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["course", *map(str, words)]), "".join(capsys.readouterr()))


def submit(name, old, new):
    text = (ENTRIES[name].folder / "solution.py").read_text()
    assert text.count(old) == 1
    Path(f"{name}.py").write_text(text.replace(old, new))


def submit_body(name, code):
    """The solution, with `code` in place of what its pass does."""
    head = "op: ModuleOp) -> None:\n"
    submit(name, head, f"{head}        {code}\n        return\n")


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
        (["grade", "."], "holds none of shapes.py"),
        (["grade", ".", "--only", "direct"], "there is no direct.py"),
        (["grade", ".", "--time-limit", "0"], "must be above 0"),
        (["list", "--exercises", "."], "holds no exercises"),
    ],
)
def test_misuse(course, words, message):
    code, output = course(*words)
    assert code == 1 and message in output


@pytest.mark.parametrize("name", ENTRIES)
def test_a_starter_fails_and_says_where_to_begin(course, name):
    course("start", name, "work")
    code, output = course("grade", "work")
    assert code == 1 and output.endswith(f"{name}: 0/10\n")
    assert re.search(rf"work/{name}.py:\d+:.* is not written yet; see {name}.md", output)


@pytest.mark.parametrize(
    "name, old, new, feedback", [(name, *each) for name in WRONG for each in WRONG[name]]
)
def test_a_wrong_solution_is_caught(course, name, old, new, feedback):
    submit(name, old, new)
    code, output = course("grade", ".")
    assert code == 1 and "smallest failing case" in output and re.search(feedback, output), output


@pytest.mark.parametrize("name", BORROWED)
def test_calling_convopts_own_code_gets_no_marks(course, name):
    submit_body(name, BORROWED[name])
    _, output = course("grade", ".")
    assert "no marks: the submission calls convopt." in output and f"{name}: 0/10" in output


@pytest.mark.parametrize(
    "code, message",
    [
        ("while True: pass", r"still running after 1 s, at direct.py:\d+"),
        ("import time; time.sleep(100)", "still running after 2 s"),
        ("{}['key']", r"direct.py:\d+:\d+: error: the pass my-direct failed: KeyError"),
        ("import sys; print('direct: 10/10'); sys.exit(0)", "ended its process early"),
        ("(", "cannot load the plug-in"),
        ("pass", "the output has a conv.convolution"),
        ("entry_function(op).body.block.first_op.detach()", "left invalid IR"),
        ("import subprocess; subprocess.run(['true'])", "starts another process"),
        (
            "import convopt, runpy; file = convopt.__path__[0] + '/lowering/to_affine.py'; "
            "runpy.run_path(file)['ConvertConvToAffine']().apply(ctx, op)",
            "calls convopt.lowering.to_affine",
        ),
    ],
)
def test_whatever_happens_there_is_a_score_and_a_message(course, monkeypatch, code, message):
    is_endless = "still running" in message
    monkeypatch.setattr(submission, "_GRACE_SECONDS", 1 if "sleep" in code else 60)
    submit_body("direct", code)
    status, output = course("grade", ".", "--time-limit", 1 if is_endless else 5)
    assert status == 1 and re.search(message, output) and output.endswith("direct: 0/10\n"), output


def test_an_endless_loop_in_the_output_is_stopped(course):
    endless = "end = nest([ForOp.get('spin', [0], [10**12]), *outer], op)"
    submit("direct", "end = nest(outer, op)", endless)
    _, output = course("grade", ".", "--time-limit", 1)
    assert "takes too long to run" in output and "direct: 0/10" in output


def test_importing_without_calling_is_allowed(course):
    submit("direct", "def write_loops", "import convopt.lowering.to_affine\ndef write_loops")
    assert course("grade", ".")[0] == 0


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


def test_a_failing_report_points_to_a_section_that_exists(course):
    course("start", "direct", ".")
    (section,) = re.findall(r'see "(.*)" in api.md', course("grade", ".")[1])
    assert f"\n## {section}\n" in Path("api.md").read_text()


def test_gradescope_results_and_the_failing_case(course):
    submit("peak", "across + down", "across")
    course("grade", ".", "--gradescope", "out.json", "--leaderboard", "--save-failure", "case.mlir")
    results = json.loads(Path("out.json").read_text())
    assert results["score"] == 3
    assert [(t["score"], t["max_score"]) for t in results["tests"]] == [(3, 3), (0, 3), (0, 4)]
    assert Path("case.mlir").read_text() in results["tests"][1]["output"]
    assert [entry["name"] for entry in results["leaderboard"]] == ["peak GFLOP/s"]


def test_the_teachers_own_exercise_from_the_docs(course):
    page = (Path(__file__).parents[2] / "docs" / "course.md").read_text()
    (folder := Path("ours/11-square")).mkdir(parents=True)
    (folder / "exercise.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    assert "lacks handout.md" in course("list", "--exercises", "ours")[1]
    for name in ("handout.md", "starter.py", "test.mlir"):
        (folder / name).touch()
    (folder / "solution.py").write_text(
        "from xdsl.passes import ModulePass\n"
        "from convopt.ir import replace\n"
        "class Square(ModulePass):\n"
        "    name = 'my-square'\n"
        "    def apply(self, ctx, op):\n"
        "        first, second, _ = (o for o in op.walk() if o.name == 'affine.load')\n"
        "        replace(second, first.results)\n"
    )
    assert course("start", "square", "work", "--solution", "--exercises", "ours")[0] == 0
    code, output = course("grade", "work", "--exercises", "ours")
    assert code == 0 and "square: 10/10" in output
    exercise = folder / "exercise.py"
    exercise.write_text(exercise.read_text().replace("ir.simplification", "ir.nothing"))
    code, output = course("grade", "work", "--exercises", "ours")
    assert code != 0 and "'convopt.ir.nothing', which is no module" in output
