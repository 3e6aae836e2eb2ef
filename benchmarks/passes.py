"""What each pass gains on ResNet-50, on one thread: the default pipeline without that pass."""

import argparse

from race import model_file, race, random_input
from suites import headline

import convopt
from convopt.model.runner import NativeRunner
from convopt.pipeline import default_passes

ALL = [current.name for current in default_passes()]


def without(*names: str) -> str:
    return ",".join(name for name in ALL if name not in names)


PIPELINES = {
    "the default": without(),
    **{
        f"without `{name}`": without(name)
        for name in ("conv-fold-batch-norm", "conv-fuse-epilogue", "conv-propagate-layout")
    },
    "without either of the first two": without("conv-fold-batch-norm", "conv-fuse-epilogue"),
    "without `plan-memory`": without("plan-memory"),
    "direct convolution only": without().replace("algorithm", "algorithm{algorithm=direct}"),
    "unscheduled loops": "convert-conv-to-affine",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", nargs="?", default="resnet50", choices=headline())
    network = parser.parse_args().network
    image = random_input(path := model_file(network, headline()[network]))
    default = convopt.compile(path, threads=1)
    print("| pipeline | kernels | workspace, MB | ms | times the default |\n|---|---|---|---|---|")
    for label, pipeline in PIPELINES.items():
        model = (
            convopt.compile(path, threads=1, pipeline=pipeline)
            if label != "the default"
            else default
        )
        assert isinstance(model.runner, NativeRunner)
        program = model.runner.executable.program
        megabytes = (program.workspace_bytes + program.private_bytes) / 1e6
        rounds = 1 if label == "unscheduled loops" else 3
        ours, base = race({"ours": model, "base": default}, image, rounds, 0.2).values()
        print(
            f"| {label} | {len(model.layers)} | {megabytes:.1f} | {ours:.1f} | {ours / base:.2f} |",
            flush=True,
        )
