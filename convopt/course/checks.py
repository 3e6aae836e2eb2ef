"""Checks of a pass's output that several exercises share. Each raises a `Mistake`."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.analysis.nesting import loops_in
from convopt.course.exercise import Mistake
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import dtype_of, shape_of
from convopt.runtime.interpreter import interpret

Array = NDArray[Any]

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
        _compare(name, found[name], wanted, tolerance)


def _compare(name: str, found: Array, wanted: Array, tolerance: float) -> None:
    require(found.shape == wanted.shape, f"{name} has the shape {found.shape}, not {wanted.shape}")
    margin = tolerance * np.abs(wanted).max() if found.dtype.kind == "f" else 0
    is_close = np.abs(found.astype(np.float64) - wanted) <= margin
    if len(wrong := np.argwhere(~is_close)):
        place = tuple(map(int, wrong[0]))
        raise Mistake(
            f"{name}{list(place)} is {found[place]:.6g}, but should be {wanted[place]:.6g}; "
            f"{len(wrong)} of {wanted.size} elements are wrong"
        )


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
