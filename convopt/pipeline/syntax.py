"""Reading a pipeline such as `a{x=1 y=p,q},b`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from xdsl.passes import ModulePass

from convopt.errors import Error
from convopt.pipeline.plugins import NO_PLUGINS, Plugins, failure_of
from convopt.pipeline.registry import ConvoptPipeline, find_pass

# xDSL's own pipeline parser decides a value's type from its spelling, so it cannot read
# `loop=0`, `loop=%i` or `func=a.b`. Here the type of the pass's field decides.
_STRING = r""""[^"]*"|'[^']*'"""
_PASS = re.compile(rf"\s*([\w.-]+)\s*(?:\{{((?:{_STRING}|\{{[^{{}}]*\}}|[^{{}}\"'])*)\}})?\s*")
_NEST = re.compile(r"\s*([\w.-]+)\s*\(")
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}
_ANCHORS = ("builtin.module", "func.func", "any")
_ITEM = rf"{_STRING}|[^\s,{{}}\"'=]+"
_OPTION = re.compile(
    rf"\s*([\w-]+)(?:=(\{{[^{{}}]*\}}|(?:{_ITEM})(?:,\s*(?:{_ITEM}))*|))?(?:\s+|$)"
)


def parse_pipeline(text: str, plugins: Plugins = NO_PLUGINS) -> list[ModulePass]:
    """The passes of `text`. MLIR's `builtin.module(func.func(...))` may enclose any of them."""
    written: list[tuple[str, str]] = []
    rest, depth = text.strip(), 0
    while rest:
        if nest := _NEST.match(rest):
            if nest[1] not in _ANCHORS:
                raise Error(
                    f"passes cannot be nested in '{nest[1]}', only in builtin.module or func.func; "
                    "options go in braces, as in loop-split{loop=i factor=4}"
                )
            rest, depth = rest[nest.end() :].lstrip(), depth + 1
            continue
        if match := _PASS.match(rest):
            written.append((match[1], match[2] or ""))
            rest = rest[match.end() :]
        while depth and rest.startswith(")"):
            rest, depth = rest[1:].lstrip(), depth - 1
        if rest and not rest.startswith(","):
            raise Error(f"cannot read the pipeline at '{rest}'; write it as a{{x=1 y=p,q}},b")
        rest = rest[1:].lstrip()
    if depth:
        raise Error(f"the pipeline '{text}' lacks a ')'")
    return [built for name, options in written for built in _build_passes(name, options, plugins)]


def _build_passes(name: str, options: str, plugins: Plugins) -> list[ModulePass]:
    """The pass `name` with `options` such as `x=1 y=p,q`; or its parts, if it is a pipeline."""
    kind = find_pass(name, plugins)
    try:
        built = kind(**_parse_options(kind, options))
    except Error:
        raise
    except Exception as error:
        raise failure_of(kind, error) from error
    if isinstance(built, ConvoptPipeline):
        return built.passes()
    return [built]


def options_of(kind: type[ModulePass]) -> dict[str, dataclasses.Field[Any]]:
    fields = sorted(dataclasses.fields(kind), key=lambda field: field.kw_only is True)
    return {field.name: field for field in fields if field.init and field.name != "name"}


def is_required(option: dataclasses.Field[Any]) -> bool:
    return option.default is option.default_factory is dataclasses.MISSING


def _parse_options(kind: type[ModulePass], text: str) -> dict[str, Any]:
    options, types = options_of(kind), get_type_hints(kind)
    known = f"its options are {', '.join(options)}" if options else "it has no options"
    values: dict[str, Any] = {}
    rest = text.strip()
    while rest:
        if not (match := _OPTION.match(rest)):
            raise Error(
                f"cannot read the options of {kind.name} at '{rest}'; "
                "part options with spaces and values with commas, as in x=1 y=p,q"
            )
        key, rest = match[1].replace("-", "_"), rest[match.end() :]
        if key not in options:
            raise Error(f"{kind.name} has no option '{match[1]}'; {known}")
        if key in values:
            raise Error(f"the option '{key}' of {kind.name} is given twice")
        items = re.findall(_ITEM, match[2] or "")
        try:
            values[key] = _coerce([i[1:-1] if i[0] in "\"'" else i for i in items], types[key])
        except ValueError:
            found = f"not '{match[2]}'" if match[2] else "but has no value"
            wanted = describe_type(types[key])
            raise Error(f"the option '{key}' of {kind.name} takes {wanted}, {found}") from None
    for key, option in options.items():
        if key not in values and is_required(option):
            if NoneType not in _alternatives(types[key]):
                wanted = describe_type(types[key])
                raise Error(f"{kind.name} needs the option '{key}', {wanted}; {known}")
            values[key] = None
    return values


def _alternatives(type_: Any) -> tuple[Any, ...]:
    return get_args(type_) if get_origin(type_) in (Union, UnionType) else (type_,)


def _coerce(items: Sequence[str], type_: Any) -> Any:
    """The value of type `type_` that `items` spell. Raises ValueError if there is none."""
    for choice in _alternatives(type_):
        try:
            if get_origin(choice) is tuple and items:
                elements = get_args(choice)
                elements = elements[:1] * len(items) if ... in elements else elements
                return tuple(_coerce([i], e) for i, e in zip(items, elements, strict=True))
            if choice is bool and (word := ",".join(items)) in _BOOLEANS:
                return _BOOLEANS[word]
            (item,) = items
            if choice in (int, float):
                return choice(item)
            if choice is str or (get_origin(choice) is Literal and item in get_args(choice)):
                return item.removeprefix("%").removeprefix("@")
        except ValueError:
            continue
    raise ValueError


def describe_type(type_: Any) -> str:
    def expect(choice: Any) -> str:
        if get_origin(choice) is tuple:
            return f"a list with commas, each {describe_type(get_args(choice)[0])}"
        if get_origin(choice) is Literal:
            return " or ".join(map(str, get_args(choice)))
        words = {int: "an integer", float: "a number", bool: "true or false", str: "one name"}
        return words.get(choice, str(choice))

    return " or ".join(expect(c) for c in _alternatives(type_) if c is not NoneType)
