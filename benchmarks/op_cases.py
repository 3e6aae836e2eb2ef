"""The models of the op benchmark: each op that is no convolution or matrix product."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Whether a convolution comes first, and whether the inputs and the output have their channels last.
PLACES = {
    "nchw": (False, False),
    "nhwc": (False, True),
    "conv-nchw": (True, False),
    "conv-nhwc": (True, True),
}
CONVOLUTION_DEPTH = 32


class Graph:
    """`g.Add(a, b)` appends a node and returns its result. Numbers and arrays become constants."""

    def __init__(self, shape: tuple[int, ...], has_channels_last: bool) -> None:
        self.shape, self.has_channels_last = shape, has_channels_last
        self.channels = shape[1]
        self.nodes, self.constants, self.inputs = [], [], []
        self.random = np.random.default_rng(0)

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def node(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            names = [f"{kind}{len(self.nodes)}_{n}" for n in range(outputs)]
            self.nodes.append(
                helper.make_node(kind, [*map(self._name, inputs)], names, **attributes)
            )
            return names[0] if outputs == 1 else names

        return node

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype("f") if array.dtype == float else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int) -> Any:
        return self.random.uniform(0.5, 1.5, shape)

    def input(self, channels: int | None = None) -> str:
        batch, _, *cells = self.shape
        channels, name = channels or self.channels, f"input{len(self.inputs)}"
        shape = [batch, *cells, channels] if self.has_channels_last else [batch, channels, *cells]
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return self.Transpose(name, perm=[0, 3, 1, 2]) if self.has_channels_last else name


Case = Callable[[Graph, str], Any]


def _unary(kind: str, *constants: Any, **attributes: Any) -> Case:
    return lambda g, x: getattr(g, kind)(x, *constants, **attributes)


def _binary(kind: str) -> Case:
    return lambda g, x: getattr(g, kind)(x, g.input())


def _selected(kind: str) -> Case:
    return lambda g, x: g.Where(getattr(g, kind)(x, other := g.input()), x, other)


def _pool(kind: str, size: int, stride: int) -> Case:
    pads = [(size - 1) // 2] * 4
    return _unary(kind, kernel_shape=[size] * 2, strides=[stride] * 2, pads=pads)


def _resize(mode: str, scale: float, **attributes: Any) -> Case:
    return _unary("Resize", "", [1.0, 1.0, scale, scale], mode=mode, **attributes)


def _channels_last(case: Case) -> Case:
    return lambda g, x: g.Transpose(case(g, g.Transpose(x, perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])


def _layer_norm(axis: int, g: Graph, x: str) -> str:
    return g.LayerNormalization(x, g.weights(g.shape[axis]), g.weights(g.shape[axis]))


def _spelt_layer_norm(g: Graph, x: str) -> str:
    centered = g.Sub(x, g.ReduceMean(x, [1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centered, 2.0), [1]), 1e-6))
    return g.Mul(g.Div(centered, deviation), g.weights(g.channels, 1, 1))


def _rms_norm(g: Graph, x: str) -> str:
    root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [3]), 1e-6))
    return g.Mul(g.Div(x, root), g.weights(g.shape[3]))


def _global_response_norm(g: Graph, x: str) -> str:
    length = g.ReduceL2(x, [2, 3])
    share = g.Div(length, g.Add(g.ReduceMean(length, [1]), 1e-6))
    return g.Add(g.Mul(g.Mul(x, share), g.weights(g.channels, 1, 1)), x)


def _torch_group_norm(g: Graph, x: str) -> str:
    """As PyTorch exports it."""
    grouped = g.InstanceNormalization(g.Reshape(x, [0, 8, -1]), np.ones(8), np.zeros(8))
    scaled = g.Mul(g.Reshape(grouped, g.shape), g.weights(g.channels, 1, 1))
    return g.Add(scaled, g.weights(g.channels, 1, 1))


def _per_channel(kind: str, count: int, **attributes: Any) -> Case:
    return lambda g, x: getattr(g, kind)(x, *g.weights(count, g.channels), **attributes)


_UNARY = """Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg
    Reciprocal Relu Round Selu Sigmoid Sin Softplus Softsign Tanh"""
_REDUCTIONS = "L2 Max Mean Min Prod Sum SumSquare"
_AXES = {"channels": [1], "pixels": [2, 3], "lines": [3]}
_POOLS = ((2, 2), (3, 2), (3, 1), (5, 1), (13, 1))

CASES: dict[str, Case] = {
    **{kind: _unary(kind) for kind in _UNARY.split()},
    **{kind: _binary(kind) for kind in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean")},
    **{f"Where-{kind}": _selected(kind) for kind in ("Equal", "Greater", "LessOrEqual")},
    "Where-logic": lambda g, x: g.Where(g.Or(g.IsNaN(x), g.Not(g.Less(x, 0.5))), 0.0, x),
    "Mod": lambda g, x: g.Mod(x, 0.75, fmod=1),
    "Gelu-tanh": _unary("Gelu", approximate="tanh"),
    "Gelu-erf": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    "SiLU": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "Clip": _unary("Clip", 0.0, 6.0),
    "PRelu": lambda g, x: g.PRelu(x, g.weights(g.channels, 1, 1)),
    "Log": lambda g, x: g.Log(g.Add(g.Abs(x), 0.5)),
    "Sqrt": lambda g, x: g.Sqrt(g.Add(g.Abs(x), 0.5)),
    "Pow": lambda g, x: g.Pow(g.Add(g.Abs(x), 0.5), 0.3),
    "Pow-3": _unary("Pow", 3.0),
    "Cast": _unary("Cast", to=onnx.TensorProto.FLOAT16),
    "QuantizeLinear": _unary("QuantizeLinear", 0.05, np.uint8(128)),
    "DequantizeLinear": lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, 0.05), 0.07),
    "DynamicQuantizeLinear": lambda g, x: g.DynamicQuantizeLinear(x, outputs=3)[0],
    **{
        f"{kind}-{size}x{size}/{stride}": _pool(kind, size, stride)
        for kind in ("MaxPool", "AveragePool")
        for size, stride in _POOLS
    },
    "GlobalAveragePool": _unary("GlobalAveragePool"),
    "GlobalMaxPool": _unary("GlobalMaxPool"),
    **{
        f"Reduce{kind}-{name}": _unary(f"Reduce{kind}", axes)
        for kind in _REDUCTIONS.split()
        for name, axes in _AXES.items()
    },
    "ArgMax-channels": _unary("ArgMax", axis=1),
    "ArgMax-lines": _unary("ArgMax", axis=3),
    "Softmax-channels": _unary("Softmax", axis=1),
    "Softmax-lines": _unary("Softmax", axis=3),
    "LogSoftmax-channels": _unary("LogSoftmax", axis=1),
    "LogSoftmax-lines": _unary("LogSoftmax", axis=3),
    "LayerNormalization-channels": _channels_last(partial(_layer_norm, 1)),
    "LayerNormalization-lines": partial(_layer_norm, 3),
    "LayerNormalization-spelt": _spelt_layer_norm,
    "RMSNormalization-spelt": _rms_norm,
    "GlobalResponseNormalization": _global_response_norm,
    "BatchNormalization": _per_channel("BatchNormalization", 4),
    "InstanceNormalization": _per_channel("InstanceNormalization", 2),
    "GroupNormalization": _per_channel("GroupNormalization", 2, num_groups=8),
    "GroupNormalization-spelt": _torch_group_norm,
    "LRN": _unary("LRN", size=5),
    "SqueezeExcite": lambda g, x: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
    "Resize-nearest-2": _resize("nearest", 2.0),
    "Resize-nearest-1.5": _resize("nearest", 1.5),
    "Resize-linear-2": _resize("linear", 2.0),
    "Resize-linear-4": _resize("linear", 4.0),
    "Resize-linear-0.5": _resize("linear", 0.5),
    "Resize-corners-2": _resize("linear", 2.0, coordinate_transformation_mode="align_corners"),
    "Resize-cubic-2": _resize("cubic", 2.0),
    "Resize-antialias-0.4": _resize("linear", 0.4, antialias=1),
    "Concat": lambda g, x: g.Concat(x, g.input(), axis=1),
    "Split": lambda g, x: g.Split(x, axis=1, num_outputs=2, outputs=2),
    "Slice": _unary("Slice", [1, 1], [-1, -1], [2, 3]),
    "Slice-strided": _unary("Slice", [0, 0], [999, 999], [2, 3], [2, 2]),
    "Gather": _unary("Gather", [5, 4, 3, 0, 1, 2], axis=1),
    "Pad": _unary("Pad", [0, 0, 1, 1] * 2),
    "Pad-reflect": _unary("Pad", [0, 0, 2, 2] * 2, mode="reflect"),
    "Tile": _unary("Tile", [1, 1, 2, 2]),
    "Expand": lambda g, x: g.Expand(x, [2, *g.shape[1:]]),
    "Transpose": _unary("Transpose", perm=[0, 1, 3, 2]),
    "Reshape": lambda g, x: g.Reshape(x, [1, g.channels, 1, -1]),
    "ChannelShuffle": lambda g, x: g.Reshape(
        g.Transpose(g.Reshape(x, [1, 2, -1, *g.shape[2:]]), perm=[0, 2, 1, 3, 4]), g.shape
    ),
    "DepthToSpace": _unary("DepthToSpace", blocksize=2, mode="CRD"),
    "SpaceToDepth": _unary("SpaceToDepth", blocksize=2),
}


def model_of(name: str, place: str, shape: tuple[int, ...]) -> onnx.ModelProto:
    """The op's operand has this shape. A convolution before it is pointwise."""
    is_fused, has_channels_last = PLACES[place]
    g = Graph(shape, has_channels_last)
    x = g.input(CONVOLUTION_DEPTH if is_fused else None)
    if is_fused:
        filters = g.random.normal(0, CONVOLUTION_DEPTH**-0.5, (g.channels, CONVOLUTION_DEPTH, 1, 1))
        x = g.Conv(x, filters, g.weights(g.channels) - 1)
    results = np.atleast_1d(CASES[name](g, x)).tolist()
    results = [g.Transpose(y, perm=[0, 2, 3, 1]) if has_channels_last else y for y in results]
    outputs = [onnx.ValueInfoProto(name=y) for y in results]
    graph = helper.make_graph(g.nodes, name, g.inputs, outputs, g.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model)
