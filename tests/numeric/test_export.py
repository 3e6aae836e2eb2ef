"""`convopt export`, as a C programmer meets it."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from c_programs import (
    LIBRARIES,
    STRICT,
    Together,
    attempt,
    build_example,
    export,
    needs,
    raw,
    run_example,
    succeed,
)
from onnx import TensorProto, helper
from onnx_models import assert_close, run_onnxruntime
from small_networks import input_for, one_layer, residual_network

import convopt
from convopt.target import find_target
from convopt.tools.cli import main

pytestmark = needs("cc")
FILES = ["main.c", "model.h", "model.o", "model.weights"]


def converting(source, result, op, size):
    a, b = f"memref<{size}x{source}>", f"memref<{size}x{result}>"
    return f"""func.func @main(%a: {a}) -> {b} {{
      %b = memref.alloc() : {b}
      affine.for %i = 0 to {size} {{
        %x = affine.load %a[%i] : {a}
        %y = arith.{op} %x : {source} to {result}
        affine.store %y, %b[%i] : {b}
      }}
      return %b : {b}
    }}"""


SMALL = converting("i8", "i32", "extsi", 3)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVOPT_CACHE_DIR", str(folder / "cache"))
        return build_example(
            export(residual_network(), folder / "net", "--threads", "2", stem="net")
        )


def test_the_example_gives_the_bits_of_the_jit(net):
    image = input_for(model := residual_network())
    expected = convopt.compile(model, threads=2)(image)
    assert_close([expected], run_onnxruntime(model, image), 1e-4)
    for threads in (1, 2, 5):
        assert run_example(net, [image], "-t", threads) == raw(expected)
    assert " ms" in attempt(net, "./a.out").stderr


@pytest.mark.parametrize("compiler", ["cc", pytest.param("c++", marks=needs("c++"))])
def test_two_models_serve_several_threads_and_shut_down(net, compiler):
    run_example(net, [input_for(residual_network())])
    if not (other := net.parent / "other").exists():
        export(one_layer(1, 3, 99, 99), other, "--name", "other")
    source = Path(__file__).with_name("export_user.c")
    objects = "net/model.o", "other/model.o"
    succeed(net.parent, compiler, *STRICT, "-I.", source, *objects, *LIBRARIES)
    succeed(net.parent, "./a.out")


def test_models_from_files_of_one_name_link_together(net, tmp_path):
    other = export(SMALL, tmp_path / "other", stem="net")
    succeed(other, "cc", "-std=c99", *STRICT, "main.c", "model.o", net / "model.o", *LIBRARIES)
    assert run_example(other, [np.int8([1, -2, 3])]) == raw(np.int32([1, -2, 3]))


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 128]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\0", "damaged"),
        (flip(0), "not a weight file"),
        (flip(8), "another version"),
        (flip(16), "another model"),
        (flip(24), "damaged"),
        (lambda data: flip(47)(flip(31)(data)), "damaged"),
        (lambda data: data[:24] + data[32:40] + data[24:32] + data[40:], "damaged"),
    ],
)
def test_a_bad_weight_file_is_an_error(net, tmp_path, change, message):
    (bad := tmp_path / "bad").write_bytes(change((net / "model.weights").read_bytes()))
    done = attempt(net, "./a.out", "-w", bad)
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-w", "absent"], "cannot read"),
        (["-w", "."], "cannot read"),
        (["-t", "257"], "out of range"),
        (["model.h", "never.bin"], "exactly 6460 bytes"),
    ],
)
def test_the_example_refuses(net, arguments, message):
    done = attempt(net, "./a.out", *arguments)
    assert done.returncode == 1 and message in done.stderr and not (net / "never.bin").exists()


@needs("readelf")
def test_the_object_is_a_good_neighbour(net):
    symbols = re.findall(r"GLOBAL +\w+ +\d+ (\S+)", succeed(net, "readelf", "-sW", "model.o"))
    assert symbols and all(symbol.startswith("net_") for symbol in symbols)
    assert re.search(r"GNU_STACK.* RW +0x", succeed(net, "readelf", "-lW", "a.out"))
    succeed(net, "cc", "-shared", "-o", "net.so", "model.o", *LIBRARIES)


def test_names_stay_text(tmp_path):
    names = ['*/ "a\\ ??/\n#error 图\x017', "int", "{{ name }}%s\\"]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in names]
    graph = helper.make_graph([helper.make_node("Sub", names[:2], names[2:])], "", ports[:2], [])
    graph.output.append(ports[2])
    folder = export(helper.make_model(graph), tmp_path / "out", stem="3 é*x")
    build_example(folder, "cc", "-std=c99")
    assert run_example(folder, np.float32([[5, 7], [1, 2]])) == raw(np.float32([4, 5]))
    macros = " ".join(f"MODEL_3_X_{port}_NAME" for port in ("INPUT_0", "INPUT_1", "OUTPUT_0"))
    source = f'#include <stdio.h>\n#include "model.h"\nint main(void) {{ puts({macros}); }}'
    (folder / "names.c").write_text(source)
    succeed(folder, "cc", "-std=c99", "names.c")
    assert succeed(folder, "./a.out") == "".join(names) + "\n"


def test_updates_in_place_and_failed_checks(tmp_path):
    text = """func.func @main(%a: memref<4xi64>, %by: i64) {
      affine.for %i = 0 to 4 {
        %x = affine.load %a[%i] : memref<4xi64>
        %y = arith.divsi %x, %by : i64
        affine.store %y, %a[%i] : memref<4xi64>
      }
      return
    }"""
    folder = build_example(export(text, tmp_path / "out"))
    assert run_example(folder, [np.int64([3, 6, -9, 13]), np.int64(3)]) == raw([1, 2, -3, 4])
    message = attempt(folder, "./a.out").stderr
    assert "error: layer: layer.mlir:4:" in message and "division by zero" in message


@pytest.mark.skipif(find_target("host").architecture != "x86_64", reason="this is for x86")
@needs("nm")
def test_halves_need_no_library(tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    steps = np.append(halves[:0x7C00].astype(np.float64), 65536)
    ties = (steps[1:] + steps[:-1]) / 2
    wide = np.concatenate([ties, -ties, ties * (1 + 1e-7), ties * (1 - 1e-12), steps])
    wide = np.append(wide, [np.nan, np.inf, -1e30, 1e-300, -0.0])
    cases = [(halves, "f32", "extf"), (wide.astype("f4"), "f16", "truncf"), (wide, "f16", "truncf")]
    program, files = Together(tmp_path), []
    for array, result, op in cases:
        text = converting(f"f{8 * array.itemsize}", result, op, len(array))
        files.append(program.add(text, [array], "--target", "x86-64"))
        assert "hf" not in succeed(files[-1].parent, "nm", "-u", "model.o")
    program.build("cc")
    succeed(tmp_path, "./a.out")
    for (array, result, _), file in zip(cases, files):
        with np.errstate(all="ignore"):
            expected = array.astype(f"float{result[1:]}")
        found = np.fromfile(file, expected.dtype)
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))


@pytest.mark.skipif(find_target("host").architecture != "x86_64", reason="this is for x86")
@needs("musl-gcc")
@pytest.mark.parametrize("element", ["f32", "f64"])
def test_plain_x86_links_against_musl(tmp_path, element):
    """Without SSE4.1 and FMA, each of these is a call of the C library."""
    references = {
        "math.roundeven %x": np.rint,
        "math.floor %x": np.floor,
        "math.ceil %x": np.ceil,
        "math.trunc %x": np.trunc,
        "math.round %x": lambda x: np.trunc(x + np.copysign(0.5, x)),
        "math.fma %x, %x, %x": lambda x: x * x + x,
        "arith.remf %x, %x": lambda x: np.fmod(x, x),
    }
    x = np.array([-2.5, -1.5, -0.5, -0.25, 0.5, 0.75, 1.5, 2.5, 1024.5], f"float{element[1:]}")
    a, b = f"memref<{len(x)}x{element}>", f"memref<{len(references)}x{len(x)}x{element}>"
    body = "".join(
        f"%y{n} = {op} : {element}\n affine.store %y{n}, %b[{n}, %i] : {b}\n"
        for n, op in enumerate(references)
    )
    text = f"""func.func @main(%a: {a}) -> {b} {{
      %b = memref.alloc() : {b}
      affine.for %i = 0 to {len(x)} {{
        %x = affine.load %a[%i] : {a}
        {body}
      }}
      return %b : {b}
    }}"""
    folder = export(text, tmp_path / "out", "--target", "x86-64")
    build_example(folder, "musl-gcc", "-static")
    assert run_example(folder, [x], "-t", "2") == raw(*(f(x) for f in references.values()))


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--nominal", "1x4x8x8"], "cannot be (1, 4, 8, 8)"),
        (["--target", "sparc"], "unknown target"),
        (["--shape", "1x3x8x8", "--name", "my-net"], "such as my_net"),
        (["--shape", "1x3x8x8", "--name", "convopt"], "is taken"),
        (["--constant", "x0"], "needs its values"),
    ],
)
def test_a_refused_export_changes_nothing(net, tmp_path, capsys, options, message):
    model = one_layer(1, 3, 8, 8)
    model.graph.input[0].name = model.graph.node[0].input[0] = "x0"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    (file := tmp_path / "open.onnx").write_bytes(model.SerializeToString())
    before = contents(net)
    assert main(["export", str(file), "-o", str(net), *options]) == 1
    assert message in capsys.readouterr().err and contents(net) == before


@pytest.mark.parametrize("exists", (True, False))
def test_a_failure_while_writing_changes_nothing(net, tmp_path, monkeypatch, capsys, exists):
    def rename(path, place, rename=Path.rename):
        if path.name == place.name == "main.c":
            raise OSError(28, os.strerror(28))
        return rename(path, place)

    (file := tmp_path / "small.mlir").write_text(SMALL)
    folder = tmp_path / "deep" / "out"
    before = exists and contents(shutil.copytree(net, folder))
    monkeypatch.setattr(Path, "rename", rename)
    assert main(["export", str(file), "-o", str(folder)]) == 1
    assert "No space" in capsys.readouterr().err
    assert (folder.parent.exists() and contents(folder)) == before


def test_exporting_again_keeps_what_the_user_wrote(tmp_path, remarks):
    first = contents(folder := export(SMALL, tmp_path / "out"))
    assert sorted(first) == FILES and contents(export(SMALL, folder)) == first
    assert contents(export(SMALL, folder, "--name", "b"))["main.c"] != first["main.c"]
    assert remarks == []
    (folder / "main.c").write_bytes(edited := first["main.c"] + b"/* mine */\n")
    assert contents(export(SMALL, folder)) == first | {"main.c": edited}
    assert "your own changes" in remarks[0]


def test_every_pair_of_many_arrays_is_checked_by_little_code(tmp_path):
    count, tensor = 40, "tensor<4xf32>"
    names, types = ", ".join(f"%x{n}" for n in range(count)), ", ".join([tensor] * count)
    arguments = ", ".join(f"%x{n}: {tensor}" for n in range(count))
    text = f"func.func @main({arguments}) -> ({types}) {{ return {names} : {types} }}"
    folder = export(text, tmp_path / "many", "--name", "net")
    assert (folder / "model.o").stat().st_size < 30_000  # There are over 2000 pairs.
    (folder / "pairs.c").write_text(f"""#include <assert.h>
        #include "model.h"
        int main(void) {{
          static float arrays[{2 * count}][4], *p[{2 * count}];
          net_model *model;
          size_t size = net_workspace_bytes(1);
          void *workspace = net_allocate(size);
          assert(net_load(&model, "model.weights", 1) == 0);
          for (int i = 0; i < {2 * count}; i++)
            for (int j = 0; j < {2 * count}; j++) {{
              for (int k = 0; k < {2 * count}; k++) p[k] = arrays[k == i ? j : k];
              int status = net_run(model, workspace, size,
                                   {", ".join(f"p[{k}]" for k in range(2 * count))});
              assert(status == (i != j && (i >= {count} || j >= {count}) ? NET_ERROR_OVERLAP : 0));
            }}
          return 0;
        }}""")
    succeed(folder, "cc", *STRICT, "pairs.c", "model.o", *LIBRARIES)
    succeed(folder, "./a.out")
