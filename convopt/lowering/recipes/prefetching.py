"""Keeping memory busy during a contraction, which itself works out of the cache."""

from math import prod

from xdsl.ir import SSAValue

from convopt.analysis.accesses import allocation_of, buffers_of, loads_and_stores_in
from convopt.analysis.nesting import enclosing_loops, is_defined_in, is_unrolled, loops_in
from convopt.analysis.ranges import extent_of, likely_bytes, likely_shape, resolve
from convopt.dialects.types import bytes_of
from convopt.dialects.views import has_dense_rows, is_static, stated_strides
from convopt.lowering.recipes.contraction import Contraction
from convopt.multiples import ceil_div
from convopt.schedule import Buffer, Loop, Schedule
from convopt.target import LINE_BYTES

_PLANE_LEAD = 2
_BURST_LINES = 8  # More requests at once would stall on the core's queue of misses.


def prefetch_weights(s: Schedule, gemm: Contraction, at: Loop, once: bool) -> None:
    """They are packed in the order of use, so the next iteration of `at` reads what comes next."""
    is_large = is_static(gemm.rhs.value) and bytes_of(gemm.rhs.value) > 2 * s.target.l1_bytes
    if is_large and gemm.product.shares_rows and not is_defined_in(gemm.rhs.value, at.op):
        s.prefetch_next(gemm.rhs, at, gemm.reductions[-1], once)


def prefetch_activations(s: Schedule, gemm: Contraction, block: Loop) -> None:
    """Fetch what the next block reads and writes, a few lines at a time during the full panels."""
    loops = [*enclosing_loops(step := gemm.reductions[-1].op), step]
    depth, half_of_l2 = loops.index(block.op) + 1, s.target.l2_bytes // 2
    blocks, inside = prod(map(extent_of, loops[:depth])), list(map(s.loop, loops[depth:]))
    if blocks <= s.target.cores:  # The next block may be another thread's.
        return
    # A tile reaches several lines beyond its even share. No tile or kernel is much over this.
    reach = 8 if gemm.positions else 2 if gemm.lhs_packing else 0
    for tensor in gemm.tensors if gemm.has_vector_epilogue or gemm.positions else ():
        if not is_static(tensor.value) and any(map(_is_scratch, buffers_of(tensor.value))):
            continue  # It will be a ring of a chain, which has no extents to sweep by.
        size, shape = likely_bytes(tensor.value), likely_shape(tensor.value)
        if not has_dense_rows(tensor.value) or size < half_of_l2 or size // blocks > half_of_l2:
            continue
        lead, ahead = prod(shape) // blocks, reach if len(shape) > 3 else 0
        if ahead and (line := stated_strides(tensor.value)[-3]) is not None:
            lead, ahead = lead + ahead * line, 0
        lines = ceil_div(size // blocks, LINE_BYTES)
        for inner in inside:
            if (lines := ceil_div(lines, inner.extent)) <= _BURST_LINES:
                s.prefetch_sweep(tensor, block, inner, lead, ahead)
                break


def _is_scratch(buffer: object) -> bool:
    return isinstance(buffer, SSAValue) and allocation_of(buffer) is not None


def prefetch_planes(s: Schedule, columns: Loop) -> None:
    """Each iteration moves on a little in many planes: more than the hardware can follow."""
    loop = columns.op
    moving = dict.fromkeys(
        access.view
        for access in loads_and_stores_in(loop)
        if any(resolve(index).uses(loop.iv) for index in access.subscripts[-1:])
    )
    large = [s.buffer(view) for view in moving if likely_bytes(view) > s.target.l2_bytes]
    if not large or columns.extent <= _PLANE_LEAD:
        return
    # Accesses to one cache line can share a prefetch only once they stand side by side.
    s.unroll(s.loop(*filter(is_unrolled, loops_in(loop)[1:])))
    for buffer in large:
        s.prefetch(buffer, columns.name, _PLANE_LEAD, locality=2)


def prefetch_bands(s: Schedule, image: Buffer, channels: Loop) -> None:
    """A band is a short stretch of each plane, which ends before the hardware has caught on."""
    if likely_bytes(image.value) > s.target.l2_bytes and channels.extent > _PLANE_LEAD:
        s.prefetch(image, channels.name, _PLANE_LEAD)
