"""`convopt check` on quantised models: a tie may fall either way, but a wrong pass is named."""

from dataclasses import dataclass

import numpy as np
import pytest
from onnx_models import model_of, normal
from xdsl.dialects import arith, math
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt import Error
from convopt.analysis.nesting import loops_in
from convopt.dialects.names import name_of, walk
from convopt.frontend.onnx import import_onnx
from convopt.model.build import Builder, choose_passes
from convopt.pipeline import default_passes, parse_pipeline
from convopt.tools.check import check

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
            clamp = last(arith.MinnumfOp, op)
            bound = clamp.rhs.owner.value
            clamp.rhs.owner.value = type(bound)(bound.value.data * 0.3, bound.type)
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
