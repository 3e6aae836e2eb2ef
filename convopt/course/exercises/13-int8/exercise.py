from dataclasses import dataclass
from math import prod
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp, i8, i32

from convopt.course.checks import (
    RESULT,
    Array,
    check_at_most,
    check_only_ops,
    check_values,
    private_generator,
    require,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution, type_text
from convopt.course.networks import constant_text
from convopt.dialects.conv import ContractOp, ReduceOp
from convopt.dialects.types import element_of

_DEQUANTIZE = """\
    %wide = arith.sitofp %x : i8 to f32
    %centred = arith.subf %wide, %zero_point : f32
    %y = arith.mulf %centred, %scale : f32"""
_QUANTIZE = """\
    %least = arith.constant -128.0 : f32
    %most = arith.constant 127.0 : f32
    %steps = arith.divf %x, %scale : f32
    %rounded = math.roundeven %steps : f32
    %shifted = arith.addf %rounded, %zero_point : f32
    %raised = arith.maximumf %shifted, %least : f32
    %clamped = arith.minimumf %raised, %most : f32
    %y = arith.fptosi %clamped : f32 to i8"""


@dataclass(frozen=True)
class _Grid:
    scale: float
    zero_point: int

    def real(self, quantized: Array) -> Array:
        return self.scale * (quantized.astype(np.float64) - self.zero_point)

    def conversion(self, source: str, shape: tuple[int, ...], to: str) -> str:
        start, code = ("i8", _DEQUANTIZE) if to == "f32" else ("f32", _QUANTIZE)
        loops = ", ".join(f"{name} = {extent}" for name, extent in zip("ijkl", shape))
        return f"""conv.elementwise %{source}[i, j, k, l] over ({loops})
      : {type_text("tensor", shape, start)} -> {type_text("tensor", shape, to)} {{
  ^bb0(%x: {start}):
    %scale = arith.constant {float(self.scale)} : f32
    %zero_point = arith.constant {self.zero_point}.0 : f32
{code}
    conv.yield %y : {to}
  }}"""


def _case(layer: Convolution, pixels: Array, weights: Array, *grids: _Grid) -> Case:
    image, filter_, out = grids
    result = type_text("tensor", layer.result, "i8")
    ir = f"""\
func.func @main(%image: {type_text("tensor", layer.image, "i8")}) -> {result} {{
  {constant_text("filter", weights, "i8")}
  %real_image = {image.conversion("image", layer.image, "f32")}
  %real_filter = {filter_.conversion("filter", layer.filter, "f32")}
  %real_out = {layer.operation("real_image", "real_filter")}
  %out = {out.conversion("real_out", layer.result, "i8")}
  return %out : {result}
}}
"""

    def check(module: ModuleOp) -> str:
        stages = ("window", "contract", "reduce", "elementwise", "yield")
        check_only_ops(module, ("arith", "math", *(f"conv.{stage}" for stage in stages)))
        products = [op for op in module.walk() if isinstance(op, ContractOp)]
        require(products, "the products must come from a conv.contract")
        for op in products:
            types = [element_of(value) for value in (*op.operands, op.result)]
            require(
                types == [i8, i8, i32],
                "a conv.contract must multiply two i8, and sum in i32, but this one has "
                f"{', '.join(map(str, types))}; the bytes are image.tensor and filter_.tensor",
            )
        real = layer.compute(image.real(pixels), filter_.real(weights))
        expected = np.clip(np.rint(real / out.scale) + out.zero_point, -128, 127).astype(np.int8)
        check_values(module, {"image": pixels}, {RESULT: expected})
        sums = [op for op in module.walk() if isinstance(op, ContractOp | ReduceOp)]
        terms = sum(prod(op.loops.values()) for op in sums)
        window_sums = layer.multiplications // layer.filter[3] if filter_.zero_point else 0
        budget = layer.multiplications + window_sums
        return check_at_most(terms, budget, "products and terms of window sums")

    label = f"{layer}, zx = {image.zero_point}, zw = {filter_.zero_point}, zo = {out.zero_point}"
    return Case(label, layer.multiplications, ir, check)


def _drawn(random: Random, layer: Convolution, is_centred: bool, saturates: bool = False) -> Case:
    def zero_point() -> int:
        return random.choice([-1, 1]) * random.randint(3, 40)

    # The multiplier is 3 or 5 over a power of two, so f32 holds every product exactly.
    image = _Grid(random.choice([3, 5]) / 64, zero_point())
    filter_ = _Grid(1 / 32, 0 if is_centred else zero_point())
    out = _Grid(1 / 4 if saturates else 8, zero_point())
    pixels = private_generator(*layer.image).integers(-128, 128, layer.image, np.int8)
    generator = np.random.default_rng(random.getrandbits(32))
    weights = generator.integers(-128, 128, layer.filter, np.int8)
    return _case(layer, pixels, weights, image, filter_, out)


def _tiny(filter_zero_point: int, pads: int = 0, scale: float = 0.5) -> Case:
    """The worked example of the handout."""
    layer = Convolution((1, 1, 4, 1), (1, 2, 1, 1), pads=(0, pads, 0, 0))
    pixels = np.array([12, 16, 7, 10], np.int8).reshape(layer.image)
    weights = np.array([6, -1], np.int8).reshape(layer.filter)
    grids = _Grid(0.5, 10), _Grid(0.25, filter_zero_point), _Grid(scale, -3)
    return _case(layer, pixels, weights, *grids)


def parts(random: Random) -> list[Part]:
    def cases(general: bool, is_centred: bool, saturates: bool = False) -> list[Case]:
        layers = Convolution.draw_set(random, general, general)
        return [_drawn(random, layer, is_centred, saturates) for layer in layers]

    return [
        Part("the image's zero point", 3, [_tiny(0), *cases(False, True)]),
        Part("strides and padding", 2, [_tiny(0, 1), *cases(True, True)]),
        Part("the filter's zero point", 3, [_tiny(2), *cases(True, False)]),
        Part("saturation", 2, [_tiny(0, scale=1 / 128), *cases(False, True, saturates=True)]),
    ]


EXERCISE = Exercise("Convolve bytes, with scales and zero points", parts)
