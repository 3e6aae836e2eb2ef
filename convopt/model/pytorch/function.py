"""Running a function of tensors as compiled code. Both ways in from PyTorch end here."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from convopt.errors import Error
from convopt.model.model import Model
from convopt.model.pytorch.dynamic import Axes, evaluated, marked_axes
from convopt.model.pytorch.tracing import Function, Layout, NeedsEager, Trace, View, trace
from convopt.model.pytorch.watching import Watch
from convopt.ports import Array

_MAX_LAYOUTS = 16  # Each holds code and an arena.

Key = tuple[tuple[int, Layout | str], ...]
"""All that compiled code depends on in some arguments, each after its position."""


class CompileOnnx(Protocol):
    """Compiles an ONNX model with the user's options."""

    def __call__(self, source: Any, *, constants: Mapping[str, Array], nominal: Any) -> Model: ...


def require_plain_inference(needs_gradients: bool) -> None:
    if needs_gradients or forward_ad._current_level >= 0:
        raise NeedsEager("it needs gradients; for inference, call it under torch.no_grad()")
    if torch.is_autocast_enabled("cpu"):
        raise NeedsEager("autocast is on")


def warn_once(refusal: Error, given: set[str]) -> None:
    """`given` has the warnings that this model has given so far."""
    if refusal.message not in given:
        given.add(refusal.message)
        warnings.warn(f"convopt runs this call in eager PyTorch: {refusal.message}", stacklevel=3)


class Tracer:
    """The traces of one function. Refusals are remembered too, since tracing takes seconds."""

    def __init__(self, function: Function, names: Sequence[str]) -> None:
        self._function, self._names = function, names
        self._traces: dict[Key, tuple[Trace, Watch] | Error] = {}
        self._needs_fixed_sizes = False

    def trace_for(self, arguments: Sequence[Any], axes: Axes) -> tuple[Trace, Watch]:
        """The watch is on the tensors that the trace has captured. `axes` are to be dynamic."""
        traces = {key: kept[0] for key, kept in self._traces.items() if isinstance(kept, tuple)}
        key = _serving(traces, _key(arguments, range(len(arguments))), arguments)
        found = self._traces.get(key)
        if found is None or (isinstance(found, tuple) and found[1].changes(found[0].captured)):
            self._traces.pop(key, None)
            key = _key(arguments, range(len(arguments)))
            try:
                found = (traced := self._trace(arguments, axes)), Watch(traced.captured)
            except Error as refusal:
                found = refusal
            _remember(self._traces, key, found)
        if isinstance(found, Error):
            raise found.with_traceback(None)
        return found

    def _trace(self, arguments: Sequence[Any], axes: Axes) -> Trace:
        for name, argument in zip(self._names, arguments):
            if isinstance(argument, Tensor) and not argument.is_cpu:
                raise Error(f"'{name}' is on {argument.device}, but convopt compiles for CPUs")
        axes = frozenset((n, axis) for n, axis in axes if arguments[n].shape[axis] > 1)
        if axes and not self._needs_fixed_sizes:
            with suppress(Error):
                traced = trace(self._function, arguments, self._names, axes)
                if not traced.dynamic or traced.dynamic.values_for(arguments):
                    return traced
        traced = trace(self._function, arguments, self._names, frozenset())
        self._needs_fixed_sizes |= bool(axes)
        return traced


class CompiledFunction:
    """It compiles again for arguments of another layout, and for weights that have changed.

    As in `torch.compile`, an axis becomes dynamic once it has had two sizes.
    """

    def __init__(
        self,
        tracer: Tracer,
        weights: Sequence[int],
        inputs: Sequence[int],
        compile_onnx: CompileOnnx,
        axes: Axes = frozenset(),
    ) -> None:
        """The arguments at `weights` are folded into the code. `axes` are dynamic at once."""
        self._inputs, self._axes = inputs, axes
        self._tracer, self._weights, self._compile_onnx = tracer, weights, compile_onnx
        self._variants: dict[Key, Variant] = {}
        self._state: set[int] = set()
        self._changed_before: set[int] = set()
        self._lock = Lock()

    def variant_for(self, arguments: Sequence[Any]) -> "Variant":
        with self._lock:
            key = own = _key(arguments, self._inputs)
            if key not in self._variants:
                key = _serving({k: v.trace for k, v in self._variants.items()}, key, arguments)
            variant = self._variants.get(key)
            changed = variant.changed_weights(arguments) if variant else set()
            # A buffer that has changed before each of two calls is state, which other code keeps.
            again, self._changed_before = changed & self._changed_before, changed
            self._state |= {n for n in again if not isinstance(arguments[n], torch.nn.Parameter)}
            if variant is None or changed or not variant.fits(arguments):
                variant = self._compile(own, arguments)
                self._variants.pop(key, None)
                _remember(self._variants, own, variant)
            return variant

    def _compile(self, key: Key, arguments: Sequence[Any]) -> "Variant":
        varied = (_resized_axes(earlier, key) or () for earlier in self._variants)
        self._axes = self._axes.union(marked_axes(arguments, self._inputs), *varied)
        ranks = {n: len(layout.shape) for n, layout in key if isinstance(layout, Layout)}
        axes = frozenset((n, axis) for n, axis in self._axes if axis < ranks.get(n, 0))
        traced, captured = self._tracer.trace_for(arguments, axes)
        state = self._state | {*traced.written, *traced.replaced}
        folded = [position for position in self._weights if position not in state]
        return Variant(traced, captured, arguments, folded, sorted(state), self._compile_onnx)


