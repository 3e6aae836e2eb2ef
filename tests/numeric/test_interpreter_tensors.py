"""The ops of the conv dialect against NumPy."""

import numpy as np
import pytest
from reference import convolve, relative_error

from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.runtime.interpreter import evaluate, slabs

ELEMENTS = {"float32": "f32", "int8": "i8", "int32": "i32"}
QUARTERS = np.arange(24).reshape(4, 6) // 4


@pytest.fixture(autouse=True, params=[7, slabs.SLAB_ELEMENTS], ids=["small slabs", "one slab"])
def slab_size(request, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", request.param)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def tensor_type(array):
    return f"tensor<{''.join(f'{n}x' for n in array.shape)}{ELEMENTS[array.dtype.name]}>"


def evaluated(text, *operands, wide=False):
    """`text` is one op on %a, %b and %c, whose types are written $a, $b and $c."""
    types = dict(zip("abc", map(tensor_type, operands)))
    for name, type_ in types.items():
        text = text.replace(f"${name}", type_)
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    module = parse_module(f"func.func @main({parameters}) {{ %r = {text}\nreturn }}")
    return evaluate(entry_function(module).body.block.first_op, operands, wide)


def test_window_pads_with_its_fill():
    a = floats(5, 3)
    result = evaluated(
        "conv.window %a[2 * i - 1, j] over (j = 4, i = 4) fill (9.0 : f32) : $a -> tensor<4x4xf32>",
        a,
    )
    np.testing.assert_array_equal(result, np.pad(a, [(1, 1), (0, 1)], constant_values=9)[::2].T)


@pytest.mark.parametrize(
    "subscripts, expected",
    [
        ("3 - i, 5 - j", lambda a: a[::-1, ::-1]),
        ("j mod 4, (i * 6 + j) floordiv 4", lambda a: a[np.arange(6) % 4, QUARTERS]),
        ("2, j", lambda a: np.tile(a[2], (4, 1))),
    ],
)
def test_window_rearranges(subscripts, expected):
    a = floats(4, 6)
    result = evaluated(f"conv.window %a[{subscripts}] over (i = 4, j = 6) : $a -> $a", a)
    np.testing.assert_array_equal(result, expected(a))


@pytest.mark.parametrize("wide, tolerance", [(False, 1e-6), (True, 1e-15)])
def test_transform(wide, tolerance):
    a, matrix = floats(4, 2, 5), [[1.0, 0.1], [0.0, -1.0], [0.3, 2.0]]
    result = evaluated(
        f"""conv.transform %a[n, p, c] over (n = 4, p = 3, c = 5) along p
            by (dense<{matrix}> : tensor<3x2xf64>) : $a -> tensor<4x3x5xf32>""",
        a,
        wide=wide,
    )
    assert result.dtype == (np.float64 if wide else np.float32)
    assert relative_error(result, np.einsum("pq,nqc->npc", matrix, a)) < tolerance


def test_contract_sums_over_loops_that_an_operand_ignores():
    a, b = floats(2, 4, 3), floats(3, 5, 2)
    result = evaluated(
        """conv.contract %a[g, i, k], %b[k, j, g] over (j = 5, g = 2, i = 4, k = 3, twice = 2)
            : $a, $b -> tensor<5x2x4xf32>""",
        a,
        b,
    )
    assert relative_error(result, 2 * np.einsum("gik,kjg->jgi", a, b)) < 1e-6


def test_integer_contraction_wraps():
    a = np.random.default_rng(0).integers(-(1 << 31), 1 << 31, (4, 4), np.int32)
    text = "conv.contract %a[i, k], %b[k, j] over (i = 4, j = 4, k = 4) : $a, $b -> $a"
    np.testing.assert_array_equal(evaluated(text, a, a), a @ a)


def test_indirect_contract():
    a, b = floats(2, 3, 4), floats(2, 4, 5)
    table = np.array([[0, 5], [-1, 2], [6, 3]], np.int32)
    result = evaluated(
        """conv.contract %a[c], %b[t, c, f], %c[p, t] over (p = 3, f = 5, t = 2, c = 4)
            fill (2.0 : f32) : $a, $b, $c -> tensor<3x5xf32>""",
        a,
        b,
        table,
    )
    rows = np.vstack([a.reshape(6, 4), np.full(4, 2)])
    assert relative_error(result, np.einsum("ptc,tcf->pf", rows[table], b)) < 1e-6


@pytest.mark.parametrize(
    "kind, expected", [("add", np.sum), ("mul", np.prod), ("max", np.max), ("min", np.min)]
)
def test_reduce(kind, expected):
    a = floats(12)
    a[4] = np.nan
    text = f"conv.reduce %a[3 * i + k] over (i = 4, k = 3) kind {kind} : $a -> tensor<4xf32>"
    np.testing.assert_allclose(evaluated(text, a), expected(a.reshape(4, 3), axis=1), rtol=1e-6)


def test_elementwise_skips_and_scatters():
    a = floats(10)
    result = evaluated(
        """conv.elementwise %a[4 * i + j] over (i = 3, j = 4) into [4 * i + j + 1]
            where [9 - 4 * i - j] : $a -> tensor<12xf32> {
          ^bb0(%x: f32):
            %y = arith.negf %x : f32
            conv.yield %y : f32 }""",
        a,
    )
    np.testing.assert_array_equal(result, np.pad(-a, 1))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution_settings(rank):
    a, b, c = floats(2, 4, *[8, 7, 6][:rank]), floats(6, 2, *[3, 2, 2][:rank]), floats(6)
    strides, dilations, pads = [2, 1, 3][:rank], [1, 2, 1][:rank], [1, 0, 2, 1, 0, 1][: 2 * rank]
    result = evaluated(
        f"""conv.convolution %a, %b strides {strides} dilations {dilations} pads {pads} groups 2
            pad_value(0.5 : f32) bias(%c : $c) activation(relu) : $a, $b""",
        a,
        b,
        c,
    )
    sums = convolve(a, b, strides, dilations, pads, groups=2, pad_value=0.5)
    assert relative_error(result, np.maximum(sums + c.reshape(-1, *[1] * rank), 0)) < 1e-6


def blocked(array, halo, filler):
    """From nchw to nchw4c."""
    widths = [(0, 0), (0, -array.shape[1] % 4), (halo, halo), (halo, halo)]
    padded = np.pad(array, widths, constant_values=filler)
    return padded.reshape(len(array), -1, 4, *padded.shape[2:]).transpose(0, 1, 3, 4, 2)


def test_integer_convolution_in_blocked_layouts_with_halos():
    a, b = ((40 * floats(*shape)).astype(np.int8) for shape in [(1, 6, 5, 4), (5, 6, 3, 3)])
    result = evaluated(
        """conv.convolution %a, %b layout(nchw4c, hwcf) pads [1, 1, 1, 1] input_halo [1, 1]
            output_halo [2, 2] : $a, $b""",
        blocked(a, halo=1, filler=99),
        b.transpose(2, 3, 1, 0),
    )
    expected = convolve(a, b, [1, 1], [1, 1], [1] * 4).astype(np.int32)
    np.testing.assert_array_equal(result, blocked(expected, halo=2, filler=0), strict=True)
