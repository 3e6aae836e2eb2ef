"""Random chains of tensor and linalg ops, each built together with its value in NumPy."""

import re

import numpy as np
from reference import convolve


def type_of(array, element="f32"):
    return f"tensor<{'x'.join([*map(str, array.shape), element])}>"


def maps(rank, *subscripts):
    loops = ", ".join(f"d{axis}" for axis in range(rank))
    listed = (f"affine_map<({loops}) -> ({', '.join(each)})>" for each in subscripts)
    return f"indexing_maps = [{', '.join(listed)}]"


def plain(rank):
    return [f"d{axis}" for axis in range(rank)]


class Chain:
    """`name` and `value` are the latest tensor. Each method adds an op or a few."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines, self.arguments = [], {}
        self.value = self.numbers(self.random.integers(1, 7, self.random.integers(1, 5)))
        self.name = self.argument(self.value)
        for _ in range(self.random.integers(2, 7)):
            if self.value.size < 2000:
                getattr(self, self.random.choice(STEPS))()

    @property
    def text(self):
        arguments = ", ".join(f"{name}: {type_of(a)}" for name, a in self.arguments.items())
        lines = [f"func.func @main({arguments}) -> {self.type} {{", *self.lines]
        return "\n".join([*lines, f"return {self.name} : {self.type}", "}"])

    @property
    def text_in_a_loop(self):
        """The same ops in a loop of one iteration, where they all become loops on buffers."""
        head, *body, _, _ = self.text.split("\n")
        return f"""{head}
            %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
            %start = tensor.empty() : {self.type}
            %y = scf.for %once = %c0 to %c1 step %c1 iter_args(%old = %start) -> ({self.type}) {{
              {chr(10).join(body)}
              scf.yield {self.name} : {self.type}
            }}
            return %y : {self.type} }}"""

    @property
    def type(self):
        return type_of(self.value)

    def numbers(self, shape):
        return self.random.integers(-9, 10, shape).astype("f")

    def pick(self, low, high):
        return int(self.random.integers(low, high + 1))

    def add(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def become(self, value, text):
        """In `text`, X is the latest tensor, T its type and R the type of `value`."""
        words = {"X": self.name, "T": self.type, "R": type_of(value)}
        self.name = self.add(re.sub(r"\b[XTR]\b", lambda word: words[word[0]], text))
        self.value = value

    def argument(self, array):
        self.arguments[name := f"%x{len(self.arguments)}"] = array
        return name

    def other(self, shape):
        """An argument, a constant, or a constant of one number."""
        array, kind = self.numbers(shape), self.pick(0, 2)
        if kind == 0:
            return self.argument(array), array
        array = array if kind == 1 else np.full_like(array, self.pick(0, 1))
        return self.add(f"arith.constant dense<{array.tolist()}> : {type_of(array)}"), array

    def empty(self, array):
        return self.add(f"tensor.empty() : {type_of(array)}")

    def transpose(self):
        order = self.random.permutation(self.value.ndim).tolist()
        empty = self.empty(value := self.value.transpose(order))
        self.become(value, f"linalg.transpose ins(X : T) outs({empty} : R) permutation = {order}")

    def broadcast(self):
        axis = self.pick(0, self.value.ndim)
        empty = self.empty(value := np.expand_dims(self.value, axis).repeat(self.pick(1, 3), axis))
        self.become(value, f"linalg.broadcast ins(X : T) outs({empty} : R) dimensions = [{axis}]")

    def _groups(self, rank, axis):
        return [
            *([a] for a in range(axis)),
            [axis, axis + 1],
            *([a] for a in range(axis + 2, rank)),
        ]

    def expand(self):
        shape, axis = list(self.value.shape), self.pick(0, self.value.ndim - 1)
        size = shape[axis]
        factor = int(self.random.choice([n for n in range(1, size + 1) if size % n == 0]))
        shape[axis : axis + 1] = factor, size // factor
        text = f"tensor.expand_shape X {self._groups(len(shape), axis)} output_shape {shape}"
        self.become(self.value.reshape(shape), f"{text} : T into R")

    def collapse(self):
        if (rank := len(shape := self.value.shape)) > 1:
            axis = self.pick(0, rank - 2)
            value = self.value.reshape(*shape[:axis], -1, *shape[axis + 2 :])
            self.become(value, f"tensor.collapse_shape X {self._groups(rank, axis)} : T into R")

    def pad(self):
        low, high = self.random.choice([0, 0, 1, 2], (2, self.value.ndim)).tolist()
        fill = self.add(f"arith.constant {float(number := self.pick(0, 1))} : f32")
        arguments = ", ".join(f"%i{axis}: index" for axis in range(self.value.ndim))
        self.become(
            np.pad(self.value, list(zip(low, high)), constant_values=number),
            f"tensor.pad X low{low} high{high} {{ ^bb0({arguments}): tensor.yield {fill} : f32 }}"
            " : T to R",
        )

    def _slice(self, cells):
        lists = zip(*((r.start, len(r), r.step) for r in cells))
        text = " ".join(str(list(each)) for each in lists)
        return tuple(slice(r.start, r.stop, r.step) for r in cells), text

    def extract_slice(self):
        starts = [self.pick(0, n - 1) * self.pick(0, 1) for n in self.value.shape]
        cells = [
            range(at, max(n - self.pick(0, 1), at + 1), self.pick(1, 2))
            for at, n in zip(starts, self.value.shape)
        ]
        place, text = self._slice(cells)
        value = self.value[place]
        if value.ndim > 1 and 1 in value.shape and self.pick(0, 1):
            value = value.squeeze(value.shape.index(1))
        self.become(value, f"tensor.extract_slice X{text} : T to R")

    def insert_slice(self):
        cells, shape = [], []
        for size in self.value.shape:
            at, step, rest = (
                (self.pick(0, 3), self.pick(1, 3), self.pick(0, 4))
                if self.pick(0, 1)
                else (0, 1, 0)
            )
            cells.append(range(at, at + size * step, step))
            shape.append(cells[-1][-1] + 1 + rest)
        (dest, value), (place, text) = self.other(shape), self._slice(cells)
        (value := value.copy())[place] = self.value
        self.become(value, f"tensor.insert_slice X into {dest}{text} : T into R")

    def concat(self):
        axis, (name, array) = self.pick(0, self.value.ndim - 1), self.other(self.value.shape)
        value = np.concatenate([array, self.value], axis)
        self.become(value, f"tensor.concat dim({axis}) {name}, X : (T, T) -> R")

    def _generic(self, value, rank, subscripts, inputs, dest, body, summed=None):
        kinds = ", ".join('"reduction"' if a == summed else '"parallel"' for a in range(rank))
        self.become(
            value,
            f"linalg.generic {{{maps(rank, *subscripts)}, iterator_types = [{kinds}]}} "
            f"{inputs} outs({dest} : R) {{ ^bb0{body} }} -> R",
        )

    def _some_axes(self):
        """Another tensor, its subscripts, and its elements in the shape of the latest one."""
        rank, shape = self.value.ndim, self.value.shape
        axes = self.random.permutation(rank)[: self.pick(1, rank)].tolist()
        name, array = self.other([shape[axis] for axis in axes])
        spread = array[tuple(np.indices(shape)[axis] for axis in axes)]
        return f"ins(X, {name} : T, {type_of(array)})", [f"d{axis}" for axis in axes], spread

    def subtract(self):
        rank, (inputs, subscripts, spread) = self.value.ndim, self._some_axes()
        body = "(%a: f32, %b: f32, %o: f32): %r = arith.subf %a, %b : f32  linalg.yield %r : f32"
        each = [plain(rank), subscripts, plain(rank)]
        self._generic(self.value - spread, rank, each, inputs, self.empty(self.value), body)

    def reduce(self):
        if (rank := self.value.ndim) == 1:
            return
        axis, (inputs, subscripts, spread) = self.pick(0, rank - 1), self._some_axes()
        term, terms = [("mulf", self.value * spread), ("subf", self.value - spread)][
            self.pick(0, 1)
        ]
        dest, start = self.other((sums := terms.sum(axis)).shape)
        body = f"""(%a: f32, %b: f32, %o: f32): %t = arith.{term} %a, %b : f32
            %r = arith.addf %t, %o : f32  linalg.yield %r : f32"""
        each = [plain(rank), subscripts, plain(rank)[:axis] + plain(rank)[axis + 1 :]]
        self._generic(start + sums, rank, each, inputs, dest, body, axis)

    def extract(self):
        """Along one axis, at `(slope * i + offset) / divisor` clamped or wrapped around."""
        rank, axis = self.value.ndim, self.pick(0, self.value.ndim - 1)
        size, slope, offset, divisor = (
            self.value.shape[axis],
            *map(self.pick, (-2, 0, 1), (3, 9, 3)),
        )
        cells = (np.arange(self.pick(1, 12)) * slope + offset) // divisor
        limit, bound, cells = [
            ("minsi", size - 1, cells.clip(0, size - 1)),
            ("remsi", size, cells.clip(0) % size),
        ][self.pick(0, 1)]
        lines = [f"%i{a} = linalg.index {a} : index" for a in range(rank)]
        lines += [
            f"%j = affine.apply affine_map<(i) -> ((i * {slope} + {offset}) floordiv {divisor})>"
            f"(%i{axis})",
            f"%zero = arith.constant 0 : index  %bound = arith.constant {bound} : index",
            f"%k = arith.maxsi %j, %zero : index  %at = arith.{limit} %k, %bound : index",
        ]
        place = ", ".join("%at" if a == axis else f"%i{a}" for a in range(rank))
        lines.append(f"%r = tensor.extract X[{place}] : T  linalg.yield %r : f32")
        value = self.value.take(cells, axis)
        self._generic(
            value, rank, [plain(rank)], "", self.empty(value), "(%o: f32): " + "\n".join(lines)
        )

    def convolve(self):
        """In one dimension. Half of the time the image is first spread, as for a transposed one."""
        while self.value.ndim != 3:
            (self.collapse if self.value.ndim > 3 else self.broadcast)()
        taps, dilation, stride = self.pick(1, 3), self.pick(1, 2), self.pick(1, 2)
        span = (taps - 1) * dilation + 1
        if self.pick(0, 1):
            at, step, stride = self.pick(0, span), self.pick(2, 3), 1
            cells = [
                *map(range, self.value.shape[:2]),
                range(at, at + self.value.shape[2] * step, step),
            ]
            value = np.zeros([*self.value.shape[:2], cells[2][-1] + 1 + self.pick(0, span)], "f")
            (place, text), zeros = (
                self._slice(cells),
                self.add(f"arith.constant dense<0.0> : {type_of(value)}"),
            )
            value[place] = self.value
            self.become(value, f"tensor.insert_slice X into {zeros}{text} : T into R")
        if self.value.shape[2] < span:
            return
        name, weights = self.other([self.pick(1, 4), self.value.shape[1], taps])
        sums = convolve(self.value, weights, [stride], [dilation], [0, 0]).astype("f")
        dest, start = self.other(sums.shape)
        self.become(
            start + sums,
            f"linalg.conv_1d_ncw_fcw {{strides = dense<{stride}> : tensor<1xi64>, "
            f"dilations = dense<{dilation}> : tensor<1xi64>}} "
            f"ins(X, {name} : T, {type_of(weights)}) outs({dest} : R) -> R",
        )

    def pack(self):
        """Into tiles, and perhaps back."""
        array, rank = self.value, self.value.ndim
        axes = self.random.permutation(rank)[: self.pick(1, 2)].tolist()
        tiles, order = [self.pick(1, 4) for _ in axes], self.random.permutation(rank).tolist()
        sizes = [dict(zip(axes, tiles)).get(axis, 1) for axis in range(rank)]
        padded = np.pad(array, [(0, -n % t) for n, t in zip(array.shape, sizes)], constant_values=5)
        split = padded.reshape([k for n, t in zip(padded.shape, sizes) for k in (n // t, t)])
        inner = [*axes, *(axis for axis in range(rank) if axis not in axes)]
        value = split.transpose([2 * a for a in order] + [2 * a + 1 for a in inner])
        value = value.reshape(value.shape[: rank + len(axes)])
        clauses = f"outer_dims_perm = {order} inner_dims_pos = {axes} inner_tiles = {tiles}"
        padding = f"padding_value({self.add('arith.constant 5.0 : f32')} : f32)"
        self.become(value, f"linalg.pack X {padding} {clauses} into {self.empty(value)} : T -> R")
        if self.pick(0, 1):
            self.become(array, f"linalg.unpack X {clauses} into {self.empty(array)} : T -> R")


STEPS = "transpose broadcast expand collapse pad extract_slice insert_slice concat extract pack"
STEPS = [*STEPS.split(), "subtract", "subtract", "reduce", "convolve"]
