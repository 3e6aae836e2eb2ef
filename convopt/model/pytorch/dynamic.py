"""The sizes for which a trace with dynamic shapes holds.

The exporter follows the Python code for the sizes of one call. It notes each question about a size
that the code has asked, such as whether a width is even. The trace holds wherever the answers do.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

Axes = frozenset[tuple[int, int]]
"""Each is the position of an argument, and one of its axes."""

SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool


def marked_axes(arguments: Sequence[Any], positions: Sequence[int]) -> Axes:
    """Those that `mark_dynamic` or `maybe_mark_dynamic` has been called on."""
    marks = "_dynamo_dynamic_indices", "_dynamo_weak_dynamic_indices"
    return frozenset(
        (n, axis) for n in positions for mark in marks for axis in getattr(arguments[n], mark, ())
    )


def symbolic_axes(example: Any) -> list[int]:
    """Of a tensor without values, as PyTorch traces them."""
    shape = example.shape if isinstance(example, Tensor) else ()
    return [axis for axis, size in enumerate(shape) if is_symbolic(size)]


def is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def follows_from_inputs(*numbers: Any) -> bool:
    """Whether they are known without the data."""
    return not any(free_unbacked_symbols(n) for n in numbers if isinstance(n, SYMBOLIC))


def as_formula(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else number


class DynamicSizes:
    def __init__(self, sizes: Mapping[tuple[int, int], torch.SymInt]) -> None:
        """`sizes` are those of the dynamic axes, once the exporter has finished."""
        self.axes = tuple(sizes)
        # The exporter may have replaced a symbol by a number or by another one.
        self._symbols = [size.node._expr for size in sizes.values()]
        env = next(iter(sizes.values())).node.shape_env
        ranges = [(symbol, env.var_to_range[symbol]) for symbol in self._symbols]
        self._conditions = {
            *(sympy.Eq(size.node._expr, size.node.expr) for size in sizes.values()),
            *(symbol >= limits.lower for symbol, limits in ranges),
            *(symbol <= limits.upper for symbol, limits in ranges if limits.upper.is_Integer),
            *(guard.expr for guard in env.guards),
            *(check.expr for check in env.deferred_runtime_asserts.get(None, ())),
        }
        self._values = lru_cache(maxsize=1024)(self._checked)

    def _checked(self, sizes: tuple[int, ...]) -> dict[Any, Any] | None:
        pairs = list(zip(self._symbols, map(sympy.Integer, sizes)))
        values = dict(pairs)
        if min(sizes) < 2 or any(values[symbol] != size for symbol, size in pairs):
            return None  # PyTorch takes for granted that a dynamic size is neither 0 nor 1.
        try:
            return (
                values if all(c.xreplace(values) is sympy.true for c in self._conditions) else None
            )
        except ZeroDivisionError:
            return None

    def values_for(self, arguments: Sequence[Any]) -> dict[Any, Any] | None:
        """Of the symbols. None if the trace does not hold for these arguments."""
        return self._values(tuple([arguments[n].shape[axis] for n, axis in self.axes]))


def evaluated(tree: Any, values: Mapping[Any, Any]) -> Any:
    """With a number in place of each formula."""

    def number(formula: Any) -> Any:
        found = formula.xreplace(values)
        return (int if found.is_Integer else float if found.is_number else bool)(found)

    return pytree.tree_map_only(sympy.Basic, number, tree)
