"""Reading a model, and the tensors in it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, numpy_helper

from convopt.errors import Error
from convopt.files import read_file
from convopt.frontend.onnx.refusals import blaming

Array = NDArray[Any]


def load_onnx(path: str | os.PathLike[str] | None, data: bytes | None = None) -> onnx.ModelProto:
    """`data` is the file's contents, if they have been read, or a model that has no file."""
    with blaming(f"cannot read {'the bytes' if path is None else path} as an ONNX model"):
        model = onnx.load_model_from_string(read_file(path or "") if data is None else data)
        if not model.HasField("graph"):
            raise Error("it has no graph")
        for tensor in external_data_helper._get_all_tensors(model):
            if external_data_helper.uses_external_data(tensor):
                if path is None:
                    raise Error(f"'{tensor.name}' is in an external file; give the model's path")
                _load_external_data(tensor, Path(path).absolute())
    return model


def _load_external_data(tensor: onnx.TensorProto, model: Path) -> None:
    """onnx itself refuses a link, and any file outside the folder that it is given.

    In a Hugging Face cache, the model and its data are both links to blobs. The place of the
    model's blob is the model's own too, so a link that leads there is followed.
    """
    folder = model.parent
    for entry in tensor.external_data if model.is_symlink() else ():
        if entry.key == "location" and not (name := Path(entry.value)).anchor:
            blob = (model.parent / name).resolve()
            if ".." not in name.parts and _home_of(blob) == _home_of(model.resolve()):
                folder, entry.value = blob.parent, blob.name
    external_data_helper.load_external_data_for_tensor(tensor, str(folder))


def _home_of(blob: Path) -> Path:
    """Its folder, or the whole cache if that has a store of blobs which repositories share.

    Then large files are in `CACHE/blobs/PREFIX`, and small ones in `CACHE/REPOSITORY/blobs`.
    """
    cache = blob.parent.parent.parent
    has_store = (cache / "blobs" / ".huggingface-shared-blobs").is_file()
    return cache if has_store and "blobs" in blob.parts[-3:-1] else blob.parent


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
