"""`convopt check` forgives ties, long plain sums and a NaN, but names a wrong pass."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx_models import model_of, normal
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import UnitAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

import convopt
from convopt import Error
from convopt.analysis.nesting import loops_in
from convopt.dialects.names import name_of, walk
from convopt.frontend.onnx import import_onnx
from convopt.model.build import Builder, choose_passes
from convopt.pipeline import default_passes, parse_pipeline, run_passes
from convopt.tools.check import check
from convopt.tools.cli import main

SHAPE = 1, 16, 12, 12
CONV = "Conv <pads = [1, 1, 1, 1]>"
QUANTIZED = "QuantizeLinear(f, s, z)"
LATER_LAYER = f"""q = {QUANTIZED} d = DequantizeLinear(q, s, z) k = DequantizeLinear(v, t)
    g = {CONV} (d, k) r = QuantizeLinear(g, s, z) y = DequantizeLinear(r, s, z)"""
BODIES = {
    "convolution": f"f = {CONV} (x, w) y = {QUANTIZED}",
    "dequantised": f"f = {CONV} (x, w) q = {QUANTIZED} y = DequantizeLinear(q, s, z)",
    "spread": f"f = {CONV} (x, w) {LATER_LAYER}",
    "sigmoid": "f = Sigmoid(x) y = QuantizeLinear(f, fine, zero)",
    "16 bits": f"f = {CONV} (x, w) y = QuantizeLinear(f, finest, wide)",
    "integers": f"f = Relu(x) {LATER_LAYER}",
}


def on_ties(name):
    """An input that puts many floats halfway between two steps."""
    if name == "sigmoid":
        shares = (np.random.default_rng(0).integers(0, 255, SHAPE) + 0.5) / 256
        return np.float32(np.log(shares / (1 - shares)))
    whole = np.rint(normal(*SHAPE) * 2)
    return {"16 bits": normal(*SHAPE), "integers": whole / 2}.get(name, whole)


def run_check(name, passes, x):
    """The error of each stage."""
    random = np.random.default_rng(0)
    constants = {
        "w": np.float32(random.integers(-3, 4, (16, 16, 3, 3)) / 10),
        "v": np.int8(random.integers(-127, 128, (16, 16, 3, 3))),
        **{"s": np.float32(0.2), "t": np.float32(0.002), "z": np.uint8(128), "zero": np.uint8(0)},
        **{"fine": np.float32(1 / 256), "finest": np.float32(0.0008), "wide": np.int16(0)},
    }
    model = model_of(f"(float{list(SHAPE)} x) => (float[] y)", BODIES[name], **constants)
    errors = []
    check(import_onnx(model), Builder(passes, threads=1), [x], lambda _, e: errors.append(e))
    return errors


@pytest.mark.parametrize("name", BODIES)
def test_a_tie_is_no_fault(name):
    errors = run_check(
        name, default_passes("winograd" if name == "16 bits" else "auto"), on_ties(name)
    )
    assert (max(errors) > 0) == (name != "integers")


def last(kind, module):
    return [op for op in walk(module) if isinstance(op, kind)][-1]


@dataclass(frozen=True)
class Wrong(ModulePass):
    name = "wrong"

    fault: str

    def apply(self, ctx, op):
        if self.fault == "drops a tap":
            loop = [loop for loop in loops_in(op) if name_of(loop.iv) == "kw"][0]
            loop.set_bounds(loop.lower, [bound - 1 for bound in loop.upper])
        elif self.fault == "clamps too early":
            clamp = last(arith.MinSIOp, op)
            bound = clamp.rhs.owner.value
            clamp.rhs.owner.value = type(bound)(bound.value.data // 2, bound.type)
        else:
            rounding = [inner for inner in walk(op) if isinstance(inner, math.RoundEvenOp)][0]
            kind = math.FloorOp if self.fault == "rounds down" else math.RoundOp
            Rewriter.replace_op(rounding, kind(rounding.operand))


@pytest.mark.parametrize(
    "name, fault",
    [
        *((name, "drops a tap") for name in ("convolution", "spread", "16 bits", "integers")),
        *((name, "clamps too early") for name in ("dequantised", "spread", "sigmoid")),
        *((name, "rounds down") for name in ("convolution", "dequantised", "spread", "sigmoid")),
        ("integers", "rounds ties away"),
    ],
)
def test_a_wrong_pass_is_named(name, fault):
    x = on_ties(name) if name == "integers" else normal(*SHAPE) * 2
    with pytest.raises(Error, match="pass 2, wrong, changed the result: y"):
        run_check(name, [*parse_pipeline("convert-conv-to-affine"), Wrong(fault)], x)


def test_half_weights_may_move_more_ties():
    passes = choose_passes("auto", None, half_weights=True)
    assert max(run_check("spread", passes, normal(*SHAPE))) > 0


def long_flat_sum(pipeline=""):
    x, w = np.full((1, 1021, 5, 6), 0.7, "f"), np.full((3, 1021, 5, 5), 0.1, "f")
    source = model_of(f"(float{list(x.shape)} x) => (float[] y)", "y = Conv(x, w)", w=w)
    run_passes(module := import_onnx(source), parse_pipeline(pipeline))
    return module, x


@pytest.mark.parametrize(
    "before, passes",
    [
        ("", default_passes()),
        ("", parse_pipeline("convert-conv-to-affine")),
        ("convert-conv-to-affine", parse_pipeline("auto-schedule")),
    ],
)
def test_the_order_of_a_long_flat_sum_is_no_fault(before, passes):
    (module, x), errors = long_flat_sum(before), []
    check(module, Builder(passes, threads=1), [x], lambda _, error: errors.append(error))
    assert len(errors) == len(passes) + 1 and max(errors) < 5e-5


@dataclass(frozen=True)
class LeavesSumsLong(ModulePass):
    name = "shorten-sums"

    def apply(self, ctx, op):
        op.attributes["visited"] = UnitAttr()


@pytest.mark.parametrize("wrong", [Wrong("drops a tap"), LeavesSumsLong()])
def test_a_long_sum_excuses_no_wrong_pass(wrong):
    module, x = long_flat_sum()
    passes = [*parse_pipeline("convert-conv-to-affine"), wrong]
    with pytest.raises(Error, match=f"pass 2, {wrong.name}, changed the result"):
        check(module, Builder(passes, threads=1), [x], lambda *_: None)


def test_a_nan_is_checked_in_the_version_that_would_take_it(tmp_path, capsys):
    x, w = normal(1, 32, 14, 14), normal(32, 32, 3, 3)
    source = model_of(f"(float{list(x.shape)} x) => (float[] y)", f"y = {CONV} (x, w)", w=w)
    assert [layer.algorithm for layer in convopt.compile(source).layers] == ["winograd"]
    x[0, 3, 5, 6] = np.nan
    onnx.save(source, tmp_path / "layer.onnx")
    np.save(tmp_path / "x.npy", x)
    assert main(["check", str(tmp_path / "layer.onnx"), "--input", str(tmp_path / "x.npy")]) == 0
    printed = capsys.readouterr()
    assert "ok  native" in printed.out and "plain sums" in printed.err
