"""The loop steps on the hand-written cases, and on programs that they once got wrong."""

from pathlib import Path

import numpy as np
import pytest
from random_schedules import interpreted, run_natively

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.errors import Error, handling_remarks
from convopt.pipeline import parse_pipeline, run_passes

CASES = Path(__file__).parents[1] / "cases"
BLUR, STENCIL = "producer_consumer_illegal_fusion", "stencil_inplace_illegal_interchange"


def case(name):
    return parse_module((CASES / f"affine_{name}.mlir").read_text())


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [
        ("conv_6deep", "loop-tile{loops=oh,ow sizes=4,8},loop-vectorize{loop=ow_i width=4}"),
        ("conv_if_padding", "loop-reorder{order=c,f},stage-buffer{buffer=in loop=ow}"),
        ("conv_iter_args", "loop-reorder{order=c,kh},loop-vectorize{loop=ow width=4}"),
        ("conv_then_relu", "loop-fuse{loops=oh,i},loop-fuse{loops=ow,j},loop-fuse{loops=f,k}"),
        ("conv_then_relu", "loop-fuse-at{buffer=tmp loop=j},loop-parallelize{loop=i}"),
        ("matmul_prime_sizes", "loop-tile{loops=i,j sizes=4,4},loop-peel{loop=j_o}"),
        (BLUR, "loop-shift{loop=i_1 offset=2},loop-fuse{loops=i,i_1}"),
    ],
)
def test_a_legal_request_keeps_the_result(name, pipeline):
    data = np.load(CASES / f"affine_{name}.npz")
    run_passes(module := case(name), parse_pipeline(pipeline))
    *_, result = interpreted(module, [data[key] for key in sorted(data) if key != "expected"])
    np.testing.assert_allclose(result, data["expected"], atol=1e-4)


@pytest.mark.parametrize(
    ("pipeline", "reason"),
    [
        ("loop-reorder{order=j,i}", r"line 7.*line 11.*distance \(1, -1\)"),
        ("loop-tile{loops=i,j sizes=4,4}", r"line 7.*line 11.*distance \(1, -1\)"),
        ("loop-unroll-jam{loop=i factor=2}", r"line 7.*line 11.*distance \(1, -1\)"),
        ("loop-vectorize{loop=j width=4}", r"line 8.*line 11.*distance \(1\)"),
        ("loop-split{loop=k factor=2}", "the loops of @main are i, j"),
        ("loop-split{loop=i factor=0}", "at least 1"),
        ("loop-tile{loops=i,j sizes=4}", "need 2 sizes"),
        ("loop-unroll{loop=i factor=1}", "at least 2"),
        ("loop-shift{loop=i offset=0}", "as it is"),
        ("loop-peel{loop=i}", "give a factor"),
        ("loop-fuse-at{buffer=A loop=i}", "allocated in the function"),
        ("pad-buffer{buffer=A axis=0 by=1}", "not allocated here"),
    ],
)
def test_a_refusal_gives_the_reason_and_changes_nothing(pipeline, reason):
    before = print_ir(module := case(STENCIL))
    with pytest.raises(Error, match=reason):
        run_passes(module, parse_pipeline(pipeline))
    assert print_ir(module) == before


def on_a_matrix(body):
    text = f"func.func @main(%M: T) {{ {body} return }}"
    return parse_module(text.replace("T", "memref<8x8xi32>"))


SWAPPED = """
affine.for %i = 0 to 8 {
  %x = affine.load %M[%i, 0] : T
  %y = affine.load %M[%i, 1] : T
  %p, %q = affine.for %j = 0 to 3 iter_args(%a = %x, %b = %y) -> (i32, i32) {
    %sum = arith.addi %a, %b : i32
    affine.yield %b, %sum : i32, i32
  }
  affine.store %p, %M[%i, 2] : T
}"""
IGNORED_OPERAND = """
affine.for %i = 0 to 1 {
  affine.for %j = 0 to 7 {
    %k = affine.apply affine_map<(i, j) -> (j + 1)>(%i, %j)
    %v = memref.load %M[%k, %k] : T
    affine.store %v, %M[%j, 0] : T
  }
}"""
SCRATCH_IN_A_BRANCH = """
affine.for %i = 0 to 8 {
  affine.if affine_set<(i) : (i - 2 >= 0)>(%i) {
    %first = memref.alloc() : memref<i32>
    %x = affine.load %M[%i, 0] : T
    affine.store %x, %first[] : memref<i32>
    affine.for %j = 0 to 8 {
      %v = affine.load %first[] : memref<i32>
      affine.store %v, %M[%i, %j] : T
    }
    memref.dealloc %first : memref<i32>
  }
}"""
EMPTY_INSIDE = "affine.for %i = 0 to 8 { affine.for %j = 3 to 3 {} }"


