"""What `convopt.compile` makes of a `torch.nn.Module` or an `ExportedProgram`."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from convopt.errors import Error
from convopt.model.model import Model
from convopt.model.pytorch.attributes import Attributes, replica
from convopt.model.pytorch.dynamic import symbolic_axes
from convopt.model.pytorch.function import (
    CompiledFunction,
    CompileOnnx,
    Tracer,
    Variant,
    require_plain_inference,
    warn_once,
)
from convopt.model.pytorch.tracing import CONSTANTS, NeedsEager
from convopt.model.runner import Runner
from convopt.ports import Port

_TRIES_TO_SETTLE = 3  # With the example, at the first call, and after that call has run.


class _Assigns(NeedsEager):
    """The forward changes an attribute that is no tensor, and not only once."""


class TorchModel(Model):
    """It is called as its module is, and follows that module's weights."""

    def __init__(self, source: Any, example: Any, compile_onnx: CompileOnnx) -> None:
        self._recipe = source, example, compile_onnx
        self._compile_onnx = compile_onnx
        self._module, args, kwargs = _module_and_example(source, example)
        self._signature = inspect.signature(self._module.forward)
        self._forward = _Forward(self._module, self._signature, compile_onnx)
        self._lock, self._warnings = Lock(), set[str]()
        self._latest: Variant | NeedsEager
        self._assigning_traces = 0
        with suppress(NeedsEager):  # The first call warns of it.
            self._prepare(*pytree.tree_map_only(np.ndarray, _as_tensor, (args, kwargs)))

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchModel, self._recipe

    @property
    def runner(self) -> Runner:
        if isinstance(self._latest, NeedsEager):
            raise Error(f"this model runs in eager PyTorch: {self._latest.message}")
        return self._latest.model.runner

    @property
    def inputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.inputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Given NumPy arrays, it returns NumPy arrays."""
        leaves = pytree.tree_leaves((args, kwargs))
        if any(isinstance(leaf, np.ndarray) for leaf in leaves):
            args, kwargs = pytree.tree_map_only(np.ndarray, _as_tensor, (args, kwargs))
            with torch.no_grad():
                output = self(*args, **kwargs)
            return pytree.tree_map_only(Tensor, lambda tensor: tensor.numpy(force=True), output)
        try:
            require_plain_inference(self._needs_gradients(leaves))
            forward, variant, arguments = self._prepare(args, kwargs)
            output, replacements = variant(arguments)
        except NeedsEager as refusal:
            warn_once(refusal, self._warnings)
        else:
            forward.replace(replacements)
            return output
        return self._module(*args, **kwargs)

    def _needs_gradients(self, leaves: Sequence[Any]) -> bool:
        if not torch.is_grad_enabled():
            return False
        values = chain(leaves, self._module.parameters(), self._module.buffers())
        return any(isinstance(value, Tensor) and value.requires_grad for value in values)

    def _prepare(self, args: Any, kwargs: Any) -> tuple["_Forward", Variant, list[Any]]:
        try:
            # An argument counts the same by position and by name.
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise Error(f"the arguments do not fit the module's forward: {error}") from None
        inputs, structure = pytree.tree_flatten(dict(bound.arguments))
        with self._lock:
            # An eager call may settle an attribute. If it has not, each call would trace in vain.
            if self._assigning_traces == _TRIES_TO_SETTLE:
                raise cast(NeedsEager, self._latest).with_traceback(None)
            if not self._forward.attributes.are_current():
                self._forward = _Forward(self._module, self._signature, self._compile_onnx)
            arguments = [*self._forward.weights, *inputs]
            try:
                function = self._forward.function_for(structure, inputs)
                self._latest = function.variant_for(arguments)
            except NeedsEager as refusal:
                self._latest = refusal
                self._assigning_traces += isinstance(refusal, _Assigns)
                raise
            self._assigning_traces = 0
            return self._forward, self._latest, arguments


class _Forward:
    """A module's forward as a function of its tensors and inputs, while its attributes last."""

    def __init__(
        self, module: nn.Module, signature: inspect.Signature, compile_onnx: CompileOnnx
    ) -> None:
        self._module, self._signature, self._compile_onnx = module, signature, compile_onnx
        self.attributes = Attributes(module)
        self._functions: dict[pytree.TreeSpec, CompiledFunction] = {}
        named: dict[Tensor, str] = {}  # Tied weights count once.
        for name, value in self.attributes.by_name().items():
            if isinstance(value, Tensor):
                named.setdefault(value, name)
        self.weights, self._names = list(named), list(named.values())

    def function_for(self, structure: pytree.TreeSpec, inputs: Sequence[Any]) -> CompiledFunction:
        for leaf in inputs:
            if not isinstance(leaf, Tensor | CONSTANTS):
                raise Error(
                    f"an argument is a {type(leaf).__name__}; "
                    "pass tensors and numbers, in tuples, lists and dicts"
                )
        if (function := self._functions.get(structure)) is None:
            names = [f"self.{name}" for name in self._names] + [
                name + pytree.keystr(path)
                for name, argument in structure.unflatten(inputs).items()
                for path, _ in pytree.tree_leaves_with_path(argument)
            ]
            tracer = Tracer(partial(self._run, structure), names)
            weights = range(len(self.weights))
            positions = range(len(weights), len(names))
            function = CompiledFunction(tracer, weights, positions, self._compile_onnx)
            self._functions[structure] = function
        return function

    def replace(self, replacements: Mapping[int, Tensor]) -> None:
        for position, tensor in replacements.items():
            self.attributes.assign(self._names[position], tensor)
            self.weights[position] = tensor

    def _run(
        self, structure: pytree.TreeSpec, given: Sequence[Any]
    ) -> tuple[Any, Mapping[int, Tensor]]:
        weights, inputs = given[: len(self.weights)], given[len(self.weights) :]
        twin = replica(self._module, dict(zip(map(id, self.weights), weights)))
        call = inspect.BoundArguments(self._signature, structure.unflatten(inputs))
        output, assigned = _call_noting_assignments(twin, call)
        replacements = {
            position: assigned.pop(name)
            for position, name in enumerate(self._names)
            if isinstance(assigned.get(name), Tensor)
        }
        # A cache is filled once, and compiled code can do without it. A counter goes on changing.
        if assigned:
            is_pure = not any(tensor._version for tensor in given if isinstance(tensor, Tensor))
            again = _call_noting_assignments(twin, call)[1] if is_pure else assigned
            for name in again.keys() - {self._names[position] for position in replacements}:
                raise _Assigns(f"forward assigns to '{name}', which only torch.compile can repeat")
        return output, replacements


