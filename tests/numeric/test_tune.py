"""`convopt tune` and its records. The timer is made up, so no result depends on the machine."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx_models import assert_close, normal, run_onnxruntime
from small_networks import Network

import convopt
from convopt import target
from convopt.dialects.conv import ConvolutionOp
from convopt.frontend.onnx import import_onnx
from convopt.lowering import select
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.planning import selection
from convopt.lowering.planning.choices import choices, layer_key
from convopt.lowering.planning.records import Machine, read_records, records_path
from convopt.model.build import Builder, choose_passes
from convopt.pipeline import parse_pipeline, run_passes
from convopt.target import find_target
from convopt.tools.cli import main
from convopt.tools.tune import race
from convopt.tools.tune.candidates import Candidate, Candidates
from convopt.tools.tune.contest import Contest, Verdict
from convopt.tools.tune.search import Search
from convopt.tools.tune.store import save_record

SHAPE = (1, 4, 4, 4)


def model(filters=4):
    net = Network(*SHAPE)
    return net.model(net.conv("x", filters))


def layer_of(source):
    ops = import_onnx(source).walk()
    return Layer.of(next(op for op in ops if isinstance(op, ConvolutionOp)), find_target("host"))


def rival_of(source):
    """A choice that the cost model does not make."""
    default, *others = choices(layer_of(source), ALGORITHMS)[0]
    return next(c for c in others if c.algorithm in {"direct", "im2col"} - {default.algorithm})


def record(source, knobs, threads=1):
    save_record(Machine.here(threads), layer_key(layer_of(source)), knobs)


def algorithm_of(source, threads=1, **options):
    return convopt.compile(source, threads=threads, **options).layers[0].algorithm


def favouring(algorithm, in_network=1e-3):
    """A timer for which `algorithm` is twice as fast, at least in a trial."""

    def timer(runner, arrays):
        kernels = runner.interface.layers
        fast = 1e-3 if "timed" in kernels[-1].name else in_network
        return np.array([fast if k.algorithm == algorithm else 2e-3 for k in kernels])

    return timer


def search_for(source, timer, clock=lambda: 0):
    builder = Builder(choose_passes("auto", None, threads=1), threads=1)
    return Search(import_onnx(source), builder, [normal(*SHAPE)], timer, clock)


@pytest.fixture
def rival(monkeypatch):
    """The only candidate that there is for `model()`."""
    choice = rival_of(model())
    monkeypatch.setattr(Candidates, "_around", lambda *_: [Candidate(choice, "rival", 1)])
    return choice


def test_a_winner_is_recorded_confirmed_and_used(rival):
    (search := search_for(model(), favouring(rival.algorithm))).run(10)
    assert (search.outcome.default_seconds, search.outcome.tuned_seconds) == (2e-3, 1e-3)
    assert [found["choice"] for found in read_records()] == [rival.knobs]
    assert algorithm_of(model()) == rival.algorithm


def test_a_wrong_candidate_is_rejected_however_fast(rival, monkeypatch):
    rewrite = type(rival.variant).rewrite

    def with_wrong_padding(variant, stages, plan):
        layer = replace(stages.layer, settings=replace(stages.layer.settings, pad_value=1e-3))
        return rewrite(variant, stages.of(layer), plan)

    monkeypatch.setattr(type(rival.variant), "rewrite", with_wrong_padding)
    (search := search_for(model(), favouring(rival.algorithm))).run(10)
    assert search.outcome.contests[0].verdicts == {Verdict.INACCURATE: 1}
    assert read_records() == []


def test_a_winner_that_loses_in_the_network_is_withdrawn(rival):
    (search := search_for(model(), favouring(rival.algorithm, in_network=3e-3))).run(10)
    assert search.outcome.withdrawals == [f"{rival} for conv0: the network is slower"]
    assert read_records()[0]["choice"] == search.outcome.contests[0].candidates.default.knobs


def test_ctrl_c_keeps_and_prints_what_was_found(rival, monkeypatch, tmp_path, capsys):
    timer = favouring(rival.algorithm)

    def interrupting(executable, arrays):
        if read_records():
            raise KeyboardInterrupt
        return timer(executable, arrays)

    monkeypatch.setattr(Search.__init__, "__defaults__", (interrupting, lambda: 0))
    onnx.save(model(), path := tmp_path / "model.onnx")
    assert main(["tune", str(path), "--threads", "1"]) == 130
    assert "default 2.000 ms, tuned 1.000 ms: 2.00x, added up" in capsys.readouterr().out
    assert read_records()[0]["choice"] == rival.knobs


def test_the_budget_goes_to_slow_layers_and_to_equal_ones_once(monkeypatch):
    net, tried = Network(*SHAPE), []
    source = net.model(net.conv("x", 4, kernel=1), net.conv("x", 4, kernel=1), net.conv("x", 5, 1))

    def challenge(contest, candidate, take_turn):
        tried.append((contest.names, candidate))
        contest.candidates.cross_off(candidate, contest.best)
        contest.verdicts[Verdict.NO_FASTER] += 1

    def timer(runner, arrays):
        return np.array([30.0 if k.name == "conv2" else 1.0 for k in runner.interface.layers])

    monkeypatch.setattr(Contest, "challenge", challenge)
    (search := search_for(source, timer, clock=lambda: len(tried))).run(2)
    assert [contest.names for contest in search.outcome.contests] == [["conv0", "conv1"], ["conv2"]]
    assert [names for names, _ in tried] == [["conv2"], ["conv2"]]
    assert tried[0][1].handicap <= tried[1][1].handicap


def test_a_gain_must_exceed_the_noise():
    def wins(gain, noise):
        times = np.random.default_rng(0).lognormal(0, noise, (200, 2, race.TURNS))
        return np.mean([race.beats(first * (1 - gain), second) for first, second in times])

    assert wins(gain=0, noise=0.1) < 0.03
    assert wins(gain=0.01, noise=0) == 0
    assert wins(gain=0.1, noise=0.02) == 1


def test_records_miss_the_code_cache_and_hold_for_their_threads_only(cache_folder):
    default, rival = algorithm_of(model()), rival_of(model())
    record(model(), rival.knobs)
    assert algorithm_of(model()) == rival.algorithm != default
    assert sum(b"_Built" in path.read_bytes() for path in cache_folder.glob("code/*")) == 2
    assert algorithm_of(model(), threads=2) == default


def test_a_pipeline_follows_records_only_when_asked():
    record(model(), (rival := rival_of(model())).knobs)
    options = {"backend": "numpy", "threads": 1}
    lowering = "conv-select-algorithm{},convert-conv-to-affine"
    assert algorithm_of(model(), pipeline=lowering, **options) != rival.algorithm
    asked = lowering.replace("{}", "{tuned threads=1}")
    assert algorithm_of(model(), pipeline=asked, **options) == rival.algorithm


def test_the_panel_and_the_block_reach_the_schedule():
    lanes = find_target("host").lanes(4)
    net = Network(1, 4, 8, 2)
    source, schedules = net.model(net.conv("x", 2 * lanes, kernel=1)), set()
    for vectors, percent in ((1, 25), (2, 25), (2, 400)):
        record(source, {"algorithm": "direct", "panel": vectors * lanes, "block_percent": percent})
        compiled, image = convopt.compile(source, threads=1), normal(*net.shape)
        assert_close([compiled(image)], run_onnxruntime(source, image))
        schedules.add(compiled.layers[0].schedule)
    assert len(schedules) == 3


def test_without_records_no_layer_is_looked_up(monkeypatch, cache_folder):
    monkeypatch.delattr(selection, "layer_key")
    run_passes(import_onnx(model()), parse_pipeline("conv-select-algorithm{tuned}"))
    assert list(cache_folder.iterdir()) == []


@pytest.mark.parametrize(
    "change",
    [
        {"algorithm": "fft"},
        {"panel": 1000},
        {"panel": "4"},
        {"block_percent": 0},
        {"gone": 1},
        {"rows": 99},
    ],
    ids=str,
)
def test_a_record_with_no_such_plan_is_skipped_and_kept(change, remarks):
    record(model(), (rival := rival_of(model())).knobs | change)
    before = records_path().read_bytes()
    (decision,) = select.ConvSelectAlgorithm(tuned=True, threads=1).decide(import_onnx(model()))
    assert not decision.recorded and decision.choice != rival
    assert len(remarks) == 1 and "skipping the tuning record" in remarks[0]
    assert records_path().read_bytes() == before


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b'{"version": 1, "rec', "is damaged"),
        (b"\xff\xfe\xfd", "is damaged"),
        (b'{"version": 1, "records": [{"cpu": 3}]}', "record 1 has no valid 'cpu'"),
        (b'{"version": 2}', "has version 2"),
    ],
)
def test_an_unusable_file_is_reported_and_left_alone(content, problem, remarks, tmp_path, capsys):
    records_path().parent.mkdir()
    records_path().write_bytes(content)
    Builder(choose_passes("auto", None)[:-2], "numpy").build(import_onnx(model()))
    assert len(remarks) == 1 and problem in remarks[0]
    onnx.save(model(), path := tmp_path / "model.onnx")
    assert main(["tune", str(path)]) == 1 and problem in capsys.readouterr().err
    assert records_path().read_bytes() == content


def test_tuners_at_once_lose_no_record():
    foreign = {"cpu": "other", "threads": 1, "layer": "0", "choice": {}, "note": "mine"}
    records_path().parent.mkdir()
    records_path().write_text(json.dumps({"version": 1, "records": [foreign]}))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: save_record(Machine.here(1), str(n % 20), {}), range(40)))
    assert len(read_records()) == 21 and foreign in read_records()


@pytest.mark.parametrize(
    ("option", "message"),
    [("--seconds=0", "more than 0"), ("--algorithm=direct", "nothing to tune")],
)
def test_refusals(option, message, tmp_path, capsys):
    onnx.save(model(), path := tmp_path / "model.onnx")
    assert main(["tune", str(path), option]) == 1 and message in capsys.readouterr().err


def test_the_default_and_the_trials_are_planned_for_the_threads_that_run_them(rival, monkeypatch):
    planned, rewrite = [], select._rewrite

    def noting_threads(layer, choice):
        planned.append((selection.given_name(layer.op), layer.target.threads))
        return rewrite(layer, choice)

    monkeypatch.setattr(select, "_rewrite", noting_threads)
    builder = Builder(choose_passes("auto", None, threads=2), threads=2)
    Search(import_onnx(model()), builder, [normal(*SHAPE)], favouring(""), lambda: 0).run(10)
    assert set(planned) == {("conv0", 2), ("warming", 2), ("timed", 2)}


def test_a_chain_is_tuned_as_one_kernel(monkeypatch):
    host = replace(find_target("host"), l2_bytes=1 << 17)
    monkeypatch.setattr(target, "_host", lambda: host)
    net = Network(1, 3, 48, 14)
    source = net.model(net.conv(net.conv(net.conv("x", 64, kernel=1), 64, group=64), 2, kernel=1))
    around = Candidates._around

    def lower_bands(candidates, best):
        lower = (c for c in around(candidates, best) if c.choice.tuning.block_percent == 50)
        return [c for c in lower if c.choice.members and c.kind == "block_percent"]

    def timer(runner, arrays):
        """Any other kernel than the default is twice as fast."""
        return np.array([1e-3 * (1 + (bands(k) == bands(before))) for k in runner.interface.layers])

    def bands(kernel):
        return re.findall(r"factor=(\d+)", kernel.schedule)

    monkeypatch.setattr(Candidates, "_around", lower_bands)
    builder, image = Builder(choose_passes("auto", None, threads=1), threads=1), normal(*net.shape)
    before = convopt.compile(source, threads=1).layers[0]
    (search := Search(import_onnx(source), builder, [image], timer, lambda: 0)).run(10)
    assert search.outcome.contests[0].verdicts == {Verdict.FASTER: 1}
    assert [found["choice"]["block_percent"] for found in read_records()] == [50]
    tuned = convopt.compile(source, threads=1)
    assert tuned.layers[0].name == before.name == "conv0+conv1+conv2"
    assert tuned.layers[0].schedule != before.schedule
    assert_close([tuned(image)], run_onnxruntime(source, image))
