"""Kernels that compile alone, and are cached one by one."""

from dataclasses import replace

import numpy as np
import pytest
from onnx_models import normal
from small_networks import Network, after, assert_right, one_layer, pipeline_with, residual_network

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.model import build, kernels, lowering
from convopt.model.anonymous import AnonymousKernel
from convopt.model.runner import Interface
from convopt.pipeline import parse_pipeline, run_passes
from convopt.runtime.native import codegen

DIVISIONS = """func.func @main(%a: tensor<9xi32>, %b: tensor<5xi32>)
    -> (tensor<9xi32>, tensor<5xi32>) {
  %y = conv.elementwise %a[i] over (i = 9) : tensor<9xi32> -> tensor<9xi32> {
  ^bb0(%p: i32):
    %q = arith.divsi %p, %p : i32
    conv.yield %q : i32
  }
  %z = conv.elementwise %b[i] over (i = 5) : tensor<5xi32> -> tensor<5xi32> {
  ^bb0(%p: i32):
    %q = arith.divsi %p, %p : i32
    conv.yield %q : i32
  }
  return %y, %z : tensor<9xi32>, tensor<5xi32>
}"""
KERNEL = """func.func private @step(%cells: memref<64xf32>, %at: memref<1xindex>)
    attributes {conv.algorithm = "mine"} {
  affine.for %i = 1 to 64 {
    %before = affine.load %cells[%i - 1] : memref<64xf32>
    affine.store %before, %cells[%i] : memref<64xf32>
  }
  %place = affine.load %at[0] : memref<1xindex>
  %far = memref.load %cells[%place] : memref<64xf32>
  affine.store %far, %cells[0] : memref<64xf32>
  return
}
func.func @main(%x: memref<64xf32>, %at: memref<1xindex>) {
  func.call @step(%x, %at) : (memref<64xf32>, memref<1xindex>) -> ()
  return
}"""


@pytest.fixture
def compiled(monkeypatch):
    """The kernels that have been compiled."""
    found, compile_alone = [], kernels.compile_alone
    monkeypatch.setattr(kernels, "compile_alone", lambda *a: found.append(a) or compile_alone(*a))
    return found


def changed(model, style="/m.{}/Conv_output_0"):
    """With other weights and other names."""
    numbers = {}

    def renamed(name):
        return style.format(numbers.setdefault(name, len(numbers)))

    for tensor in model.graph.initializer:
        tensor.raw_data = (np.frombuffer(tensor.raw_data, "f")[::-1] * 0.5).tobytes()
    for part in (*model.graph.initializer, *model.graph.input, *model.graph.output):
        part.name = renamed(part.name)
    for node in model.graph.node:
        node.name = renamed(node.name)
        for names in (node.input, node.output):
            names[:] = list(map(renamed, names))
    return model


def with_a_scan():
    net = Network(1, 32, 24, 24)
    x = net.node("Relu", net.conv("x", 32))
    return net.model(net.node("Mul", net.node("Sigmoid", net.pool(x)), x))


def test_other_weights_and_names_make_no_code(compiled, monkeypatch):
    assert_right(with_a_scan())
    assert convopt.compile(with_a_scan()).runner.interface.scanned and len(compiled) >= 2
    monkeypatch.delattr(codegen, "_optimized")
    for style in ("/m.{}/Conv_output_0", "t_{}", "input.{}", "{}"):
        assert_right(changed(with_a_scan(), style))


def test_two_models_share_their_equal_kernels(compiled):
    net = Network(1, 5, 12, 12)
    assert_right(net.model(x := net.conv("x", 8, kernel=1)))
    assert_right(net.model(net.conv(net.pool(x), 3, kernel=1)))
    assert_right(net.model(net.conv(net.pool(x), 4, kernel=1)))
    assert 4 <= len(compiled) <= 5  # The first layer may write another layout.
    before = len(compiled)
    assert_right(net.model(x), cache=False)
    assert len(compiled) == before + 1


