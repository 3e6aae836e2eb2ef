"""Verifying IR, with errors that point at the source."""

from contextlib import suppress

from xdsl.dialects.builtin import AffineMapAttr, FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsolatedFromAbove

from convopt.dialects.affine import IndexedOp
from convopt.dialects.affine_maps import SemiAffineError, from_map
from convopt.dialects.arith import one_lane, require_signless
from convopt.dialects.names import walk
from convopt.dialects.sizes import IndexSizes, require_modest_type
from convopt.dialects.unknown import written_name
from convopt.dialects.views import ViewOp, verify_view
from convopt.errors import Error, reason_for
from convopt.limits import MAX_NESTING, TOO_DEEP


def verify(root: Operation) -> None:
    _verify(root, set(root.operands), 0)
    sizes = IndexSizes()
    for op in walk(root):
        try:
            sizes.add(op)
        except Error as error:
            raise Error(error.message, op) from None


def _verify(op: Operation, visible: set[SSAValue], depth: int) -> None:
    # xDSL does not check that a value is defined before it is used.
    for position, operand in enumerate(op._operands):
        if operand not in visible:
            name = f"%{operand.name_hint}" if operand.name_hint else f"operand {position}"
            raise Error(f"'{written_name(op)}' uses {name} where it is not defined", op)
    if op.regions:
        if depth >= MAX_NESTING:
            raise Error(f"'{written_name(op)}' is nested more than {MAX_NESTING} deep", op)
        _verify_container(op)
        is_isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
        _verify_regions(op, set() if is_isolated else visible, depth + 1)
    try:
        arguments = [a for region in op.regions for block in region.blocks for a in block.args]
        for value in (*op.results, *arguments):
            require_modest_type(value.type)
        require_signless(op)
        one_lane(op).verify(verify_nested_ops=False)
        if isinstance(op, IndexedOp):
            op.verify_indices()
        elif isinstance(op, FuncOp):
            _verify_ending(op)
        elif isinstance(op, ViewOp):
            verify_view(op)
        else:
            _verify_maps(op)
    except Error as error:
        raise Error(error.message, error.location or op, error.notes) from None
    except RecursionError:
        raise Error(TOO_DEEP, op) from None
    except Exception as error:
        # Some of xDSL's verifiers assert, or raise a plain Exception.
        raise Error(f"'{written_name(op)}': {reason_for(error)}", op) from None


def _verify_regions(op: Operation, visible: set[SSAValue], depth: int) -> None:
    for region in op.regions:
        defined: list[SSAValue] = []
        for block in region.blocks:
            defined += block.args
            if len(region.blocks) > 1:
                # Blocks run in any order, so any of them may define a value for another.
                defined += [result for child in block.ops for result in child.results]
        visible.update(defined)
        for block in region.blocks:
            for child in block.ops:
                _verify(child, visible, depth)
                visible.update(child.results)
                defined += child.results
            if not block.ops:
                try:
                    block.verify()
                except Exception:
                    raise Error(
                        f"'{written_name(op)}' has an empty body with no terminator", op
                    ) from None
        visible.difference_update(defined)


def _verify_container(op: Operation) -> None:
    """What the verifiers of the ops inside, such as `return` and `call`, take for granted."""
    if isinstance(op, FuncOp) and not isinstance(op.properties.get("function_type"), FunctionType):
        raise Error(f"'{op.name}' needs a function_type, such as (f32) -> f32", op)
    if isinstance(op, ModuleOp) and [len(region.blocks) for region in op.regions] != [1]:
        raise Error(f"'{op.name}' must have one region of one block", op)


def _verify_ending(function: FuncOp) -> None:
    if len(blocks := function.body.blocks) == 1 and not isinstance(blocks[0].last_op, ReturnOp):
        raise Error(f"@{function.sym_name.data} must end with a return", blocks[0].last_op)


def _verify_maps(op: Operation) -> None:
    for attribute in (*op.properties.values(), *op.attributes.values()):
        if isinstance(attribute, AffineMapAttr):
            space = attribute.data
            names = [str(n) for n in range(space.num_dims + space.num_symbols)]
            with suppress(SemiAffineError):
                IndexSizes().count(from_map(space, names))
