"""The dialects that convopt reads: its own first, then all of xDSL's."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Dialect, Operation
from xdsl.traits import ConstantLike

from convopt.dialects.names import walk

_OWN_DIALECTS = {
    "affine": "affine:Affine",
    "arith": "arith:Arith",
    "conv": "conv:Conv",
    "dlti": "dlti:Dlti",
    "index": "index_dialect:IndexDialect",
    "linalg": "linalg:Linalg",
    "memref": "memref:MemRef",
    "scf": "scf:Scf",
    "tensor": "tensor:Tensor",
}


def _loader(name: str) -> Callable[[], Dialect]:
    module, _, dialect = _OWN_DIALECTS[name].partition(":")
    return lambda: getattr(import_module(f"convopt.dialects.{module}"), dialect)


class _Context(Context):
    """xDSL gives an unregistered op every trait, and so hoists it out of loops as a constant."""

    def get_optional_op(
        self, name: str, *, dialect_stack: Sequence[str] = ()
    ) -> type[Operation] | None:
        kind = super().get_optional_op(name, dialect_stack=dialect_stack)
        if kind is not None and kind.name == UnregisteredOp.name:
            cast(Any, kind).has_trait = staticmethod(_may_have_trait)
        return kind


def _may_have_trait(trait: object, *, value_if_unregistered: bool = True) -> bool:
    return value_if_unregistered and trait is not ConstantLike


def new_context(allow_unregistered: bool = False) -> Context:
    """A context in which each dialect is imported when it is first met."""
    context = _Context(allow_unregistered=allow_unregistered)
    for name, load in (
        get_all_dialects() | {name: _loader(name) for name in _OWN_DIALECTS}
    ).items():
        context.register_dialect(name, load)
    context.load_registered_dialect("builtin")
    return context


def adopt(root: Operation, context: Context) -> None:
    """Give ops that were built with xDSL's classes the subclasses that convopt uses for them."""
    for op in walk(root):
        if op.dialect_name() in _OWN_DIALECTS:
            ours = context.get_optional_op(op.name)
            if ours is not None and issubclass(ours, type(op)):
                op.__class__ = ours
