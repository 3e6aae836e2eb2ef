"""A quick part of benchmarks/fuzz_inputs.py and differential.py, and what their long runs found."""

from collections import Counter

import numpy as np
import pytest
from children import run_capped
from differential_checks import TOLERANCE, check_quantized_network
from fuzzing import FUZZERS, fuzz
from onnx_models import model_of
from qdq_networks import results_from

import convopt
from convopt.dialects.parser import parse_module


@pytest.mark.parametrize("kind", FUZZERS)
def test_damaged_input_succeeds_or_is_refused(kind):
    counts = Counter(stage for seed in range(1, 121) for stage in fuzz(kind, seed, deep_every=30))
    assert counts["transformed"] >= 5
    assert counts["refused"] >= (0 if kind == "records" else 30)


@pytest.mark.parametrize("seed", range(2))
def test_a_quantised_random_network_agrees_with_onnxruntime(seed):
    assert check_quantized_network(seed)[0]["Networks with quantised tensors"]


def test_one_wrong_step_is_told_from_a_tie():
    model = model_of(
        "(float[2] x) => (float[2] y)",
        "q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero)",
        scale=np.float32(1),
        zero=np.int8(0),
    )
    image = np.float32([2.5, 7.4])
    assert results_from(model, image, {"q": np.int8([3, 7])}, TOLERANCE)[0].tolist() == [3, 7]
    with pytest.raises(AssertionError, match="q is 0.600 steps"):
        results_from(model, image, {"q": np.int8([2, 8])}, TOLERANCE)


def test_a_string_that_is_not_closed_is_refused_at_once():
    def parse():
        with pytest.raises(convopt.Error, match="<text>:1:21: .* closing string"):
            convopt.compile('func.func @main() { "' + "x" * 100)

    assert run_capped(parse) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func @main(%x: f32) { conv.yield %x : f32 }", "@main must end with a return"),
        ("func.func @main(%x: vector<0xf32>) { return }", "must have from 1 to 1024 lanes"),
        ('"func.func"() : () -> ()', "'func.func' must have one region, not 0"),
        ('"func.func"() <{sym_name = "f"}> ({ func.return }) : () -> ()', "needs a function_type"),
        ('"builtin.module"() ({ ^a: ^b: }) : () -> ()', "must have one region of one block"),
        ('"affine.for"() ({}) : () -> ()', "first argument is the induction variable"),
        ('"affine.for"() ({ affine.yield }) : () -> ()', "argument is the induction variable"),
        ("%x:0 = arith.constant 1 : i32", "%x must stand for at least one result"),
        (
            "%x = arith.constant dense<0xFF800000> : tensor<2xbf16>",
            "malformed 'arith.constant': a number in it is too large for its type",
        ),
        ("!t = vector<2xf32>\n#a = dense<[300]> : tensor<1xi1>", "malformed attribute or type: "),
        (
            'linalg.generic {indexing_maps = [], iterator_types = ["x"]}',
            '"x" is not an iterator type; those are parallel',
        ),
        (
            "%a = memref.alloc() : memref<4xf32>\n"
            "%b = memref.subview %a[0] [4] [] : memref<4xf32> to memref<4xf32>",
            "needs an offset, a size and a stride for each dimension",
        ),
        (
            "%a = memref.alloc() : memref<2x2xf32>\n"
            "%b = memref.collapse_shape %a [[0], [1]] : memref<2x2xf32> into memref<4xf32>",
            "must put 2 dimensions into 1 groups",
        ),
        ("linalg.reduce { func.func }", "needs an op of scalars such as arith.addf, not 'func"),
        ("linalg.reduce { arith.addf } dimensions = [0]", "takes 2 operands, but the body has 0"),
        (
            """func.func @main(%a: tensor<4xf32>, %b: tensor<4x4x4xf32>) {
              linalg.broadcast ins(%a : tensor<4xf32>) outs(%b : tensor<4x4x4xf32>)
                  dimensions = [0, 0]
              return
            }""",
            "'linalg.broadcast': it has the wrong number of .* dimensions",
        ),
    ],
)
def test_what_the_long_runs_found(text, message):
    with pytest.raises(convopt.Error, match=message):
        parse_module(text)
