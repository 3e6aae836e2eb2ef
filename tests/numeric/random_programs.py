"""Random affine programs, as MLIR text, that stay in bounds and read no uninitialised memory.

Results compare exactly: integers wrap, and floats hold small integers, so that a sum is the same
in any order. Most updates do not commute, so that a wrong order changes the result.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from math import prod
from random import Random

import numpy as np
from program_writer import ARGUMENTS, PICKS, SIDE, SYMBOLS, Writer, whole

from convopt.dialects.index import Index
from convopt.dialects.types import row_major_strides

DTYPES = {"i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}


class Generator(Writer):
    """Each method writes one kind of statement."""

    def statements(self, count):
        depth = len(self.loops)
        can_nest = depth < 3 and self.indent < 6 and len(self.lines) < 22
        weights = {
            self.assignment: 6 if depth else 1,
            self.accumulation: 3 if depth else 0,
            self.kept_value: 1,
            self.copy: 0.4,
        }
        if can_nest:
            weights |= {
                self.nest: 4 if depth else 10,
                self.siblings: 0.5 if depth else 3,
                self.branch: 1.5 if depth else 0.5,
                self.chosen_value: 0.5,
                self.recurrence: 1.5,
                self.view: 1.5,
                self.scratch: 1,
                self.shared_scalar: 1,
                self.producer_and_consumer: 0.5 if depth else 4,
                self.contraction: 0 if depth else 2,
                self.inner_product: 0 if depth else 2,
                self.layer: 0 if depth else 1.5,
                self.biased_sums: 0 if depth else 2,
                self.strided_reads: 0 if depth else 1,
                self.dot_product: 2.5 if self.element == "i32" and not depth else 0,
                self.neighbours: 1 if depth else 0,
                self.plain_copy: 1 if depth < 2 else 0,
            }
        for statement in self.random.choices(list(weights), list(weights.values()), k=count):
            statement()

    def body(self):
        self.statements(self.random.choice([1, 1, 1, 2, 2, 3] if len(self.lines) < 18 else [1]))

    def assignment(self, value=None):
        target = self.pick_memref(is_written=True)
        first = value or (self.read(target) if self.chance(0.4) else self.operand())
        self.store(self.mix(first, self.operand()), self.place(target))

    def combine(self, total):
        """`total` after one update of a reduction."""
        kind = self.random.choice(
            ["add"] * 4 + ["sub", "max", "min"] + ["mul"] * (not self.is_float)
        )
        addend = self.operand()
        if self.chance(0.4):
            addend = self.arithmetic("mul", addend, self.read(self.input()))
        pair = (addend, total()) if self.chance(0.3) else (total(), addend)
        # `x - total` is no reduction, though it looks like one.
        return self.arithmetic(kind, *pair)

    def accumulation(self):
        place = self.place(self.pick_memref(is_written=True))
        self.store(self.combine(lambda: self.load(place)), place)

    def kept_value(self):
        value = self.operand()
        self.values.append(value)
        self.assignment()

    def nest(self):
        with self.loop():
            if len(self.loops) < 3 and self.chance(0.5 / len(self.loops)):
                self.nest()
            else:
                self.body()

    def siblings(self):
        bounds = self.bounds()
        for _ in range(2):
            with self.loop(bounds if self.chance(0.6) else None):
                self.statements(1)

    def branch(self):
        with self.region(self.condition()):
            self.body()
        if self.chance(0.4):
            self.lines.pop()
            with self.region("} else"):
                self.statements(1)

    def choose(self, first, second):
        result = self.fresh("chosen")
        with self.region(f"{result} = {self.condition()} -> {self.element}"):
            self.give(first())
        self.lines.pop()
        with self.region("} else"):
            self.give(second())
        return result

    def chosen_value(self):
        value = self.choose(self.operand, self.operand)
        self.values.append(value)
        self.assignment(value)

    def recurrence(self):
        inits = [self.operand() for _ in range(self.random.choice([1, 1, 2]))]
        results = self.carry(inits)
        self.values += map(self.small, results)
        self.assignment(self.values[-1])

    def carry(self, inits):
        with self.loop(inits=inits) as (_, carried, results):
            if len(self.loops) < 3 and self.chance(0.3):
                self.give(*self.carry(carried))
                return results
            if self.chance(0.25):
                self.assignment(self.small(carried[0]) if self.chance(0.5) else None)
            first, *others = carried
            if self.chance(0.2):
                updated = self.choose(lambda: self.combine(lambda: first), lambda: first)
            elif self.chance(0.7):
                updated = self.combine(lambda: first)
            else:
                updated = self.mix(first, self.operand())
            self.give(*self.random.sample([updated, *others], len(carried)))
        return results

    def view(self):
        source = self.random.choice([m for m in self.memrefs if m.shape])
        shape, is_plain = source.shape, source.strides is None
        twins = [m for m in self.memrefs if m.shape == shape and m.strides == source.strides]
        kind = self.random.choice(["subview", "subview", "reshape", "cast", "select"])
        if kind == "reshape" and is_plain and len(shape) == 2:
            text = f"memref.collapse_shape {source.name} [[0, 1]]"
            view = self.alias(replace(source, shape=(prod(shape),)), text, source)
        elif kind == "reshape" and is_plain and shape[0] % 2 == 0:
            halves = [2, shape[0] // 2]
            text = f"memref.expand_shape {source.name} [[0, 1]] output_shape {halves}"
            view = self.alias(replace(source, shape=tuple(halves)), text, source)
        elif kind == "cast" and is_plain:
            strided = replace(source, strides=row_major_strides(shape))
            view = self.alias(strided, f"memref.cast {source.name}", source)
        elif kind == "select":
            other = self.random.choice([m for m in twins if m.is_input == source.is_input])
            test = self.define(f"arith.cmpi slt, {self.picked()}, %n : index")
            text = f"arith.select {test}, {source.name}, {other.name} : {self.type_of(source)}"
            view = replace(source, name=self.define(text, "view"), roots=source.roots | other.roots)
        else:
            sizes = [self.random.choice([1, (n + 1) // 2, max(n - 2, 1)]) for n in shape]
            view = self.subview(source, sizes, may_drop=True)
        self.memrefs.append(view)
        self.statements(1)

    def copy(self, target=None):
        """Fills all of `target`, or part of some buffer."""
        if target is None:
            source = self.random.choice([m for m in self.memrefs if m.shape and not m.is_input])
            target = self.subview(source, [self.random.randint(1, min(n, 4)) for n in source.shape])
        sources = [
            m
            for m in self.memrefs
            if len(m.shape) == len(target.shape)
            and all(have >= need for have, need in zip(m.shape, target.shape))
            and not m.roots & target.roots
        ]
        if not sources:
            return self.fill(target)
        source = self.subview(self.random.choice(sources), list(target.shape))
        types = f"{self.type_of(source)} to {self.type_of(target)}"
        self.write(f"memref.copy {source.name}, {target.name} : {types}")

    def fill(self, target):
        with self.loops_over(target.shape) as at:
            if self.chance(0.15):
                at = [extent - 1 - index for index, extent in zip(at, target.shape)]
            value = self.read(self.input()) if self.chance(0.6) else self.operand()
            self.store(value, self.place(target, at))
            if len(self.loops) < 3 and self.chance(0.25):
                with self.loop():
                    place = self.place(target, at)
                    self.store(
                        self.mix(self.small(self.load(place)), self.read(self.input())), place
                    )

    @contextmanager
    def allocation(self, *shape):
        op = self.random.choice(["alloc", "alloca"])
        memref = whole(self.fresh("tmp"), *shape)
        self.write(f"{memref.name} = memref.{op}() : {self.type_of(memref)}")
        outer = self.memrefs[:]
        yield memref
        self.memrefs = outer
        if op == "alloc" and self.chance(0.8):
            self.write(f"memref.dealloc {memref.name} : {self.type_of(memref)}")

    def scratch(self):
        with self.allocation(*self.random.choice([(), (1,), (4,), (2, 3), (8,)])) as memref:
            self.copy(memref) if memref.shape and self.chance(0.4) else self.fill(memref)
            self.memrefs.append(memref)
            self.statements(1)
            self.assignment(self.read(memref))

    def shared_scalar(self):
        """Scratch from outside a nest that each iteration overwrites first."""
        with self.allocation(*self.random.choice([(), (), (1,), (3,)])) as memref:
            if is_live_after := self.chance(0.2):
                self.fill(memref)
            for _ in range(self.random.choice([1, 1, 2])):
                with self.loop():
                    self.fill(memref)
                    if self.chance(0.5):
                        self.memrefs.append(memref)
                        self.statements(1)
                    self.assignment(self.read(memref))
            if is_live_after:
                self.assignment(self.read(memref))

    def producer_and_consumer(self):
        shape = self.random.choice([(9,), (10,), (6, 7), (8, 5)])
        with self.allocation(*shape) as memref:
            self.copy(memref) if self.chance(0.1) else self.fill(memref)
            if self.chance(0.2):
                with self.loops_over([n - self.random.randint(0, 1) for n in shape]) as at:
                    self.store(self.mix(self.read(memref, at), "%three"), self.place(memref, at))
            if self.chance(0.15):
                self.statements(1)
            outer = [n - 2 for n in shape] if self.chance(0.7) else []
            has_own_bounds = not outer or self.chance(0.2)
            with self.loops_over(outer), self.loop() if has_own_bounds else nullcontext():
                self.assignment(self.mix(self.read(memref), self.read(memref)))

    @contextmanager
    def product_loop(self, inits=()):
        """A loop over part of `0..SIDE`. An outer loop may bound it, as in a triangle or a band."""
        lower, upper = [Index()], [Index(self.random.choice([1, 2, 3, 5, 6, 8, 11, SIDE]))]
        if self.loops and self.chance(0.3):
            diagonal = Index.of(self.random.choice(self.loops))
            if self.chance(0.2):
                diagonal = SIDE - 1 - diagonal
            lower, upper = self.random.choice(
                [
                    ([diagonal + self.random.randint(0, 1)], [Index(SIDE)]),
                    (lower, [diagonal + self.random.randint(0, 1)]),
                    ([*lower, diagonal - 2], [diagonal + 4, Index(SIDE)]),
                ]
            )
        with self.loop((lower, upper, 1), inits) as opened:
            yield opened

    def product(self, target, i, j, k):
        """`lhs[i, k] * rhs[k, j]` in any layout. A factor may come from `target` itself."""
        sources = [*ARGUMENTS[:2]]
        if target in ARGUMENTS and not self.is_float and self.chance(0.25):
            sources[self.random.randrange(2)] = target
        row = self.fit(i + k, SIDE) if self.chance(0.2) else i
        lhs = self.read(sources[0], self.random.sample([row, k], 2))
        return self.arithmetic("mul", lhs, self.read(sources[1], self.random.sample([k, j], 2)))

    def contraction(self, target=None):
        """A matrix product in any order of its loops."""
        target = target or self.random.choice(ARGUMENTS[2:4])
        with ExitStack() as nest:
            loops = [nest.enter_context(self.product_loop())[0] for _ in range(3)]
            i, j, k = self.random.sample(loops, 3)
            if self.chance(0.1):
                nest.enter_context(self.region(self.condition()))
            place, product = self.place(target, [i, j]), self.product(target, i, j, k)
            self.store(self.arithmetic("add", self.load(place), product), place)

    def inner_product(self, target=None):
        """A matrix product whose sum is innermost, in memory or in `iter_args`."""
        target = target or self.random.choice(ARGUMENTS[2:4])
        with self.product_loop() as (i, _, _), self.product_loop() as (j, _, _):
            place = self.place(target, [i, j])
            inits = ["%three"] if self.chance(0.4) else []
            if not inits:
                self.store("%three", place)
            with self.product_loop(inits) as (k, carried, results):
                product = self.product(target, i, j, k)
                total = self.arithmetic("add", *(carried or [self.load(place)]), product)
                self.give(total) if inits else self.store(total, place)
            if inits:
                self.store(results[0], place)

    def layer(self):
        """A matrix product into scratch, and an epilogue that reads it."""
        with self.allocation(SIDE, SIDE) as sums:
            if is_filled := self.chance(0.3):
                self.fill(sums)
                self.random.choice([self.contraction, self.inner_product])(sums)
            shape = [SIDE, SIDE] if is_filled else [self.random.randint(1, SIDE) for _ in "ij"]
            if not is_filled:
                with self.loops_over(shape) as at:
                    self.store("%three", place := self.place(sums, at))
                    with self.product_loop() as (k, _, _):
                        product = self.product(sums, *at, k)
                        self.store(self.arithmetic("add", self.load(place), product), place)
            with self.loops_over(shape) as at:
                value = self.mix(self.read(sums, at), self.operand())
                self.store(value, self.place(self.random.choice(ARGUMENTS[2:4]), at))

    def biased_sums(self):
        """Sums from zero, to which an element of an argument is added. It may be written too."""
        shape = [self.random.randint(1, 6) for _ in "ij"]
        with self.allocation(*shape) as sums:
            with self.loops_over(shape) as at:
                zero = self.define(f"arith.constant {0.0 if self.is_float else 0} : {self.element}")
                self.store(zero, place := self.place(sums, at))
                with self.product_loop() as (k, _, _):
                    product = self.product(sums, *at, k)
                    self.store(self.arithmetic("add", self.load(place), product), place)
            with self.loops_over(shape) as at:
                bias = self.place(self.random.choice(ARGUMENTS[:3]), self.random.choices(at, k=2))
                terms = self.random.sample([self.place(sums, at), bias], 2)
                value = self.arithmetic(self.random.choice(["add", "sub"]), *map(self.load, terms))
                self.store(value, self.place(self.random.choice(ARGUMENTS[2:4]), at))

    def strided_reads(self):
        """Every second or third element of scratch, whose others may never be written."""
        stride, count = self.random.choice([2, 2, 3]), self.random.randint(4, 8)
        with self.allocation(stride * count) as memref:
            if self.chance(0.5):
                self.fill(memref)
            with self.loops_over([count]) as (i,):
                self.store(self.operand(), self.place(memref, [i * stride]))
            with self.loops_over([count]) as (i,):
                self.store(self.read(memref, [i * stride]), self.place(ARGUMENTS[4], [i]))

    def neighbours(self):
        """Loads of adjacent elements, in any order, with a store among them now and then."""
        source = self.random.choice(ARGUMENTS[:4])
        row, column = (self.fit(self.expression(), SIDE - 3) for _ in range(2))
        value = self.operand()
        for offset in self.random.sample(range(4), self.random.randint(2, 4)):
            value = self.mix(value, self.read(source, [row, column + offset]))
            if self.chance(0.15):
                self.assignment(value)
        self.assignment(value)

    def plain_copy(self):
        """Most often a transposing one."""
        source, target = (
            self.random.choice([m for m in self.memrefs if len(m.shape) == 2 and is_fit(m)])
            for is_fit in (bool, lambda memref: not memref.is_input)
        )
        with self.loops_over([self.random.randint(1, 6) for _ in range(2)]) as loops:
            places = [
                self.place(memref, [self.fit(i, n) for i, n in zip(order, memref.shape)])
                for memref, order in ((source, loops), (target, loops[::-1]))
            ]
            value = self.load(places[0])
            self.store(value if source.is_input else self.small(value), places[1])

    def dot_product(self):
        """Sums of groups of narrow integers, which take all their bits from a product."""
        narrow, group = self.random.choice([("i8", 4), ("i16", 2)])
        name, type_ = self.fresh("narrow"), f"memref<{SIDE}x{2 * SIDE}x{narrow}>"
        self.write(f"{name} = memref.alloca() : {type_}")
        spread = self.define("arith.constant 40503 : i32")
        with self.loops_over([SIDE, 2 * SIDE]) as (i, j):
            wide = self.arithmetic("mul", self.read(self.input(), [i, j % SIDE]), spread)
            value = self.define(f"arith.trunci {wide} : i32 to {narrow}")
            self.write(f"affine.store {value}, {name}[{self.affine_text([i, j])}] : {type_}")

        def product(outer, q):
            factors = []
            for _ in range(2):
                row, place = (self.random.choice([*outer, Index(1)]) for _ in range(2))
                column = place * self.random.choice([group, group, group, 1]) + q
                value = self.define(
                    f"affine.load {name}[{self.affine_text([row, column])}] : {type_}"
                )
                extension = self.random.choice(["extsi", "extui"])
                factors.append(self.define(f"arith.{extension} {value} : {narrow} to i32"))
            return self.arithmetic("mul", *factors)

        with self.loops_over([self.random.randint(1, 5) for _ in range(2)]) as outer:
            place = self.place(ARGUMENTS[4], [self.random.choice(outer)])
            inits = [self.load(place)] if self.chance(0.3) else []
            with self.loop(([Index()], [Index(group)], 1), inits) as (q, carried, results):
                addend = product(outer, q)
                total = self.arithmetic("add", *(carried or [self.load(place)]), addend)
                self.give(total) if inits else self.store(total, place)
            if inits:
                self.store(results[0], place)


def random_program(random: Random):
    """The text of a function `@main`, and arguments for it."""
    g = Generator(random)
    g.write(f"%three = arith.constant {3.0 if g.is_float else 3} : {g.element}")
    if g.is_float:
        g.write("%eleven = arith.constant 11 : i32")
    g.statements(1)
    if len(g.lines) < 12 and g.chance(0.3):
        g.statements(1)
    if not any("affine.for" in line for line in g.lines):
        g.nest()
    parameters = [f"{memref.name}: {g.type_of(memref)}" for memref in ARGUMENTS]
    parameters += [f"%picks: memref<{PICKS}xi32>", *(f"{name}: index" for name in SYMBOLS)]
    text = "\n".join([f"func.func @main({', '.join(parameters)}) {{", *g.lines, "  return", "}\n"])
    numbers = np.random.default_rng(random.getrandbits(32))
    arguments = [numbers.integers(-5, 6, m.shape).astype(DTYPES[g.element]) for m in ARGUMENTS]
    arguments.append(numbers.integers(0, PICKS, PICKS).astype(np.int32))
    arguments += [np.array(random.randint(s.low, s.high), np.int64) for s in SYMBOLS.values()]
    return text, arguments
