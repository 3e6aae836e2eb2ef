"""The disk cache of compiled code."""

import copy
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from small_networks import assert_right, one_layer

import convopt
from convopt.model import build, cache, lowering
from convopt.target import find_target

SIZE = 75_000  # Three sets of weights fit in a megabyte, and four do not.
T = f"tensor<{SIZE}xf32>"
SCALE = f"""func.func @main(%x: {T}, %w: {T}) -> {T} {{
  %y = conv.elementwise %x[i], %w[i] over (i = {SIZE}) : {T}, {T} -> {T} {{
  ^bb0(%a: f32, %b: f32):
    %product = arith.mulf %a, %b : f32
    conv.yield %product : f32
  }}
  return %y : {T}
}}"""
TWO_LAYERS = """func.func @main(%x: tensor<1x1x4xf32>, %a: tensor<1x1x3xf32>, %b: tensor<1x1x1xf32>)
    -> tensor<1x1x2xf32> {
  %y = conv.convolution %x, %a : tensor<1x1x4xf32>, tensor<1x1x3xf32>
  %z = conv.convolution %y, %b : tensor<1x1x2xf32>, tensor<1x1x1xf32>
  return %z : tensor<1x1x2xf32>
}"""


@pytest.fixture
def compiles(monkeypatch):
    """Compiles and checks a model that has `changed` as one weight; tells if any pass ran."""
    runs, run_passes = [], lowering.run_passes
    monkeypatch.setattr(lowering, "run_passes", lambda *a, **k: runs.append(run_passes(*a, **k)))

    def compiles(changed=0, **options):
        weights = np.arange(SIZE, dtype="f")
        weights[SIZE // 2] = changed
        options = {"pipeline": "convert-conv-to-affine", "constants": {"w": weights}} | options
        runs.clear()
        model = convopt.compile(SCALE, **options)
        np.testing.assert_array_equal(model(np.full(SIZE, 2, "f")), 2 * weights)
        return bool(runs)

    return compiles


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def model_entry(folder):
    return max(files_in(folder), key=lambda path: path.stat().st_size)


def test_a_hit_runs_no_pass(compiles, cache_folder):
    assert [compiles(), compiles(), compiles(threads=2)] == [True, False, False]
    assert {path.suffix for path in files_in(cache_folder)} == {".entry"}


def test_a_hit_has_the_same_layers_and_remarks(remarks):
    first, second = (convopt.compile(TWO_LAYERS, algorithm="winograd") for _ in range(2))
    assert first.runner.interface == second.runner.interface
    assert len(remarks) == 2 and remarks[0] == remarks[1]
    assert remarks[0].startswith("<text>:4:3: remark: winograd cannot compute")


def test_a_pickle_finds_the_entry(cache_folder):
    model = convopt.compile(TWO_LAYERS, pipeline="")
    before = files_in(cache_folder)
    pickle.loads(pickle.dumps(model))
    assert before and files_in(cache_folder) == before


def test_one_changed_weight_misses(compiles):
    assert [compiles(0), compiles(1), compiles(0), compiles(1)] == [True, True, False, False]


def test_another_option_misses(compiles):
    pipelines = [f"auto-schedule{{target={name}}}" for name in ("x86-64", "x86-64-v3", "x86-64")]
    assert [compiles(pipeline=pipeline) for pipeline in pipelines] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("find_target", replace(find_target("host"), l1_bytes=1)),
        ("fingerprint", "another CPU"),
        ("_compiler_version", "another version"),
    ],
)
def test_another_machine_or_compiler_misses(compiles, monkeypatch, name, value):
    compiles()
    monkeypatch.setattr(cache, name, lambda *_: value)
    assert compiles()


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        *map(flip, (0, 8, 40, 1000, -2)),
        lambda data: b"",
        lambda data: data[:50],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:8] + b"[]\n",
    ],
)
def test_a_damaged_entry_is_rebuilt(compiles, cache_folder, damage):
    compiles()
    before, entry = files_in(cache_folder), model_entry(cache_folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles(), compiles()] == [True, False]
    assert files_in(cache_folder) == before


def test_the_least_recently_used_entry_goes(compiles, cache_folder, monkeypatch):
    monkeypatch.setenv("CONVOPT_CACHE_MEGABYTES", "1")
    for changed in (0, 1, 2, 0, 3):
        compiles(changed)
        for path in files_in(cache_folder):  # File times may be too coarse to tell these apart.
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert sum(path.stat().st_size for path in files_in(cache_folder)) <= 1 << 20
    assert [compiles(changed) for changed in (0, 2, 3, 1)] == [False, False, False, True]


def test_an_entry_above_the_limit_is_not_stored(compiles, cache_folder, monkeypatch):
    monkeypatch.setenv("CONVOPT_CACHE_MEGABYTES", "0")
    assert compiles() and not files_in(cache_folder)
    monkeypatch.setenv("CONVOPT_CACHE_MEGABYTES", "1G")
    with pytest.raises(convopt.Error, match="CONVOPT_CACHE_MEGABYTES must be a whole number"):
        compiles()


