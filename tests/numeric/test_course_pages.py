"""Run the commands of the handouts and of the tutorial, and compare what they print."""

import io
import os
import re
import shlex
import subprocess
import sysconfig
from contextlib import chdir, redirect_stderr, redirect_stdout
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, DocTestParser, DocTestRunner, OutputChecker
from pathlib import Path

import pytest

from convopt.course.catalog import Catalog
from convopt.tools import opt
from convopt.tools.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
MAINS = {"convopt": main, "convopt-opt": opt.main}


def run(command, folder):
    """The exit code and the output. A new Python would spend half a second importing xDSL, so a
    plain command of ours runs in this one. The `lit` command of each handout starts real ones."""
    program, *words = shlex.split(command)
    if program in MAINS and not re.search(r"[|<>&;$*]", command):
        stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with chdir(folder), redirect_stdout(stream), redirect_stderr(stream):
            return MAINS[program](words), stream.buffer.getvalue().decode()
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def run_commands(page, folder):
    """Returns the commands, each of which has exited with 0 and printed what the page shows."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.MULTILINE)
    for command, shown in steps:
        code, output = run(command, folder)
        is_as_shown = OutputChecker().check_output(shown, output, ELLIPSIS | NORMALIZE_WHITESPACE)
        assert code == 0 and is_as_shown, f"$ {command}\n{output}"
    return [command for command, _ in steps]


@pytest.mark.parametrize("name", Catalog().entries)
def test_the_solution_does_what_the_handout_shows_and_gets_full_marks(name, tmp_path):
    Catalog().find(name).start(tmp_path, with_solution=True)
    commands = run_commands((tmp_path / f"{name}.md").read_text(), tmp_path)
    assert {f"lit -v {name}.mlir", f"convopt course grade . --only {name}"} <= set(commands)


@pytest.mark.parametrize("name", Catalog().entries)
def test_a_handout_has_its_figures_and_its_worked_example_is_right(name, tmp_path):
    Catalog().find(name).start(tmp_path)
    page = (tmp_path / f"{name}.md").read_text()
    assert all(part in page for part in ("**Aim.**", "**Time.**", "Worked example"))
    figures = re.findall(r"!\[.+\]\((.+)\)", page)
    assert figures and all((tmp_path / figure).is_file() for figure in figures)
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page, re.DOTALL))
    results = DocTestRunner().run(DocTestParser().get_doctest(examples, {}, name, None, 0))
    assert results.attempted and not results.failed


def test_the_five_lines_of_lesson_0_get_the_marks_that_it_promises(tmp_path, capsys):
    Catalog().find("intro").start(tmp_path)
    (lines,) = re.findall(r"```python\n(.*?)```", (tmp_path / "intro.md").read_text(), re.DOTALL)
    (tmp_path / "intro.py").write_text((tmp_path / "intro.py").read_text() + lines)
    main(["course", "grade", str(tmp_path)])
    assert capsys.readouterr().out.endswith("intro: 4/10\n")


def test_the_tutorial(tmp_path):
    page = TUTORIAL.read_text()
    (tmp_path / "layer.mlir").write_text(re.findall(r"```mlir\n(.*?)```", page, re.DOTALL)[0])
    assert len(run_commands(page, tmp_path)) == page.count("\n$ ")
    assert "convopt_run" in (tmp_path / "layer.s").read_text()
