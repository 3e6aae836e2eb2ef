"""ONNX's own tests of the supported ops.

Every fourth runs natively through the default pipeline, or all with ALL_NATIVELY=1. The others are
interpreted as imported. `pytest -s` prints the counts.
"""

import os
import re
import warnings
from collections import Counter
from functools import cache
from itertools import cycle

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx_models import AS_IMPORTED, as_list

import convopt
from convopt.frontend.onnx import import_onnx
from convopt.frontend.onnx.ops import CONVERTERS

# Every input of these ops but the first is a shape, an axis or a mode.
SHAPE_LIKE = re.compile(
    "Dropout|Expand|Pad|Reduce.*|Reshape|Resize|Slice|Split|Squeeze|Tile|Unsqueeze|Upsample"
)
QUANTIZED = re.compile(".*[qQ]uantizeLinear|QLinear.*|.*Integer")
NARROW_FLOATS_AND_PACKED = re.compile("e4m3|e5m2|e8m0|float4|float6|int4|int2")
NOT_COUNTED = re.compile(
    "training|resize.*crop|attention.*(past|qk_matmul|nonpad|window|padded_kv)"
)


@cache
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:  # Not has been the same since opset 1, which its cases ask for.
        for entry in case.model.opset_import if case.name.startswith("test_not_") else ():
            entry.version = 7
    return [
        case
        for case in cases
        if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in CONVERTERS
    ]


def arrays_of(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def is_f32_inference(case):
    """Its data is f32, and any other type that it has is one of shapes or masks."""
    ports = [*case.model.graph.input, *case.model.graph.output]
    types = {port.type.tensor_type.elem_type for port in ports}
    tensor = onnx.TensorProto
    is_f32 = tensor.FLOAT in types and types <= {tensor.FLOAT, tensor.INT64, tensor.BOOL}
    return is_f32 and not NOT_COUNTED.search(case.name)


def outcome(case, free=None, **options):
    """Only the importer may refuse: what it accepts has to compile and be right."""
    inputs, expected = map(arrays_of, case.data_sets[0])
    op, names = case.model.graph.node[0].op_type, [port.name for port in case.model.graph.input]
    if free is None:
        free = 0 if op == "ConstantOfShape" else 1 if SHAPE_LIKE.fullmatch(op) else len(inputs)
    bound = names[1:2] if op in ("GatherND", "ScatterElements", "ScatterND") else names[free:]
    given = dict(zip(names, inputs))
    try:
        module = import_onnx(case.model, constants={name: given.pop(name) for name in bound})
    except convopt.Error as error:
        assert re.search("not supported|supported on|must be a tensor", error.message), case.name
        return "refused"
    model = convopt.compile(module, threads=1, cache=False, **options)
    for result, reference in zip(as_list(model(**given)), expected, strict=True):
        bounds = (case.rtol, max(case.atol, 1e-6)) if result.dtype.kind == "f" else (0, 0)
        np.testing.assert_allclose(result, reference, *bounds, err_msg=case.name, strict=True)
    return "passed"


def test_none_is_wrong_and_nearly_all_f32_cases_pass(remarks):
    ways = [{}] if os.environ.get("ALL_NATIVELY") else [{}, *[AS_IMPORTED] * 3]
    outcomes = [(case, outcome(case, **way)) for case, way in zip(node_cases(), cycle(ways))]
    counted = {case.name: result for case, result in outcomes if is_f32_inference(case)}
    refused = [name for name, result in counted.items() if result == "refused"]
    print("\nall:", dict(Counter(result for _, result in outcomes)))
    print("f32 inference:", dict(Counter(counted.values())), *refused, sep="\n  ")
    assert len(refused) <= 0.05 * len(counted), refused
    assert len(counted) > 400
    assert remarks == []


@pytest.mark.parametrize(("backend", "free"), [("numpy", None), ("native", 1), ("numpy", 0)])
def test_every_quantised_case_of_8_or_16_bit_integers_passes(backend, free):
    """`free` inputs arrive at run time, and None stands for all."""
    cases = [
        case
        for case in node_cases()
        if QUANTIZED.fullmatch(case.model.graph.node[0].op_type)
        and not NARROW_FLOATS_AND_PACKED.search(case.name)
    ]
    print(f"\nquantised: {len(cases)}")
    assert [case.name for case in cases if outcome(case, free, backend=backend) != "passed"] == []
    assert len(cases) > 20
