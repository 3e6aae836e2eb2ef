"""The product of two tensors with labelled axes. A constant one becomes a filter."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import prod

from convopt.dialects.conv.settings import Settings
from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.tensors import Element, Tensor, indices_over
from convopt.sizes import agree

Labels = Sequence[Hashable]


@dataclass(frozen=True)
class Operand:
    """Axes with one label run together. An axis of size 1 is stretched to the others."""

    tensor: Tensor
    labels: Labels

    @property
    def sizes(self) -> dict[Hashable, int]:
        """Of the labels along which it varies."""
        return {label: n for label, n in zip(self.labels, self.tensor.shape) if n != 1}

    def at(self, indices: dict[Hashable, Index]) -> Element:
        axes = zip(self.labels, self.tensor.shape)
        return self.tensor[[Index() if size == 1 else indices[label] for label, size in axes]]


def sizes_of(*operands: Operand) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {label: 1 for operand in operands for label in operand.labels}
    for operand in operands:
        for label, size in zip(operand.labels, operand.tensor.shape):
            if sizes[label] == 1:
                sizes[label] = size
            elif size != 1 and not agree(size, sizes[label]):
                shapes = " by ".join(str(each.tensor.shape) for each in operands)
                raise Error(f"it cannot multiply {shapes}: {sizes[label]} is not {size}")
    return sizes


def _loops(
    operands: Sequence[Operand], result: Labels
) -> tuple[list[int], dict[str, int], list[Element]]:
    """The shape of the result, the loops of the sum, and the operands' elements."""
    sizes = sizes_of(*operands)
    shape = [sizes[label] for label in result]
    others = [label for label in sizes if label not in result and sizes[label] != 1]
    names = {label: f"k{place or ''}" for place, label in enumerate(others)}
    indices = dict(zip(result, indices_over(shape))) | {k: Index.of(n) for k, n in names.items()}
    summed = {name: sizes[label] for label, name in names.items()}
    return shape, summed, [operand.at(indices) for operand in operands]


def rearranged(build: Builder, operand: Operand, result: Labels) -> Tensor:
    """With those labels in that order, and summed over the others."""
    shape, summed, (element,) = _loops([operand], result)
    return build.reduce("add", element, shape, summed) if summed else build.window(element, shape)


def is_filter(weights: Tensor, other: Tensor) -> bool:
    is_constant = weights.array is not None and weights.dtype.kind == "f"
    return is_constant and weights.size > 0 and other.size > 0


def multiply(build: Builder, lhs: Operand, rhs: Operand, result: Labels) -> Tensor:
    """The sum over all labels but those of the `result`."""
    sizes_of(lhs, rhs)
    lhs, rhs = _own_sums_done(build, lhs, rhs, result), _own_sums_done(build, rhs, lhs, result)
    shape, summed, elements = _loops([lhs, rhs], result)
    if not summed and lhs.tensor.dtype.kind == "f":
        return build.elementwise(lambda a, b: a * b, elements, shape)
    for rows, weights in ((lhs, rhs), (rhs, lhs)):
        if is_filter(weights.tensor, rows.tensor) and weights.sizes.keys() - rows.sizes.keys():
            return _convolved(build, rows, weights, result)
    return build.contract(elements[0], elements[1], shape, summed or {"k": 1})


def _own_sums_done(build: Builder, operand: Operand, other: Operand, result: Labels) -> Operand:
    """It is cheaper to sum over a label that one operand has alone before the product."""
    alone = operand.sizes.keys() - {*other.sizes, *result}
    kept = [label for label in dict.fromkeys(operand.labels) if label not in alone]
    return Operand(rearranged(build, operand, kept), kept) if alone else operand


def with_rows_as_pixels(
    build: Builder, lhs: Tensor, convolve: Callable[[Tensor], Tensor]
) -> Tensor:
    """`convolve` takes and gives an image in the layout `nwc`."""
    *rows, depth = lhs.shape
    result = convolve(build.reshape(lhs, [1, prod(rows), depth], "input"))
    return build.reshape(result, [*rows, result.shape[-1]], "output")


def _convolved(build: Builder, rows: Operand, weights: Operand, result: Labels) -> Tensor:
    """A pointwise convolution. The labels that both operands and the result have are its groups."""
    sizes = sizes_of(rows, weights)
    pixels = [label for label in rows.sizes if label not in weights.sizes]
    filters = [label for label in weights.sizes if label not in rows.sizes]
    shared = [label for label in rows.sizes if label in weights.sizes]
    groups, depth = ([k for k in shared if (k in result) == stays] for stays in (True, False))

    def size(*labels: Hashable) -> int:
        return prod(sizes[label] for label in labels)

    def as_matrix(operand: Operand, down: Labels, across: Labels) -> Tensor:
        tensor = rearranged(build, operand, [*down, *across])
        return build.reshape(tensor, [1, size(*down), size(*across)], "input")

    image = as_matrix(rows, pixels, groups + depth)
    filter_ = as_matrix(weights, depth, groups + filters)
    settings = Settings(layouts=["nwc", "wcf"], groups=size(*groups))
    sums = build.convolution(image, filter_, settings, lambda total: total)
    labels = [*(label for label in result if sizes[label] == 1), *pixels, *groups, *filters]
    sums = build.reshape(sums, [sizes[label] for label in labels], "output")
    return rearranged(build, Operand(sums, labels), result)
