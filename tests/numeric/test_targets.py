"""Code for other CPUs: its instructions, its results under emulation, and where it is refused."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from c_programs import Together, attempt, build_example, export, needs, succeed
from layers import ALGORITHMS, TOLERANCE, Case, integer_layer
from onnx_models import run_onnxruntime
from reference import relative_error
from small_networks import input_for, one_layer, residual_network

import convopt
from convopt import target as targets
from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.model.source import bind_constants
from convopt.pipeline import default_passes, run_passes
from convopt.runtime.native.program import assembly_of
from convopt.target import NAMED_TARGETS, find_target
from convopt.tools.cli import main

HOST = find_target("host")
AWKWARD = Case(11, 19, (5, 7), (3, 3), (1, 1, 1, 1))
ON_ARM = needs("qemu-aarch64", "aarch64-linux-gnu-gcc")
ARM_COMPILER = "aarch64-linux-gnu-gcc", "-static"
ON_X86 = pytest.mark.skipif(HOST.architecture != "x86_64", reason="this needs an x86 host")


def layer(case, element):
    """The text, its inputs, its constants, and the expected result."""
    arrays, expected = case.arrays()
    if element == "f32":
        return case.text(), arrays, {"filter": arrays.pop("filter")}, expected
    shapes = (1, case.channels, *case.sizes), (case.filters, case.channels, *case.kernel)
    random = np.random.default_rng(0)
    return integer_layer(case, *(random.integers(-128, 128, s, np.int8) for s in shapes), -7)


def inner_loops(target, element, algorithm):
    text, _, constants, _ = layer(Case(64, 64, (10, 10), (3, 3), (1, 1, 1, 1)), element)
    bind_constants(module := parse_module(text), constants)
    run_passes(module, default_passes(algorithm, target), verify_each=False)
    assembly = assembly_of(module, entry_function(module), target)
    return [body for _, body in re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\t.*\1\n", assembly, re.M)]


BY_LANE = r"fmla\tv\d+\.4s, v\d+\.4s, v\d+\.s\[\d\]"


@pytest.mark.parametrize(
    ("target", "element", "algorithm", "instruction", "least_sums"),
    [
        ("x86-64", "f32", "direct", r"addps\t", 8),
        ("x86-64", "i8", "direct", r"pmaddwd\t", 1),
        ("x86-64-v3", "f32", "direct", r"vfmadd231ps\t.*ymm", 10),
        ("x86-64-v3", "i8", "direct", r"vpmaddwd\t.*ymm", 1),
        ("x86-64-v4", "f32", "direct", r"vfmadd231ps\t.*zmm", 20),
        ("x86-64-v4", "i8", "direct", r"vpmaddwd\t.*zmm", 1),
        ("x86-64-v4+vnni", "i8", "direct", r"vpdpbusd\t.*zmm", 20),
        ("aarch64", "f32", "direct", BY_LANE, 20),
        ("aarch64", "f32", "indirect", BY_LANE, 16),
        ("aarch64", "i8", "direct", r"smlal2?\tv\d+\.4s, v\d+\.\dh, v\d+\.h\[\d\]", 20),
        ("aarch64+dotprod", "i8", "direct", r"sdot\tv\d+\.4s, v\d+\.16b, v\d+\.4b\[\d\]", 20),
    ],
)
def test_the_micro_kernel(target, element, algorithm, instruction, least_sums):
    def matches(body):
        return re.findall(f"^\t({instruction}.*)", body, re.M)

    kernel = max(inner_loops(target, element, algorithm), key=lambda body: len(matches(body)))
    products, is_arm = matches(kernel), target.startswith("aarch64")
    results = {re.findall(r"v\d+|mm\d+", line)[0 if is_arm else -1] for line in products}
    assert len(products) >= 8 and len(results) >= least_sums
    assert not re.search(r"\tst\w+\t|mm\d+, [^%\n]*\(|\bsp\b|%rsp|call", kernel), "it spills"
    if is_arm:
        assert not re.search(r"\tld1r|\tdup|\tld\w+\t[sh]\d", kernel), "it loads single elements"
        assert len(products) == 4 * len(results)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_avx512_schedules_run_anywhere(algorithm):
    """In the interpreter, and as code for a CPU with narrower vectors, which LLVM splits."""
    text, arrays, constants, expected = layer(AWKWARD, "f32")
    bind_constants(module := parse_module(text), constants)
    run_passes(module, default_passes(algorithm, "x86-64-v4"), verify_each=False)
    narrow = "x86-64" if HOST.architecture == "x86_64" else "aarch64"
    for options in ({"backend": "numpy"}, {"target": narrow}):
        model = convopt.compile(module, pipeline="", **options)
        assert model.layers[0].algorithm == algorithm and "width=16" in model.layers[0].schedule
        assert relative_error(model(**arrays), expected) <= TOLERANCE


@pytest.mark.parametrize(
    ("target", "element"),
    [("x86-64-v3", "f32"), ("x86-64-v3", "i8"), ("x86-64-v4", "i8"), ("x86-64-v4+vnni", "i8")],
)
def test_named_targets_in_the_jit(target, element):
    if missing := find_target(target).features - HOST.features:
        pytest.skip(f"this CPU lacks {min(missing)}")
    text, arrays, constants, expected = layer(AWKWARD, element)
    model = convopt.compile(text, constants=constants, algorithm="direct", target=target)
    assert relative_error(model(**arrays), expected) <= TOLERANCE * (element == "f32")


@ON_ARM
def test_unsigned_arrays_under_emulation(tmp_path):
    path = Path(__file__).parents[1] / "cases" / "onnx" / "u8s8_pair_saturation.onnx"
    stored, program = np.load(path.with_suffix(".npz")), Together(tmp_path)
    file = program.add(onnx.load(path), [stored["input_0"]], "--target", "aarch64+dotprod")
    assert "const uint8_t *input_0,\n    uint8_t *output_0" in (file.parent / "model.h").read_text()
    program.build(*ARM_COMPILER)
    succeed(tmp_path, "qemu-aarch64", "./a.out")
    np.testing.assert_array_equal(np.fromfile(file, np.uint8), stored["expected_0"].ravel())


@ON_ARM
@pytest.mark.parametrize(
    ("target", "element", "cpu", "case"),
    [
        ("aarch64", "f32", "cortex-a53", AWKWARD),
        ("aarch64", "i8", "cortex-a53", Case(7, 8, (2, 5), (3, 3), (1, 1, 1, 1))),
        ("aarch64+dotprod", "i8", "neoverse-n1", Case(23, 11, (3, 5), (3, 3), (1, 1, 1, 1))),
    ],
)
def test_each_algorithm_under_emulation(tmp_path, remarks, target, element, cpu, case):
    text, arrays, constants, expected = layer(case, element)
    program, files = Together(tmp_path), {}
    # Strassen takes no integers. Forcing an algorithm that does not fit would be an error.
    for algorithm in ALGORITHMS if element == "f32" else set(ALGORITHMS) - {"strassen"}:
        options = "--target", target, "--algorithm", algorithm
        files[algorithm] = program.add(text, arrays.values(), *options, constants=constants)
    program.build(*ARM_COMPILER)
    succeed(tmp_path, "qemu-aarch64", "-cpu", cpu, "./a.out")
    for algorithm, file in files.items():
        found = np.fromfile(file, "f4" if element == "f32" else "i4").reshape(expected.shape)
        assert relative_error(found, expected) <= TOLERANCE * (element == "f32"), algorithm
    assert remarks == []


@ON_ARM
def test_a_network_on_two_emulated_threads(tmp_path):
    image = input_for(model := residual_network())
    (expected,) = run_onnxruntime(model, image)
    folder = build_example(export(model, tmp_path / "net", "--target", "aarch64"), *ARM_COMPILER)
    image.tofile(folder / "in")
    done = attempt(folder, "qemu-aarch64", "-strace", "./a.out", "-t", 2, "-r", 5, "in", "out")
    assert done.returncode == 0 and done.stderr.count("CLONE_THREAD") == 1
    found = np.fromfile(folder / "out", np.float32).reshape(expected.shape)
    assert relative_error(found, expected) <= 1e-4


EMULATED_X86 = [ON_X86, needs("cc", "qemu-x86_64")]


@pytest.mark.parametrize(
    ("target", "fitting", "lacking"),
    [
        pytest.param("aarch64+dotprod", ["neoverse-n1"], ["cortex-a72"], marks=ON_ARM),
        pytest.param("x86-64", ["qemu64"], [], marks=EMULATED_X86),
        pytest.param(
            *("x86-64-v3", ["Haswell"], ["qemu64", "IvyBridge", "Haswell,-fma", "Haswell,-xsave"]),
            marks=EMULATED_X86,
        ),
        pytest.param("x86-64-v4+vnni", [], ["qemu64", "Haswell"], marks=EMULATED_X86),
    ],
)
def test_an_exported_model_checks_the_cpu(tmp_path, target, fitting, lacking):
    architecture = find_target(target).architecture
    folder = export(one_layer(1, 3, 1, 1), tmp_path / "layer", "--target", target)
    build_example(folder, *(ARM_COMPILER if architecture == "aarch64" else ()))
    for cpu in fitting + lacking:
        done = attempt(folder, f"qemu-{architecture}", "-cpu", cpu, "./a.out")
        assert done.returncode == (cpu in lacking), cpu
        assert ("this CPU lacks" in done.stderr) == (cpu in lacking)


@pytest.mark.parametrize("command", ("run", "check", "bench"))
def test_the_commands_refuse_another_architecture(tmp_path, capsys, command):
    other = next(t.name for t in NAMED_TARGETS.values() if t.architecture != HOST.architecture)
    (file := tmp_path / "layer.mlir").write_text(AWKWARD.text())
    assert main([command, str(file), "--target", other]) == 1
    assert f"error: this CPU cannot execute code for {other}" in capsys.readouterr().err


@ON_X86
def test_a_missing_feature_is_an_error(monkeypatch):
    older = replace(HOST, features=find_target("x86-64-v4").features)
    monkeypatch.setattr(targets, "_host", lambda: older)
    with pytest.raises(convopt.Error, match="it lacks avx512vnni\n"):
        convopt.compile(AWKWARD.text(), target="x86-64-v4+vnni")


@ON_X86
def test_the_cache_tells_targets_apart():
    text = Case(3, 5, (4, 4), (3, 3)).text()
    models = [convopt.compile(text, pipeline="", target=name) for name in ("host", "x86-64")]
    assert len({model.runner.executable.program.code for model in models}) == 2
