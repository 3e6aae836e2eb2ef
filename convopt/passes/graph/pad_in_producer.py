"""`conv-pad-in-producer`: let a convolution leave room for the next one's padding.

A grouped convolution does so little with each input that copying it into a padded buffer would
cost as much again. If another convolution computes that input, it gets a halo of zeros instead.
A depthwise layer needs neither, since it leaves out the taps that meet the padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.conv.settings import Settings
from convopt.dialects.names import walk
from convopt.dialects.types import shape_of
from convopt.ir import editing
from convopt.sizes import is_symbolic


def _rebuilt(op: ConvolutionOp, image: SSAValue, settings: Settings) -> SSAValue:
    new = ConvolutionOp.get(image, op.filter, settings, op.extra_reads, op.epilogue.clone())
    new.attributes.update(op.attributes)
    new.result.name_hint = op.result.name_hint
    return editing.emit(op, new)


def halo_for(op: ConvolutionOp) -> Sequence[int]:
    """The halo with which the convolution before it could do its padding. Empty if it cannot."""
    producer, settings = op.image.owner, op.settings
    rank = len(settings.strides)
    halo = settings.pads[:rank]
    if not isinstance(producer, ConvolutionOp) or not op.image.has_one_use():
        return ()
    if is_symbolic(*shape_of(op.image)):
        return ()  # All of the tensor would be cleared, and not just the halo.
    if settings.groups == 1 or settings.pad_value or not any(halo) or halo != settings.pads[rank:]:
        return ()
    written = producer.settings.output_layout
    return halo if written == settings.input_layout and not any(written.halos) else ()


def _pad_in_producer(op: ConvolutionOp) -> None:
    producer, settings, halo = op.image.owner, op.settings, halo_for(op)
    if not isinstance(producer, ConvolutionOp) or not halo or op.geometry.group_channels == 1:
        return
    padded = _rebuilt(producer, producer.image, replace(producer.settings, output_halo=halo))
    editing.replace(op, [_rebuilt(op, padded, replace(settings, pads=()))])
    editing.erase(producer)


@dataclass(frozen=True)
class ConvPadInProducer(ModulePass):
    """Turn a grouped convolution's padding into a halo of the convolution before it."""

    name = "conv-pad-in-producer"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]:
            _pad_in_producer(convolution)
