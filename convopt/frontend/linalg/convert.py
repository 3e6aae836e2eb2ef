"""Replacing each op on tensors in turn.

Most become stages: `tensor_ops` and `unstructured` have the ops without a body, and the others are
seen as a `nest`. Any of them may raise `NoStage`, and then `outlining` makes loops of the op.

An op sees its operands already converted, so each of their extents is an int or a `Size`. Sizes and
conditions fold on the way, which is all that it takes to tell each `?` from the arguments' shapes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from convopt.analysis.nesting import free_values
from convopt.dialects.conv import ConvolutionOp, WindowOp
from convopt.dialects.linalg import indexing_of, is_structured
from convopt.dialects.names import walk
from convopt.dialects.types import dtype_of, element_of, shape_of, tensor_of
from convopt.dialects.verifier import verify
from convopt.errors import Error, locate, reason_for
from convopt.frontend.linalg import tensor_ops, unstructured
from convopt.frontend.linalg.elementwise import compute_value, merge_with_source
from convopt.frontend.linalg.folding import folded_scalar
from convopt.frontend.linalg.inlining import inline_calls
from convopt.frontend.linalg.lookups import resolve_lookups
from convopt.frontend.linalg.nest import Body, Nest, NoStage, nests_of
from convopt.frontend.linalg.outlining import outline
from convopt.frontend.linalg.recurrences import convert_recurrence
from convopt.frontend.linalg.reductions import convert_reduction
from convopt.frontend.linalg.shape_arithmetic import is_scalar_code, reads_sizes, size_of
from convopt.frontend.upstream import needs_converting
from convopt.ir.editing import erase, insert_before, replace
from convopt.sizes import SizeError, Symbol, agree, is_symbolic, symbols_in

_CONVERTERS = tensor_ops.CONVERTERS | unstructured.CONVERTERS


def convert(module: ModuleOp, resized: FuncOp | None = None) -> None:
    """`resized` is a function whose arguments have just been given their shapes."""
    inline_calls(module)
    for function in [op for op in walk(module) if isinstance(op, FuncOp)]:
        if function is resized or any(map(needs_converting, walk(function))):
            _convert_function(function)


def _convert_function(function: FuncOp) -> None:
    made: list[Operation] = []
    for block in function.body.blocks:
        _convert_block(block, made)
    # Most fills, pads and broadcasts have by now been absorbed by the ops that read them.
    constants = [op for op in walk(function) if isinstance(op, arith.ConstantOp)]
    for op in (*reversed(made), *constants):
        if op.parent is not None and op.results[0].first_use is None:
            erase(op)
    if symbols := _symbols_of(function.args):
        _erase_shape_arithmetic(function, symbols)
    for op in made:
        if isinstance(op, WindowOp) and op.parent is not None:
            merge_with_source(op)
    if isinstance(function.body.blocks[-1].last_op, ReturnOp):
        function.update_function_type()


def _symbols_of(values: Iterable[SSAValue]) -> list[Symbol]:
    return symbols_in(*(extent for value in values for extent in shape_of(value)))


def _erase_shape_arithmetic(function: FuncOp, symbols: list[Symbol]) -> None:
    for op in reversed(list(function.body.blocks[0].ops)):
        is_pure = op.dialect_name() in ("conv", "tensor") or is_scalar_code(op)
        if is_pure and op.results and all(result.first_use is None for result in op.results):
            erase(op)
    for op in filter(needs_converting, walk(function)):
        needed = symbols_in(*map(size_of, op.results)) or symbols
        raise SizeError(f"the value of the size that '{op.name}' gives is needed", needed)


def _convert_block(block: Block, made: list[Operation]) -> None:
    """`made` gets the new ops that have no effect but their result."""
    pending = list(block.ops)[::-1]
    while pending:
        op = pending.pop()
        if constant := folded_scalar(op, op.operands):
            insert_before(op, constant)
            replace(op, constant.results)
        elif op.name == "cf.assert" and _holds(op):
            erase(op)
        elif isinstance(op, scf.IfOp) and (holds := size_of(op.cond)) is not None:
            pending += _take_branch(op, bool(holds))[::-1]
        elif op.name in ("tensor.dim", "tensor.extract") and is_symbolic(size_of(op.results[0])):
            continue
        elif isinstance(op, ConvolutionOp):  # It may have been written with a plain `?`.
            with _blaming(op):
                shape = op.settings.result_shape(op.image.type, op.filter.type)
                _require_fitting(op.result, found := tensor_of(element_of(op.result), shape))
                op.result._type = found
                op.verify_()
        elif any(inner.dialect_name() == "conv" for inner in walk(op)):
            # Only the interpreter runs these inside a loop, and only on tensors.
            for region in () if op.dialect_name() == "conv" else op.regions:
                for inner in region.blocks:
                    _convert_block(inner, made)
        elif any(map(needs_converting, walk(op))) and not op.has_trait(
            IsTerminator, value_if_unregistered=False
        ):
            with _blaming(op):
                _replace(op, made)


@contextmanager
def _blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except Error as error:
        message = f"cannot convert '{op.name}': {error.message}"
        if isinstance(error, SizeError):
            named = SizeError(message, error.symbols, error.difference)
            named.location = error.location or locate(op)
            raise named from None
        raise Error(message, error.location or op, error.notes) from None


def _holds(assertion: Operation) -> bool:
    """One on sizes narrows the symbols to where it holds."""
    if not (holds := size_of(assertion.operands[0])) and reads_sizes(assertion.operands[0]):
        raise Error(f"it does not hold that {assertion.properties['msg']}", assertion)
    return bool(holds)


def _take_branch(op: scf.IfOp, holds: bool) -> list[Operation]:
    """Put the ops of one branch in the place of `op`, and return them."""
    branch = op.true_region if holds else op.false_region
    *ops, end = branch.ops if branch.blocks else [scf.YieldOp()]
    insert_before(op, *ops)
    replace(op, list(end.operands))
    return ops


def _replace(op: Operation, made: list[Operation]) -> None:
    _require_convertible(op)
    new: list[Operation] = []
    try:
        values = _as_stages(
            Builder(InsertPoint.before(op), operation_insertion_handler=[new.append]), op
        )
        for stage in new:
            stage.location = op.location
            verify(stage)
    except NoStage:
        sizes = (size_of(value) for value in free_values(op) if reads_sizes(value))
        if symbols := [*_symbols_of(free_values(op)), *symbols_in(*sizes)]:
            raise SizeError("it runs as plain loops, which need fixed sizes", symbols) from None
        values = outline(op)
    made += new
    for result, value in zip(op.results, values, strict=True):
        _require_fitting(result, value.type)
        value.name_hint = value.name_hint or result.name_hint
    replace(op, values)


def _require_fitting(result: SSAValue, type_: Attribute) -> None:
    stated, found = shape_of(result), shape_of(type_)
    fits = all(a == DYNAMIC_INDEX or agree(a, b) for a, b in zip(stated, found))
    if len(stated) != len(found) or not fits or element_of(result) != element_of(type_):
        raise Error(f"it gives a {type_}, not a {result.type}")


def _require_convertible(op: Operation) -> None:
    for value in (*op.operands, *op.results):
        if isinstance(value.type, TensorType):
            dtype_of(value)
    for value in op.operands:
        if isinstance(value.type, TensorType) and DYNAMIC_INDEX in shape_of(value):
            note = "`convopt import --shape` fixes the shapes of the arguments, as does `shapes=`"
            raise Error(f"{value.type} needs a static shape", notes=[note])
    if is_structured(op) and _symbols_of(op.operands):
        Body.of(op).require_agreeing_extents()
    elif is_structured(op):
        try:
            op.verify_()  # Extents that were `?` may turn out to disagree.
        except Error:
            raise
        except Exception as error:
            raise Error(reason_for(error)) from None


def _as_stages(builder: Builder, op: Operation) -> list[SSAValue]:
    if op.name not in ("tensor.concat", "tensor.dim") and not all(
        all(shape_of(value)) for value in op.operands
    ):
        raise NoStage  # A stage has no empty dimension.
    if converter := _CONVERTERS.get(op.name):
        return [converter(builder, op)]
    if op.dialect_name() in ("arith", "math"):
        return [unstructured.convert_arithmetic(builder, op)]
    if not is_structured(op):
        raise NoStage
    resolve_lookups(builder, body := _body_of(op))
    return [_convert_nest(builder, nest) for nest in nests_of(body)] if op.results else []


def _body_of(op: Operation) -> Body:
    end = op.regions[0].block.last_op
    if end is None or end.name != "linalg.yield":
        raise Error("its body must end in linalg.yield")
    outputs = indexing_of(op).outputs
    if len(op.results) != len(outputs) or end.operand_types != tuple(map(element_of, outputs)):
        raise Error("its outs, its results and what it yields do not match")
    return Body.of(op)


def _convert_nest(builder: Builder, nest: Nest) -> SSAValue:
    if len(nest.states) > 1:
        return convert_recurrence(builder, nest)
    if not nest.reduced:
        return compute_value(builder, nest.body, nest.yielded, nest.loops)
    return convert_reduction(builder, nest) or convert_recurrence(builder, nest)