def test_only_abandoned_partial_files_are_removed(compiles, cache_folder):
    (folder := cache_folder / "code").mkdir()
    for name in ("old.partial", "new.partial", "notes.txt"):
        (folder / name).touch()
    for name in ("old.partial", "notes.txt"):
        os.utime(folder / name, (0, 0))
    compiles()
    others = [path.name for path in files_in(folder) if path.suffix != ".entry"]
    assert others == ["new.partial", "notes.txt"]


def test_a_missing_folder_is_made(compiles, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(tmp_path / "not" / "yet"))
    assert [compiles(), compiles()] == [True, False]


def test_a_folder_that_cannot_be_made(compiles, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(tmp_path / "file"))
    assert [compiles(), compiles()] == [True, True]


def test_a_read_only_folder_is_still_read(compiles, cache_folder, monkeypatch):
    def refuse(*arguments, **named):
        raise PermissionError

    compiles(0)
    before = files_in(cache_folder)
    # Permission bits would not stop root.
    for function in ("convopt.model.cache.NamedTemporaryFile", "os.utime", "os.replace"):
        monkeypatch.setattr(function, refuse)
    assert [compiles(0), compiles(1), compiles(1)] == [False, True, True]
    assert files_in(cache_folder) == before


def test_a_failed_write_leaves_no_file(compiles, cache_folder, monkeypatch):
    def refuse(*arguments):
        raise OSError

    monkeypatch.setattr("os.replace", refuse)
    assert compiles() and not files_in(cache_folder)


def test_without_the_cache_nothing_is_read_or_written(compiles, cache_folder):
    assert compiles(cache=False) and not list(cache_folder.iterdir())
    assert [compiles(), compiles(cache=False)] == [True, True]


def test_what_is_written_is_private_whatever_the_umask(compiles, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(tmp_path / "not" / "yet"))
    usual = os.umask(0)
    try:
        assert [compiles(), compiles()] == [True, False]
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize("bit", (0o020, 0o002))
@pytest.mark.parametrize("is_folder", (False, True))
def test_an_entry_that_others_may_write_is_rebuilt(compiles, cache_folder, bit, is_folder):
    compiles()
    path = cache_folder / "code" if is_folder else model_entry(cache_folder)
    path.chmod(path.stat().st_mode | bit)
    assert [compiles(), compiles()] == [True, False]
    assert not path.stat().st_mode & 0o077


as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
OTHER_USER = 4321


@as_root
def test_another_users_entry_or_folder_is_not_read(compiles, cache_folder):
    compiles()
    os.chown(model_entry(cache_folder), OTHER_USER, -1)
    assert [compiles(), compiles()] == [True, False]
    os.chown(cache_folder / "code", OTHER_USER, -1)
    before = files_in(cache_folder)
    assert [compiles(), compiles(1), compiles(1)] == [True, True, True]
    assert files_in(cache_folder) == before


@as_root
def test_only_our_own_links_are_followed(compiles, cache_folder, tmp_path, monkeypatch):
    compiles()
    (link := tmp_path / "link").symlink_to(cache_folder)
    monkeypatch.setenv("CONVOPT_CACHE_DIR", str(link))
    assert not compiles()
    os.lchown(link, OTHER_USER, -1)
    assert [compiles(), compiles()] == [True, True]


def test_a_cached_file_loads_without_onnx_and_can_be_pickled(tmp_path):
    onnx.save(model := one_layer(1, 3, 8, 8), path := tmp_path / "model.onnx")
    assert_right(model, path)
    script = """if True:
        import pickle, sys, numpy, convopt
        model, x = convopt.compile(sys.argv[1]), numpy.ones((1, 3, 8, 8), "f")
        assert "onnx" not in sys.modules
        assert numpy.array_equal(pickle.loads(pickle.dumps(model))(x), model(x))"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize("is_external", (False, True))
def test_a_file_whose_weights_changed_misses(tmp_path, is_external):
    path, sizes = tmp_path / "model.onnx", {"location": "data", "size_threshold": 0}
    for factor in (1, 2):
        weights = (model := one_layer(1, 3, 8, 8)).graph.initializer[0]
        weights.raw_data = (np.frombuffer(weights.raw_data, "f") * factor).tobytes()
        (tmp_path / "data").unlink(missing_ok=True)
        onnx.save(copy.deepcopy(model), path, save_as_external_data=is_external, **sizes)
        assert_right(model, path)


def test_large_weights_have_an_entry_of_their_own(compiles, cache_folder, monkeypatch):
    monkeypatch.setattr(build, "_WORTH_WRITING_EARLY", 0)
    assert [compiles(), compiles(1), compiles()] == [True, True, False]
    for path in (found := list(cache_folder.glob("code/*.weights.entry"))):
        path.unlink()
    assert len(found) == 2 and [compiles(), compiles()] == [True, False]
