"""The weights, in the order in which a register tile reads them."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from convopt.dialects.conv import WindowOp
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.multiples import ceil_div


def _at_source(read: Read) -> Read:
    """The same elements, read from the operand of the window that has made `read.tensor`.

    That saves a copy if the filters lie side by side there. Only spare lanes may then differ.
    """
    window = read.tensor.owner
    if not isinstance(window, WindowOp) or not window.only_moves or window.fill is not None:
        return read
    (source,), place = window.reads, dict(zip(window.loops, read.subscripts))
    subscripts = [index.substitute(place) for index in source.subscripts]
    return Read(source.tensor, subscripts) if subscripts and subscripts[-1].uses("f") else read


def weight_loops(layer: Layer, panel: int, taps: Loops) -> dict[str, int]:
    """The order in which the register tile reads the weights."""
    panels = {"panel": ceil_div(layer.columns, panel)}
    summed = layer.in_groups({**taps, **layer.summed_channels})
    return {**layer.group_loop, **panels, **summed, "f": panel * layer.factors.group}


def _source(layer: Layer, panel: int) -> Read:
    """The element of the filter that goes to each place of the packed weights."""
    filter_ = layer.filter_number + Index.of("panel") * panel
    channel = Index() if layer.is_depthwise else Index.of("c")
    taps = list(map(layer.in_segment, layer.axes, variables(layer.taps)))
    place = layer.settings.filter_layout.subscripts(filter_, channel, taps)
    # The weights of one filter for one dot product lie side by side.
    f, group = Index.of("f"), layer.factors.group
    interleaved = {"f": f // group, layer.grouped: Index.of(layer.grouped) * group + f % group}
    read = Read(layer.filter, [index.substitute(interleaved) for index in place])
    return _at_source(read) if group == 1 and not layer.segments else read


def packs_whole_vectors(layer: Layer) -> bool:
    """Whether the filters lie side by side already, as they do in a panel."""
    return _source(layer, 1).subscripts[-1].slope("f") == 1


def packed_weights(stages: Stages, panel: int, order: Sequence[str] = ()) -> SSAValue:
    """`order` is that of the taps, if it is not that of the axes."""
    layer = stages.layer
    extents = layer.taps | layer.segments
    loops = weight_loops(layer, panel, {tap: extents[tap] for tap in order or extents})
    packing = WindowOp.get(_source(layer, panel), loops, element=layer.factors.filter)
    return stages.emit("weights", packing)


def weights(stages: Stages, panel: int) -> Read:
    """Pack the weights, and give the contraction's read of them."""
    return read_weights(stages.layer, packed_weights(stages, panel), panel, list(stages.layer.taps))


def read_weights(layer: Layer, weights: SSAValue, panel: int, taps: Sequence[str]) -> Read:
    f, group, grouped = Index.of("f"), layer.factors.group, Index.of(layer.grouped)
    inner = [i // group if i == grouped else i for i in variables([*taps, *layer.summed_channels])]
    last = f % panel * group + grouped % group
    return Read(weights, [*variables(layer.group_loop), f // panel, *inner, last])
