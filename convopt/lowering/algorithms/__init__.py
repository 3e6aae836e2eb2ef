"""The ways to compute a convolution. Each rewrites `conv.convolution` into a few stage ops.

An algorithm is a module with two functions. `plans(layer)` gives its variants with their estimated
cycles, or raises `Unfit`. `rewrite(layer, plan)` emits the stages and returns the result.
"""

from types import ModuleType

from convopt.lowering.algorithms import direct, im2col, indirect, spatial_pack, strassen, winograd

ALGORITHMS: dict[str, ModuleType] = {
    "direct": direct,
    "im2col": im2col,
    "indirect": indirect,
    "winograd": winograd,
    "spatial-pack": spatial_pack,
    "strassen": strassen,
}

BY_NAME_ONLY: tuple[str, ...] = ("strassen",)
"""These mix filters, so a small channel would get the rounding errors of a large one."""
MIXING: tuple[str, ...] = ("winograd", "strassen")
"""In floats, these give a result the rounding errors of inputs outside its receptive field."""
