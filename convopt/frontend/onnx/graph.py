"""From an ONNX model to a module with `@main`."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from convopt.analysis.calls import INPUT_NAMES, OUTPUT_NAMES, UNSIGNED_INPUTS, UNSIGNED_OUTPUTS
from convopt.dialects.names import settle_names
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, name_hint
from convopt.frontend.onnx.ports import bound_arrays, input_ports, static_shapes
from convopt.frontend.onnx.refusals import blaming, require_text
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.scope import Scope
from convopt.frontend.onnx.support import check_supported, opset_of, without_functions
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

    scope = Scope(model.graph, Builder(block := Block()), opset_of(model))
    for name, array in bound.items():
        scope.tensors[name] = Tensor.constant(array, name=name)
    for port in arguments:
        with blaming(f"the input '{port.name}'"):
            type_ = TensorType(element_type(port.dtype), sizes[port.name])
            argument = block.insert_arg(type_, len(block.args))
            argument.name_hint = name_hint(port.name)
            tensor = Tensor.of(argument)
            is_unsigned = port.dtype.kind == "u"
            scope.tensors[port.name] = _flipped(scope, port.name, tensor) if is_unsigned else tensor
    results = []
    unsigned_outputs: list[str] = []
    for name, tensor in zip(outputs, scope.convert()):
        with blaming(f"the output '{name}'"):
            if tensor.dtype.kind == "u":
                unsigned_outputs.append(name)
                tensor = _flipped(scope, name, tensor)
            results.append(scope.builder.value(tensor))
    block.add_op(ReturnOp(*results))
    for op in reversed(list(block.ops)):
        if op.results and op.results[0].first_use is None:
            block.erase_op(op)

    main = FuncOp("main", (block.arg_types, [result.type for result in results]), Region(block))
    main.attributes[INPUT_NAMES] = ArrayAttr(StringAttr(port.name) for port in arguments)
    main.attributes[OUTPUT_NAMES] = ArrayAttr(map(StringAttr, outputs))
    unsigned_inputs = [port.name for port in arguments if port.dtype.kind == "u"]
    for key, names in ((UNSIGNED_INPUTS, unsigned_inputs), (UNSIGNED_OUTPUTS, unsigned_outputs)):
        if names:
            main.attributes[key] = ArrayAttr(map(StringAttr, names))
    settle_names(main)
    verify(module := ModuleOp([main]))
    return module


def _flipped(scope: Scope, name: str, tensor: Tensor) -> Tensor:
    """Between the bits of the caller's unsigned array and the shifted elements of the IR."""
    scope.builder.layer = name
    return scope.builder.map(Scalar.flipped, tensor)
