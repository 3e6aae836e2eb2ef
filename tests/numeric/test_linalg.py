"""`convert-linalg-to-conv` against NumPy, for every named op and for the ops around them."""

import math
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from reference import convolve, relative_error

import convopt
from convopt.analysis.calls import functions_of
from convopt.dialects.linalg import QUANTIZED, Linalg, NamedOp
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.pipeline import parse_pipeline, run_passes
from convopt.runtime.interpreter import interpret

needs_mlir = pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="mlir-opt-22 is absent")

NAMES = [op.name.removeprefix("linalg.") for op in Linalg.operations if issubclass(op, NamedOp)]
ELEMENTS = {"float32": "f32", "float64": "f64", "float16": "f16", "bool": "i1"}
ELEMENTS |= {"int8": "i8", "int16": "i16", "int32": "i32"}

# No two axes are alike, so that a mix-up cannot go unseen.
SIZES = {"d": 6, "h": 11, "w": 13, "n": 2, "g": 3, "c": 5, "f": 7, "m": 4}
KERNEL = {"d": 2, "h": 3, "w": 4}
STRIDES = {"d": 1, "h": 2, "w": 3}
DILATIONS = {"d": 3, "h": 1, "w": 2}


def random(*shape, dtype="float32"):
    generator = np.random.default_rng([*shape, 1])
    if dtype.startswith("int"):
        return generator.integers(-128, 128, shape).astype(dtype)
    return generator.standard_normal(shape).astype(dtype)


def type_of(array):
    if isinstance(array, np.generic):
        return ELEMENTS[array.dtype.name]
    return f"tensor<{'x'.join([*map(str, array.shape), ELEMENTS[array.dtype.name]])}>"


@dataclass
class Case:
    """A function of `arrays`, named %x0, %x1, ... with types T0, T1, ..., that returns %r : R."""

    body: str
    arrays: list
    expected: np.ndarray

    def text(self, name="main"):
        types = {f"T{n}": type_of(array) for n, array in enumerate(self.arrays)}
        types["R"] = type_of(self.expected)
        arguments = ", ".join(f"%x{n}: T{n}" for n in range(len(self.arrays)))
        text = f"func.func @{name}({arguments}) -> R {{\n{self.body}\nreturn %r : R\n}}\n"
        return re.sub(r"\b(T\d|R)\b", lambda match: types[match[0]], text)

    def check(self, result):
        assert result.dtype == self.expected.dtype
        tolerance = {"float32": 1e-5, "float64": 1e-12, "float16": 2e-3}.get(result.dtype.name, 0)
        assert relative_error(result, self.expected) <= tolerance

    def check_interpreted(self, module, name="main"):
        function = functions_of(module)[name]
        self.check(*interpret(module, function, [np.array(array) for array in self.arrays]))

    def check_everywhere(self):
        """As conv ops, fused, as plain loops, and compiled by the default pipeline."""
        module = parse_module(self.text())
        passes = parse_pipeline("convert-linalg-to-conv,conv-fuse-epilogue,convert-conv-to-affine")
        run_passes(module, passes, after=lambda _: self.check_interpreted(module))
        self.check(convopt.compile(self.text())(*self.arrays))


def call(name, inputs, initial, expected, attributes=""):
    values = ", ".join(f"%x{n}" for n in range(len(inputs)))
    types = ", ".join(f"T{n}" for n in range(len(inputs)))
    body = f"%r = linalg.{name} {attributes} ins({values} : {types}) "
    body += f"outs(%x{len(inputs)} : R) -> R"
    return Case(body, [*inputs, initial], np.asarray(expected).astype(initial.dtype))


def window_attributes(spatial):
    return "{{strides = dense<{}> : {type}, dilations = dense<{}> : {type}}}".format(
        [STRIDES[x] for x in spatial],
        [DILATIONS[x] for x in spatial],
        type=f"tensor<{len(spatial)}xi64>",
    )


def arranged(array, layout, order, sizes):
    """`array` with its dimensions in `order`; a letter that `layout` lacks has extent one."""
    moved = np.einsum(f"{layout}->{''.join(x for x in order if x in layout)}", array)
    return moved.reshape([sizes[x] if x in layout else 1 for x in order])


