"""From an ONNX model to a module with `@main`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import onnx
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region

from convopt.analysis.calls import INPUT_NAMES, OUTPUT_NAMES, UNSIGNED_INPUTS, UNSIGNED_OUTPUTS
from convopt.dialects.names import settle_names
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.inference import tensor_type
from convopt.frontend.onnx.ports import OnnxInput, bound_arrays, input_ports, static_shapes
from convopt.frontend.onnx.refusals import blaming, require_text
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.scope import Scope
from convopt.frontend.onnx.support import without_functions
from convopt.frontend.onnx.survey import Surveyor
from convopt.frontend.onnx.tensors import Tensor


def import_onnx(
    model: onnx.ModelProto,
    shapes: Mapping[str, Sequence[int]] = {},
    constants: Mapping[str, Any] = {},
) -> ModuleOp:
    """A module with `@main` on tensors.

    `shapes` gives each symbolic dimension an int or a `Size`. `constants` binds inputs, which are
    then not arguments, and replaces initializers.
    """
    model = without_functions(model)
    bound = bound_arrays(model, constants)
    ports = input_ports(model)
    scope = _survey(model, static_shapes(ports, shapes, bound), bound)
    if scope.refusals:
        raise scope.survey().error()
    block, outputs = scope.builder.block, [output.name for output in model.graph.output]
    arguments = [port for port in ports if port.name not in bound]
    results = []
    unsigned_outputs: list[str] = []
    for name, tensor in zip(outputs, scope.results()):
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


def check_supported(model: onnx.ModelProto, constants: Collection[str] = ()) -> None:
    """Raise what `import_onnx` would: one error that lists all that it refuses.

    `constants` has the inputs that will be bound, or only their names. Where the model has symbolic
    dimensions, a refusal counts if it is the same for two guesses at them.
    """
    model = without_functions(model)
    bound = bound_arrays(model, constants) if isinstance(constants, Mapping) else {}
    ports = [port for port in input_ports(model) if port.name not in constants]
    guesses = [{port.name: _guess(port, n) for port in ports} for n in (1, 2)]
    survey = _survey(model, guesses[0], bound, constants).survey()
    if survey.refusals and guesses[0] != guesses[1]:
        again = {r.error.message for r in _survey(model, guesses[1], bound, constants).refusals}
        survey.refusals = [r for r in survey.refusals if r.error.message in again]
    if survey.refusals:
        raise survey.error()


def check_kinds(model: onnx.ModelProto, constants: Mapping[str, Array]) -> None:
    """The part of `check_supported` that needs no symbolic size, and takes hardly any time."""
    if (scope := _survey(without_functions(model), {}, constants)).refusals:
        raise scope.survey().error()


def _guess(port: OnnxInput, batch: int) -> tuple[int, ...] | None:
    """A length that a network can halve five times."""
    sizes = enumerate(port.shape or ())
    guess = tuple(n if isinstance(n, int) else batch * 32 if axis else batch for axis, n in sizes)
    return None if port.shape is None else guess


def _survey(
    model: onnx.ModelProto,
    sizes: Mapping[str, Sequence[int] | None],
    bound: Mapping[str, Array] = {},
    promised: Collection[str] = (),
) -> Surveyor:
    if not [require_text(output.name) for output in model.graph.output]:
        raise Error("the model has no outputs")
    scope = Surveyor(model, promised)
    for name, array in bound.items():
        scope.tensors[name] = Tensor.constant(array, name=name)
    declared = {value.name: value.type for value in model.graph.input}
    for port in input_ports(model):
        if port.name in bound:
            continue
        if (type_ := declared[port.name]).HasField("tensor_type"):
            type_ = tensor_type(port.dtype, sizes.get(port.name, port.shape))
        scope.add_input(port.name, type_, sizes.get(port.name))
        if port.dtype.kind == "u" and (tensor := scope.tensors.get(port.name)):
            with blaming(f"the input '{port.name}'"):
                scope.tensors[port.name] = _flipped(scope, port.name, tensor.signed)
    scope.visit_nodes()
    return scope


def _flipped(scope: Scope, name: str, tensor: Tensor) -> Tensor:
    """Between the bits of the caller's unsigned array and the shifted elements of the IR."""
    scope.builder.layer = name
    return scope.builder.map(Scalar.flipped, tensor)
