"""Any other nest: `conv.recurrence`, which runs the loops in order."""

from xdsl.builder import Builder
from xdsl.ir import Region, SSAValue

from convopt.dialects.conv import RecurrenceOp, YieldOp
from convopt.frontend.linalg.elementwise import ScalarCode
from convopt.frontend.linalg.nest import Nest


def convert_recurrence(builder: Builder, nest: Nest) -> SSAValue:
    states, code = nest.states, ScalarCode()
    copies = {state: code.argument(nest.reads[state]) for state in states}
    code.block.add_op(YieldOp(*code.copy(builder, nest, list(states.values()), copies)))
    return builder.insert(RecurrenceOp.get(code.reads, nest.declared, Region(code.block))).result
