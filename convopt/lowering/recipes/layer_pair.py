"""The schedule of two layers in one kernel, of which the second keeps the channels apart.

for each band of lines:
    for each panel of channels:
        the first layer, for just that band and panel, into scratch that stays in the cache
        the second layer
"""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from convopt.analysis.accesses import allocation_of
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of
from convopt.lowering import cost
from convopt.lowering.recipes.elementwise import vectorize_nest
from convopt.lowering.recipes.layer import LayerRecipe
from convopt.lowering.recipes.layer_nests import LayerNests
from convopt.lowering.recipes.patterns import loads_and_stores_in, scalar_nests
from convopt.lowering.recipes.schedule import Schedule, extent_of
from convopt.multiples import ceil_div


def _results(layer: LayerNests) -> list[SSAValue]:
    return [t.view for t in loads_and_stores_in(layer.finishing[-1].consumer) if t.is_write]


def is_pair(layers: Sequence[LayerNests]) -> bool:
    if len(layers) != 2 or any(n.positions or n.groups or n.cut is n.rows for n in layers):
        return False
    first, second = layers
    if len(results := _results(first)) != 1:
        return False
    (written,) = results
    is_read = written in (second.source.view, second.product.lhs.view)
    return is_read and allocation_of(written) is not None and not second.product.gemm.shares_rows


def schedule_pair(s: Schedule, first: LayerNests, second: LayerNests) -> None:
    (between,) = _results(first)
    gathered = [link.buffer for link in second.feeding if link.buffer is not between]
    producer, consumer = LayerRecipe(first), LayerRecipe(replace(second, feeding=()))
    panels = ceil_div(consumer.gemm.columns, consumer.tile.columns)
    band = cost.pair_band(bytes_of(between), list(map(extent_of, second.leading)), panels, s.target)
    buffers = list(map(name_of, (*gathered, between)))

    outer = consumer.arrange(s, band)
    for buffer in buffers:
        s.fuse_at(buffer, outer.panel.outer)
    inner = producer.arrange_within(s, outer.block)
    loops = [outer.panel.inner, consumer.own_columns, inner.panel.inner, producer.own_columns]
    for number, version in enumerate(s.versions(loops)):
        producer.write_kernel(s, inner, version, is_first=number == 0)
        consumer.write_kernel(s, outer, version, is_first=number == 0)
        for nest in scalar_nests(s.loop(version(outer.panel.outer))):
            vectorize_nest(s, nest)
