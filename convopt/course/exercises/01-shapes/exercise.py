from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from random import Random
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import require
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution, type_text
from convopt.dialects.types import element_of, shape_of

UNKNOWN = "????"


def _ir(layers: Sequence[Convolution], declared: Sequence[int | str] = UNKNOWN) -> str:
    """Each layer reads the result of the one before it."""
    shapes = {"x0": layers[0].image} | {f"w{n}": layer.filter for n, layer in enumerate(layers)}
    types = {name: type_text("tensor", shape) for name, shape in shapes.items()}
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    result, lines = type_text("tensor", declared), []
    for n, layer in enumerate(layers):
        settings = ", ".join(
            f"{key} = array<i64: {', '.join(map(str, getattr(layer, key)))}>"
            for key in ("strides", "dilations", "pads")
        )
        signature = f"({types.get(f'x{n}', result)}, {types[f'w{n}']}) -> {result}"
        lines.append(f'  %x{n + 1} = "course.conv"(%x{n}, %w{n}) {{{settings}}} : {signature}\n')
    returned = f"  return %x{len(layers)} : {result}\n"
    return f"func.func @main({arguments}) -> {result} {{\n{''.join(lines)}{returned}}}\n"


def _label(layers: Sequence[Convolution], declared: Sequence[int | str]) -> str:
    label = "; then ".join(map(str, layers))
    return label if declared == UNKNOWN else f"{label}, declared as {type_text('tensor', declared)}"


def _valid(*layers: Convolution, declared: Sequence[int | str] = UNKNOWN) -> Case:
    def check(module: ModuleOp) -> None:
        results = [op.results[0] for op in module.walk() if op.results]
        require(len(results) == len(layers), "the pass must keep every op, and add none")
        for number, (result, layer) in enumerate(zip(results, layers), 1):
            expected = type_text("tensor", layer.result)
            require(
                shape_of(result) == layer.result and str(element_of(result)) == "f32",
                f"%x{number} is a {result.type}, but should be a {expected}",
            )

    return Case(_label(layers, declared), prod(layers[0].image), _ir(layers, declared), check)


def _invalid(
    layer: Convolution, reason: str, *words: int | str, declared: Sequence[int | str] = UNKNOWN
) -> Case:
    ir, mentions = _ir([layer], declared), list(map(str, words))
    label = _label([layer], declared)
    return Case(label, prod(layer.image), ir, refuse_because=reason, refusal_mentions=mentions)


def _chain(random: Random, scale: int) -> Case:
    first = Convolution.draw(random, scale, padded=True)
    return _valid(first, Convolution(first.result, (2, 1, first.filter[3], 5), (1, 2)))


def _changed(values: Sequence[int | str], position: int, new: int | str) -> tuple[Any, ...]:
    return (*values[:position], new, *values[position + 1 :])


def _attribute_cases(layer: Convolution) -> Iterator[Case]:
    """Each entry in turn is too small."""
    for name, bad in (("strides", 0), ("dilations", 0), ("pads", -1)):
        for position in range(len(values := getattr(layer, name))):
            changed = replace(layer, **{name: _changed(values, position, bad)})
            yield _invalid(changed, f"one of the {name} is {bad}", name)
    for name in ("strides", "dilations"):
        yield _invalid(replace(layer, **{name: (1, -1)}), f"one of the {name} is -1", name)


def _fitting_cases(layer: Convolution) -> Iterator[Case]:
    """Along each axis, a filter that just fits the padded image, and one that just does not."""
    for axis, pads in product(range(2), ((0, 0, 0, 0), (1, 3, 2, 1))):
        size = layer.image[1 + axis] + pads[axis] + pads[axis + 2]
        padded, reason = replace(layer, pads=pads, strides=(2, 2)), "the filter does not fit"
        yield _valid(replace(padded, filter=_changed(layer.filter, axis, size)))
        long = replace(padded, filter=_changed(layer.filter, axis, size + 1))
        yield _invalid(long, reason, size + 1, size)
        two_taps = replace(padded, filter=_changed(layer.filter, axis, 2))
        dilated = replace(two_taps, dilations=_changed((1, 1), axis, size))
        yield _invalid(dilated, f"with its dilation, {reason}", size + 1, size)


def _declared_cases(layer: Convolution) -> Iterator[Case]:
    """Each extent of the result in turn is unknown, too large and too small."""
    yield _valid(layer, declared=layer.result)
    for axis, right in enumerate(layer.result):
        yield _valid(layer, declared=_changed(layer.result, axis, "?"))
        for wrong, others in ((right + 1, UNKNOWN), (right - 1, layer.result)):
            reason = f"extent {axis} of the result is declared as {wrong}, but is {right}"
            yield _invalid(layer, reason, wrong, right, declared=_changed(others, axis, wrong))


def _verifier_cases(layer: Convolution) -> Iterator[Case]:
    channels = layer.image[3]
    for other in (channels - 1, channels + 1):
        yield _invalid(
            replace(layer, filter=_changed(layer.filter, 2, other)),
            "the image and the filter have different numbers of channels",
            *("channels", channels, other),
        )
    yield from (*_attribute_cases(layer), *_fitting_cases(layer), *_declared_cases(layer))


def parts(random: Random) -> list[Part]:
    scales = (1, 1, 2, 3)
    general = [Convolution.draw(random, scale, strided=True, padded=True) for scale in scales]
    general += [layer.transposed() for layer in general]
    return [
        Part("plain windows", 2, [_valid(Convolution.draw(random, scale)) for scale in scales]),
        Part("strides, dilations and pads", 3, list(map(_valid, general))),
        Part("chains of layers", 1, [_chain(random, scale) for scale in scales]),
        Part("the verifier", 4, list(_verifier_cases(Convolution.draw(random, 2)))),
    ]


EXERCISE = Exercise(
    "Infer a convolution's shape, and verify its operands",
    parts,
    forbidden=("convopt.lowering", "convopt.dialects.conv", "convopt.course.layers"),
)
