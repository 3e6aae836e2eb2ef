"""A teacher's own exercise: hidden cases, a class, what students get, and Gradescope."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pytest

import convopt
from convopt.course import grader

PAGE = Path(__file__).parents[2] / "docs" / "course.md"
OURS = ("--exercises", "ours")
HIDDEN_LENGTH = "1009"  # In the page's hidden.py.
SYSTEM_PYTHON = f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}"


def square(*first_lines):
    """The solution of the page's exercise, after these lines."""
    lines = [
        "import os",
        "from xdsl.passes import ModulePass",
        "from convopt.ir import replace",
        "class Square(ModulePass):",
        "  name = 'my-square'",
        "  def apply(self, ctx, op):",
        *(f"    {line}" for line in first_lines),
        "    first, second, _ = (o for o in op.walk() if o.name == 'affine.load')",
        "    replace(second, first.results)",
    ]
    return "\n".join(lines)


TELLS_HIDDEN_INPUT = square(f"if '{HIDDEN_LENGTH}x' in str(op): raise ValueError(repr(str(op)))")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def exercise(course):
    """The folder of the exercise that the docs show."""
    folder = Path("ours/11-square")
    for name, text in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        write(name, text)
    assert "lacks handout.md" in course("list", *OURS)[1]
    for name in ("handout.md", "starter.py", "square.svg", "notes.txt"):
        write(folder / name, "")
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_exercise_needs_no_solution(quick_course, exercise):
    assert "without a solution" in quick_course("start", "square", "work", "--solution", *OURS)[1]
    assert quick_course("start", "square", "work", *OURS)[0] == 0
    assert Path("work/square.svg").exists() and not Path("work/notes.txt").exists()
    write("work/square.py", square())
    code, output = quick_course("grade", "work", "--seed", 4711, *OURS)
    assert code == 0 and output.endswith("square: 10/10\n")


def test_a_hidden_case_shows_to_the_teacher_and_not_in_the_results(quick_course, exercise):
    write("square.py", TELLS_HIDDEN_INPUT)
    _, output = quick_course("grade", ".", "--gradescope", "out.json", *OURS)
    assert f"failing hidden case: {HIDDEN_LENGTH} elements" in output and "square: 0/10" in output
    results = Path("out.json").read_text()
    assert "a hidden one fails" in results and HIDDEN_LENGTH not in results


def test_a_private_seed_catches_a_pass_that_knows_the_public_cases(quick_course, exercise):
    (exercise / "hidden.py").unlink()
    write("square.py", square("open('seen', 'a').write(str(op))"))
    assert quick_course("grade", ".", *OURS)[0] == 0
    write("square.py", square("assert str(op) in open('seen').read()"))
    assert [quick_course("grade", ".", "--seed", seed, *OURS)[0] for seed in (0, 4711)] == [0, 1]


@pytest.mark.parametrize(
    "file, old, new, message",
    [
        ("exercise.py", ").loads", ").lods", r"exercise.py:\d+:\d+: .* AttributeError"),
        ("exercise.py", '{"y":', '{"why":', "'why' is expected"),
        ("exercise.py", "length, ir,", "length, ir[:-3],", "has a fault"),
        ("exercise.py", "ir.simplification", "ir.nothing", "'convopt.ir.nothing', which is no"),
        ("hidden.py", "one load", "two loads", "which is no public part"),
    ],
)
def test_a_fault_in_the_exercise_is_no_zero(quick_course, exercise, file, old, new, message):
    write("square.py", square())
    edit(exercise / file, old, new)
    code, output = quick_course("grade", ".", "--gradescope", "out.json", *OURS)
    assert code == 1 and re.search(message, output) and "square: not graded" in output, output
    assert "0/10" not in output and not Path("out.json").exists()


def test_a_class(quick_course, exercise, monkeypatch):
    submissions = {
        '=HYPERLINK("x")': square(),
        "Núñez, 李": square(),
        "idle": square("return"),
        "unlucky": square(),
        "wrong name": square(),
    }
    for student, text in submissions.items():
        write(Path("class", student, "Square.py" if "name" in student else "square.py"), text)
    Path("class/__MACOSX").mkdir()
    write("class/late.py", square())
    run = grader.run_submission
    monkeypatch.setattr(
        grader, "run_submission", lambda job: os._exit(9) if "unlucky" in job.file else run(job)
    )
    code, output = quick_course("grade-class", "class", "-o", "marks.csv", *OURS)
    with open("marks.csv", encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.reader(stream))
    assert [row[:3] for row in rows] == [
        ["student", "square", "total"],
        ['\'=HYPERLINK("x")', "10", "10"],
        ["Núñez, 李", "10", "10"],
        ["idle", "0", "0"],
        ["unlucky", "not graded", "not graded"],
        ["wrong name", "missing", "0"],
    ]
    assert "exit code 9" in rows[4][3] and "holds Square.py" in rows[5][3]
    assert code == 2 and re.search(r"--seed \d{9}", output) and "late.py is not graded" in output


