"""Rewrite the parts of the pages that come from the code. `make docs` runs this.

Such a part lies between `<!-- generated: NAME -->` and `<!-- end -->`. Docstrings are Markdown.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field
from inspect import cleandoc, getmodule, isfunction
from pathlib import Path
from typing import Any, get_type_hints

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from convopt.dialects.conv import Conv, StageOp
from convopt.passes.step import Step
from convopt.pipeline import OWN_PASSES, default_passes, find_pass, is_required, options_of
from convopt.pipeline.syntax import describe_type

_GENERATED = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _paragraphs(documented: object) -> list[str]:
    return cleandoc(documented.__doc__ or "").split("\n\n")


def _overview(heading: str, kinds: Iterable[type[Operation] | type[ModulePass]]) -> str:
    rows = (
        f"| [`{kind.name}`](#{kind.name.replace('.', '')}) | {_paragraphs(kind)[0]} |"
        for kind in kinds
    )
    return "\n".join([f"| {heading} | In short |", "|---|---|", *rows])


def _ops(are_stages: bool) -> Iterator[str]:
    if are_stages:
        yield from _paragraphs(StageOp)
    for op in Conv.operations:
        if issubclass(op, StageOp) == are_stages:
            yield f"### `{op.name}`"
            yield from _paragraphs(op)


def _option(name: str, option: Field[Any], type_: Any) -> str:
    takes = describe_type(type_)
    if is_required(option):
        return f"- `{name}`: {takes}"
    default = "optional" if option.default is None else f"by default `{option.default}`".lower()
    return f"- `{name}`: {takes}; {default}"


def _explanations(kind: type[ModulePass]) -> Iterator[str]:
    """What follows the first line in the docstrings of a step's functions, and of the file."""
    module = getmodule(kind)
    names = kind.rewrite.__code__.co_names if issubclass(kind, Step) else ()
    called = [v for name, v in vars(module).items() if name in names and isfunction(v)]
    for source in [*(function for function in called if getmodule(function) is module), module]:
        yield from (text for text in _paragraphs(source)[1:] if not text.startswith("Returns"))


def _passes(are_steps: bool) -> Iterator[str]:
    kinds = [kind for kind in map(find_pass, OWN_PASSES) if issubclass(kind, Step) == are_steps]
    if are_steps:
        yield _overview("Step", kinds)
    for kind in kinds:
        yield f"### `{kind.name}`"
        yield from _paragraphs(kind)
        yield from _explanations(kind)
        types, common = get_type_hints(kind), options_of(Step) if are_steps else {}
        if own := {name: option for name, option in options_of(kind).items() if name not in common}:
            yield "\n".join(_option(name, option, types[name]) for name, option in own.items())


_PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "list of ops": lambda: [_overview("Op", Conv.operations)],
    "stage ops": lambda: _ops(are_stages=True),
    "other ops": lambda: _ops(are_stages=False),
    "default pipeline": lambda: [_overview("Pass", map(type, default_passes()))],
    "passes": lambda: _passes(are_steps=False),
    "steps": lambda: _passes(are_steps=True),
}


def refreshed(page: str) -> str:
    return _GENERATED.sub(lambda m: m[1] + "\n\n".join(_PARTS[m[2]]()) + "\n" + m[3], page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