def convolution(name, dtype="float32", total="float32"):
    """The layouts are read from the op's name, and not from the table that is under test."""
    rank, *layouts = re.fullmatch(r"\w*conv_(\d)d_?([a-z]*)_?([a-z]*)", name).groups()
    spatial = "dhw"[-int(rank) :]
    image, filter = (layout or spatial for layout in layouts)
    result = image.replace("c", "f")
    if name.startswith("depthwise"):
        image, filter = image.replace("c", "g"), filter.replace("c", "g").replace("m", "f")
        result = image + "f" * ("f" in filter)
    x = random(*(SIZES[x] for x in image), dtype=dtype)
    w = random(*((SIZES | KERNEL)[x] for x in filter), dtype=dtype)
    x5 = arranged(x, image, "ngc" + spatial, SIZES)
    w5 = arranged(w, filter, "gfc" + spatial, SIZES | KERNEL)
    has_attributes = bool(layouts[0])
    sums = convolve(
        x5.reshape(len(x5), -1, *x5.shape[3:]),
        w5.reshape(-1, *w5.shape[2:]),
        [STRIDES[x] if has_attributes else 1 for x in spatial],
        [DILATIONS[x] if has_attributes else 1 for x in spatial],
        [0, 0] * len(spatial),
        groups=len(w5),
    )
    sums = np.einsum(f"ngf{spatial}->{result}", sums.reshape(len(x5), len(w5), -1, *sums.shape[2:]))
    initial = random(*sums.shape, dtype=total)
    attributes = window_attributes(spatial) if has_attributes else ""
    return call(name, [x, w], initial, initial + sums, attributes)


def pooling(name, dtype="float32", total="float32"):
    _, layout, kind = name.split("_")
    spatial = layout.strip("nc")
    x = random(*(SIZES[x] for x in layout), dtype=dtype)
    combine = {"sum": np.add, "max": np.maximum, "min": np.minimum}[kind]
    pooled = x.astype(np.float64)
    for letter in spatial:
        axis, span = layout.index(letter), (KERNEL[letter] - 1) * DILATIONS[letter] + 1
        starts = np.arange(0, SIZES[letter] - span + 1, STRIDES[letter])
        taps = [pooled.take(starts + tap, axis) for tap in range(0, span, DILATIONS[letter])]
        pooled = combine.reduce(taps)
    initial = random(*pooled.shape, dtype=total)
    window = random(*(KERNEL[x] for x in spatial))
    return call(name, [x, window], initial, combine(initial, pooled), window_attributes(spatial))


def contraction(name, formula, attributes="", dtype="float32", total="float32"):
    sizes = dict(zip("bmnkxyz", (2, 7, 19, 5, 3, 4, 6)))
    operands = formula.partition("->")[0].split(",")
    inputs = [random(*(sizes[x] for x in operand), dtype=dtype) for operand in operands]
    exact = [x.view("uint8") if "unsigned" in attributes else x for x in inputs]
    sums = np.einsum(formula, *(x.astype(np.float64) for x in exact))
    initial = random(*sums.shape, dtype=total)
    return call(name, inputs, initial, initial + sums, attributes)


def maps(*subscripts, loops="m, n, k"):
    listed = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in subscripts)
    return f"indexing_maps = [{listed}]"


def elementwise(name, function, *inputs, dtype=None):
    initial = random(5, 19, dtype=dtype or inputs[-1].dtype.name)
    return call(name, inputs, initial, np.broadcast_to(function(*inputs), initial.shape))


