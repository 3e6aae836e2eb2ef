"""An explanation for the terminal: a page of summary, and then each kernel."""

from collections import Counter
from collections.abc import Iterator, Sequence

from convopt.tools.explain.explanation import Explanation, FunctionFacts, KernelFacts, Selection
from convopt.tools.shell import printable
from convopt.tools.tables import by_kind, print_inputs, print_table

_LARGEST = 5


def print_explanation(explanation: Explanation, with_schedules: bool) -> None:
    _print_summary(explanation)
    for number, kernel in enumerate(explanation.kernels, 1):
        lines = [*_kernel(number, kernel)]
        if with_schedules:
            lines += _schedule(number, explanation.functions[kernel.function])
        print("", *map(printable, lines), sep="\n")


def _print_summary(explanation: Explanation) -> None:
    kernels = explanation.kernels
    print_inputs({port.name: port.shape for port in explanation.inputs})
    print(
        f"kernels: {len(kernels)}, of which {len(explanation.functions)} differ; "
        f"arena: {explanation.arena_bytes:,} bytes for {len(explanation.arena)} buffers"
    )

    def work(group: Sequence[KernelFacts]) -> tuple[int, int]:
        return sum(k.flops for k in group), sum(k.operand_bytes for k in group)

    def amounts(group: Sequence[KernelFacts]) -> list[str]:
        return [f"{count / 1e6:,.1f}" if count else "" for count in work(group)]

    kinds = sorted(by_kind(kernels).items(), key=lambda item: work(item[1]), reverse=True)
    print_table(
        ["kind", ">kernels", ">MFLOP", ">MB", "algorithms"],
        [[kind, str(len(group)), *amounts(group), _algorithms(group)] for kind, group in kinds],
    )
    for title, measure in (("most operations", 0), ("most bytes", 1)):
        ranked = sorted(enumerate(kernels, 1), key=lambda item: -work([item[1]])[measure])
        rows = [[f"{n}. {k.name}", *amounts([k]), k.contents] for n, k in ranked[:_LARGEST]]
        if len(kernels) > _LARGEST:
            print_table([title, ">MFLOP", ">MB", "contents"], rows)


def _algorithms(kernels: Sequence[KernelFacts]) -> str:
    counts = Counter(kernel.algorithm for kernel in kernels if kernel.selection)
    return ", ".join(f"{count} {algorithm}" for algorithm, count in counts.most_common())


def _kernel(number: int, kernel: KernelFacts) -> Iterator[str]:
    yield f"{number}. {kernel.name}: {kernel.contents or kernel.algorithm}"
    if kernel.fused:
        yield from _section("fused", [", ".join(map(str, kernel.fused))])
    if selection := kernel.selection:
        yield from _section("considered", [*_options(selection)])
        yield from _section("chosen", [f"{selection.choice} ({selection.reason})"])
    yield from _section("plan", kernel.plans)


def _schedule(number: int, function: FunctionFacts) -> Iterator[str]:
    if function.first_kernel != number:
        return _section("schedule", [f"the same code as {function.first_kernel}."])
    return _section("schedule", ",\n".join(function.steps).splitlines() or ["none"])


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
