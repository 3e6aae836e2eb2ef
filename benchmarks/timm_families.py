"""The smallest network of each of many timm families, compiled from the module, against PyTorch.

`Error` is the largest difference from eager PyTorch, and `Signal` the largest between the results
for two images. Both are shares of the largest result. A network whose result hardly depends on the
image would match whatever was computed, so it does not pass.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from random import Random

import torch
from recent_networks import MOST_PARAMETERS, keep_signal_alive

import convopt
from convopt.errors import handling_remarks

import timm  # isort: skip  # It needs the mended torchvision of recent_networks.

TOLERANCE, LEAST_SIGNAL, SMALL_SIDE = 1e-4, 1e-2, 128


def parameter_count(name: str) -> int:
    try:
        with torch.device("meta"):
            network = timm.create_model(name)
    except (NotImplementedError, RuntimeError):  # It needs values, which meta tensors lack.
        network = timm.create_model(name)
    return sum(parameter.numel() for parameter in network.parameters())


def smallest_members(seed: int) -> Iterator[str]:
    """Of the families in a random order, without those that have only large networks."""
    families = timm.list_modules()
    for family in Random(seed).sample(families, len(families)):
        published = timm.list_models(module=family, pretrained=True, exclude_filters="test_*")
        counts = {name: parameter_count(name) for name in {n.partition(".")[0] for n in published}}
        if counts and counts[name := min(sorted(counts), key=counts.get)] <= MOST_PARAMETERS:
            yield name


def image_shape(name: str, network: torch.nn.Module) -> tuple[int, ...]:
    """A small one, if the network takes it."""
    settings = timm.get_pretrained_cfg(name)
    if not settings.fixed_input_size:
        try:
            network(torch.zeros(shape := (1, settings.input_size[0], SMALL_SIDE, SMALL_SIDE)))
            return shape
        except (AssertionError, RuntimeError):
            pass
    return (1, *settings.input_size)


@torch.no_grad()
def compare(name: str) -> tuple[bool, str]:
    """Whether it passes, and the cells of its row."""
    torch.manual_seed(0)
    network = timm.create_model(name).eval()
    keep_signal_alive(network, shape := image_shape(name, network))
    image, other, remarks = torch.randn(shape), torch.randn(shape), []
    expected, start = network.eval()(image), time.process_time()
    try:
        with handling_remarks(remarks.append):
            model = convopt.compile(network, example=(other,), threads=1)
        layers = model.layers  # It is an error if the model would run in eager PyTorch.
    except convopt.Error as error:
        return False, f"{shape[-1]} | | | | | {error.message}"
    seconds = time.process_time() - start
    error, signal = (
        float((result - expected).abs().max() / expected.abs().max())
        for result in (model(image), network(other))
    )
    notes = "; ".join(remark.message for remark in remarks)
    cells = f"{shape[-1]} | {len(layers)} | {seconds:.0f} | {error:.0e} | {signal:.0e} | {notes}"
    return error < TOLERANCE and signal > LEAST_SIGNAL, cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="networks to take in place of a draw")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options, failed = parser.parse_args(), []
    print("| Network | Passes | Image | Kernels | Compiling, s | Error | Signal | Remarks |")
    print("|---" * 8 + "|")
    for name in options.names or islice(smallest_members(options.seed), options.count):
        passes, cells = compare(name)
        failed += [] if passes else [name]
        print(f"| {name} | {'yes' if passes else 'NO'} | {cells} |", flush=True)
    raise SystemExit(f"failed: {' '.join(failed)}" if failed else 0)
