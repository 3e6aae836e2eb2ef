"""`conv-fuse-epilogue`: run element-wise code where its operand is produced.

    %a = conv.convolution %x, %w               %b = conv.convolution %x, %w
    %b = conv.elementwise %a[..], %bias[f]  ->      epilogue(%bias[c]) { add, then relu }
         { add, then relu }

It merges an op that is its producer's only user and reads each element once. Always legal: tensors
are values, so the producer may move down to its only user, where the user's other operands exist.
Nothing is computed twice. A result with blocked channels or a halo is left alone. An integer that
is clamped to fit is not narrowed and widened in between. Merging stops at 16 reads or 64
scalar ops: one more pass over memory then costs little, and LLVM's time grows faster than a kernel.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import ModuleOp, TensorType, i1
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt.dialects.constants import constant_number
from convopt.dialects.conv import ConvolutionOp, ElementwiseOp
from convopt.dialects.conv.scalar import identity_of
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import shape_of

# With 200 reads in one epilogue LLVM took 20 s, most of it to choose the loops' pointers.
MAX_READS = 16
MAX_SCALAR_OPS = 64
_Minimum = arith.MinnumfOp | arith.MinSIOp
_Maximum = arith.MaxnumfOp | arith.MaxSIOp


def fuse_producer(consumer: ElementwiseOp) -> Operation | None:
    """The op that replaces `consumer` and one of its producers; None if none can merge."""
    if not consumer.is_plain or consumer.attributes:
        return None
    # Convolutions come last, since a convolution takes in nothing further.
    for kind, fuse in ((ElementwiseOp, _fuse_elementwise), (ConvolutionOp, _fuse_convolution)):
        for value in reversed(consumer.operands):
            if not isinstance(value.owner, kind) or not _stays_small(value.owner, consumer):
                continue
            order = _read_one_to_one(value, consumer)
            if order is not None and (fused := fuse(cast(Any, value.owner), consumer, order)):
                return fused
    return None


def _stays_small(producer: Operation, consumer: ElementwiseOp) -> bool:
    """A block's arguments are what it reads, and its last op only yields."""
    first, second = producer.regions[0].block, consumer.body.block
    reads = len(first.args) + sum(value.owner is not producer for value in consumer.operands)
    return reads <= MAX_READS and len(first.ops) + len(second.ops) - 2 <= MAX_SCALAR_OPS


def _read_one_to_one(value: SSAValue, consumer: ElementwiseOp) -> list[str] | None:
    """The consumer's loop for each dimension of `value`, if nothing else reads it."""
    if cast(Operation, value.owner).parent is not consumer.parent:
        return None
    if any(use.operation is not consumer for use in value.uses):
        return None
    subscripts, *others = {tuple(r.subscripts) for r in consumer.reads if r.tensor is value}
    loops = consumer.loops
    # A dimension of extent one may be subscripted by 0 in place of its loop.
    spare = (name for name in loops if loops[name] == 1 and Index.of(name) not in subscripts)
    order: list[Any] = [next(spare, None) if i == 0 else i.single_term for i in subscripts]
    is_whole = Counter(order) == Counter(list(loops))
    if others or not is_whole or tuple(loops[name] for name in order) != shape_of(value):
        return None
    return order


def _fuse_elementwise(
    producer: ElementwiseOp, consumer: ElementwiseOp, order: Sequence[str]
) -> Operation | None:
    if not producer.is_plain or producer.attributes:
        return None
    reads = _renamed(producer.reads, dict(zip(producer.loops, order)))
    reads += [read for read in consumer.reads if read.tensor is not producer.result]
    fused = ElementwiseOp.get(
        reads, consumer.loops, _chain(producer, consumer), consumer.result.type
    )
    fused.location, fused.result.name_hint = consumer.location, consumer.result.name_hint
    return _replace_both(producer, consumer, fused)


