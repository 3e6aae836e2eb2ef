"""An explanation as one HTML page that needs no network and no script."""

from collections import defaultdict

from markupsafe import Markup

from convopt.lowering.algorithms import ALGORITHMS
from convopt.pictures.rendering import render
from convopt.tools.explain.explanation import Explanation
from convopt.tools.explain.lanes import assign_lanes, nodes_of
from convopt.tools.explain.roofline import Roofline, plot
from convopt.tools.shell import write_atomically

# Okabe and Ito's, which colour-blind readers can tell apart.
_PALETTE = ("#e69f00", "#009e73", "#cc79a7", "#0072b2", "#56b4e9", "#d55e00", "#f0e442", "#000000")
_GREY = "#8b949e"


def write_page(path: str, title: str, explanation: Explanation, roofline: Roofline) -> None:
    colours = defaultdict(lambda: _GREY, zip(ALGORITHMS, _PALETTE))
    nodes, kernels = nodes_of(explanation), explanation.kernels
    page = render(
        "convopt.tools.explain",
        title=title,
        explanation=explanation,
        report=roofline.report,
        bandwidth=roofline.gigabytes_per_second,
        plot=Markup(plot(roofline, kernels, colours)),
        nodes=nodes,
        lanes=assign_lanes(nodes),
        colours=colours,
        algorithms=[name for name in ALGORITHMS if any(k.algorithm == name for k in kernels)],
        grey=_GREY,
    )
    write_atomically(path, page.encode())
