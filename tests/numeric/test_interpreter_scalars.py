"""The corners in which MLIR's scalar ops differ from NumPy's or Python's."""

import math

import numpy as np
import pytest
from test_interpreter_cases import run

pytestmark = pytest.mark.filterwarnings("error")

DTYPES = {"i1": bool, "i8": "i1", "i32": "i4", "index": "i8", "f16": "f2", "f32": "f4"}
NAN = math.nan

CASES = [
    ("arith.addi", "i8", (127, 1), -128),
    ("arith.addi", "i1", (True, True), False),
    ("arith.muli", "index", (1 << 62, 4), 0),
    ("arith.divsi", "i8", (-7, 2), -3),
    ("arith.floordivsi", "i8", (-7, 2), -4),
    ("arith.ceildivsi", "i8", (-7, 2), -3),
    ("arith.remsi", "i8", (-7, 2), -1),
    ("arith.divui", "i8", (-2, 3), 84),
    ("arith.ceildivui", "i8", (-2, 3), 85),
    ("arith.remui", "i8", (-2, 3), 2),
    ("arith.maxui", "i8", (-1, 3), -1),
    ("arith.maxsi", "i1", (True, False), False),
    ("arith.shrui", "i8", (-128, 7), 1),
    ("arith.shrsi", "i8", (-128, 7), -1),
    ("arith.cmpi ult,", "i8 -> i1", (1, -1), True),
    ("arith.cmpi slt,", "i1 -> i1", (True, False), True),
    ("arith.cmpf one,", "f32 -> i1", (NAN, 1), False),
    ("arith.cmpf ueq,", "f32 -> i1", (NAN, 1), True),
    ("arith.cmpf ord,", "f32 -> i1", (2, 1), True),
    ("arith.cmpf uno,", "f32 -> i1", (2, 1), False),
    ("arith.maximumf", "f32", (NAN, 1), NAN),
    ("arith.maxnumf", "f32", (NAN, 1), 1),
    ("arith.maximumf", "f32", (0.0, -0.0), 0.0),
    ("arith.minimumf", "f32", (-0.0, 0.0), -0.0),
    ("arith.divf", "f32", (1, 0), math.inf),
    ("arith.extsi", "i1 to i32", (True,), -1),
    ("arith.extui", "i8 to i32", (-1,), 255),
    ("arith.trunci", "i32 to i1", (2,), False),
    ("arith.truncf", "f32 to f16", (1e9,), math.inf),
    ("arith.uitofp", "i8 to f32", (-1,), 255),
    ("arith.fptosi", "f32 to i8", (-2.9,), -2),
    ("arith.fptoui", "f32 to i8", (255,), -1),
    ("arith.bitcast", "f32 to i32", (1,), 0x3F800000),
    ("math.round", "f32", (-2.5,), -3),
    ("math.round", "f32", (0.49999997,), 0),
    ("math.roundeven", "f32", (2.5,), 2),
    ("math.erf", "f32", (0.5,), math.erf(0.5)),
    ("math.rsqrt", "f32", (4,), 0.5),
    ("math.sqrt", "f32", (-1,), NAN),
    ("math.fma", "f32", (4097, 4097, -(4096**2)), 8193),
]


@pytest.mark.parametrize("op, types, operands, expected", CASES)
def test_scalar_op_alone_and_on_arrays(op, types, operands, expected):
    source, result = types.split()[0], types.split()[-1]
    names = [f"%x{position}" for position in range(len(operands))]
    code = f"%r = {op} {', '.join(names)} : {types.partition(' -> ')[0]}"
    scalars = ", ".join(f"{name}: {source}" for name in names)
    arguments = [np.array(operand, DTYPES[source]) for operand in operands]
    alone = run(
        f"func.func @main({scalars}) -> {result} {{ {code}\nreturn %r : {result} }}", *arguments
    )
    tensor, results = f"tensor<1x{source}>", f"tensor<1x{result}>"
    on_arrays = run(
        f"""func.func @main({", ".join(f"{name}t: {tensor}" for name in names)}) -> {results} {{
          %y = conv.elementwise {", ".join(f"{name}t[i]" for name in names)} over (i = 1)
              : {", ".join([tensor] * len(names))} -> {results} {{
            ^bb0({scalars}): {code}
            conv.yield %r : {result} }}
          return %y : {results} }}""",
        *(argument.reshape(1) for argument in arguments),
    )
    # The text tells -0.0 from 0.0, and makes NaN equal to itself.
    wanted = repr(np.array(expected, DTYPES[result])[()])
    assert [repr(alone[0][()]), repr(on_arrays[0][0])] == [wanted, wanted]
