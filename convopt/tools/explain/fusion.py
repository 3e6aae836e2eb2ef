"""What the graph passes merged into each kernel, found by following source locations.

An op's location is its ONNX node or its line, and a pass gives it to the op that replaces it.
Scalar code that was fused is still there to be seen. Padding and batch norm leave no code behind,
so they are found by comparing a convolution with what it was.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from math import prod

from xdsl.dialects.builtin import ModuleOp, NameLoc
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements
from convopt.dialects.conv import ContractOp, ConvolutionOp, ElementwiseOp, KernelOp, WindowOp
from convopt.dialects.names import walk
from convopt.dialects.types import shape_of
from convopt.errors import locate

_SCALING = {"arith.mulf", "arith.muli", "arith.divf", "math.fma"}
_ADDING = {"arith.addf", "arith.addi", "arith.subf", "arith.subi"}
_CONVERTING = ("arith.ext", "arith.trunc", "arith.sitofp", "arith.uitofp", "arith.fpto")


@dataclass(frozen=True)
class Fused:
    role: str
    source: str
    """The ONNX node or the line; empty if it was written as a part of the layer."""

    def __str__(self) -> str:
        return f"{self.role} ({self.source})" if self.source else self.role


def source_of(op: Operation) -> str:
    if isinstance(op.location, NameLoc):
        return op.location.desc.data
    return f"line {place.line}" if (place := locate(op)) else ""


@dataclass(frozen=True)
class _Neighbour:
    location: Attribute
    fused: Fused


@dataclass(frozen=True)
class _Original:
    """A convolution as it was written, with the ops that may come to be folded into it."""

    filter: SSAValue
    has_extras: bool
    windows: list[_Neighbour]
    readers: list[_Neighbour]


class FusionTracker:
    def __init__(self, module: ModuleOp) -> None:
        """`module` is still as it was written."""
        self._originals: dict[Attribute, _Original] = {}
        self._folded: dict[Attribute, list[Fused]] = {}
        self._unbiased: set[Attribute] = set()
        """Folding gave these a bias that the user did not write."""
        for op in walk(module):
            if isinstance(op, ConvolutionOp):
                neighbours = [*_windows_before(op)], [*_readers_after(op)]
                self._originals[op.location] = _Original(op.filter, bool(op.extras), *neighbours)
            if isinstance(op, ConvolutionOp | ElementwiseOp):
                for scalar in op.regions[0].block.ops:
                    scalar.location = op.location

    def note_folding(self, module: ModuleOp) -> None:
        """To be called while the convolutions are still there."""
        remaining: set[Attribute] = {op.location for op in walk(module)}
        for op in walk(module):
            if isinstance(op, ConvolutionOp) and (old := self._originals.pop(op.location, None)):
                self._folded[op.location] = _folded_into(op, old, remaining)
                if op.filter is not old.filter and not old.has_extras:
                    self._unbiased.add(op.location)

    def fused_in(self, kernel: KernelOp) -> list[Fused]:
        own = kernel.main.location
        found = list(self._folded.get(own, []))
        for stage in kernel.stages:
            if isinstance(stage, ElementwiseOp):
                found += _in_scalar_code(stage, kernel)
            elif stage.location != own:
                found.append(
                    Fused("copy" if isinstance(stage, WindowOp) else "transform", source_of(stage))
                )
        hidden = Fused("bias", "") if own in self._unbiased else None
        return [fused for fused in dict.fromkeys(found) if fused != hidden]


def _windows_before(op: Operation) -> Iterator[_Neighbour]:
    while isinstance(window := op.operands[0].owner, WindowOp):
        role = "copy" if window.reads[0].stays_in_bounds(window.loops) else "padding"
        yield _Neighbour(window.location, Fused(role, source_of(window)))
        op = window


def _readers_after(op: Operation) -> Iterator[_Neighbour]:
    while len(readers := users(op.results[0])) == 1 and isinstance(readers[0], ElementwiseOp):
        op = readers[0]
        scales = any(scalar.name in _SCALING for scalar in op.body.block.ops)
        role = ("batch norm" if len(op.operands) > 2 else "scale") if scales else "bias"
        yield _Neighbour(op.location, Fused(role, source_of(op)))


def _folded_into(op: ConvolutionOp, old: _Original, remaining: set[Attribute]) -> list[Fused]:
    producer = getattr(op.image.owner, "location", None)
    padding = list(takewhile(lambda window: window.location != producer, old.windows))
    norms: list[_Neighbour] = []
    if op.filter is not old.filter:
        gone = list(takewhile(lambda reader: reader.location not in remaining, old.readers))
        # One op may hold a batch norm and more. Then the op remains, with the rest.
        norms = gone or [first for first in old.readers[:1] if first.fused.role == "batch norm"]
    return [other.fused for other in (*padding, *norms) if other.location != op.location]


def _in_scalar_code(stage: ElementwiseOp, kernel: KernelOp) -> Iterator[Fused]:
    block, own = stage.body.block, kernel.main.location
    operands: dict[SSAValue, SSAValue] = dict(zip(kernel.body.block.args, kernel.operands))
    outside: dict[SSAValue, SSAValue] = {
        argument: operands[tensor]
        for argument, tensor in zip(block.args, stage.operands)
        if tensor in operands
    }
    code = [op for op in block.ops if op.operands and op.results]
    for location, group in groupby(code, lambda op: op.location):
        if location == own and not isinstance(kernel.main, ContractOp):
            continue  # A part of the op itself, as the exponential is of a softmax.
        ops = list(group)
        source = "" if location == own else source_of(ops[0])
        yield from (Fused(role, source) for role in _roles(ops, outside, stage.result))


def _roles(
    ops: Sequence[Operation], outside: dict[SSAValue, SSAValue], result: SSAValue
) -> Iterator[str]:
    """`outside` has the tensor for each argument that is not computed in this kernel."""
    for op in ops:
        tensors = [outside[value] for value in op.operands if value in outside]
        if op.name.startswith(_CONVERTING):
            yield "conversion"
        elif tensors and op.name in _ADDING:
            is_map = all(_is_feature_map(tensor, result) for tensor in tensors)
            yield "residual add" if is_map else "bias"
        elif tensors and op.name in _SCALING:
            yield "scale"
        elif op.name not in _ADDING | _SCALING:
            yield "activation"
        elif all(other.name in _ADDING | _SCALING for other in ops):
            yield "arithmetic"


def _is_feature_map(tensor: SSAValue, result: SSAValue) -> bool:
    is_as_large = prod(shape_of(tensor)) >= prod(shape_of(result))
    is_vector = sum(extent > 1 for extent in shape_of(tensor)) <= 1
    return constant_elements(tensor) is None and (is_as_large or not is_vector)
