from functools import cache
from math import prod
from pathlib import Path
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import (
    RESULT,
    Array,
    check_at_most,
    check_no_empty_loops,
    check_only_ops,
    check_values,
    random_arrays,
    require,
)
from convopt.course.exercise import Case, Exercise, Part
from convopt.course.networks import Conv, Network, Norm, Pool, Relu, digit_reader
from convopt.dialects.constants import constant_array
from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module
from convopt.dialects.types import lanes_of
from convopt.runtime.stats import count_operations

LANES = 8


def _trained() -> Network:
    text = Path(__file__).with_name("test.mlir").read_text()
    module = parse_module(text, "test.mlir", new_context())
    arrays = [constant_array(value) for op in module.walk() for value in op.results]
    return digit_reader([array for array in arrays if array is not None])


def _drawn(random: Random) -> list[Network]:
    """A tiny one, and then orders of layers that the trained network lacks."""
    generator = np.random.default_rng(random.getrandbits(32))

    def normal(*shape: int) -> Array:
        return generator.standard_normal(shape, np.float32)

    def norm(channels: int) -> Norm:
        return Norm(normal(channels), normal(channels))

    few, many = random.randint(3, 7), random.randint(9, 15)
    strided = Conv(normal(2, 3, 2, many), (2, 1), (1, 2), (1, 2, 0, 1))
    tall = Conv(normal(3, 2, 3, LANES), (1, 2), (2, 1), (2, 0, 1, 0))
    return [
        Network((1, 2, 3, 1), [Conv(normal(2, 2, 1, LANES)), norm(LANES), Relu()]),
        Network((1, 3, 4, 2), [Conv(normal(2, 2, 2, few)), Relu(), norm(few)]),
        Network((2, 8, 6, 2), [strided, norm(many), norm(many), Pool()]),
        Network((1, 7, 8, 3), [tall, Pool(), norm(LANES), Relu()]),
    ]


def _budgets(network: Network) -> tuple[int, int, int]:
    """Multiplications, multiply instructions and bytes, once all that can be folded is folded."""
    multiplications = instructions = size = 0
    takes: tuple[type, ...] = ()
    for layer, source, result in zip(network.layers, network.shapes, network.shapes[1:]):
        if isinstance(layer, takes):
            takes = (Relu,) if isinstance(layer, Relu) else takes
            continue
        takes = (Norm, Relu) if isinstance(layer, Conv) else ()
        size += 4 * prod(result)
        each = prod(result[:-1]) if isinstance(layer, Norm) else 0
        if isinstance(layer, Conv):
            ones = np.ones((*layer.weights.shape[:3], 1))
            each = int(layer.on(source).compute(np.ones(source), ones).sum())
        multiplications += each * result[-1]
        instructions += each * sum(divmod(result[-1], LANES))
    return multiplications, instructions, size


def _cases(network: Network, label: str = "") -> list[Case]:
    """The same network, for each part."""
    multiplications, instructions, size = _budgets(network)

    @cache
    def runs(module: ModuleOp) -> None:
        check_only_ops(module, ("affine", "arith", "memref", "vector"))
        arguments = random_arrays(image=network.image)
        *_, result = network.activations(arguments["image"])
        check_values(module, arguments, {RESULT: result})
        check_no_empty_loops(module)

    def folds_norms(module: ModuleOp) -> str:
        runs(module)
        found = count_operations(module).multiplications
        return check_at_most(found, multiplications, "multiplications")

    def folds_relus(module: ModuleOp) -> str:
        runs(module)
        return check_at_most(count_operations(module).bytes_allocated, size, "bytes allocated")

    def vectorizes(module: ModuleOp) -> str:
        runs(module)
        widest = max((lanes_of(value) for op in module.walk() for value in op.results), default=1)
        require(widest <= LANES, f"the core has {LANES} lanes, too few for a vector of {widest}")
        found = count_operations(module).multiply_instructions
        return check_at_most(found, instructions, "multiply instructions")

    checks = (runs, folds_norms, folds_relus, vectorizes)
    return [Case(label or str(network), multiplications, network.ir, check) for check in checks]


def parts(random: Random) -> list[Part]:
    cases = [*map(_cases, _drawn(random)), _cases(_trained(), "the digit reader")]
    names = {"the right scores": 4, "norms are folded": 2, "ReLUs are fused": 1, "vectors": 3}
    return [Part(*part, its_cases) for part, its_cases in zip(names.items(), zip(*cases))]


EXERCISE = Exercise(
    "Compile a trained network with your own passes",
    parts,
    forbidden=("convopt.lowering", "convopt.passes", "convopt.schedule", "convopt.ir.widening"),
    files=["digits.py"],
)
