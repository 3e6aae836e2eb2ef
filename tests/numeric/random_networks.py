"""Seeded random ONNX networks of a few awkward layers, and checking one against onnxruntime."""

from collections import Counter
from math import prod
from random import Random

import numpy as np
from layers import ALGORITHMS
from onnx_models import as_list, run_onnxruntime
from qdq_networks import quantize_at_random, quantizers, results_from, with_outputs
from reference import relative_error
from small_networks import Network, input_for

import convopt
from convopt.errors import handling_remarks

TOLERANCE = 1e-4
SIZES = {1: (1, 2, 5, 16, 23, 67), 2: (1, 2, 3, 5, 7, 8, 11, 14, 19), 3: (1, 2, 3, 5, 6)}
CHANNELS = (1, 2, 3, 4, 5, 8, 13, 16, 17, 24, 32, 35, 67)
ACTIVATIONS = ("Relu", "Relu", "LeakyRelu", "Sigmoid", "HardSwish", "Tanh", "Elu", "Gelu", "Abs")


class RandomNetwork(Network):
    """Each layer takes the name of a tensor, and returns the name of another."""

    def __init__(self, random, most_channels):
        self.random, self.pick = random, random.choice
        self.widths = [n for n in CHANNELS if n <= most_channels]
        self.rank = self.pick((1, 2, 2, 2, 2, 3))
        sizes = [self.pick(SIZES[self.rank]) for _ in range(self.rank)]
        super().__init__(self.pick((1, 1, 1, 2, 3)), self.pick(self.widths), *sizes)
        self.sizes = {"x": sizes}

    def add(self, op, *inputs, sizes=None, **attributes):
        name = self.node(op, *inputs, **attributes)
        self.sizes[name] = sizes or self.sizes[inputs[0]]
        return name

    def each_axis(self, *options):
        """Half the time, all axes are alike."""
        shared = self.pick(options) if self.random.random() < 0.5 else None
        return [self.pick(options) if shared is None else shared for _ in range(self.rank)]

    def window(self, x, kernel, dilations, is_pool=False):
        """The attributes of a sliding window, and the sizes of its result."""
        strides = self.each_axis(1, 1, 1, 2, 2, 3)
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations)]
        pads = [self.pick((0, k // 2, k // 2, k - 1 if is_pool else k)) for k in kernel * 2]
        for axis, (size, span) in enumerate(zip(self.sizes[x], spans)):
            pads[axis] = max(pads[axis], span - size - pads[axis + self.rank])
        padded = map(sum, zip(self.sizes[x], pads, pads[self.rank :]))
        sizes = [(n - span) // stride + 1 for n, span, stride in zip(padded, spans, strides)]
        return {"kernel_shape": kernel, "strides": strides, "pads": pads, "sizes": sizes}

    def grouping(self, x):
        """The groups, and the filters in each."""
        channels = self.channels[x]
        divisors = [n for n in range(1, channels + 1) if channels % n == 0]
        groups = self.pick((1, 1, 1, 1, channels, self.pick(divisors)))
        return groups, max(1, self.pick(self.widths) // groups) if groups < 8 else self.pick(
            (1, 1, 2)
        )

    def parameters(self, filters, *shape):
        filter = self.weight(*shape, scale=(prod(shape) / filters) ** -0.5)
        return [filter, self.weight(filters, scale=0.3)][: self.pick((1, 2, 2))]

    def convolution(self, x):
        kernel = self.each_axis(1, 1, 2, 3, 3, 3, 3, *((4, 5, 7) if self.rank < 3 else ()))
        dilations, (groups, each) = self.each_axis(1, 1, 1, 1, 1, 2), self.grouping(x)
        filters, window = groups * each, self.window(x, kernel, dilations)
        inputs = self.parameters(filters, filters, self.channels[x] // groups, *kernel)
        y = self.add(
            "Conv", x, *inputs, channels=filters, group=groups, dilations=dilations, **window
        )
        y = self.batch_norm(y) if self.random.random() < 0.2 else y
        return self.activation(y) if self.random.random() < 0.5 else y

    def same_size(self, x, filters):
        kernel = self.each_axis(1, 3)
        inputs = self.parameters(filters, filters, self.channels[x], *kernel)
        return self.add("Conv", x, *inputs, channels=filters, pads=[k // 2 for k in kernel] * 2)

    def transposed(self, x):
        kernel, strides = self.each_axis(1, 2, 3, 4), self.each_axis(1, 2, 2, 3)
        groups, each = self.grouping(x)
        extra = [self.random.randrange(stride) for stride in strides]
        pads = [self.pick((0, (k - 1) // 2)) for k in kernel * 2]
        axes = zip(self.sizes[x], strides, kernel, extra, pads, pads[self.rank :])
        sizes = [(n - 1) * s + k + e - before - after for n, s, k, e, before, after in axes]
        inputs = self.parameters(groups * each, self.channels[x], each, *kernel)
        options = {"strides": strides, "pads": pads, "output_padding": extra, "group": groups}
        return self.add("ConvTranspose", x, *inputs, channels=groups * each, sizes=sizes, **options)

    def pooling(self, x):
        if self.random.random() < 0.2:
            return self.add(
                self.pick(("GlobalAveragePool", "GlobalMaxPool")), x, sizes=[1] * self.rank
            )
        window = self.window(x, self.each_axis(1, 2, 3, 3), [1] * self.rank, is_pool=True)
        if self.random.random() < 0.6:
            return self.add("MaxPool", x, **window)
        return self.add("AveragePool", x, count_include_pad=self.pick((0, 1)), **window)

    def activation(self, x):
        if self.random.random() < 0.15:
            return self.add(
                "Clip", x, self.constant(np.float32(-0.5)), self.constant(np.float32(2))
            )
        if self.random.random() < 0.15:
            return self.add("PRelu", x, self.weight(self.channels[x], *[1] * self.rank))
        return self.add(self.pick(ACTIVATIONS), x)

    def batch_norm(self, x):
        variance = self.constant(np.linspace(0.5, 2, self.channels[x], dtype="f"))
        scale, shift, mean = (self.weight(self.channels[x]) for _ in range(3))
        return self.add("BatchNormalization", x, scale, shift, mean, variance)

    def norm(self, x):
        """A large epsilon keeps a norm of nearly equal numbers well conditioned."""
        channels = self.channels[x]
        match self.pick(("batch", "instance", "layer", "softmax")):
            case "batch":
                return self.batch_norm(x)
            case "instance":
                scales = self.weight(channels), self.weight(channels)
                return self.add("InstanceNormalization", x, *scales, epsilon=0.1)
            case "layer":
                return self.add(
                    "LayerNormalization", x, self.weight(self.sizes[x][-1]), epsilon=0.1
                )
        return self.add("Softmax", x, axis=self.pick((1, -1)))

    def partner(self, x, channels=None):
        """A tensor with the sizes of `x`: an earlier one, or a new branch."""
        fitting = [
            name
            for name, sizes in self.sizes.items()
            if sizes == self.sizes[x] and channels in (None, self.channels[name])
        ]
        if self.random.random() < 0.5:
            return self.pick(fitting)
        return self.same_size(self.pick(fitting), channels or self.pick(self.widths))

    def residual(self, x):
        pair = self.random.sample([x, self.partner(x, self.channels[x])], 2)
        return self.add(self.pick(("Add", "Add", "Mul", "Max")), *pair)

    def gate(self, x):
        mean = self.add("GlobalAveragePool", x, sizes=[1] * self.rank)
        return self.add("Mul", x, self.add("Sigmoid", mean))

    def joined(self, x):
        pieces = [x, *(self.partner(x) for _ in range(self.pick((1, 1, 2))))]
        self.random.shuffle(pieces)
        return self.add("Concat", *pieces, axis=1, channels=sum(map(self.channels.get, pieces)))

    def resized(self, x):
        scales = self.each_axis(1, 2, 2, 3)
        mode = self.pick(("nearest", "linear")) if self.rank > 1 else "nearest"
        sizes = [n * scale for n, scale in zip(self.sizes[x], scales)]
        listed = self.constant(np.array([1, 1, *scales], "f"))
        return self.add("Resize", x, "", listed, mode=mode, sizes=sizes)

    def padded(self, x):
        before, after = self.each_axis(0, 1, 2), self.each_axis(0, 1)
        sizes = list(map(sum, zip(self.sizes[x], before, after)))
        pads = self.constant(np.array([0, 0, *before, 0, 0, *after]))
        return self.add(
            "Pad", x, pads, mode=self.pick(("constant", "constant", "edge")), sizes=sizes
        )

    def sliced(self, x):
        kept = range(self.channels[x])[self.random.randrange(self.channels[x]) :: self.pick((1, 2))]
        limits = (self.constant(np.array([n])) for n in (kept.start, kept.stop, 1, kept.step))
        return self.add("Slice", x, *limits, channels=len(kept))

    def classifier(self, x):
        features = self.channels[x] * prod(self.sizes[x])
        classes = self.pick(self.widths)
        matrix, *bias = self.parameters(classes, classes, features)
        return self.node("Gemm", self.node("Flatten", x), matrix, *bias, transB=1)


def random_network(seed, most_layers=4, most_channels=CHANNELS[-1]):
    net = RandomNetwork(random := Random(seed), most_channels)
    growing = [net.transposed, net.resized, net.joined, net.joined]
    others = [*[net.convolution] * 5, *[net.pooling, net.residual] * 2]
    others += [net.activation, net.norm, net.gate, net.padded, net.sliced]
    tensors = ["x"]
    for _ in range(random.randint(1, most_layers)):
        is_small = net.channels[x := tensors[-1]] * prod(net.sizes[x]) < 10_000
        tensors.append(random.choice(others + growing * is_small)(x))
    last = net.classifier(tensors[-1]) if random.random() < 0.1 else tensors[-1]
    return net.model(last, *(name for name in tensors[1:-1] if random.random() < 0.2))


def compile_fitting(source, options):
    """The model and its options, which have "auto" in place of an algorithm that fits nothing."""
    try:
        return convopt.compile(source, cache=False, **options), options
    except convopt.Error as error:
        is_unfit = "conv.convolution for" in error.message or "cannot compute" in error.message
        if options["algorithm"] == "auto" or not is_unfit:
            raise
    return compile_fitting(source, options | {"algorithm": "auto"})


def quantized_results(source, image, options):
    """A second compilation shows the integers between the layers, which the first may fuse away."""
    names = list(quantizers(source))
    shown = convopt.compile(with_outputs(source, names), cache=False, **options)(image)
    return results_from(source, image, dict(zip(names, as_list(shown), strict=True)), TOLERANCE)


def check_network(seed, is_quantized=False):
    """Compares one network with onnxruntime. Counts what it was made of and how it was run."""
    source, random = random_network(seed), Random(f"options {seed}")
    options = {
        "algorithm": random.choice(("auto", "auto", "auto", "winograd", *ALGORITHMS)),
        "backend": random.choice(("native", "native", "native", "numpy")),
        "threads": random.choice((1, 2, 2, 3, 5)),
    }
    source = quantize_at_random(source, random) if is_quantized else source
    image, remarks = input_for(source), []
    with handling_remarks(remarks.append):
        model, options = compile_fitting(source, options)
        if quantizers(source):
            references = quantized_results(source, image, options)
        else:
            references = run_onnxruntime(source, image)
    ran = [layer.algorithm for layer in model.layers if layer.algorithm in ALGORITHMS]
    assert options["algorithm"] in ("auto", *ran), f"{options}, but {ran} ran"
    results = as_list(model(image))
    for result, expected in zip(results, references, strict=True):
        error = relative_error(result, expected)
        assert error <= TOLERANCE, f"the error is {error:.1e} with {options}"
    if options["backend"] == "native":
        again = as_list(model(image))
        assert [a.tobytes() for a in again] == [a.tobytes() for a in results], "two calls differ"
    return Counter(
        [f"Networks with {key}={value}" for key, value in options.items()]
        + [f"Networks in {image.ndim - 2}-D"]
        + ["Networks with quantised tensors"] * bool(quantizers(source))
        + ["Networks with several outputs"] * (len(results) > 1)
        + ["Networks with a refused recipe"] * any("schedul" in r.message for r in remarks)
        + [f"Kernels of {algorithm}" for algorithm in ran]
        + [f"Nodes of {node.op_type}" for node in source.graph.node]
    )
