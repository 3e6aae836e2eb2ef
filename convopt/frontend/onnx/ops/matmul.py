"""Gemm and MatMul. A constant matrix is a filter, and gets packed like one."""

from convopt.dialects.conv.settings import Settings
from convopt.dialects.index import Index, delinearize
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.ops.products import Operand, is_filter, multiply, with_rows_as_pixels
from convopt.frontend.onnx.scalars import Formula, Scalar
from convopt.frontend.onnx.tensors import (
    Tensor,
    broadcast_shape,
    broadcast_subscripts,
    indices_over,
)
from convopt.sizes import agree


def require_matrices(lhs: Tensor, rhs: Tensor) -> None:
    if not lhs.rank or not rhs.rank:
        raise Error("it cannot multiply scalars")
    _require_depth(lhs, rhs, rhs.shape[-2:][0])


def _require_depth(lhs: Tensor, rhs: Tensor, depth: int) -> None:
    if not agree(lhs.shape[-1], depth):
        raise Error(f"it cannot multiply {lhs.shape} by {rhs.shape}")


def _require_one_type(lhs: Tensor, rhs: Tensor) -> None:
    if lhs.dtype != rhs.dtype:
        raise Error(f"it mixes {lhs.dtype} with {rhs.dtype}")


def _is_filter(lhs: Tensor, rhs: Tensor) -> bool:
    return rhs.rank == 2 and is_filter(rhs, lhs)


def _pointwise(
    build: Builder,
    lhs: Tensor,
    weights: Tensor,
    is_transposed: bool = False,
    epilogue: Formula = lambda total: total,
    *addends: Tensor,
) -> Tensor:
    """The filter's layout is chosen so that no weight moves."""
    rows = lhs.shape[:-1]
    shape = [*rows, weights.shape[not is_transposed]]
    filter_ = build.reshape(weights, [*weights.shape, 1] if is_transposed else [1, *weights.shape])
    settings = Settings(layouts=["nwc", "fcw" if is_transposed else "wcf"])
    place = [*delinearize(Index.of("w"), rows), Index.of("c")]
    extras = [t[broadcast_subscripts(t.shape, shape, place)] for t in addends]
    return with_rows_as_pixels(
        build, lhs, lambda image: build.convolution(image, filter_, settings, epilogue, extras)
    )


def _gemm(node: Node, build: Builder) -> Tensor:
    lhs, rhs, *addends = node[0], node[1], *node.present[2:]
    if lhs.rank < 1 or rhs.rank != 2:
        raise Error(f"it multiplies rows by a matrix, not {lhs.shape} by {rhs.shape}")
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    if node.attribute("transA") and lhs.rank > 1:
        lhs = build.transpose(lhs, [*range(lhs.rank - 2), lhs.rank - 1, lhs.rank - 2])
    order = -1 if node.attribute("transB") else 1
    _require_depth(lhs, rhs, rhs.shape[::order][0])
    _require_one_type(lhs, rhs)
    addends = addends if beta else []

    def epilogue(total: Scalar, addend: Scalar | None = None) -> Scalar:
        return total * alpha if addend is None else total * alpha + addend * beta

    if _is_filter(lhs, rhs):
        return _pointwise(build, lhs, rhs, order < 0, epilogue, *addends)
    left = Operand(lhs, [*(rows := range(lhs.rank - 1)), "k"])
    product = multiply(build, left, Operand(rhs, ["k", "n"][::order]), [*rows, "n"])
    if alpha == 1 and not addends:
        return product
    indices = indices_over(shape := product.shape)
    elements = [t[broadcast_subscripts(t.shape, shape, indices)] for t in (product, *addends)]
    return build.elementwise(epilogue, elements, shape)


def _matmul(node: Node, build: Builder) -> Tensor:
    lhs, rhs = node[0], node[1]
    require_matrices(lhs, rhs)
    _require_one_type(lhs, rhs)
    if _is_filter(lhs, rhs):
        return _pointwise(build, lhs, rhs)
    return batched_product(build, lhs, rhs)


def batched_product(build: Builder, lhs: Tensor, rhs: Tensor) -> Tensor:
    """As in NumPy: leading axes broadcast, and a vector has no axis in the result."""
    batch = range(-len(broadcast_shape(lhs.shape[:-2], rhs.shape[:-2])), 0)
    rows, columns = ["m"] * (lhs.rank > 1), ["n"] * (rhs.rank > 1)
    left = Operand(lhs, [*range(2 - lhs.rank, 0), *rows, "k"])
    right = Operand(rhs, [*range(2 - rhs.rank, 0), "k", *columns])
    return multiply(build, left, right, [*batch, *rows, *columns])


def _summed_in_f32(converter: Converter) -> Converter:
    """A convolution does that itself, and keeps its f16 weights as they are."""
    wide = widened(converter)
    return lambda node, build: (converter if _is_filter(node[0], node[1]) else wide)(node, build)


CONVERTERS: dict[str, Converter] = {
    "Gemm": _summed_in_f32(_gemm),
    "MatMul": _summed_in_f32(_matmul),
}
