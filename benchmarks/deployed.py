"""Whole models with their pre- and post-processing, against onnxruntime alone.

For each it gives the pieces, the error, the share of the time that is spent in our code, and our
time over onnxruntime's. The files are built once, into build/networks.

Errors are against onnxruntime with its optimisations off. Some models magnify rounding errors, as
the error of the optimised onnxruntime shows. Exits 1 if ours is over 1e-4 and over twice that.
"""

import argparse
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx_accuracy import reference
from race import TOLERANCE, model_file, race

import convopt
from convopt.errors import ignoring_remarks
from convopt.frontend.onnx import input_ports
from convopt.model.fallback import import_onnxruntime
from convopt.model.runner import FALLBACK
from convopt.tools.bench import measure

PHONEMES = 80
MARGIN = 2  # Two orders of summing each differ from the exact result, perhaps in opposite ways.


def _built(function: str, *arguments: str) -> Callable[[], onnx.ModelProto]:
    """PyTorch is imported only for a file that is missing."""
    return lambda: getattr(import_module("deployed_networks"), function)(*arguments)


MODELS = {
    "yolo11n": _built("yolo"),
    "yolov10n": _built("yolo", "yolov10n"),
    "yolo11n_nms": _built("yolo_with_nms"),
    "deeplabv3_argmax": _built("deeplab_with_argmax"),
    "crnn": _built("crnn"),
    "detr_resnet50": _built("detr"),
    "whisper_tiny_trained": _built("whisper_encoder"),
    "piper_ljspeech": _built("piper_voice"),
}
DETECTORS = ("yolov10n", "yolo11n_nms")


def inputs_of(path: Path) -> dict[str, Any]:
    random = np.random.default_rng(0)
    if path.stem.startswith("piper"):
        phonemes, without_noise = random.integers(3, 60, (1, PHONEMES)), np.float32([0, 1, 0])
        return {"input": phonemes, "input_lengths": np.array([PHONEMES]), "scales": without_noise}
    return {
        port.name: random.standard_normal(port.shape, np.float32)
        if port.dtype.kind == "f"
        else np.ones(port.shape, port.dtype)
        for port in input_ports(onnx.load(path))
    }


def error_of(ours: Any, theirs: Any, is_detections: bool) -> float:
    """As a share of the largest value. For labels, the share that differs.

    Detections with almost equal scores may swap places, so each is compared with the nearest, and
    each column by its own largest value.
    """
    if ours.shape != theirs.shape:
        return np.inf
    if theirs.dtype.kind != "f":
        return float(np.mean(ours != theirs))
    if not is_detections:
        return float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    ours, theirs = (rows.reshape(-1, rows.shape[-1]) for rows in (ours, theirs))
    distances = (np.abs(ours[:, None] - theirs) / np.abs(theirs).max(axis=0)).max(axis=2)
    return float(max(distances.min(axis=0).max(), distances.min(axis=1).max()))


def onnxruntime_alone(path: Path, threads: int) -> Callable[[Mapping[str, Any]], Any]:
    options = (onnxruntime := import_onnxruntime()).SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def compare(path: Path, threads: int, rounds: int, seconds: float) -> bool:
    """Prints a row of the table."""
    feeds, alone = inputs_of(path), onnxruntime_alone(path, threads)
    with ignoring_remarks():
        results = (model := convopt.compile(path, threads=threads))(feeds)
    expected = reference(onnx.load(path), feeds)
    error, their_error = (
        np.max(
            [error_of(*pair, path.stem in DETECTORS) for pair in zip(own, expected, strict=True)]
        )
        for own in (results if isinstance(results, tuple) else [results], alone(feeds))
    )
    arguments = [feeds[port.name] for port in model.inputs]
    layers = measure(model.runner, arguments, seconds).layers
    theirs = [layer.milliseconds for layer in layers if layer.algorithm == FALLBACK]
    share = 1 - sum(theirs) / sum(layer.milliseconds for layer in layers)
    pieces = f"{len(model.runner.pieces(arguments)) - len(theirs)} + {len(theirs)}"
    ours, whole = race({"convopt": model, FALLBACK: alone}, feeds, rounds, seconds).values()
    cells = [path.stem, str(threads), pieces, f"{error:.1e}", f"{their_error:.1e}", f"{share:.1%}"]
    cells += [f"{ours:.3g}", f"{whole:.3g}", f"{ours / whole:.2f}×"]
    print("|", " | ".join(cells), "|", flush=True)
    return bool(error <= max(TOLERANCE, MARGIN * their_error))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.1, help="of a turn, and before it")
    options = parser.parse_args()
    titles = ["model", "threads", "pieces, ours + theirs", "error", "onnxruntime's error"]
    titles += ["time that is ours", "convopt, ms", "onnxruntime, ms", "convopt / onnxruntime"]
    print("|", " | ".join(titles), "|")
    print("|---" * len(titles) + "|")
    are_right = [
        compare(model_file(name, MODELS[name]), threads, options.rounds, options.seconds)
        for name in options.only
        for threads in options.threads
    ]
    return int(not all(are_right))


if __name__ == "__main__":
    sys.exit(main())
