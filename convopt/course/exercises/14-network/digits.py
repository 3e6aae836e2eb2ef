"""Draws digits, and lets a compiled network read them: `python digits.py compiled.mlir`."""

import sys
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import convopt

SIZE = 12
# The path of a pen for each digit, as pairs of x and y on a grid of 5 by 9.
_PATHS = [
    "20 02 06 28 46 42 20",
    "12 20 28",
    "01 20 41 43 08 48",
    "00 30 42 24 46 38 08",
    "38 30 05 45",
    "40 00 04 34 46 38 08",
    "30 03 07 28 47 45 24 05",
    "00 40 18",
    "24 02 20 42 24 06 28 46 24",
    "43 24 03 01 20 41 45 18",
]


def draw(digit: int, random: np.random.Generator) -> NDArray[Any]:
    """A wobbly, tilted, shifted and noisy picture, with ink near 1 and paper near 0."""
    points = np.array([[int(x) - 2, int(y) - 4] for x, y in _PATHS[digit].split()], float)
    points += random.normal(0, 0.3, points.shape)
    points = points @ (np.diag([1.3, 1.0]) + random.normal(0, 0.12, (2, 2)))
    points += (SIZE - 1) / 2 + random.uniform(-1, 1, 2)
    ink = np.linspace(points[:-1], points[1:], 12).reshape(-1, 2)
    y, x = np.indices((SIZE, SIZE))[..., None]
    distance = np.hypot(x - ink[:, 0], y - ink[:, 1]).min(axis=-1)
    return np.exp(-((distance / random.uniform(0.6, 1)) ** 2)) + random.normal(0, 0.1, (SIZE, SIZE))


def samples(count: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Images in NHWC, and the digit in each."""
    random = np.random.default_rng(seed)
    digits = random.integers(10, size=count)
    return np.array([draw(digit, random) for digit in digits], np.float32)[..., None], digits


def main(file: str) -> None:
    # An empty pipeline: the loops become machine code just as they stand in the file.
    model = convopt.compile(file, pipeline="", threads=1)
    images, digits = samples(500, seed=1)  # The network was trained on seed 0.
    start = perf_counter()
    scores = [model(image[None]) for image in images]
    seconds = (perf_counter() - start) / len(images)
    answers = np.array(scores).reshape(-1, 10).argmax(axis=1)
    for row in np.hstack(list(images[:3, :, :, 0])):
        print("".join(2 * " .#"[shade] for shade in np.digitize(row, [0.35, 0.65])).rstrip())
    print("".join(f"read as {answer}".center(2 * SIZE) for answer in answers[:3]).rstrip())
    right = (answers == digits).sum()
    print(f"{right} of {len(digits)} right, in {seconds * 1e6:.1f} microseconds each")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except convopt.Error as error:
        sys.exit(str(error))
