"""Checks of a pass's output that several exercises share. Each raises a `Mistake`."""

import secrets
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.analysis.nesting import loops_in
from convopt.course.exercise import Mistake
from convopt.course.mismatch import Array, describe_mismatch
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import dtype_of, shape_of
from convopt.runtime.interpreter import interpret

RESULT = "result"
_TOLERANCE = 1e-4  # Of the largest expected value. Sums may be regrouped.
# A submission runs in another process, so it cannot know the values and store their results.
_SECRET = secrets.randbits(128)


def require(condition: object, mistake: str) -> None:
    if not condition:
        raise Mistake(mistake)


def private_generator(*key: int) -> np.random.Generator:
    """For values that no submission can foresee. Within one grading, a key gives the same ones."""
    return np.random.default_rng([_SECRET, *key])


def random_arrays(**shapes: Sequence[int]) -> dict[str, Array]:
    """Private f32 arguments by name. Within one grading, the same shapes give the same values."""
    generator = private_generator(*(extent for shape in shapes.values() for extent in shape))
    return {name: generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def small_integers(**shapes: Sequence[int]) -> dict[str, Array]:
    """f32 arguments from 1 to 9, for a case to work out on paper. They never change."""
    generator = np.random.default_rng(0)
    return {
        name: generator.permuted(np.resize(np.arange(1, 10, dtype=np.float32), shape))
        for name, shape in shapes.items()
    }


def check_values(
    module: ModuleOp,
    arguments: Mapping[str, Array],
    expected: Mapping[str, Array],
    tolerance: float = _TOLERANCE,
) -> None:
    """Interpret the module. `expected` has the arguments that change, and perhaps the `RESULT`.

    Floats may be off by `tolerance` times the largest expected value. Integers must be exact.
    """
    _require_sound(arguments, expected)
    function = entry_function(module)
    require(
        [(shape_of(a), dtype_of(a)) for a in function.args]
        == [(a.shape, a.dtype.name) for a in arguments.values()],
        "the function's arguments must keep their order, shapes and element types",
    )
    found = {name: array.copy() for name, array in arguments.items()}
    found |= zip([RESULT], interpret(module, function, list(found.values())))
    for name, wanted in {**arguments, **expected}.items():
        require(name in found, "the function must return its result")
        shape = found[name].shape
        require(shape == wanted.shape, f"{name} has the shape {shape}, not {wanted.shape}")
        margin = tolerance * np.abs(wanted).max() if found[name].dtype.kind == "f" else 0
        is_right = np.abs(found[name].astype(np.float64) - wanted) <= margin
        if not is_right.all():
            raise Mistake(describe_mismatch(name, found[name], wanted, ~is_right, arguments))


def _require_sound(arguments: Mapping[str, Array], expected: Mapping[str, Array]) -> None:
    """No submission could meet these expectations, so they are the exercise's fault."""
    for name, wanted in expected.items():
        if name != RESULT and (name not in arguments or arguments[name].shape != wanted.shape):
            raise ValueError(f"'{name}' is expected, but no argument has that name and shape")
        if not np.isfinite(wanted).all():
            raise ValueError(f"the expected values of '{name}' are not all finite")


def check_only_ops(module: ModuleOp, allowed: Collection[str]) -> None:
    """`allowed` holds names of ops and of whole dialects."""
    for op in walk(module):
        require(
            {op.name, op.dialect_name()} & {"builtin", "func", *allowed},
            f"the output has a {op.name}, but should use only {', '.join(allowed)}",
        )


def check_no_empty_loops(module: ModuleOp) -> None:
    for loop in loops_in(module):
        require(
            loop.statements or loop.results,
            f"the loop {name_of(loop)} is empty; erase the old nest after moving its body out",
        )


def check_at_most(found: int, budget: int, what: str) -> str:
    require(found <= budget, f"{found:,} {what} are over the budget of {budget:,}")
    return f"{found:,} {what}, of a budget of {budget:,}"
