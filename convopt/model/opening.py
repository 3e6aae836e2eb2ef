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
from convopt.model.onnx_source import OnnxSource, open_onnx_file
from convopt.model.source import MlirSource, Source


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
    is_path = isinstance(given, str | os.PathLike)
    if is_path and not (path := os.fsdecode(given)).lower().endswith(".onnx"):
        return MlirSource(parse_module(read_source(path), path, weights=weights_beside(path)))
    if not is_path and type(given).__name__ != "ModelProto":
        raise Error(
            f"cannot compile a {type(given).__name__}; "
            "give a path, MLIR text, an xDSL module or an onnx.ModelProto"
        )
    return open_onnx_file(given, use_cache) if is_path else OnnxSource(copy.deepcopy(given))
