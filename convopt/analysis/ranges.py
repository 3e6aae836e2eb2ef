"""What an index value is in terms of induction variables, and the range that it lies in."""

from functools import partial
from math import inf, lcm, prod

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, OpResult, SSAValue

from convopt.dialects import affine
from convopt.dialects.constants import constant_number
from convopt.dialects.index import Division, Index, Interval, in_remainders, variables_of
from convopt.dialects.names import name_of
from convopt.dialects.nominal import is_size, stated_nominal
from convopt.dialects.types import element_bits, element_bytes, shape_of
from convopt.dialects.views import known_extent
from convopt.errors import Error
from convopt.limits import MAX_BOUND, MAX_ELEMENTS
from convopt.multiples import ceil_div

_PLAIN_TERMS = {BlockArgument}


def loop_of(value: object) -> affine.ForOp | None:
    """The loop whose induction variable `value` is."""
    if type(value) is BlockArgument and value.index == 0 and (region := value.block.parent):
        return region.parent if isinstance(region.parent, affine.ForOp) else None
    return None


def is_symbol(value: object) -> bool:
    """Whether `value` is fixed throughout a call of its function, by MLIR's rules."""
    if not isinstance(value, SSAValue):
        return False
    pending, seen = [value], {value}
    while pending:
        if isinstance((owner := pending.pop().owner).parent_op(), FuncOp):
            continue
        if isinstance(owner, Block) or "div" in owner.name or "rem" in owner.name:
            return False
        if owner.dialect_name() != "arith" and not isinstance(owner, affine.ComputeIndexOp):
            return False
        pending += set(owner.operands) - seen
        seen.update(owner.operands)
    return True


def is_affine(*indices: Index) -> bool:
    """Whether MLIR allows these in an affine op: they use induction variables and symbols only."""
    return all(loop_of(v) or is_symbol(v) for index in indices for v in index.variables())


def has_symbols(loop: affine.ForOp) -> bool:
    """Whether the loop's bounds use more than constants and induction variables."""
    return not all(loop_of(v) for bound in loop.get_indices() for v in resolve(bound).variables())


def resolve(index: Index | SSAValue) -> Index:
    """`index`, with each variable that affine arithmetic computes replaced by its definition."""
    index = Index.of(index)
    if OpResult not in map(type, index.variables()):
        return index
    computed = [variable for variable in index.variables() if type(variable) is OpResult]
    return index.substitute({value: _definition(value) for value in computed})


def _definition(value: OpResult) -> Index:
    op = value.op
    if not isinstance(value.type, IndexType):
        return Index.of(value)
    if isinstance(op, affine.ComputeIndexOp) and len(op.get_indices()) == 1:
        return resolve(op.get_indices()[0])
    if (number := constant_number(value)) is not None:
        return Index(int(number))
    if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp):
        lhs, rhs = resolve(op.lhs), resolve(op.rhs)
        if not isinstance(op, arith.MuliOp):
            return lhs + rhs if isinstance(op, arith.AddiOp) else lhs - rhs
        if lhs.is_constant or rhs.is_constant:
            return rhs * lhs.constant if lhs.is_constant else lhs * rhs.constant
    return Index.of(value)


def constant_range(loop: affine.ForOp) -> range | None:
    """The values of the induction variable, if each of its two bounds is a constant."""
    bounds = loop.get_indices()
    if len(bounds) != 2 or bounds[0].terms or bounds[1].terms:
        return None
    return range(bounds[0].constant, bounds[1].constant, loop.stride)


def range_of(value: object) -> Interval:
    if loop := loop_of(value):
        if values := constant_range(loop):
            return Interval(values[0], values[-1])
        lower = [interval(bound) for bound in loop.lower]
        low = max(span.low for span in lower)
        high = min(interval(bound).high for bound in loop.upper) - 1
        if high != inf and low == max(span.high for span in lower):
            high -= (high - low) % loop.stride
        return Interval(low, max(low, high))
    op = value.op if isinstance(value, OpResult) else None
    if isinstance(op, affine.MinOp | affine.MaxOp):
        spans = [interval(index) for index in op.get_indices()]
    elif isinstance(op, arith.MinSIOp | arith.MaxSIOp):
        spans = [interval(Index.of(operand)) for operand in op.operands]
    else:
        return Interval(1) if is_size(value) else Interval()
    pick = min if isinstance(op, affine.MinOp | arith.MinSIOp) else max
    return Interval(pick(span.low for span in spans), pick(span.high for span in spans))


def interval(index: Index) -> Interval:
    if index.is_constant:
        return Interval(index.constant, index.constant)
    return resolve(index).interval(range_of)


def range_of_type(value: SSAValue) -> Interval:
    """What an integer or an index can hold, taken as signed."""
    half = 1 << (element_bits(value) - 1)
    return Interval(-half, half - 1)


def machine_interval(index: Index) -> Interval:
    """`interval`, which also knows that an integer has only so many bits.

    The steps do not use it: to them, a bound of 2^31 is as bad as none.
    """
    return resolve(index).interval(_machine_range)


