"""Any other nest: `conv.recurrence`, which runs the loops in order."""

from xdsl.builder import Builder
from xdsl.ir import SSAValue

from convopt.dialects.conv import RecurrenceOp
from convopt.frontend.linalg.elementwise import ScalarCode
from convopt.frontend.linalg.nest import Nest


def convert_recurrence(builder: Builder, nest: Nest) -> SSAValue:
    body, states, code = nest.body, nest.states, ScalarCode(nest.body.loops)
    copies = {state: code.argument(body.reads[state]) for state in states}
    region = code.end(*code.copy(body, list(states.values()), copies))
    return builder.insert(RecurrenceOp.get(code.reads, body.loops, region)).result
