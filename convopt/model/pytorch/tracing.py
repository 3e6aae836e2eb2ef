"""A function of tensors as an ONNX model, and what ONNX cannot say of it.

ONNX has pure functions of contiguous arrays. A function in PyTorch may also write its arguments,
return views of them, and take and give tensors whose axes lie in any order in memory. So the
exporter gets a wrapper that is pure, and a `Trace` records how to do the rest.

Weights are inputs of the ONNX model like any other, so new values need no new trace.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any, NamedTuple

import onnx
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from convopt.errors import Error
from convopt.model.pytorch.dynamic import (
    SYMBOLIC,
    Axes,
    DynamicSizes,
    as_formula,
    follows_from_inputs,
    is_symbolic,
)

Function = Callable[[Sequence[Any]], tuple[Any, Mapping[int, Tensor]]]
"""Takes tensors and constants. Gives its result, and new tensors that replace some arguments."""

CONSTANTS = bool | int | float | str | torch.dtype | torch.device | None
_DTYPES = {
    *(torch.float16, torch.float32, torch.float64, torch.bool),
    *(getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
}
_AUTO = torch.export.Dim.AUTO
_exporter_lock = RLock()  # The exporter patches PyTorch while it works.


class NeedsEager(Error):
    """Only PyTorch itself gives the result that the caller expects."""


class Layout(NamedTuple):
    """All that the compiled code depends on in a tensor that it is given."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    order: tuple[int, ...]
    """The axes, from the outermost in memory."""

    @staticmethod
    def of(tensor: Tensor) -> "Layout":
        if tensor.layout != torch.strided or tensor.is_nested:
            raise Error("sparse and nested tensors are not supported")
        return Layout(tensor.shape, tensor.dtype, tensor.device, _memory_order(tensor))


def _memory_order(tensor: Tensor) -> tuple[int, ...]:
    axes = range(tensor.ndim)
    if tensor.is_contiguous():
        return tuple(axes)
    return tuple(sorted(axes, key=tensor.stride, reverse=True))


class View(NamedTuple):
    """A tensor that the function gives, within an argument or a result of the ONNX model."""

    base: int
    """Counts through the arguments, and on through the results."""
    geometry: tuple[Any, ...] | None = None
    """As `as_strided` takes it. None stands for the base as it is. It may have formulas."""


@dataclass(frozen=True)
class Trace:
    onnx: onnx.ModelProto
    inputs: Mapping[str, int]
    """For each input of the ONNX model, the position of its argument."""
    written: Mapping[int, int]
    """For each argument that is updated in place, the base that holds its new values."""
    replaced: Sequence[int]
    leaves: Sequence[Any]
    """Of what the function gives: a `View` for each tensor, constants, and formulas of sizes."""
    structure: pytree.TreeSpec
    captured: Sequence[Tensor]
    """Tensors that the function found elsewhere, such as globals. Their values are in `onnx`."""
    dynamic: DynamicSizes | None


def trace(function: Function, arguments: Sequence[Any], names: Sequence[str], axes: Axes) -> Trace:
    """Of the arguments, only the constants and the layouts of the tensors count.

    The sizes of `axes` stay symbolic as far as the function lets them.
    """
    pure = _Pure(function, arguments)
    shapes = tuple(
        {place: _AUTO for place, axis in enumerate(layout.order) if (position, axis) in axes}
        for position, layout in pure.layouts.items()
    )
    with _exporting():
        program = torch.export.export(
            _Calling(pure), pure.stand_ins(), dynamic_shapes=(shapes,) if axes else None
        )
        _require_inference(program)
        for result in pure.results:
            _require_supported("a result", result)
        if not pure.results:
            raise NeedsEager("it computes no tensor")
        exported = _translated(program, [names[position] for position in pure.layouts])
        inputs = dict(zip(exported.model.graph.inputs, pure.layouts, strict=True))
        used = {
            value: at for value, at in inputs.items() if value.uses() or value.is_graph_output()
        }
        for position in used.values():
            _require_supported(f"'{names[position]}'", arguments[position])
        exported.model.graph.inputs[:] = list(used)
        model = exported.model_proto
        sizes = {(n, axis): pure.shapes[n][axis] for n, axis in sorted(axes)}
        sizes = {at: size for at, size in sizes.items() if isinstance(size, torch.SymInt)}
        dynamic = DynamicSizes(sizes) if any(map(is_symbolic, sizes.values())) else None
        leaves = pytree.tree_map(as_formula, pure.leaves) if dynamic else _as_numbers(pure.leaves)
    return Trace(
        model,
        {str(value.name): position for value, position in used.items()},
        pure.written,
        pure.replaced,
        leaves,
        pure.structure,
        [value for value in program.constants.values() if isinstance(value, Tensor)],
        dynamic,
    )


