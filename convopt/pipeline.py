"""Passes by name: reading a pipeline such as `a{x=1 y=p,q},b`, and running it."""

from __future__ import annotations

import dataclasses
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from inspect import isabstract
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from convopt.dialects.context import adopt, new_context
from convopt.dialects.parser import read_source
from convopt.dialects.verifier import verify
from convopt.errors import Error, Location

Plugins = Mapping[str, type[ModulePass]]
NO_PLUGINS: Plugins = {}

# Each is imported when it is first asked for: some need NumPy or isl, which are slow to load.
OWN_PASSES = {
    "convopt-pipeline": "pipeline:ConvoptPipeline",
    "convert-linalg-to-conv": "frontend.linalg:ConvertLinalgToConv",
    "conv-expand-gradients": "lowering.gradients:ConvExpandGradients",
    "conv-fold-batch-norm": "passes.graph.fold_batch_norm:ConvFoldBatchNorm",
    "conv-fold-padding": "passes.graph.fold_padding:ConvFoldPadding",
    "conv-fuse-epilogue": "passes.graph.fuse_epilogue:ConvFuseEpilogue",
    "conv-propagate-layout": "passes.graph.layout:ConvPropagateLayout",
    "conv-pad-in-producer": "passes.graph.pad_in_producer:ConvPadInProducer",
    "conv-half-weights": "lowering.half_weights:ConvHalfWeights",
    "conv-select-algorithm": "lowering.select:ConvSelectAlgorithm",
    "convert-conv-to-affine": "lowering.to_affine:ConvertConvToAffine",
    "auto-schedule": "lowering.auto_schedule:AutoSchedule",
    "expand-math": "passes.expand_math:ExpandMath",
    "plan-memory": "passes.plan_memory:PlanMemory",
    "loop-coalesce": "passes.loops.coalesce:LoopCoalesce",
    "loop-fission": "passes.loops.fission:LoopFission",
    "loop-fuse": "passes.loops.fuse:LoopFuse",
    "loop-fuse-at": "passes.loops.fuse_at:LoopFuseAt",
    "loop-parallelize": "passes.loops.parallelize:LoopParallelize",
    "loop-peel": "passes.loops.peel:LoopPeel",
    "loop-reorder": "passes.loops.reorder:LoopReorder",
    "loop-shift": "passes.loops.shift:LoopShift",
    "loop-split": "passes.loops.split:LoopSplit",
    "loop-tile": "passes.loops.tile:LoopTile",
    "loop-transpose": "passes.loops.transpose:LoopTranspose",
    "loop-unroll": "passes.loops.unroll:LoopUnroll",
    "loop-unroll-jam": "passes.loops.unroll_jam:LoopUnrollJam",
    "loop-vectorize": "passes.loops.vectorize:LoopVectorize",
    "merge-loads": "passes.loops.merge_loads:MergeLoads",
    "pad-buffer": "passes.loops.pad_buffer:PadBuffer",
    "prefetch": "passes.loops.prefetch:Prefetch",
    "prefetch-next": "passes.loops.prefetch_stream:PrefetchNext",
    "prefetch-sweep": "passes.loops.prefetch_stream:PrefetchSweep",
    "stage-buffer": "passes.loops.stage:StageBuffer",
    "tensorize": "passes.loops.tensorize:Tensorize",
}

# Passes of xDSL that are not offered, with the reason.
WITHHELD_PASSES = {
    "lower-affine": "xDSL's version gets mod and floordiv of negative numbers wrong; "
    "convopt executes affine ops as they are, and mlir-opt can lower them",
}

_PLUGIN_PREFIX = "convopt_plugin_"


@dataclass(frozen=True)
class ConvoptPipeline(ModulePass):
    """The whole default pipeline, from linalg or conv ops to scheduled loops."""

    name = "convopt-pipeline"

    algorithm: str = "auto"
    target: str = "host"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        run_passes(op, default_passes(self.algorithm, self.target), ctx, verify_each=False)


def default_passes(algorithm: str = "auto", target: str = "host") -> list[ModulePass]:
    options: dict[str, dict[str, Any]] = {
        "convert-linalg-to-conv": {},
        "conv-expand-gradients": {},
        "conv-fold-padding": {},
        "conv-fold-batch-norm": {},
        "conv-fuse-epilogue": {},
        "conv-propagate-layout": {},
        "conv-pad-in-producer": {},
        "conv-select-algorithm": {"algorithm": algorithm, "target": target},
        "convert-conv-to-affine": {},
        "auto-schedule": {"target": target},
        "expand-math": {},
        "plan-memory": {},
    }
    return [find_pass(name)(**values) for name, values in options.items()]


