from collections.abc import Sequence
from dataclasses import replace
from math import prod
from random import Random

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

    label = "; then ".join(map(str, layers))
    if declared != UNKNOWN:
        label += f", declared as {type_text('tensor', declared)}"
    return Case(label, prod(layers[0].image), _ir(layers, declared), check)


def _invalid(
    layer: Convolution, reason: str, *words: int | str, declared: Sequence[int | str] = UNKNOWN
) -> Case:
    ir, mentions = _ir([layer], declared), list(map(str, words))
    return Case(str(layer), prod(layer.image), ir, refuse_because=reason, refusal_mentions=mentions)


def _chain(random: Random, scale: int) -> Case:
    first = Convolution.draw(random, scale, padded=True)
    return _valid(first, Convolution(first.result, (2, 1, first.filter[3], 5), (1, 2)))


def _verifier_cases(layer: Convolution) -> list[Case]:
    (_, height, width, channels), (rows, columns, _, filters) = layer.image, layer.filter
    kept, wrong = (*layer.result[:2], "?"), filters + 1
    return [
        _valid(layer, declared=layer.result),
        _valid(layer, declared=(*kept, filters)),
        _valid(replace(layer, filter=(height, width, channels, filters))),
        _invalid(
            replace(layer, filter=(rows, columns, channels + 1, filters)),
            "the image and the filter have different numbers of channels",
            *("channels", channels, channels + 1),
        ),
        _invalid(replace(layer, strides=(1, 0)), "a stride is 0", "strides"),
        _invalid(replace(layer, dilations=(0, 1)), "a dilation is 0", "dilations"),
        _invalid(replace(layer, pads=(0, 0, -1, 0)), "a pad is negative", "pads"),
        _invalid(
            replace(layer, filter=(height + 1, 1, channels, filters), strides=(2, 2)),
            "the filter is higher than the image",
            *(height + 1, height),
        ),
        _invalid(
            replace(layer, filter=(1, 2, channels, filters), dilations=(1, width)),
            "the dilated filter is wider than the image",
            *(width + 1, width),
        ),
        _invalid(
            layer,
            f"the result is declared with {wrong} channels, but there are {filters} filters",
            *(wrong, filters),
            declared=(*kept, wrong),
        ),
    ]


def parts(random: Random) -> list[Part]:
    scales = (1, 1, 2, 3)
    general = [Convolution.draw(random, scale, strided=True, padded=True) for scale in scales]
    general += [layer.transposed() for layer in general]
    return [
        Part("plain windows", 2, [_valid(Convolution.draw(random, scale)) for scale in scales]),
        Part("strides, dilations and pads", 3, list(map(_valid, general))),
        Part("chains of layers", 1, [_chain(random, scale) for scale in scales]),
        Part("the verifier", 4, _verifier_cases(Convolution.draw(random, 2))),
    ]


EXERCISE = Exercise(
    "Infer a convolution's shape, and verify its operands",
    parts,
    forbidden=("convopt.lowering", "convopt.dialects.conv", "convopt.course.layers"),
)
