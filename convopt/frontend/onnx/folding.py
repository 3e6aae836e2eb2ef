"""Evaluating a node whose inputs are all known.

The interpreter runs what the node's converter emits, so a constant gives the same result as an
input would. ONNX's reference implementation takes the ops and the types that have no run-time form.
"""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper
from xdsl.ir import Block

from convopt.dialects.constants import constant_elements, to_array
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, require_storable
from convopt.frontend.onnx.files import Array, numpy_type
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.tensors import Tensor
from convopt.runtime.interpreter import evaluate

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
# Exporters standardise weights with these, and the result must be a constant filter.
_NORMS = ("BatchNormalization", "InstanceNormalization")
# The reference sums in the type that it is given, and in f16 a sum stops growing at 2048.
_SUMMED_IN_F64 = ("CumSum", "ReduceL1")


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


def can_fold(kind: str, node: Node) -> bool:
    is_foldable = kind in FOLDABLE or kind in _NORMS
    return is_foldable and all(tensor.array is not None for tensor in node.present)


def fold(node: Node) -> list[Tensor]:
    if (proto := node.proto).op_type in _NORMS:
        return [_as_at_run_time(CONVERTERS[proto.op_type], node)]
    feeds = {name: t.array for name, t in zip(proto.input, node.inputs) if t is not None}
    _require_modest_results(node, feeds)
    if converter := CONVERTERS.get(proto.op_type):
        with suppress(Error):  # Constants may have types that inputs may not, such as uint64.
            return [_as_at_run_time(converter, node)]
    if proto.op_type not in _SUMMED_IN_F64 or node[0].dtype.kind != "f":
        return _by_reference(node, feeds)
    wide = {n: a.astype(float) if a.dtype.kind == "f" else a for n, a in cast(Any, feeds).items()}
    return [Tensor.constant(cast(Array, t.array), node[0].dtype) for t in _by_reference(node, wide)]


def _as_at_run_time(converter: Converter, node: Node) -> Tensor:
    # Copies, because a tensor remembers the SSA value that it is given in this block.
    inputs = [tensor and Tensor.constant(cast(Array, tensor.array)) for tensor in node.inputs]
    results = converter(node := Node(node.proto, node.opset, inputs), Builder(block := Block()))
    node.require_all_read()
    result = results if isinstance(results, Tensor) else results[0]
    if result.array is not None:
        return Tensor.constant(result.array)
    arrays: dict[Any, Array] = {}
    for op in block.ops:
        elements = constant_elements(value := op.results[0])
        operands = [arrays[operand] for operand in op.operands]
        arrays[value] = evaluate(op, operands) if elements is None else to_array(elements)
    return Tensor.constant(arrays[result.value]).shifted_to(result.dtype)


def _by_reference(node: Node, feeds: Mapping[str, Any]) -> list[Tensor]:
    from onnx.reference import ReferenceEvaluator  # Slow to load, and most models do without.

    proto = node.proto
    inputs, outputs = (
        [onnx.helper.make_empty_tensor_value_info(name) for name in names]
        for names in (feeds, proto.output)
    )
    graph = onnx.helper.make_graph([proto], "constant", inputs, outputs)
    graph.node[0].domain = ""
    try:
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, dict(feeds))
    except (ValueError, TypeError, IndexError, RuntimeError) as error:
        given = " and ".join(f"{t.dtype} {t.shape}" for t in node.present)
        detail = "ONNX's evaluator says: " + str(error).strip().partition("\n")[0]
        raise Error(f"it cannot be evaluated on its constants, {given}", notes=[detail]) from error
    if not all(isinstance(result, np.ndarray | np.generic) for result in results):
        raise Error("its result is not a tensor")
    return [Tensor.constant(result) for result in results]