class Variant:
    """The code for one trace and one value of the weights."""

    def __init__(
        self,
        traced: Trace,
        captured: Watch,
        arguments: Sequence[Any],
        folded: Sequence[int],
        state: Sequence[int],
        compile_onnx: CompileOnnx,
    ) -> None:
        """The weights at `folded` become constants. Those at `state` are passed in each call."""
        self.trace, self._captured, self._folded, self._state = traced, captured, folded, state
        self._state_key = _key(arguments, self._state)
        self._watch = Watch([arguments[position] for position in self._folded])
        constants = {
            name: _copy_of(arguments[position])
            for name, position in traced.inputs.items()
            if position in self._folded
        }
        self._passed = [at for name, at in traced.inputs.items() if name not in constants]
        nominal = {
            value.name: _as_array(arguments[traced.inputs[value.name]]).shape
            for value in traced.onnx.graph.input
            if not all(d.HasField("dim_value") for d in value.type.tensor_type.shape.dim)
        }
        self.model = compile_onnx(traced.onnx, constants=constants, nominal=nominal)

    def changed_weights(self, arguments: Sequence[Any]) -> set[int]:
        weights = list(map(arguments.__getitem__, self._folded))
        return {self._folded[n] for n in self._watch.changes(weights)}

    def fits(self, arguments: Sequence[Any]) -> bool:
        """Whether its trace still holds."""
        state_key = _key(arguments, self._state)
        return state_key == self._state_key and not self._captured.changes(self.trace.captured)

    def __call__(self, arguments: Sequence[Any]) -> tuple[Any, Mapping[int, Tensor]]:
        """Gives what the `Function` gives."""
        traced = self.trace
        for position in traced.written:
            _require_apart(arguments, position)
        results = self.model(*[_as_array(arguments[n]) for n in self._passed])
        arrays = results if isinstance(results, tuple) else [results]
        bases = [*arguments, *map(torch.from_numpy, arrays)]
        for position, base in traced.written.items():
            arguments[position].copy_(bases[base])
        leaves = traced.leaves
        if traced.dynamic:
            leaves = evaluated(leaves, traced.dynamic.values_for(arguments) or {})
        leaves = [_viewed(bases, leaf) if type(leaf) is View else leaf for leaf in leaves]
        return pytree.tree_unflatten(leaves, traced.structure)


def _key(arguments: Sequence[Any], positions: Iterable[int]) -> Key:
    """A constant counts by its text, since 1, 1.0 and True are equal, and so are 0.0 and -0.0."""
    chosen = ((position, arguments[position]) for position in positions)
    return tuple([(n, Layout.of(a) if isinstance(a, Tensor) else repr(a)) for n, a in chosen])


def _resized_axes(old: Key, new: Key) -> Axes | None:
    """Those that have other sizes. None if anything else differs."""
    axes: set[tuple[int, int]] = set()
    for (position, before), (_, after) in zip(old, new):
        if isinstance(before, Layout) and isinstance(after, Layout):
            sizes = enumerate(zip(before.shape, after.shape))
            axes.update((position, axis) for axis, (a, b) in sizes if a != b)
            before = before._replace(shape=after.shape)
        if before != after:
            return None
    return frozenset(axes)


def _serving(traces: Mapping[Key, Trace], key: Key, arguments: Sequence[Any]) -> Key:
    """The key of a trace whose dynamic sizes take these arguments, or else their own `key`."""
    for other, traced in () if key in traces else traces.items():
        dynamic, resized = traced.dynamic, traced.dynamic and _resized_axes(other, key)
        if dynamic and resized and resized.issubset(dynamic.axes) and dynamic.values_for(arguments):
            return other
    return key


def _remember(table: dict[Key, Any], key: Key, value: Any) -> None:
    table[key] = value
    if len(table) > _MAX_LAYOUTS:
        del table[next(iter(table))]


def _in_memory_order(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_contiguous() else tensor.permute(*Layout.of(tensor).order)


def _as_array(tensor: Tensor) -> Array:
    """It shares the tensor's memory. Unlike `.numpy()`, it leaves the tensor free to be resized."""
    return np.from_dlpack(_in_memory_order(tensor.detach().resolve_neg()))


def _copy_of(weight: Tensor) -> Array:
    """A view would take away the mark by which the weight is watched."""
    return _as_array(_in_memory_order(weight).clone(memory_format=torch.contiguous_format))


def _viewed(bases: Sequence[Tensor], view: View) -> Tensor:
    if view.geometry is None:
        return bases[view.base]
    shape, strides, offset = view.geometry
    base = _in_memory_order(bases[view.base]).contiguous()
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def _require_apart(arguments: Sequence[Any], position: int) -> None:
    storage = arguments[position].untyped_storage()
    if sum(isinstance(a, Tensor) and a.untyped_storage() is storage for a in arguments) > 1:
        raise NeedsEager("it writes a tensor that shares its memory with another one")
