"""Reading a model, and the tensors in it."""

import os
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, numpy_helper

from convopt.errors import Error
from convopt.files import read_file
from convopt.frontend.onnx.refusals import blaming

Array = NDArray[Any]


def load_onnx(path: str | os.PathLike[str], data: bytes | None = None) -> onnx.ModelProto:
    """`data` is the file's contents, if they have been read.

    onnx itself refuses external data that lies outside the model's folder.
    """
    with blaming(f"cannot read {path} as an ONNX model"):
        model = onnx.load_model_from_string(read_file(path) if data is None else data)
        if not model.HasField("graph"):
            raise Error("it has no graph")
        onnx.load_external_data_for_model(model, os.path.dirname(os.path.abspath(path)))
    return model


def read_tensor(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
    if isinstance(tensor, onnx.SparseTensorProto):
        values, places = read_tensor(tensor.values), read_tensor(tensor.indices)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        ends = dense.shape if places.ndim == 2 else dense.size
        is_shaped = places.shape in ((values.size,), (values.size, dense.ndim))
        if places.dtype.kind != "i" or not is_shaped or ((places < 0) | (places >= ends)).any():
            raise Error(f"its indices must give each value a place in the shape {dense.shape}")
        if places.ndim == 2:
            places = np.ravel_multi_index(tuple(places.T), dense.shape)
        dense.flat[places] = values
        return dense
    # `to_array` would look for the file in the working directory.
    if external_data_helper.uses_external_data(tensor):
        raise Error("its data is in an external file that was not loaded; give the model's path")
    if min(tensor.dims, default=0) < 0:
        raise Error(f"{list(tensor.dims)} is not a shape")
    dtype = numpy_type(tensor.data_type)
    try:
        return numpy_helper.to_array(tensor)
    except ValueError:
        raise Error(f"its data does not fit {dtype} of shape {tuple(tensor.dims)}") from None


def initializers_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto | onnx.SparseTensorProto]:
    sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
    return {**sparse, **{tensor.name: tensor for tensor in graph.initializer}}


def numpy_type(code: int) -> np.dtype[Any]:
    """The dtype for a number of `TensorProto.DataType`."""
    if code not in onnx.helper.get_all_tensor_dtypes():
        raise Error(f"{code} is not an element type")
    return onnx.helper.tensor_dtype_to_np_dtype(code)
