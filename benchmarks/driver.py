"""Start-up time of `convopt-opt` beside `xdsl-opt`, and how its time grows with the file.

Times are CPU seconds of the whole process, the least of several runs.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TOOLS = Path(sys.executable).parent
SMALL_FILE = Path(__file__).parent.parent / "tests/cases/affine_matmul_prime_sizes.mlir"
OP_COUNTS = (2_500, 5_000, 10_000, 20_000)
SIGNATURE = "(%A: memref<64xf32>)"


def cpu_seconds(tool: str, *arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([TOOLS / tool, *arguments], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def loop(name: str) -> str:
    """Five ops, counting the yield."""
    return f"""affine.for %{name} = 0 to 64 {{
      %x = affine.load %A[%{name}] : memref<64xf32>
      %y = arith.addf %x, %x : f32
      affine.store %y, %A[%{name}] : memref<64xf32>
    }}\n"""


def many_loops(ops: int) -> str:
    loops = loop("first") + loop("i") * (ops // 5 - 1)
    return f"func.func @main{SIGNATURE} {{\n{loops}return\n}}\n"


def many_functions(ops: int) -> str:
    return "".join(
        f"func.func @f{n}{SIGNATURE} {{\n{loop('i' if n else 'first')}return\n}}\n"
        for n in range(ops // 7)
    )


def report_start_up() -> None:
    commands = [
        ("xdsl-opt",),
        ("convopt-opt",),
        ("convopt-opt", "-p", "loop-split{loop=i factor=4}"),
        ("convopt-opt", "-p", "loop-tile{loops=i,j sizes=4,4}"),
    ]
    # Taking turns spreads any disturbance over all the commands.
    rounds = [[cpu_seconds(*command, SMALL_FILE) for command in commands] for _ in range(9)]
    best = [min(times) for times in zip(*rounds)]
    for command, seconds in zip(commands, best):
        print(f"{seconds:6.3f} s {seconds / best[0]:5.2f}x  {' '.join(command)}")


def report_scaling(file: Path) -> None:
    print(f"\n{'ops':<44}" + "".join(f"{ops:>8}" for ops in OP_COUNTS))
    for generate in (many_loops, many_functions):
        for pipeline in ("", "loop-vectorize{loop=first}"):
            print(f"{generate.__name__:<16}{pipeline:<28}", end="")
            for ops in OP_COUNTS:
                file.write_text(generate(ops))
                seconds = min(cpu_seconds("convopt-opt", file, "-p", pipeline) for _ in range(2))
                print(f"{seconds:8.2f}", end="", flush=True)
            print()


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        # Both tools get cached bytecode, as they have once installed.
        os.environ["PYTHONPYCACHEPREFIX"] = directory
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        report_start_up()
        report_scaling(Path(directory) / "large.mlir")
