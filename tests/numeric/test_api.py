"""`convopt.compile` as a caller sees it."""

import numpy as np
import pytest
from layers import Case
from reference import relative_error

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir

CASE = Case(3, 5, (6, 7), (3, 3))
INPUTS, EXPECTED = CASE.arrays()
ADD = """func.func @add(%from: memref<9xf32>, %to: memref<9xf32>, %scale: f32) {
  affine.for %i = 0 to 9 {
    %a = affine.load %from[8 - %i] : memref<9xf32>
    %b = arith.mulf %a, %scale : f32
    affine.store %b, %to[%i] : memref<9xf32>
  }
  return
}"""

backends = pytest.mark.parametrize("backend", ("native", "numpy"))


@pytest.fixture(scope="module", params=("native", "numpy"))
def model(request):
    return convopt.compile(CASE.text(), backend=request.param, cache=False)


def test_arrays_go_by_position_or_name_and_stay_as_they_were(model):
    copies = {name: array.copy() for name, array in INPUTS.items()}
    first = model(*copies.values())
    second = model(copies["image"], bias=copies["bias"], filter=copies["filter"])
    assert relative_error(first, EXPECTED) < 1e-5
    assert first.tobytes() == second.tobytes() and not np.shares_memory(first, second)
    assert all(np.array_equal(copies[name], INPUTS[name]) for name in INPUTS)


def test_unusual_arrays(model):
    image = INPUTS["image"]
    unaligned = np.frombuffer(b"\0" + image.tobytes(), "f", offset=1).reshape(image.shape)
    for given in (np.asfortranarray(image), image.astype(">f4"), unaligned):
        assert relative_error(model(**INPUTS | {"image": given}), EXPECTED) < 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bias": np.zeros(4, "f")}, r"'bias' must have the shape \(5,\), not \(4,\)"),
        ({"bias": np.zeros(5)}, "'bias' must hold float32, not float64"),
        ({"bias": [[1], [1, 2]]}, "'bias' must be an array"),
        ({"bias": None}, "'bias' must have the shape"),
        ({"bais": 0}, "'bais' is no input; the inputs are image, filter, bias"),
    ],
)
def test_wrong_arrays(model, change, message):
    with pytest.raises(convopt.Error, match=message):
        model(**INPUTS | change)


def test_wrong_number_of_arrays(model):
    with pytest.raises(convopt.Error, match="'filter' is missing"):
        model(INPUTS["image"])
    with pytest.raises(convopt.Error, match="4 arrays are too many"):
        model(*INPUTS.values(), 0)
    with pytest.raises(convopt.Error, match="'image' is given twice"):
        model(INPUTS["image"], **INPUTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "gpu"}, "unknown back end 'gpu'"),
        ({"algorithm": "fft"}, "unknown algorithm 'fft'"),
        ({"algorithm": "direct", "pipeline": ""}, "not both"),
        ({"threads": 0}, "threads must be a positive integer"),
        ({"pipeline": "loop-tyle"}, "unknown pass 'loop-tyle'"),
        (
            {"constants": {"weights": 0}},
            "'weights' is no input; the inputs are image, filter, bias",
        ),
        ({"constants": {"bias": np.zeros(3, "f")}}, "'bias' must have the shape"),
        ({"shapes": {"bias": (6,)}}, r"fixed shape \(5,\)"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(CASE.text(), **options)


def test_sources(tmp_path):
    path = tmp_path / "café {1}.mlir"
    path.write_bytes(("\ufeff// größe\n" + CASE.text()).replace("\n", "\r\n").encode())
    module = parse_module(CASE.text())
    before = print_ir(module)
    for source in (path, str(path), module):
        assert relative_error(convopt.compile(source, pipeline="")(**INPUTS), EXPECTED) < 1e-5
    assert print_ir(module) == before
    for source, message in ((tmp_path / "none.mlir", "cannot read"), (3, "cannot compile a int")):
        with pytest.raises(convopt.Error, match=message):
            convopt.compile(source)


def test_constants_are_copied():
    constants = {"filter": INPUTS["filter"].copy(), "bias": INPUTS["bias"].copy()}
    model = convopt.compile(CASE.text(), constants=constants)
    constants["bias"] += 1
    assert [port.name for port in model.inputs] == ["image"]
    assert relative_error(model(INPUTS["image"]), EXPECTED) < 1e-5


@backends
def test_memrefs_are_updated_in_place(backend):
    model, source, whole = (
        convopt.compile(ADD, backend=backend),
        np.arange(9, dtype="f"),
        np.ones(18, "f"),
    )
    assert model(source, whole[::2], 2.0) is None
    assert list(whole[::2]) == list(2 * source[::-1]) and (whole[1::2] == 1).all()
    with pytest.raises(convopt.Error, match="'to' is updated in place, so it must not overlap"):
        model(whole[:9], whole[8:17], 1.0)
    with pytest.raises(convopt.Error, match="must be a writable NumPy array"):
        model(source, np.frombuffer(bytes(36), "f"), 1.0)


def test_memrefs_and_scalars_as_constants():
    source, target = np.arange(9, dtype="f"), np.zeros(9, "f")
    convopt.compile(ADD, constants={"from": source, "scale": 3})(target)
    assert list(target) == list(3 * source[::-1])
    with pytest.raises(convopt.Error, match="'to' cannot be a constant: the function writes it"):
        convopt.compile(ADD, constants={"to": source})


@backends
def test_results_alias_nothing(backend):
    text = """func.func @main(%x: tensor<3xf32>, %n: i32) -> (tensor<3xf32>, tensor<3xf32>, i32) {
      return %x, %x, %n : tensor<3xf32>, tensor<3xf32>, i32
    }"""
    first, second, number = convopt.compile(text, backend=backend)(x := np.ones(3, "f"), 7)
    first += 1
    assert (list(x), list(first), list(second), number) == ([1] * 3, [2] * 3, [1] * 3, 7)
