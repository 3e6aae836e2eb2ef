"""One ResNet layer through each algorithm: validated on both back ends, then timed."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import convopt
from convopt.model.runner import NativeRunner
from convopt.tools.bench import measure

LAYER = Path(__file__).with_name("resnet_layer.mlir")
TOLERANCE = 5e-5

random = np.random.default_rng(0)
image = random.standard_normal((1, 56, 56, 64), np.float32)
weights = {
    "filter": random.standard_normal((3, 3, 64, 64), np.float32),
    "bias": random.standard_normal(64, np.float32),
}

padded = np.pad(image.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
sums = np.einsum("nhwcij,ijcf->nhwf", windows, weights["filter"], optimize=True)
expected = np.maximum(sums + weights["bias"], 0)

print(f"{LAYER.name}: a 3x3 convolution of 64x56x56, on one thread; errors are against float64\n")
print("algorithm   interpreter   native       ms   GFLOP/s   of peak")
for algorithm in ("direct", "im2col", "indirect", "winograd"):
    interpreted, native = (
        convopt.compile(LAYER, backend=backend, algorithm=algorithm, constants=weights, threads=1)
        for backend in ("numpy", "native")
    )
    errors = [np.abs(run(image) - expected).max() / expected.max() for run in (interpreted, native)]
    if not all(error <= TOLERANCE for error in errors):
        raise SystemExit(f"{algorithm} is wrong: its errors are {errors}")
    assert isinstance(native.runner, NativeRunner)
    report = measure(native.runner, [image], seconds=0.5)
    total = report.total
    print(
        f"{algorithm:<12}{errors[0]:11.1e}{errors[1]:9.1e}{total.milliseconds:9.3f}"
        f"{total.gflops:10.0f}{total.share_of_peak:10.0%}"
    )
    peak = report.peak_gflops
print(f"\nGFLOP/s counts the direct convolution's operations. The FMA peak is {peak:.0f} GFLOP/s.")
