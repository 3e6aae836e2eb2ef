"""An ONNX model as a source, whose inputs may have symbolic dimensions.

onnx takes longer to import than a cached model takes to load, so it is imported only when needed.
Stored pickles name the classes of this module by its path, so they must stay here.
"""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xxhash import xxh3_128_hexdigest

from convopt.analysis.calls import EXACT_OUTPUTS, entry_function
from convopt.dimensions import sizes_of_symbols
from convopt.errors import Error
from convopt.frontend.generalizing import generalize, near
from convopt.limits import MAX_ELEMENTS
from convopt.meanwhile import meanwhile
from convopt.model import cache
from convopt.model.source import Shapes, Source
from convopt.ports import OpenPort, Port

# A tensor whose data is in another file has this key, here as protobuf encodes it.
_EXTERNAL_DATA = b"\x0a\x08location"


class _Input(NamedTuple):
    """An `OnnxInput` that can be unpickled without onnx."""

    name: str
    shape: tuple[int | str | None, ...] | None
    dtype: Any


def _inputs_of(model: Any) -> dict[str, _Input]:
    from convopt.frontend.onnx import input_ports

    return {port.name: _Input(port.name, port.shape, port.dtype) for port in input_ports(model)}


class OnnxSource(Source):
    def __init__(self, model: Any) -> None:
        self._model, self._ports = model, _inputs_of(model)
        self._constants: dict[str, Any] = {}

    def _proto(self) -> Any:
        return self._model

    @property
    def names(self) -> list[str]:
        return [name for name in self._ports if name not in self._constants]

    def _symbols(self, shapes: Shapes) -> Mapping[Any, int]:
        """The sizes that `shapes` and the constants give to named dimensions."""
        known = {name: array.shape for name, array in self._constants.items()} | dict(shapes)
        return sizes_of_symbols((p.shape, known.get(name, ())) for name, p in self._ports.items())

    def unknown_shapes(self, shapes: Shapes) -> list[str]:
        symbols = self._symbols(shapes)

        def is_known(name: str) -> bool:
            shape = self._ports[name].shape
            return shape is not None and all(isinstance(n, int) or n in symbols for n in shape)

        return [name for name in self.names if name not in shapes and not is_known(name)]

    def check_kinds(self) -> None:
        from convopt.frontend.onnx.graph import check_kinds

        check_kinds(self._proto(), self._constants)

    def whole(self) -> Any:
        """An `onnx.ModelProto`, in which the bound inputs are initializers."""
        from convopt.frontend.onnx.cutting import with_constants

        return with_constants(self._proto(), self._constants)

    def open_port(self, name: str, shapes: Shapes) -> OpenPort:
        port, symbols = self._ports[name], self._symbols(shapes)
        sizes = (n if isinstance(n, int) else symbols.get(n, n or -1) for n in port.shape or ())
        return OpenPort(name, None if port.shape is None else tuple(sizes), port.dtype)

    @property
    def dimensions(self) -> list[str]:
        sizes = (size for port in self._ports.values() for size in port.shape or ())
        return list(dict.fromkeys(size for size in sizes if isinstance(size, str)))

    def with_dimensions(self, sizes: Mapping[str, int]) -> Source:
        if not sizes or not set(sizes) <= set(self.dimensions):
            return super().with_dimensions(sizes)
        for name, size in sizes.items():
            if not 0 <= size <= MAX_ELEMENTS:
                raise Error(f"the dimension '{name}' cannot have the size {size}")
        graph = (model := self._proto()).graph
        for value in (*graph.input, *graph.value_info, *graph.output):
            for dimension in value.type.tensor_type.shape.dim:
                if dimension.dim_param in sizes:
                    dimension.dim_value = sizes[dimension.dim_param]
        return OnnxSource(model)

    def example_port(self, name: str, shapes: Shapes) -> Port:
        port = self._ports[self.require_input(name)]
        if (shape := shapes.get(name, port.shape)) is None:
            raise Error(f"the model does not say what shape '{name}' has; give it with --shape")
        symbols = self._symbols(shapes)
        sizes = (n if isinstance(n, int) else symbols.get(n, 1) for n in shape)
        return Port(name, tuple(sizes), port.dtype)

    def ending_at(self, outputs: Sequence[str] | None) -> Source:
        if outputs is None:
            return self
        from convopt.frontend.onnx.outputs import with_outputs

        is_list = isinstance(outputs, list | tuple) and all(isinstance(n, str) for n in outputs)
        if not is_list or not outputs:
            raise Error(f"outputs must be a list of one or more names, not {outputs!r}")
        return OnnxSource(with_outputs(self._proto(), outputs))

    def bind(self, constants: Mapping[str, Any]) -> None:
        if constants:
            from convopt.frontend.onnx.ports import bound_arrays

            checked = bound_arrays(self._proto(), constants)
            self._constants |= {name: array.copy() for name, array in checked.items()}

    def module(self, shapes: Shapes) -> ModuleOp:
        from convopt.frontend.onnx import import_onnx

        return import_onnx(self._proto(), shapes, self._constants)


