"""Whether results keep the contract of docs/numerics.md, for each sample and each channel.

For one layer, the contract gives the tolerance. For a network, the float64 reference is run again
with each layer's result moved by as much as that layer may err. How far this moves a channel of
the network's result is that channel's tolerance.
"""

import numpy as np
from onnx import helper, numpy_helper
from reference_ops import EXACT, MAGNITUDES, OPS, STEEP

TOLERANCE = 5e-5
CANCELLATION = 1e-6
"""Where terms cancel, a sum may be off by this share of them: eight times the spacing of f32."""
UNDERFLOW = 1e-36
DISTURBED_RUNS = 4


def largest(array, first_axis):
    """Over that axis and the later ones. A NaN marks a cell that is not judged."""
    axes = tuple(range(first_axis, array.ndim))
    return np.fmax.reduce(np.abs(array), axes, keepdims=True, initial=0)


def allowed_error(result, magnitude):
    """Points 1 and 2, for arrays of [samples, channels, ...]."""
    terms = largest(magnitude, 2)
    return np.minimum(TOLERANCE * terms, TOLERANCE * largest(result, 1) + CANCELLATION * terms)


def share_of(allowed, found, expected):
    """The largest error as a share of what is `allowed`, outside the NaNs of `expected`."""
    assert found.shape == expected.shape, f"{found.shape} is not {expected.shape}"
    with np.errstate(all="ignore"):
        shares = np.abs(found - expected) / (allowed + UNDERFLOW)
    return float(np.nan_to_num(shares[~np.isnan(expected)], nan=np.inf).max(initial=0))


def float64_values(model, image, disturb=lambda name, result: result):
    """Every tensor of an ONNX model, by name."""
    values = {"": np.zeros(0), model.graph.input[0].name: image.astype("f8")}
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        values[tensor.name] = array.astype("f8") if array.dtype.kind == "f" else array
    for node in model.graph.node:
        values[node.output[0]] = disturb(node.output[0], _apply(OPS[node.op_type], node, values))
    return values


class Judge:
    """For an ONNX model with one input. A steep op must give one of the model's results.

    Only what lies outside the receptive field of the `damaged` cells is judged (point 3).
    """

    @np.errstate(all="ignore")
    def __init__(self, model, image, damaged=False):
        self._model, self._image = model, np.where(damaged, np.nan, image)
        self._nodes, self._outputs = model.graph.node, [port.name for port in model.graph.output]
        self._steep = {node.output[0]: node for node in self._nodes if node.op_type in STEEP}
        self._rectified = {n.output[0]: n.input[0] for n in self._nodes if n.op_type == "Relu"}
        self.values = float64_values(model, self._image)
        self._allowed = {
            node.output[0]: self._allowed_error(node)
            for node in self._nodes
            if node.op_type not in EXACT | STEEP
        }
        self._runs = [self._disturbed_run(number) for number in range(DISTURBED_RUNS)]

    def _allowed_error(self, node):
        result, magnitude = self.values[node.output[0]], MAGNITUDES.get(node.op_type)
        magnitude = _apply(magnitude, node, self.values) if magnitude else result
        allowed = allowed_error(result, magnitude)
        return allowed * (magnitude != 0) if self._steep else allowed  # Point 5.

    def _disturbed_run(self, number):
        """On flat data a whole channel errs to one side, as it does in half of the runs.

        An odd run mirrors the one before it, so that a value next to a kink is moved across it.
        """
        random, side = np.random.default_rng(number // 2), (-1) ** number

        def disturb(name, result):
            varying = result.shape[: 2 if number // 2 % 2 else None]
            signs = 2 * random.integers(0, 2, varying + (1,) * (result.ndim - len(varying))) - 1
            return result + side * signs * self._allowed.get(name, 0)

        return float64_values(self._model, self._image, disturb)

    def _movement(self, name):
        return np.max([np.abs(run[name] - self.values[name]) for run in self._runs], axis=0)

    def _tolerance(self, name):
        """Disturbances may cancel by chance, so the last layer's own allowance is the least.

        A ReLU is part of the layer before it.
        """
        own = self._allowed.get(self._rectified.get(name, name), TOLERANCE * self.values[name])
        return np.maximum(largest(self._movement(name), 2), largest(own, 2))

    def _steep_share(self, node, found):
        """A jump in one cell must not excuse the others, so each cell gets bounds of its own."""
        name, *others = node.input
        centre, others = self.values[name], [self.values[other] for other in others]
        reach = np.minimum(self._tolerance(name), 1000 * self._movement(name))
        reach += UNDERFLOW * (centre != 0)
        low, exact, high = (OPS[node.op_type](centre + n * reach, *others) for n in (-1, 0, 1))
        is_below = (found < exact) == (low < high)
        allowed = np.abs(np.where(is_below, low, high) - exact) + CANCELLATION * np.abs(exact)
        return share_of(allowed, found, np.where(np.isnan(centre), np.nan, exact))

    @np.errstate(all="ignore")
    def share(self, results):
        """The largest error of the model's results, as a share of its tolerance."""
        return max(
            self._steep_share(self._steep[name], found)
            if name in self._steep
            else share_of(self._tolerance(name), found, self.values[name])
            for name, found in zip(self._outputs, results, strict=True)
        )


def _apply(op, node, values):
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
    return op(*(values[name] for name in node.input), **attributes)