def _call_noting_assignments(
    module: nn.Module, call: inspect.BoundArguments
) -> tuple[Any, dict[str, Any]]:
    before = Attributes(module).by_name()
    output = module(*call.args, **call.kwargs)
    after = Attributes(module).by_name()
    return output, {name: new for name, new in after.items() if not _is_same(before.get(name), new)}


def _is_same(old: Any, new: Any) -> bool:
    """A container counts by its elements, which have names of their own."""
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(new, tuple):
        return len(old) == len(new) and all(map(_is_same, old, new))
    return isinstance(new, list | dict) or (isinstance(new, CONSTANTS) and old == new)


def _module_and_example(source: Any, example: Any) -> tuple[nn.Module, Any, Any]:
    if isinstance(source, torch.export.ExportedProgram):
        if example is None and source.example_inputs is not None:
            return source.module(), *_marked(source, source.example_inputs)
        source = source.module()
    if isinstance(source, torch.jit.ScriptModule):
        raise Error("PyTorch's exporter takes no TorchScript; give the original module")
    if any(map(nn.parameter.is_lazy, source.parameters())):
        raise Error("the module has lazy parameters; call it once before you compile it")
    if example is None:
        raise Error("a PyTorch module needs an example of its inputs, as in example=(image,)")
    if isinstance(example, Mapping):
        return source, (), dict(example)
    return source, example if isinstance(example, tuple | list) else (example,), {}


def _marked(program: torch.export.ExportedProgram, example: Any) -> Any:
    """The example, in which the axes are dynamic that are so in the program."""
    leaves, structure = pytree.tree_flatten(example)
    ports = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    given = [port for port, spec in zip(ports, specs) if spec.kind is InputKind.USER_INPUT]
    for position, port in enumerate(given):
        if axes := symbolic_axes(port.meta.get("val")):
            leaves[position] = leaves[position].detach()  # The mark is not for the user's tensor.
            torch._dynamo.maybe_mark_dynamic(leaves[position], axes)
    return structure.unflatten(leaves)


def _as_tensor(array: np.ndarray) -> Tensor:
    """PyTorch has no read-only tensors, and no negative strides."""
    fits = array.flags.writeable and min(array.strides, default=0) >= 0
    return torch.from_numpy(array if fits else array.copy())