def _as_numbers(leaves: Sequence[Any]) -> Sequence[Any]:
    return pytree.tree_map_only(SYMBOLIC, lambda number: number.node.hint, leaves)


def _translated(program: torch.export.ExportedProgram, input_names: Sequence[str]) -> Any:
    try:
        return torch.onnx.export(program, input_names=input_names, verbose=False)
    except torch.onnx.OnnxExporterError:
        # It knows some ops only in part, such as attention with just four axes. PyTorch can write
        # those in simpler ops.
        simpler = program.run_decompositions()
        return torch.onnx.export(simpler, input_names=input_names, verbose=False)


def _require_supported(what: str, tensor: Tensor) -> None:
    if tensor.dtype not in _DTYPES:
        raise Error(f"{what} holds {tensor.dtype}; use float16, float32, float64, integers or bool")


@contextmanager
def _exporting() -> Iterator[None]:
    """The exporter's warnings are about its own workings, which the user did not ask for."""
    loggers = list(map(logging.getLogger, ("torch.onnx", "onnx_ir", "onnxscript")))
    with _exporter_lock, warnings.catch_warnings(action="ignore"):
        levels = {logger: logger.level for logger in loggers}
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            with torch.inference_mode(False), torch.no_grad():
                yield
        except Error:
            raise
        except Exception as error:  # The user's own code runs here, and may raise anything.
            cause: BaseException = error
            while isinstance(cause, torch.onnx.OnnxExporterError) and cause.__cause__:
                cause = cause.__cause__
            reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
            raise Error(f"PyTorch cannot export it to ONNX: {reason}") from error
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)


class _Calling(torch.nn.Module):
    """The exporter takes only modules."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    def forward(self, *tensors: Tensor) -> Any:
        return self._function(*tensors)


class _TracingData(TorchFunctionMode):
    """The exporter loses track of a tensor at `.data`, and so does the version counter."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == Tensor.data.__set__:  # pyright: ignore[reportAttributeAccessIssue]
            raise NeedsEager("it assigns to the .data of a tensor")
        if func == Tensor.data.__get__:  # pyright: ignore[reportAttributeAccessIssue]
            return args[0].detach()
        return func(*args, **kwargs or {})


