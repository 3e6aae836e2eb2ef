"""Finding out which `Size` a scalar is.

    %w = tensor.dim %x, %c3
    %half = arith.floordivsi %w, %c2       ->   @w floordiv 2

With fixed shapes such ops fold to constants. With symbolic ones they stay until nothing uses them,
and whoever needs a size follows them back. JAX also keeps sizes in small tensors of integers.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.constants import constant_number
from convopt.dialects.conv import ConcatOp, ElementwiseOp, IotaOp, WindowOp
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, is_float, shape_of
from convopt.frontend.linalg.folding import compute_scalar, constant_array, is_arithmetic
from convopt.frontend.linalg.producers import span_of, uniform_value
from convopt.frontend.size_arithmetic import (
    Inexact,
    equal,
    exact,
    exact_quotient,
    floor,
    quotient,
    truncated,
)
from convopt.runtime.interpreter.scalars import storage_type
from convopt.sizes import Quotient, Size, Symbol, as_ratio, is_symbolic, lowest, symbols_in

_FORMULAS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["index_cast", "extsi", "trunci", "sitofp", "extf", "truncf"], operator.pos),
    **dict.fromkeys(["addi", "addf"], operator.add),
    **dict.fromkeys(["subi", "subf"], operator.sub),
    **dict.fromkeys(["muli", "mulf"], operator.mul),
    "ceil": lambda x: -floor(-x),
    "ceildivsi": lambda a, b: -(-a // b),
    "divf": exact_quotient,
    "floor": floor,
    "floordivsi": operator.floordiv,
}
_NARROWING_FORMULAS: dict[str, Callable[..., Any]] = {
    "divsi": quotient,
    "fptosi": truncated,
    "remsi": lambda a, b: a - quotient(a, b) * b,
}
_EQUAL = arith.CMPI_COMPARISON_OPERATIONS.index("eq")
_LARGER, _SMALLER = ("maxsi", "maximumf"), ("minsi", "minimumf")


def size_of(scalar: SSAValue) -> Any:
    """An int or a `Size`; None if it depends on data."""
    return _attempt(_Evaluator({}).scalar, scalar)


def sizes_in(vector: SSAValue) -> list[Any] | None:
    """The elements of a short tensor of integers, unless they depend on data."""
    places = range(shape_of(vector)[0])
    sizes = [_attempt(_Evaluator({}).element, vector, [place]) for place in places]
    return None if None in sizes else sizes


def subscript_of(scalar: SSAValue, counters: Mapping[SSAValue, str], loops: Loops) -> Index | None:
    """A scalar of a linalg body as an affine subscript. `counters` are its `linalg.index`es."""
    evaluator = _InBody(counters, loops)
    return _attempt(lambda: evaluator.as_index(evaluator.scalar(scalar)))


def reads_sizes(scalar: SSAValue) -> bool:
    """Whether it is computed from a symbolic size."""
    pending, seen = [scalar], {scalar}
    while pending:
        if isinstance(op := pending.pop().owner, tensor.DimOp | tensor.ExtractOp):
            return is_symbolic(size_of(op.results[0]))
        if isinstance(op, Operation) and is_scalar_code(op):
            pending += set(op.operands) - seen
            seen.update(op.operands)
    return False


def is_scalar_code(op: Operation) -> bool:
    is_scalar = not any(map(shape_of, op.results))
    return is_scalar and (is_arithmetic(op) or isinstance(op, affine.ComputeIndexOp))


def _attempt(evaluate: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return evaluate(*arguments)
    except Inexact:
        return None


class _Evaluator:
    """A float is a fraction here. It raises `Inexact` for a value that it cannot tell."""

    def __init__(self, known: dict[SSAValue, Any]) -> None:
        self._known = known

    def scalar(self, value: SSAValue) -> Any:
        if value not in self._known:
            number = constant_number(value)
            self._known[value] = exact(self._result(value.owner) if number is None else number)
        return self._known[value]

    def _result(self, op: Any) -> Any:
        if isinstance(op, tensor.DimOp):
            return shape_of(op.source)[self.scalar(op.index)]
        if isinstance(op, tensor.ExtractOp) and not is_float(op.result):
            return self.element(op.tensor, list(map(self.scalar, op.indices)))
        if not isinstance(op, Operation) or not is_scalar_code(op):
            raise Inexact
        numbers = list(map(self.scalar, op.operands))
        if not is_symbolic(*numbers):
            return _computed(op, numbers)
        if isinstance(op, affine.ComputeIndexOp):
            values = [index.evaluate(self.scalar) for index in op.get_indices()]
            return self._extreme(values, isinstance(op, affine.MaxOp))
        if isinstance(op, arith.CmpiOp):
            predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            return int(self._compare(predicate, *numbers))
        if element_bytes(op.results[0]) < 4:
            raise Inexact  # It could not hold a size.
        return self._apply(op.name.partition(".")[2], numbers)

    def _apply(self, name: str, numbers: Sequence[Any]) -> Any:
        if name == "select":
            return numbers[1] if numbers[0] else numbers[2]
        if name in _LARGER + _SMALLER:
            return self._extreme(numbers, name in _LARGER)
        if name.endswith("ui") and all(self._is_at_least(number, 0) for number in numbers):
            return self._apply(f"{name[:-2]}si".replace("castsi", "cast"), numbers)
        if formula := _FORMULAS.get(name):
            return numbers[0] if formula is operator.pos else formula(*numbers)
        if formula := _NARROWING_FORMULAS.get(name):
            return self._narrowing(formula, numbers)
        raise Inexact

    def _narrowing(self, formula: Callable[..., Any], numbers: Sequence[Any]) -> Any:
        return formula(*numbers)

    def _is_at_least(self, first: Any, second: Any) -> bool:
        return first >= second

    def _extreme(self, numbers: Sequence[Any], is_largest: bool) -> Any:
        best, *others = numbers
        for other in others:
            pair = (best, other) if is_largest else (other, best)
            # Where the two can tie, asking the other way round would narrow for nothing.
            if lowest(pair[1] - pair[0]) >= 0 or not self._is_at_least(*pair):
                best = other
        return best

    def _compare(self, predicate: str, first: Any, second: Any) -> bool:
        if predicate in ("eq", "ne"):
            return equal(first, second) == (predicate == "eq")
        if predicate[0] == "u" and not all(self._is_at_least(n, 0) for n in (first, second)):
            raise Inexact
        if predicate[1:] in ("ge", "lt"):
            return self._is_at_least(first, second) == (predicate[1:] == "ge")
        return self._is_at_least(second, first) == (predicate[1:] == "le")

    def element(self, source: SSAValue, place: Sequence[Any]) -> Any:
        shape, op = shape_of(source), source.owner
        if is_symbolic(*place, *shape) or not all(0 <= i < n for i, n in zip(place, shape)):
            raise Inexact
        if (number := uniform_value(source)) is not None:
            return exact(number)
        if isinstance(op, ConcatOp):
            for piece, start in zip(op.pieces[::-1], op.starts[::-1]):
                if place[op.axis] >= start:
                    own = [i - start * (axis == op.axis) for axis, i in enumerate(place)]
                    return self.element(piece, own)
        if isinstance(op, IotaOp | WindowOp | ElementwiseOp):
            return self._element_of_stage(op, dict(zip(op.loops, place)))
        if (array := constant_array(source)) is None:
            raise Inexact
        return exact(array[tuple(place)].item())

    def _element_of_stage(self, op: Any, counters: Mapping[str, int]) -> Any:
        def read(at: Read) -> Any:
            if at.tensor.type == getattr(at.tensor.type, "element_type", at.tensor.type):
                return self.scalar(at.tensor)
            return self.element(at.tensor, [i.evaluate(counters.get) for i in at.subscripts])

        if isinstance(op, IotaOp):
            return op.value.evaluate(counters.__getitem__)
        if isinstance(op, WindowOp) and op.only_moves:
            (source,) = op.reads
            place = [index.evaluate(counters.get) for index in source.subscripts]
            if is_symbolic(*place, *(shape := shape_of(source.tensor))):
                raise Inexact
            return read(source) if all(0 <= i < n for i, n in zip(place, shape)) else op.fill_value
        if not isinstance(op, ElementwiseOp) or not op.is_plain:
            raise Inexact
        *_, end = op.body.block.ops
        return _Evaluator(dict(zip(op.body.block.args, map(read, op.reads)))).scalar(
            end.operands[0]
        )


def _computed(op: Operation, numbers: Sequence[Any]) -> Any:
    """With no size in them, they round and wrap around as they would at run time."""
    operands = [
        np.array(float(n) if is_float(value) else n).astype(storage_type(value))[()]
        for n, value in zip(numbers, op.operands)
    ]
    if (result := compute_scalar(op, operands)) is None:
        raise Inexact
    return result.item()


class _InBody(_Evaluator):
    """Each loop is a symbol too. A comparison has to come out the same in all iterations."""

    def __init__(self, counters: Mapping[SSAValue, str], loops: Loops) -> None:
        symbols = {name: Symbol(f"{name}.", 0, least=0) for name in loops}
        super().__init__({value: Size.of(symbols[name]) for value, name in counters.items()})
        self._counters, self._loops = counters, loops
        self._names = {symbol: name for name, symbol in symbols.items()}

    def _varies(self, *numbers: Any) -> bool:
        return not self._names.keys().isdisjoint(symbols_in(*numbers))

    def _result(self, op: Any) -> Any:
        if isinstance(op, arith.SelectOp) and self._is_needless(op):
            return self.scalar(op.rhs)
        return super()._result(op)

    def _is_needless(self, select: arith.SelectOp) -> bool:
        """JAX broadcasts by `n == 1 ? 0 : i`. That is just `i` if the loop has `n` iterations."""
        test, loop = select.cond.owner, self._counters.get(select.rhs)
        if not loop or not isinstance(test, arith.CmpiOp) or test.predicate.value.data != _EQUAL:
            return False
        return list(map(self.scalar, (*test.operands, select.lhs))) == [self._loops[loop], 1, 0]

    def as_index(self, number: Any) -> Index:
        if not self._varies(number):
            return Index(number)
        total = Index()
        for atoms, factor in number.terms.items():
            varying = [atom for atom in atoms if self._varies(Size.of(atom))]
            term, scale = Index(1), Size({tuple(a for a in atoms if a not in varying): factor}) + 0
            match varying:
                case [Symbol() as symbol]:
                    term = Index.of(self._names[symbol])
                case [Quotient(dividend, int(divisor))]:
                    term = self.as_index(dividend) // divisor
                case [_, *_]:
                    raise Inexact
            total += term * scale
        return total

    def _narrowing(self, formula: Callable[..., Any], numbers: Sequence[Any]) -> Any:
        if not self._varies(*numbers):
            return formula(*numbers)
        if formula is not truncated or not self._is_at_least(numbers[0], 0):
            raise Inexact
        return floor(numbers[0])

    def _is_at_least(self, first: Any, second: Any) -> bool:
        if not self._varies(difference := first - second):
            return first >= second
        span = span_of(self.as_index(as_ratio(difference)[0]), self._loops)
        if lowest(span.low) < 0 and lowest(-span.high) <= 0:
            raise Inexact
        return lowest(span.low) >= 0

    def _extreme(self, numbers: Sequence[Any], is_largest: bool) -> Any:
        for best in numbers:
            pairs = ((best, other) if is_largest else (other, best) for other in numbers)
            if all(_attempt(self._is_at_least, *pair) for pair in pairs):
                return best
        raise Inexact

    def _compare(self, predicate: str, first: Any, second: Any) -> bool:
        if predicate in ("eq", "ne") and self._varies(first - second):
            raise Inexact
        return super()._compare(predicate, first, second)
