"""`convopt.compile`."""

import operator
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from convopt.errors import Error
from convopt.limits import refusing_excess
from convopt.model.build import Builder, choose_passes, collecting_rarely
from convopt.model.model import Model
from convopt.model.nominal import Nominal
from convopt.model.opening import open_source
from convopt.model.shelf import Shelf
from convopt.model.source import Shapes, Source
from convopt.runtime.native.sharing import WeightPool


def compile(
    source: Any,
    *,
    example: Any = None,
    backend: str = "native",
    algorithm: str = "auto",
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int] | int] | None = None,
    nominal: Mapping[str, Sequence[int] | int] | None = None,
    constants: Mapping[str, Any] | None = None,
    pipeline: str | None = None,
    cache: bool = True,
    target: str = "host",
    half_weights: bool | Sequence[str] = False,
    outputs: Sequence[str] | None = None,
    precision: str = "full",
) -> Model:
    """Compile MLIR or ONNX in any form, a `torch.nn.Module` or an `ExportedProgram`.

    `example` holds the arguments of a call of the PyTorch module.
    `shapes` fixes inputs, or dimensions by their names; each call gives what is left.
    `nominal`, in the same form, has the sizes to choose plans for, in place of the first call's.
    `constants` binds inputs to arrays, so that weights are packed now and not in each call.
    `pipeline` replaces the default passes; "" executes the IR as it stands.
    `target` names another CPU to schedule and generate code for; this one must have its features.
    `half_weights` stores the f32 weights of all layers, or of those named, as f16.
    `outputs` names the values of an ONNX model to return, in place of its own outputs.
    `precision="fast"` lets layers multiply in 16-bit integers, with errors of about 1e-3.
    """
    passes = choose_passes(
        algorithm,
        pipeline,
        threads=threads,
        target=target,
        half_weights=half_weights,
        precision=precision,
    )
    builder = Builder(passes, backend, threads, cache, target, WeightPool())
    if _is_pytorch(source):
        from convopt.model.pytorch.module import TorchModel

        if shapes or nominal or constants or outputs:
            raise Error(
                "shapes, nominal, constants and outputs do not apply to PyTorch; give an example"
            )
        return TorchModel(source, example, partial(_compile, builder))
    if example is not None:
        raise Error("an example applies only to a PyTorch module; give shapes in its place")
    return _compile(builder, source, constants, shapes, outputs, nominal)


def _is_pytorch(source: Any) -> bool:
    torch = sys.modules.get("torch")  # Whoever has a module has imported it.
    return torch is not None and isinstance(source, torch.nn.Module | torch.export.ExportedProgram)


@refusing_excess()
@collecting_rarely()
def _compile(
    builder: Builder,
    source: Any,
    constants: Mapping[str, Any] | None,
    shapes: Mapping[str, Any] | None = None,
    outputs: Sequence[str] | None = None,
    nominal: Mapping[str, Any] | None = None,
) -> Model:
    # The source is held nowhere else, so putting it away frees it.
    shelf, fixed = _shelved(open_source(source, builder.use_cache).ending_at(outputs), shapes or {})
    shelf.fetch().bind(constants or {})
    fixed = {shelf.fetch().require_input(name): shape for name, shape in fixed.items()}
    typical = Nominal(*_shapes_and_sizes(shelf.fetch(), nominal or {}))
    return Model(shelf, builder, fixed, typical.checked(shelf.fetch(), fixed))


def _shelved(source: Source, shapes: Mapping[str, Any]) -> tuple[Shelf, Shapes]:
    """The source takes the sizes of dimensions. The shapes of whole inputs are returned."""
    fixed, sizes = _shapes_and_sizes(source, shapes)
    return Shelf(source.with_dimensions(sizes)), fixed


def _shapes_and_sizes(source: Source, shapes: Mapping[str, Any]) -> tuple[Shapes, dict[str, int]]:
    sizes = {
        name: int(size)
        for name, size in shapes.items()
        if isinstance(size, Integral) and (name in source.dimensions or name not in source.names)
    }
    fixed = {name: _as_shape(name, shape) for name, shape in shapes.items() if name not in sizes}
    return fixed, sizes


def _as_shape(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise Error(f"the shape of '{name}' must be a list of integers, not {given!r}") from None
