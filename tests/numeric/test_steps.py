"""Random steps on random programs. `benchmarks/fuzz_steps.py` runs many more seeds."""

import shutil
import subprocess
from collections import Counter
from contextlib import suppress

import pytest
from random_schedules import WEIGHTS, Miscompile, Tally, check_auto_schedule, check_program

from convopt.analysis.dependences import Dependences
from convopt.dialects.printer import print_ir
from convopt.errors import Error
from convopt.passes.step import Step
from convopt.pipeline import OWN_PASSES, find_pass

SEEDS = range(400)


def carried_out(tally):
    return set(tally.requests - Counter(name for name, _ in tally.refusals))


@pytest.fixture(scope="module")
def outcome():
    """A hundred programs, and more until each step has applied."""
    tally, modules = Tally(), []
    for seed in SEEDS:
        if seed < 100 or carried_out(tally) != set(WEIGHTS):
            modules.append(check_program(seed, tally, natively=seed % 12 == 0))
    return tally, modules


def test_every_step_is_carried_out_somewhere_and_keeps_the_result(outcome):
    tally, _ = outcome
    assert set(WEIGHTS) > {name for name in OWN_PASSES if issubclass(find_pass(name), Step)}
    assert carried_out(tally) == set(WEIGHTS)
    assert len(tally.refusals) < tally.requests.total() / 4


def test_auto_schedule_never_fails_and_keeps_the_result():
    seeds = [*range(60), 675, 694]  # The last two are products in place and over a triangle.
    applied = {step for seed in seeds for step in check_auto_schedule(seed, seed % 12 == 0)}
    assert applied >= {"loop-hoist", "loop-reorder", "loop-vectorize", "stage-buffer"}


def test_steps_keep_the_result_with_symbolic_bounds_and_other_dialects():
    tally = Tally()
    for seed in range(1000, 1040):
        check_program(seed, tally, natively=seed % 4 == 0, respelled=True)
    assert len(tally.refusals) < tally.requests.total() / 2


def test_miscompiles_are_found_without_the_dependence_check(monkeypatch):
    monkeypatch.setattr(Dependences, "find_reversed", lambda *args, **options: None)
    with pytest.raises(Miscompile):
        for seed in SEEDS:
            with suppress(Error):  # The interpreter reports races and uninitialised reads itself.
                check_program(seed, Tally())


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="mlir-opt-22 is not installed")
@pytest.mark.parametrize("generic", [False, True], ids=["pretty", "generic"])
def test_upstream_accepts_the_transformed_programs(outcome, generic):
    _, modules = outcome
    texts = [print_ir(module, generic=generic) for module in modules]
    text = "// -----\n".join(text for text in texts if "conv.dot" not in text)
    command = ["mlir-opt-22", "--split-input-file"]
    process = subprocess.run(command, input=text, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[:4000]
