"""Making a kernel of each attention in a block."""

from math import prod

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block

from convopt.analysis.calls import CONVOLUTIONS
from convopt.ir.editing import erase_if_unused
from convopt.lowering.attention.pattern import CHANNEL, DEPTH, KEY, QUERY, Attention, find_attention
from convopt.lowering.attention.planning import Bands, bands_for
from convopt.lowering.attention.rewriting import Rewriter
from convopt.lowering.fold import fold_constants
from convopt.lowering.outlining import outline
from convopt.sizes import nominal
from convopt.target import Target


def fuse_attention(block: Block, target: Target) -> None:
    fold_constants(block)  # A mask that is constant is then laid out at compile time.
    for op in list(block.ops):
        if (
            op.parent
            and (attention := find_attention(op))
            and (found := bands_for(attention, target))
        ):
            _make_kernel(attention, found[0], block)


def _make_kernel(attention: Attention, bands: Bands, block: Block) -> None:
    loops = {loop: nominal(extent) for loop, extent in attention.loops.items()}
    name = attention.op.result.name_hint or "attention"
    rewriter = Rewriter(attention, bands.plans[0].panel)
    old, new = rewriter.rewrite()
    new.name_hint = old.name_hint
    old.replace_all_uses_with(new)
    erase_if_unused(old)
    fold_constants(block)
    heads = nominal(prod(attention.batch.values()))
    flops = 2 * heads * loops[QUERY] * loops[KEY] * (loops[DEPTH] + loops[CHANNEL])
    kernel = outline(
        [op for op in rewriter.stages if op.parent], name, "attention", flops, bands.plans
    )
    sizes = f"{heads} heads, {loops[QUERY]} queries, {loops[KEY]} keys, {loops[DEPTH]} deep"
    kernel.attributes[CONVOLUTIONS] = StringAttr(f"attention, {sizes}")
