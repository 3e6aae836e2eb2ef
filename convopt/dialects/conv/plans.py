"""A plan says how the loops of a contraction are to be tiled. It names them by their roles.

The cost model prices a plan, the tuner varies it, and a recipe turns it into steps.
"""

from __future__ import annotations

import re
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from convopt.errors import Error

PLAN = "conv.plan"
"""On the function of a kernel: its plans, as text, so that upstream MLIR can read the function."""

_PLAN = re.compile(r"\s*#conv\.(\w+)\s*<([^<>]*)>\s*")
_VALUES = {"str": r"[A-Za-z_][\w$.]*", "int": r"\d{1,18}", "tuple": r"[1-9]\d{0,3}(x[1-9]\d{0,3})+"}


@dataclass(frozen=True)
class Plan:
    kind: ClassVar[str]

    rows: str
    """The loop along which the rows of a register tile run. The right operand does not use it."""
    columns: str
    """The loop along which vectors run."""
    tile: tuple[int, ...]
    """The size of the register tile: rows first, and columns last."""

    @property
    def panel(self) -> int:
        """How many columns the right operand holds side by side."""
        return self.tile[-1]

    def with_prefix(self, prefix: str) -> Self:
        """For loops whose names all start with `prefix`."""
        names = {key: name for key, name in vars(self).items() if name and isinstance(name, str)}
        return replace(self, **{key: prefix + name for key, name in names.items()})

    def __str__(self) -> str:
        def spelt(key: str, value: Any) -> str:
            if value is True:
                return key
            return f"{key} = {'x'.join(map(str, value)) if isinstance(value, tuple) else value}"

        listed = ", ".join(spelt(key, value) for key, value in vars(self).items() if value)
        return f"#conv.{self.kind}<{listed}>"


@dataclass(frozen=True)
class GemmPlan(Plan):
    """A matrix product with an epilogue, and perhaps with stages that pack its operands."""

    kind = "gemm"

    block: int
    """How many rows of the left operand are packed at a time, or how many `lines` of rows."""
    lines: str = ""
    """The loop over the lines of an image, if blocks are bands of whole lines."""
    pack: bool = False
    """Whether each panel of the right operand is packed only when its turn comes."""
    shares: int = 0
    """Into how many parts the panels are dealt, each of which packs the blocks for itself."""
    depth: int = 0
    """How many terms may be added in a row, if the algorithm magnifies their rounding errors."""
    streamed: bool = False
    """Whether all rows stay in L2, while the weights pass by once."""
    steps: int = 0
    """If the sum is cut into blocks: the steps that all register tiles take before going on."""
    scaled: bool = False
    """Whether each row of the left operand is scaled before the product, and its sums after it."""
    band: int = 0
    """If the layer runs in one kernel with its reader: how many lines it passes on at a time."""
    parts: int = 0
    """Into how many parts the bands are then dealt, one for each thread."""
    slides: bool = False
    """Whether the last loop of the sum is a window whose taps share the inputs of a tile."""


@dataclass(frozen=True)
class StencilPlan(Plan):
    """Vectors slide along the lines of an image. The rows are filters, and the tile has 3 sides."""

    kind = "stencil"

    lines: str = ""
    """The loop over the lines of the image, along which the tile's second side runs."""
    block: int = 0
    """How many lines are computed from one copy of the input."""
    whole: bool = False
    """Whether a volume is copied at once, and not for each slice of the result."""


@dataclass(frozen=True)
class ProductPlan(Plan):
    """A matrix product on its own, in any layout. With `rows = none` it has just one row."""

    kind = "product"

    parts: int = 0
    """Into how many parts the sum is cut, so that the panel of each part stays in the cache."""


@dataclass(frozen=True)
class AttentionPlan(Plan):
    """One of the two products of attention. A tile is as wide as a band of queries."""

    kind = "attention"


KINDS: dict[str, type[Plan]] = {
    kind.kind: kind for kind in (GemmPlan, StencilPlan, ProductPlan, AttentionPlan)
}
NO_ROWS = "none"


def parse_plan(kind: str, text: str) -> Plan:
    """`text` is what stands between the angle brackets."""
    if kind not in KINDS:
        raise Error(f"unknown plan '{kind}'; the plans are {', '.join(KINDS)}")
    known, values = {field.name: field for field in fields(KINDS[kind])}, {}
    for key, _, value in (map(str.strip, item.partition("=")) for item in text.split(",")):
        if key == "fused":  # Files of release 0.1 have this where `band` is now. It is only speed.
            continue
        if key not in known:
            raise Error(f"a {kind} plan has no '{key}'; it has {', '.join(known)}")
        values[key] = _parse_value(key, value, str(known[key].type).partition("[")[0])
    for key, field in known.items():
        if field.default is MISSING and not values.get(key):
            raise Error(f"a {kind} plan needs its '{key}'")
    if len(values["tile"]) != (sides := 3 if KINDS[kind] is StencilPlan else 2):
        raise Error(f"the tile of a {kind} plan has {sides} sides")
    return KINDS[kind](**values)


def _parse_value(key: str, text: str, type_: str) -> Any:
    if not re.fullmatch(_VALUES.get(type_, ""), text, re.ASCII):
        raise Error(f"'{text}' is no value for the plan's '{key}'")
    if type_ == "tuple":
        return tuple(map(int, text.split("x")))
    return int(text) if type_ == "int" else text or True


def plans_of(function: Operation) -> list[Plan]:
    """The plans that the function of a kernel has been given, in the order of its contractions."""
    given = function.attributes.get(PLAN)
    try:
        if given is not None and not isinstance(given, StringAttr):
            raise Error(f"{PLAN} must be a string")
        if given and (rest := _PLAN.sub("", given.data).strip(",")):
            raise Error(f"cannot read the plan '{rest}'")
        return [parse_plan(*match) for match in _PLAN.findall(given.data if given else "")]
    except Error as error:
        raise Error(error.message, function) from None
