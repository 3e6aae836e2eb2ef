"""Small SVG figures of grids, boxes and arrows. Coordinates are pixels from the top left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import hypot
from xml.sax.saxutils import escape

Point = tuple[float, float]

WHITE, GREY, BLUE, ORANGE, GREEN = "#fff", "#e4e4e4", "#bcdcf5", "#fdd9a8", "#bfe8cf"
INK, RED = "#222", "#c62828"
_STYLE = "rect{stroke:#888}path{fill:none;stroke-width:1.5}text{text-anchor:middle}"


@dataclass(frozen=True)
class Grid:
    x: float
    y: float
    width: float
    height: float
    """Of one cell, as is the width."""

    def at(self, row: float, column: float) -> Point:
        """The centre of a cell. Halves give its edges."""
        return self.x + (column + 0.5) * self.width, self.y + (row + 0.5) * self.height


class Figure:
    def __init__(self, height: int, width: int = 720) -> None:
        self._size = width, height
        self._shapes: list[str] = []

    def text(self, at: Point, words: object, colour: str = INK, size: int = 14) -> None:
        """Centred on `at`. Further lines go below the first."""
        style = (f' fill="{colour}"' if colour != INK else "") + (
            f' font-size="{size}"' if size != 14 else ""
        )
        for number, line in enumerate(str(words).splitlines()):
            y = at[1] + 5 + 18 * number
            self._shapes.append(f'<text x="{at[0]:.0f}" y="{y:.0f}"{style}>{escape(line)}</text>')

    def box(
        self, x: float, y: float, width: float, height: float, label: object = "", fill: str = WHITE
    ) -> None:
        size = f'width="{width:g}" height="{height:g}"'
        self._shapes.append(f'<rect x="{x:g}" y="{y:g}" {size} fill="{fill}"/>')
        self.text((x + width / 2, y + height / 2 - 9 * str(label).count("\n")), label)

    def grid(
        self,
        corner: Point,
        rows: Sequence[Sequence[object]],
        fill: str | Callable[[int, int], str] = WHITE,
        title: str = "",
        cell: Point = (30, 30),
    ) -> Grid:
        (x, y), (width, height) = corner, cell
        for row, labels in enumerate(rows):
            for column, label in enumerate(labels):
                colour = fill if isinstance(fill, str) else fill(row, column)
                self.box(x + column * width, y + row * height, width, height, label, colour)
        self.text((x + len(rows[0]) * width / 2, y - 14), title)
        return Grid(x, y, width, height)

    def arrow(self, start: Point, end: Point, colour: str = INK, gap: float = 0) -> None:
        """`gap` is left free at both ends."""
        length = hypot(end[0] - start[0], end[1] - start[1])
        dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length

        def point(along: float, aside: float = 0) -> str:
            x, y = start[0] + along * dx - aside * dy, start[1] + along * dy + aside * dx
            return f"{x:.0f} {y:.0f}"

        tip = length - gap
        path = f"M{point(gap)}L{point(tip)}M{point(tip - 7, 4)}L{point(tip)}L{point(tip - 7, -4)}"
        self._shapes.append(f'<path d="{path}" stroke="{colour}"/>')

    def svg(self) -> str:
        width, height = self._size
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="14" fill="{INK}">'
        )
        paper = f'<rect width="{width}" height="{height}" fill="{WHITE}" style="stroke:none"/>'
        return "\n".join([head, f"<style>{_STYLE}</style>", paper, *self._shapes, "</svg>\n"])