def _fuse_convolution(
    producer: ConvolutionOp, consumer: ElementwiseOp, order: Sequence[str]
) -> Operation | None:
    settings = producer.settings
    layout = settings.output_layout
    if not layout.is_plain:
        return None  # An epilogue does not run on the pad lanes or the halo; the consumer does.
    others = [read for read in consumer.reads if read.tensor is not producer.result]
    if not all(_can_be_extra(read, consumer) for read in others):
        return None
    letters = dict(zip(order, layout.order))
    # A consumer that transposes only changes the layout of the result.
    layouts = [*settings.layouts[:2], "".join(letters[name] for name in consumer.loops)]
    fused = ConvolutionOp.get(
        producer.image,
        producer.filter,
        replace(settings, layouts=layouts),
        producer.extra_reads + _renamed(others, letters),
        _chain(producer, consumer),
        consumer.result.type,
    )
    fused.attributes.update(producer.attributes)
    fused.location = producer.location
    fused.result.name_hint = producer.result.name_hint or consumer.result.name_hint
    return _replace_both(producer, consumer, fused)


def _can_be_extra(read: Read, consumer: ElementwiseOp) -> bool:
    """Whether a convolution's epilogue can make this read.

    It must read a tensor, and a subscript that is a bare loop must cover its whole dimension.
    """
    loops = consumer.loops
    return isinstance(read.tensor.type, TensorType) and all(
        loops.get(index.single_term, extent) == extent
        for index, extent in zip(read.subscripts, shape_of(read.tensor))
    )


def _renamed(reads: Sequence[Read], names: Mapping[str, str]) -> list[Read]:
    indices = {old: Index.of(new) for old, new in names.items()}
    return [Read(r.tensor, [index.substitute(indices) for index in r.subscripts]) for r in reads]


def _chain(producer: Operation, consumer: ElementwiseOp) -> Region:
    """The producer's scalar code, then the consumer's, whose other arguments come last."""
    region = producer.detach_region(0)
    block, following = region.block, consumer.body.block
    end = cast(Operation, block.last_op)
    produced = end.operands[0]
    block.erase_op(end)
    for operand, argument in zip(consumer.operands, following.args):
        is_produced = operand is producer.results[0]
        value = produced if is_produced else block.insert_arg(argument.type, len(block.args))
        value.name_hint = value.name_hint or argument.name_hint
        argument.replace_all_uses_with(value)
    for op in list(following.ops):
        op.detach()
        block.add_op(op)
    _skip_narrowing(produced)
    return region


def _skip_narrowing(value: SSAValue) -> None:
    """Remove a truncation and the extension after it, if the integer is known to fit."""
    if not isinstance(narrowing := value.owner, arith.TruncIOp) or value.type == i1:
        return
    low, high = _bounds(wide := narrowing.input)
    if not identity_of("max", value.type) <= low <= high <= identity_of("min", value.type):
        return
    for user in [use.operation for use in value.uses]:
        if isinstance(user, arith.ExtSIOp) and user.result.type == wide.type:
            Rewriter.replace_op(user, [], [wide])
    if value.first_use is None:
        Rewriter.erase_op(narrowing)


def _bounds(value: SSAValue) -> tuple[float, float]:
    """The range of a number that is clamped, below and then above, and perhaps made an integer."""
    for kind in (arith.FPToSIOp, math.RoundEvenOp):
        value = value.owner.operands[0] if isinstance(value.owner, kind) else value
    upper = value.owner
    if isinstance(upper, _Minimum) and isinstance(lower := upper.lhs.owner, _Maximum):
        low, high = constant_number(lower.rhs), constant_number(upper.rhs)
        if low is not None and high is not None:
            return low, high
    return -inf, inf


def _replace_both(producer: Operation, consumer: Operation, fused: Operation) -> Operation:
    Rewriter.replace_op(consumer, fused)
    Rewriter.erase_op(producer)
    return fused


@dataclass(frozen=True)
class ConvFuseEpilogue(ModulePass):
    """Merge element-wise ops into the convolutions and element-wise ops that feed them."""

    name = "conv-fuse-epilogue"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for current in [inner for inner in walk(op) if isinstance(inner, ElementwiseOp)]:
            while isinstance(current, ElementwiseOp):
                current = fuse_producer(current)
