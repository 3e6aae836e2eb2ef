"""Importing a model for as many sizes as it can take, given the sizes of one call.

Each open dimension starts as a symbol. Whenever the import meets something that holds for this call
but not for all, the dimensions are made more special, and it starts again:

    it needs                              so
    a == b                                b becomes a
    2 * (h floordiv 8) == h floordiv 4    h becomes 8 * h
    the value of h                        h becomes a constant

Comparisons only narrow the range of a symbol, which needs no new start. So the types of the
arguments and the ranges of the symbols are all that a later call has to be checked against.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.dialects.names import fresh_name
from convopt.dialects.size_attributes import SYMBOLS, SymbolsAttr
from convopt.errors import remark
from convopt.sizes import (
    Size,
    SizeError,
    Symbol,
    as_line,
    is_symbolic,
    narrowing,
    period_of,
    solve,
    substitute,
    symbols_in,
)

Shapes = Mapping[str, tuple[Any, ...]]

_USUAL_LENGTH = 256  # A network can halve it eight times.


def guessed(shape: Sequence[int]) -> list[int]:
    """A nominal size in place of each negative extent, where nobody has given one."""
    usual = [1 if len(shape) > 1 and axis == 0 else _USUAL_LENGTH for axis in range(len(shape))]
    return [guess if extent < 0 else extent for extent, guess in zip(shape, usual)]


def with_symbols(shapes: Shapes, declared: Mapping[str, Sequence[int | str | None]]) -> Shapes:
    """`shapes` with a symbol for each dimension that is `declared` as a name, or as None."""
    symbols: dict[Hashable, Symbol] = {}

    def extent(name: str, axis: int, size: int) -> Any:
        if isinstance(label := declared[name][axis], int) or not size:
            return size
        if (key := (label or (name, axis), size)) not in symbols:
            word = re.sub(r"\W+", "_", label or f"{name}_{axis}", flags=re.ASCII)
            taken = [symbol.name for symbol in symbols.values()]
            symbols[key] = Symbol(fresh_name("n" * word[0].isdigit() + word, taken), size)
        return Size.of(symbols[key])

    return {
        name: tuple(extent(name, *item) for item in enumerate(shape)) if name in declared else shape
        for name, shape in shapes.items()
    }


def near(shapes: Shapes, example: Shapes) -> Shapes | None:
    """`shapes` with new symbols, whose nominal values give `example`. None if no values do."""
    symbols = symbols_in(*(extent for shape in shapes.values() for extent in shape))
    if not (values := solve(symbols, [*shapes.values()], [example[name] for name in shapes])):
        return None
    renewed = {old: Size.of(Symbol(old.name, n, old.least, old.most)) for old, n in values.items()}
    return _substituted(shapes, renewed)


def generalize(
    shapes: Shapes, build: Callable[[Shapes], ModuleOp], may_fix: bool = True
) -> ModuleOp:
    """`build` imports the model for some shapes. Raises a `SizeError` if no symbol can stay.

    Without `may_fix`, it does so if any cannot.
    """
    given = shapes
    while True:
        symbols = symbols_in(*(extents := [n for shape in shapes.values() for n in shape]))
        try:
            with narrowing(symbols):
                if any(extent < 1 for extent in extents if is_symbolic(extent)):
                    raise SizeError("an input is empty", symbols)
                module = build(shapes)
            entry_function(module).attributes[SYMBOLS] = SymbolsAttr(tuple(symbols))
            return module
        except SizeError as error:
            if values := _making_zero(error.difference) or _forced(error.difference, symbols):
                shapes = _substituted(shapes, values)
                continue
            blamed = symbols[1:] if set(error.symbols) >= set(symbols) else error.symbols
            if not (may_fix and blamed):  # If all are to blame, a leading batch may yet stay.
                raise
            names = [symbol.name for symbol in blamed]
            listed = ", ".join(f"'{name}'" for name in names)
            remark(f"the model is compiled for each size of {listed}: {error.message}")
            # What the other symbols have given up so far may have been for the sake of these.
            shapes = given = _with_fixed(given, names)


def _with_fixed(shapes: Shapes, names: Sequence[str]) -> Shapes:
    """The other symbols start afresh, with their whole ranges."""
    symbols = symbols_in(*(extent for shape in shapes.values() for extent in shape))
    values = {
        s: s.nominal if s.name in names else Size.of(Symbol(s.name, s.nominal)) for s in symbols
    }
    return _substituted(shapes, values)


def _substituted(shapes: Shapes, values: Mapping[Symbol, Any]) -> Shapes:
    def value_of(symbol: Symbol) -> Any:
        return values.get(symbol, Size.of(symbol))

    return {name: tuple(substitute(n, value_of) for n in shape) for name, shape in shapes.items()}


def _making_zero(difference: Any) -> dict[Symbol, Any]:
    """Expressions for some symbols, which take a step towards a `difference` of zero."""
    if (period := period_of(difference)) > 1:
        return {symbol: _in_steps(symbol, period) for symbol in symbols_in(difference)}
    for symbol in reversed(symbols_in(difference)):
        for solution in (Size.of(symbol) - difference, Size.of(symbol) + difference):
            if symbols_in(solution) and symbol not in symbols_in(solution):
                return {symbol: solution}
    return {}


def _forced(difference: Any, symbols: Sequence[Symbol]) -> dict[Symbol, int]:
    """A symbol for which the graph takes only one value, such as the channels of an image.

    A 1 does not count, since a broadcast or a squeeze may just treat it specially.
    """
    if (line := as_line(difference)) and line[0].nominal != 1 and len(symbols) > 1:
        return {line[0]: line[0].nominal}
    return {}


def _in_steps(symbol: Symbol, period: int) -> Any:
    steps, rest = divmod(symbol.nominal, period)
    return Size.of(Symbol(symbol.name, steps, least=min(int(not rest), steps))) * period + rest
