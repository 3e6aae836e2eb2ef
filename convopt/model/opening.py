"""Finding out which kind of source the user has given: MLIR in any form, or ONNX."""

import copy
import os
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import functions_of
from convopt.dialects.context import adopt, new_context
from convopt.dialects.names import settle_names
from convopt.dialects.parser import parse_module, read_source, weights_beside
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.files import read_input
from convopt.model.onnx_source import OnnxSource, open_onnx
from convopt.model.source import MlirSource, Source

# The tag of a model's first field, its IR version. As text it would be a backspace.
_ONNX_START = b"\x08"


def open_source(given: Any, use_cache: bool = False) -> Source:
    """A snapshot: nothing that happens to `given` afterwards changes it."""
    if isinstance(given, ModuleOp):
        adopt(module := given.clone(), new_context())
        verify(module)
        for function in functions_of(module).values():
            settle_names(function)
        return MlirSource(module)
    # MLIR text has a function, and so a brace; a path that exists wins all the same.
    if isinstance(given, str) and "{" in given and not os.path.isfile(given):
        return MlirSource(parse_module(given.removeprefix("\ufeff")))
    if isinstance(given, str | os.PathLike):
        return _open_file(os.fsdecode(given), use_cache)
    if isinstance(given, bytes | bytearray | memoryview):
        return open_onnx(bytes(given), None, use_cache)
    if type(given).__name__ != "ModelProto":
        raise Error(
            f"cannot compile a {type(given).__name__}; "
            "give a path, MLIR text, an xDSL module, an onnx.ModelProto or its bytes"
        )
    return OnnxSource(copy.deepcopy(given))


def _open_file(path: str, use_cache: bool) -> Source:
    data = read_input(path)  # Only once, since it may be a pipe.
    if path.lower().endswith(".onnx") or data.startswith(_ONNX_START):
        return open_onnx(data, None if path == "-" else path, use_cache)
    text = read_source(path, data)
    del data
    return MlirSource(parse_module(text, path, weights=weights_beside(path)))
