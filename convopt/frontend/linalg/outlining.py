"""Moving an op that no stage expresses into a function of plain loops.

    %y = linalg.generic ... tensor.extract %table[%i] ...   ->   %y = call @generic(%table, %ids)

The function takes and returns tensors, so the ops around the call stay as they are.
"""

from collections.abc import Sequence

from xdsl.dialects import arith, bufferization, func, memref
from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.analysis.accesses import is_harmless
from convopt.analysis.nesting import free_values
from convopt.dialects.constants import number_op
from convopt.dialects.index import Index
from convopt.dialects.names import fresh_name, function_of, settle_names, walk
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg import buffered_control, buffered_ops
from convopt.frontend.linalg.bufferization import Bufferizer, is_tensor
from convopt.frontend.linalg.buffers import View, fixed
from convopt.frontend.linalg.producers import uniform_value
from convopt.ir.editing import block_of, erase, insert_before


def outline(op: Operation) -> Sequence[SSAValue]:
    """Put a call in front of `op` that gives the same results, and return those."""
    caller = function_of(op)
    for constant in [inner for inner in walk(op) if isinstance(inner, arith.ConstantOp)]:
        if is_tensor(constant.result):
            insert_before(op, constant)
    numbers = {value: uniform_value(value) for value in free_values(op)}
    passed = [value for value, number in numbers.items() if number is None]
    block = Block([end := func.ReturnOp()], arg_types=[value.type for value in passed])
    symbols = [getattr(o.properties.get("sym_name"), "data", "") for o in block_of(caller).ops]
    name = fresh_name(op.name.rpartition(".")[2], symbols)
    function = func.FuncOp(name, (block.arg_types, ()), Region(block), "private")
    function.location = end.location = op.location

    loops = Bufferizer(op, end, buffered_ops.TRANSLATIONS | buffered_control.TRANSLATIONS)
    for value, argument in zip(passed, block.args):
        argument.name_hint = value.name_hint
        loops.define(value, _view_of(loops, argument) if is_tensor(value) else argument)
    for value, number in numbers.items():
        if number is not None:
            scalar = loops.add(number_op(number, element_of(value)))
            sizes = [(Index(extent),) for extent in shape_of(value)]
            loops.define(value, loops.uniform(sizes, scalar) if is_tensor(value) else scalar)
    loops.translate(op)
    _finish(loops, op.results)
    _remove_dead_code(function)
    function.update_function_type()
    settle_names(function)
    insert_before(caller, function)
    insert_before(op, call := func.CallOp(name, passed, end.operand_types))
    return call.results


def _view_of(loops: Bufferizer, tensor: SSAValue) -> View:
    buffer = MemRefType(element_of(tensor), shape_of(tensor))
    op = bufferization.ToBufferOp.create(
        operands=[tensor], result_types=[buffer], properties={"read_only": UnitAttr()}
    )
    op.memref.name_hint = tensor.name_hint
    return View.whole(loops.add(op))


def _finish(loops: Bufferizer, results: Sequence[SSAValue]) -> None:
    """Each tensor that is returned is a whole buffer of its own. The other buffers are freed."""
    returned: list[SSAValue] = []
    for result in results:
        if not is_tensor(result):
            returned.append(loops.scalars[result])
            continue
        view = loops.views[result]
        if None in (shape := list(map(fixed, view.sizes))):
            raise Error("the shape of its result depends on data")
        view = View(view.buffer, view.subscripts, tuple((Index(n or 0),) for n in shape))
        if view != View.whole(view.buffer) or view.buffer not in loops.allocated:
            view = loops.duplicate(view)
        loops.allocated.remove(view.buffer)
        returned.append(loops.add(bufferization.ToTensorOp(view.buffer, restrict=True)))
    loops.end.operands = returned
    for buffer in loops.allocated:
        assert isinstance(buffer.owner, Operation)
        *_, last = block_of(buffer.owner).ops
        insert_before(last, memref.DeallocOp.get(buffer))


def _remove_dead_code(function: Operation) -> None:
    """An element that the body ignores may not have been written."""
    for op in reversed(list(walk(function))):
        is_removable = is_harmless(op) or op.name == "affine.load"
        if is_removable and op.results and all(r.first_use is None for r in op.results):
            erase(op)
