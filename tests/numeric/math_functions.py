"""The functions of `expand-math`, compiled alone, with their errors against float64."""

import math

import numpy as np

import convopt

LANES = 8
# What docs/numerics.md promises, in units in the last place.
ULPS = {
    **dict.fromkeys(["exp", "exp2", "log", "log2", "log10", "log1p", "cbrt", "powf", "atan"], 2),
    **dict.fromkeys(["expm1", "erf", "tanh", "sin", "cos", "sinh", "cosh", "atan2"], 3),
    **dict.fromkeys(["asin", "acos", "asinh", "acosh", "atanh", "tan"], 4),
    "remf": 0,
}
BINARY = ("powf", "atan2", "remf")
erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))


def compiled(body, count, **options):
    """A function of two arrays, by vector code that computes %r from %x and %y."""
    array = f"memref<{count}xf32>"
    text = f"""func.func @main(%xs: {array}, %ys: {array}, %rs: {array}) {{
      affine.for %i = 0 to {count} {{
        %x = affine.load %xs[%i] : {array}
        %y = affine.load %ys[%i] : {array}
        {body}
        affine.store %r, %rs[%i] : {array}
      }}
      return
    }}"""
    pipeline = f"loop-vectorize{{loop=i width={LANES}}},expand-math"
    model = convopt.compile(text, pipeline=pipeline, threads=1, **options)

    def run(x, y):
        model(x, y, result := np.empty_like(x))
        return result

    return run


def op_name(name):
    return "arith.remf" if name == "remf" else f"math.{name}"


def call(name):
    return f"%r = {op_name(name)} %x{', %y' * (name in BINARY)} : f32"


def exact(name, x, y):
    function = {"erf": erf, "remf": np.fmod}.get(name) or getattr(np, name.removesuffix("f"))
    with np.errstate(all="ignore"):
        return function(*(a.astype(float) for a in (x, y)[: 1 + (name in BINARY)]))


def ulps(found, expected):
    """The errors. A wrong sign or a wrong NaN is infinite, and infinity counts as 2^128."""
    with np.errstate(all="ignore"):
        a, b = (np.clip(v.astype(float), -(2.0**128), 2.0**128) for v in (found, expected))
        unit = 2.0 ** (np.frexp(np.clip(abs(b), 2.0**-126, 2.0**127))[1] - 24)
        errors = np.where(np.signbit(a) == np.signbit(b), abs(a - b) / unit, np.inf)
    return np.where(np.isnan(a) & np.isnan(b), 0, np.nan_to_num(errors, nan=np.inf))
