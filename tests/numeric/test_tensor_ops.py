"""Ops on tensors beyond linalg's named ones, whether they become stages or loops."""

import pickle
import subprocess

import numpy as np
import pytest
from c_programs import attempt, build_example, export, needs, raw
from random_tensor_programs import Chain
from reference import relative_error
from test_linalg import Case, converted, generic, maps, needs_mlir, random

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir

BACKENDS = ["native", "numpy"]
A, B = random(2, 5, 19)
ROW, COLUMN = random(19), random(5)


def softmax(x, axis):
    powers = np.exp(x.astype("f8") - x.max(axis, keepdims=True))
    return (powers / powers.sum(axis, keepdims=True)).astype(x.dtype)


def summed(body, inputs="%x0 : T0", subscripts=("i, j",)):
    """Along j, from zero."""
    zeros = "%zeros = arith.constant dense<0.0> : R\n"
    return zeros + generic(
        [*subscripts, "i"], f"{inputs} -> %zeros : R", body, "parallel reduction"
    )


def cases():
    """Each with the conv ops that it becomes; `loops` stands for a call of a function of loops."""
    body = "%r = linalg.map { arith.subf } ins(%x0, %x1 : T0, T1) outs(%x0 : R)"
    yield "map", Case(body, [A, B], A - B), "elementwise"
    body = """%r = linalg.map ins(%x0 : T0) outs(%x0 : R) (%x: f32) {
        %y = arith.mulf %x, %x1 : f32  linalg.yield %y : f32 }"""
    yield "map_before_mlir_22", Case(body, [A, np.float32(3)], A * 3), "elementwise"
    body = f"""%r = linalg.elementwise kind=#linalg.elementwise_kind<max_signed>
        {maps("i, j", "j", "i, j", loops="i, j")} ins(%x0, %x1 : T0, T1) outs(%x0 : R) -> R"""
    yield "elementwise", Case(body, [A, ROW], np.maximum(A, ROW)), "elementwise"
    yield "arith_on_tensors", Case("%r = arith.mulf %x0, %x1 : T0", [A, B], A * B), "elementwise"
    for name, x in (("softmax", A * 60), ("softmax_f16", A.astype("f2"))):
        body = "%r = linalg.softmax dimension(0) ins(%x0 : T0) outs(%x0 : R) -> R"
        yield name, Case(body, [x], softmax(x, 0)), "elementwise reduce"

    body = summed("(%x: f32, %s: f32): %t = arith.addf %s, %x1 : f32  linalg.yield %t : f32")
    yield (
        "sum_of_a_scalar",
        Case(body, [A, np.float32(2)], np.full(5, 38, "f")),
        "elementwise reduce",
    )
    body = summed("""(%x: f32, %s: f32): %e = math.exp %x : f32  %t = arith.addf %s, %e : f32
        linalg.yield %t : f32""")
    flat = np.full((2, 1 << 20), -2.3, "f")  # Added in a row, these would lose two digits.
    expected = np.exp(flat.astype("f8")).sum(1).astype("f")
    yield "sum_of_exp", Case(body, [flat], expected), "elementwise reduce"
    body = summed(
        """(%x: f32, %m: f32, %s: f32): %d = arith.subf %x, %m : f32
        %t = math.fma %d, %d, %s : f32  linalg.yield %t : f32""",
        "%x0, %x1 : T0, T1",
        ("i, j", "i"),
    )
    expected = ((A - COLUMN[:, None]) ** 2).sum(1)
    yield "variance", Case(body, [A, COLUMN], expected), "contract elementwise"
    body = """%r = linalg.quantized_matmul ins(%x0, %x1, %x2, %x3 : T0, T1, i32, i32)
        outs(%x4 : R) -> R"""
    i, j, start = (
        random(5, 7, dtype="int8"),
        random(7, 3, dtype="int8"),
        random(5, 3, dtype="int32"),
    )
    arrays, product = (
        [i, j, np.int32(-100), np.int32(3), start],
        (i + np.int32(100)) @ (j - np.int32(3)),
    )
    yield "zero_points", Case(body, arrays, start + product), "contract elementwise"
    body = """%low, %r = linalg.reduce ins(%x0, %x1 : T0, T1) outs(%x2, %x2 : R, R) dimensions = [1]
        (%key: f32, %value: f32, %least: f32, %found: f32) {
          %p = arith.cmpf olt, %key, %least : f32  %k = arith.select %p, %key, %least : f32
          %v = arith.select %p, %value, %found : f32  linalg.yield %k, %v : f32, f32 }"""
    yield "reduce_two", Case(body, [A, B, COLUMN + 99], B[range(5), A.argmin(1)]), "recurrence"

    body = """%one = arith.constant 1 : index  %fill = tensor.extract %c[] : tensor<f32>
        %r = tensor.pad %x0 low[%one, 0] high[0, %one] {
        ^bb0(%i: index, %j: index): tensor.yield %fill : f32 } : T0 to R"""
    padded = np.pad(A, [(1, 0), (0, 1)], constant_values=7)
    constant = "%c = arith.constant dense<7.0> : tensor<f32>\n"
    yield "pad_by_constants", Case(constant + body, [A], padded), "window"
    body = body.replace("%c[]", "%x1[]")
    yield "pad_with_data", Case(body, [A, np.array(7, "f")], padded), "loops"

    ids = np.array([4, 0, 4, 2], "int32")
    body = "%empty = tensor.empty() : R\n" + generic(
        ["i", "i, j"],
        "%x1 : T1 -> %empty : R",
        """(%id: i32, %out: f32): %i = arith.index_cast %id : i32 to index
        %j = linalg.index 1 : index  %e = tensor.extract %x0[%i, %j] : T0  linalg.yield %e : f32""",
    )
    yield "gather", Case(body, [A, ids], A[ids]), "loops"
    body = generic(
        ["i, j", "i + j"],
        "%x0 : T0 -> %x1 : R",
        "(%x: f32, %s: f32): %t = arith.addf %x, %s : f32  linalg.yield %t : f32",
    )
    sums = random(23) + sum(np.pad(row, (n, 4 - n)) for n, row in enumerate(A))
    yield "scatter", Case(body, [A, random(23)], sums), "loops"
    body = """%at = arith.index_cast %x1 : i32 to index
        %part = tensor.extract_slice %x0[%at, 3] [1, 5] [1, 2] : T0 to tensor<5xf32>
        %r = tensor.insert_slice %part into %x0[0, %at] [5, 1] [1, 1] : tensor<5xf32> into R"""
    (moved := A.copy())[:, 2] = A[2, 3:13:2]
    yield "slices_at_data", Case(body, [A, np.int32(2)], moved), "loops"
    body = """%r = tensor.generate { ^bb0(%i: index):
        %n = arith.index_cast %i : index to i32  tensor.yield %n : i32 } : R"""
    yield "generate", Case(body, [A], np.arange(6, dtype="int32")), "loops"

    body = """%zero = arith.constant 0.0 : f32  %p = arith.cmpf ogt, %x1, %zero : f32
        %r, %s = scf.if %p -> (R, f32) { scf.yield %x0, %zero : R, f32 } else {
          %y = tensor.insert %x1 into %x0[%one, %one] : R  scf.yield %y, %x1 : R, f32 }"""
    body, changed = "%one = arith.constant 1 : index\n" + body, A.copy()
    changed[1, 1] = -4
    yield "then", Case(body, [A, np.float32(4)], A), "loops"
    yield "else", Case(body, [A, np.float32(-4)], changed), "loops"
    body = """%r = scf.forall (%i) in (2) shared_outs(%shared = %mine) -> (R) {
        %unused = linalg.negf ins(%x0 : R) outs(%shared : R) -> R }"""
    body = "%mine = arith.constant dense<2.0> : R\n" + body
    yield "forall_inserts_nothing", Case(body, [A], np.full_like(A, 2)), "loops"
    # Each iteration reads the old first tensor after it has made the new one.
    body = """%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %p, %q = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x0, %b = %x1) -> (R, R) {
          %sum = linalg.add ins(%a, %b : R, R) outs(%a : R) -> R
          %next = tensor.insert %x2 into %sum[%i, %i] : R
          scf.yield %next, %a : R, R }
        %r = linalg.sub ins(%p, %q : R, R) outs(%p : R) -> R"""
    a, b = A, B
    for n in range(3):
        a, b = a + b, a
        a[n, n] = 9
    yield "carried", Case(body, [A, B, np.float32(9)], a - b), "elementwise loops"


