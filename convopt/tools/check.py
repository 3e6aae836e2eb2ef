"""`convopt check`: execute the IR after every pass, and name the first that changes the result."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.errors import Error
from convopt.lowering.half_weights import ConvHalfWeights
from convopt.model.build import Builder
from convopt.model.cache import key_of
from convopt.model.runner import InterpretedRunner, NativeRunner, Runner, compile_natively
from convopt.model.signature import Array
from convopt.pipeline import run_passes
from convopt.runtime.native.threads import choose_threads

# Sums may be regrouped, so floats may differ by this share of the largest value.
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-10}


def relative_errors(found: Array, expected: Array) -> Array:
    """For each element, as a share of the largest expected value. Infinite for a wrong NaN."""
    wide, reference = found.astype(np.float64), expected.astype(np.float64)
    scale = np.abs(reference[np.isfinite(reference)]).max(initial=0) or 1
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(np.abs(wide - reference) / scale, nan=np.inf, posinf=np.inf)
    is_same = (found == expected) | (np.isnan(wide) & np.isnan(reference))
    return np.where(is_same, 0, errors if expected.dtype.kind == "f" else np.inf)


def observe(runner: Runner, inputs: Sequence[Array]) -> dict[str, Array]:
    """All that a caller can see after a call: the results, and the memref arguments."""
    signature, copies = runner.interface.signature, [array.copy() for array in inputs]
    results = zip(signature.outputs, runner.run(copies))
    updated = ((port, array) for port, array in zip(signature.inputs, copies) if port.is_memref)
    return {port.name: array for port, array in (*results, *updated)}


def _compare(found: dict[str, Array], expected: dict[str, Array], least: float) -> float:
    worst = 0.0
    for name, reference in expected.items():
        if name not in found or found[name].shape != reference.shape:
            raise Error(f"{name} is no longer an array of shape {reference.shape}")
        errors = relative_errors(found[name], reference)
        if len(wrong := np.argwhere(errors > max(TOLERANCES.get(reference.dtype.name, 0), least))):
            place = tuple(map(int, wrong[0]))
            raise Error(
                f"{name}{list(place)} is {found[name][place]}, not {reference[place]}; "
                f"{len(wrong)} of {reference.size} elements differ"
            )
        worst = max(worst, errors.max(initial=0))
    return worst


def check(
    module: ModuleOp,
    builder: Builder,
    inputs: Sequence[Array],
    report: Callable[[str, float], None],
) -> None:
    """Reports each stage's error against the source. Raises an `Error` at the first wrong one."""
    expected = observe(InterpretedRunner(module), inputs)
    least = 0.0
    errors = {key_of(module, []): 0.0}  # Many passes find nothing to do; that IR has been executed.

    def compare(culprit: str, load: Callable[[ModuleOp], Runner]) -> float:
        try:
            return _compare(observe(load(module), inputs), expected, least)
        except Error as error:
            message = f"{culprit} changed the result: {error.message}"
            raise Error(message, error.location, error.notes) from None

    numbers = iter(range(1, len(builder.passes) + 1))

    def after(current: ModulePass) -> None:
        nonlocal least
        if isinstance(current, ConvHalfWeights):  # From here on, the model has f16's accuracy.
            least = TOLERANCES["float16"]
        culprit = f"pass {next(numbers)}, {current.name},"
        if (key := key_of(module, [])) not in errors:
            errors[key] = compare(culprit, InterpretedRunner)
        report(current.name, errors[key])

    run_passes(module, builder.passes, after=after)
    native = NativeRunner(
        *compile_natively(module, builder.target), choose_threads(builder.threads)
    )
    report("native", compare("the native back end", lambda _: native))
