"""The native back end against the interpreter, and its run-time checks."""

import numpy as np
import pytest

import convopt
from convopt.runtime.native.memory import address_of, aligned_array

FLOATS = np.array([0.0, -0.0, 1.5, -2.5, 0.3, 7, np.inf, np.nan], "f")
INTEGERS = np.array([1, -1, 7, -7, 3, 2, 30, -(2**31) + 1], "i4")
SHIFTS = np.array([0, 1, 2, 5, 7, 30, 31, 4], "i4")
BINARY_FLOAT = "addf subf mulf divf maximumf minimumf maxnumf minnumf"
BINARY_INTEGER = (
    "addi subi muli andi ori xori divsi divui remsi remui floordivsi ceildivsi ceildivui "
    "maxsi minsi maxui minui"
)
UNARY = (
    "absf ceil cos erf exp exp2 expm1 floor log log1p log2 log10 round roundeven rsqrt sin sqrt "
    "tanh trunc"
)
DTYPES = {"f32": "f", "i32": "i4", "i1": "?", "f16": "f2", "f64": "f8", "i8": "i1", "i64": "i8"}


def groups():
    yield FLOATS, FLOATS, "f32", [f"arith.{op} %a, %b : f32" for op in BINARY_FLOAT.split()]
    yield FLOATS, FLOATS, "f32", [f"math.{op} %a : f32" for op in UNARY.split()]
    yield (
        FLOATS,
        FLOATS,
        "f32",
        ["math.powf %a, %b : f32", "math.copysign %a, %b : f32", "arith.negf %a : f32"],
    )
    predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    yield FLOATS, FLOATS, "i1", [f"arith.cmpf {p}, %a, %b : f32" for p in predicates.split()]
    yield FLOATS, FLOATS, "f16", ["arith.truncf %a : f32 to f16"]
    yield INTEGERS, INTEGERS, "i32", [f"arith.{op} %a, %b : i32" for op in BINARY_INTEGER.split()]
    yield INTEGERS, SHIFTS, "i32", [f"arith.{op} %a, %b : i32" for op in ("shli", "shrsi", "shrui")]
    predicates = "eq ne slt sle sgt sge ult ule ugt uge"
    yield INTEGERS, INTEGERS, "i1", [f"arith.cmpi {p}, %a, %b : i32" for p in predicates.split()]
    yield INTEGERS, SHIFTS, "f32", [f"arith.{op} %a : i32 to f32" for op in ("sitofp", "uitofp")]
    yield INTEGERS, SHIFTS, "i64", [f"arith.{op} %a : i32 to i64" for op in ("extsi", "extui")]
    yield INTEGERS, SHIFTS, "i8", ["arith.trunci %a : i32 to i8"]


@pytest.mark.parametrize("pipeline", ("", "loop-vectorize{loop=j width=8}"))
@pytest.mark.parametrize(("lhs", "rhs", "result", "ops"), list(groups()))
def test_arithmetic_agrees_with_the_interpreter(lhs, rhs, result, ops, pipeline):
    given = f"memref<8x{'f32' if lhs.dtype.kind == 'f' else 'i32'}>"
    out = f"memref<{len(ops)}x8x8x{result}>"
    body = "".join(
        f"%r{n} = {op} affine.store %r{n}, %out[{n}, %i, %j] : {out} " for n, op in enumerate(ops)
    )
    text = f"""func.func @main(%x: {given}, %y: {given}, %out: {out}) {{
      affine.for %i = 0 to 8 {{ affine.for %j = 0 to 8 {{
        %a = affine.load %x[%j] : {given}
        %b = affine.load %y[%i] : {given}
        {body}
      }} }}
      return
    }}"""
    native, interpreted = np.zeros((2, len(ops), 8, 8), DTYPES[result])
    convopt.compile(text, pipeline=pipeline)(lhs, rhs, native)
    convopt.compile(text, pipeline="", backend="numpy")(lhs, rhs, interpreted)
    for op, found, expected in zip(ops, native, interpreted):
        np.testing.assert_allclose(found, expected, rtol=1e-6 * (result[0] == "f"), err_msg=op)


GATHER = """func.func @main(%data: memref<4xi32>, %at: index, %by: i32) -> i32 {
  %x = memref.load %data[%at] : memref<4xi32>
  %y = arith.divsi %x, %by : i32
  return %y : i32
}"""


