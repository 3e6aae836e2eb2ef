"""Converting between `Index`es and MLIR's affine maps."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, TypeAlias

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from convopt.dialects.index import (
    Division,
    Index,
    Multiple,
    SemiAffine,
    Variable,
    kind_of,
)
from convopt.dialects.nominal import is_size
from convopt.errors import Error

_Positional: TypeAlias = tuple[int, tuple[tuple[Any, int], ...]]
"""A constant, and terms with factors. A term is an operator with two operands, or a position.

The positions of symbols count down from -1.
"""


class SemiAffineError(Error):
    """An expression has no `Index`, because it multiplies or divides by a symbol."""


def from_expr(expr: AffineExpr, dims: Sequence[Variable], symbols: Sequence[Variable]) -> Index:
    if isinstance(expr, AffineDimExpr):
        return Index.of(dims[expr.position])
    if isinstance(expr, AffineConstantExpr):
        return Index(expr.value)
    if isinstance(expr, AffineSymExpr):
        return Index.of(symbols[expr.position])
    assert isinstance(expr, AffineBinaryOpExpr)
    lhs, rhs = from_expr(expr.lhs, dims, symbols), from_expr(expr.rhs, dims, symbols)
    if expr.kind is AffineBinaryOpKind.Add:
        return lhs + rhs
    if expr.kind is AffineBinaryOpKind.Mul and (lhs.is_constant or rhs.is_constant):
        return rhs * lhs.constant if lhs.is_constant else lhs * rhs.constant
    if rhs.terms and is_size(size := rhs.single_term) and expr.kind != AffineBinaryOpKind.CeilDiv:
        kind = Multiple if expr.kind is AffineBinaryOpKind.Mul else SemiAffine
        return Index.of(kind(lhs, size, expr.kind is AffineBinaryOpKind.Mod))
    if not rhs.is_constant:
        raise SemiAffineError(
            f"'{expr.kind.get_token()}' with a symbol is only semi-affine, and cannot be analysed"
        )
    if rhs.constant <= 0:
        raise Error(f"'{expr.kind.get_token()}' needs a positive constant on its right")
    if expr.kind is AffineBinaryOpKind.Mod:
        return lhs % rhs.constant
    if expr.kind is AffineBinaryOpKind.FloorDiv:
        return lhs // rhs.constant
    return lhs.ceildiv(rhs.constant)


def _by_position(index: Index, dims: Mapping[Variable, int]) -> _Positional:
    def divisor_of(term: Division) -> _Positional:
        return _by_position(Index.of(term.divisor), dims)

    terms = [
        (kind_of(term), _by_position(term.dividend, dims), divisor_of(term))
        if isinstance(term, Division)
        else dims[term]
        for term in index.terms
    ]
    return index.constant, tuple(zip(terms, index.terms.values()))


@lru_cache(maxsize=8192)  # xDSL's expressions are slow to build, and the same few recur.
def _to_expr(index: _Positional) -> AffineExpr:
    def binary(kind: AffineBinaryOpKind, lhs: AffineExpr, rhs: int) -> AffineExpr:
        return AffineBinaryOpExpr(kind, lhs, AffineConstantExpr(rhs))

    constant, terms = index
    if not terms:
        return AffineConstantExpr(constant)
    if constant:
        return binary(AffineBinaryOpKind.Add, _to_expr((0, terms)), constant)
    parts: list[AffineExpr] = []
    for term, factor in terms:
        if isinstance(term, int):
            expr = AffineDimExpr(term) if term >= 0 else AffineSymExpr(~term)
        else:
            kind, dividend, divisor = term
            expr = AffineBinaryOpExpr(kind, _to_expr(dividend), _to_expr(divisor))
        parts.append(expr if factor == 1 else binary(AffineBinaryOpKind.Mul, expr, factor))
    return reduce(lambda lhs, rhs: AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, rhs), parts)


def from_map(affine_map: AffineMap, operands: Sequence[Variable]) -> tuple[Index, ...]:
    listed = list(operands)  # xDSL's sequences are slow to index.
    dims, symbols = listed[: affine_map.num_dims], listed[affine_map.num_dims :]
    return tuple([from_expr(expr, dims, symbols) for expr in affine_map.results])


def to_map(
    indices: Sequence[Index], variables: Sequence[Variable], symbols: Sequence[Variable] = ()
) -> AffineMap:
    places = {variable: position for position, variable in enumerate(variables)}
    places.update((symbol, ~position) for position, symbol in enumerate(symbols))
    results = tuple([_by_position(index, places) for index in indices])
    return _to_map(len(variables), len(symbols), results)


@lru_cache(maxsize=4096)
def _to_map(dims: int, symbols: int, indices: tuple[_Positional, ...]) -> AffineMap:
    return AffineMap(dims, symbols, tuple(map(_to_expr, indices)))
