from collections.abc import Sequence
from dataclasses import replace
from math import prod
from random import Random

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument

from convopt.course.checks import (
    RESULT,
    check_at_most,
    check_only_ops,
    check_values,
    random_arrays,
    require,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.layers import Convolution, type_text
from convopt.dialects.conv import ContractOp
from convopt.dialects.types import shape_of


def _table_bytes(layer: Convolution) -> int:
    return 4 * prod(layer.result[:3]) * prod(layer.filter[:2])


def _check_tables(module: ModuleOp, layers: Sequence[Convolution]) -> str:
    check_only_ops(module, ("arith.constant", "conv.contract"))
    products = [op for op in module.walk() if isinstance(op, ContractOp)]
    require(len(products) == len(layers), "each convolution must become one conv.contract")
    for op in products:
        require(len(op.operands) == 3, "the contraction needs a table as its third read")
        is_copy = not isinstance(op.operands[0], BlockArgument) and op is products[0]
        require(not is_copy, "the contraction must read the image itself")
    tables = {op.operands[2] for op in products}
    geometries = {(n.image[:3], n.filter[:2], n.strides, n.dilations, n.pads): n for n in layers}
    budget = sum(map(_table_bytes, geometries.values()))
    return check_at_most(sum(4 * prod(shape_of(t)) for t in tables), budget, "bytes of tables")


def _case(layer: Convolution) -> Case:
    def check(module: ModuleOp) -> str:
        layer.check_values(module)
        return _check_tables(module, [layer])

    return Case(str(layer), layer.multiplications, layer.ir, check)


def _repeating(random: Random) -> Case:
    """Five layers that keep the image's size. Two pairs of them can share a table."""
    image = (2, *random.sample(range(4, 8), 2))
    channels = random.sample(range(2, 8), 6)
    same = Convolution(image, (3, 3), pads=(1, 1, 1, 1))
    dilated = replace(same, dilations=(2, 2), pads=(2, 2, 2, 2))
    layers = [
        replace(layer, image=(*image, channels[n]), filter=(3, 3, *channels[n : n + 2]))
        for n, layer in enumerate([same, dilated, same, replace(same, pads=(2, 0, 0, 2)), dilated])
    ]
    return _chain("five 3x3 layers: plain, dilated, plain, padded unevenly, dilated", layers)


def _same_bytes() -> Case:
    label = "a 1x1 layer and a 2x3 layer, whose tables both hold 0 to 5, in different shapes"
    return _chain(label, [Convolution((1, 2, 3, 2), (*size, 2, 2)) for size in [(1, 1), (2, 3)]])


def _chain(label: str, layers: Sequence[Convolution]) -> Case:
    filters = {f"w{n}": layer.filter for n, layer in enumerate(layers)}
    arguments = random_arrays(x0=layers[0].image, **filters)
    types = ", ".join(f"%{name}: {type_text('tensor', a.shape)}" for name, a in arguments.items())
    result = type_text("tensor", layers[-1].result)
    lines = [f"%x{n + 1} = {layer.operation(f'x{n}', f'w{n}')}" for n, layer in enumerate(layers)]
    body = "\n  ".join([*lines, f"return %x{len(layers)} : {result}"])

    def check(module: ModuleOp) -> str:
        value, *weights = arguments.values()
        for layer, filter_ in zip(layers, weights):
            value = layer.compute(value, filter_)
        check_values(module, arguments, {RESULT: value})
        return _check_tables(module, layers)

    ir = f"func.func @main({types}) -> {result} {{\n  {body}\n}}\n"
    return Case(label, sum(layer.multiplications for layer in layers), ir, check)


def parts(random: Random) -> list[Part]:
    def cases(strided: bool, padded: bool) -> list[Case]:
        return [_case(layer) for layer in Convolution.draw_set(random, strided, padded)]

    tiny = Convolution((1, 2, 3, 1), (2, 2, 1, 1))
    padded = _case(replace(tiny, pads=(0, 1, 0, 0)))
    return [
        Part("plain windows", 3, [_case(tiny), *cases(False, False)]),
        Part("strides and dilations", 2, cases(True, False)),
        Part("padding", 3, [padded, *cases(False, True), *cases(True, True)]),
        Part("layers share their tables", 2, [_same_bytes(), _repeating(random)]),
    ]


EXERCISE = Exercise("Read the image through a table, in place of im2col's copy", parts)