def pass_names(plugins: Plugins = NO_PLUGINS) -> list[str]:
    """Those of the plug-ins, then convopt's, then xDSL's."""
    names = dict.fromkeys([*plugins, *OWN_PASSES, *get_all_passes()])
    return [name for name in names if name in plugins or name not in WITHHELD_PASSES]


def find_pass(name: str, plugins: Plugins = NO_PLUGINS) -> type[ModulePass]:
    if name in plugins:
        return plugins[name]
    if name in OWN_PASSES:
        module, _, class_name = OWN_PASSES[name].partition(":")
        return getattr(import_module(f"convopt.{module}"), class_name)
    if name in WITHHELD_PASSES:
        raise Error(f"the pass '{name}' is not offered: {WITHHELD_PASSES[name]}")
    if load := get_all_passes().get(name):
        return load()
    raise Error(
        f"unknown pass '{name}'{suggestion(name, pass_names(plugins))}",
        notes=["convopt-opt --list-passes lists the passes"],
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a `word` that may be misspelt."""
    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word, [*known], 1))


def load_plugin(path: str | Path) -> dict[str, type[ModulePass]]:
    """Run a Python file, and return the passes that it defines, by name."""
    source = read_source(path)
    module = ModuleType(f"{_PLUGIN_PREFIX}{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        place = Location(error.filename or str(path), error.lineno or 1, error.offset or 1)
        raise Error(f"cannot load the plug-in: {error.msg}", place) from error
    except Exception as error:
        place = _last_line_in(str(path), error)
        raise Error(f"cannot load the plug-in: {_describe(error)}", place) from error
    passes = {
        value.name: value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, ModulePass)
        if value.__module__ == module.__name__ and hasattr(value, "name") and not isabstract(value)
    }
    if not passes:
        raise Error(
            f"{path} defines no pass; a pass is a subclass of xdsl.passes.ModulePass "
            "with a `name` and an `apply` method"
        )
    return passes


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
        raise _failure(kind, error) from error
    if isinstance(built, ConvoptPipeline):
        return default_passes(built.algorithm, built.target)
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
            wanted = _expectation(types[key])
            raise Error(f"the option '{key}' of {kind.name} takes {wanted}, {found}") from None
    for key, option in options.items():
        if key not in values and is_required(option):
            if NoneType not in _alternatives(types[key]):
                wanted = _expectation(types[key])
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


def _expectation(type_: Any) -> str:
    def expect(choice: Any) -> str:
        if get_origin(choice) is tuple:
            return f"a list with commas, each {_expectation(get_args(choice)[0])}"
        if get_origin(choice) is Literal:
            return " or ".join(map(str, get_args(choice)))
        words = {int: "an integer", float: "a number", bool: "true or false", str: "one name"}
        return words.get(choice, str(choice))

    return " or ".join(expect(c) for c in _alternatives(type_) if c is not NoneType)


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    context: Context | None = None,
    after: Callable[[ModulePass], None] | None = None,
    verify_each: bool = True,
) -> None:
    """Apply `passes` to `module` in place, calling `after` with each when it has run."""
    context = context or new_context()
    for current in passes:
        is_ours = type(current).__module__.startswith("convopt.")
        try:
            current.apply(context, module)
        except Error:
            raise
        except Exception as error:
            if is_ours:
                raise  # A bug in convopt, which a traceback helps to find.
            raise _failure(type(current), error) from error
        if not is_ours:
            adopt(module, context)
        if verify_each:
            try:
                verify(module)
            except Error as error:
                message = f"the pass {current.name} left invalid IR: {error.message}"
                raise Error(message, error.location, error.notes) from None
        if after:
            after(current)


def _failure(kind: type[ModulePass], error: Exception) -> Error:
    place = None
    if kind.__module__.startswith(_PLUGIN_PREFIX):
        place = _last_line_in(str(sys.modules[kind.__module__].__file__), error)
    return Error(f"the pass {kind.name} failed: {_describe(error)}", place)


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return type(error).__name__ + (f": {first_line}" if first_line else "")


def _last_line_in(file: str, error: Exception) -> Location | None:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == file:
            return Location(file, frame.lineno or 1, (frame.colno or 0) + 1)
    return None
