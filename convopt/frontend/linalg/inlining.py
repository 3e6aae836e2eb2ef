"""Inlining the calls that pass tensors, so that ops fold and fuse across them."""

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import SSAValue

from convopt.analysis.calls import functions_of
from convopt.dialects.names import walk
from convopt.dialects.types import is_memref
from convopt.frontend.upstream import has_tensors
from convopt.ir.editing import clone, erase, insert_before, replace
from convopt.limits import MAX_UNROLLED_OPS


def inline_calls(module: ModuleOp) -> None:
    """A private function goes when its last call does. Recursive calls stay."""
    inliner = _Inliner(module)
    for function in inliner.functions.values():
        inliner.inline_into(function)
    called = {op.callee.string_value() for op in walk(module) if isinstance(op, CallOp)}
    for name in inliner.inlined - called - {"main"}:
        if inliner.functions[name].sym_visibility == StringAttr("private"):
            erase(inliner.functions[name])


class _Inliner:
    def __init__(self, module: ModuleOp) -> None:
        self.functions, self.inlined = functions_of(module), set[str]()
        self._is_finished: dict[FuncOp, bool] = {}
        self._budget = MAX_UNROLLED_OPS  # Each level of calls can double the program.

    def inline_into(self, function: FuncOp) -> None:
        if function in self._is_finished:
            return
        self._is_finished[function] = False
        for call in [op for op in walk(function) if isinstance(op, CallOp) and has_tensors(op)]:
            if callee := self.functions.get(call.callee.string_value()):
                self.inline_into(callee)
                if self._is_finished[callee] and _is_on_tensors(callee) and self._budget > 0:
                    self._inline(call, callee)
        self._is_finished[function] = True

    def _inline(self, call: CallOp, callee: FuncOp) -> None:
        *body, end = callee.body.block.ops
        values = dict[SSAValue, SSAValue](zip(callee.args, call.operands))
        insert_before(call, *(clone(op, values) for op in body))
        replace(call, [values[value] for value in end.operands])
        self._budget -= len(body)
        self.inlined.add(callee.sym_name.data)


def _is_on_tensors(function: FuncOp) -> bool:
    """A function that has been turned into loops is a kernel, and stays one."""
    if len(function.body.blocks) != 1 or not isinstance(function.body.block.last_op, ReturnOp):
        return False
    return not any(is_memref(result) for op in walk(function) for result in op.results)
