"""An ONNX model as a source, whose inputs may have symbolic dimensions."""

from collections.abc import Mapping
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error
from convopt.frontend.onnx import check_supported, import_onnx, input_ports
from convopt.frontend.onnx.ports import bound_arrays
from convopt.model.signature import Port
from convopt.model.source import Shapes, Source


class OnnxSource(Source):
    def __init__(self, model: Any) -> None:
        self._model = model
        self._ports = {port.name: port for port in input_ports(model)}
        self._constants: dict[str, Any] = {}

    @property
    def names(self) -> list[str]:
        return [name for name in self._ports if name not in self._constants]

    def _symbols(self, shapes: Shapes) -> dict[str | None, int]:
        """The sizes that `shapes` and the constants give to named dimensions."""
        known = {name: array.shape for name, array in self._constants.items()} | dict(shapes)
        return {
            symbol: size
            for name, port in self._ports.items()
            for symbol, size in zip(port.shape or (), known.get(name, ()))
            if isinstance(symbol, str)
        }

    def unknown_shapes(self, shapes: Shapes) -> list[str]:
        symbols = self._symbols(shapes)

        def is_known(name: str) -> bool:
            shape = self._ports[name].shape
            return shape is not None and all(isinstance(n, int) or n in symbols for n in shape)

        if unknown := [name for name in self.names if name not in shapes and not is_known(name)]:
            check_supported(self._model, self._constants)  # Now, not at the first call.
        return unknown

    def example_port(self, name: str, shapes: Shapes) -> Port:
        port = self._ports[self.require_input(name)]
        if (shape := shapes.get(name, port.shape)) is None:
            raise Error(f"the model does not say what shape '{name}' has; give it with --shape")
        symbols = self._symbols(shapes)
        sizes = (n if isinstance(n, int) else symbols.get(n, 1) for n in shape)
        return Port(name, tuple(sizes), port.dtype)

    def bind(self, constants: Mapping[str, Any]) -> None:
        checked = bound_arrays(self._model, constants)
        self._constants |= {name: array.copy() for name, array in checked.items()}

    def module(self, shapes: Shapes) -> ModuleOp:
        return import_onnx(self._model, shapes, self._constants)
