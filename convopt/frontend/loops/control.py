"""Parallel loops and the rarer ops of `scf`, as `scf.for` and `scf.if`.

A parallel loop becomes an ordinary one. `auto-schedule` then chooses which loops threads share.
"""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects import scf as xdsl_scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from convopt.dialects import affine, scf
from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import identity_of
from convopt.errors import Error
from convopt.frontend.loops.writer import Expansion, Number, Values, Writer

# For each reduction of `affine.parallel`: its op, and the kind of sum that has the same identity.
_REDUCTIONS: dict[str, tuple[Any, str]] = {
    "addf": (arith.AddfOp, "add"),
    "addi": (arith.AddiOp, "add"),
    "mulf": (arith.MulfOp, "mul"),
    "muli": (arith.MuliOp, "mul"),
    "maximumf": (arith.MaximumfOp, "max"),
    "minimumf": (arith.MinimumfOp, "min"),
    "maxs": (arith.MaxSIOp, "max"),
    "mins": (arith.MinSIOp, "min"),
}
# For the others: the op, and its identity.
_OTHER_REDUCTIONS: dict[str, tuple[Any, float]] = {
    "maxnumf": (arith.MaxnumfOp, float("nan")),
    "minnumf": (arith.MinnumfOp, float("nan")),
    "maxu": (arith.MaxUIOp, 0),
    "minu": (arith.MinUIOp, -1),
    "andi": (arith.AndIOp, -1),
    "ori": (arith.OrIOp, 0),
    "xori": (arith.XOrIOp, 0),
}


def _nest(
    w: Writer,
    body: Block,
    bounds: Sequence[Sequence[Number]],
    inits: Values = (),
    combine: Callable[[Writer, int, SSAValue, SSAValue], SSAValue] | None = None,
) -> Values:
    """A loop for each argument of `body`. `combine` adds a yielded value to the total so far."""
    counters: list[SSAValue] = []
    outcome: Values = ()
    for depth, (argument, lower, upper, step) in enumerate(zip(body.args, *bounds)):
        name = argument.name_hint or "i"
        inner, (counter, *carried), results = w.loop(name, lower, upper, step, inits)
        if depth:
            w.give(*results)
        else:
            outcome = results
        w, inits = inner, carried
        counters.append(counter)
    if not counters:
        raise Error("it has no loops")
    yielded = w.inline(body, counters)
    if combine:
        w.give(*(combine(w, n, *pair) for n, pair in enumerate(zip(inits, yielded))))
    return outcome


def _reduction(kind: str, type_: Attribute) -> tuple[Any, float]:
    if kind in _OTHER_REDUCTIONS:
        return _OTHER_REDUCTIONS[kind]
    if kind not in _REDUCTIONS:
        raise Error(f"the reduction '{kind}' has no identity to start from")
    return _REDUCTIONS[kind][0], identity_of(_REDUCTIONS[kind][1], type_)


def _affine_parallel(w: Writer, op: affine.ParallelOp) -> Values:
    def side(is_upper: bool) -> list[SSAValue]:
        maps, operands = op.bounds(is_upper)
        pick = arith.MinSIOp if is_upper else arith.MaxSIOp
        return [w.compute(pick, *w.evaluate(bound, operands)) for bound in maps]

    reductions = list(map(_reduction, op.reduction_kinds, op.result_types))
    inits = [w.emit(number_op(start, t)) for (_, start), t in zip(reductions, op.result_types)]
    bounds = side(False), side(True), [step.value.data for step in op.steps]
    return _nest(
        w, op.body.block, bounds, inits, lambda w, n, *pair: w.compute(reductions[n][0], *pair)
    )


def _scf_parallel(w: Writer, op: scf.ParallelOp) -> Values:
    reduction = op.body.block.last_op
    assert reduction is not None
    return _nest(
        w,
        op.body.block,
        (op.lowerBound, op.upperBound, op.step),
        op.initVals,
        lambda w, n, *pair: w.inline(reduction.regions[n].block, pair)[0],
    )


def _forall(w: Writer, op: scf.ForallOp) -> Values:
    if op.results:
        raise Error("it works on tensors; run convert-linalg-to-conv first")
    return _nest(w, op.body.block, op.bounds)


def _index_switch(w: Writer, op: xdsl_scf.IndexSwitchOp) -> Values:
    def cases_from(w: Writer, position: int) -> Values:
        if position == len(op.case_regions):
            return w.inline(op.default_region.block)
        is_case = w.compare(op.arg, "eq", op.cases.get_values()[position])
        then, otherwise, results = w.branch(is_case, op.result_types)
        then.give(*then.inline(op.case_regions[position].block))
        otherwise.give(*cases_from(otherwise, position + 1))
        return results

    return cases_from(w, 0)


def _scope(w: Writer, op: Operation) -> Values:
    if len(op.regions[0].blocks) != 1:
        raise Error("it must have one block")
    return w.inline(op.regions[0].block)


EXPANSIONS: dict[str, Expansion] = {
    "affine.parallel": _affine_parallel,
    "memref.alloca_scope": _scope,
    "scf.execute_region": _scope,
    "scf.forall": _forall,
    "scf.index_switch": _index_switch,
    "scf.parallel": _scf_parallel,
}
