"""Unsigned types, i1 and reductions in order: each means what MLIR says, or is refused."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from reference import convolve
from upstream import DTYPES, needs_runner, run_on_tensors, tool

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.pipeline import parse_pipeline, run_passes

CASES = Path(__file__).parents[1] / "cases" / "faults"
DTYPES = DTYPES | {f"{s}i{n}": f"{s.strip('s')}int{n}" for s in "su" for n in (8, 16, 32, 64)}


def printed_after(pipeline, text):
    run_passes(module := parse_module(text), parse_pipeline(pipeline))
    return print_ir(module)


def models(text):
    """Both back ends, on the source, on the default pipeline, and on what `convopt-opt` prints."""
    yield convopt.compile(printed_after("", text), backend="numpy", pipeline="")
    yield convopt.compile(text, pipeline="")
    scheduled = printed_after("convopt-pipeline", text)
    yield convopt.compile(scheduled, backend="numpy", pipeline="")
    yield convopt.compile(scheduled, pipeline="")


def assert_gives(text, arguments, *expected):
    for model in models(text):
        results = model(*arguments)
        for found, wanted in zip(
            results if len(expected) > 1 else [results], expected, strict=True
        ):
            np.testing.assert_array_equal(found, wanted, strict=True)


def random(type_, seed=0):
    """An array over the whole range of a type such as `2x3xui8`."""
    *shape, element = re.split(r"x(?=.)", type_)
    shape, dtype = tuple(map(int, shape)), np.dtype(DTYPES[element])
    generator = np.random.default_rng([seed, *shape])
    if dtype.kind in "fb":
        return np.asarray(
            generator.integers(-9, 9, shape)
            if dtype.kind == "f"
            else generator.random(shape) < 0.4,
            dtype,
        )
    return np.asarray(
        generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    )


def function(inputs, outputs, body):
    """`@main` of %x0, %x1, ... : T0, T1, ... that returns %r0, %r1, ... : R0, R1, ..."""
    types = {
        f"{x}{n}": f"tensor<{t}>"
        for x, ts in zip("TR", (inputs, outputs))
        for n, t in enumerate(ts)
    }
    arguments = ", ".join(f"%x{n}: T{n}" for n in range(len(inputs)))
    values, results = (", ".join(f"{x}{n}" for n in range(len(outputs))) for x in ("%r", "R"))
    text = f"func.func @main({arguments}) -> ({results}) {{\n{body}\nreturn {values} : {results} }}"
    arrays = [random(type_, seed) for seed, type_ in enumerate(inputs)]
    return re.sub(r"\b[TR]\d\b", lambda name: types[name[0]], text), arrays


def assert_agrees_with_upstream(inputs, outputs, body):
    text, arrays = function(inputs, outputs, body)
    assert_gives(text, arrays, *run_on_tensors(text, arrays, list(map(random, outputs))))


def exact(array):
    """Python's numbers, with true as -1."""
    return (-array.astype(int) if array.dtype == bool else array).astype(object)


def wrapped(numbers, element):
    numbers = np.asarray(numbers, object)
    if element[0] == "f":
        return numbers.astype(DTYPES[element])
    return (numbers % (2 if element == "i1" else 2**64)).astype(np.uint64).astype(DTYPES[element])


@pytest.mark.parametrize(
    "name", ("unsigned_filter", "packed_mask", "chained_reductions", "ordered_reduction")
)
def test_case(name):
    data = np.load(CASES / f"{name}.npz")
    for model in models((CASES / f"{name}.mlir").read_text()):
        arguments = [data[f"input_{n}"] for n in range(len(data.files) - 1)]
        result = model(*arguments)
        found = result if isinstance(result, np.ndarray) else arguments[-1]
        np.testing.assert_array_equal(found, data["expected_0"], strict=True)


