"""What xDSL finds through the entry point `xdsl.universe`, so that its tools read `conv`."""

from xdsl.ir import Dialect
from xdsl.universe import Universe


def _conv() -> Dialect:
    from convopt.dialects.conv import Conv

    return Conv


UNIVERSE = Universe(all_dialects={"conv": _conv})
