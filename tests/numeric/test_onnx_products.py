"""MatMul, Gemm and Einsum with constant and run-time operands of any rank, against NumPy."""

import numpy as np
import pytest
from onnx_models import AS_IMPORTED, assert_close, model_of, normal
from small_networks import Shaped, assert_right

import convopt


def product_of(node, arrays, constant=None):
    """The model, and its inputs. The operand at the place `constant` is an initializer."""
    inputs = {f"x{place}": array for place, array in enumerate(arrays)}
    body = f"y = {node} ({', '.join(inputs)})"
    constants = {name: inputs.pop(name) for name in [f"x{constant}"] if name in inputs}
    ports = ", ".join(f"float{list(a.shape) or ''} {name}" for name, a in inputs.items())
    return model_of(f"({ports}) => (float[] y)", body, **constants), inputs


def einsum(equation):
    return f'Einsum <equation = "{equation}">'


def random_equation(random):
    """With diagonals, stretched axes, dots and implicit results."""
    sizes, terms, shapes = dict(zip("abcdE", random.integers(1, 5, 5).tolist())), [], []
    for _ in range(random.choice([1, 2, 2, 2, 3])):
        letters = "".join(
            random.choice([*sizes], random.integers(4), replace=random.random() < 0.2)
        )
        dots = (2, 3)[random.integers(3) :] if random.random() < 0.3 else None
        stretched = random.choice([*sizes, *"....."])
        terms.append("..." * (dots is not None) + letters)
        shapes.append((*(dots or ()), *(1 if k == stretched else sizes[k] for k in letters)))
    used = random.permutation(sorted({*"".join(terms)} - {"."}))
    result = "".join(used[: random.integers(len(used) + 1)]) + "..."
    return ",".join(terms) + f"->{result}" * (random.random() < 0.8), shapes


def test_random_equations():
    random = np.random.default_rng(0)
    for _ in range(150):
        equation, shapes = random_equation(random)
        arrays = [normal(*shape, seed=place) for place, shape in enumerate(shapes)]
        constant = random.integers(3) if len(arrays) > 1 else None
        model, inputs = product_of(einsum(equation), arrays, constant)
        result = convopt.compile(model, **AS_IMPORTED, cache=False)(**inputs)
        expected = np.einsum(equation, *arrays)
        np.testing.assert_allclose(result, expected, 1e-4, 1e-5, err_msg=equation, strict=True)


@pytest.mark.parametrize(
    ("node", "shapes", "constant", "reference"),
    [
        ("MatMul", [(2, 3, 7, 24), (1, 1, 1, 24, 20)], 1, np.matmul),
        ("MatMul", [(2, 3, 7, 24), (3, 24, 20)], 1, np.matmul),
        ("MatMul", [(20, 24), (2, 24, 7)], 0, np.matmul),
        ("Gemm <transB = 1>", [(20, 24), (7, 24)], 0, lambda w, x: w @ x.T),
        (einsum("bhwc,hkc->bhwk"), [(2, 3, 7, 24), (3, 20, 24)], 1, lambda x, w: x @ w.mT),
    ],
)
def test_constant_weights_take_the_algorithms_of_a_convolution(node, shapes, constant, reference):
    model, inputs = product_of(node, arrays := [normal(*shape) for shape in shapes], constant)
    compiled = convopt.compile(model, algorithm="paired", threads=1)
    assert [layer.algorithm for layer in compiled.layers if layer.flops] == ["paired"]
    assert_close([compiled(**inputs)], [reference(*arrays)], 1e-5)


def test_columns_become_rows_in_square_tiles():
    model, inputs = product_of("MatMul", arrays := [normal(20, 40), normal(40, 37)], 0)
    compiled = convopt.compile(model, algorithm="paired", threads=1)
    assert any("loop-transpose{loops=unpacked" in layer.schedule for layer in compiled.layers)
    assert_close([compiled(**inputs)], [np.matmul(*arrays)], 1e-5)


def test_interleaved_matrices_get_vectors_along_their_own_columns():
    net = Shaped(19 * 5, 24)
    rows = net.transpose(net.reshape("x", 19, 5, 24), 1, 0, 2)
    columns = net.transpose(net.map("Relu", rows), 0, 2, 1)
    model = net.model(net.add("MatMul", (5, 19, 19), rows, columns))
    assert "loop-transpose" in convopt.compile(model).layers[-1].schedule
    assert_right(model)


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("ij", "has 1 operands, but it has 2"),
        ("ijk,jk", "does not fit a tensor of 2 axes"),
        ("i1,jk", "not made of letters"),
        ("ij,ik", "2 is not 3"),
        ("ij,jk->iz", "no operand has"),
        ("ij,jk->ii", "repeats a letter"),
    ],
)
def test_a_bad_equation_is_refused(equation, cause):
    model, _ = product_of(einsum(equation), [normal(2, 3), normal(3, 4)])
    with pytest.raises(convopt.Error, match=cause):
        convopt.compile(model)
