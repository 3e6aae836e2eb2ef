from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import (
    RESULT,
    Array,
    check_only_ops,
    check_values,
    random_arrays,
    require,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution, type_text
from convopt.course.networks import constant_text
from convopt.dialects.unknown import written_name


@dataclass
class _Program:
    """A function under construction, with the NumPy value of each name in it."""

    random: Random
    arguments: dict[str, Array] = field(default_factory=dict)
    values: dict[str, Array] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def type_of(self, name: str) -> str:
        return type_text("tensor", self.values[name].shape)

    def operand(self, kind: str, shape: Sequence[int], is_constant: bool) -> str:
        name = f"{kind}{len(self.values)}"
        if is_constant:
            numbers = self.random.choices([-3, -2, -0.5, 1.5, 2, 4], k=prod(shape))
            self.values[name] = np.array(numbers, np.float32).reshape(shape)
            self.lines.append(constant_text(name, self.values[name]))
        else:
            self.arguments |= random_arrays(**{name: shape})
            self.values[name] = self.arguments[name]
        return name

    def define(self, value: Array, operation: str) -> str:
        self.values[name := f"x{len(self.values)}"] = value
        self.lines.append(f"%{name} = {operation}")
        return name

    def scale(self, x: str, is_constant: bool) -> str:
        factors, image = self.operand("a", self.values[x].shape[-1:], is_constant), self.type_of(x)
        text = f'"course.scale"(%{x}, %{factors}) : ({image}, {self.type_of(factors)}) -> {image}'
        return self.define(self.values[x] * self.values[factors], text)

    def convolve(self, x: str, is_constant: bool, relu: bool) -> str:
        # With as many filters as channels, scaling the wrong axis raises no exception.
        shape = self.values[x].shape
        layer = Convolution(shape, (2, 2, shape[-1], shape[-1]), pads=(1, 0, 0, 1))
        filter_ = self.operand("w", layer.filter, is_constant)
        sums = layer.compute(self.values[x], self.values[filter_])
        text = layer.operation(x, filter_, " activation(relu)" if relu else "")
        return self.define(np.maximum(sums, 0) if relu else sums, text)

    def step(self, x: str, word: str) -> str:
        is_constant = "run-time" not in word
        if word == "unused scale":
            self.scale(x, is_constant=False)
            return x
        if word == "scale whose input is used again":
            y, type_ = self.scale(x, is_constant), self.type_of(x)
            height = 2 * self.values[x].shape[1]
            result = type_text("tensor", (1, height, *self.values[x].shape[2:]))
            text = f"conv.concat %{x}, %{y} along 1 : {type_}, {type_} -> {result}"
            return self.define(np.concatenate([self.values[x], self.values[y]], 1), text)
        if "scale" in word:
            return self.scale(x, is_constant)
        return self.convolve(x, is_constant, "ReLU" in word)

    def ir(self, x: str) -> str:
        arguments = ", ".join(f"%{name}: {self.type_of(name)}" for name in self.arguments)
        body = "\n  ".join([*self.lines, f"return %{x} : {self.type_of(x)}"])
        return f"func.func @main({arguments}) -> {self.type_of(x)} {{\n  {body}\n}}\n"


def _case(random: Random, steps: str, scales_left: int) -> Case:
    """`steps` names the ops, each of which reads the one before it."""
    program, words = _Program(random), steps.split(", ")
    x = program.operand("image", (1, *random.sample(range(2, 6), 3)), is_constant=False)
    for word in words:
        x = program.step(x, word)

    def check(module: ModuleOp) -> None:
        require(
            "course.scale" not in map(written_name, module.walk()),
            "a course.scale is left; LowerScale must call rewriter.replace",
        )
        check_only_ops(module, ("arith.constant", "arith.maximumf", "conv"))
        check_values(module, program.arguments, {RESULT: program.values[x]})
        names = [op.name for op in module.walk()]
        found, needed = names.count("conv.convolution"), steps.count("convolution")
        require(found == needed, f"there are {found} convolutions, but the input had {needed}")
        found = sum(map(names.count, ("conv.contract", "conv.elementwise", "conv.reduce")))
        cause = "; only a Pure op is erased when it is unused" if "unused" in steps else ""
        require(
            found <= scales_left,
            f"scales left to lower: {found}, where {scales_left} would do{cause}",
        )

    return Case(steps, len(words), program.ir(x), check)


def _invalid(shapes: Sequence[Sequence[int]], reason: str, *words: object) -> Case:
    image, factors, result = (type_text("tensor", shape) for shape in shapes)
    ir = f"""\
func.func @main(%x: {image}, %a: {factors}) -> {result} {{
  %y = "course.scale"(%x, %a) : ({image}, {factors}) -> {result}
  return %y : {result}
}}
"""
    label = f"({image}, {factors}) -> {result}"
    return Case(label, 2, ir, refuse_because=reason, refusal_mentions=list(map(str, words)))


def parts(random: Random) -> list[Part]:
    def cases(scales_left: dict[str, int]) -> list[Case]:
        return [_case(random, *each) for each in scales_left.items()]

    height, width, channels = random.sample(range(5, 10), 3)
    image, longer = (1, height, width, channels), random.randint(10, 14)
    invalid = [
        _invalid([image[1:], [channels], image[1:]], "the image has 3 axes", "axes"),
        _invalid([(1, *image), [channels], (1, *image)], "the image has 5 axes", "axes"),
        _invalid([image, [longer], image], "there are too many factors", channels, longer),
        _invalid([image, [1], image], "there are too few factors", "channels"),
        _invalid([image, [channels] * 2, image], "the factors are a matrix", "channels"),
        _invalid([image, [channels], (1, width, height, channels)], "the types differ", "result"),
    ]
    lowered = {"scale": 1, "run-time scale": 1, "scale, unused scale": 1}
    merged = {
        "scale, scale": 1,
        "scale, scale, scale, scale": 1,
        "scale, run-time scale": 2,
        "run-time scale, scale, scale": 2,
    }
    folded = {
        "convolution, scale": 0,
        "convolution, scale, scale, convolution, scale": 0,
        "convolution, run-time scale": 1,
        "run-time convolution, scale": 1,
        "convolution with ReLU, scale": 1,
        "convolution, scale whose input is used again": 1,
    }
    return [
        Part("the op, lowered", 2, cases(lowered)),
        Part("the verifier", 2, cases({"scale": 1}) + invalid),
        Part("two scales merge", 2, cases(merged)),
        Part("a scale folds into a filter", 4, cases(folded)),
    ]


EXERCISE = Exercise(
    "Define an op, and the patterns that rewrite it",
    parts,
    forbidden=("convopt.lowering", "convopt.passes"),
)
