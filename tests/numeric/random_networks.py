"""Seeded random ONNX networks of a few awkward layers."""

from math import prod
from random import Random

import numpy as np
from filters import FILTER_KINDS, TRAINED, filter_of
from small_networks import Network

SIZES = {1: (1, 2, 5, 16, 23, 67), 2: (1, 2, 3, 5, 7, 8, 11, 14, 19), 3: (1, 2, 3, 5, 6)}
CHANNELS = (1, 2, 3, 4, 5, 8, 13, 16, 17, 24, 32, 35, 67)
# `auto` picks Winograd only for layers of about these sizes and more.
ROOMY_SIZES = {1: (150, 257), 2: (12, 14, 19, 23, 28), 3: (6, 8, 9)}
ROOMY_CHANNELS = (24, 32, 35, 48, 67)
# With these, a sum over the channels and taps, or over the pixels, has thousands of terms.
DEEP_CHANNELS = (256, 509, 768)
LONG_SIZES = {1: (5003, 20_000), 2: (67, 128), 3: (17, 24)}
ACTIVATIONS = ("Relu", "Relu", "LeakyRelu", "Sigmoid", "HardSwish", "Tanh", "Elu", "Gelu", "Abs")


class RandomNetwork(Network):
    """Each layer takes the name of a tensor, and returns the name of another."""

    def __init__(self, random, form, most_channels, filter_kinds, trained):
        self.random, self.pick = random, random.choice
        self.filter_kinds, self.trained = filter_kinds, trained
        self.rank = self.pick((1, 2, 2, 2, 2, 3))
        extents, channels, widths = {
            "small": (SIZES, CHANNELS, CHANNELS),
            "roomy": (ROOMY_SIZES, ROOMY_CHANNELS, ROOMY_CHANNELS),
            "deep": (SIZES, DEEP_CHANNELS, CHANNELS),
            "long": (LONG_SIZES, CHANNELS[:4], CHANNELS[:4]),
        }[form]
        self.widths = [min(n, most_channels) for n in widths]
        sizes = [self.pick(extents[self.rank]) for _ in range(self.rank)]
        batch = self.pick((1, 1, 2, 2, 3))
        super().__init__(batch, min(self.pick(channels), most_channels), *sizes)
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
        generator = np.random.default_rng(self.random.getrandbits(32))
        filter = filter_of(self.pick(self.filter_kinds), shape, generator, self.trained)
        return [self.constant(filter), self.weight(filters, scale=0.3)][: self.pick((1, 2))]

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

    def same_size(self, x, filters, kernels=(1, 3)):
        kernel = self.each_axis(*kernels)
        inputs = self.parameters(filters, filters, self.channels[x], *kernel)
        return self.add("Conv", x, *inputs, channels=filters, pads=[k // 2 for k in kernel] * 2)

    def dense(self, x):
        """The kind of layer that Winograd is for."""
        y = self.same_size(x, self.pick(self.widths), (3, 3, 3, 5) if self.rank < 3 else (3,))
        return self.activation(y) if self.random.random() < 0.4 else y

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

    def steep(self, x):
        """An op that magnifies the smallest error in a zero."""
        op = self.pick(("Sqrt", "Log", "Reciprocal", "Floor", "Greater"))
        if op in ("Log", "Reciprocal"):
            power = self.add("Mul", x, x)
            power = self.same_size(power, 5, (1,)) if self.random.random() < 0.3 else power
            return self.add(op, self.add("Max", power, self.constant(np.float32(1e-14))))
        if op == "Greater":
            return self.add(op, x, self.constant(np.float32(0)))
        return self.add(op, self.add("Abs", x) if op == "Sqrt" else x)


def random_network(
    seed,
    most_layers=4,
    most_channels=DEEP_CHANNELS[-1],
    forms=("small",),
    steep_share=0,
    filter_kinds=FILTER_KINDS,
    trained=TRAINED,
):
    form = (random := Random(seed)).choice(forms)
    net = RandomNetwork(random, form, most_channels, filter_kinds, trained)
    growing = [net.transposed, net.resized, net.joined, net.joined]
    others = [*[net.convolution] * 5, *[net.pooling, net.residual] * 2]
    others += [net.activation, net.norm, net.gate, net.padded, net.sliced]
    others += {"roomy": [net.dense] * 4, "long": [net.norm, net.norm, net.gate] * 3}.get(form, [])
    tensors = ["x", net.dense("x")] if form in ("roomy", "deep") else ["x"]
    for _ in range(random.randint(1, most_layers) + 1 - len(tensors)):
        is_small = net.channels[x := tensors[-1]] * prod(net.sizes[x]) < 10_000
        tensors.append(random.choice(others + growing * is_small)(x))
    if random.random() < steep_share:
        last = net.steep(tensors[-1])
    else:
        last = net.classifier(tensors[-1]) if random.random() < 0.1 else tensors[-1]
    return net.model(last, *(name for name in tensors[1:-1] if random.random() < 0.2))
