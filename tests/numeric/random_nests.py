"""Random numeric nests with symbolic bounds, long enough for register tiles and their tails.

They are imperfect, often triangular, and often work in place. They compute on integers, so a
reordered sum is exact.
"""

from random import Random

import numpy as np
from random_schedules import TARGETS

import convopt
from convopt.errors import handling_remarks

WIDTH = 48
TYPES = dict.fromkeys("ABC", f"memref<?x{WIDTH}xi64>") | dict.fromkeys("xy", "memref<?xi64>")
SIZES = [-1, 0, 1, 2, 3, 7, 13, 23, 37, 45]


class Writer:
    def __init__(self, random):
        self.random, self.lines = random, []

    def value(self, text):
        self.lines.append(f"{(name := f'%v{len(self.lines)}')} = {text}")
        return name

    def element(self, loops):
        if (name := self.random.choice("AABBCCxyt")) == "t":
            return "%t[] : memref<i64>"
        rank = TYPES[name].count("x")
        chosen = self.random.sample(loops * (rank if len(loops) < rank else 1), rank)
        forms = ["{}"] * 12 + ["{} + 1", "{} + 2", "45 - {}", "0"]
        subscripts = (self.random.choice(forms).format(loop) for loop in chosen)
        return f"%{name}[{', '.join(subscripts)}] : {TYPES[name]}"

    def statement(self, loops):
        target, term = self.element(loops), self.value(f"affine.load {self.element(loops)}")
        if self.random.random() < 0.7:
            factor = self.value(f"affine.load {self.element(loops)}")
            term = self.value(f"arith.muli {term}, {factor} : i64")
        if self.random.random() < 0.75:
            old, op = self.value(f"affine.load {target}"), self.random.choice(["addi", "subi"])
            term = self.value(f"arith.{op} {old}, {term} : i64")
        self.lines.append(f"affine.store {term}, {target}")

    def loop(self, outer, depth):
        name, lower, upper = (
            f"%i{len(self.lines)}",
            "0",
            self.random.choice(["%n", "%m", "%n", "43"]),
        )
        if outer and self.random.random() < 0.35:
            row = self.random.choice(outer)
            edge, beyond = (f"affine_map<(d) -> (d + {gap})>({row})" for gap in (0, 1))
            lower, upper = self.random.choice([(edge, upper), (beyond, upper), (lower, edge)])
        self.lines.append(f"affine.for {name} = {lower} to {upper} {{")
        parts = [
            depth > 1,
            *(self.random.random() < 0.3 for _ in range(self.random.choice([0, 0, 1, 2]))),
        ]
        for is_loop in self.random.sample(parts, len(parts)):
            if is_loop and depth > 1:
                self.loop([*outer, name], depth - 1)
            else:
                self.statement([*outer, name])
        self.lines.append("}")


def check_nest(seed):
    """The schedule must give what the plain loops give. Returns its text."""
    writer, data = Writer(random := Random(seed)), np.random.default_rng(seed)
    writer.loop([], random.choice([2, 3, 3]))
    arrays = ", ".join(f"%{name}: {type_}" for name, type_ in TYPES.items())
    header = f"func.func @main(%n: index, %m: index, {arrays}) {{"
    scalar = ["%t = memref.alloca() : memref<i64>", "%one = arith.constant 1 : i64"]
    start = "affine.store %one, %t[] : memref<i64>"
    source = "\n".join([header, *scalar, start, *writer.lines, "return", "}"])
    pipeline = f"auto-schedule{{target={random.choice(TARGETS)}}}"
    with handling_remarks(lambda remark: None):
        models = [convopt.compile(source, pipeline=p, cache=False) for p in ("", pipeline)]
    for sizes in [(45, 45), *(random.choices(SIZES, k=2) for _ in range(8))]:
        expected = [data.integers(-99, 99, [WIDTH] * type_.count("x")) for type_ in TYPES.values()]
        found = [array.copy() for array in expected]
        for model, arguments in zip(models, (expected, found)):
            model(*sizes, *arguments)
        is_same = all(map(np.array_equal, expected, found))
        assert is_same, f"seed {seed}, sizes {sizes}: convopt-opt -p '{pipeline}' on\n{source}"
    return models[1].layers[0].schedule
