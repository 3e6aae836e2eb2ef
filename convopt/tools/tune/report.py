"""What `convopt tune` shows: a progress bar, and then what it found."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from convopt.lowering.planning.records import records_path
from convopt.progress import without_bars
from convopt.tools.shell import printable
from convopt.tools.tune.contest import Verdict
from convopt.tools.tune.search import Outcome


class _BudgetColumn(ProgressColumn):
    """Fills as time passes, also in the middle of a long compile."""

    def render(self, task: Task) -> ProgressBar:
        return ProgressBar(task.total, task.elapsed or 0, width=30)


@contextmanager
def budget_bar(seconds: float) -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is being done. Off a terminal, nothing is shown."""
    terminal = Console(stderr=True)
    columns = _BudgetColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns,
        console=terminal,
        refresh_per_second=1,  # Drawing it disturbs the timing.
        transient=True,
        redirect_stdout=False,
        disable=not terminal.is_terminal,
    )
    with bar, without_bars():
        task = bar.add_task("", total=seconds)
        yield lambda doing: bar.update(task, description=printable(doing), refresh=True)


def print_outcome(outcome: Outcome) -> None:
    table = Table("layer", box=None, pad_edge=False)
    for heading in ("copies", "tried", "default ms", "tuned ms"):
        table.add_column(heading, justify="right")
    table.add_column("choice")
    for contest in sorted(outcome.contests, key=lambda contest: -contest.default_seconds):
        default = contest.candidates.default
        table.add_row(
            Text(printable(contest.names[0])),
            str(len(contest.names)),
            str(contest.verdicts.total()),
            f"{contest.default_seconds * 1e3:.3f}",
            f"{contest.default_seconds * contest.share * 1e3:.3f}",
            Text(
                f"{contest.best}, not {default}" if contest.is_changed else f"{default} (default)"
            ),
        )
    Console(width=200).print(table)
    for line in _summary(outcome):
        print(printable(line))


def _summary(outcome: Outcome) -> Iterator[str]:
    verdicts = sum((contest.verdicts for contest in outcome.contests), Counter[Verdict]())
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
    yield f"candidates: {counts or 'none; more --seconds may help'}"
    yield from (f"withdrawn: {withdrawal}" for withdrawal in outcome.withdrawals)
    default = f"default {outcome.default_seconds * 1e3:.3f} ms"
    if not any(contest.is_changed for contest in outcome.contests):
        yield f"{default}; nothing faster was found"
        return
    saved = sum(contest.default_seconds * (1 - contest.share) for contest in outcome.contests)
    tuned = outcome.tuned_seconds or outcome.default_seconds - saved
    basis = "on the whole network" if outcome.tuned_seconds else "added up from the layers"
    gain = outcome.default_seconds / max(tuned, 1e-9)
    yield f"{default}, tuned {tuned * 1e3:.3f} ms: {gain:.2f}x, {basis}"
    yield f"records (threads: {outcome.machine.threads}): {records_path()}"