@pytest.mark.parametrize(
    ("body", "pipeline"),
    [
        (SWAPPED, "loop-reorder{order=j,i}"),
        (IGNORED_OPERAND, "loop-coalesce{loops=i,j}"),
        (SCRATCH_IN_A_BRANCH, "loop-reorder{order=j,i}"),
        (EMPTY_INSIDE, "loop-tile{loops=i,j sizes=2,2}"),
    ],
    ids=["swapped iter_args", "ignored operand", "scratch in a branch", "empty loop"],
)
def test_an_awkward_nest_keeps_its_result(body, pipeline):
    module, arguments = on_a_matrix(body), [np.arange(64, dtype=np.int32).reshape(8, 8)]
    expected = interpreted(module, arguments)
    run_passes(module, parse_pipeline(pipeline))
    np.testing.assert_array_equal(interpreted(module, arguments), expected)


@pytest.mark.parametrize("stride, width, count", [(2, 4, 11), (3, 4, 9), (5, 8, 10), (8, 8, 19)])
def test_a_strided_load_is_picked_from_vectors_that_stay_in_bounds(stride, width, count):
    source, result = f"memref<{(count - 1) * stride + 2}xi32>", f"memref<{count}xi32>"
    module = parse_module(f"""func.func @main(%A: {source}, %B: {result}) {{
      affine.for %i = 0 to {count} {{
        %v = affine.load %A[%i * {stride} + 1] : {source}
        affine.store %v, %B[%i] : {result} }}
      return }}""")
    run_passes(module, parse_pipeline(f"loop-vectorize{{loop=i width={width} stride={stride}}}"))
    assert "vector.insert" not in print_ir(module)
    numbers, picked = np.arange((count - 1) * stride + 2, dtype=np.int32), np.zeros(count, np.int32)
    convopt.compile(print_ir(module), pipeline="", backend="numpy")(numbers, picked)
    np.testing.assert_array_equal(picked, numbers[1::stride])


SPARSE = "memref<16xi32>"


def filling(buffer, step):
    return f"""affine.for %w = 0 to 16 step {step} {{
      %number = arith.index_cast %w : index to i32
      affine.store %number, {buffer}[%w] : {SPARSE} }}"""


def evens_read(place, step):
    """Every `step`th element of a buffer is written, and the loop `i` reads every second."""
    reading = f"""affine.for %o = 0 to 1 {{ affine.for %i = 0 to 8 {{
      %v = affine.load %T[%i * 2] : {SPARSE}
      affine.store %v, %B[%i] : memref<8xi32> }} }}"""
    types, allocation = f"({SPARSE}, memref<8xi32>) -> ()", f"%T = memref.alloc() : {SPARSE}"
    reader = f"func.func private @read(%T: {SPARSE}, %B: memref<8xi32>) {{ {reading} return }}"
    writer = f"func.func private @write(%T: {SPARSE}) {{ {filling('%T', step)} return }}"
    others, body = {
        "scratch": ("", f"{allocation} {filling('%T', step)} {reading}"),
        "global": (
            f'memref.global "private" @g : {SPARSE} = uninitialized',
            f"%T = memref.get_global @g : {SPARSE} {filling('%T', step)} {reading}",
        ),
        "argument": (reader, f"{allocation} {filling('%T', step)} call @read(%T, %B) : {types}"),
        "filled by a call": (
            writer,
            f"{allocation} call @write(%T) : ({SPARSE}) -> () {reading}",
        ),
    }[place]
    return parse_module(f"{others} func.func @main(%B: memref<8xi32>) {{ {body} return }}")


PLACES = ["scratch", "global", "argument", "filled by a call"]


@pytest.mark.parametrize("step", [1, 2], ids=["filled", "with holes"])
@pytest.mark.parametrize("place", PLACES)
def test_the_gaps_of_a_strided_load_are_read_only_if_they_are_initialised(place, step):
    module = evens_read(place, step)
    run_passes(module, parse_pipeline("loop-vectorize{loop=i width=4 stride=2}"))
    assert ("vector.shuffle" in print_ir(module)) == (step == 1)
    # Native code cannot write a global.
    for run in [interpreted] if place == "global" else [interpreted, run_natively]:
        np.testing.assert_array_equal(run(module, [np.zeros(8, np.int32)]), [range(0, 16, 2)])


@pytest.mark.parametrize("place", PLACES)
def test_a_tile_is_copied_in_only_if_it_is_initialised(place):
    staging = parse_pipeline("stage-buffer{buffer=T loop=o}")
    run_passes(module := evens_read(place, step=1), staging)
    np.testing.assert_array_equal(interpreted(module, [np.zeros(8, np.int32)]), [range(0, 16, 2)])
    with pytest.raises(Error, match="may be uninitialised"):
        run_passes(evens_read(place, step=2), staging)


def test_a_loop_whose_iterations_become_tied_loses_its_parallel_mark():
    pipeline = "loop-parallelize{loop=i},loop-shift{loop=i_1 offset=2},loop-fuse{loops=i,i_1}"
    module, remarks = case(BLUR), []
    with handling_remarks(remarks.append):
        run_passes(module, parse_pipeline(pipeline))
    assert "conv.parallel" not in print_ir(module)
    assert [remark.message.partition(":")[0] for remark in remarks] == ["%i is no longer parallel"]
