"""The names by which steps refer to loops and buffers.

xDSL renumbers SSA names when it prints, so a name is kept in an attribute of the defining op: a
loop's for its induction variable, a function's for its arguments. A name is unique in its
function, and the printer shows it as the SSA name.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import count
from typing import cast

from xdsl.dialects import affine
from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

NAME = "conv.name"
ARGUMENT_NAMES = "conv.argument_names"


@lru_cache(maxsize=4096)
def name_attr(name: str) -> StringAttr:
    return StringAttr(name)


def stored_name(value: SSAValue) -> str | None:
    owner = value.owner
    if isinstance(owner, Block):
        op, position = owner.parent_op(), owner.args.index(value)
        if isinstance(op, FuncOp):
            names = op.attributes.get(ARGUMENT_NAMES)
            if isinstance(names, ArrayAttr) and len(names) == len(owner.args):
                return cast(StringAttr, names.data[position]).data
            return None
        name = op.attributes.get(NAME) if op and position == 0 else None
    else:
        name = owner.attributes.get(NAME) if len(owner.results) == 1 else None
    return name.data if isinstance(name, StringAttr) else None


def name_of(subject: SSAValue | affine.ForOp) -> str:
    value = subject if isinstance(subject, SSAValue) else subject.body.block.args[0]
    return stored_name(value) or value.name_hint or "value"


def set_name(op: Operation, name: str) -> None:
    op.attributes[NAME] = name_attr(name)


def set_argument_names(function: FuncOp, names: Collection[str]) -> None:
    function.attributes[ARGUMENT_NAMES] = _names_attr(tuple(names))


@lru_cache(maxsize=256)
def _names_attr(names: tuple[str, ...]) -> ArrayAttr[StringAttr]:
    return ArrayAttr(map(name_attr, names))


def fresh_name(wanted: str, taken: Collection[str]) -> str:
    """`wanted`, or failing that `wanted_1`, `wanted_2` and so on."""
    if not wanted.isdigit() and wanted[0].isdigit():
        wanted = "v" + wanted  # An SSA name is a number, or does not start with a digit.
    if wanted not in taken:
        return wanted
    stem = "v" + wanted if wanted.isdigit() else wanted
    return next(name for n in count(1) if (name := f"{stem}_{n}") not in taken)


def walk(root: Operation) -> Iterator[Operation]:
    """`root.walk()`, several times faster. An op may be erased while it is visited."""
    pending = [root]
    while pending:
        yield (op := pending.pop())
        for region in op.regions[::-1]:
            block = region._last_block
            while block is not None:
                child = block._last_op
                while child is not None:
                    pending.append(child)
                    child = child._prev_op
                block = block._prev_block


def named_values(root: Operation) -> Iterator[tuple[Operation, SSAValue]]:
    """The induction variables and the buffers defined in `root`, each with its op."""
    for op in walk(root):
        # This runs after every step, and `isinstance` is slow on xDSL's classes.
        if op.name == affine.ForOp.name:
            yield op, cast(Block, op.regions[0].first_block).args[0]
        elif len(op.results) == 1:
            (result,) = op.results
            if type(result._type) is MemRefType:
                yield op, result


def function_of(op: Operation) -> Operation:
    """The function around `op`, or the outermost op if there is none."""
    while not isinstance(op, FuncOp) and (parent := op.parent_op()) is not None:
        op = parent
    return op


def settle_names(function: Operation) -> dict[str, SSAValue]:
    """Give a new name to whatever has none or repeats an earlier one; return all by name."""
    values: dict[str, SSAValue] = {}
    if isinstance(function, FuncOp) and function.body.blocks:
        for position, argument in enumerate(function.body.blocks[0].args):
            wanted = stored_name(argument) or argument.name_hint or f"arg{position}"
            values[fresh_name(wanted, values)] = argument
        set_argument_names(function, values)
    unsettled: list[tuple[Operation, SSAValue, str]] = []
    for op, value in named_values(function):
        name = (
            attribute.data if isinstance(attribute := op.attributes.get(NAME), StringAttr) else ""
        )
        if name and name not in values:
            values[name] = value
        else:
            default = "i" if isinstance(op, affine.ForOp) else "buffer"
            unsettled.append((op, value, name or value.name_hint or default))
    repeats: dict[str, int] = {}
    for op, value, wanted in unsettled:
        # Go on from the last suffix: a thousand loops may all be called `i`.
        name = fresh_name(wanted, ())
        while name in values:
            repeats[wanted] = repeats.get(wanted, 0) + 1
            name = fresh_name(f"{wanted}_{repeats[wanted]}", ())
        values[name] = value
        set_name(op, name)
    return values