class OnnxPiece(OnnxSource):
    """A piece of a model. `exact` names the outputs whose noise a later piece would magnify."""

    def __init__(self, model: Any, exact: Sequence[str], shapes: Shapes) -> None:
        """`shapes` has those of the inputs that are known in the whole model's symbols."""
        super().__init__(model)
        self._exact, self._shapes = exact, shapes

    def general_module(self, fixed: Shapes, example: Shapes, may_fix: bool = True) -> ModuleOp:
        """It keeps how its inputs' sizes are related, if it can read the symbols off them."""
        if example.keys() <= self._shapes.keys():
            related = near({name: self._shapes[name] for name in example}, example)
            if related:
                return generalize({**fixed, **related}, self.module, may_fix)
        return super().general_module(fixed, example, may_fix)

    def module(self, shapes: Shapes) -> ModuleOp:
        main = entry_function(module := super().module(shapes))
        main.attributes[EXACT_OUTPUTS] = ArrayAttr(map(StringAttr, self._exact))
        return module


class OnnxFile(OnnxSource):
    """The bytes of a file that holds a whole model. They tell the cache which model it is."""

    def __init__(self, data: bytes, digest: str, ports: dict[str, _Input], model: Any) -> None:
        """`model` is None unless the bytes have been parsed already."""
        self._data, self._digest, self._ports, self._model = data, digest, ports, model
        self._constants = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def _proto(self) -> Any:
        import onnx

        if self._model is None:
            self._model = onnx.load_model_from_string(self._data)
        return self._model

    @property
    def file_bytes(self) -> int:
        return len(self._data)

    def digest(self, shapes: Shapes) -> str | None:
        return None if self._constants else f"{self._digest} {sorted(shapes.items())}"

    def module(self, shapes: Shapes) -> ModuleOp:
        module, self._model = super().module(shapes), None  # That frees a copy of the weights.
        return module


def open_onnx(data: bytes, path: str | None, use_cache: bool) -> OnnxSource:
    """The cache remembers the inputs of each model that it has seen."""
    if not use_cache:
        return OnnxSource(_parse(path, data))
    # A quick hash tells that a file is new. Only the slow one can tell that it is not.
    key, digest = cache.key_of(xxh3_128_hexdigest(data)), hashlib.sha256()
    if (seen := cache.load(key)) and seen[0] == hashlib.sha256(data).hexdigest():
        return OnnxFile(data, seen[0], seen[1], None)
    with meanwhile(partial(digest.update, data)):
        model = _parse(path, data)
    if _EXTERNAL_DATA in data:
        return OnnxSource(model)
    cache.store({key: (seen := (digest.hexdigest(), _inputs_of(model)))})
    return OnnxFile(data, *seen, model)


def _parse(path: str | None, data: bytes) -> Any:
    from convopt.frontend.onnx import load_onnx

    return load_onnx(path, data)
