"""Ops that rearrange all the elements of a tensor. Each is one window, or none."""

from math import prod

from convopt.dialects.index import Index, delinearize, linearize
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import (
    Tensor,
    axes_among,
    broadcast_shape,
    broadcast_subscripts,
    indices_over,
)
from convopt.sizes import agree


def _reshape(node: Node, build: Builder) -> Tensor:
    tensor, shape = node[0], node.integers("shape", 1) or []
    if not node.attribute("allowzero"):
        shape = [size or tensor.shape[tensor.axis(axis)] for axis, size in enumerate(shape)]
    if shape.count(-1) == 1 and (rest := -prod(shape)) > 0 and agree(tensor.size % rest, 0):
        shape[shape.index(-1)] = tensor.size // rest
    return build.reshape(tensor, shape)


def _flatten(node: Node, build: Builder) -> Tensor:
    tensor, axis = node[0], node.attribute("axis", 1)
    axis = axis if axis == tensor.rank else tensor.axis(axis)
    return build.reshape(tensor, [prod(tensor.shape[:axis]), prod(tensor.shape[axis:])])


def _squeeze(node: Node, build: Builder) -> Tensor:
    tensor, axes = node[0], node.integers("axes", 1)
    asked = range(tensor.rank) if axes is None else tensor.axes(axes)
    units = [a for a in asked if tensor.shape[a] <= 1 and agree(tensor.shape[a], 1)]
    if not set(dropped := units if axes is None else tensor.axes(axes)) <= set(units):
        raise Error(f"the axes {axes} of {tensor.shape} do not all have size 1")
    return build.reshape(tensor, [s for axis, s in enumerate(tensor.shape) if axis not in dropped])


def _unsqueeze(node: Node, build: Builder) -> Tensor:
    shape, axes = list(node[0].shape), node.integers("axes", 1) or []
    for axis in sorted(axes_among(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return build.reshape(node[0], shape)


def transposed_order(node: Node) -> list[int]:
    axes = list(range(node[0].rank))
    if sorted(order := node.attribute("perm", axes[::-1])) != axes:
        raise Error(f"perm = {order} is no order of {len(axes)} axes")
    return order


def _transpose(node: Node, build: Builder) -> Tensor:
    return build.transpose(node[0], transposed_order(node))


def _block_size(node: Node) -> int:
    if node[0].rank != 4 or (block := node.attribute("blocksize")) < 1:
        raise Error("it needs an input of rank 4 and a positive blocksize")
    return block


def _depth_to_space(node: Node, build: Builder) -> Tensor:
    block, (batch, depth, height, width) = _block_size(node), node[0].shape
    if depth % block**2:
        raise Error(f"{depth} channels cannot be divided into blocks of {block}x{block}")
    n, c, h, w = indices_over(shape := [batch, depth // block**2, height * block, width * block])
    if node.choice("mode", ("DCR", "CRD")) == "DCR":
        channel = linearize([h % block, w % block, c], [block, block, shape[1]])
    else:
        channel = linearize([c, h % block, w % block], [shape[1], block, block])
    return build.window(node[0][[n, channel, h // block, w // block]], shape)


def _space_to_depth(node: Node, build: Builder) -> Tensor:
    block, (batch, depth, height, width) = _block_size(node), node[0].shape
    if not (agree(height % block, 0) and agree(width % block, 0)):
        raise Error(f"{height}x{width} cannot be divided into blocks of {block}x{block}")
    n, c, h, w = indices_over(shape := [batch, depth * block**2, height // block, width // block])
    if node.choice("mode", ("DCR", "CRD")) == "DCR":
        row, column, channel = delinearize(c, [block, block, max(depth, 1)])
    else:
        channel, row, column = delinearize(c, [max(depth, 1), block, block])
    return build.window(node[0][[n, channel, h * block + row, w * block + column]], shape)


def _expand(node: Node, build: Builder) -> Tensor:
    shape = broadcast_shape(node[0].shape, node.integers("shape", 1) or [])
    subscripts = broadcast_subscripts(node[0].shape, shape, indices_over(shape))
    return build.window(node[0][subscripts], shape)


def _tile(node: Node, build: Builder) -> Tensor:
    tensor, repeats = node[0], node.integers("repeats", 1) or []
    if len(repeats) != tensor.rank:
        raise Error(f"repeats must be {tensor.rank} numbers, not {repeats}")
    indices = indices_over(shape := [size * count for size, count in zip(tensor.shape, repeats)])
    subscripts = [Index() if size in (0, 1) else i % size for i, size in zip(indices, tensor.shape)]
    return build.window(tensor[subscripts], shape)


CONVERTERS: dict[str, Converter] = {
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "SpaceToDepth": _space_to_depth,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
