"""The ways to compute a convolution. Each rewrites `conv.convolution` into a few stage ops."""

from convopt.lowering.algorithms.common.algorithm import Algorithm
from convopt.lowering.algorithms.direct import Direct
from convopt.lowering.algorithms.im2col import Im2col, PlanarProduct
from convopt.lowering.algorithms.indirect import Indirect
from convopt.lowering.algorithms.int16 import (
    Int16Im2col,
    Int16Winograd,
    PairedInt16Im2col,
    PairedInt16Winograd,
    PairedIntegerWinograd,
)
from convopt.lowering.algorithms.long_sums import LongSums
from convopt.lowering.algorithms.paired import PairedIm2col, PairedWinograd
from convopt.lowering.algorithms.planes import Planes
from convopt.lowering.algorithms.spatial_pack import SpatialPack
from convopt.lowering.algorithms.strassen import Strassen
from convopt.lowering.algorithms.winograd import Winograd

ALGORITHMS: dict[str, tuple[type[Algorithm], ...]] = {
    "direct": (Direct, Planes, LongSums),
    "im2col": (Im2col, PlanarProduct),
    "indirect": (Indirect,),
    "winograd": (Winograd,),
    "spatial-pack": (SpatialPack,),
    "strassen": (Strassen,),
    "paired": (PairedIm2col, PairedWinograd, PairedIntegerWinograd),
    "int16": (Int16Im2col, Int16Winograd, PairedInt16Im2col, PairedInt16Winograd),
}
"""By the name that users give. One name may cover several orders of the same products."""

BY_NAME_ONLY: tuple[str, ...] = ("strassen",)
"""These mix filters, so a small channel would get the rounding errors of a large one."""
MIXING: tuple[str, ...] = ("winograd", "strassen", "paired", "int16")
"""In floats, these give a result the rounding errors of inputs outside its receptive field."""
