"""The parts of a random program: subscripts, accesses, bounds, loops, conditions and views."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random

from convopt.dialects.index import Index, Interval
from convopt.dialects.types import row_major_strides

SIDE = 12
PICKS = 8
"""The length of `%picks`, whose elements are subscripts below this number."""
SYMBOLS = {"%n": Interval(0, 6), "%m": Interval(-2, 3)}


@dataclass(frozen=True)
class Memref:
    name: str
    shape: tuple[int, ...]
    roots: frozenset[str]
    """The allocations or arguments that it may refer to."""
    strides: tuple[int, ...] | None = None
    """None for the default layout."""
    is_input: bool = False
    """An input is never written, so its elements stay small."""


def whole(name, *shape, is_input=False):
    return Memref(name, shape, frozenset([name]), is_input=is_input)


ARGUMENTS = [
    whole("%X", SIDE, SIDE, is_input=True),
    whole("%Y", SIDE, SIDE, is_input=True),
    whole("%A", SIDE, SIDE),
    whole("%B", SIDE, SIDE),
    whole("%C", 2 * SIDE),
    whole("%S"),
]


class Writer:
    """Writes ops, and knows what is in scope and the range of each index."""

    def __init__(self, random: Random):
        self.random = random
        self.element = random.choice(["i32"] * 5 + ["i64", "f32", "f32", "f64"])
        self.is_float = self.element[0] == "f"
        self.lines, self.count, self.indent = [], 0, 1
        self.ranges = dict(SYMBOLS)
        self.loops, self.memrefs, self.values = [], list(ARGUMENTS), []

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.count += 1
        return f"%{stem}{self.count}"

    def write(self, line):
        self.lines.append("  " * self.indent + line)

    def define(self, text, stem="v"):
        self.write(f"{(name := self.fresh(stem))} = {text}")
        return name

    @contextmanager
    def region(self, header):
        self.write(header + " {")
        outer = self.loops[:], self.memrefs[:], self.values[:]
        self.indent += 1
        yield
        self.indent -= 1
        self.loops, self.memrefs, self.values = outer
        self.write("}")

    def type_of(self, memref):
        layout = "" if memref.strides is None else f", strided<{list(memref.strides)}, offset: ?>"
        return f"memref<{''.join(f'{n}x' for n in memref.shape)}{self.element}{layout}>"

    def span(self, index):
        return index.interval(self.ranges.__getitem__)

    def applied(self, kind, indices, suffixes=None):
        """An affine map or set with its operands. A map may have an operand that it ignores."""
        used = {variable for index in indices for variable in index.variables()}
        dims = [loop for loop in self.loops if loop in used or self.chance(0.1)]
        symbols = sorted(used - set(dims))
        names = {v: f"d{p}" for p, v in enumerate(dims)} | {
            v: f"s{p}" for p, v in enumerate(symbols)
        }
        texts = [i.format(names.get) + s for i, s in zip(indices, suffixes or [""] * len(indices))]
        space = f"({', '.join(map(names.get, dims))})[{', '.join(map(names.get, symbols))}]"
        body = f"{space} {'->' if kind == 'map' else ':'} ({', '.join(texts)})"
        return f"affine_{kind}<{body}>({', '.join(dims)})[{', '.join(symbols)}]"

    def expression(self):
        """Some function of the loops and symbols."""
        random = self.random
        index = Index(random.randint(-2, 2))
        for loop in random.sample(self.loops, min(len(self.loops), random.choice([1, 1, 2]))):
            index += Index.of(loop) * random.choice([1, 1, 1, -1, 2])
        if self.chance(0.15) or not self.loops:
            index += Index.of(random.choice(list(SYMBOLS)))
        if self.chance(0.2):
            divisor = random.randint(2, 4)
            index = index // divisor if self.chance(0.5) else index % divisor
        return index

    def fit(self, index, extent):
        """`index`, moved or wrapped into `0..extent`."""
        span = self.span(index)
        if (room := extent - 1 - (span.high - span.low)) < 0:
            return index % extent
        return index - span.low + self.random.randint(0, min(room, 2))

    def subscripts(self, memref):
        """Most often the innermost loops in order, as people write them."""
        plain = ([None] * len(memref.shape) + self.loops)[len(self.loops) :]
        if self.chance(0.2):
            self.random.shuffle(plain)
        return [
            self.fit(Index.of(loop) if loop and self.chance(0.75) else self.expression(), extent)
            for loop, extent in zip(plain, memref.shape)
        ]

    def index_value(self, index):
        if index.single_term in self.ranges:
            return index.single_term
        if (index - index.constant).single_term in self.ranges and self.chance(0.5):
            offset = self.define(f"arith.constant {index.constant} : index")
            return self.define(f"arith.addi {index.variables()[0]}, {offset} : index")
        return self.define(f"affine.apply {self.applied('map', [index])}")

    def picked(self):
        """An index below `PICKS` that only the data decide."""
        at = self.fit(self.expression(), PICKS)
        pick = self.define(f"affine.load %picks[{self.affine_text([at])}] : memref<{PICKS}xi32>")
        return self.define(f"arith.index_cast {pick} : i32 to index")

    def affine_text(self, indices):
        def name(variable):
            return f"symbol({variable})" if variable in SYMBOLS else variable

        return ", ".join(index.format(name) for index in indices)

    def place(self, memref, subscripts=None):
        """The dialect and the text of an access to one element."""
        is_free = subscripts is None
        subscripts = self.subscripts(memref) if is_free else subscripts
        if self.chance(0.85):
            text = self.affine_text(subscripts)
            return "affine", f"{memref.name}[{text}] : {self.type_of(memref)}"
        values = [self.index_value(index) for index in subscripts]
        if is_free and values and self.chance(0.5):
            axis = self.random.randrange(len(values))
            if memref.shape[axis] >= PICKS and self.chance(0.7):
                values[axis] = self.picked()
            else:
                limits = [subscripts[axis], Index(self.random.randrange(memref.shape[axis]))]
                op = self.random.choice(["min", "max"])
                values[axis] = self.define(f"affine.{op} {self.applied('map', limits)}")
        return "memref", f"{memref.name}[{', '.join(values)}] : {self.type_of(memref)}"

    def load(self, place):
        return self.define(f"{place[0]}.load {place[1]}")

    def store(self, value, place):
        self.write(f"{place[0]}.store {value}, {place[1]}")

    def arithmetic(self, op, lhs, rhs):
        integer, floating = {"max": ("maxsi", "maximumf"), "min": ("minsi", "minimumf")}.get(
            op, (op + "i", op + "f")
        )
        name = floating if self.is_float else integer
        return self.define(f"arith.{name} {lhs}, {rhs} : {self.element}")

    def small(self, value):
        """Keeps floats far from the size at which they would round."""
        if not self.is_float:
            return value
        integer = self.define(f"arith.fptosi {value} : {self.element} to i32")
        rest = self.define(f"arith.remsi {integer}, %eleven : i32")
        return self.define(f"arith.sitofp {rest} : i32 to {self.element}")

    def pick_memref(self, is_written=False):
        """The latest, such as a view or a temporary, is the most likely."""
        usable = [m for m in self.memrefs if not (is_written and m.is_input)]
        is_own = usable[-1] not in ARGUMENTS and self.chance(0.5)
        return usable[-1] if is_own else self.random.choice(usable)

    def read(self, memref, subscripts=None):
        value = self.load(self.place(memref, subscripts))
        return value if memref.is_input else self.small(value)

    def operand(self):
        if self.values and self.chance(0.4):
            return self.random.choice(self.values[-3:])
        if self.loops and self.chance(0.1):
            integer = "i32" if self.is_float else self.element
            value = self.define(
                f"arith.index_cast {self.random.choice(self.loops)} : index to {integer}"
            )
            if self.is_float:
                return self.define(f"arith.sitofp {value} : i32 to {self.element}")
            return value
        return self.read(self.pick_memref() if self.chance(0.6) else self.input())

    def input(self):
        return self.random.choice(ARGUMENTS[:2])

    def mix(self, first, second):
        """`3 * first - second`, which neither commutes nor associates."""
        return self.small(self.arithmetic("sub", self.arithmetic("mul", first, "%three"), second))

    def bounds(self):
        """The lower bounds, the upper bounds and the step of a new loop."""
        random = self.random
        start = random.choice([0, 0, 0, 0, 1, 2, -3])
        lower, upper = [Index(start)], [Index(start + random.choice([0, 1, 2, 3, 4, 4, 5, 6, 7]))]
        if self.chance(0.3):
            side, bound = random.choice([lower, upper, upper]), self.expression()
            if self.chance(0.5) or self.span(bound).high - self.span(bound).low > 8:
                side.append(bound)
            elif self.chance(0.7):
                side[0] = bound
            else:
                lower, upper = [bound], [bound + random.randint(1, 4)]
        return lower, upper, random.choice([1, 1, 1, 1, 1, 1, 2, 3])

    @contextmanager
    def loop(self, bounds=None, inits=()):
        """Gives the induction variable, the carried values and the results."""
        lower, upper, step = bounds or self.bounds()
        name = self.fresh("i")
        carried, results = ([self.fresh(stem) for _ in inits] for stem in ("acc", "r"))

        def bound(keyword, indices):
            if len(indices) == 1 and indices[0].is_constant:
                return indices[0].constant
            return f"{keyword} {self.applied('map', indices)}"

        header = f"affine.for {name} = {bound('max', lower)} to {bound('min', upper)} step {step}"
        if inits:
            pairs = ", ".join(f"{a} = {init}" for a, init in zip(carried, inits))
            types = ", ".join([self.element] * len(inits))
            header = f"{', '.join(results)} = {header} iter_args({pairs}) -> ({types})"
        low = max(self.span(index).low for index in lower)
        high = min(self.span(index).high for index in upper) - 1
        self.ranges[name] = Interval(low, max(low, high))
        with self.region(header):
            self.loops.append(name)
            yield Index.of(name), carried, results

    @contextmanager
    def loops_over(self, shape):
        if not shape:
            yield []
            return
        bounds = [Index()], [Index(shape[0])], 1
        with self.loop(bounds) as (first, _, _), self.loops_over(shape[1:]) as others:
            yield [first, *others]

    def condition(self):
        indices = [self.expression() for _ in range(self.random.choice([1, 1, 2]))]
        indices = [index * self.random.choice([1, -1]) + 1 for index in indices]
        kinds = [" == 0" if self.chance(0.15) else " >= 0" for _ in indices]
        return f"affine.if {self.applied('set', indices, kinds)}"

    def give(self, *values):
        self.write(f"affine.yield {', '.join(values)} : {', '.join([self.element] * len(values))}")

    def subview(self, source, sizes, may_drop=False):
        steps = [
            2 if 2 * size <= extent and self.chance(0.25) else 1
            for size, extent in zip(sizes, source.shape)
        ]
        offsets = []
        for size, step, extent in zip(sizes, steps, source.shape):
            room = extent - (size - 1) * step
            offset = self.fit(self.expression() if self.chance(0.6) else Index(), room)
            offsets.append(
                self.index_value(offset if not offset.is_constant else Index.of("%m") % room)
            )
        strides = [a * b for a, b in zip(source.strides or row_major_strides(source.shape), steps)]
        dropped = int(may_drop and len(sizes) == 2 and sizes[0] == 1 < sizes[1])
        view = replace(source, shape=tuple(sizes[dropped:]), strides=tuple(strides[dropped:]))
        return self.alias(
            view, f"memref.subview {source.name}[{', '.join(offsets)}] {sizes} {steps}", source
        )

    def alias(self, view, text, source):
        types = (
            f"{self.type_of(source)} {'into' if '_shape' in text else 'to'} {self.type_of(view)}"
        )
        return replace(view, name=self.define(f"{text} : {types}", "view"))
