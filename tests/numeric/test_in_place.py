"""Loops on tensors update buffers in place. No tensor that is read later may change by that."""

import random

import numpy as np
import pytest

import convopt

WHOLE, PART = "tensor<6xf32>", "tensor<2xf32>"


class Updates:
    """Random ops on earlier tensors, as MLIR and as Python, in which arrays are never changed."""

    def __init__(self, seed):
        self.random, self.mlir, self.python = random.Random(seed), [], []
        self.results = self.loop({WHOLE: ["x", "y"], PART: []}, ["0", "2"], 0)

    def add(self, depth, mlir, python):
        self.mlir.append(mlir)
        self.python.append("    " * depth + python)

    def recent(self, names):
        return self.random.choice(names[-1:] if self.random.random() < 0.5 else names)

    def loop(self, tensors, offsets, depth):
        n, (a, b) = len(self.mlir), (self.recent(tensors[WHOLE]) for _ in range(2))
        header = f"iter_args(%a{n} = %{a}, %b{n} = %{b}) -> ({WHOLE}, {WHOLE})"
        self.add(
            depth,
            f"%p{n}, %q{n} = scf.for %i{n} = %0 to %2 step %1 {header} {{",
            f"p{n}, q{n} = {a}, {b}",
        )
        self.add(depth, "", f"for i{n} in range(2):")
        self.add(depth + 1, "", f"a{n}, b{n} = p{n}, q{n}")
        is_closed = self.random.random() < 0.6  # Then more of the tensors die in the body.
        inner = {kind: [] if is_closed else list(names) for kind, names in tensors.items()}
        inner[WHOLE] += [f"a{n}", f"b{n}"]
        for _ in range(self.random.randint(2, 7)):
            self.step(inner, [*offsets[-1:], f"i{n}"], depth + 1)
        a, b = (self.recent(inner[WHOLE]) for _ in range(2))
        self.add(depth + 1, f"scf.yield %{a}, %{b} : {WHOLE}, {WHOLE} }}", f"p{n}, q{n} = {a}, {b}")
        return [f"p{n}", f"q{n}"]

    def step(self, tensors, offsets, depth):
        new, at, whole = (
            f"v{len(self.mlir)}",
            self.random.choice(offsets),
            self.recent(tensors[WHOLE]),
        )
        kind = self.random.choice(["extract", "insert", PART, PART, WHOLE, "loop"])
        if kind == "loop" and depth < 2:
            tensors[WHOLE] += self.loop(tensors, offsets, depth)
        elif kind in ("extract", "loop") or not tensors[PART]:
            op = f"tensor.extract_slice %{whole}[%{at}] [2] [1] : {WHOLE} to {PART}"
            self.add(depth, f"%{new} = {op}", f"{new} = {whole}[{at}:{at} + 2]")
            tensors[PART].append(new)
        elif kind == "insert":
            part = self.recent(tensors[PART])
            op = f"tensor.insert_slice %{part} into %{whole}[%{at}] [2] [1] : {PART} into {WHOLE}"
            self.add(
                depth,
                f"%{new} = {op}",
                f"{new} = np.r_[{whole}[:{at}], {part}, {whole}[{at} + 2:]]",
            )
            tensors[WHOLE].append(new)
        else:
            old = self.recent(tensors[kind])
            body = "(%e: f32): %s = arith.addf %e, %one : f32  linalg.yield %s : f32"
            nest = '{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}'
            op = f"linalg.generic {nest} outs(%{old} : {kind}) {{ ^bb0{body} }} -> {kind}"
            self.add(depth, f"%{new} = {op}", f"{new} = {old} + 1")
            tensors[kind].append(new)


@pytest.mark.parametrize("seed", range(60))
def test_random_updates(seed):
    updates = Updates(seed)
    numbers = [f"%{n} = arith.constant {n} : index" for n in range(3)]
    lines = [f"func.func @main(%x: {WHOLE}, %y: {WHOLE}) -> ({WHOLE}, {WHOLE}) {{", *numbers]
    lines += ["%one = arith.constant 1.0 : f32", *updates.mlir]
    lines.append(f"return %{', %'.join(updates.results)} : {WHOLE}, {WHOLE} }}")
    x, y = np.arange(12, dtype="f").reshape(2, 6) * 100
    exec("\n".join(updates.python), values := {"np": np, "x": x.copy(), "y": y.copy()})
    model = convopt.compile(
        "\n".join(lines), backend="numpy" if seed % 6 else "native", pipeline=""
    )
    np.testing.assert_array_equal(model(x, y), [values[name] for name in updates.results])