@pytest.mark.parametrize("make", (residual_network, with_a_scan))
def test_a_kernel_alone_gets_the_schedule_of_the_whole_module(make, compiled):
    convopt.compile(make(), pipeline=pipeline_with())
    count, model = len(compiled), changed(make())
    layers = convopt.compile(model, pipeline=pipeline_with()).layers
    assert len(compiled) == count > 0
    scheduled = after(model, pipeline_with(without=("expand-math", "plan-memory")))
    assert layers == list(Interface.of(scheduled).layers)
    plain = after(model, pipeline_with(without=("auto-schedule", "expand-math", "plan-memory")))
    run_passes(
        plain, parse_pipeline(",".join(layer.schedule for layer in layers)), verify_each=False
    )
    assert print_ir(plain) == print_ir(scheduled)


def test_a_name_that_a_copy_might_have_is_not_guessed(monkeypatch):
    function, _ = parse_module(KERNEL.replace("%cells", "%i_1")).ops
    kernel = AnonymousKernel(function)
    assert "i_1" not in kernel.text and kernel.with_names("NAME1X_tile_1") == "i_1_tile_1"
    assert kernel.can_name("step{loop=i_o_1 buffer=NAME1X_tile}")
    assert not kernel.can_name("step{loop=i_1_o}")
    expected = convopt.compile(one_layer(1, 3, 9, 9), cache=False).layers
    monkeypatch.setattr(AnonymousKernel, "can_name", lambda *_: False)
    assert convopt.compile(one_layer(1, 3, 9, 9)).layers == expected and expected[0].schedule


def test_a_failed_check_names_its_own_line_also_from_the_cache(compiled):
    for blank_lines in (0, 10):
        model = convopt.compile("\n" * blank_lines + DIVISIONS)
        for a, b, line in ((0, 1, 5), (1, 0, 10)):
            with pytest.raises(convopt.Error, match=f"<text>:{line + blank_lines}:5: .*division"):
                model(np.full(9, a, np.int32), np.full(5, b, np.int32))
    assert len(compiled) == 2


def test_remarks_and_checks_have_the_users_names(compiled, remarks, monkeypatch):
    def complaints(text):
        remarks.clear()
        with pytest.raises(convopt.Error) as failure:
            convopt.compile(text)(normal(64), np.array([64]))
        return [*remarks, str(failure.value)]

    renamed = "\n\n" + KERNEL.replace("%cells", "%row")
    alone = complaints(KERNEL), complaints(renamed)
    assert len(compiled) == 1 and "%row" in alone[1][0] and "%row" in alone[1][1]
    monkeypatch.setattr(lowering, "separable_kernels", lambda _: [])
    assert alone == (complaints(KERNEL + " // "), complaints(renamed.replace("%far", "%other")))


def test_a_refusal_names_the_users_line(compiled):
    square = "  %square = vector.broadcast %far : f32 to vector<2x2xf32>"
    text = KERNEL.replace("  return\n", f"{square}\n  return\n", 1)
    with pytest.raises(convopt.Error, match="<text>:10:3: error: .*one dimension"):
        convopt.compile(text)
    assert len(compiled) == 1


def test_a_kernel_that_gets_one_buffer_twice_is_not_scheduled(remarks):
    text = """func.func private @shift(%a: memref<64xf32>, %b: memref<64xf32>)
        attributes {conv.algorithm = "mine"} {
      affine.for %i = 1 to 64 {
        %v = affine.load %a[%i - 1] : memref<64xf32>
        affine.store %v, %b[%i] : memref<64xf32>
      }
      return
    }
    func.func @main(%x: memref<64xf32>) {
      func.call @shift(%x, %x) : (memref<64xf32>, memref<64xf32>) -> ()
      return
    }"""
    convopt.compile(text)(x := np.arange(1, 65, dtype="f"))
    assert (x == 1).all() and "@shift is not scheduled" in remarks[0]


def test_the_passes_of_an_older_pickle_are_not_verified():
    builder = build.Builder(build.choose_passes("auto", None))
    older = replace(builder, passes=[p for p in builder.passes if p.name != "conv-fuse-kernels"])
    assert not lowering.needs_verifying(older.passes)
    assert lowering.needs_verifying(older.passes[:-1])
