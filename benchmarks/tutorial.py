"""Time each step of docs/tutorial.md, and rewrite the table at its end."""

import json
import platform
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
TOOLS = Path(sys.executable).parent
FLOPS = 2 * 56 * 56 * 16 * 3 * 3 * 64


def run(command: str, folder: str) -> str:
    return subprocess.check_output(f"'{TOOLS}'/{command}", shell=True, cwd=folder, text=True)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.machine()


def measure(page: str, folder: str) -> str:
    Path(folder, "layer.mlir").write_text(re.findall(r"```mlir\n(.*?)```", page, re.DOTALL)[0])
    for command in re.findall(r"^\$ (convopt-opt .* -o \S+\.mlir)$", page, re.MULTILINE):
        run(command, folder)
    rows = ["| Step | ms | GFLOP/s | Gain | Gain so far |", "|---|---|---|---|---|"]
    times: list[float] = []
    for file in sorted(Path(folder).glob("[0-9]-*.mlir")):
        report = json.loads(run(f"convopt bench {file.name} -p '' --threads 1 --json", folder))
        times.append(time := report["total"]["milliseconds"])
        gains = f"{times[-2] / time:.1f}x | {times[0] / time:.1f}x" if len(times) > 1 else "|"
        step = file.stem.replace("-", ". ").title()
        rows.append(f"| {step} | {time:.2f} | {FLOPS / time / 1e6:.1f} | {gains} |")
    return "\n".join([*rows, "", f"Measured on {processor()}."])


def main() -> None:
    page = PAGE.read_text()
    with TemporaryDirectory() as folder:
        print(table := measure(page, folder))
    before, start, rest = page.partition("<!-- measured -->\n")
    PAGE.write_text(f"{before}{start}{table}\n{rest[rest.index('<!-- end -->') :]}")


if __name__ == "__main__":
    main()
