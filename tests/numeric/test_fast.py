"""`precision="fast"`: products of 16-bit integers, against the float64 reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from layers import TOLERANCE, Case, Pointwise, cases

import convopt
from convopt.lowering.accuracy.rounding import FAST_TOLERANCE
from convopt.lowering.algorithms import ALGORITHMS, int16
from convopt.tools.cli import main

RANDOM = np.random.default_rng(0)
POINTWISE = (int16.Int16Im2col, int16.PairedInt16Im2col)
WIDE = Case(64, 64, (12, 12), (3, 3), (1, 1, 1, 1))


@pytest.fixture
def only(monkeypatch):
    return lambda kind: monkeypatch.setitem(ALGORITHMS, "int16", (kind,))


def compiled(case, **options):
    inputs, expected = case.arrays()
    constants = {name: inputs.pop(name) for name in ("filter", "bias")}
    return convopt.compile(case.text(), constants=constants, **options), inputs["image"], expected


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_random_geometry(backend, remarks):
    @settings(max_examples=6 if backend == "native" else 3)
    @given(cases())
    def agrees(case):
        assume(case.channels > case.groups)
        case = replace(case, channels=2 * case.channels, constant=True, weights="noise")
        assert case.error("int16", backend) <= FAST_TOLERANCE

    agrees()
    assert remarks == []


@pytest.mark.parametrize("kind", ALGORITHMS["int16"])
def test_each_variant(kind, only, remarks):
    only(kind)
    case = Case(76, 38, (9, 7), (3, 3), (1, 1, 1, 0), groups=2, batch=2, data="sample scales")
    assert TOLERANCE / 10 < case.error("int16") <= FAST_TOLERANCE
    assert remarks == []


@pytest.mark.parametrize("kind", POINTWISE)
@pytest.mark.parametrize("depth", (4, 250, 9000))
def test_sums_at_their_bound_do_not_overflow(kind, depth, only):
    """A row that points the way of a filter gives the largest sum that the scales allow."""
    only(kind)
    signs = RANDOM.choice([-1.0, 1.0], (depth, 8))
    weights = np.hstack([signs, signs * RANDOM.uniform(0.9, 1.1, signs.shape)])
    aligned = np.vstack([weights.T, -weights.T])
    layer = Pointwise(len(aligned), weights, algorithm="int16")
    for size in (1, 1e-19, 1e-30, 3e17, 1e30):  # The squares of some vanish or overflow.
        assert layer.errors(aligned * size)[0] <= FAST_TOLERANCE
    for peaks in (1, 2, 3):
        assert layer.errors(aligned * (np.arange(depth) < peaks))[0] <= FAST_TOLERANCE


def test_rows_and_channels_are_independent():
    scales = 10 ** RANDOM.uniform(-6, 6, 48)
    weights = RANDOM.standard_normal((48, 20)) / scales[:, None] * np.logspace(-5, 5, 20)
    rows = RANDOM.standard_normal((9, 48)) * scales * np.logspace(-9, 9, 9)[:, None]
    layer = Pointwise(9, weights, algorithm="int16")
    assert max(layer.errors(rows)) <= FAST_TOLERANCE
    clean = layer(rows)
    rows[0], rows[1, 2], rows[2, 9] = 0, np.nan, np.inf
    found = layer(rows)
    assert not found[0].any() and not np.isfinite(found[1:3]).any()
    assert np.array_equal(found[3:], clean[3:])


@pytest.mark.parametrize("extreme", (np.nan, -9999.0))
def test_damage_is_local(extreme):
    model, image, expected = compiled(replace(WIDE, extreme=extreme), precision="fast")
    is_judged = ~np.isnan(expected)
    assert abs(model(image) - expected)[is_judged].max() <= TOLERANCE * np.nanmax(abs(expected))


@pytest.mark.parametrize(
    ("case", "options", "is_16_bit"),
    [
        (WIDE, {"precision": "fast", "target": "x86-64"}, True),
        (WIDE, {"target": "x86-64"}, False),
        (replace(WIDE, groups=64), {"precision": "fast"}, False),
        (replace(WIDE, channels=2), {"precision": "fast"}, False),
        (replace(WIDE, weights="one sign"), {"precision": "fast"}, False),
    ],
)
def test_which_layers_take_16_bits(case, options, is_16_bit):
    model, image, expected = compiled(case, **options)
    assert (model.layers[0].algorithm == "int16") == is_16_bit
    tolerance = FAST_TOLERANCE if is_16_bit else TOLERANCE
    assert abs(model(image) - expected).max() <= tolerance * abs(expected).max()


@pytest.fixture
def command(tmp_path, capsys):
    (path := tmp_path / "layer.mlir").write_text(WIDE.text())
    np.save(weights := tmp_path / "filter.npy", WIDE.arrays()[0]["filter"])

    def run(name, *options):
        assert not main([name, str(path), f"--constant=filter={weights}", *map(str, options)])
        return capsys.readouterr().out

    return run


def test_a_target_that_gains_nothing_gets_the_f32_code(command, tmp_path):
    for precision in ("full", "fast"):
        command("export", "--target=aarch64", "--precision", precision, "-o", tmp_path / precision)
    full, fast = (next((tmp_path / name).glob("*.o")).read_bytes() for name in ("full", "fast"))
    assert full == fast


def test_an_export_has_the_bits_of_the_compiled_model(command, tmp_path):
    inputs, _ = WIDE.arrays()
    weights = inputs.pop("filter")
    command("export", "--threads=1", "--precision=fast", "-o", tmp_path / "out")
    model = convopt.compile(WIDE.text(), constants={"filter": weights}, precision="fast", threads=1)
    assert np.array_equal(convopt.load(tmp_path / "out")(**inputs), model(**inputs))


def test_check_prints_what_the_precision_costs(command):
    *_, last = command("check", "--precision=fast", "--target=x86-64").splitlines()
    assert last.startswith("precision fast costs this input ")
    assert 1e-5 < float(last.split()[5]) < FAST_TOLERANCE


def test_refusals():
    with pytest.raises(convopt.Error, match="must be full or fast, not 'bf16'"):
        compiled(WIDE, precision="bf16")
    with pytest.raises(convopt.Error, match="give a precision or a pipeline"):
        compiled(WIDE, precision="fast", pipeline="")
    with pytest.raises(convopt.Error, match="an even number of channels"):
        compiled(replace(WIDE, channels=5), algorithm="int16")
