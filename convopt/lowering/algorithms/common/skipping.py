"""Leaving out the taps that meet only the zeros of the padding."""

from collections.abc import Sequence
from math import prod

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.index import Index
from convopt.lowering.algorithms.common.layer import Layer, variables

_VARYING_LOOP_COST = 1.125  # The cycles of a tap in a loop of varying length, against a fixed one.


def _skipping(layer: Layer, axes: Sequence[Axis]) -> list[Axis]:
    """Those along which enough taps meet zeros to make up for loops of varying length."""
    gaining = [axis for axis in axes if 0 < axis.share_inside * _VARYING_LOOP_COST < 1]
    return [] if layer.pad_value else gaining


def share_of_taps(layer: Layer, axes: Sequence[Axis]) -> float:
    return prod(axis.share_inside for axis in _skipping(layer, axes))


def taps_inside(layer: Layer, axes: Sequence[Axis]) -> list[Index]:
    """The expressions that are negative for a tap that is to be skipped."""
    slacks: list[Index] = []
    for axis in _skipping(layer, axes):
        cell = axis.padded_position(*variables([f"o{axis.letter}", f"k{axis.letter}"]))
        slacks += [cell - axis.before, axis.before + axis.size - 1 - cell]
    return slacks
