"""A storyboard as one HTML page."""

from html import escape

from convopt.pictures.picture import CAPACITIES, LINE_SIZES
from convopt.pictures.rendering import render
from convopt.pictures.storyboard import Storyboard

_FEW_BYTES = 16 * 1024


class Page:
    """`html` is the whole page. A notebook shows it in a frame."""

    def __init__(self, title: str, story: Storyboard) -> None:
        pictures = [scene.picture for scene in story.scenes if scene.picture]
        # The cache to start with is one that the data does not fit in.
        size = pictures[0].bytes_touched
        line = LINE_SIZES[size > _FEW_BYTES]
        capacity = max([CAPACITIES[0], *(n for n in CAPACITIES if 4 * n * line <= size)])
        self.html = render(
            "convopt.pictures",
            title=title,
            story=story,
            line_sizes=LINE_SIZES,
            capacities=CAPACITIES,
            line=line,
            capacity=capacity,
            data={
                "pictures": [picture.data for picture in pictures],
                "broken": story.scenes[-1].broken,
            },
        )

    def __bytes__(self) -> bytes:
        return self.html.encode()

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe style="{style}" srcdoc="{escape(self.html)}"></iframe>'
