"""Draw the figures of algorithms.md: `python docs/algorithm_figures.py`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from course_figures import blank, marked
from drawing import BLUE, GREEN, GREY, ORANGE, WHITE, Figure


def direct() -> Figure:
    f = Figure(175)
    f.grid((90, 40), ["abc", "def", "ghi"], marked([0, 1], [1, 2], BLUE), "image")
    f.text((240, 85), "×", size=20)
    f.grid((300, 55), [["w0", "w1"], ["w2", "w3"]], ORANGE, "filter")
    f.arrow((390, 85), (510, 85))
    f.text((450, 70), "sum")
    f.grid((540, 55), [["", "y"], ["", ""]], marked([0], [1], GREEN), "out")
    f.text((360, 155), "y = b·w0 + c·w1 + e·w2 + f·w3, read from the image where it lies")
    return f


def spatial_pack() -> Figure:
    f = Figure(215)

    def tile_at(left: int) -> Callable[[int, int], str]:
        tile, halo = range(left + 1, left + 5), range(left, left + 6)
        inside, around = marked(range(1, 4), tile, BLUE, ""), marked(range(5), halo, GREY)
        return lambda row, column: inside(row, column) or around(row, column)

    f.grid((30, 40), blank(8, 18), tile_at(4), "a wide image", (16, 16))
    f.grid((420, 56), blank(5, 6), tile_at(0), "packed tile", (16, 16))
    f.grid((620, 72), blank(3, 4), GREEN, "its outputs", (16, 16))
    for start, end, label in (330, 408, "copy"), (528, 608, "direct"):
        f.arrow((start, 96), (end, 96))
        f.text(((start + end) / 2, 80), label)
    f.text((360, 195), "For a 3 × 3 filter, the halo (grey) is one pixel wide.")
    return f


def strassen() -> Figure:
    f = Figure(215)
    for x, names, colour, title in (
        (30, ["ab", "cd"], BLUE, "columns"),
        (140, ["ef", "gh"], ORANGE, "weights"),
    ):
        f.grid((x, 70), names, colour, title, (36, 36))
    f.text((121, 106), "@", size=18)
    products = ["(a + d)(e + h)", "(c + d) e", "a (f − h)", "d (g − e)", "(a + b) h"]
    products += ["(c − a)(e + f)", "(b − d)(g + h)"]
    rows = [[f"m{n} = {product}"] for n, product in enumerate(products, 1)]
    f.grid((255, 35), rows, WHITE, "7 products of half the size", (170, 23))
    sums = [["m1 + m4\n− m5 + m7", "m3 + m5"], ["m2 + m4", "m1 − m2\n+ m3 + m6"]]
    f.grid((480, 56), sums, GREEN, "sums", (105, 50))
    f.arrow((220, 106), (248, 106))
    f.arrow((434, 106), (472, 106))
    return f


def paired() -> Figure:
    f = Figure(205)
    plain = [["a0·w0", "a2·w2", "a4·w4"], ["a1·w1", "a3·w3", "a5·w5"], *blank(2, 3)]
    pairs = [["p·q", "r·s"], ["a2·w2", "a5·w5"]]
    pairs += [["p = a0 + w1", "r = a3 + w4"], ["q = a1 + w0", "s = a4 + w3"]]
    for row, unit in enumerate(["FMA", "FMA", "adder", "adder"]):
        f.text((55, 60 + 30 * row), unit)
    for x, work, title, adders in (95, plain, "plain", WHITE), (470, pairs, "paired", ORANGE):
        fill = marked([0, 1], range(3), BLUE, adders)
        f.grid((x, 45), work, fill, f"{title}: {len(work[0])} cycles", (108, 30))
    f.text((360, 188), "What a core's four units do for six channels. A column is a cycle.")
    return f


def int16() -> Figure:
    f = Figure(200)
    operands = np.array([[0.3, -1.1, 0.4, 0.0], [0.5, 0.1, 0.7, -0.5]])
    scales = np.abs(operands).max(axis=1) / 16_380  # Rows this short are limited by their peak.
    rounded = np.rint(operands / scales[:, None]).astype(int)
    for row, (name, colour) in enumerate([("a row", BLUE), ("a filter", ORANGE)]):
        y = 40 + 45 * row
        f.text((45, y + 15), name)
        f.grid((85, y), [operands[row].tolist()], colour, "f32" * (not row), (46, 30))
        f.arrow((280, y + 20), (410, y + 20))
        f.text((345, y + 6), f"× {1 / scales[row]:,.0f}, round")
        f.grid((420, y), [rounded[row].tolist()], colour, "i16" * (not row), (66, 30))
    total = int(rounded[0] @ rounded[1])
    f.text((360, 150), f"The sum of their products in i32 is {total:,}.")
    result, exact = total * scales.prod(), operands[0] @ operands[1]
    f.text((360, 172), f"Scaled back, that is {result:.6f}. The exact result is {exact:g}.")
    return f


if __name__ == "__main__":
    for draw in direct, spatial_pack, strassen, paired, int16:
        path = Path(__file__).parent / "figures" / f"{draw.__name__.replace('_', '-')}.svg"
        path.write_text(draw().svg(), encoding="utf-8")