def _machine_range(value: object) -> Interval:
    if loop := loop_of(value):
        if constant_range(loop):
            return range_of(value)
        low = max(machine_interval(bound).low for bound in loop.lower)
        high = min(machine_interval(bound).high for bound in loop.upper) - 1
        return Interval(max(low, -MAX_BOUND), min(max(low, high), MAX_BOUND))
    if type(value) is BlockArgument and is_size(value):  # The function checks it.
        return Interval(1, MAX_ELEMENTS)
    name = value.op.name if isinstance(value, OpResult) else ""
    if not isinstance(value, SSAValue) or name == "memref.dim":
        return Interval(0, MAX_ELEMENTS)  # The extent of an axis.
    span, room = range_of(value), range_of_type(value)
    if isinstance(value, OpResult) and name.startswith("arith.index_cast"):
        source = range_of_type(value.op.operands[0])
        if source.high < room.high:
            room = Interval(0, 2 * source.high + 1) if name.endswith("ui") else source
    return Interval(max(span.low, room.low), min(span.high, room.high))


def simplified(index: Index) -> Index:
    if _PLAIN_TERMS.issuperset(map(type, index.terms)):
        return index  # Most subscripts are sums of induction variables.
    return resolve(index).simplify(range_of)


def _longest_remainder(length: Index) -> float:
    """The most that `length` can be, where its symbols cancel but for the rounding of quotients."""
    length = resolve(length)
    scale = lcm(*(term.divisor for term in length.terms if type(term) is Division))
    high = interval(in_remainders(length * scale)).high
    return high if high == inf else high // scale


def max_trip_count(loop: affine.ForOp) -> int | None:
    """A constant that the number of iterations never exceeds."""
    if values := constant_range(loop):
        return (values[-1] - values[0]) // loop.stride + 1
    lengths = [upper - lower for upper in loop.upper for lower in loop.lower]
    if (longest := min(interval(length).high for length in lengths)) == inf:
        longest = min(map(_longest_remainder, lengths))
    return None if longest == inf else max(0, ceil_div(int(longest), loop.stride))


def plain_loop(index: Index) -> affine.ForOp | None:
    """The loop whose induction variable is the whole subscript."""
    return loop_of(resolve(index).single_term)


def late_copies(loop: affine.ForOp) -> int:
    """How many copies a back end can make of the loop's body; 0 if it cannot unroll it."""
    if values := constant_range(loop):
        return len(values)
    is_cut_short = any(map(is_size, variables_of(map(resolve, loop.upper))))
    has_one_start = len(loop.lower) == 1 and loop.lower[0].is_constant and not loop.results
    return (max_trip_count(loop) or 0) if is_cut_short and has_one_start else 0


def sizes_in(loop: affine.ForOp) -> list[SSAValue]:
    """The symbolic sizes of its kernel that its bounds use."""
    return list(filter(is_size, variables_of(map(resolve, loop.get_indices()))))


def has_symbolic_length(loop: affine.ForOp) -> bool:
    return bool(sizes_in(loop)) and max_trip_count(loop) is None


def likely_trip_count(loop: affine.ForOp, size: int | None = None) -> int | None:
    """`max_trip_count`, if each symbolic size is `size`, or else nominal. For estimates."""
    most = max_trip_count(loop)
    if not sizes_in(loop):
        return most
    lengths = (resolve(upper - lower) for upper in loop.upper for lower in loop.lower)
    longest = min(length.interval(partial(_likely_range, size=size)).high for length in lengths)
    if longest == inf:
        return most
    count = max(1, ceil_div(int(longest), loop.stride))
    return count if most is None else min(count, most)


def _likely_range(value: object, size: int | None = None) -> Interval:
    if loop := loop_of(value):
        ranges = partial(_likely_range, size=size)
        low = max(resolve(bound).interval(ranges).low for bound in loop.lower)
        high = min(resolve(bound).interval(ranges).high for bound in loop.upper) - 1
        return Interval(low, max(low, high))
    return Interval(*[size or stated_nominal(value)[0]] * 2) if is_size(value) else range_of(value)


def likely_shape(view: SSAValue) -> tuple[int, ...]:
    """For estimates of speed. A `?` of which nothing is known counts as 1."""
    shape, op = shape_of(view), view.owner
    if min(shape, default=0) >= 0 or len(stated_nominal(view)) == len(shape):
        return stated_nominal(view) or shape
    if isinstance(op, memref.CollapseShapeOp):
        source = likely_shape(op.operands[0])
        return tuple(prod(source[axis.value.data] for axis in group) for group in op.reassociation)
    extents = (known_extent(view, axis) or 1 for axis in range(len(shape)))
    spans = (resolve(Index.of(extent)).interval(_likely_range) for extent in extents)
    return tuple(1 if span.high == inf else int(span.high) for span in spans)


def likely_bytes(view: SSAValue) -> int:
    return prod(likely_shape(view)) * element_bytes(view)


def extent_of(loop: affine.ForOp) -> int:
    """For recipes. It is no bound if the loop's length is a symbolic size."""
    if not (count := likely_trip_count(loop)):
        raise Error(f"%{name_of(loop)} has no known length", loop)
    return count
