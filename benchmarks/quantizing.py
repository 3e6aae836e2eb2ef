"""Quantise a float network as onnxruntime's manual recommends."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convopt.frontend.onnx import input_ports

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

CALIBRATION_IMAGES = 8


def quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    """QDQ form, with batch normalisation folded and int8 weights scaled for each channel.

    Activations are uint8: on x86, onnxruntime is much slower on int8, and OpenVINO no faster.
    """
    from onnxruntime import quantization

    (port,), random = input_ports(model), np.random.default_rng(1)
    images = (random.standard_normal(port.shape, np.float32) for _ in range(CALIBRATION_IMAGES))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(({port.name: image} for image in images), None)

    with tempfile.TemporaryDirectory() as folder:
        original, folded, result = (Path(folder) / f"{name}.onnx" for name in "abc")
        onnx.save(model, original)
        quantization.quant_pre_process(original, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            result,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return onnx.load(result)