@pytest.mark.parametrize(
    ("at", "by", "message"),
    [
        (4, 1, "<text>:2:3: error: 'affine.load' goes out of bounds along axis 0 of %data"),
        (-1, 1, "<text>:2:3: error: 'affine.load' goes out of bounds"),
        (1, 0, "<text>:3:3: error: an integer division by zero"),
        (0, -1, "overflows"),
    ],
)
def test_what_cannot_be_proved_is_checked(at, by, message):
    model, data = convopt.compile(GATHER), np.array([-(2**31), 6, 7, 8], "i4")
    with pytest.raises(convopt.Error, match=message):
        model(data, at, by)
    assert model(data, 3, 2) == 4


@pytest.mark.parametrize("passes", ["canonicalize", "loop-vectorize{loop=i width=4}"])
@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_only_a_division_that_runs_can_fail(backend, passes):
    text = """
    func.func @main(%a: memref<999xi32>, %b: memref<999xi32>) -> memref<999xi32> {
      %y = memref.alloc() : memref<999xi32>
      affine.for %i = 0 to 999 {
        %x = affine.load %a[%i] : memref<999xi32>
        affine.store %x, %y[%i] : memref<999xi32>
        affine.if affine_set<(d0) : (d0 - 8 >= 0)>(%i) {
          %by = affine.load %b[%i] : memref<999xi32>
          %q = arith.divsi %x, %by : i32
          affine.store %q, %y[%i] : memref<999xi32>
        }
      }
      return %y : memref<999xi32>
    }"""
    model = convopt.compile(text, backend=backend, pipeline=passes)
    a, b = np.full(999, -(2**31), "i4"), np.arange(999, dtype="i4") // 8
    np.testing.assert_array_equal(model(a, b), np.trunc(a / np.maximum(b, 1)))
    for b[500] in (0, -1):
        with pytest.raises(convopt.Error, match="<text>:9:11: error: an integer division by zero"):
            model(a, b)


def test_a_large_alloca_a_strided_copy_and_a_call():
    row = "memref<5xf32, strided<[4096], offset: 7>>"
    text = f"""
    func.func private @column(%x: memref<5xf32>) -> memref<5xf32> {{
      %big = memref.alloca() : memref<4096x4096xf32>
      %view = memref.subview %big[0, 7] [5, 1] [1, 1] : memref<4096x4096xf32> to {row}
      memref.copy %x, %view : memref<5xf32> to {row}
      %result = memref.alloc() : memref<5xf32>
      affine.for %i = -5 to 0 {{
        %v = affine.load %big[(%i * 2) mod 5, %i floordiv 5 + 8] : memref<4096x4096xf32>
        affine.store %v, %result[%i + 5] : memref<5xf32>
      }}
      return %result : memref<5xf32>
    }}
    func.func @main(%x: memref<5xf32>) -> memref<5xf32> {{
      %y = func.call @column(%x) : (memref<5xf32>) -> memref<5xf32>
      return %y : memref<5xf32>
    }}"""
    assert list(convopt.compile(text, pipeline="")(np.arange(5, dtype="f"))) == [0, 2, 4, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func @main(%x: memref<*xf32>) { return }", "not a supported element type"),
        ("func.func @main(%x: memref<4xbf16>) { return }", "bf16 is not a supported element type"),
        ("func.func @a() { return } func.func @b() { return }", "found @a, @b"),
        ("func.func @main() { func.call @main() : () -> () return }", "calls itself"),
        (
            "func.func @main(%x: i32) { %y = math.ipowi %x, %x : i32 return }",
            "'math.ipowi' cannot be",
        ),
    ],
)
def test_refusals(text, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(text, pipeline="")


@pytest.mark.parametrize("element", ("i8", "i32"))
@pytest.mark.parametrize("width", (2, 3, 8))
def test_a_lane_may_hold_its_own_number(element, width):
    row = f"memref<{width}x{element}>"
    text = f"""func.func @main(%out: {row}) {{
      affine.for %i = 0 to {width} {{
        %number = arith.index_cast %i : index to {element}
        affine.store %number, %out[%i] : {row}
      }}
      return
    }}"""
    out = np.full(width, -1, DTYPES[element])
    convopt.compile(text, pipeline=f"loop-vectorize{{loop=i width={width}}}")(out)
    assert list(out) == list(range(width))


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "i8"])
def test_the_address_of_any_array(dtype):
    array = aligned_array((5, 3), dtype)
    assert array.ctypes.data % 64 == 0 and (array.shape, array.dtype) == ((5, 3), dtype)
    views = [array, array[::-2, 1], array[:0], np.broadcast_to(array[1, 1], 4), np.ma.array(array)]
    assert list(map(address_of, views)) == [view.ctypes.data for view in views]
