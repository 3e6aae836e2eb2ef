"""Sets of loop iterations, written out for isl to decide."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from math import inf
from typing import Any

from xdsl.ir import Operation

from convopt.analysis.nesting import ancestors
from convopt.analysis.ranges import constant_range, interval, is_symbol, loop_of, range_of, resolve
from convopt.dialects import affine
from convopt.dialects.index import Division, Index, Interval, Multiple, SemiAffine, Variable
from convopt.errors import Error
from convopt.limits import MAX_ISL_OPERATIONS

_CHEAP_BITS = 128


def _isl() -> Any:
    import islpy  # Slow to import, and many runs never ask a question.

    return islpy


@cache
def _context() -> Any:
    return _isl().Context()


def _is_out_of_operations() -> bool:
    """Whether isl has used up its budget, after which even making a zero fails.

    The error itself does not tell: isl may report it as something else, such as a syntax error.
    """
    try:
        _isl().Val.zero(_context())
    except _isl().Error:
        return True
    return False


@contextmanager
def asking_isl(budget: int = MAX_ISL_OPERATIONS) -> Iterator[None]:
    """Limit the work of the isl calls in the block, since integer programming can take for ever."""
    _context().set_max_operations(budget)
    _context().reset_operations()
    try:
        yield
    except _isl().Error:
        if not _is_out_of_operations():
            raise
        raise Error("the subscripts and bounds are too hard to analyse in good time") from None


@asking_isl(200 * MAX_ISL_OPERATIONS)  # Reading counts many operations, but cheap ones.
def _read(kind: str, text: str) -> Any:
    return getattr(_isl(), kind)(text, _context())


class Polyhedron:
    """A conjunction of constraints on integer variables, under construction."""

    def __init__(self) -> None:
        self._names: dict[tuple[Variable, str], str] = {}
        self._constraints: list[str] = []
        self._divisions: dict[tuple[str, str], tuple[str, str]] = {}

    def instance(self, tag: str = "", is_own: Callable[[Variable], bool] = bool) -> Instance:
        """Add the variables of one execution of an op.

        It gets its own copy, marked by `tag`, of each variable for which `is_own` holds, and shares
        the others with all instances.
        """
        return Instance(self, lambda variable: tag if is_own(variable) else "")

    def name(self, variable: Variable, tag: str) -> str:
        """The name of a variable in isl's text.

        Constant loop bounds are added only when their variable is first named. That keeps the
        questions short, and more of them are found in the cache.
        """
        if (variable, tag) not in self._names:
            values = (loop := loop_of(variable)) and constant_range(loop)
            if values and values[0] == values[-1]:
                return f"({values[0]})"
            name = self._names[variable, tag] = f"v{len(self._names)}"
            if values or loop is None:
                span = range_of(variable)
                self.require(f"{name} >= {span.low}" if span.low != -inf else "true")
                self.require(f"{name} <= {span.high}" if span.high != inf else "true")
            if values and values.step > 1:
                self.require(f"{name} mod {values.step} = {values.start % values.step}")
        return self._names[variable, tag]

    def opaque(self, term: SemiAffine, lhs: str, size: str) -> str:
        """A new variable for what isl cannot express. The set gains points, and never loses any.

        Of divisions by a size, it is told just enough to see that a quotient and a remainder
        together give the dividend away.
        """
        if isinstance(term, Multiple):
            return self.name((lhs, size), "product")
        if (lhs, size) not in self._divisions:
            quotient, rest = (self.name((lhs, size), tag) for tag in ("quotient", "remainder"))
            self.require(f"0 <= {rest} < {size}")
            if interval(term.dividend).low >= 0:
                self.require(f"0 <= {quotient} <= {lhs} - {rest}")
            for (other, divisor), (its_quotient, its_rest) in self._divisions.items():
                if divisor == size:
                    same_start = f"{lhs} - {rest} = {other} - {its_rest}"
                    self.require(f"{quotient} != {its_quotient} or {same_start}")
            self._divisions[lhs, size] = quotient, rest
        return self._divisions[lhs, size][term.remainder]

    def require(self, *constraints: str) -> None:
        self._constraints += [f"({text})" for text in constraints if text != "true"]

    def _space(self) -> str:
        return f"[{', '.join(self._names.values())}]"

    def _condition(self) -> str:
        return " and ".join(dict.fromkeys(self._constraints)) or "true"

    def is_empty(self) -> bool:
        return self.intervals([]) is None

    def image(self, coordinates: Sequence[str]) -> Any:
        """The isl set of the values that `coordinates` take. Symbols are its parameters."""
        symbols = {f"s{id(v)}": name for (v, _), name in self._names.items() if is_symbol(v)}
        equations = "".join(f" and {name} = {text}" for name, text in symbols.items())
        relation = f"{self._space()} -> [{', '.join(coordinates)}] : {self._condition()}{equations}"
        return _range_of_map(f"[{', '.join(symbols)}] -> {{ {relation} }}")

    def intervals(self, expressions: Sequence[str], given: str = "true") -> list[Interval] | None:
        """The exact range of each expression. None if there is no point at all."""
        spans = _intervals(self._space(), f"{self._condition()} and {given}", tuple(expressions))
        return None if spans is None else list(spans)


# Variables are numbered as they appear, so similar loops ask the very same question.
@lru_cache(maxsize=4096)
def _intervals(
    space: str, condition: str, expressions: tuple[str, ...]
) -> tuple[Interval, ...] | None:
    points = _read("Set", f"{{ {space} : {condition} }}")
    with asking_isl(budget := _budget_for(" ".join([condition, *expressions]))):
        if points.is_empty():
            return None
    spans: list[Interval] = []
    for aff in [_read("Aff", f"{{ {space} -> [({text})] }}") for text in expressions]:
        with asking_isl(budget):
            spans.append(Interval(_number(points.min_val(aff)), _number(points.max_val(aff))))
    return tuple(spans)


@lru_cache(maxsize=1024)
def _range_of_map(text: str) -> Any:
    mapping = _read("Map", text)
    with asking_isl():
        return mapping.range()


def _budget_for(question: str) -> int:
    """How many operations isl may spend on `question`: fewer if its coefficients are large.

    The numbers in isl grow to the product of the coefficients, and the time of an operation grows
    as the square of their length.
    """
    bits = sum(int(factor).bit_length() for factor in set(re.findall(r"(\d+)\*", question)))
    return 1 + MAX_ISL_OPERATIONS * _CHEAP_BITS**2 // max(bits, _CHEAP_BITS) ** 2


def forget_answers() -> None:
    _intervals.cache_clear()
    _range_of_map.cache_clear()


def _number(value: Any) -> float:
    return inf if value.is_infty() else -inf if value.is_neginfty() else value.to_python()


class Instance:
    """Writes expressions in the variables of one execution of an op."""

    def __init__(self, polyhedron: Polyhedron, tag_of: Callable[[Variable], str]) -> None:
        self.polyhedron = polyhedron
        self._tag_of = tag_of

    def text(self, index: Index) -> str:
        index = resolve(index)
        parts = [str(index.constant)]
        for term, factor in index.terms.items():
            if isinstance(term, SemiAffine):
                operands = self.text(term.dividend), self.text(Index.of(term.divisor))
                part = self.polyhedron.opaque(term, *operands)
            elif isinstance(term, Division):
                dividend = f"({self.text(term.dividend)})"
                part = f"floor({dividend}/{term.divisor})"
                if term.remainder:
                    part = f"({dividend} - {term.divisor}*{part})"
            else:
                part = self.polyhedron.name(term, self._tag_of(term))
            parts.append(f"{'+' if factor > 0 else '-'} {abs(factor)}*{part}")
        return " ".join(parts)

    def require(self, nonnegative: Iterable[Index]) -> None:
        self.polyhedron.require(*(f"{self.text(index)} >= 0" for index in nonnegative))

    def span(self, extents: Mapping[Any, int]) -> None:
        for variable, extent in extents.items():
            self.require([Index.of(variable), extent - 1 - Index.of(variable)])

    def reach(self, op: Operation) -> Instance:
        """Require that the loops and conditions around `op` let it run."""
        child = op
        for parent in ancestors(op):
            if isinstance(parent, affine.ForOp):
                self._iterate(parent)
            elif isinstance(parent, affine.IfOp):
                holds = (
                    " and ".join(
                        f"{self.text(condition.index)} {'=' if condition.equality else '>='} 0"
                        for condition in parent.conditions
                    )
                    or "true"
                )
                is_then = child.parent_region() is parent.then_region
                self.polyhedron.require(holds if is_then else f"not ({holds})")
            child = parent
        return self

    def _iterate(self, loop: affine.ForOp) -> None:
        if constant_range(loop):
            return  # It surely runs, and its variable is bounded when it is named.
        iv = Index.of(loop.iv)
        self.require([*(iv - low for low in loop.lower), *(high - 1 - iv for high in loop.upper)])
        if loop.stride > 1:
            # The loop steps from the greatest of its lower bounds.
            starts = [
                " and ".join(
                    [f"{self.text((iv - low) % loop.stride)} = 0"]
                    + [f"{self.text(low - other)} >= 0" for other in loop.lower]
                )
                for low in loop.lower
            ]
            self.polyhedron.require(" or ".join(f"({start})" for start in starts))


def exact_intervals(
    op: Operation, indices: Sequence[Index], spans: Mapping[Any, int] | None = None
) -> list[Interval] | None:
    """The ranges of `indices` over all executions of `op`. None if it never runs."""
    if (box := _box_around(op, spans or {})) and all(
        term in box for index in indices for term in index.terms
    ):
        # A sum of variables takes its extremes at the corners of a box.
        return [index.interval(box.__getitem__) for index in indices]
    polyhedron = Polyhedron()
    instance = polyhedron.instance().reach(op)
    instance.span(spans or {})
    return polyhedron.intervals([instance.text(index) for index in indices])


def _box_around(op: Operation, spans: Mapping[Any, int]) -> dict[Variable, Interval] | None:
    """The range of each variable, if `op` runs for every combination of their values."""
    box = {variable: Interval(0, extent - 1) for variable, extent in spans.items()}
    for parent in ancestors(op):
        if isinstance(parent, affine.ForOp) and (values := constant_range(parent)):
            box[parent.iv] = Interval(values[0], values[-1])
        elif isinstance(parent, affine.IndexedOp):
            return None
    return box if all(extent > 0 for extent in spans.values()) else None
