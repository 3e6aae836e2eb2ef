"""The pass registry, and what `convopt-opt` does with files, pipes and unusual text."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from xdsl.passes import ModulePass

import convopt.passes.loops
from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.errors import Error
from convopt.passes.step import Step
from convopt.pipeline import (
    OWN_PASSES,
    ConvoptPipeline,
    default_passes,
    find_pass,
    load_plugin,
    parse_pipeline,
    run_passes,
)
from convopt.tools.opt import main
from convopt.tools.shell import run_command

CASES = Path(__file__).parents[1] / "cases"
COMMAND = Path(sys.executable).with_name("convopt-opt")
CLEAN = """func.func @main(%A: memref<8xf32>, %n: index) {
  affine.for %i = 0 to affine_map<(d0) -> (d0)>(%n) {
    %x = affine.load %A[%i] : memref<8xf32>
  }
  return
}
"""


@pytest.fixture
def source(tmp_path):
    (file := tmp_path / "größe 卷积.mlir").write_text(CLEAN)
    return file


def test_every_step_is_registered_under_its_name():
    for module in pkgutil.iter_modules(convopt.passes.loops.__path__):
        import_module(f"convopt.passes.loops.{module.name}")
    assert {step.name for step in Step.__subclasses__()} <= set(OWN_PASSES)
    assert [find_pass(name).name for name in OWN_PASSES] == list(OWN_PASSES)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("loop-split{loop=0 factor=4}", {"loop": "0", "factor": 4, "func": None}),
        ("loop-split{loop=007 factor=4 func=@a.b-c}", {"loop": "007", "func": "a.b-c"}),
        ("loop-split{ loop=true\n factor=4 }", {"loop": "true"}),
        ("loop-shift{loop=%i offset=-2}", {"loop": "i", "offset": -2}),
        ("loop-tile{loops=i sizes=4}", {"loops": ("i",), "sizes": (4,)}),
        ("loop-tile{loops=\"i\",'j' sizes=4, 8}", {"loops": ("i", "j"), "sizes": (4, 8)}),
        ("auto-schedule{target=x86-64-v3}", {"target": "x86-64-v3"}),
        ("any(loop-unroll{loop=i}),", {"factor": None}),
        ("convert-memref-to-ptr{lower-func}", {"lower_func": True}),
    ],
)
def test_options_take_the_types_of_their_fields(text, options):
    (built,) = parse_pipeline(text)
    assert {key: getattr(built, key) for key in options} == options
    assert parse_pipeline(str(built)) == [built]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("loop-splat", "unknown pass 'loop-splat'; did you mean 'loop-split'?"),
        ("loop-split{loop=i size=4}", "no option 'size'; its options are loop, factor, func"),
        ("cse{x=1}", "cse has no option 'x'; it has no options"),
        ("loop-split{loop=i}", "loop-split needs the option 'factor', an integer"),
        ("loop-split{loop=i factor=2.5}", "takes an integer, not '2.5'"),
        ("loop-split{loop=i,j factor=2}", "takes one name, not 'i,j'"),
        ("loop-unroll{loop=i factor}", "takes an integer, but has no value"),
        ("loop-tile{loops=i sizes=4,x}", "takes a list with commas, each an integer"),
        ("loop-split{loop=i loop=j}", "'loop' of loop-split is given twice"),
        ("loop-split{loop=i,factor=2}", "part options with spaces"),
        ("loop-split{loop=i", "cannot read the pipeline at '{loop=i'"),
        ("cse dce", "cannot read the pipeline at 'dce'"),
        ("cse)", "cannot read the pipeline at ')'"),
        ("builtin.module(cse", "lacks a ')'"),
        ("loop-split(loop=i)", "options go in braces"),
        ("gpu.module(cse)", "cannot be nested in 'gpu.module'"),
    ],
)
def test_a_bad_pipeline_says_what_would_work(text, message):
    with pytest.raises(Error, match=re.escape(message)):
        parse_pipeline(text)


def test_the_default_pipeline_is_a_pass_and_its_parts():
    parts = parse_pipeline("convopt-pipeline{algorithm=direct target=x86-64}")
    assert parts == default_passes("direct", "x86-64")
    text = (CASES / "linalg_depthwise_nhwc_hwc.mlir").read_text()
    whole, stepwise, seen = parse_module(text), parse_module(text), []
    ConvoptPipeline("direct", "x86-64").apply(new_context(), whole)
    run_passes(stepwise, parts, after=seen.append)
    assert seen == parts
    assert print_ir(whole) == print_ir(stepwise)


def test_an_exception_in_a_foreign_pass_names_it():
    class Faulty(ModulePass):
        name = "faulty"

        def apply(self, ctx, op):
            raise NotImplementedError

    with pytest.raises(Error, match="the pass faulty failed: NotImplementedError"):
        run_passes(parse_module(CLEAN), [Faulty()])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nclass (:", r"plugin.py:2:\d+: error: cannot load the plug-in: invalid syntax"),
        ("x = 1\nx.y", "plugin.py:2:1: error: cannot load the plug-in: AttributeError"),
        ("from convopt.pipeline import ConvoptPipeline", "plugin.py defines no pass"),
    ],
)
def test_a_bad_plugin(tmp_path, code, message):
    (file := tmp_path / "plugin.py").write_text(code)
    with pytest.raises(Error, match=message):
        load_plugin(file)


UNUSUAL = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "comments": CLEAN.replace("\n", " // größe × 卷积\n").rstrip(),
    "module": f"module {{\n{CLEAN}}}",
    "generic": print_ir(parse_module(CLEAN), generic=True),
    "aliases": "#map = affine_map<(d0) -> (d0)>\n!row = memref<8xf32>\n"
    + CLEAN.replace("affine_map<(d0) -> (d0)>", "#map").replace("memref<8xf32>", "!row"),
    "locations": '#early = loc("a.py":1:2)\n'
    + CLEAN.replace("index)", "index loc(#early))")
    .replace("<8xf32>\n", '<8xf32> loc(fused["x"(#early), "a.py":1:2 to :9])\n')
    .replace("return", "return loc(#late)")
    .replace("  }\n", "  } loc(callsite(#early at unknown))\n")
    + '#late = loc("größe.py":3:4)\n',
}


@pytest.mark.parametrize("kind", UNUSUAL)
def test_unusual_text_gives_the_same_result(kind, source, capsys):
    words = [str(source), "--loop-split=loop=i factor=2"]
    assert main(words) == 0
    expected = capsys.readouterr().out
    source.write_bytes(UNUSUAL[kind].encode())
    assert main(words) == 0
    assert capsys.readouterr() == (expected, "")


def test_unusual_text_on_standard_input():
    text = "\ufeff// 卷积\n" + CLEAN + "// -----\n// expected-error @+1 {{expected}}\n%x"
    done = subprocess.run(
        [COMMAND, "--split-input-file", "--verify-diagnostics"],
        input=text.replace("\n", "\r\n").encode(),
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode() == print_ir(parse_module(CLEAN)) + "// -----\n"


def test_bytes_that_are_not_text(source, capsys):
    source.write_bytes(b"ML\xefR\x0d")
    assert main([str(source)]) == 1
    assert "as UTF-8 text" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--loop-unroll=loop=absent", "--no-such-flag"])
def test_a_failure_leaves_the_output_file_alone(source, flag):
    (output := source.with_name("out.mlir")).write_text("before")
    assert main([str(source), flag, "-o", str(output)]) == 1
    assert output.read_text() == "before"
    assert set(source.parent.iterdir()) == {source, output}


def test_output_may_replace_the_input_through_a_link(source):
    source.chmod(0o600)
    (link := source.with_name("link.mlir")).symlink_to(source)
    assert main([str(source), "-o", str(link)]) == 0
    assert link.is_symlink() and source.stat().st_mode & 0o777 == 0o600
    assert source.read_text() == print_ir(parse_module(CLEAN))


def test_a_closed_pipe_ends_the_command_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND], **pipes) as process:
        process.stdout.close()
        process.stdin.write(CLEAN.encode())
        process.stdin.close()
        assert process.stderr.read() == b""
        assert process.wait() == 141


def test_an_interrupt_ends_the_command_quietly(capsys):
    def interrupted():
        raise KeyboardInterrupt

    assert run_command(interrupted) == 130
    assert capsys.readouterr() == ("", "")


def test_a_plain_run_loads_no_heavy_library(source):
    command = [sys.executable, "-X", "importtime", COMMAND, source, "--cse"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "convopt.pipeline" in imports
    assert not re.search("numpy|islpy|llvmlite|onnx", imports)


def test_control_characters_in_a_refusal_are_escaped(source, capsys):
    source.write_text('"x.\\1B[2J"() : () -> ()')
    assert main([str(source)]) == 1
    assert "unknown operation 'x.\\x1b[2J'" in capsys.readouterr().err
