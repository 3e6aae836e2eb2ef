"""From `conv.convolution` to a matrix product. See im2col.md."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.ir import (
    ConcatOp,
    ContractOp,
    ConvolutionOp,
    Error,
    Index,
    Read,
    WindowOp,
    delinearize,
    emit,
    linearize,
    replace,
    shape_of,
)


def im2col(op: ConvolutionOp, limit: int | None) -> SSAValue:
    """Insert stage ops before `op` that compute its result, and return that."""
    rows, columns = op.geometry.axes
    *pixel_shape, filters = shape_of(op.result)
    window_shape = shape_of(op.filter)[:3]
    pixels, depth = op.geometry.pixels, op.geometry.taps * op.geometry.channels
    band = pixels if limit is None else limit // (4 * depth)
    if band < 1:
        raise Error(f"one row of the columns takes {4 * depth} bytes, but the limit is {limit}", op)

    m, k, f = map(Index.of, "mkf")
    kh, kw, c = delinearize(k, window_shape)
    weights = emit(op, WindowOp.get(Read(op.filter, [kh, kw, c, f]), {"k": depth, "f": filters}))
    products: list[SSAValue] = []
    for first in range(0, pixels, band):
        count = min(band, pixels - first)
        n, oh, ow = delinearize(m + first, pixel_shape)
        y = oh * rows.stride + kh * rows.dilation - rows.before
        x = ow * columns.stride + kw * columns.dilation - columns.before
        matrix = emit(op, WindowOp.get(Read(op.image, [n, y, x, c]), {"m": count, "k": depth}))
        reads = [Read(matrix, [m, k]), Read(weights, [k, f])]
        products.append(
            emit(op, ContractOp.get(reads, {"m": count, "f": filters}, {"k": depth}, f32))
        )
    sums = products[0] if len(products) == 1 else emit(op, ConcatOp.get(products, 0))

    loops: dict[str, int] = dict(zip(("n", "oh", "ow", "f"), shape_of(op.result)))
    pixel = linearize([Index.of(name) for name in ("n", "oh", "ow")], pixel_shape)
    return emit(op, WindowOp.get(Read(sums, [pixel, f]), loops))


@dataclass(frozen=True)
class MyIm2col(ModulePass):
    """Rewrite each convolution by im2col, with at most `limit` bytes in a matrix of columns."""

    name = "my-im2col"

    limit: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [im2col(convolution, self.limit)])
