"""Filling in the template of a page. Every page is one file that needs no network."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from convopt.errors import with_escapes


def render(package: str, **values: Any) -> str:
    """The `templates/page.html` of `package`, which extends the `base.html` here."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("convopt.pictures")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"name": with_escapes, "size": _size}
    page = environment.get_template("page.html").render(**values)
    return page.encode(errors="backslashreplace").decode()


def _size(count: float) -> str:
    for unit, size in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} bytes"
