"""Run an ONNX model over a folder of images on a Dask cluster, and print each image's best class.

pip install '.[examples]'
python examples/dask_images.py resnet18.onnx photos/ [--scheduler ADDRESS]

Every worker needs convopt, and must see the folder under the same path. The model travels as bytes.
The first worker on each machine compiles it for that machine's CPU. The others wait for it, and
then find the code in the cache on disk.
"""

import argparse
import csv
import socket
import sys
from pathlib import Path

import numpy as np
from distributed import Client, Lock, WorkerPlugin, get_worker
from numpy.typing import NDArray
from PIL import Image, ImageOps

import convopt

SIDE = 224
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])  # ImageNet's
IMAGES_PER_TASK = 16


class Classifier(WorkerPlugin):
    """Dask sends a plug-in to every worker, also to one that joins later."""

    name = "classifier"

    def __init__(self, onnx_bytes: bytes) -> None:
        self._onnx_bytes, self._model = onnx_bytes, None

    def model(self) -> convopt.Model:
        if self._model is None:
            with Lock(f"convopt on {socket.gethostname()}"):
                self._model = self._model or self._compile()
        return self._model

    def _compile(self) -> convopt.Model:
        # Dask runs a task on each core, so a call takes one thread. Tasks may share a model.
        model = convopt.compile(self._onnx_bytes, threads=1)
        model(np.zeros((1, 3, SIDE, SIDE), np.float32))  # Symbolic sizes compile at the first call.
        return model


def read_image(path: Path) -> NDArray[np.float32]:
    with Image.open(path) as stored:
        image = ImageOps.fit(ImageOps.exif_transpose(stored).convert("RGB"), (SIDE, SIDE))
    return ((np.asarray(image, np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[np.newaxis]


def classify(paths: list[Path]) -> list[tuple[Path, int | None, str]]:
    """A row for each file: its class, or why it has none."""
    model, rows = get_worker().plugins[Classifier.name].model(), []
    for path in paths:
        try:
            rows.append((path, int(np.argmax(model(read_image(path)))), ""))
        except OSError as error:
            rows.append((path, None, str(error)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description="Classify a folder of images on a Dask cluster.")
    parser.add_argument("model", type=Path, help="an ONNX classifier for 224 x 224 images")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", help="its address; by default, a cluster on this machine")
    options = parser.parse_args()
    kinds = Image.registered_extensions()
    paths = sorted(p for p in options.folder.absolute().rglob("*") if p.suffix.lower() in kinds)
    if not paths or not options.model.is_file():
        parser.error("give an ONNX file, and a folder that has images")
    local = {} if options.scheduler else {"host": "127.0.0.1", "dashboard_address": None}
    with Client(options.scheduler, **local) as client:
        client.register_plugin(Classifier(options.model.read_bytes()))
        tasks = [paths[n : n + IMAGES_PER_TASK] for n in range(0, len(paths), IMAGES_PER_TASK)]
        table = csv.writer(sys.stdout)
        table.writerow(["file", "class", "error"])
        for future in client.map(classify, tasks, pure=False):
            table.writerows(future.result())


if __name__ == "__main__":
    main()
