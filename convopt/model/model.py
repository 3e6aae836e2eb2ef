"""`convopt.compile`, and the model that it returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.passes import ModulePass

from convopt.errors import Error
from convopt.model.runner import InterpretedRunner, Layer, NativeRunner, Runner
from convopt.model.signature import Array, Port, in_order
from convopt.model.source import bind_constants, check_shapes, load_module
from convopt.pipeline import Plugins, default_passes, parse_pipeline, run_passes

BACKENDS = {"native": NativeRunner.of, "numpy": InterpretedRunner}


class Model:
    """Call it with arrays, by position or by name."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._names = [port.name for port in self.inputs]

    @property
    def inputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.inputs

    @property
    def outputs(self) -> Sequence[Port]:
        return self.runner.interface.signature.outputs

    @property
    def layers(self) -> list[Layer]:
        return list(self.runner.interface.layers)

    def __call__(self, /, *arrays: Any, **named: Any) -> Array | tuple[Array, ...] | None:
        """One array, a tuple for several results, or None for none."""
        results = self.runner.run(in_order(self._names, arrays, named))
        return results[0] if len(results) == 1 else tuple(results) or None


def choose_passes(algorithm: str, pipeline: str | None, plugins: Plugins = {}) -> list[ModulePass]:
    if pipeline is None:
        return default_passes(algorithm)
    if algorithm != "auto":
        raise Error(
            "give an algorithm or a pipeline, not both; a pipeline can have "
            f"conv-select-algorithm{{algorithm={algorithm}}}"
        )
    return parse_pipeline(pipeline, plugins)


def compile(
    source: Any,
    *,
    backend: str = "native",
    algorithm: str = "auto",
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, Any] | None = None,
    pipeline: str | None = None,
    cache: bool = True,
) -> Model:
    """Compile a path, MLIR text or an xDSL module. The entry is `@main`, or the only function.

    `constants` binds inputs to arrays, so that weights are packed now and not in each call.
    `pipeline` replaces the default passes; "" executes the IR as it stands.
    """
    if backend not in BACKENDS:
        raise Error(f"unknown back end '{backend}'; the back ends are {' and '.join(BACKENDS)}")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise Error(f"threads must be a positive integer or None, not {threads!r}")
    passes = choose_passes(algorithm, pipeline)
    module = load_module(source)
    check_shapes(module, shapes or {})
    bind_constants(module, constants or {})
    run_passes(module, passes, verify_each=pipeline is not None)
    return Model(BACKENDS[backend](module))
