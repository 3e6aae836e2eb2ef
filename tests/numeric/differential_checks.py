"""Compiling a random network, and comparing it with float64 or, in 8 bits, with onnxruntime."""

from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from c_programs import build_example, export, raw, run_example
from judge import Judge
from layers import ALGORITHMS
from onnx_models import as_list, run_onnxruntime
from qdq_networks import quantize_at_random, quantizers, results_from, with_outputs
from random_networks import random_network
from reference import relative_error
from reference_ops import STEEP
from small_networks import input_for

import convopt
from convopt.errors import handling_remarks
from convopt.tools.sample_data import EXTREME_VALUES, INPUTS, one_pixel, sample_input

TOLERANCE = 1e-4
FORMS = ("small", "small", "small", "roomy", "roomy", "roomy", "roomy", "roomy", "deep", "long")
INPUTS_PER_NETWORK = 2


def compile_fitting(source, options):
    """The model and its options, which have "auto" in place of an algorithm that fits nothing."""
    try:
        return convopt.compile(source, cache=False, **options), options
    except convopt.Error as error:
        is_unfit = "conv.convolution for" in error.message or "cannot compute" in error.message
        if options["algorithm"] == "auto" or not is_unfit:
            raise
    return compile_fitting(source, options | {"algorithm": "auto"})


def random_options(random):
    return {
        "algorithm": random.choice(("auto", "auto", "auto", "winograd", *ALGORITHMS)),
        "backend": random.choice(("native", "native", "native", "numpy")),
        "threads": random.choice((1, 2, 2, 3, 5)),
    }


def census(source, model, options, remarks):
    """What a network was made of, and how it was run."""
    ran = [layer.algorithm for layer in model.layers if layer.algorithm in ALGORITHMS]
    assert options["algorithm"] in ("auto", *ran), f"{options}, but {ran} ran"
    traits = {
        "Winograd": "winograd" in ran,
        "partial sums": any("partial" in layer.schedule for layer in model.layers),
        "a steep op": any(node.op_type in STEEP for node in source.graph.node),
        "a call that the scan diverted": any("plain sums" in r.message for r in remarks),
        "quantised tensors": quantizers(source),
        "several outputs": len(source.graph.output) > 1,
        "a refused recipe": any("schedul" in r.message for r in remarks),
    }
    return Counter(
        [f"Networks with {key}={value}" for key, value in options.items()]
        + [f"Networks in {input_for(source).ndim - 2}-D"]
        + [f"Networks with {trait}" for trait, holds in traits.items() if holds]
        + [f"Kernels of {algorithm}" for algorithm in ran]
        + [f"Nodes of {node.op_type}" for node in source.graph.node]
    )


def random_inputs(shape, seed, damaged_share):
    """Each with its name, and with a mask of the cells that hold an extreme value."""
    random = np.random.default_rng(seed)
    for kind in random.choice(list(INPUTS), INPUTS_PER_NETWORK, replace=False):
        image, damaged = sample_input(kind, shape, random), np.zeros(shape, bool)
        if random.random() < damaged_share:
            damaged, value = one_pixel(shape, random), random.choice(EXTREME_VALUES)
            image[damaged], kind = value, f"{kind} with {value:g}"
        yield str(kind), image, damaged


def exported(source, like, image):
    """The results of the exported model, which have the shapes and types of those in `like`."""
    with TemporaryDirectory() as folder:
        written = run_example(build_example(export(source, Path(folder, "model"))), [image])
    starts = np.cumsum([0, *(array.nbytes for array in like)])
    flat = (np.frombuffer(written, a.dtype, a.size, start) for a, start in zip(like, starts))
    return [found.reshape(array.shape) for found, array in zip(flat, like)]


def check_network(seed, is_default=False, is_exported=False, **drawn_from):
    """Returns the `census`, and the largest error as a share of its tolerance.

    `drawn_from` are options of `random_network`.
    A named algorithm is spared the data for which docs/numerics.md makes no promise.
    """
    options = random_options(Random(f"options {seed}"))
    options = {"algorithm": "auto", "backend": options["backend"]} if is_default else options
    mixes_pixels = options["algorithm"] in ("winograd", "strassen")
    kinds = {"filter_kinds": ["noise"]} if options["algorithm"] == "strassen" else {}
    steep_share = 0 if mixes_pixels else 0.2
    source = random_network(seed, forms=FORMS, steep_share=steep_share, **drawn_from, **kinds)
    inputs = list(random_inputs(input_for(source).shape, seed, 0 if mixes_pixels else 0.12))
    inputs = [("noise", input_for(source), False)] if kinds else inputs
    remarks, worst = [], 0
    with handling_remarks(remarks.append):
        model, options = compile_fitting(source, options)
        for kind, image, damaged in inputs:
            judge, results = Judge(source, image, damaged), as_list(model(image))
            shares = [judge.share(results)]
            shares += [judge.share(exported(source, results, image))] if is_exported else []
            worst = max(worst, *shares)
            assert worst <= 1, f"on {kind}, {worst:.3g} times the tolerance with {options}"
            if options["backend"] == "native":
                again = as_list(model(image))
                assert raw(*again) == raw(*results), "two calls differ"
    counts = census(source, model, options, remarks)
    counts["Inputs with an extreme value"] = sum(bool(np.any(mask)) for _, _, mask in inputs)
    return counts + Counter({"Networks exported": int(is_exported)}), worst


def quantized_results(source, image, options):
    """A second compilation shows the integers between the layers, which the first may fuse away."""
    names = list(quantizers(source))
    shown = convopt.compile(with_outputs(source, names), cache=False, **options)(image)
    return results_from(source, image, dict(zip(names, as_list(shown), strict=True)), TOLERANCE)


def check_quantized_network(seed):
    """Like `check_network`, on noise and against onnxruntime."""
    options = random_options(random := Random(f"options {seed}"))
    source = quantize_at_random(random_network(seed, filter_kinds=["noise"]), random)
    image, remarks = input_for(source), []
    with handling_remarks(remarks.append):
        model, options = compile_fitting(source, options)
        if quantizers(source):
            references = quantized_results(source, image, options)
        else:
            references = run_onnxruntime(source, image)
    pairs = zip(as_list(model(image)), references, strict=True)
    error = max(relative_error(result, expected) for result, expected in pairs)
    assert error <= TOLERANCE, f"the error is {error:.1e} with {options}"
    return census(source, model, options, remarks), error / TOLERANCE
