"""What the ways in from PyTorch add to a call, and how long they take after weights have changed.

All times are of one thread's CPU. A call's is the least of many, taken in turns.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from recent_networks import keep_signal_alive

import convopt

import timm  # isort: skip  # It needs the mended torchvision of recent_networks.

ROUNDS = 30


def seconds(call: Callable[[], Any]) -> float:
    start = time.thread_time()
    call()
    return time.thread_time() - start


def least_milliseconds(*calls: Callable[[], Any]) -> list[float]:
    rounds = [list(map(seconds, calls)) for _ in range(ROUNDS)]
    return [min(times) * 1e3 for times in zip(*rounds)]


@torch.no_grad()
def row(name: str) -> str:
    network, image = timm.create_model(name).eval(), torch.randn(1, 3, 224, 224)
    keep_signal_alive(network, image.shape)
    model = convopt.compile(network.eval(), example=(image,), threads=1)
    through_dynamo = torch.compile(network, backend="convopt", options={"threads": 1})
    bare, array = model.runner, image.numpy()
    times = least_milliseconds(lambda: network(image))
    times += least_milliseconds(
        lambda: bare.run([array]),
        lambda: model(image),
        lambda: through_dynamo(image),
    )
    views = network.state_dict()  # While they last, each call hashes the weights.
    for view in views.values():
        view.mul_(1)
    times += least_milliseconds(lambda: model(image))
    next(network.parameters()).data.mul_(2)
    packing = seconds(lambda: model(image))
    return f"| {name} | {' | '.join(f'{taken:.2f}' for taken in times)} | {packing:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50", "mobilenetv2_100"])
    torch.set_num_threads(1)
    print(
        "| Network | Eager, ms | Our code alone | `convopt.compile` | `torch.compile` "
        "| Hashing all weights | After a change, s |\n" + "|---" * 7 + "|"
    )
    for name in parser.parse_args().names:
        print(row(name), flush=True)
