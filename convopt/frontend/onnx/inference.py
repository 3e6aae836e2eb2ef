"""The types of the results of a node that is not imported, as far as ONNX's own rules give them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.support import branches_of, kind_of
from convopt.limits import MAX_RANK
from convopt.sizes import is_symbolic

_LONGEST_PARAMETER = 2 * MAX_RANK  # No rule reads a longer input than the pads of all axes.


def label_of(size: Any) -> str:
    return str(size).replace("@", "")


def tensor_type(dtype: np.dtype[Any], shape: Sequence[Any] | None) -> onnx.TypeProto:
    """A `Size` becomes a named dimension, which ONNX's rules pass on where they can."""
    sizes = shape and [
        label_of(size) if is_symbolic(size) else size if isinstance(size, int) else None
        for size in shape
    ]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), sizes)


def sizes_of(type_: onnx.TypeProto, named: Mapping[str, Any] = {}) -> tuple[int, ...] | None:
    """With -1 for a size that is neither known nor `named`. None if even the rank is not known."""
    if not type_.tensor_type.HasField("shape"):
        return None
    dimensions = type_.tensor_type.shape.dim
    return tuple(
        max(d.dim_value, -1) if d.HasField("dim_value") else named.get(d.dim_param, -1)
        for d in dimensions
    )


def result_types(
    node: onnx.NodeProto,
    model: onnx.ModelProto,
    types: Mapping[str, onnx.TypeProto],
    arrays: Mapping[str, Array],
) -> dict[str, onnx.TypeProto]:
    """`types` and `arrays` are those of what it reads. A type that is not known is empty."""
    found: dict[str, onnx.TypeProto] = {}
    # There are no rules for other domains. An invalid node is reported by whoever must run it.
    with suppress(Exception):
        opset = next(e.version for e in model.opset_import if e.domain in ("", "ai.onnx"))
        schema = onnx.defs.get_schema(kind_of(node), opset)
        _forget_declared_shapes(node := deepcopy(node))
        small = {name: a for name, a in arrays.items() if a.size <= _LONGEST_PARAMETER}
        data = {name: numpy_helper.from_array(array) for name, array in small.items()}
        found = onnx.shape_inference.infer_node_outputs(
            schema, node, dict(types), data, opset_imports=list(model.opset_import)
        )
    given = {d.dim_param for type_ in types.values() for d in type_.tensor_type.shape.dim}
    return {name: _without_symbols(found.get(name), given) for name in node.output if name}


def _forget_declared_shapes(node: onnx.NodeProto) -> None:
    """Exporters leave the sizes of their example in the branches, which then hold for no other."""
    for branch in branches_of(node):
        del branch.value_info[:]
        for value in (*branch.input, *branch.output):
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
        for inner in branch.node:
            _forget_declared_shapes(inner)


def _without_symbols(type_: onnx.TypeProto | None, kept: Collection[str]) -> onnx.TypeProto:
    """The rules make up the same names for each node, and equal names would mean equal sizes."""
    for dimension in type_.tensor_type.shape.dim if type_ else ():
        if (dimension.dim_param and dimension.dim_param not in kept) or dimension.dim_value < 0:
            dimension.Clear()
    return type_ or onnx.TypeProto()
