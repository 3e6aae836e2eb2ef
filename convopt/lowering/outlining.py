"""Moving stages, and whole kernels, into one `conv.kernel`."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.calls import CONVOLUTIONS
from convopt.dialects.conv import KernelOp, YieldOp
from convopt.ir.editing import erase, insert_before
from convopt.lowering.labels import convolutions_in


def outline(ops: Sequence[Operation], name: str, *description: Any) -> KernelOp:
    """The kernel stands where the last op stood. `description` is as for `KernelOp.get`.

    Its results are those of the last op, so nothing else may use those of the others.
    """
    last, body = ops[-1], Block([end := YieldOp()])
    following = last.next_op
    assert following is not None
    convolutions = [phrase for op in ops for phrase in convolutions_in(op)]
    yielded: Sequence[SSAValue] = ()
    for op in ops:
        yielded = _dissolve(op, end) if isinstance(op, KernelOp) else op.results
        if op.parent is not None:
            insert_before(end, op)
    uses = [list(value.uses) for value in yielded]
    end.operands = yielded
    used = (value for op in body.ops for value in op.operands)
    inputs = [value for value in used if getattr(value.owner, "parent", None) is not body]
    insert_before(following, kernel := KernelOp.get(name, inputs, body, *description))
    kernel.location = last.location
    if convolutions:
        kernel.attributes[CONVOLUTIONS] = StringAttr("; ".join(convolutions))
    for result, value, outside in zip(kernel.results, yielded, uses):
        result.name_hint = value.name_hint
        for use in outside:
            use.operation.operands[use.index] = result
    return kernel


def _dissolve(kernel: KernelOp, before: Operation) -> Sequence[SSAValue]:
    """Put its stages in front of `before`. Returns what stands for its results there."""
    yielded = list(kernel.yielded)
    insert_before(before, *kernel.stages)
    for old, new in zip((*kernel.body.block.args, *kernel.results), (*kernel.operands, *yielded)):
        old.replace_all_uses_with(new)
    erase(kernel)
    return yielded
