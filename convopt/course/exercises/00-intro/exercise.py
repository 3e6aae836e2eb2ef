from collections.abc import Sequence
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import check_at_most, check_values, random_arrays, small_integers
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.nests import Buffers, loops
from convopt.runtime.stats import count_operations


def _case(taps: Sequence[float], length: int, bias: float = 0, on_left: bool = False) -> Case:
    """`out[i] = bias + Σ image[i + k] * taps[k]`, with the loop over `k` written out."""
    draw = small_integers if length <= 3 else random_arrays
    arguments = draw(image=[length + len(taps) - 1], out=[length])
    buffers = Buffers(arguments)
    body = [f"%sum0 = arith.constant {bias:.1f} : f32"]
    for k, tap in enumerate(taps):
        factors = f"%w{k}, %x{k}" if on_left else f"%x{k}, %w{k}"
        body += [
            f"%w{k} = arith.constant {tap:.1f} : f32",
            buffers.load(f"x{k}", f"image[%i + {k}]"),
            f"%product{k} = arith.mulf {factors} : f32",
            f"%sum{k + 1} = arith.addf %product{k}, %sum{k} : f32",
        ]
    body.append(buffers.store(f"sum{len(taps)}", "out[%i]"))

    def check(module: ModuleOp) -> str:
        check_values(module, arguments, {"out": np.correlate(arguments["image"], taps) + bias})
        needed = length * sum(tap not in (1, 2) for tap in taps)
        return check_at_most(count_operations(module).multiplications, needed, "multiplications")

    label = f"filter {list(taps)}, {length} outputs" + (f", plus {bias}" if bias else "")
    return Case(label, length, buffers.function([loops({"i": range(length)}, *body)]), check)


def parts(random: Random) -> list[Part]:
    def cases(cheap: list[float], on_left: bool = False) -> list[Case]:
        mixed = [*cheap, *cheap, -1, -2, 0.5, 1.5, 2.5, random.randint(3, 9)]
        random.shuffle(mixed)
        long = _case(mixed, random.randint(5, 20), cheap[-1], on_left)
        return [_case([*cheap, 3], 3, on_left=on_left), long]

    return [
        Part("x * 1", 4, cases([1])),
        Part("x * 2", 3, cases([2])),
        Part("1 * x and 2 * x", 3, cases([1, 2], on_left=True) + cases([2, 1])),
    ]


EXERCISE = Exercise(
    "Meet convolutions and MLIR, and write a first pass",
    parts,
    forbidden=("convopt.lowering", "convopt.passes", "convopt.ir.simplification"),
)
