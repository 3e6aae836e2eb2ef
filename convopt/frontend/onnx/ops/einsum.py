"""Einsum, as products of two operands at a time, from the left."""

import re
from collections import Counter
from collections.abc import Hashable

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.ops.products import Operand, multiply, rearranged, sizes_of
from convopt.frontend.onnx.tensors import Tensor

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def _labels(term: str, rank: int) -> list[Hashable]:
    """The axes under the dots are numbered from the last, so that they broadcast as in NumPy."""
    if not (match := _TERM.fullmatch(term)):
        raise Error(f"'{term}' in its equation is not made of letters and one '...'")
    before, dots, after = match.groups()
    if (hidden := rank - len(before + after)) < 0 or (hidden and not dots):
        raise Error(f"'{term}' in its equation does not fit a tensor of {rank} axes")
    return [*before, *range(-hidden, 0), *after]


def _result_labels(term: str | None, operands: list[Operand]) -> list[Hashable]:
    """With no term, they are the dots and then, sorted, the letters that occur once."""
    counts = Counter(label for operand in operands for label in operand.labels)
    letters = sorted(label for label in counts if isinstance(label, str))
    if term is None:
        term = "..." + "".join(letter for letter in letters if counts[letter] == 1)
    hidden = len(counts) - len(letters) if "..." in term else 0
    labels = _labels(term, len(term.replace("...", "")) + hidden)
    if len({*labels}) < len(labels) or {*labels} - {*counts}:
        raise Error(f"its result '{term}' repeats a letter, or has one that no operand has")
    return labels


def _einsum(node: Node, build: Builder) -> Tensor:
    left, arrow, right = node.attribute("equation", "").replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(tensors := node.present):
        raise Error(f"its equation has {len(terms)} operands, but it has {len(tensors)} inputs")
    if len(dtypes := {tensor.dtype for tensor in tensors}) > 1:
        raise Error(f"it mixes {' with '.join(sorted(map(str, dtypes)))}")
    total, *rest = operands = [Operand(t, _labels(term, t.rank)) for t, term in zip(tensors, terms)]
    result = _result_labels(right if arrow else None, operands)
    sizes_of(*operands)
    for place, operand in enumerate(rest, 1):
        needed = [*result, *(label for later in rest[place:] for label in later.labels)]
        kept = [k for k in dict.fromkeys(needed) if k in (*total.labels, *operand.labels)]
        total = Operand(multiply(build, total, operand, kept), kept)
    return rearranged(build, total, result)


CONVERTERS: dict[str, Converter] = {"Einsum": widened(_einsum)}
