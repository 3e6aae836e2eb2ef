"""`convopt check`: execute the IR after every pass, and name the first that changes the result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from convopt.analysis.calls import ALGORITHM
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.lowering.half_weights import ConvHalfWeights
from convopt.model.build import Builder
from convopt.model.cache import digest_of
from convopt.model.runner import InterpretedRunner, NativeRunner, Runner, compile_natively
from convopt.pipeline import parse_pipeline, run_passes
from convopt.ports import Array
from convopt.runtime.native.thread_settings import choose_threads
from convopt.tools.ties import inexact_roundings, push

# Sums may be regrouped, so floats may differ by this share of the largest value.
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-10}
# Floats are pushed across their ties by these shares of that tolerance, in one run for each. The
# largest is a layer's error: half the tolerance, of values that reach half the quantised range.
_PUSHES = (1 / 4, -1 / 4, 1 / 8, -1 / 8, 1 / 32, -1 / 32)
# A run moves the ties one way, and a pass may move them both ways.
_MARGIN = 2
_SHORTENING = ("auto-schedule", "shorten-sums", "convopt-pipeline")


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


def _with_short_sums(module: ModuleOp) -> ModuleOp:
    """A copy. Plain loops add in order, which costs a long sum digits until a pass cuts it up."""
    with suppress(Error):
        run_passes(copy := module.clone(), parse_pipeline("shorten-sums"), verify_each=False)
        return copy
    return module.clone()


class _Expectation:
    """What the source gives, and how far from that a right result may be."""

    def __init__(self, module: ModuleOp, inputs: Sequence[Array]) -> None:
        self._source, self._inputs = InterpretedRunner(_with_short_sums(module)), inputs
        self._arrays = observe(self._source, inputs)
        self._with_ties_moved = cache(self._run_with_ties_moved)
        self.least_tolerance = 0.0

    def compare(self, runner: Runner) -> float:
        """The largest error of the results. Raises an `Error` if they are wrong."""
        found, worst = observe(runner, self._inputs), 0.0
        for name, reference in self._arrays.items():
            if name not in found or found[name].shape != reference.shape:
                raise Error(f"{name} is no longer an array of shape {reference.shape}")
            errors = relative_errors(found[name], reference)
            tolerance = max(TOLERANCES.get(reference.dtype.name, 0), self.least_tolerance)
            if len(wrong := np.argwhere(errors > tolerance)):
                errors = _distances(found[name], reference)
                if not self._ties_explain(name, errors, tolerance * (reference.dtype.kind == "f")):
                    place = tuple(map(int, wrong[errors[tuple(wrong.T)].argmax()]))
                    raise Error(
                        f"{name}{list(place)} is {found[name][place]}, not {reference[place]}; "
                        f"{len(wrong)} of {reference.size} elements differ"
                    )
            worst = max(worst, errors.max(initial=0))
        return worst

    def _ties_explain(self, name: str, errors: Array, tolerance: float) -> bool:
        """Whether moving the source's ties moves a result as far, and all of them as far in sum."""
        excess = np.maximum(errors - tolerance, 0)
        trials = self._with_ties_moved(self.least_tolerance)
        moved = [_distances(trial[name], self._arrays[name]) for trial in trials]
        moved = [distances[np.isfinite(distances)] for distances in moved]
        farthest = max((distances.max(initial=0) for distances in moved), default=0)
        total = max((distances.sum() for distances in moved), default=0)
        return 0 < excess.max() <= _MARGIN * farthest and excess.sum() <= _MARGIN * total

    def _run_with_ties_moved(self, least: float) -> list[dict[str, Array]]:
        trials: list[dict[str, Array]] = []
        for share in _PUSHES if inexact_roundings(self._source.module) else ():
            module = self._source.module.clone()
            for rounding, dtypes in inexact_roundings(module).items():
                push(rounding, share * max(least, *(TOLERANCES[dtype] for dtype in dtypes)))
            trials.append(observe(InterpretedRunner(module), self._inputs))
        return trials


def _distances(found: Array, expected: Array) -> Array:
    """`relative_errors`, in which integers too can be near each other."""
    return relative_errors(found.astype(np.float64), expected.astype(np.float64))


def _multiplies_in_16_bits(module: ModuleOp) -> bool:
    names = (op.attributes.get(ALGORITHM) or op.properties.get("algorithm") for op in walk(module))
    return StringAttr("int16") in names


def check(
    module: ModuleOp,
    builder: Builder,
    inputs: Sequence[Array],
    report: Callable[[str, float], None],
) -> float:
    """Reports each stage's error against the source. Raises an `Error` at the first wrong one.

    Returns the error of the native code.
    """
    expected = _Expectation(module, inputs)
    errors = {digest_of(module): 0.0}  # Many passes find nothing to do; that IR has been executed.
    has_long_sums = True

    def compare(culprit: str, load: Callable[[ModuleOp], Runner]) -> float:
        try:
            return expected.compare(load(module))
        except Error as error:
            with suppress(Error):
                if has_long_sums:
                    return expected.compare(load(_with_short_sums(module)))
            message = f"{culprit} changed the result: {error.message}"
            raise Error(message, error.location, error.notes) from None

    numbers = iter(range(1, len(builder.passes) + 1))

    def after(current: ModulePass) -> None:
        nonlocal has_long_sums
        has_long_sums &= current.name not in _SHORTENING
        if isinstance(current, ConvHalfWeights) or _multiplies_in_16_bits(module):
            expected.least_tolerance = TOLERANCES["float16"]
        culprit = f"pass {next(numbers)}, {current.name},"
        if (key := digest_of(module)) not in errors:
            errors[key] = compare(culprit, InterpretedRunner)
        report(current.name, errors[key])

    run_passes(module, builder.passes, after=after)
    threads = choose_threads(builder.threads)

    def natively(final: ModuleOp) -> Runner:
        return NativeRunner(*compile_natively(final, builder.target), threads)

    native = natively(module)  # A refusal here is no change of the result.
    error = compare("the native back end", lambda ir: native if ir is module else natively(ir))
    report("native", error)
    return error