def named_cases():
    a, b = random(2, 5, 19) * 3
    i, j = random(2, 5, 19, dtype="int32")
    j = j | 1
    for name in NAMES:
        if "conv" in name and name not in QUANTIZED:
            yield name, convolution(name)
        if name.startswith("pooling") and "unsigned" not in name:
            yield name, pooling(name)
    for name, formula in {
        "dot": "k,k->",
        "matvec": "mk,k->m",
        "vecmat": "k,kn->n",
        "matmul": "mk,kn->mn",
        "mmt4d": "mkxz,nkyz->mnxy",
        "batch_matvec": "bmk,bk->bm",
        "batch_vecmat": "bk,bkn->bn",
        "batch_matmul": "bmk,bkn->bmn",
        "batch_mmt4d": "bmkxz,bnkyz->bmnxy",
        "batch_reduce_matmul": "bmk,bkn->mn",
    }.items():
        yield name, contraction(name, formula)
    yield "contract", contraction("contract", "km,nk->nm", maps("k, m", "n, k", "n, m"))
    yield "matmul_ta", contraction("matmul", "km,kn->mn", maps("k, m", "k, n", "m, n"))
    yield "matmul_tb", contraction("matmul", "mk,nk->mn", maps("m, k", "n, k", "m, n"))
    batched = maps("m, k", "b, n, k", "b, m, n", loops="b, m, n, k")
    yield "batch_matmul_tb", contraction("batch_matmul", "mk,bnk->bmn", batched)
    for cast in ("signed", "unsigned"):
        attribute = f"{{cast = #linalg.type_fn<cast_{cast}>}}"
        yield f"matmul_{cast}", contraction("matmul", "mk,kn->mn", attribute, "int8", "int32")
    for dtype, total in (
        ("int8", "int32"),
        ("int32", "int32"),
        ("int8", "float32"),
        ("float16", "float32"),
        ("float16", "float16"),
        ("float64", "float64"),
        ("float64", "float32"),
    ):
        yield f"conv_{dtype}_{total}", convolution("conv_2d_nhwc_hwcf", dtype, total)
    yield "depthwise_int8", convolution("depthwise_conv_2d_nhwc_hwcm", "int8", "int32")
    yield "sum_pool_int8", pooling("pooling_nhwc_sum", "int8", "int32")
    yield "max_pool_int8", pooling("pooling_nchw_max", "int8", "int8")
    for name, function in {
        "abs": np.abs,
        "ceil": np.ceil,
        "copy": np.copy,
        "erf": np.vectorize(math.erf),
        "exp": np.exp,
        "floor": np.floor,
        "negf": np.negative,
        "reciprocal": np.reciprocal,
        "round": np.round,
        "square": np.square,
        "tanh": np.tanh,
    }.items():
        yield name, elementwise(name, function, a)
    for name, function in {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5}.items():
        yield name, elementwise(name, function, abs(a))
    for name, function in {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "max": np.maximum,
        "min": np.minimum,
    }.items():
        yield name, elementwise(name, function, a, b)
        yield f"{name}_int32", elementwise(name, function, i, j)
    yield "div_unsigned", elementwise("div_unsigned", lambda x, y: x.view("u4") // y, i, abs(j))
    yield "powf", elementwise("powf", np.power, abs(a), b)
    yield "select", elementwise("select", np.where, a > 0, a, b)
    yield "copy_cast", elementwise("copy", np.trunc, a, dtype="int16")
    yield "fill", elementwise("fill", np.copy, np.float32(2.5))


def generic(subscripts, operands, body, iterators="parallel parallel", result="%r"):
    """`operands` reads "%x0 : T0 -> %x1 : R"; the loops are i, j and perhaps k."""
    inputs, outputs = operands.split("->")
    kinds = str(iterators.split()).replace("'", '"')
    loops = ", ".join("ijk"[: len(iterators.split())])
    types = outputs.partition(":")[2]
    return (
        f"{result} = linalg.generic {{{maps(*subscripts, loops=loops)}, iterator_types = {kinds}}} "
        f"{f'ins({inputs})' if inputs else ''} outs({outputs}) {{\n^bb0{body}\n}} -> {types}\n"
    )


def pad(array, widths, value):
    low, high = ([side[n] for side in widths] for n in (0, 1))
    padded = np.pad(array, np.maximum(widths, 0), constant_values=value)
    padded = padded[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]
    arguments = ", ".join(f"%i{n}: index" for n in range(array.ndim))
    return padded, (
        f"%value = arith.constant {value} : f32\n"
        f"%padded = tensor.pad %x0 low{low} high{high} {{\n^bb0({arguments}):\n"
        f"tensor.yield %value : f32\n}} : T0 to {type_of(padded)}\n"
    )


def padded_convolution(widths, value=0.0, unread=0):
    """Pad, convolve onto a broadcast bias, and clamp at a filled zero, as importers write it."""
    x, bias = random(2, 3, 6, 7), random(5)
    padded, body = pad(x, widths, value)
    w = random(5, padded.shape[1], 3, 3)
    sums = convolve(padded, w, [1, 1], [1, 1], [0] * 4) + bias[:, None, None]
    body += f"""%zero = arith.constant 0.0 : f32
        %empty = tensor.empty() : R
        %bias = linalg.broadcast ins(%x2 : T2) outs(%empty : R) dimensions = [0, 2, 3]
        %sums = linalg.conv_2d_nchw_fchw ins(%padded, %x1 : {type_of(padded)}, T1)
            outs(%bias : R) -> R
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : R) -> R
        %r = linalg.max ins(%sums, %zeros : R, R) outs(%empty : R) -> R"""
    expected = np.maximum(sums, 0)[..., : sums.shape[-1] - unread]
    return Case(body, [x, w, bias], expected.astype("float32"))


def composed_cases():
    a, b = random(2, 5, 19)
    row, cube = random(19), random(2, 3, 4)
    none = [(0, 0), (0, 0)]
    yield "pad_folded", padded_convolution([*none, (1, 2), (4, 0)])
    yield "pad_value_folded", padded_convolution([*none, (1, 1), (0, 2)], -1.5)
    yield "pad_channels", padded_convolution([(0, 0), (1, 0), (1, 1), (1, 1)], 2.0)
    yield "pad_negative", padded_convolution([*none, (-1, 2), (1, -2)])
    yield "result_smaller_than_image_allows", padded_convolution([*none, (1, 1), (1, 1)], unread=3)
    padded, body = pad(a, [(2, 0), (-3, 1)], 7.0)
    yield "pad", Case(body.replace("%padded", "%r"), [a], padded)
    body = "%r = linalg.transpose ins(%x0 : T0) outs(%x1 : R) permutation = [1, 2, 0]"
    yield "transpose", Case(body, [cube, random(3, 4, 2)], cube.transpose(1, 2, 0))
    body = "%r = linalg.broadcast ins(%x0 : T0) outs(%x1 : R) dimensions = [0]"
    yield "broadcast", Case(body, [row, a], np.broadcast_to(row, a.shape))
    body = "%r = tensor.collapse_shape %x0 [[0], [1, 2]] : T0 into R"
    yield "collapse_shape", Case(body, [cube], cube.reshape(2, 12))
    body = "%r = tensor.expand_shape %x0 [[0, 1], [2, 3]] output_shape [1, 6, 2, 2] : T0 into R"
    yield "expand_shape", Case(body, [cube.reshape(6, 4)], cube.reshape(1, 6, 2, 2))
    body = "%r = tensor.concat dim(1) %x0, %x1 : (T0, T1) -> R"
    yield "concat", Case(body, [a, random(5, 2)], np.hstack([a, random(5, 2)]))
    body = """%r = linalg.reduce ins(%x0 : T0) outs(%x1 : R) dimensions = [0]
        (%x: f32, %out: f32) { %m = arith.mulf %x, %out : f32  linalg.yield %m : f32 }"""
    yield "reduce", Case(body, [a, row], a.prod(0) * row)
    body = "%half = arith.constant 0.5 : f32\n" + generic(
        ["j, i", "j", "i, j"],
        "%x0, %x1 : T0, T1 -> %x2 : R",
        """(%x: f32, %y: f32, %out: f32):
        %0 = arith.subf %x, %y : f32  %1 = arith.mulf %0, %half : f32
        %2 = arith.divf %1, %x3 : f32  %3 = arith.subf %out, %2 : f32  linalg.yield %3 : f32""",
    )
    arrays = [a.T.copy(), row, b, np.float32(3)]
    yield "captures_and_reads_outs", Case(body, arrays, b - (a - row) * np.float32(0.5) / 3)
    body = generic(
        ["4 - i, j * 2 + 1", "i, j"],
        "%x0 : T0 -> %x1 : R",
        "(%x: f32, %out: f32): linalg.yield %x : f32",
    )
    yield "strided_and_reversed", Case(body, [a, random(5, 9)], a[::-1, 1::2])
    body = generic(
        ["j, i"],
        "-> %x0 : R",
        """(%out: i32): %i = linalg.index 0 : index  %0 = arith.index_cast %i : index to i32
        linalg.yield %0 : i32""",
    )
    places = np.tile(np.arange(19, dtype="int32"), (5, 1))
    yield "index", Case(body, [random(5, 19, dtype="int32")], places)
    body = generic(
        ["i, j"] * 3,
        "%x0 : T0 -> %x1, %x1 : R, R",
        """(%x: f32, %p: f32, %q: f32): %0 = arith.negf %x : f32  %1 = arith.mulf %x, %q : f32
        linalg.yield %0, %1 : f32, f32""",
        result="%both:2",
    )
    body += "%r = linalg.sub ins(%both#0, %both#1 : R, R) outs(%x1 : R) -> R"
    yield "two_results", Case(body, [a, b], -a - a * b)
    body = generic(
        ["i, j", "i, 0"],
        "%x0 : T0 -> %x1 : R",
        "(%x: f32, %out: f32): %0 = arith.minimumf %x, %out : f32  linalg.yield %0 : f32",
        "parallel reduction",
    )
    yield "reduction_keeps_axis", Case(body, [a, b[:, :1] + 9], a.min(1, keepdims=True))
    x, w, other = random(1, 6, 7, 3), random(3, 3, 3, 2), random(1, 2, 4, 5)
    sums = convolve(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), [1, 1], [1, 1], [0] * 4)
    body = """%zeros = arith.constant dense<0.0> : tensor<1x4x5x2xf32>
        %sums = linalg.conv_2d_nhwc_hwcf ins(%x0, %x1 : T0, T1)
            outs(%zeros : tensor<1x4x5x2xf32>) -> tensor<1x4x5x2xf32>
        %moved = linalg.transpose ins(%sums : tensor<1x4x5x2xf32>) outs(%x2 : R)
            permutation = [0, 3, 1, 2]
        %late = linalg.exp ins(%x2 : R) outs(%x2 : R) -> R
        %r = linalg.sub ins(%late, %moved : R, R) outs(%x2 : R) -> R"""
    yield "transposed_epilogue", Case(body, [x, w, other], (np.exp(other) - sums).astype("float32"))


