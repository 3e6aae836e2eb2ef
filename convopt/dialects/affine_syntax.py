"""Affine expressions as MLIR reads and writes them, which is close to how they were typed.

A semi-affine expression multiplies or divides by a symbol, as `d0 * s0` does. It has no `Index`.
"""

from collections.abc import Callable, Sequence
from typing import TypeGuard

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineSet,
    AffineSymExpr,
)
from xdsl.parser import AffineParser
from xdsl.utils.mlir_lexer import MLIRToken

from convopt.sizes import in_parentheses, is_symbolic

_ADD, _MULTIPLY = AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul
_KINDS = {kind.get_token(): kind for kind in AffineBinaryOpKind}
_NOT_AFFINE = "this is not affine: multiply by constants or symbols, and divide by positive ones"


def _with_constant(expr: AffineExpr, kind: AffineBinaryOpKind) -> tuple[AffineExpr, int] | None:
    """The two sides of `expr`, if it is of that kind and has a constant on its right."""
    if isinstance(expr, AffineBinaryOpExpr) and expr.kind is kind:
        return (expr.lhs, expr.rhs.value) if _is_number(expr.rhs) else None
    return None


def _is_number(expr: AffineExpr) -> TypeGuard[AffineConstantExpr]:
    """A constant may also hold a `Size`, whose sign need not be known."""
    return isinstance(expr, AffineConstantExpr) and not is_symbolic(expr.value)


def _sum(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """The constant of a sum goes last."""
    if (parts := _with_constant(lhs, _ADD)) and not isinstance(rhs, AffineConstantExpr):
        return parts[0] + rhs + parts[1]
    return lhs + rhs


def _product(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """A constant or a symbol goes on the right. Unlike xDSL, MLIR does not multiply sums out."""
    if isinstance(lhs, AffineConstantExpr) or rhs.used_dims():
        lhs, rhs = rhs, lhs
    if isinstance(rhs, AffineConstantExpr):
        if parts := _with_constant(lhs, _MULTIPLY):
            return _product(parts[0], rhs * parts[1])
        if rhs.value == 1 or isinstance(lhs, AffineConstantExpr):
            return lhs * rhs
    return AffineBinaryOpExpr(_MULTIPLY, lhs, rhs)


class ExpressionParser(AffineParser):
    def _parse_primary(self, parse_optional_bare_id: Callable[[], AffineExpr | None]) -> AffineExpr:
        if self.parse_optional_punctuation("-"):
            return _product(self._parse_primary(parse_optional_bare_id), AffineConstantExpr(-1))
        return super()._parse_primary(parse_optional_bare_id)

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text in "+-":
            return _sum(lhs, _product(rhs, AffineConstantExpr(1 if binop.text == "+" else -1)))
        if (kind := _KINDS[binop.text]) is _MULTIPLY:
            if lhs.used_dims() and rhs.used_dims():
                self.raise_error(_NOT_AFFINE, binop.span)
            return _product(lhs, rhs)
        is_constant = isinstance(rhs, AffineConstantExpr)
        if rhs.used_dims() or (is_constant and rhs.value <= 0):
            self.raise_error(_NOT_AFFINE, binop.span)
        return (AffineExpr.binary if is_constant else AffineBinaryOpExpr)(kind, lhs, rhs)


def constraints_of(affine_set: AffineSet) -> list[tuple[AffineExpr, bool]]:
    """Each constraint as an expression that is at least zero, and whether it must be just zero."""
    return [
        (
            c.rhs - c.lhs if c.kind is AffineConstraintKind.le else c.lhs - c.rhs,
            c.kind is AffineConstraintKind.eq,
        )
        for c in affine_set.constraints
    ]


def format_expr(expr: AffineExpr, dims: Sequence[str], symbols: Sequence[str]) -> str:
    def operand(side: AffineExpr) -> str:
        return f"({text(side)})" if isinstance(side, AffineBinaryOpExpr) else text(side)

    def text(part: AffineExpr) -> str:
        if isinstance(part, AffineDimExpr):
            return dims[part.position]
        if isinstance(part, AffineSymExpr):
            return symbols[part.position]
        if not isinstance(part, AffineBinaryOpExpr):
            return in_parentheses(part)
        if part.kind is _ADD:
            return f"{text(part.lhs)} {addend(part.rhs)}"
        if (scaled := _with_constant(part, _MULTIPLY)) and scaled[1] == -1:
            return f"-{operand(part.lhs)}"
        return f"{operand(part.lhs)} {part.kind.get_token()} {operand(part.rhs)}"

    def addend(part: AffineExpr) -> str:
        if _is_number(part) and part.value < 0:
            return f"- {-part.value}"
        if not (scaled := _with_constant(part, _MULTIPLY)) or scaled[1] >= 0:
            return f"+ {text(part)}"
        negated, factor = scaled
        if factor < -1:
            return f"- {operand(negated)} * {-factor}"
        is_sum = isinstance(negated, AffineBinaryOpExpr) and negated.kind is _ADD
        return f"- {operand(negated) if is_sum else text(negated)}"

    return text(expr)
