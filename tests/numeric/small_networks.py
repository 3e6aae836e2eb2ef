"""Small ONNX networks with seeded weights, built one layer at a time."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx_models import as_list, assert_close, normal, run_onnxruntime

import convopt
from convopt.frontend.onnx import import_onnx
from convopt.pipeline import default_passes, parse_pipeline, run_passes


class Network:
    """Its input is "x". Each method adds a node, and returns the name of the result."""

    def __init__(self, *shape):
        self.shape, self.channels = shape, {"x": shape[1]}
        self.nodes, self.weights = [], []

    def weight(self, *shape, scale=1.0):
        return self.constant(normal(*shape, seed=len(self.weights)) * np.float32(scale))

    def constant(self, array):
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def node(self, op, *inputs, channels=None, **attributes):
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def conv(self, x, filters, kernel=3, stride=1, group=1):
        channels = self.channels[x] // group
        filter = self.weight(filters, channels, kernel, kernel, scale=channels**-0.5 / kernel)
        inputs = x, filter, self.weight(filters, scale=0.1)
        return self.node("Conv", *inputs, channels=filters, group=group, **window(kernel, stride))

    def pool(self, x, op="MaxPool", kernel=3, stride=1):
        return self.node(op, x, **window(kernel, stride))

    def concat(self, *pieces):
        return self.node("Concat", *pieces, axis=1, channels=sum(map(self.channels.get, pieces)))

    def model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.weights,
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


class Shaped(Network):
    """It knows the shape of each value, so that random ops can be chained."""

    def __init__(self, *shape):
        super().__init__(*shape)
        self.shapes = {"x": tuple(shape)}

    def add(self, op, shape, *inputs, **attributes):
        name = self.node(op, *inputs, channels=(*shape, 1, 1)[1], **attributes)
        self.shapes[name] = tuple(map(int, shape))
        return name

    def integers(self, *numbers):
        return self.constant(np.array(numbers, np.int64))

    def reshape(self, x, *shape):
        return self.add("Reshape", shape, x, self.integers(*shape))

    def transpose(self, x, *order):
        return self.add("Transpose", [self.shapes[x][axis] for axis in order], x, perm=order)

    def slice(self, x, axis, start, end, step=1):
        shape = list(self.shapes[x])
        shape[axis] = len(range(start, end, step))
        return self.add("Slice", shape, x, *map(self.integers, (start, end, axis, step)))

    def join(self, axis, *pieces):
        shape = list(self.shapes[pieces[0]])
        shape[axis] = sum(self.shapes[piece][axis] for piece in pieces)
        return self.add("Concat", shape, *pieces, axis=axis)

    def map(self, op, x, *others, **attributes):
        return self.add(op, self.shapes[x], x, *others, **attributes)

    def conv(self, x, filters, kernel=3, group=1):
        name = super().conv(x, filters, kernel, group=group)
        self.shapes[name] = (self.shapes[x][0], filters, *self.shapes[x][2:])
        return name

    def linear(self, x, columns):
        *rows, depth = self.shapes[x]
        weights = self.weight(depth, columns, scale=depth**-0.5)
        product = self.add("MatMul", [*rows, columns], x, weights)
        return self.map("Add", product, self.weight(columns))

    def norm(self, x):
        return self.map("LayerNormalization", x, self.weight(self.shapes[x][-1]))


def window(kernel, stride):
    """With a stride of 1, the size stays as it is."""
    pads = [(kernel - 1) // 2] * 2 + [kernel // 2] * 2
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": pads}


def one_layer(*shape, filters=8):
    net = Network(*shape)
    return net.model(net.node("Relu", net.conv("x", filters)))


def residual_network():
    net = Network(1, 5, 19, 17)
    x = net.node("Relu", net.conv("x", 16))
    x = net.node("Add", net.conv(net.conv(x, 16, group=16), 16, kernel=1), x)
    return net.model(net.pool(x, stride=2))


def pipeline_with(block=None, algorithm="auto", without=()):
    """The default pipeline, as text."""
    options = {
        "conv-propagate-layout": f"{{block={block}}}" if block else "",
        "conv-select-algorithm": f"{{algorithm={algorithm}}}",
    }
    names = [step.name for step in default_passes() if step.name not in without]
    return ",".join(name + options.get(name, "") for name in names)


def after(model, pipeline):
    run_passes(module := import_onnx(model), parse_pipeline(pipeline))
    return module


def input_for(model):
    return normal(*(size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim))


def assert_right(model, source=None, **options):
    """`source`, by default `model` itself, computes what onnxruntime does for `model`."""
    image = input_for(model)
    results = as_list(convopt.compile(source or model, **options)(image))
    assert_close(results, run_onnxruntime(model, image), 1e-4)
