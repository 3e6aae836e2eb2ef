"""Refusing an op of a dialect that convopt does not take, with the command that lowers it."""

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation

from convopt.errors import Error

TOSA_TO_LINALG = (
    "mlir-opt --pass-pipeline='builtin.module(func.func(tosa-optional-decompositions,"
    "tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),canonicalize)'"
)
_HLO = "iree-opt --iree-stablehlo-input-transformation-pipeline", "iree-base-compiler"
_TORCH = "torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline", "torch-mlir"
_FROM_PIP = {"stablehlo": _HLO, "chlo": _HLO, "torch": _TORCH}


def advice_on(name: str) -> list[str]:
    """The notes for an error about an op or a type. `name` starts with its dialect."""
    dialect = name.partition(".")[0]
    if dialect == "tosa":
        return [f"lower it to linalg first: {TOSA_TO_LINALG}"]
    if dialect in _FROM_PIP:
        command, package = _FROM_PIP[dialect]
        return [f"lower it to linalg first: {command}", f"`pip install {package}` has that command"]
    return []


def written_name(op: Operation) -> str:
    """To xDSL, every op of an unknown dialect is called `builtin.unregistered`."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def refusal_of(op: Operation, message: str) -> Error:
    """`message` has `{}` where the op is named."""
    name = written_name(op)
    return Error(message.format(f"'{name}'"), op, advice_on(name))