@pytest.mark.parametrize(
    "image, filter_, total, result",
    [
        ("ui8", "i8", "i32", "i32"),
        ("si8", "ui8", "i32", "ui8"),
        ("ui8", "ui8", "ui32", "f32"),
        ("ui16", "ui16", "si64", "i64"),
        ("ui32", "si16", "ui32", "ui64"),
        ("ui8", "f32", "f32", "f32"),
        ("i1", "i1", "i32", "i32"),
        ("i8", "i1", "i32", "i1"),
    ],
)
def test_convolution(image, filter_, total, result):
    fill = {"u": 200, "s": -3, "i": -1}[image[0]]
    text, (x, w, bias) = function(
        [f"1x5x6x7x{image}", f"3x5x3x3x{filter_}", "3xui8"],
        [f"1x3x6x7x{result}"],
        f"""%r0 = conv.convolution %x0, %x1 pads [1, 1, 1, 1] pad_value({fill} : {image})
            accumulator({total}) bias(%x2 : T2) activation(relu) : T0, T1 -> R0""",
    )
    padded = np.pad(exact(x), [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=fill)
    sums = convolve(padded.astype(float), exact(w).astype(float), [1, 1], [1, 1], [0] * 4)
    sums = wrapped(sums.astype(np.int64) + bias[:, None, None], total)
    assert_gives(text, [x, w, bias], expected := wrapped(exact(sums.clip(0)), result))
    for algorithm in ("im2col", "indirect", "spatial-pack"):
        passes = f"conv-select-algorithm{{algorithm={algorithm}}}"
        model = convopt.compile(text, pipeline=passes, backend="numpy", constants={"x1": w})
        assert algorithm in printed_after(passes, text)
        np.testing.assert_array_equal(model(x, bias), expected, strict=True)


@pytest.mark.parametrize(
    "source, result",
    [("ui8", "ui8"), ("ui8", "i32"), ("si8", "ui16"), ("ui16", "si64"), ("ui32", "ui64")]
    + [("ui64", "ui64"), ("i1", "i1"), ("i1", "i8"), ("i16", "index")],
)
def test_stages(source, result):
    kinds = {"add": np.sum, "mul": np.prod, "max": np.max, "min": np.min}
    body = [
        f"%r{n} = conv.reduce %x0[i, k] over (i = 19, k = 3) kind {kind} : T0 -> R{n}"
        for n, kind in enumerate(kinds)
    ]
    body.append("%r4 = conv.contract %x0[i, k], %x1[k] over (i = 19, k = 3) : T0, T1 -> R4")
    fill = 200 if result[0] == "u" else -1
    body.append(
        f"%r5 = conv.window %x0[i - 1, 0] over (i = 19) fill ({fill} : {result}) : T0 -> R5"
    )
    text, (x, w) = function(
        [f"19x3x{source}", f"3x{source}"], [f"19x{result}"] * 6, "\n".join(body)
    )
    elements = exact(wrapped(exact(x), result))
    expected = [reduce(elements, axis=1) for reduce in kinds.values()]
    expected += [exact(x) @ exact(w), [fill, *exact(x)[:-1, 0]]]
    assert_gives(text, [x, w], *(wrapped(numbers, result) for numbers in expected))


def test_a_table_and_its_fill_may_be_unsigned():
    text, (x, w, rows) = function(
        ["200x3xui8", "3xi8", "30xui8"],
        ["30xi32"],
        """%r0 = conv.contract %x0[c], %x1[c], %x2[o] over (o = 30, c = 3) fill (250 : ui8)
            : T0, T1, T2 -> R0""",
    )
    stack = np.pad(x, [(0, 56), (0, 0)], constant_values=250).astype(np.int32)
    assert_gives(text, [x, w, rows], stack[rows] @ w)


def test_linalg_moves_unsigned_elements_and_casts_them_to_compute():
    text, (x, out) = function(
        ["3x5xui8", "5x3xui16"],
        ["5x3xui16"],
        """%empty = tensor.empty() : tensor<5x3xui8>
        %t = linalg.transpose ins(%x0 : T0) outs(%empty : tensor<5x3xui8>) permutation = [1, 0]
        %r0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>,
            affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
            ins(%t : tensor<5x3xui8>) outs(%x1 : T1) {
        ^bb0(%x: ui8, %out: ui16):
          %bits = builtin.unrealized_conversion_cast %x : ui8 to i8
          %wide = arith.extui %bits : i8 to i16
          %square = arith.muli %wide, %wide : i16
          %y = builtin.unrealized_conversion_cast %square : i16 to ui16
          linalg.yield %y : ui16
        } -> R0""",
    )
    assert_gives(text, [x, out], expected := x.T.astype(np.uint16) ** 2)
    bound = convopt.compile(text, constants={"x0": x})
    np.testing.assert_array_equal(bound(out), expected, strict=True)


def test_loops_move_unsigned_elements():
    text = """memref.global "private" constant @table : memref<2xui32> = dense<[4000000000, 7]>
    func.func @main(%s: ui32, %out: memref<2xui32>) -> ui32 {
      %table = memref.get_global @table : memref<2xui32>
      %first = affine.load %table[0] : memref<2xui32>
      affine.store %first, %out[0] : memref<2xui32>
      affine.store %s, %out[1] : memref<2xui32>
      return %first : ui32 }"""
    bound = convopt.compile(text, constants={"s": np.uint32(2**31)})
    for run in (*models(text), lambda _, out: bound(out)):
        assert run(np.uint32(2**31), out := np.zeros(2, np.uint32)) == 4000000000
        assert out.tolist() == [4000000000, 2**31]


@pytest.mark.parametrize(
    "types, body, reason",
    [
        ("ui8 ui8", "linalg.add ins(%x0, %x0 : T0, T0) outs(%x1 : T1) -> T1", "signless"),
        ("si8 i32", "linalg.copy ins(%x0 : T0) outs(%x1 : T1) -> T1", "signless"),
        ("ui8 i32", "linalg.matmul ins(%x0, %x0 : T0, T0) outs(%x1 : T1) -> T1", "signless"),
        ("ui8 ui8", "arith.maxsi %x0, %x1 : T1", "signless"),
        ("i1 i1", "linalg.sub ins(%x0, %x0 : T0, T0) outs(%x1 : T1) -> T1", "not defined for i1"),
        ("i1 i1", "linalg.div ins(%x0, %x0 : T0, T0) outs(%x1 : T1) -> T1", "not defined for i1"),
        ("i1 i1", 'arith.constant dense<"0x01"> : T1', "1 bytes, but tensor<4x4xi1> takes 2"),
    ],
)
@needs_runner
def test_what_mlir_refuses_is_refused(types, body, reason):
    types = [f"4x4x{element}" for element in types.split()]
    text, _ = function(types, types[1:], f"%r0 = {body}")
    with pytest.raises(AssertionError, match="error"):
        tool("mlir-opt-22", text)
    with pytest.raises(convopt.Error, match=reason):
        parse_module(text)


@needs_runner
@pytest.mark.parametrize("count", (1, 5, 101, 1500))
def test_masks_survive_being_printed_by_both(count):
    for mask in (random(f"{count}xi1"), np.ones(count, bool)):
        listed = str(mask.tolist()).lower()
        text, _ = function(
            [],
            [f"{count}xi1"],
            f"""%mask = arith.constant dense<{listed}> : R0
            %r0 = linalg.copy ins(%mask : R0) outs(%mask : R0) -> R0""",
        )
        ours = print_ir(parse_module(text))
        assert ('"0x' in ours) == (count == 1500 and not mask.all())
        theirs = tool("mlir-opt-22 --mlir-print-elementsattrs-with-hex-if-larger=0", ours)
        assert_gives(theirs, [], mask)


@needs_runner
def test_named_ops_on_booleans():
    names = ("add", "mul", "max", "min", "matmul")
    body = [
        f"%r{n} = linalg.{name} ins(%x0, %x1 : T0, T1) outs(%x2 : T2) -> T2"
        for n, name in enumerate(names)
    ]
    body.append("%r5 = linalg.matmul ins(%x0, %x1 : T0, T1) outs(%x3 : T3) -> T3")
    for n, kind in enumerate(("maxsi", "minsi", "addi", "ori"), 6):
        body.append(
            f"%r{n} = linalg.reduce {{ arith.{kind} }} ins(%x0 : T0) outs(%x4 : T4)dimensions = [1]"
        )
    inputs = ["5x5xi1"] * 3 + ["5x5xi32", "5xi1"]
    assert_agrees_with_upstream(
        inputs, ["5x5xi1"] * 5 + ["5x5xi32"] + ["5xi1"] * 4, "\n".join(body)
    )


@needs_runner
@pytest.mark.parametrize("source", ("i1", "i8", "i64"))
def test_linalg_casts(source):
    targets = list(product(("i1", "i8", "i32", "f32"), ("signed", "unsigned")))
    body = [
        f"""%e{n} = tensor.empty() : R{n}
        %r{n} = linalg.copy {{cast = #linalg.type_fn<cast_{sign}>}}
            ins(%x0 : T0) outs(%e{n} : R{n}) -> R{n}"""
        for n, (_, sign) in enumerate(targets)
    ]
    assert_agrees_with_upstream([f"21x{source}"], [f"21x{t}" for t, _ in targets], "\n".join(body))


@needs_runner
@pytest.mark.parametrize(
    "name, element", [("sum", "i1"), ("max", "i1"), ("min", "i1"), ("max_unsigned", "i8")]
)
def test_pooling(name, element):
    assert_agrees_with_upstream(
        [f"1x9x5x{element}", f"2x{element}", f"1x8x5x{element}"],
        [f"1x8x5x{element}"],
        f"%r0 = linalg.pooling_nwc_{name} ins(%x0, %x1 : T0, T1) outs(%x2 : T2) -> T2",
    )


# The subscripts of two results, and code that takes %x, %s and %t, and gives %a and %b.
RECURRENCES = {
    "sum of sums": ("i", "i", "%a = arith.addi %s, %x : i32  %b = arith.addi %t, %s : i32"),
    "sum of new sums": ("j", "j", "%a = arith.addi %s, %x : i32  %b = arith.addi %t, %a : i32"),
    "running sum": ("i, j", "i", "%a = arith.addi %t, %x : i32  %b = arith.addi %t, %x : i32"),
    "rows and columns": ("i", "j", "%a = arith.addi %s, %t : i32  %b = arith.subi %x, %s : i32"),
    "swap": ("", "", "%a = arith.xori %t, %x : i32  %b = arith.ori %s, %s : i32"),
    "horner": (
        "j",
        "",
        "%m = arith.muli %s, %x : i32  %a = arith.addi %m, %x : i32  %b = arith.subi %x, %t : i32",
    ),
    "argmax": (
        "i",
        "i",
        """%j = linalg.index 1 : index  %at = arith.index_cast %j : index to i32
        %wins = arith.cmpi sgt, %x, %s : i32
        %a = arith.maxsi %x, %s : i32  %b = arith.select %wins, %at, %t : i32""",
    ),
}


@needs_runner
@pytest.mark.parametrize("name", RECURRENCES)
def test_reductions_that_depend_on_their_order(name):
    *subscripts, code = RECURRENCES[name]
    types = [s.replace("i", "7x").replace("j", "37x").replace(", ", "") + "i32" for s in subscripts]
    maps = ", ".join(f"affine_map<(i, j) -> ({s})>" for s in ("i, j", *subscripts))
    kinds = ", ".join(
        '"parallel"' if all(x in s for s in subscripts) else '"reduction"' for x in "ij"
    )
    assert_agrees_with_upstream(
        ["7x37xi32", *types],
        types,
        f"""%r0, %r1 = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins(%x0 : T0) outs(%x1, %x2 : T1, T2) {{
        ^bb0(%x: i32, %s: i32, %t: i32):
          {code}
          linalg.yield %a, %b : i32, i32
        }} -> (R0, R1)""",
    )
