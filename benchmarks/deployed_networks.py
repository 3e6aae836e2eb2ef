"""Whole models as they are deployed, with the steps around their convolutions.

DETR, Whisper and the piper voice are downloaded from Hugging Face. The others have seeded weights.
The packages are those of recent_networks.py, and huggingface_hub.
"""

import io

import numpy as np
import onnx
import onnx.parser
import torch
from recent_networks import OneResult, deeplab_v3, exported, yolo
from torch import Tensor, nn


def _followed_by(
    model: onnx.ModelProto, results: str, body: str, **arrays: object
) -> onnx.ModelProto:
    """In `body`, the model's own result is called `raw`."""
    tail = onnx.parser.parse_graph(f"tail () => ({results}) {{ {body} }}")
    graph = model.graph
    graph.node.extend(
        [onnx.helper.make_node("Identity", [graph.output[0].name], ["raw"]), *tail.node]
    )
    graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(a), n) for n, a in arrays.items()
    )
    del graph.output[:]
    graph.output.extend(tail.output)
    return model


def yolo_with_nms() -> onnx.ModelProto:
    """Each row of the result is a box and its score."""
    return _followed_by(
        yolo(),
        "float[N,5] detections",
        """
        places, classes = Split <axis = 1> (raw, parts)
        boxes = Transpose <perm = [0, 2, 1]> (places)
        scores = ReduceMax(classes, second)
        kept = NonMaxSuppression <center_point_box = 1> (boxes, scores, most, overlap)
        numbers = Gather <axis = 1> (kept, last)
        columns = Concat <axis = 1> (places, scores)
        matrix = Squeeze(columns, first)
        rows = Transpose(matrix)
        detections = Gather(rows, numbers)
        """,
        parts=[4, 80],
        first=[0],
        second=[1],
        last=2,
        most=[100],
        overlap=np.float32([0.45]),
    )


def deeplab_with_argmax() -> onnx.ModelProto:
    return _followed_by(deeplab_v3(), "int64[] labels", "labels = ArgMax <axis = 1> (raw)")


class _Crnn(nn.Module):
    """Shi, Bai and Yao's reader of text lines: seven convolutions and two bidirectional LSTMs."""

    def __init__(self, letters: int = 37) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        widths, pools = (1, 64, 128, 256, 256, 512, 512), (2, 2, None, (2, 1), None, (2, 1))
        for channels, filters, pool in zip(widths, widths[1:], pools):
            layers += [
                nn.Conv2d(channels, filters, 3, padding=1),
                nn.BatchNorm2d(filters),
                nn.ReLU(),
            ]
            layers += [nn.MaxPool2d(pool)] if pool else []
        self.features = nn.Sequential(*layers, nn.Conv2d(512, 512, 2), nn.ReLU())
        self.lstms = nn.ModuleList(nn.LSTM(width, 256, bidirectional=True) for width in (512, 256))
        self.linears = nn.ModuleList(nn.Linear(512, width) for width in (256, letters))

    def forward(self, image: Tensor) -> Tensor:
        columns = self.features(image).squeeze(2).permute(2, 0, 1)
        for lstm, linear in zip(self.lstms, self.linears):
            columns = linear(lstm(columns)[0])
        return columns.log_softmax(2)


def crnn() -> onnx.ModelProto:
    return exported(_Crnn, (1, 1, 32, 256))


@torch.no_grad()
def _as_trained(network: nn.Module, *example: Tensor) -> onnx.ModelProto:
    torch.onnx.export(network.eval(), example, file := io.BytesIO(), dynamo=False, opset_version=20)
    return onnx.load_model_from_string(file.getvalue())


def detr() -> onnx.ModelProto:
    """It takes an image, and a mask of the pixels that are no padding."""
    from transformers import DetrForObjectDetection

    network = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return _as_trained(network, torch.zeros(1, 3, 480, 640), torch.ones(1, 480, 640, dtype=int))


def whisper_encoder() -> onnx.ModelProto:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return _as_trained(OneResult(encoder, 0), torch.zeros(1, 80, 3000))


def piper_voice() -> onnx.ModelProto:
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return onnx.load(hf_hub_download("rhasspy/piper-voices", name))