class _Pure:
    """The exporter calls it once, with tensors that have no values. It keeps what it finds."""

    def __init__(self, function: Function, arguments: Sequence[Any]) -> None:
        self._function, self._arguments = function, arguments
        self.layouts = {n: Layout.of(a) for n, a in enumerate(arguments) if isinstance(a, Tensor)}
        self.results: list[Tensor] = []
        self._bases: dict[torch.UntypedStorage, int] = {}

    def stand_ins(self) -> tuple[Tensor, ...]:
        return tuple(
            torch.empty(
                [layout.shape[axis] for axis in layout.order], dtype=layout.dtype, device="cpu"
            )
            for layout in self.layouts.values()
        )

    def __call__(self, *contiguous: Tensor) -> tuple[Tensor, ...]:
        given = {
            position: _permuted(tensor, [*map(layout.order.index, range(tensor.ndim))])
            for (position, layout), tensor in zip(self.layouts.items(), contiguous)
        }
        versions = {position: tensor._version for position, tensor in given.items()}
        self.shapes = {position: tuple(tensor.shape) for position, tensor in given.items()}
        arguments = [given.get(*at) for at in enumerate(self._arguments)]
        with _TracingData():
            output, replacements = self._function(arguments)
        if any(tuple(given[n].shape) != shape for n, shape in self.shapes.items()):
            raise NeedsEager("it changes the shape of a tensor in place")
        self._bases = {tensor.untyped_storage(): position for position, tensor in given.items()}
        self._given, self.replaced = given, list(replacements)
        self.written = {
            position: self._add(tensor.clone())
            for position, tensor in given.items()
            if tensor._version != versions[position]
        }
        self.leaves, self.structure = pytree.tree_flatten((output, dict(replacements)))
        # A tensor comes before its slices, so that they can be views of it.
        for n, leaf in sorted(enumerate(self.leaves), key=lambda at: not _fills_storage(at[1])):
            if isinstance(leaf, Tensor):
                self.leaves[n] = self._view(leaf)
            elif not isinstance(leaf, CONSTANTS | SYMBOLIC) or not follows_from_inputs(leaf):
                raise Error(
                    f"it returns a {type(leaf).__name__}; "
                    "return tensors and numbers, in tuples, lists and dicts"
                )
        return tuple(self.results)

    def _add(self, result: Tensor) -> int:
        self.results.append(result)
        return len(self._arguments) + len(self.results) - 1

    def _view(self, tensor: Tensor) -> View:
        """Later code may write through it or call `view` on it, so it must be as PyTorch's is."""
        if not _is_static(tensor):
            return View(self._add(tensor))
        storage, geometry = tensor.untyped_storage(), (tuple(tensor.shape), tensor.stride())
        if (base := self._bases.get(storage)) is not None:
            if tensor is self._given.get(base):
                return View(base)
            return View(base, (*geometry, tensor.storage_offset()))
        if not _fills_storage(tensor):
            return View(self._add(tensor))
        base = self._bases[storage] = self._add(_permuted(tensor, _memory_order(tensor)))
        return View(base, None if tensor.is_contiguous() else (*geometry, 0))


def _permuted(tensor: Tensor, order: Sequence[int]) -> Tensor:
    return tensor if list(order) == sorted(order) else tensor.permute(*order)


def _is_static(tensor: Tensor) -> bool:
    """Whether its sizes are known without the data."""
    offset, room = tensor.storage_offset(), tensor.untyped_storage().nbytes()
    return follows_from_inputs(*tensor.shape, offset, room)


def _fills_storage(leaf: Any) -> bool:
    if not isinstance(leaf, Tensor) or not _is_static(leaf):
        return False
    is_dense = _permuted(leaf, _memory_order(leaf)).is_contiguous()
    return is_dense and leaf.numel() * leaf.itemsize == leaf.untyped_storage().nbytes()


def _require_inference(program: torch.export.ExportedProgram) -> None:
    """Compiled code would not follow PyTorch's seed, nor update a norm's running statistics."""
    graphs = [m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.graph.nodes):
        if not isinstance(op := node.target, torch._ops.OpOverload):
            continue
        given = {parameter.name: parameter.default_value for parameter in op._schema.arguments}
        given |= dict(zip(given, node.args)) | node.kwargs
        modes = [given[name] for name in ("train", "training", "use_input_stats") if name in given]
        rates = [given[name] for name in ("p", "dropout", "dropout_p") if name in given]
        is_random = torch.Tag.nondeterministic_seeded in op.tags and 0 not in rates
        if modes and all(modes) and (is_random or given.get("running_mean") is not None):
            raise NeedsEager(f"{op._opname} is in training mode; call .eval() on the module")
        if is_random and not modes:
            raise NeedsEager(f"{op._opname} draws random numbers")
