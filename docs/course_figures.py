"""Draw the figures of the handouts and of the tutorial: `python docs/course_figures.py`."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
from drawing import BLUE, GREEN, GREY, INK, ORANGE, RED, WHITE, Figure
from numpy.lib.stride_tricks import sliding_window_view

from convopt.course.catalog import Catalog


def marked(
    rows: Collection[int], columns: Collection[int], colour: str, other: str = WHITE
) -> Callable[[int, int], str]:
    return lambda row, column: colour if row in rows and column in columns else other


def blank(rows: int, columns: int) -> list[list[str]]:
    return [[""] * columns] * rows


def intro() -> Figure:
    f = Figure(225)
    image = np.array([[1, 1, 5, 5, 5], [1, 1, 5, 5, 5], [1, 1, 1, 5, 5], [1, 1, 1, 1, 5]])
    weights = np.array([[-1, 1], [-1, 1]])
    out = (sliding_window_view(image, (2, 2)) * weights).sum(axis=(2, 3))
    f.grid((60, 40), image.tolist(), marked([1, 2], [1, 2], BLUE), "image, with one window")
    f.grid((310, 70), weights.tolist(), ORANGE, "filter")
    f.grid((500, 55), out.tolist(), marked([1], [1], GREEN), "out")
    f.text((260, 100), "×", size=22)
    f.arrow((390, 100), (480, 100))
    f.text((435, 85), "sum")
    f.text((360, 185), f"out[1, 1] = 1 × (−1) + 5 × 1 + 1 × (−1) + 1 × 1 = {out[1, 1]}")
    f.text(
        (360, 205), "This filter gives large numbers where the image gets brighter to the right."
    )
    return f


def intro_channels() -> Figure:
    f = Figure(230)

    def stack(x: int, y: int, shape: tuple[int, int], fills: list) -> None:
        for depth, fill in enumerate(fills):
            f.grid((x - 8 * depth, y + 8 * depth), blank(*shape), fill, cell=(22, 22))

    stack(80, 45, (4, 5), [marked([0, 1], [0, 1], BLUE)] * 3)
    stack(340, 35, (2, 2), [ORANGE] * 3)
    stack(340, 115, (2, 2), [GREEN] * 3)
    stack(540, 60, (3, 4), [marked([0], [0], ORANGE), marked([0], [0], GREEN)])
    f.arrow((205, 95), (310, 70))
    f.arrow((205, 105), (310, 140))
    f.arrow((395, 62), (534, 66))
    f.arrow((395, 140), (526, 84))
    f.text((125, 195), "image[n, h, w, c]\n4 × 5 pixels, 3 channels")
    f.text((355, 195), "filter[kh, kw, c, f]\n2 filters of 2 × 2 × 3")
    f.text((585, 195), "out[n, oh, ow, f]\n3 × 4 pixels, 2 channels")
    return f


def shapes() -> Figure:
    f = Figure(245)
    f.grid((170, 35), ["0abcdefg0"], marked([0], [0, 8], GREY), "size 7, and a pad at each end")
    f.text((85, 50), "padded image")
    for output in range(3):
        taps = marked([0], [0, 2, 4], ORANGE)
        f.grid((170 + 60 * output, 80 + 38 * output), [["w0", "", "w1", "", "w2"]], taps)
        f.text((85, 95 + 38 * output), f"output {output}")
    f.text((580, 95), "3 taps at dilation 2 span 5 cells")
    f.text((580, 133), "the window moves by the stride, 2")
    f.text((580, 171), "one more would not fit")
    f.text((360, 220), "(9 − 5) // 2 + 1 = 3 outputs")
    return f


def direct() -> Figure:
    f = Figure(295)

    def fill(row: int, column: int) -> str:
        is_padding = row in (0, 7)
        if row < 3 and 2 <= column < 5:
            return ORANGE if is_padding else BLUE
        return GREY if is_padding else WHITE

    image = f.grid((80, 55), blank(8, 7), fill, cell=(28, 28))
    for y in range(-1, 7):
        f.text(image.at(y + 1, -1.4), f"y = {y}")
    for x in range(7):
        f.text(image.at(-1, x), x)
    f.text(image.at(-1, -1.4), "x =")
    f.text((178, 18), "image, with padding in grey")
    out = f.grid((480, 95), blank(3, 5), marked([0], [2], GREEN), "out", (28, 28))
    f.arrow(image.at(1.5, 4.6), out.at(0, 1.9))
    f.text((500, 215), "The window of out[oh = 0, ow = 2] starts at y = −1.")
    f.text((500, 235), "Its orange taps meet padding, and are skipped.")
    return f


def im2col() -> Figure:
    f = Figure(215)
    f.grid((40, 60), ["abc", "def", "ghi"], marked([0, 1], [1, 2], BLUE), "image")
    rows = ["abde", "bcef", "degh", "efhi"]
    f.grid((230, 45), rows, marked([1], range(4), BLUE), "columns[m, k]")
    f.grid((440, 45), [[f"w{k}"] for k in range(4)], ORANGE, "weights[k, f]")
    f.grid((580, 45), blank(4, 1), marked([1], [0], GREEN), "sums[m, f]")
    f.arrow((138, 90), (222, 90))
    f.text((180, 75), "copy")
    f.text((395, 105), "@", size=20)
    f.text((525, 105), "=", size=20)
    f.text((360, 193), "Each 2 × 2 window becomes a row. The pixel e is stored four times.")
    return f


def dependences() -> Figure:
    f = Figure(285)
    order = np.arange(1, 10).reshape(3, 3)
    sides = [
        (110, order, "for i: for j:", INK, "Each arrow leads to a later step: right."),
        (440, order.T, "for j: for i:", RED, "Each arrow leads to an earlier step: wrong."),
    ]
    for x, steps, title, colour, verdict in sides:
        grid = f.grid((x, 70), steps.tolist(), cell=(56, 56))
        f.text((x + 84, 20), title)
        for n in range(3):
            f.text(grid.at(-0.75, n), f"j = {n}")
            f.text(grid.at(n, -1), f"i = {n}")
        for i, j in np.ndindex(2, 2):
            f.arrow(grid.at(i, j + 1), grid.at(i + 1, j), colour, gap=14)
        f.text((x + 84, 262), verdict, colour)
    return f


def tiling() -> Figure:
    f = Figure(250)
    panels = [
        (60, "image[p, c]", (70, 28), BLUE),
        (290, "filter[c, f]", (70, 70), ORANGE),
        (520, "out[p, f]", (70, 28), GREEN),
    ]
    for x, title, cell, colour in panels:
        is_filter = colour == ORANGE
        fill = marked([0 if is_filter else 1], [0], colour)
        grid = f.grid((x, 45), blank(2 if is_filter else 5, 2), fill, title, cell)
        if is_filter:
            f.text(grid.at(0, 0), "stays")
        else:
            f.arrow(grid.at(1, 0), grid.at(4, 0))
    f.text((245, 115), "@", size=20)
    f.text((475, 115), "=", size=20)
    f.text((360, 210), "One tile of the filter stays in the cache while all pixels stream past it.")
    f.text((360, 230), "Then comes the next tile. Here the image and out are each read twice.")
    return f


def fusion() -> Figure:
    f = Figure(235)
    for x, lag in (100, 0), (440, 1):
        f.text((x + 120, 20), f"lag {lag}")
        producer = f.grid((x, 45), [[f"i = {i}" for i in range(4)]], BLUE, cell=(60, 30))
        steps = [[f"j = {j}" for j in range(3)]]
        consumer = f.grid((x + 60 * lag, 135), steps, GREEN, cell=(60, 30))
        for j in range(3):
            f.arrow(producer.at(0.5, j), consumer.at(-0.5, j - 0.1), gap=3)
            f.arrow(producer.at(0.5, j + 1), consumer.at(-0.5, j + 0.1), INK if lag else RED, 3)
    f.text((50, 60), "producer")
    f.text((50, 150), "consumer")
    f.text((220, 195), "Time runs to the right. A red arrow\nasks for a sum from the future.", RED)
    f.text((560, 195), "Each sum is written\nbefore it is read.")
    return f


def unroll_jam() -> Figure:
    f = Figure(250)
    before = np.arange(1, 21).reshape(5, 4)
    grid = f.grid((100, 45), before.tolist(), WHITE, "before: o →", (40, 30))
    for row in range(5):
        f.text(grid.at(row, -1.2), f"f = {row}")
    f.grid((400, 45), np.arange(1, 9).reshape(2, 4).tolist(), BLUE, "after: o →", (40, 60))
    f.grid((400, 165), [range(9, 13)], ORANGE, cell=(40, 30))
    f.arrow((290, 120), (370, 120))
    f.text((640, 95), "two filters\nin each step")
    f.text((640, 180), "the remainder")
    f.text((360, 225), "The order of the steps. Each loads the image once: 20 times, then 12.")
    return f


def vectorize() -> Figure:
    f = Figure(240)
    for stride, x, length in (0, 40, 4), (1, 240, 4), (2, 460, 7):
        used = range(0, 3 * stride + 1, stride or 1)
        cells = "abcdefg"[:length]
        memory = f.grid((x, 45), [cells], marked([0], used, BLUE), f"stride {stride}")
        lanes = [cells[stride * lane] for lane in range(4)]
        vector = f.grid((x + 15 * (length - 4), 135), [lanes], GREEN)
        for lane in range(4):
            f.arrow(memory.at(0.5, stride * lane), vector.at(-0.5, lane), gap=3)
    f.text((100, 190), "filter[k]\nload one, broadcast it")
    f.text((300, 190), "out[o]\nload four")
    f.text((565, 190), "image[2 * o]\nload seven, pick four")
    return f


def winograd() -> Figure:
    f = Figure(250)
    cell = (36, 30)
    f.grid((40, 40), [[3, 1, 4, 2]], BLUE, "inputs d", cell)
    f.grid((58, 150), [[1, 2, 3]], ORANGE, "filter g", cell)
    f.grid((270, 40), [[-1, 2.5, 1.5, 1]], BLUE, "Bᵀ d", cell)
    f.grid((270, 150), [[1, 6, 2, 3]], ORANGE, "G g", cell)
    f.grid((440, 95), [[-1, 15, 3, 3]], GREEN, "products", cell)
    f.grid((635, 95), [[17, 15]], GREEN, "outputs", cell)
    f.arrow((192, 55), (262, 55))
    f.arrow((174, 165), (262, 165))
    f.arrow((400, 75), (434, 102))
    f.arrow((400, 145), (434, 118))
    f.arrow((590, 110), (630, 110))
    f.text((226, 40), "Bᵀ")
    f.text((220, 150), "G")
    f.text((608, 96), "Aᵀ")
    f.text((400, 108), "×", size=20)
    f.text((360, 210), "Four products give two outputs, where the direct sums take six:")
    f.text((360, 230), "3·1 + 1·2 + 4·3 = 17 and 1·1 + 4·2 + 2·3 = 15.")
    return f


def register_tile(pixels: int) -> Figure:
    f = Figure(150 + 30 * pixels)
    weights = f.grid((270, 35), [["w0", "w1"]], ORANGE, "2 vectors of 8 weights", (130, 30))
    image = f.grid((180, 95), [[f"x{p}"] for p in range(pixels)], BLUE, cell=(50, 30))
    products = [[f"+= x{p} × w{v}" for v in range(2)] for p in range(pixels)]
    sums = f.grid((270, 95), products, GREEN, cell=(130, 30))
    for v in range(2):
        f.arrow(weights.at(0.5, v), sums.at(-0.5, v), gap=3)
    for p in range(pixels):
        f.arrow(image.at(p, 0.5), sums.at(p, -0.5), gap=3)
    f.text((90, 85 + 15 * pixels), f"{pixels} pixels, each\ncopied to 8 lanes")
    f.text((625, 85 + 15 * pixels), f"{2 * pixels} vectors of sums,\nkept in registers")
    caption = f"In each step of the sum, {pixels} + 2 loads feed {pixels} × 2 multiply-adds."
    f.text((360, 125 + 30 * pixels), caption)
    return f


def rewrite() -> Figure:
    f = Figure(255)
    rows = [
        ["convolution\nw", "scale\n[2, 3]", "scale\n[5, 5]"],
        ["convolution\nw", "scale\n[10, 15]"],
        ["convolution\nw × [10, 15]"],
    ]
    for row, ops in enumerate(rows):
        y = 20 + 80 * row
        f.text((235, y + 25), "image")
        for place, label in enumerate(ops):
            f.box(295 + 140 * place, y, 110, 50, label, ORANGE if place else BLUE)
            f.arrow((265 + 140 * place, y + 25), (295 + 140 * place, y + 25), gap=2)
    for y, pattern in (45, "MergeScales"), (125, "FoldIntoFilter"):
        f.arrow((165, y + 5), (165, y + 75))
        f.text((100, y + 40), pattern)
    return f


def indirect() -> Figure:
    f = Figure(290)
    f.grid((50, 110), [["", 0, 1, 2], ["", 3, 4, 5]], marked([0, 1], [0], GREY), "pixel numbers")
    f.text((110, 190), "padding in grey")
    rows = [[-1, 0, -1, 3], [0, 1, 3, 4], [1, 2, 4, 5]]
    table = f.grid((280, 95), rows, marked([1], range(4), ORANGE), "table: a row for each output")
    for ow in range(3):
        f.text(table.at(ow, -1.5), f"ow = {ow}")
    used = marked([0, 1, 3, 4], range(8), BLUE)
    image = f.grid((530, 45), blank(6, 8), used, "image: 8 channels each", (20, 30))
    f.box(530, 235, 160, 26, "zeros", GREY)
    for pixel in range(-1, 6):
        f.text(image.at(pixel if pixel >= 0 else 6.25, -1.2), pixel)
    for pixel in rows[1]:
        f.arrow(table.at(1, 3.5), image.at(pixel, -1.7), gap=4)
    f.text((250, 250), "The table says where each window's pixels are.\nNo pixel is copied.")
    return f


def int8() -> Figure:
    f = Figure(215)
    codes = [-128, "…", 7, 8, 9, 10, 11, 12, "…", 127]
    reals = [code if code == "…" else f"{0.5 * (int(code) - 10):g}" for code in codes]
    zero = codes.index(10)
    top = f.grid((130, 40), [codes], marked([0], [zero], ORANGE, BLUE), cell=(55, 30))
    bottom = f.grid((130, 120), [reals], marked([0], [zero], ORANGE, GREEN), cell=(55, 30))
    for place, code in enumerate(codes):
        if code != "…":
            f.arrow(top.at(0.5, place), bottom.at(-0.5, place), gap=4)
    f.text((65, 55), "the byte q")
    f.text((65, 135), "stands for")
    f.text(top.at(-1.1, zero), "the zero point")
    f.text((400, 175), "scale × (q − zero point), for a scale of 0.5 and a zero point of 10.")
    f.text((400, 195), "The byte 0 stands for −5. So padding must hold the byte 10.")
    return f


def network() -> Figure:
    f = Figure(300)
    kinds = ["conv", "norm", "ReLU", "pool"] * 2 + ["conv", "norm"]
    colours = {"conv": BLUE, "norm": ORANGE, "ReLU": ORANGE, "pool": GREEN}
    f.grid((120, 40), [kinds], lambda _, place: colours[kinds[place]], cell=(58, 34))
    f.text((60, 48), "a picture\n12 × 12 × 1")
    layers = [(0, 3, "12×12×8"), (3, 1, "6×6×8"), (4, 3, "4×4×16"), (7, 1, "2×2×16"), (8, 2, "10")]
    for first, count, shape in layers:
        x, width = 120 + 58 * first, 58 * count
        label = {3: "conv + bias, ReLU", 2: "conv + bias", 1: "pool"}[count]
        f.text((x + width / 2, 24), f"{shape} scores" if count == 2 else shape)
        f.box(x, 120, width, 34, label, colours[kinds[first]])
        loops = "for …\nfor c" if count == 1 else "for oh, ow:\nfor kh, kw, c, f"
        f.box(x, 200, width, 50, loops, colours[kinds[first]])
        for y in 74, 154:
            f.arrow((x + width / 2, y), (x + width / 2, y + 46), gap=5)
    f.text((60, 97), "fold")
    f.text((60, 177), "lower")
    f.text((60, 275), "vectorize")
    f.text((410, 275), "Each innermost loop runs along the channels, 8 at a time.")
    return f


def main() -> None:
    drawn = [intro, shapes, direct, im2col, dependences, tiling, fusion, unroll_jam, vectorize]
    drawn += [winograd, rewrite, indirect, int8, network]
    figures = {draw.__name__.replace("_", "-"): draw() for draw in drawn}
    entries = Catalog().entries
    files = {entries[name].folder / f"{name}.svg": figure for name, figure in figures.items()}
    files[entries["intro"].folder / "intro-channels.svg"] = intro_channels()
    files[entries["peak"].folder / "peak.svg"] = register_tile(3)
    files[Path(__file__).parent / "figures" / "tutorial.svg"] = register_tile(4)
    for path, figure in files.items():
        path.write_text(figure.svg(), encoding="utf-8")


if __name__ == "__main__":
    main()