CASES = dict(named_cases()) | dict(composed_cases())


def test_every_named_op_that_converts_has_a_case():
    refused = {*QUANTIZED, *(name for name in NAMES if re.match("pooling.*unsigned", name))}
    assert set(NAMES) - refused <= set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_result(name):
    CASES[name].check_everywhere()


@pytest.mark.parametrize("name", [name for name in CASES if re.search(r"conv_\dd", name)])
def test_a_named_convolution_becomes_one_convolution(name):
    assert print_ir(converted(CASES[name].text())).count("conv.convolution") == 1


def converted(text):
    module = parse_module(text)
    run_passes(module, parse_pipeline("convert-linalg-to-conv"))
    return module


@cache
def all_cases():
    return "".join(case.text(name) for name, case in CASES.items())


@needs_mlir
@pytest.mark.parametrize(
    ("generic_form", "flag"),
    [
        (False, "--linalg-generalize-named-ops"),
        (False, "--mlir-print-op-generic"),
        (True, "--linalg-generalize-named-ops"),
        (True, "--mlir-print-local-scope"),
    ],
)
def test_mlir_gives_each_op_the_same_meaning(generic_form, flag):
    """MLIR reads what we print, and prints it back, perhaps with its own subscripts and bodies."""
    ours = print_ir(parse_module(all_cases()), generic=generic_form)
    theirs = subprocess.run(["mlir-opt-22", flag], input=ours, capture_output=True, text=True)
    assert theirs.returncode == 0, theirs.stderr
    module = converted(theirs.stdout)
    for name, case in CASES.items():
        case.check_interpreted(module, name)
