"""Each engine at its best f32 or int8 settings, as a function from an input to the last output."""

import os
import subprocess
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

import convopt

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Engine = Callable[[Any], Any]


def load_convopt(path: Path, threads: int, **options: Any) -> Engine:
    model = convopt.compile(path, threads=threads, **options)
    if borrowed := [layer.name for layer in model.layers if layer.algorithm == "onnxruntime"]:
        raise ValueError(f"{path.stem}: onnxruntime would run these pieces for us: {borrowed}")
    return model if len(model.outputs) == 1 else lambda image: model(image)[-1]


def onnxruntime_session(model: Path | bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(path: Path, threads: int) -> Engine:
    session = onnxruntime_session(path, threads)
    name = session.get_inputs()[0].name
    return lambda image: session.run(None, {name: image})[-1]


def load_openvino(path: Path, threads: int, in_f32: bool = True) -> Engine:
    """Left to its defaults, it computes in bf16 where the CPU has that."""
    import openvino

    settings = {
        # This concerns only the layers that are not quantised.
        **({"INFERENCE_PRECISION_HINT": "f32"} if in_f32 else {}),
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Pinning would leave the calling thread on one core for the engines that follow.
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda image: request.infer([image], share_inputs=True).to_tuple()[-1]


def load_ncnn(path: Path, threads: int) -> Engine:
    import ncnn

    parameters, weights = (path.with_suffix(f".ncnn.{kind}") for kind in ("param", "bin"))
    if not weights.exists():
        # The converter itself: its Python wrapper would need PyTorch.
        command = [str(distribution("pnnx").locate_file("pnnx/pnnx")), path.name, "fp16=0"]
        subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    net.load_param(str(parameters))
    net.load_model(str(weights))

    output = max(net.output_names())

    def run_one(image: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image).clone())
            return np.array(extractor.extract(output)[1])

    # ncnn takes one image at a time.
    return lambda batch: (
        run_one(batch[0])[None] if len(batch) == 1 else np.stack([*map(run_one, batch)])
    )


PEERS = {"onnxruntime": load_onnxruntime, "openvino": load_openvino, "ncnn": load_ncnn}
