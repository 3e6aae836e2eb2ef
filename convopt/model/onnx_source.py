"""An ONNX model as a source, whose inputs may have symbolic dimensions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error
from convopt.frontend.onnx import check_supported, import_onnx, input_ports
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

    def unknown_shapes(self, shapes: Shapes) -> list[str]:
        open_ended = [
            name
            for name in self.names
            if (shape := self._ports[name].shape) is None
            or not all(isinstance(n, int) for n in shape)
        ]
        if unknown := [name for name in open_ended if name not in shapes]:
            check_supported(self._model)
        return unknown

    def example_port(self, name: str, shapes: Shapes) -> Port:
        port = self._ports[self.require_input(name)]
        if (shape := shapes.get(name, port.shape)) is None:
            raise Error(f"the model does not say what shape '{name}' has")
        return Port(name, tuple(n if isinstance(n, int) else 1 for n in shape), port.dtype)

    def bind(self, constants: Mapping[str, Any]) -> None:
        self._constants |= {name: np.array(array) for name, array in constants.items()}

    def module(self, shapes: Shapes) -> ModuleOp:
        return import_onnx(self._model, shapes, self._constants)
