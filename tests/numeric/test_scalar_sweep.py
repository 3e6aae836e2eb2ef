"""Each scalar op on the edge values of each type, against mlir-runner.

All ops on one type share one loop. Operands that give an undefined result are replaced.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pytest
from upstream import DTYPES, needs_runner, run_on_memrefs, shaped
from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS

import convopt
from convopt.runtime.interpreter.scalars import FUNCTIONS

pytestmark = needs_runner

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = {"f16": 16, "f32": 32, "f64": 64}
LANES, EDGES = 8, 24
COUNT = EDGES**2

# The C library computes these, to within a few units in the last place.
APPROXIMATE = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf exp exp2 expm1 log log10
    log1p log2 powf sin sinh tan tanh"""


@dataclass
class Case:
    op: str
    operands: list
    result: str
    types: str = "{source}"
    """What follows the colon."""


def edge_values(element):
    if element in FLOATS:
        info = np.finfo(DTYPES[element])
        exact = 2.0**info.nmant
        sizes = [0, 0.5, 1, 2.5, np.inf, info.max, info.smallest_subnormal, exact / 2 + 0.5]
        others = [np.nan, 1.5, 0.5 - info.eps / 4, 1 + info.eps, info.tiny, 255.5, -128.5, 0.1]
        return np.array([*sizes, *(-size for size in sizes), *others], info.dtype)
    bits = INTEGERS[element]
    top = 1 << bits - 1
    numbers = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, 100, -128, 255, 256, 2049, 65519, 65520]
    # The last two round wrongly to f32 by way of f64.
    numbers += [top, top - 1, top + 1, top >> 1, 2**24 + 1, 2**32, 2**60 + 2**36 + 1, -1 - 2**39]
    wrapped = [(number + top) % (2 * top) - top for number in numbers]
    return np.array(wrapped).astype(DTYPES[element])


def pairs(element):
    return [np.array(side) for side in zip(*product(edge_values(element), repeat=2))]


def where_defined(is_defined, *operands):
    return [np.where(is_defined, x, x[np.argmax(is_defined)]) for x in operands]


def integer_cases(element):
    (a, b), bits = pairs(element), INTEGERS[element]
    exact = [(-x.astype(int) if element == "i1" else x).astype(object) for x in (a, b)]
    fits = lambda number: (-(1 << bits - 1) <= number) & (number < 1 << bits - 1)  # noqa: E731
    # Native code reports an index that overflows.
    domains = {
        name: fits(function(*exact)) | (element != "index")
        for name, function in (("addi", np.add), ("subi", np.subtract), ("muli", np.multiply))
    }
    domains |= dict.fromkeys(("andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"), a == a)
    domains |= dict.fromkeys(("divui", "remui", "ceildivui"), b != 0)
    divides = (b != 0) & (fits(-exact[0]) | (exact[1] != -1))
    domains |= dict.fromkeys(("divsi", "remsi", "ceildivsi", "floordivsi"), divides)
    domains |= dict.fromkeys(("shli", "shrsi", "shrui"), (exact[1] >= 0) & (exact[1] < bits))
    for name, domain in domains.items():
        yield Case(f"arith.{name}", where_defined(domain.astype(bool), a, b), element)
    for name in ("absi", "ctlz", "cttz", "ctpop"):
        yield Case(f"math.{name}", [a], element)
    for predicate in CMPI_COMPARISON_OPERATIONS:
        yield Case(f"arith.cmpi {predicate},", [a, b], "i1")
    for other, width in INTEGERS.items():
        if "index" in (element, other):
            names = ("index_cast", "index_castui") * (other != element)
        else:
            names = ("extsi", "extui") * (width > bits) + ("trunci",) * (width < bits)
        yield from (cast(name, a, other) for name in names)
    for other, width in FLOATS.items() if element != "index" else ():
        names = ("sitofp", "uitofp") + ("bitcast",) * (width == bits)
        yield from (cast(name, a, other) for name in names)


def cast(name, operand, to):
    return Case(f"arith.{name}", [operand], to, "{source} to {result}")


