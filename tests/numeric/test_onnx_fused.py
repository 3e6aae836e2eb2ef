"""The ops that onnxruntime's optimiser writes, against onnxruntime itself."""

import numpy as np
import onnx
import pytest
from onnx_models import (
    AS_IMPORTED,
    assert_matches_onnxruntime,
    model_of,
    normal,
    onnxruntime,
    single_node,
)

import convopt
from convopt.frontend.onnx import import_onnx

IMAGE, FILTER = [1, 4, 5, 6], normal(6, 2, 3, 3)


def fused(op, shape, *constants, **attributes):
    model = single_node(op, shape, *constants, domain="com.microsoft", **attributes)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def conv(activation, *extras, **attributes):
    return fused("FusedConv", IMAGE, FILTER, *extras, group=2, activation=activation, **attributes)


def gemm(activation, **attributes):
    return fused(
        "FusedGemm",
        [3, 4],
        normal(5, 4),
        normal(5),
        transB=1,
        alpha=0.5,
        activation=activation,
        **attributes,
    )


@pytest.mark.parametrize(
    "model",
    [
        conv(None),
        conv("Relu", normal(6), normal(1, 6, 3, 4)),
        conv("Tanh", None, normal(1, 6, 3, 4)),
        conv("Sigmoid", pads=[1, 0, 1, 2], strides=[2, 1]),
        conv("LeakyRelu", activation_params=[0.3]),
        conv("Clip", activation_params=[-0.5, 2.0]),
        conv("HardSigmoid", activation_params=[0.3, 0.4]),
        *map(gemm, ["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"]),
        gemm("LeakyRelu", activation_alpha=0.3),
        gemm("Elu", activation_alpha=0.3),
        gemm("Selu", activation_alpha=1.3, activation_gamma=0.7),
        gemm("HardSigmoid", activation_alpha=0.3, activation_beta=0.4),
        fused("QuickGelu", [3, 7]),
        fused("QuickGelu", [3, 7], alpha=1.0),
        fused("Gelu", [3, 7]),
        fused("BiasGelu", [3, 7], normal(7)),
        fused("FastGelu", [3, 7]),
        fused("FastGelu", [3, 7], normal(7)),
        fused("FusedMatMul", [2, 4, 3], normal(5, 4), transA=1, transB=1, alpha=0.25),
        fused("FusedMatMul", [3, 2, 4], normal(5, 2, 4), transBatchA=1, transBatchB=1, transB=1),
        fused("FusedMatMul", [4], normal(4, 5), transA=1),
        fused("SkipLayerNormalization", [2, 3, 8], normal(2, 3, 8, seed=1), normal(8)),
        fused("SkipLayerNormalization", [2, 3, 8], normal(1, 3, 8), *normal(3, 8), epsilon=0.1),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_each_op(model):
    assert_matches_onnxruntime(model, **AS_IMPORTED)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (conv("Cosine"), "activation = Cosine is not supported"),
        (conv("Clip", activation_params=[1.0]), "Clip needs 2 activation_params"),
        (gemm("Relu", activation_alpha=2.0), "activation_alpha is not supported"),
        (fused("Gelu", [2], normal(2)), "at most 1 inputs"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(convopt.Error, match=message):
        import_onnx(model)


def test_a_saved_model_has_the_kernels_of_the_original(tmp_path):
    body = """
        a = Conv(x, w)  b = Relu(a)  c = Conv(b, v)  d = Sigmoid(c)  e = Mul(c, d)
        f = Flatten(e)  g = Gemm(f, u)  y = Tanh(g)"""
    weights = {
        "w": normal(8, 4, 3, 3),
        "v": normal(2, 8, 1, 1),
        "u": normal(24, 5) / np.float32(99),
    }
    model = model_of(f"(float{IMAGE} x) => (float[1, 5] y)", body, **weights)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "saved.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    saved = onnx.load(path)
    assert {"FusedConv", "QuickGelu", "FusedGemm"} <= {node.op_type for node in saved.graph.node}
    assert_matches_onnxruntime(saved)
    kinds = [[layer.kind for layer in convopt.compile(m).layers] for m in (model, saved)]
    assert kinds[0] == kinds[1]
