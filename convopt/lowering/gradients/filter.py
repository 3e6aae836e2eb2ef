"""The filter gradient, as a convolution of the input with the gradient of the result.

    dw[c, f, k] = Σ x[n, c, k * dilation + o * stride] * dy[n, f, o]      over n and o

So the input's channels are the batch, its batch is the channels, `dy` is a very large filter,
and stride and dilation change places.
"""

from dataclasses import replace

from xdsl.ir import SSAValue

from convopt.dialects.conv import FilterGradientOp, ReduceOp
from convopt.dialects.conv.geometry import Axis, Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize, linearize
from convopt.lowering.gradients.expansion import Expansion


def _renamed(layout: Layout, old: str, new: str) -> str:
    return layout.order.translate(str.maketrans(old, new))


def filter_gradient(op: FilterGradientOp, expansion: Expansion) -> SSAValue:
    settings, geometry = op.settings, op.geometry
    image, layout = op.image, settings.input_layout
    if not layout.is_plain:
        sizes = geometry.batch, geometry.channels, [axis.size for axis in geometry.axes]
        image = expansion.relayout(image, layout, layout := layout.channels_last, *sizes)
    gradient, stored = op.gradient, settings.output_layout
    if not stored.is_plain:
        sizes = geometry.batch, geometry.filters, geometry.outputs
        gradient = expansion.relayout(gradient, stored, stored := stored.channels_last, *sizes)
    rule = _in_groups if geometry.groups > 1 else _in_one_group
    return rule(op, expansion, (image, layout), (gradient, stored))


_Stored = tuple[SSAValue, Layout]


def _read_cells(forward: Axis) -> tuple[Axis, Index]:
    """The axis of a convolution on a copy of the cells that are read, and where each comes from."""
    cell = Index.of(forward.letter)
    if forward.kernel == 1:
        axis = Axis(forward.letter, forward.output, forward.output)
        return axis, cell * forward.stride - forward.before
    steps = forward.dilation, forward.stride
    return Axis(forward.letter, forward.reach, forward.output, *steps), cell - forward.before


def _in_one_group(
    op: FilterGradientOp, expansion: Expansion, input_: _Stored, output: _Stored
) -> SSAValue:
    (image, layout), (gradient, stored), geometry = input_, output, op.geometry
    axes = [
        replace(a, kernel=a.output, stride=a.dilation, dilation=a.stride) for a in geometry.axes
    ]
    if any(new.output != old.kernel for new, old in zip(axes, geometry.axes)):
        # Cells that no window reads would make further taps.
        axes, cells = zip(*map(_read_cells, geometry.axes))
        extents = {"n": geometry.batch, "c": geometry.channels} | {a.letter: a.size for a in axes}
        read = Read(image, layout.subscripts(Index.of("n"), Index.of("c"), cells))
        loops = {letter: extents[letter] for letter in layout.order}
        image = expansion.window("input", read, loops, op.settings.pad_value)
    layouts = [
        _renamed(layout, "nc", "cn"),
        _renamed(stored, "nc", "cf"),
        _renamed(op.settings.filter_layout, "fc", "cn"),
    ]
    settings = Settings(layouts, pad_value=op.settings.pad_value, accumulator=op.accumulator)
    return expansion.convolution(image, gradient, settings.along(axes))


def _in_groups(
    op: FilterGradientOp, expansion: Expansion, input_: _Stored, output: _Stored
) -> SSAValue:
    """Each group of each image is a group of the new convolution. The images are added last."""
    (image, layout), (gradient, stored), geometry = input_, output, op.geometry
    spatial, batch = layout.spatial, geometry.batch
    axes, cells = zip(*map(_read_cells, geometry.axes))
    n, group = delinearize(Index.of("c"), [batch, geometry.groups])
    read = Read(image, layout.subscripts(n, group * geometry.group_channels + Index.of("n"), cells))
    loops = {"n": geometry.group_channels} | {axis.letter: axis.size for axis in axes}
    loops["c"] = batch * geometry.groups
    image = expansion.window("input", read, loops, op.settings.pad_value)

    n, number = delinearize(Index.of("f"), [batch, geometry.filters])
    read = Read(gradient, stored.subscripts(n, number, list(map(Index.of, spatial))))
    loops = {"c": 1, **dict(zip(spatial, geometry.outputs)), "f": batch * geometry.filters}
    gradient = expansion.window("filter", read, loops)

    layouts, groups = [f"n{spatial}c", f"c{spatial}f"], batch * geometry.groups
    settings = Settings(layouts, groups=groups, accumulator=op.accumulator).along(axes)
    parts = expansion.convolution(image, gradient, settings, op.accumulator)

    number = linearize([Index.of("n"), Index.of("f")], [batch, geometry.filters])
    read = Read(parts, [Index.of("c"), *map(Index.of, spatial), number])
    extents = {"f": geometry.filters, "c": geometry.group_channels}
    extents |= {axis.letter: axis.kernel for axis in geometry.axes}
    loops = {letter: extents[letter] for letter in op.settings.filter_layout.order}
    return expansion.rounded(expansion.emit("sums", ReduceOp.get(read, loops, {"n": batch}, "add")))
