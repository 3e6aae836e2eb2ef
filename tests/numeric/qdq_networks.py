"""Quantising a network with onnxruntime, and comparing the result one layer at a time.

Two right engines may round a tie differently, and that step moves all that follows. So one engine
gives the integers between the layers, and the other computes each layer from those.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx_models import normal, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from convopt.frontend.onnx import input_ports

U8, I8 = QuantType.QUInt8, QuantType.QInt8


def example(model, seed=0):
    return normal(*input_ports(model)[0].shape, seed=seed)


def quantize(model, form, activations=U8, weights=I8, per_channel=True, **extra):
    feeds = iter([{"x": example(model, seed)} for seed in range(3)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    extra["ForceQuantizeNoInputCheck"] = True  # Without it, onnxruntime fails on Where.
    types = {"activation_type": activations, "weight_type": weights}
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "float.onnx"))
        quantization.quantize_static(
            path, path, Reader(), form, per_channel=per_channel, extra_options=extra, **types
        )
        return onnx.load(path)


def quantize_at_random(model, random):
    activations, weights = random.choice(((U8, I8), (U8, I8), (I8, I8), (U8, U8)))
    odds = {"ActivationSymmetric": 0.3, "QDQKeepRemovableActivations": 0.3, "DedicatedQDQPair": 0.2}
    extra = {option: random.random() < share for option, share in odds.items()}
    extra |= {"WeightSymmetric": weights == I8, "QuantizeBias": random.random() < 0.8}
    # onnxruntime fails to quantise the bias of a grouped ConvTranspose per channel.
    transposed = [node for node in model.graph.node if node.op_type == "ConvTranspose"]
    is_grouped = any(onnx.helper.get_node_attr_value(node, "group") > 1 for node in transposed)
    per_channel = random.random() < 0.6 and not is_grouped
    return quantize(model, QuantFormat.QDQ, activations, weights, per_channel, **extra)


def with_outputs(model, names):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    del copy.graph.output[:]
    copy.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    return copy


def cut_at(model, integers, outputs):
    """What reads one of `integers` reads a new input in its place."""
    cut = with_outputs(model, outputs)
    for node in cut.graph.node:
        node.input[:] = [f"{name}'" if name in integers else name for name in node.input]
    for name, array in integers.items():
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        cut.graph.input.append(onnx.helper.make_tensor_value_info(f"{name}'", code, array.shape))
    return cut


def quantizers(model):
    return {node.output[0]: node for node in model.graph.node if node.op_type == "QuantizeLinear"}


def results_from(model, image, integers, tolerance):
    """onnxruntime's results, given `integers` for those of all the QuantizeLinear nodes.

    Each has to be the nearest to the float that onnxruntime computes from the earlier ones, once
    that float is allowed an error of `tolerance`.
    """
    nodes, outputs = quantizers(model), [output.name for output in model.graph.output]
    names = list(dict.fromkeys([*outputs, *(node.input[0] for node in nodes.values())]))
    found = run_onnxruntime(cut_at(model, integers, names), image, *integers.values())
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values |= zip(names, found, strict=True)
    for name, node in nodes.items():
        (floats, scale, zero), ours = (values[operand] for operand in node.input), integers[name]
        assert (ours.dtype, ours.shape) == (zero.dtype, floats.shape), name
        steps, limits = floats.astype(np.float64) / scale, np.iinfo(zero.dtype)
        distance = np.abs(np.clip(steps + zero, limits.min, limits.max) - ours).max()
        slack = tolerance * max(np.abs(steps).max(), limits.max)
        assert distance <= 0.5 + slack, f"{name} is {distance:.3f} steps from its float"
    return [values[name] for name in outputs]
