"""An explanation for the terminal."""

from collections.abc import Iterator, Sequence

from convopt.tools.explain.explanation import Explanation, FunctionFacts, KernelFacts, Selection
from convopt.tools.shell import printable


def print_explanation(explanation: Explanation) -> None:
    for number, kernel in enumerate(explanation.kernels, 1):
        for line in _kernel(number, kernel, explanation.functions[kernel.function]):
            print(printable(line))
        print()
    print(
        f"kernels: {len(explanation.kernels)}, of which {len(explanation.functions)} differ; "
        f"arena: {explanation.arena_bytes:,} bytes for {len(explanation.arena)} buffers"
    )


def _kernel(number: int, kernel: KernelFacts, function: FunctionFacts) -> Iterator[str]:
    selection = kernel.selection
    yield f"{number}. {kernel.name}: {selection.convolution if selection else kernel.algorithm}"
    yield from _section("fused", [", ".join(map(str, kernel.fused)) or "nothing"])
    if selection:
        yield from _section("considered", [*_options(selection)])
        yield from _section("chosen", [f"{selection.choice} ({selection.reason})"])
    if kernel.plans:
        yield from _section("plan", kernel.plans)
    if function.first_kernel != number:
        yield from _section("schedule", [f"the same code as {function.first_kernel}."])
    else:
        yield from _section("schedule", ",\n".join(function.steps).splitlines() or ["none"])


def _options(selection: Selection) -> Iterator[str]:
    width = max(len(option.plan or option.algorithm) for option in selection.options)
    for option in selection.options:
        if option.unfit:
            yield f"{option.algorithm:<{width}}  does not fit: {option.unfit}"
        else:
            among = f", the best of {option.plans} plans" if option.plans > 1 else ""
            yield f"{option.plan:<{width}}  {option.cycles:>13,.0f} cycles{among}"


def _section(label: str, lines: Sequence[str]) -> Iterator[str]:
    for position, line in enumerate(lines):
        yield f"  {'' if position else label:<12}{line}"
