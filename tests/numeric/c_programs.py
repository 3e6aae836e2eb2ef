"""Exporting models, and building and running C programs around them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from convopt.tools.cli import main

STRICT = ("-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror")
LIBRARIES = ("-lm", "-lpthread", "-Wl,--fatal-warnings")


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} not installed")


def export(source, folder, *options, stem="layer", constants=None):
    """`source` is MLIR text or an ONNX model. It is saved beside `folder`."""
    sources = Path(f"{folder}.source")
    sources.mkdir(exist_ok=True)
    if isinstance(source, str):
        (file := sources / f"{stem}.mlir").write_text(source)
    else:
        onnx.save(source, file := sources / f"{stem}.onnx")
    for name, array in (constants or {}).items():
        np.save(sources / f"{name}.npy", array)
        options += ("--constant", f"{name}={sources / name}.npy")
    assert main(["export", str(file), "-o", str(folder), *options]) == 0
    return folder


def attempt(folder, *command):
    words = list(map(str, command))
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=120)


def succeed(folder, *command):
    done = attempt(folder, *command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_example(folder, *compiler):
    succeed(folder, *(compiler or ["cc"]), *STRICT, "main.c", "model.o", *LIBRARIES)
    return folder


def raw(*arrays):
    return b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)


def run_example(folder, inputs, *options):
    (folder / "in.bin").write_bytes(raw(*inputs))
    succeed(folder, "./a.out", *options, "in.bin", "out.bin")
    return (folder / "out.bin").read_bytes()


_TOGETHER = """
#include <stdio.h>
#include <stdlib.h>

static void *contents(const char *path, size_t bytes) {
  void *data = malloc(bytes);
  FILE *file = fopen(path, "rb");
  if (fread(data, 1, bytes, file) != bytes) exit(2);
  return data;
}

#define RUN(m, M, ...) { \\
  m##_model *model; \\
  size_t size = m##_workspace_bytes(2); \\
  void *result = malloc(M##_OUTPUT_0_BYTES); \\
  int code = m##_load(&model, #m "/model.weights", 2); \\
  if (!code) code = m##_run(model, malloc(size), size, __VA_ARGS__, result); \\
  if (code) return fprintf(stderr, #m ": %s", m##_error_message(code)), 1; \\
  fwrite(result, 1, M##_OUTPUT_0_BYTES, fopen(#m "/result", "wb")); \\
  m##_free(model); \\
}
"""


class Together:
    """One program that runs many models, each with one result, on two threads."""

    def __init__(self, folder):
        self.folder, self._calls = folder, []

    def add(self, source, inputs, *options, constants=None):
        """Returns the file that will hold the result."""
        name = f"m{len(self._calls)}"
        folder = export(source, self.folder / name, "--name", name, *options, constants=constants)
        arguments = []
        for number, array in enumerate(inputs):
            (folder / str(number)).write_bytes(raw(array))
            arguments.append(f'contents("{name}/{number}", {name.upper()}_INPUT_{number}_BYTES)')
        self._calls.append(f"RUN({name}, {name.upper()}, {', '.join(arguments)})")
        return folder / "result"

    def build(self, *compiler):
        names = [f"m{number}" for number in range(len(self._calls))]
        includes = [f'#include "{name}/model.h"' for name in names]
        lines = [*includes, _TOGETHER, "int main(void) {", *self._calls, "}"]
        (self.folder / "all.c").write_text("\n".join(lines))
        succeed(self.folder, *compiler, "all.c", *(f"{n}/model.o" for n in names), *LIBRARIES)
