"""From an ONNX graph to `@main`, one node after the other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from convopt.analysis.calls import INPUT_NAMES, OUTPUT_NAMES
from convopt.dialects.names import settle_names
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, name_hint
from convopt.frontend.onnx.files import initializers_of, read_tensor
from convopt.frontend.onnx.folding import FOLDABLE, fold
from convopt.frontend.onnx.node import Node, node_name
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.ports import bound_arrays, input_ports, static_shapes
from convopt.frontend.onnx.refusals import blaming, require_text
from convopt.frontend.onnx.support import check_supported, live_nodes, opset_of, without_functions
from convopt.frontend.onnx.tensors import Tensor, element_type


def import_onnx(
    model: onnx.ModelProto,
    shapes: Mapping[str, Sequence[int]] = {},
    constants: Mapping[str, Any] = {},
) -> ModuleOp:
    """A module with `@main` on static tensors.

    `shapes` fixes symbolic dimensions. `constants` binds inputs, which are then not arguments,
    and replaces initializers.
    """
    model = without_functions(model)
    bound = bound_arrays(model, constants)
    check_supported(model, bound)
    ports = input_ports(model)
    sizes = static_shapes(ports, shapes, bound)
    arguments = [port for port in ports if port.name not in bound]
    outputs = [require_text(output.name) for output in model.graph.output]
    if not outputs:
        raise Error("the model has no outputs")

    importer = _Importer(model, block := Block())
    for name, array in bound.items():
        importer.tensors[name] = Tensor.constant(array, name=name)
    for port in arguments:
        with blaming(f"the input '{port.name}'"):
            type_ = TensorType(element_type(port.dtype), sizes[port.name])
            argument = block.insert_arg(type_, len(block.args))
            argument.name_hint = name_hint(port.name)
            importer.tensors[port.name] = Tensor.of(argument)
    importer.convert_nodes()
    results = []
    for name in outputs:
        with blaming(f"the output '{name}'"):
            results.append(importer.builder.value(importer.tensor(name)))
    block.add_op(ReturnOp(*results))
    for op in reversed(list(block.ops)):
        if op.results and op.results[0].first_use is None:
            block.erase_op(op)

    main = FuncOp("main", (block.arg_types, [result.type for result in results]), Region(block))
    main.attributes[INPUT_NAMES] = ArrayAttr(StringAttr(port.name) for port in arguments)
    main.attributes[OUTPUT_NAMES] = ArrayAttr(map(StringAttr, outputs))
    settle_names(main)
    verify(module := ModuleOp([main]))
    return module


class _Importer:
    def __init__(self, model: onnx.ModelProto, block: Block) -> None:
        self.builder = Builder(block)
        self.tensors: dict[str, Tensor] = {}
        self._opset = opset_of(model)
        self._initializers = initializers_of(model.graph)
        self._nodes = live_nodes(model.graph)
        self._used = {name for node in self._nodes for name in node.input if name}
        self._used |= {output.name for output in model.graph.output}
        self._checker = onnx.checker.C.CheckerContext()
        self._checker.ir_version = onnx.IR_VERSION
        self._checker.opset_imports = {"": self._opset, "ai.onnx": self._opset}

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            if name not in self._initializers:
                raise Error(f"'{name}' is no input, initializer or output of an earlier node")
            with blaming(f"the initializer '{name}'"):
                array = read_tensor(self._initializers[name])
                self.tensors[name] = Tensor.constant(array, name=require_text(name))
        return self.tensors[name]

    def convert_nodes(self) -> None:
        for proto in self._nodes:
            subject = f"the node '{node_name(proto)}' ({proto.op_type})"
            with blaming(subject), np.errstate(all="ignore"):
                self._define(proto, self._convert(proto))

    def _convert(self, proto: onnx.NodeProto) -> Sequence[Tensor]:
        self._check(proto)
        node = Node(proto, self._opset, [self.tensor(n) if n else None for n in proto.input])
        if proto.op_type in FOLDABLE and all(t.array is not None for t in node.present):
            return fold(node)
        if proto.op_type not in CONVERTERS:
            raise Error("it is supported only on inputs that are known at compile time")
        self.builder.layer = require_text(node_name(proto))
        results = CONVERTERS[proto.op_type](node, self.builder)
        if node.unread:
            raise Error(f"the attribute {min(node.unread)} is not supported")
        return [results] if isinstance(results, Tensor) else results

    def _check(self, proto: onnx.NodeProto) -> None:
        """The number of inputs and outputs, and the names and types of the attributes."""
        if proto.domain:
            proto = onnx.NodeProto.FromString(proto.SerializeToString())
            proto.domain = ""
        onnx.checker.check_node(proto, self._checker)

    def _define(self, proto: onnx.NodeProto, results: Sequence[Tensor]) -> None:
        for name in proto.output[len(results) :]:
            if name in self._used:
                raise Error(f"its optional output '{name}' is not supported")
        for name, tensor in zip(proto.output, results):
            if name in self.tensors or name in self._initializers:
                raise Error(f"'{name}' is defined twice")
            if name:
                tensor.name = tensor.name or require_text(name)
                self.tensors[name] = tensor
