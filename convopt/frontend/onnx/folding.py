"""Evaluating a node whose inputs are all known, with ONNX's reference implementation."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convopt.errors import Error
from convopt.frontend.onnx.builder import require_storable
from convopt.frontend.onnx.files import numpy_type
from convopt.frontend.onnx.node import Node
from convopt.frontend.onnx.tensors import Tensor

# Pure functions of small tensors. The reference is slow or wrong on some of the other ops
# (pooling borders, grouped ConvTranspose, old Softmax), and random ones must not be frozen.
_NAMES = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot
    BitwiseOr BitwiseXor Ceil Clip Compress Cos Cosh CumSum Div Einsum Equal Erf Exp EyeLike Floor
    GatherElements GatherND Gemm Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log MatMul Max
    Mean Min Mod Mul Neg NonZero Not OneHot Or Pow Range Reciprocal ReduceL1 ReduceL2 ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Round ScatterElements ScatterND
    Sigmoid Sign Sin Sinh Sqrt Sub Sum Tan Tanh TopK Trilu Where Xor
"""
FOLDABLE = frozenset(_NAMES.split())


def _require_modest_results(node: Node, feeds: Mapping[str, Any]) -> None:
    """Broadcasting, Range and OneHot make a large result from small inputs."""
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    }
    scalars = {name: numpy_helper.from_array(a) for name, a in feeds.items() if a.size == 1}
    schema = onnx.defs.get_schema(node.proto.op_type, node.opset)
    try:
        inferred = onnx.shape_inference.infer_node_outputs(schema, node.proto, types, scalars)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return  # The evaluator accepts more types than the schemas do.
    for result in (type_.tensor_type for type_ in inferred.values()):
        shape = [dimension.dim_value for dimension in result.shape.dim]
        require_storable(shape, numpy_type(result.elem_type))


def fold(node: Node) -> list[Tensor]:
    from onnx.reference import ReferenceEvaluator  # Slow to load, and most models do without.

    proto = node.proto
    feeds = {name: t.array for name, t in zip(proto.input, node.inputs) if t is not None}
    _require_modest_results(node, feeds)
    inputs, outputs = (
        [onnx.helper.make_empty_tensor_value_info(name) for name in names]
        for names in (feeds, proto.output)
    )
    graph = onnx.helper.make_graph([proto], "constant", inputs, outputs)
    graph.node[0].domain = ""
    try:
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
    except (ValueError, TypeError, IndexError, RuntimeError) as error:
        given = " and ".join(f"{t.dtype} {t.shape}" for t in node.present)
        detail = "ONNX's evaluator says: " + str(error).strip().partition("\n")[0]
        raise Error(f"it cannot be evaluated on its constants, {given}", notes=[detail]) from error
    if not all(isinstance(result, np.ndarray | np.generic) for result in results):
        raise Error("its result is not a tensor")
    return [Tensor.constant(result) for result in results]
