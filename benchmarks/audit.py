"""Audit the cost model: on random layers, time its choice beside the tuner's first candidates.

Every other layer has its channels last, as it would inside a network. The gain is the time of the
cost model's choice over that of the fastest. "Expected" is the same ratio by the estimates.
"""

import argparse
from statistics import geometric_mean

import numpy as np
import onnx
from suites import layers

from convopt.frontend.onnx import import_onnx
from convopt.lowering.planning.choices import Choice
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.pipeline import default_passes, run_passes
from convopt.tools.tune.candidates import Candidates
from convopt.tools.tune.race import time_kernels
from convopt.tools.tune.trial import Testbed

TURNS = 30


def with_channels_last(model: onnx.ModelProto) -> onnx.ModelProto:
    (layer,), graph = model.graph.node, model.graph
    sizes = [dimension.dim_value for dimension in graph.input[0].type.tensor_type.shape.dim]
    last = [0, *range(2, len(sizes)), 1]
    for dimension, axis in zip(graph.input[0].type.tensor_type.shape.dim, last):
        dimension.dim_value = sizes[axis]
    before = onnx.helper.make_node("Transpose", layer.input[:1], ["x"], perm=np.argsort(last))
    after = onnx.helper.make_node("Transpose", ["y"], layer.output, perm=last)
    layer.input[0], layer.output[0] = "x", "y"
    graph.node.insert(0, before)
    graph.node.append(after)
    return model


def timed_choices(model: onnx.ModelProto, count: int, threads: int) -> dict[Choice, float]:
    """The cost model's comes first."""
    passes, module = default_passes(), import_onnx(model)
    place = next(n for n, each in enumerate(passes) if isinstance(each, ConvSelectAlgorithm))
    run_passes(module, passes[:place])
    (decision,) = ConvSelectAlgorithm(threads=threads).decide(module)
    candidates, choices = Candidates(decision), [decision.choice]
    while len(choices) <= count and (candidate := candidates.most_promising(decision.choice)):
        candidates.cross_off(candidate, decision.choice)
        choices.append(candidate.choice)
    trials = list(map(Testbed(decision.layers, passes[place + 1 :], threads).trial, choices))
    turns = [[trial.seconds(time_kernels) for trial in trials] for _ in range(TURNS)]
    return dict(zip(choices, np.percentile(turns, 20, axis=0).tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--layers", type=int, default=60)
    parser.add_argument("--candidates", type=int, default=10)
    parser.add_argument("--threads", type=int, default=1)
    options, gains = parser.parse_args(), []
    print("| layer | chosen | ms | fastest | gain | expected |\n|---|---|--:|---|--:|--:|")
    for number, (name, build) in enumerate(list(layers(options.seed).items())[: options.layers]):
        model = with_channels_last(build()) if number % 2 else build()
        times = timed_choices(model, options.candidates, options.threads)
        chosen, fastest = next(iter(times)), min(times, key=times.__getitem__)
        gains.append(gain := times[chosen] / times[fastest])
        row = f"{name}{' last' * (number % 2)} | {chosen} | {times[chosen] * 1e3:.3f} | {fastest}"
        print(f"| {row} | {gain:.2f} | {chosen.cycles / fastest.cycles:.2f} |", flush=True)
    poor = sum(gain >= 1.2 for gain in gains)
    print(f"\nGain: most {max(gains):.2f}×, geometric mean {geometric_mean(gains):.3f}×")
    print(f"{poor} of {len(gains)} layers have a plan that is at least 1.2× as fast")


if __name__ == "__main__":
    main()
