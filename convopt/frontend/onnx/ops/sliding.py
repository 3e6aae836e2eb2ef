"""The attributes that convolutions and pools share: kernel, strides, dilations and pads."""

from collections.abc import Sequence
from dataclasses import replace

from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Axis
from convopt.errors import Error
from convopt.frontend.onnx.node import Node
from convopt.multiples import ceil_div

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def per_axis(node: Node, name: str, count: int, least: int) -> list[int]:
    """A list whose entries are `least` by default."""
    values = node.attribute(name, [least] * count)
    if len(values) != count or min(values) < least:
        raise Error(f"{name} must be {count} numbers of at least {least}, not {values}")
    return values


def spatial_letters(node: Node) -> str:
    if node[0].rank - 2 not in SPATIAL_LETTERS:
        raise Error(f"its input needs a batch, channels and 1 to 3 axes, not {node[0].shape}")
    return SPATIAL_LETTERS[node[0].rank - 2]


def written_axes(node: Node, kernel: Sequence[int]) -> list[Axis]:
    """The spatial axes of the first input, with the pads that the node spells out."""
    rank = len(letters := spatial_letters(node))
    if len(kernel) != rank or min(kernel) < 1:
        raise Error(f"a kernel of {list(kernel)} does not fit an input of shape {node[0].shape}")
    if (stated := node.attribute("kernel_shape", list(kernel))) != list(kernel):
        raise Error(f"kernel_shape is {stated}, but the filter has {list(kernel)}")
    strides, dilations = (per_axis(node, name, rank, 1) for name in ("strides", "dilations"))
    pads = per_axis(node, "pads", 2 * rank, 0)
    if node.choice("auto_pad", AUTO_PADS) != "NOTSET":
        pads = [0] * len(pads)  # Some exporters write both. onnxruntime's pools ignore pads.
    columns = letters, node[0].shape[2:], kernel, strides, dilations, pads[:rank], pads[rank:]
    return [Axis(*row) for row in zip(*columns)]


def share_padding(axis: Axis, total: int, auto_pad: str) -> Axis:
    """SAME_UPPER puts the odd cell at the end. A negative total counts as none."""
    total = max(total, 0)
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(axis, before=before, after=total - before)


def sliding_axes(node: Node, kernel: Sequence[int]) -> list[Axis]:
    """`written_axes`, with the pads that auto_pad stands for."""
    axes, auto_pad = written_axes(node, kernel), node.choice("auto_pad", AUTO_PADS)
    if not auto_pad.startswith("SAME"):
        return axes
    return [
        share_padding(a, (ceil_div(a.size, a.stride) - 1) * a.stride + a.span - a.size, auto_pad)
        for a in axes
    ]
