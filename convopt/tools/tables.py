"""What the reports of `convopt bench` and `convopt explain` share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from convopt.tools.shell import printable


def print_inputs(shapes: Mapping[str, Sequence[int]]) -> None:
    """In the form that --shape takes."""
    listed = (f"{name}={'x'.join(map(str, shape)) or 'scalar'}" for name, shape in shapes.items())
    print(printable(f"inputs: {', '.join(listed) or 'none'}"))


def by_kind(kernels: Iterable[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for kernel in kernels:
        groups.setdefault(kernel.kind, []).append(kernel)
    return groups


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` aligns its column to the right. No cell is wrapped."""
    from rich.cells import cell_len

    lines = [[h.removeprefix(">") for h in headings], *([*map(printable, row)] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]

    def aligned(cell: str, heading: str, width: int) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if heading.startswith(">") else cell + gap

    print("", *("  ".join(map(aligned, row, headings, widths)).rstrip() for row in lines), sep="\n")
