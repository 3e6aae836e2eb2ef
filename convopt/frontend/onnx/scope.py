"""Converting the nodes of a graph in order, and keeping the tensors that they define."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import numpy as np
import onnx

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import initializers_of, read_tensor
from convopt.frontend.onnx.folding import FOLDABLE, can_fold, fold
from convopt.frontend.onnx.node import Node, node_name
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.ops.constants import symbolic_range
from convopt.frontend.onnx.ops.quantized.values import computed
from convopt.frontend.onnx.refusals import blaming, require_text
from convopt.frontend.onnx.shape_arithmetic import fold_sizes
from convopt.frontend.onnx.support import kind_of, live_nodes, names_read
from convopt.frontend.onnx.tensors import Tensor


@contextmanager
def blaming_node(proto: onnx.NodeProto) -> Iterator[None]:
    with blaming(f"the node '{node_name(proto)}' ({proto.op_type})"), np.errstate(all="ignore"):
        yield


def _needs_values(node: Node, build: Builder) -> NoReturn:
    for position in range(len(node.inputs)):
        node.known(position)
    raise Error("it is not supported")


class Scope:
    """The model's graph, or a branch that also sees the tensors of an `outer` scope."""

    def __init__(
        self, graph: onnx.GraphProto, builder: Builder, opset: int, outer: Scope | None = None
    ) -> None:
        self.builder, self._opset, self._outer = builder, opset, outer
        self.tensors: dict[str, Tensor] = {}
        self._initializers = initializers_of(graph)
        self._nodes = live_nodes(graph)
        self._outputs = [output.name for output in graph.output]
        self._used = {name for node in self._nodes for name in names_read(node)}
        self._used.update(self._outputs)

    def convert(self) -> list[Tensor]:
        """The outputs of the graph."""
        for proto in self._nodes:
            with blaming_node(proto):
                self._require_new(proto)
                self._define(proto, self._convert_node(proto))
        return self.results()

    def results(self) -> list[Tensor]:
        return [computed(self.builder, self._tensor(name)) for name in self._outputs]

    def _tensor(self, name: str) -> Tensor:
        if name not in self.tensors and name in self._initializers:
            with blaming(f"the initializer '{name}'"):
                array = read_tensor(self._initializers[name])
                self.tensors[name] = Tensor.constant(array, name=require_text(name))
        if name in self.tensors:
            return self.tensors[name]
        if self._outer is None:
            raise Error(f"'{name}' is no input, initializer or output of a node")
        return self._outer._tensor(name)

    def _convert_node(self, proto: onnx.NodeProto) -> Sequence[Tensor]:
        node = Node(proto, self._opset, [self._tensor(n) if n else None for n in proto.input])
        if can_fold(kind := kind_of(proto), node):
            self._check(proto)
            return fold(node)
        if kind == "If":
            results = self._take_branch(node)
        elif kind in CONVERTERS or any(tensor.sizes is not None for tensor in node.present):
            self._check(proto)
            self.builder.layer = require_text(node_name(proto))
            converter = symbolic_range if kind == "Range" else CONVERTERS.get(kind, _needs_values)
            results = fold_sizes(node, self.builder) or converter(node, self.builder)
        else:
            raise Error("it is not supported" + " on run-time values" * (kind in FOLDABLE))
        node.require_all_read()
        return [results] if isinstance(results, Tensor) else results

    def _take_branch(self, node: Node) -> list[Tensor]:
        """TorchScript exports a test of a dynamic shape as an If. Here all shapes are known."""
        branches = node.attribute("else_branch"), node.attribute("then_branch")
        if (condition := node.known(0)) is None or None in branches:
            raise Error("it needs a condition and two branches")
        return Scope(branches[bool(condition.item())], self.builder, self._opset, self).convert()

    def _check(self, proto: onnx.NodeProto) -> None:
        """The number of inputs and outputs, and the names and types of the attributes."""
        if kind_of(proto) != proto.op_type:
            return  # The checker has no schemas for other domains.
        context = onnx.checker.C.CheckerContext()
        # onnxruntime writes this op into models of any opset.
        opset = max(self._opset, 17) if proto.op_type == "LayerNormalization" else self._opset
        context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
        if proto.domain:  # The checker knows the standard domain only by its empty name.
            proto = onnx.NodeProto.FromString(proto.SerializeToString())
            proto.domain = ""
        onnx.checker.check_node(proto, context)

    def _is_defined(self, name: str) -> bool:
        return name in self.tensors or name in self._initializers

    def _require_new(self, proto: onnx.NodeProto) -> None:
        for name in filter(None, proto.output):
            if self._is_defined(name) or list(proto.output).count(name) > 1:
                raise Error(f"'{name}' is defined twice")

    def _define(self, proto: onnx.NodeProto, results: Sequence[Tensor]) -> None:
        for name in proto.output[len(results) :]:
            if name in self._used:
                raise Error(f"its optional output '{name}' is not supported")
        for name, tensor in zip(proto.output, results):
            if name:
                tensor.name = tensor.name or require_text(name)
                self.tensors[name] = tensor
