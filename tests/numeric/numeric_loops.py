"""Kernels in PolyBench's manner, as Polygeist emits them, and what each computes in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "cases" / "numeric_loops"
KERNELS = {}


@dataclass(frozen=True)
class Kernel:
    """Its arguments are the sizes, then some factors, then the arrays."""

    reference: Callable
    """Takes the factors, and the part of each array that the sizes cover."""
    sizes: dict[str, int]
    """The largest: all axes of an array but the first have these lengths in its type."""
    factors: int
    axes: list[list[str]]

    @property
    def path(self):
        return FOLDER / f"{self.reference.__name__}.mlir"

    def arguments(self, sizes):
        random, arrays = np.random.default_rng(0), []
        for first, *others in self.axes:
            shape = max(sizes[first], 1), *(self.sizes[axis] for axis in others)
            arrays.append(random.uniform(-1, 1, shape))
            if others == [first]:  # A heavy diagonal keeps the solvers stable.
                arrays[-1] += np.eye(*shape) * shape[1]
        return [*sizes.values(), *(1.5, 1.2)[: self.factors], *arrays]

    def check(self, run, sizes):
        """`run` must give the reference's results, and leave the rest of each array alone."""
        found, expected = self.arguments(sizes), self.arguments(sizes)
        run(*found)
        first = len(sizes) + self.factors
        parts = [
            array[tuple(slice(max(sizes[axis], 0)) for axis in axes)]
            for array, axes in zip(expected[first:], self.axes)
        ]
        steps = [sizes["steps"]] if "steps" in sizes else []
        self.reference(*steps, *expected[len(sizes) : first], *parts)
        for ours, right in zip(found[first:], expected[first:]):
            np.testing.assert_allclose(ours, right, rtol=1e-10, atol=1e-10)


def kernel(arrays, factors=0, **sizes):
    def enter(reference):
        axes = [array.split() for array in arrays.split(",")]
        KERNELS[reference.__name__] = Kernel(reference, sizes, factors, axes)

    return enter


@kernel("ni nj, ni nk, nk nj", factors=2, ni=200, nj=220, nk=240)
def gemm(alpha, beta, c, a, b):
    c[:] = alpha * a @ b + beta * c


@kernel("ni nj, ni nk, nk nj, nj nl, ni nl", factors=2, ni=180, nj=190, nk=210, nl=220)
def two_products(alpha, beta, t, a, b, c, d):
    t[:] = alpha * a @ b
    d[:] = t @ c + beta * d


@kernel("n n, n m", factors=2, n=240, m=200)
def syrk(alpha, beta, c, a):
    c[:] = np.tril(alpha * a @ a.T + beta * c) + np.triu(c, 1)


@kernel("m m, m n", factors=1, m=200, n=240)
def trmm(alpha, a, b):
    b[:] = alpha * (b + np.tril(a, -1).T @ b)


@kernel("nr nq np, np np, np", nr=50, nq=40, np=60)
def doitgen(a, c, line):
    a[:] = a @ c
    if a.size:
        line[:] = a[-1, -1]


@kernel("n m, m m, m", factors=1, m=240, n=260)
def covariance(count, data, cov, mean):
    mean[:] = data.sum(axis=0) / count
    data -= mean
    cov[:] = data.T @ data / (count - 1)


@kernel("m n, n, n, m", m=390, n=410)
def atax(a, x, y, t):
    t[:] = a @ x
    y[:] = t @ a


@kernel("n m, m, n, m, n", m=390, n=410)
def bicg(a, s, q, p, r):
    s[:], q[:] = r @ a, a @ p


@kernel("n, n, n, n, n n", n=400)
def mvt(x1, x2, y1, y2, a):
    x1 += a @ y1
    x2 += y2 @ a


@kernel("n n, n, n", n=400)
def trisolv(lower, x, b):
    x[:] = np.linalg.solve(np.tril(lower), b)


@kernel("n n", n=400)
def lu(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@kernel("n n, n n", steps=100, n=250)
def jacobi_2d(steps, a, b):
    for old, new in [(a, b), (b, a)] * steps:
        across = old[1:-1, :-2] + old[1:-1, 1:-1] + old[1:-1, 2:]
        new[1:-1, 1:-1] = 0.2 * (across + old[:-2, 1:-1] + old[2:, 1:-1])


@kernel("nx ny, nx ny, nx ny, steps", steps=100, nx=200, ny=240)
def fdtd_2d(steps, ex, ey, hz, source):
    for step in range(steps):
        ey[:1] = source[step]
        ey[1:] -= 0.5 * np.diff(hz, axis=0)
        ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
        hz[:-1, :-1] -= 0.7 * (np.diff(ex[:-1], axis=1) + np.diff(ey[:, :-1], axis=0))


@kernel("n n", steps=10, n=200)
def seidel_2d(steps, a):
    for _, i, j in np.ndindex(max(steps, 0), *(max(n - 2, 0) for n in a.shape)):
        a[i + 1, j + 1] = a[i : i + 3, j : j + 3].sum() / 9