def fma_operands(element):
    """Products that cancel, and sums that lie a hair beside a tie."""
    dtype, random = np.dtype(DTYPES[element]), np.random.default_rng(0)
    info, (a, b) = np.finfo(dtype), pairs(element)
    yield [a, b, random.permutation(a)]
    yield [a, b, -(a * b)]
    x, y, z = random.standard_normal((3, COUNT)).astype(dtype)
    yield [x, y, -(x * y)]
    yield [x, y, z]
    hair, signs = info.eps * random.integers(1, 4, COUNT), random.choice([-1, 1], COUNT)
    for c in (
        z,
        random.integers(1 << info.nmant - 1, 1 << info.nmant, COUNT) * info.tiny * info.eps,
    ):
        step = np.spacing(np.abs(c := c.astype(dtype))).astype(float)
        root = 2.0 ** (np.log2(step) // 2)
        yield [
            (root * (1 + hair) * signs).astype(dtype),
            (step / root / 2 * (1 - hair)).astype(dtype),
            c,
        ]


def float_cases(element):
    (a, b), bits = pairs(element), FLOATS[element]
    for name in ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"]:
        yield Case(f"arith.{name}", [a, b], element)
    for name in ("maxnumf", "minnumf"):  # Of two zeros, they may give either.
        yield Case(f"arith.{name}", where_defined((a != 0) | (b != 0), a, b), element)
    yield Case("arith.negf", [a], element)
    yield Case("math.copysign", [a, b], element)
    for name in ["absf", "ceil", "floor", "round", "roundeven", "rsqrt", "sqrt", "trunc"]:
        yield Case(f"math.{name}", [a], element)
    yield from (Case("math.fma", operands, element) for operands in fma_operands(element))
    for predicate in CMPF_COMPARISON_OPERATIONS:
        yield Case(f"arith.cmpf {predicate},", [a, b], "i1")
    for other, width in FLOATS.items():
        if width != bits:
            hair = a * (1 + np.finfo(DTYPES[other]).eps.astype(a.dtype) / 2) + b * 2**-20 * 2**-20
            yield from (cast("extf" if width > bits else "truncf", x, other) for x in (a, hair))
    for other, width in list(INTEGERS.items())[:-1]:
        for name, least in (("fptosi", -(2.0 ** (width - 1))), ("fptoui", 0)):
            large = np.where(b > 1, (least + 2.0**width * 0.75), a).astype(a.dtype)
            whole = np.trunc(large.astype(float))
            is_defined = (least <= whole) & (whole < least + 2.0**width)
            yield cast(name, *where_defined(is_defined, large), other)
        if width == bits:
            yield cast("bitcast", a, other)


def approximate_cases(element):
    a, b = pairs(element)
    for name in APPROXIMATE.split():
        yield Case(f"math.{name}", [a, b] if name in ("atan2", "powf") else [a], element)


def program(cases, source, lanes=1):
    """The text, its arrays and their element types. Case `n` writes row `n` of its type's array."""
    operands = np.stack([operand for case in cases for operand in case.operands])
    assert operands.dtype == DTYPES[source]
    counts = Counter(case.result for case in cases)
    arrays = {f"%{e}": np.zeros((n, COUNT), DTYPES[e]) for e, n in counts.items()}
    arrays, elements = {"%x": operands, **arrays}, [source, *counts]
    types = {n: shaped("memref", a, e) for (n, a), e in zip(arrays.items(), elements)}
    prefix, read, written = "affine.vector_" if lanes > 1 else "affine.", 0, Counter()

    def of(element):
        return f"vector<{lanes}x{element}>" if lanes > 1 else element

    def access(array, row, element):
        return f"{array}[{row}, %i] : {types[array]}" + f", {of(element)}" * (lanes > 1)

    lines = [f"func.func @main({', '.join(f'{n}: {t}' for n, t in types.items())}) {{"]
    lines.append(f"affine.for %i = 0 to {COUNT} step {lanes} {{")
    for n, case in enumerate(cases):
        rows, result = range(read, read := read + len(case.operands)), case.result
        lines += [f"%x{row} = {prefix}load {access('%x', row, source)}" for row in rows]
        signature = case.types.format(source=of(source), result=of(result))
        names = ", ".join(f"%x{row}" for row in rows)
        if case.op == "arith.select":
            less = "arith.cmpf olt" if source in FLOATS else "arith.cmpi slt"
            lines.append(f"%less{n} = {less}, {names} : {signature}")
            names, signature = f"%less{n}, {names}", f"{of('i1')}, {signature}"
        lines.append(f"%y{n} = {case.op} {names} : {signature}")
        lines.append(f"{prefix}store %y{n}, {access(f'%{result}', written[result], result)}")
        written[result] += 1
    return "\n".join([*lines, "}", "return }"]), list(arrays.values()), elements


def by_case(cases, arrays, elements):
    rows = {element: iter(array) for array, element in zip(arrays[1:], elements[1:])}
    return [next(rows[case.result]) for case in cases]


@cache
def expectations(source):
    """Each case, and what upstream computes. Its own expansions of log1p and expm1 lose digits."""
    with np.errstate(all="ignore"):
        groups = {"": list((float_cases if source in FLOATS else integer_cases)(source))}
    groups[""].append(Case("arith.select", pairs(source), source))
    if source in FLOATS:
        groups["--convert-math-to-libm"] = list(approximate_cases(source))
    expected = []
    for passes, cases in groups.items():
        text, arrays, elements = program(cases, source)
        expected += by_case(cases, run_on_memrefs(text, arrays, elements, passes), elements)
    return [case for cases in groups.values() for case in cases], expected


def differs(found, expected, ulps=0):
    if expected.dtype.kind != "f":
        return found != expected
    with np.errstate(all="ignore"):
        is_near = (found == expected) | (abs(found - expected) <= ulps * abs(np.spacing(expected)))
    is_same = is_near & (np.signbit(found) == np.signbit(expected))
    return ~(is_same | np.isnan(found) & np.isnan(expected))


FORMS = {"scalar": (1, ""), "vector": (LANES, "expand-math")}
FORMS["vectorized"] = 1, f"loop-vectorize{{loop=i width={LANES}}}"


@pytest.mark.parametrize("backend", ("native", "numpy"))
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", DTYPES)
def test_ops_agree_with_upstream(source, form, backend):
    (cases, expected), (lanes, pipeline) = expectations(source), FORMS[form]
    text, arrays, elements = program(cases, source, lanes)
    convopt.compile(text, pipeline=pipeline, backend=backend, threads=1)(*arrays)
    faults = []
    for case, found, wanted in zip(cases, by_case(cases, arrays, elements), expected, strict=True):
        ulps = 4 * (case.op.removeprefix("math.") in APPROXIMATE.split())
        for at in np.flatnonzero(differs(found, wanted, ulps))[:2]:
            operands = ", ".join(str(operand[at]) for operand in case.operands)
            faults.append(
                f"{case.op} {operands} is the {case.result} {wanted[at]}, not {found[at]}"
            )
    assert not faults, "\n".join(faults)


def test_the_sweep_has_every_op_that_runs():
    swept = {case.op.split()[0] for source in ("i8", "f32") for case in expectations(source)[0]}
    assert set(FUNCTIONS) - swept == {"vector.fma"}  # The vectorizer makes it of math.fma.


def reductions(element):
    kinds = "add mul minimumf maximumf minnumf maxnumf"
    kinds = (kinds if element in FLOATS else "add mul and or xor minsi maxsi minui maxui").split()
    random, edges = np.random.default_rng(0), edge_values(element)
    rows = random.choice(edges[edges != 0] if element in FLOATS else edges, (64, LANES + 1))
    if element in FLOATS:  # The order of these sums shows.
        rows[32:] = random.standard_normal((32, LANES + 1)) * 2.0 ** random.integers(
            -3, 4, LANES + 1
        )
        rows[0] = -0.0
    results = np.zeros((len(rows), 2 * len(kinds)), rows.dtype)
    x, y = (shaped("memref", array, element) for array in (rows, results))
    vector = f"vector<{LANES}x{element}>"
    lines = [f"func.func @main(%x: {x}, %y: {y}) {{ affine.for %i = 0 to {len(rows)} {{"]
    lines += [f"%x{n} = affine.load %x[%i, {n}] : {x}" for n in range(LANES + 1)]
    lines.append(f"%v0 = vector.broadcast %x0 : {element} to {vector}")
    for n in range(1, LANES):
        lines.append(f"%v{n} = vector.insert %x{n}, %v{n - 1}[{n}] : {element} into {vector}")
    for n, (kind, start) in enumerate(product(kinds, ("", f", %x{LANES}"))):
        reduction = f"vector.reduction <{kind}>, %v{LANES - 1}{start} : {vector} into {element}"
        lines += [f"%y{n} = {reduction}", f"affine.store %y{n}, %y[%i, {n}] : {y}"]
    return "\n".join([*lines, "}", "return }"]), rows, results


@pytest.mark.parametrize("element", DTYPES)
def test_vector_reductions_agree_with_upstream(element):
    text, rows, results = reductions(element)
    _, expected = run_on_memrefs(text, [rows, results], [element] * 2)
    for backend in ("native", "numpy"):
        convopt.compile(text, backend=backend, threads=1)(rows, found := results.copy())
        assert not np.argwhere(differs(found, expected)).tolist(), backend
