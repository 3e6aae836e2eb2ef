"""Arithmetic, activations and casts. Most are one formula."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from math import inf, pi, sqrt

import numpy as np
from xdsl.dialects import math
from xdsl.ir import Operation

from convopt.dialects.types import is_float
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled
from convopt.frontend.onnx.files import numpy_type
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.scalars import Formula, Scalar
from convopt.frontend.onnx.tensors import Tensor, element_type


def _formula(formula: Formula, **defaults: float) -> Converter:
    """`formula` takes an element of each input, and the attributes in `defaults` by name."""

    def convert(node: Node, build: Builder) -> Tensor:
        attributes = {name: node.attribute(name, default) for name, default in defaults.items()}
        operands = [node[position] for position in range(len(node.inputs))]
        return build.map(partial(formula, **attributes), *operands)

    return convert


def _in_pairs(formula: Formula) -> Callable[[Node, Builder], Tensor]:
    """Any number of inputs, two at a time, so that each can be added as soon as it is computed."""

    def convert(node: Node, build: Builder) -> Tensor:
        first, *others = (node[position] for position in range(len(node.inputs)))
        return reduce(partial(build.map, formula), others, first)

    return convert


def _mean(node: Node, build: Builder) -> Tensor:
    return build.map(lambda total: total / len(node.inputs), _in_pairs(operator.add)(node, build))


def _function(kind: type[Operation]) -> Converter:
    return _formula(lambda x: x.apply(kind))


def _comparison(relation: str) -> Converter:
    return _formula(lambda a, b: a.compare(relation, b))


def _below_zero(x: Scalar, instead: Scalar) -> Scalar:
    return x.compare("lt", 0).select(instead, x)


def _abs(x: Scalar) -> Scalar:
    if is_float(x.value):
        return x.apply(math.AbsFOp)
    return x if x.is_unsigned else x.max(-x)


def _sigmoid(x: Scalar) -> Scalar:
    return 1 / ((-x).apply(math.ExpOp) + 1)


def _hard_sigmoid(x: Scalar, alpha: float, beta: float) -> Scalar:
    return (x * alpha + beta).max(0).min(1)


def _elu(x: Scalar, alpha: float) -> Scalar:
    return _below_zero(x, x.apply(math.ExpM1Op) * alpha)


def _softplus(x: Scalar) -> Scalar:
    """log(1 + exp(x)), in a form that cannot overflow."""
    return x.max(0) + (-x.apply(math.AbsFOp)).apply(math.ExpOp).apply(math.Log1pOp)


def _gelu(node: Node, build: Builder) -> Tensor:
    def exact(x: Scalar) -> Scalar:
        return (x * sqrt(0.5)).apply(math.ErfOp)

    def approximate(x: Scalar) -> Scalar:
        return ((x + x * x * x * 0.044715) * sqrt(2 / pi)).apply(math.TanhOp)

    curve = exact if node.choice("approximate", ("none", "tanh")) == "none" else approximate
    return build.map(lambda x: x * 0.5 * (curve(x) + 1), node[0])


def _pow(node: Node, build: Builder) -> Tensor:
    if node[1].number == 2 and node[1].rank <= node[0].rank:
        return build.map(lambda x: x * x, node[0])
    return build.map(lambda x, y: x.apply(math.PowFOp, y.cast(x.dtype)), node[0], node[1])


def _mod(x: Scalar, y: Scalar, fmod: int) -> Scalar:
    """Without `fmod`, the result has the sign of the divisor, as in Python."""
    rest = x.remainder(y)
    if fmod or x.is_unsigned:
        return rest
    is_opposite = rest.compare("ne", 0) & (rest.compare("lt", 0) ^ y.compare("lt", 0))
    result = is_opposite.select(rest + y, rest)
    return result.apply(math.CopySignOp, y) if is_float(x.value) else result


def _is_inf(x: Scalar, detect_negative: int, detect_positive: int) -> Scalar:
    if detect_negative and detect_positive:
        return x.apply(math.AbsFOp).compare("eq", inf)
    # No number is greater than infinity, so with neither sign asked for, the result is false.
    relation = "eq" if detect_negative or detect_positive else "gt"
    return (-x if detect_negative else x).compare(relation, inf)


def _clip(node: Node, build: Builder) -> Tensor:
    """An absent bound is no bound. Where the bounds cross, the upper one wins."""
    steps: list[Formula] = []
    bounds: list[Tensor] = []
    for position, name, step in ((1, "min", Scalar.max), (2, "max", Scalar.min)):
        bound = node.optional(position)
        if (number := node.attribute(name)) is not None:
            bound = Tensor.constant(number, node[0].dtype)
        if bound is not None:
            steps.append(step)
            bounds.append(build.reshape(bound, ()))

    def clipped(x: Scalar, *limits: Scalar) -> Scalar:
        for step, limit in zip(steps, limits):
            x = step(x, limit)
        return x

    return build.map(clipped, node[0], *bounds) if bounds else node[0]


def _cast(node: Node, build: Builder) -> Tensor:
    node.without_effect("saturate", "round_mode")  # They concern 8-bit floats, which are refused.
    is_like = node.proto.op_type == "CastLike"
    dtype = node[1].dtype if is_like else numpy_type(node.attribute("to"))
    for end in (node[0].dtype, dtype):
        if node[0].array is None or end.kind != "u":
            element_type(end)
    return build.cast(node[0], dtype)


def _dropout(node: Node, build: Builder) -> list[Tensor]:
    node.without_effect("ratio", "seed")
    is_training = (mode := node.known(2)) is not None and mode.any()
    if is_training and ((ratio := node.known(1)) is None or ratio.any()):
        raise Error("training mode is not supported")
    mask = node[0].dtype if node.opset < 10 else np.dtype(np.bool_)
    return [node[0], filled(node[0].shape, 1, mask)] if node.proto.output[1:] else [node[0]]


CONVERTERS: dict[str, Converter] = {
    "Add": _formula(operator.add),
    "Sub": _formula(operator.sub),
    "Mul": _formula(operator.mul),
    "Div": _formula(operator.truediv),
    "Neg": _formula(lambda x: -x),
    "Mod": _formula(_mod, fmod=0),
    "Pow": _pow,
    "Sum": _in_pairs(operator.add),
    "Mean": _mean,
    "Max": _in_pairs(Scalar.max),
    "Min": _in_pairs(Scalar.min),
    "Abs": _formula(_abs),
    "Reciprocal": _formula(lambda x: 1 / x),
    "Ceil": _function(math.CeilOp),
    "Cos": _function(math.CosOp),
    "Erf": _function(math.ErfOp),
    "Exp": _function(math.ExpOp),
    "Floor": _function(math.FloorOp),
    "Log": _function(math.LogOp),
    "Round": _function(math.RoundEvenOp),
    "Sin": _function(math.SinOp),
    "Sqrt": _function(math.SqrtOp),
    "Tanh": _function(math.TanhOp),
    "Equal": _comparison("eq"),
    "Greater": _comparison("gt"),
    "GreaterOrEqual": _comparison("ge"),
    "Less": _comparison("lt"),
    "LessOrEqual": _comparison("le"),
    "IsInf": _formula(_is_inf, detect_negative=1, detect_positive=1),
    "IsNaN": _formula(Scalar.is_nan),
    "And": _formula(operator.and_),
    "Or": _formula(operator.or_),
    "Xor": _formula(operator.xor),
    "Not": _formula(lambda x: ~x),
    "Where": _formula(Scalar.select),
    "Relu": _formula(lambda x: x.max(0)),
    "Clip": _clip,
    "LeakyRelu": _formula(lambda x, alpha: _below_zero(x, x * alpha), alpha=0.01),
    "PRelu": _formula(lambda x, slope: _below_zero(x, x * slope)),
    "Elu": _formula(_elu, alpha=1.0),
    "Selu": _formula(
        lambda x, alpha, gamma: _elu(x, alpha) * gamma, alpha=1.6732632, gamma=1.050701
    ),
    "Sigmoid": _formula(_sigmoid),
    "HardSigmoid": _formula(_hard_sigmoid, alpha=0.2, beta=0.5),
    "HardSwish": _formula(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5)),
    "Swish": _formula(lambda x, alpha: x * _sigmoid(x * alpha), alpha=1.0),
    "Softplus": _formula(_softplus),
    "Softsign": _formula(lambda x: x / (x.apply(math.AbsFOp) + 1)),
    "Mish": _formula(lambda x: x * _softplus(x).apply(math.TanhOp)),
    "Gelu": _gelu,
    "Cast": _cast,
    "CastLike": _cast,
    "Dropout": _dropout,
    "Identity": lambda node, build: node[0],
}
