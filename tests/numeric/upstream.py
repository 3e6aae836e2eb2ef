"""Running IR with upstream MLIR's tools."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

RUNNER = shutil.which("mlir-runner-22")
needs_runner = pytest.mark.skipif(not RUNNER, reason="mlir-opt-22 and mlir-runner-22 are missing")

TO_LLVM = (
    "--expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-vector-to-llvm "
    "--convert-to-llvm --reconcile-unrealized-casts"
)
DTYPES = {"i1": "bool", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}
DTYPES |= {"index": "int64", "f16": "float16", "f32": "float32", "f64": "float64"}


def _output(command, text):
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[:2000]
    return done.stdout


def tool(command, text):
    return _output(command.split(), text).decode()


def run_driver(text, first_passes=""):
    """What `@driver` writes to its standard output."""
    folder = Path(RUNNER).resolve().parents[1] / "lib"
    libraries = ",".join(str(next(folder.glob(f"libmlir_{c}runner_utils.so*"))) for c in ("", "c_"))
    command = f"{RUNNER} -e driver -entry-point-result=void -shared-libs={libraries}"
    return _output(command.split(), tool(f"mlir-opt-22 {first_passes} {TO_LLVM}", text))


def shaped(kind, array, element):
    return f"{kind}<{'x'.join([*map(str, array.shape), element])}>"


def run_on_memrefs(text, arrays, elements, first_passes=""):
    """The arrays, bit for bit, after `@main` has run on them."""
    types = [shaped("memref", array, element) for array, element in zip(arrays, elements)]
    given, before, after = [], [], []
    for n, (array, type_) in enumerate(zip(arrays, types)):
        raw = f"memref<{array.nbytes}xi8>"
        given.append(f'memref.global "private" @a{n} : {raw} = dense<"0x{array.tobytes().hex()}">')
        given[-1] += " {alignment = 64}"
        before.append(f"""%raw{n} = memref.get_global @a{n} : {raw}
            %a{n} = memref.view %raw{n}[%zero][] : {raw} to {type_}""")
        after.append(f"""%size{n} = arith.constant {array.nbytes} : index
            %at{n} = memref.extract_aligned_pointer_as_index %raw{n} : {raw} -> index
            func.call @write(%stdout, %at{n}, %size{n}) : (i32, index, index) -> index""")
    names = ", ".join(f"%a{n}" for n in range(len(arrays)))
    lines = [text, *given, "func.func private @write(i32, index, index) -> index"]
    lines += ["func.func @driver() {", "%zero = arith.constant 0 : index"]
    lines += ["%stdout = arith.constant 1 : i32", *before]
    lines += [f"func.call @main({names}) : ({', '.join(types)}) -> ()", *after, "return }"]
    written = np.frombuffer(run_driver("\n".join(lines), first_passes), np.uint8)
    parts = np.split(written, np.cumsum([array.nbytes for array in arrays])[:-1])
    return [
        (part & 1 if array.dtype == bool else part).view(array.dtype).reshape(array.shape)
        for part, array in zip(parts, arrays, strict=True)
    ]


def run_on_tensors(text, arguments, results):
    """The results of `@main`, which have the shapes and types of `results`."""
    passes = (
        "one-shot-bufferize{bufferize-function-boundaries copy-before-write "
        "function-boundary-type-conversion=identity-layout-map},"
        "buffer-results-to-out-params{modify-public-functions},convert-linalg-to-loops"
    )
    lowered = _output(["mlir-opt-22", f"--pass-pipeline=builtin.module({passes})"], text).decode()
    functions = lowered.replace("module {", "", 1).rstrip().removesuffix("}")
    arrays, elements = [*arguments, *results], {dtype: e for e, dtype in reversed(DTYPES.items())}
    return run_on_memrefs(functions, arrays, [elements[a.dtype.name] for a in arrays])[
        len(arguments) :
    ]
