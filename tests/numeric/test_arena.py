"""The memory between kernels: one arena, reuse, work in place, and concatenation without copies."""

import tracemalloc
from math import prod

import numpy as np
import onnx
import pytest
from small_networks import Network, after, assert_right, input_for, pipeline_with
from xdsl.dialects import func, memref

import convopt
from convopt.analysis.calls import entry_function
from convopt.dialects.types import shape_of

UNSCHEDULED = pipeline_with(without=["auto-schedule"])
UNFUSED = pipeline_with(without=["conv-fuse-epilogue"])
ACTIVATION = 16 * 8 * 8 * 4  # The bytes of 16 channels.


def ops_of(module, kind):
    return [op for op in entry_function(module).body.block.ops if isinstance(op, kind)]


def arena_bytes(module):
    (arena,) = {op.source for op in ops_of(module, memref.ViewOp)}
    return shape_of(arena)[0]


def works_in_place(module):
    """For each kernel, whether it writes one of its inputs."""
    return [call.operands[-1] in call.operands[:-1] for call in ops_of(module, func.CallOp)]


def peak_of_live_activations(model):
    """From the ONNX graph alone, in which each node is one kernel."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    spans = []
    for value in graph.value_info:
        steps = [n for n, op in enumerate(graph.node) if value.name in (*op.input, *op.output)]
        size = 4 * prod(extent.dim_value for extent in value.type.tensor_type.shape.dim)
        spans.append((range(steps[0], steps[-1] + 1), size))
    return max(sum(size for span, size in spans if n in span) for n in range(len(graph.node)))


def chain(*widths):
    net, x = Network(1, 4, 8, 8), "x"
    for width in widths:
        x = net.conv(x, width, kernel=1)
    return net.model(x)


def long_skips():
    net, skips, x = Network(1, 4, 8, 8), [], "x"
    for width in (8, 24, 16):
        skips.append(x := net.conv(x, width, kernel=1))
    for skip in reversed(skips):
        x = net.node("Add", net.conv(x, net.channels[skip], kernel=1), skip)
    return net.model(net.conv(x, 4, kernel=1))


def test_a_chain_needs_two_buffers():
    assert arena_bytes(after(chain(*[16] * 7), UNSCHEDULED)) == 2 * ACTIVATION


@pytest.mark.parametrize(
    "model",
    [chain(8, 48, 8, 16, 64, 16, 4), chain(64, 32, 32, 48, 8, 4), chain(32, 20, 28, 32, 4)]
    + [long_skips()],
)
def test_the_arena_is_close_to_the_peak(model):
    module = after(model, pipeline_with(without=["auto-schedule", "conv-fuse-epilogue"]))
    assert arena_bytes(module) <= 1.25 * peak_of_live_activations(model)
    assert_right(model, module, pipeline="")


def residual(net, x):
    return net.node("Add", net.conv(net.conv(x, 13), 13), x)


def residual_of_its_own_input(net, x):
    return net.node("Add", net.conv(x, 13), x)


def residual_that_is_read_later(net, x):
    return net.node("Mul", net.conv(residual(net, x), 13, kernel=1), net.pool(x))


@pytest.mark.parametrize(
    ("middle", "position", "expected"),
    [(residual, 2, True), (residual_of_its_own_input, 1, False)]
    + [(residual_that_is_read_later, 2, False)],
)
@pytest.mark.parametrize("algorithm", ("direct", "winograd"))
def test_a_residual_is_overwritten_only_where_that_is_safe(
    middle, position, expected, algorithm, remarks
):
    net = Network(1, 4, 7, 5)
    model = net.model(net.conv(middle(net, net.conv("x", 13, kernel=1)), 3, kernel=1))
    module = after(model, pipeline_with(algorithm=algorithm))
    assert works_in_place(module)[position] == expected
    assert_right(model, module, pipeline="")


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        (lambda net, x: net.node("Sigmoid", x), True),
        (lambda net, x: net.node("Add", x, net.node("Transpose", x, perm=[0, 1, 3, 2])), False),
    ],
)
def test_an_elementwise_op_is_in_place_only_where_that_is_safe(middle, expected):
    net = Network(1, 4, 5, 5)
    model = net.model(net.conv(middle(net, net.conv("x", 13, kernel=1)), 3, kernel=1))
    module = after(model, UNFUSED)
    assert works_in_place(module) == [False, expected, False]
    assert_right(model, module, pipeline="")


def test_nested_concatenations_copy_nothing():
    net = Network(2, 4, 5, 3)
    first = net.conv("x", 5, kernel=1)
    inner = net.concat(first, net.conv(first, 3))
    model = net.model(net.conv(net.concat(net.conv(inner, 7, kernel=1), inner), 3, kernel=1))
    module = after(model, pipeline_with(algorithm="direct"))
    assert len(ops_of(module, func.CallOp)) == 4 and not ops_of(module, memref.CopyOp)
    assert len(ops_of(module, memref.ViewOp)) == 1
    for backend in ("native", "numpy"):
        assert_right(model, module, pipeline="", backend=backend)


def test_a_piece_that_is_repeated_returned_or_an_argument_is_copied():
    net = Network(1, 4, 5, 3)
    piece, returned = net.conv("x", 5, kernel=1), net.conv("x", 2, kernel=1)
    assert_right(net.model(net.concat(piece, "x", piece, returned), returned))


def test_a_call_allocates_only_its_outputs():
    # Under 256 KiB a workspace comes from NumPy, so tracemalloc would see a new one.
    network = chain(64, 64, 32)
    model, image = convopt.compile(network, threads=1), input_for(network)
    model(image)
    tracemalloc.start()
    try:
        result = model(image)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + 4096


def test_a_large_result_is_reused_only_when_no_view_of_it_is_left():
    count = 5 << 20
    text = f"""func.func @main(%x: tensor<1xf32>) -> tensor<{count}xf32> {{
      %y = conv.window %x[0] over (i = {count}) : tensor<1xf32> -> tensor<{count}xf32>
      return %y : tensor<{count}xf32>
    }}"""
    model = convopt.compile(text)
    first = model(np.float32([1]))
    address, view, raw = first.ctypes.data, first[3:].reshape(1, -1), memoryview(first[:2])
    del first
    second = model(np.float32([2]))
    assert (view == 1).all()
    del view
    third = model(np.float32([3]))
    assert raw.tolist() == [1, 1]
    del raw
    assert model(np.float32([4])).ctypes.data == address
    assert (second == 2).all() and (third == 3).all()
