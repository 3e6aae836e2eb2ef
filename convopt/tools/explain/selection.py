"""Why a convolution got its algorithm."""

from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.labels import describe_convolution
from convopt.lowering.planning.choices import choices
from convopt.lowering.planning.selection import Decision
from convopt.tools.explain.explanation import Option, Selection


def explain_decision(decision: Decision, wanted: str) -> Selection:
    """`wanted` is the algorithm that was asked for, or auto."""
    excluded = {name: why for name, why in decision.ruled_out.items() if name != wanted}
    found, reasons = choices(decision.main, ALGORITHMS)
    found, reasons = [c for c in found if c.algorithm not in excluded], excluded | reasons
    options: list[Option] = []
    for name in dict.fromkeys(choice.algorithm for choice in found):
        own = [choice for choice in found if choice.algorithm == name]
        options.append(Option(name, str(own[0]), own[0].cycles, len(own)))
    options += [Option(name, unfit=reason) for name, reason in reasons.items()]
    if decision.recorded:
        reason = "a tuning record"
    elif decision.choice.members:
        reason = "the layers run in bands, so that what they pass on stays in the cache"
    elif wanted == decision.choice.algorithm:
        reason = "it was asked for"
    else:
        reason = "the lowest estimate" + (f"; {wanted} does not fit" if wanted != "auto" else "")
    convolution = "; then ".join(describe_convolution(layer.geometry) for layer in decision.layers)
    return Selection(convolution, options, str(decision.choice), reason, bool(decision.recorded))
