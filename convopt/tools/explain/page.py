"""An explanation as one HTML page that needs no network and no script."""

from collections import defaultdict

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from convopt.errors import with_escapes
from convopt.lowering.algorithms import ALGORITHMS
from convopt.tools.explain.explanation import Explanation
from convopt.tools.explain.lanes import assign_lanes, nodes_of
from convopt.tools.explain.roofline import Roofline, plot
from convopt.tools.shell import write_atomically

# Okabe and Ito's, which colour-blind readers can tell apart.
_PALETTE = ("#e69f00", "#009e73", "#cc79a7", "#0072b2", "#56b4e9", "#d55e00", "#f0e442")
_GREY = "#8b949e"


def write_page(path: str, title: str, explanation: Explanation, roofline: Roofline) -> None:
    environment = Environment(
        loader=PackageLoader("convopt.tools.explain"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"name": with_escapes, "size": _size}
    colours = defaultdict(lambda: _GREY, zip(ALGORITHMS, _PALETTE))
    nodes, kernels = nodes_of(explanation), explanation.kernels
    page = environment.get_template("page.html").render(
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
    write_atomically(path, page.encode(errors="backslashreplace"))


def _size(count: float) -> str:
    for unit, size in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} bytes"
