"""The element types in which a layer's contraction takes its two factors."""

from dataclasses import dataclass, replace

from xdsl.dialects.builtin import i8, i16, i32
from xdsl.ir import Attribute

from convopt.dialects.conv.dot import GROUP_BYTES
from convopt.dialects.types import element_bytes, is_float
from convopt.target import Target
from convopt.target.dot_products import best_dot_product, dot_products


@dataclass(frozen=True)
class Factors:
    input: Attribute
    filter: Attribute
    group: int = 1
    """How many adjacent products one dot-product instruction sums."""
    offset: int = 0
    """Added to the input, for an instruction that takes it unsigned."""
    paired: bool = False
    """Whether they meet in Winograd's inner product."""


def for_dot_products(target: Target, narrowest: int) -> Factors | None:
    """Integers of at least `narrowest` bytes, as the target's best instruction wants them."""
    if (dot := best_dot_product(target, narrowest)) is None:
        return None
    element = i8 if dot.element_bytes == 1 else i16
    group, offset = GROUP_BYTES // dot.element_bytes, 128 * dot.unsigned[0]
    return Factors(element, element, group, offset)


def for_single_products(stored: Factors, total: Attribute, target: Target) -> Factors:
    """For a depthwise layer whose input is copied anyway.

    An unsigned byte in an i32 is a pair of i16, the second of them zero. So LLVM can multiply it
    with a dot product, which is faster than a multiplication of i32.
    """
    is_bytes = (stored.input, total) == (i8, i32) and stored.filter in (i8, i16)
    has_pairs = any(dot.element_bytes == 2 for dot in dot_products(target))
    return replace(stored, offset=128) if is_bytes and has_pairs else stored


def choose_factors(
    stored: Factors, total: Attribute, has_constant_filter: bool, target: Target
) -> Factors:
    """An input that many filters use is converted once, and not in each product."""
    if is_float(stored.input) and element_bytes(stored.input) < element_bytes(total):
        return Factors(total, stored.filter)
    if total != i32 or not {stored.input, stored.filter} <= {i8, i16}:
        return stored
    narrowest = max(map(element_bytes, (stored.input, stored.filter)))
    factors = for_dot_products(target, narrowest)
    if factors and factors.offset and not has_constant_filter:
        # The offset is taken out again through the sums of the filters.
        factors = for_dot_products(target, 2)
    return factors or Factors(i16, i16)