def test_a_check_that_fails_the_solution_gives_no_student_a_zero(quick_course, exercise):
    for file in (exercise / "solution.py", "class/student/square.py"):
        write(file, square())
    edit(exercise / "exercise.py", "** 2", "** 3")
    code, output = quick_course("grade-class", "class", "-o", "marks.csv", *OURS)
    assert code == 1 and "does not get full marks" in output and not Path("marks.csv").exists()


def test_students_get_no_solution_and_no_hidden_case(quick_course, exercise):
    write(exercise / "solution.py", square())
    assert quick_course("publish", "square", "direct", "-o", "given", *OURS)[0] == 0
    (wheel,) = Path("given").glob("*.whl")
    ZipFile(wheel).extractall("given/unpacked")
    names = {path.name for path in Path("given").rglob("*")}
    assert not names & {"solution.py", "hidden.py", "notes.txt", "__pycache__"}
    assert Path("given/unpacked/convopt/course/exercises/11-square/square.svg").exists()
    write("square.py", TELLS_HIDDEN_INPUT)
    assert quick_course("grade", ".", "--exercises", "given")[0] == 0
    assert "is not empty" in quick_course("publish", "direct", "-o", "given")[1]


def test_an_exercise_that_reads_a_private_file_is_not_published(course, exercise):
    reading = "\nopen(__file__.replace('exercise.py', 'notes.txt')).close()\n"
    edit(exercise / "exercise.py", "\nEXERCISE", f"{reading}EXERCISE")
    code, output = course("publish", "square", "-o", "given", *OURS)
    assert code == 1 and "Exercise(files=" in output and os.listdir() == ["ours"]


def test_no_archive_is_made_whose_solution_loses_marks(quick_course, exercise):
    write(exercise / "solution.py", TELLS_HIDDEN_INPUT)
    code, output = quick_course("gradescope", "square", "-o", "square.zip", *OURS)
    assert code == 1 and "does not get full marks" in output and not Path("square.zip").exists()


def nobody_can_import_xdsl():
    if os.geteuid() != 0 or not Path(SYSTEM_PYTHON).exists():
        return False
    library = Path(sysconfig.get_path("purelib"))
    return all(folder.stat().st_mode & 1 for folder in (library, *library.parents))


@pytest.mark.skipif(not nobody_can_import_xdsl(), reason="needs root, and a Python for nobody")
def test_the_archive_in_gradescopes_layout(course, exercise):
    """With the tests' own packages in place of those that setup.sh downloads."""
    assert course("gradescope", "square", "-o", "square.zip", *OURS)[0] == 0
    with TemporaryDirectory() as name:
        (root := Path(name)).chmod(0o755)
        ZipFile("square.zip").extractall(root / "source")
        shutil.copy(root / "source/run_autograder", root)
        (wheel,) = root.glob("source/*.whl")
        shutil.copytree(Path(convopt.__file__).parent, root / "library/convopt")
        write(root / "environment/bin/convopt", "from convopt.tools.cli import main; exit(main())")
        (root / "environment/bin/python").symlink_to(SYSTEM_PYTHON)
        assert not [file for file in ZipFile(wheel).namelist() if file.endswith("solution.py")]
        paths = os.pathsep.join([str(root / "library"), sysconfig.get_path("purelib")])

        def results(submission):
            write(root / "submission/square.py", submission)
            command = ["bash", root / "run_autograder"]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True)
            return json.loads((root / "results/results.json").read_text())

        # Through the C library, which the grader's watch does not see. Each must return -1.
        attempts = [
            f"c.creat(b'{root}/results/results.json', 0o666)",
            f"c.open(b'{root}/source/seed', 0)",
            f"c.open(b'{root}/source/exercises/11-square/hidden.py', 0)",
            "c.kill(os.getppid(), 9)",
            "c.socket(2, 1, 0)",
        ]
        report = f"raise ValueError([{', '.join(attempts)}])"
        found = results(square("import ctypes; c = ctypes.CDLL(None)", report))
        assert found["score"] == 0 and str([-1] * len(attempts)) in found["tests"][0]["output"]
        assert results(square())["score"] == 10
