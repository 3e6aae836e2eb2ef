"""The back end of `torch.compile(module, backend="convopt")`, which an entry point names.

Dynamo captures graphs, and passes their weights as arguments. One graph serves all modules of the
same kind, and it may have symbolic sizes, so compiling waits for the calls.
"""

import inspect
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, fx
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.utils import _pytree as pytree

from convopt.errors import Error
from convopt.model.compiling import compile
from convopt.model.pytorch.dynamic import as_formula, is_symbolic, symbolic_axes
from convopt.model.pytorch.function import (
    CompiledFunction,
    CompileOnnx,
    Tracer,
    Variant,
    require_plain_inference,
    warn_once,
)

_OPTIONS = inspect.signature(compile).parameters.keys() - {
    *("source", "example", "shapes", "nominal", "constants", "outputs")
}
_warnings = weakref.WeakKeyDictionary[Any, set[str]]()
"""Those given so far for each call of `torch.compile`, which may lead to many graphs."""


def backend(
    graph: fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> "_Graph":
    """`options` are those of `convopt.compile`."""
    for name in (options or {}).keys() - _OPTIONS:
        raise Error(f"'{name}' is no option; the options are {', '.join(sorted(_OPTIONS))}")
    given = _warnings.setdefault(InstructionTranslator.current_tx().output.compiler_fn, set())
    return _Graph(graph, partial(compile, **options or {}), given)


class _Graph:
    def __init__(self, graph: fx.GraphModule, compile_onnx: CompileOnnx, given: set[str]) -> None:
        self._graph, self._compile_onnx, self._warnings = graph, compile_onnx, given
        ports = graph.graph.find_nodes(op="placeholder")
        self._weights = [n for n, port in enumerate(ports) if _is_weight(port)]
        values: list[Any] = [port.meta.get("example_value") for port in ports]
        self._parameters = [n for n in self._weights if isinstance(values[n], torch.nn.Parameter)]
        self._inputs = [n for n, port in enumerate(ports) if not _is_weight(port)]
        self._axes = frozenset((n, axis) for n in self._inputs for axis in symbolic_axes(values[n]))
        # It also passes each symbolic size as an int. The trace reads those off the tensors.
        places = {as_formula(values[n].shape[axis]): (n, axis) for n, axis in sorted(self._axes)}
        sizes = {n: as_formula(values[n]) for n in self._inputs if is_symbolic(values[n])}
        self._sizes = {n: places[size] for n, size in sizes.items() if size in places}
        # Dynamo wraps a float that may vary in a tensor, and the graph unwraps it with `item`.
        self._floats = [n for n in self._inputs if ports[n].meta["grapharg"].pass_arg_as_tensor]
        # Dynamo makes another graph if the need for gradients changes.
        computed = [n.meta.get("example_value") for n in graph.graph.nodes if n.op != "placeholder"]
        self._needs_gradients = any(
            isinstance(value, Tensor) and value.grad_fn for value in pytree.tree_leaves(computed)
        )
        if not self._needs_gradients:
            _detach_for_data(graph)
        switches = graph.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
        self._last_switch = switches[-1] if switches else None
        self._tracer = Tracer(self._run, [port.name for port in ports])
        self._functions: dict[tuple[int, ...], CompiledFunction] = {}
        self._refusal = ""

    def __call__(self, *given: Any) -> Any:
        arguments = list(given)
        for position in self._floats:
            arguments[position] = given[position].item()
        for position in self._sizes:
            arguments[position] = None
        try:
            require_plain_inference(self._needs_gradients)
            output, _ = self._variant_for(arguments)(arguments)
        except Error as refusal:
            warn_once(refusal, self._warnings)
        else:
            if self._last_switch:  # The graph may leave gradients turned on or off.
                torch.set_grad_enabled(bool(self._last_switch.args[0]))
            return output
        return self._graph(*given)

    def _variant_for(self, arguments: Sequence[Any]) -> Variant:
        if self._refusal:
            raise Error(self._refusal)
        function = self._function_for(list(map(arguments.__getitem__, self._parameters)))
        try:
            return function.variant_for(arguments)
        except Error as refusal:
            self._refusal = refusal.message  # Or each call would spend seconds to be refused again.
            raise

    def _function_for(self, parameters: Sequence[Tensor]) -> CompiledFunction:
        """Each module has code of its own, for as long as it has these parameters."""
        if (function := self._functions.get(key := tuple(map(id, parameters)))) is None:
            function = CompiledFunction(
                self._tracer, self._weights, self._inputs, self._compile_onnx, self._axes
            )
            self._functions[key] = function
            for parameter in parameters:
                weakref.finalize(parameter, _forget, weakref.ref(self), key)
        return function

    def _run(self, arguments: Sequence[Any]) -> tuple[Any, Mapping[int, Tensor]]:
        wrapped = {n: SimpleNamespace(item=partial(float, arguments[n])) for n in self._floats}
        wrapped |= {at: arguments[n].shape[axis] for at, (n, axis) in self._sizes.items()}
        return self._graph(*(wrapped.get(*at) for at in enumerate(arguments))), {}


def _is_weight(port: fx.Node) -> bool:
    """Dynamo marks parameters and buffers as static."""
    return "_dynamo_static_input_type" in port.meta.get("tensor_dict", ())


def _detach_for_data(graph: fx.GraphModule) -> None:
    """The exporter cannot trace dynamo's form of `.data`."""
    for node in graph.graph.nodes:
        if node.target is torch._C._autograd._get_data_attr:  # pyright: ignore
            node.target = torch.detach
    graph.recompile()


def _forget(owner: weakref.ref[_Graph], key: tuple[int, ...]) -> None:
    if graph := owner():
        graph._functions.pop(key, None)