CASES = {name: (case, kinds) for name, case, kinds in cases()}


def kinds_in(text):
    *_, function = converted(text).ops
    names = (op.name.replace("func.call", "conv.loops") for op in function.body.ops)
    return " ".join(sorted({name[5:] for name in names if name.startswith("conv.")}))


@pytest.mark.parametrize("name", CASES)
def test_result(name):
    case, kinds = CASES[name]
    assert kinds_in(case.text()) == kinds
    before = [np.copy(array) for array in case.arrays]
    for options in ({}, {"backend": "numpy", "pipeline": ""}):
        case.check(convopt.compile(case.text(), **options)(*case.arrays))
    assert all(map(np.array_equal, before, case.arrays))


@needs_mlir
def test_mlir_takes_the_ops_as_we_print_them_and_the_loops_that_we_make():
    text = "".join(case.text(name) for name, (case, _) in CASES.items())
    loops = [op for op in converted(text).ops if op.sym_visibility is not None]
    assert loops
    for printed in (print_ir(parse_module(text)), *map(print_ir, loops)):
        done = subprocess.run(["mlir-opt-22"], input=printed, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("seed", range(60))
def test_random_chain(seed):
    chain, options = Chain(seed), {"backend": "numpy", "pipeline": ""} if seed % 4 else {}
    for text in (chain.text, chain.text_in_a_loop):
        result = convopt.compile(text, **options)(*chain.arguments.values())
        np.testing.assert_array_equal(result, chain.value, strict=True)


RECIPROCAL = Case(
    "%zero = arith.constant 0.0 : f32\n"
    + generic(
        ["i, j", "i, j"],
        "%x0 : T0 -> %x0 : R",
        """(%x: f32, %out: f32): %ok = arith.cmpf one, %x, %zero : f32
        cf.assert %ok, "an element is zero"
        %one = arith.constant 1.0 : f32  %y = arith.divf %one, %x : f32  linalg.yield %y : f32""",
    ),
    [A],
    1 / A,
)
WITH_A_ZERO = np.where(A[3, 17] == A, np.float32(0), A)
ONLY_A_CHECK = """func.func @main(%x: tensor<5x19xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%x : tensor<5x19xf32>) {
  ^bb0(%e: f32):
    %zero = arith.constant 0.0 : f32  %ok = arith.cmpf one, %e, %zero : f32
    cf.assert %ok, "an element is zero"
    linalg.yield
  }
  return
}"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_assertion_on_data_is_checked_in_each_call(backend):
    model = convopt.compile(RECIPROCAL.text(), backend=backend)
    for checking in (model, convopt.compile(ONLY_A_CHECK, backend=backend)):
        with pytest.raises(
            convopt.Error, match=r":\d+:\d+: error: assertion failed: an element is"
        ):
            checking(WITH_A_ZERO)
        checking(A)
    RECIPROCAL.check(model(A))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_assertion_on_constants_goes_only_if_it_holds(backend):
    holding = convopt.compile(RECIPROCAL.text(), backend=backend, constants={"x0": A})
    RECIPROCAL.check(holding())
    assert "generic" not in [layer.name for layer in holding.layers]
    failing = convopt.compile(RECIPROCAL.text(), backend=backend, constants={"x0": WITH_A_ZERO})
    with pytest.raises(convopt.Error, match="assertion failed: an element is zero"):
        failing()


@needs("cc")
def test_an_export_reports_a_failed_assertion(tmp_path):
    folder = build_example(export(RECIPROCAL.text(), tmp_path / "out"))
    for array, fails in ((A, False), (WITH_A_ZERO, True)):
        (folder / "in.bin").write_bytes(raw(array))
        done = attempt(folder, "./a.out", "in.bin", "out.bin")
        assert (done.returncode != 0) == fails == ("an element is zero" in done.stderr)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_gather_out_of_bounds_is_an_error(backend):
    model = convopt.compile(CASES["gather"][0].text(), backend=backend)
    with pytest.raises(convopt.Error, match="bounds|outside"):
        model(A, np.array([0, 5, 0, 0], "int32"))


PRODUCT = """func.func private @product(%a: !m, %b: !m) -> !m {
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : !m  %columns = tensor.dim %b, %c1 : !m
  %empty = tensor.empty(%rows, %columns) : !m
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !m) -> !m
  %y = linalg.matmul ins(%a, %b : !m, !m) outs(%zeros : !m) -> !m
  return %y : !m
}
func.func @main(%a: !m, %b: !m) -> !m {
  %y = call @product(%a, %b) : (!m, !m) -> !m
  return %y : !m
}""".replace("!m", "tensor<?x?xf32>")


def test_sizes_pass_through_calls_and_constants_and_must_agree():
    weights = random(19, 4)
    assert relative_error(convopt.compile(PRODUCT)(A, weights), A @ weights) < 1e-5
    bound = pickle.loads(pickle.dumps(convopt.compile(PRODUCT, constants={"b": weights})))
    assert relative_error(bound(A[:3]), A[:3] @ weights) < 1e-5
    assert bound(A[:0]).shape == (0, 4)
    with pytest.raises(convopt.Error, match="linalg.matmul.* to be 18, but found 19"):
        bound(A[:, 1:])
