"""The cost of compiling ResNet-50 as a whole process: cold, from the cache, and in memory."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from race import model_file, random_input
from suites import headline

import convopt

CHILD = """
import sys, convopt
model = convopt.compile(sys.argv[1])
program = model.runner.executable.program
status = dict(line.split(":") for line in open("/proc/self/status"))
resident, weights = int(status["VmRSS"].split()[0]) * 1024, len(program.weights)
print(f"{resident / 1e6:.0f} MB resident; packed weights take {weights / 1e6:.0f}", end="")
print(f" and the arena {program.workspace_bytes / 1e6:.0f}")
"""

if __name__ == "__main__":
    path = model_file("resnet50", headline()["resnet50"])
    with TemporaryDirectory() as folder:
        for label in ("cold", "cached"):
            start = time.perf_counter()
            command = [sys.executable, "-c", CHILD, path]
            memory = subprocess.check_output(
                command, env=os.environ | {"CONVOPT_CACHE_DIR": folder}
            )
            print(
                f"{label}: {time.perf_counter() - start:.1f} s, {memory.decode().strip()}",
                flush=True,
            )
    path = model_file("resnet18", headline()["resnet18"])
    model, image = convopt.compile(path, backend="numpy"), random_input(path)
    start = time.perf_counter()
    model(image)
    print(f"the interpreter runs scheduled ResNet-18 in {time.perf_counter() - start:.0f} s")
