"""Naming the cause of a beginner's slip in a plug-in, where Python names only the symptom."""

import ast
import re
import traceback
from collections.abc import Iterator
from types import FrameType

from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, ModuleOp
from xdsl.ir import Operation, SSAValue

from convopt.dialects.names import walk
from convopt.dialects.parser import read_source
from convopt.errors import Error

_FLOAT = r"\bfloat\b|\d\.\d"
_ROUNDINGS = ("ceil", "floor", "int", "round")
_FLOAT_OPS = {"+": "AddfOp", "-": "SubfOp", "*": "MulfOp", "/": "DivfOp"}
_STRING = (
    "a string is no subscript; write Index.of(loop.iv) for the counter of a ForOp, "
    'and Index.of("m") for a loop of a stage op'
)
_NUMBER = "a Python number is no value of the IR; make a constant: emit(place, number_op(2, f32))"
_NO_VALUES = {
    "int": _NUMBER,
    "float": _NUMBER,
    "ndarray": "an array is no value of the IR; make a constant: emit(place, array_op(array, f32))",
    "NoneType": "None stands where a value of the IR belongs; does a function lack its return?",
}
# By a pattern for Python's message.
_BAD_CALLS = {
    r"emit\(\) missing 1 ": "the call is emit(place, new_op), which inserts before the op `place`",
    r"IRDLOperation.__init__\(\) takes 1 ": (
        "this op takes its arguments by name: operands=[...], result_types=[...]"
    ),
    r"OpTrait.verify\(\) missing 1 ": "a trait needs its brackets, as in traits_def(Pure())",
    "Can't add to a block an operation already attached": (
        "this op is in the IR already; rewriter.replace(op, new_op) inserts new_op itself"
    ),
}


def require_whole_subscripts(module: ModuleOp) -> None:
    """xDSL takes a float into an affine expression, and then prints what nothing can parse."""
    for op in walk(module):
        for attribute in (*op.properties.values(), *op.attributes.values()):
            is_affine = isinstance(attribute, AffineMapAttr | AffineSetAttr)
            if is_affine and re.search(_FLOAT, str(attribute)):
                raise TypeError(f"a subscript, bound or condition of an {op.name} holds a float")


def causes_of(error: Exception, file: str) -> tuple[str, ...]:
    """Notes for an exception that came out of the plug-in `file`."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [n for n, frame in enumerate(frames) if frame.f_code.co_filename == file]
    called = frames[own[-1] + 1 :] if own else []
    if isinstance(error, Error) and not called:
        return ()  # The plug-in's own refusal.
    if cause := (
        _misplaced_anchor(called)
        or _wrong_operand(str(error), bool(called))
        or _no_value(str(error), called)
        or _bad_call(str(error), called)
    ):
        return (cause,)
    if re.search(_FLOAT, error.message if isinstance(error, Error) else str(error)):
        return tuple(_true_divisions(file))
    return ()


def _misplaced_anchor(called: list[FrameType]) -> str | None:
    if not called or not (name := called[0].f_code.co_name).startswith(("emit", "insert_")):
        return None
    if isinstance(anchor := called[0].f_locals.get("anchor"), Operation) and anchor.parent is None:
        return (
            f"the order is {name}(place, new_op), where place is an op that is in the IR already; "
            f"this {anchor.name} is not, so the arguments may be swapped"
        )
    return None


def _wrong_operand(message: str, is_from_library: bool) -> str | None:
    if is_from_library and re.match("'str' object has no attribute '(owner|variables)'", message):
        return _STRING
    found = re.match(r"unsupported operand type\(s\) for (\S+?)=?: '(\w+)' and '(\w+)'", message)
    if not found:
        return None
    operator, *types = found.groups()
    if "str" in types and (is_from_library or "Index" in types):
        return _STRING
    if "Index" in types and operator == "/":
        return "a subscript is a whole number, so divide it with // in place of /"
    if "BlockArgument" in types and set(types) <= {"BlockArgument", "Index", "int"}:
        return "a loop's counter has no arithmetic; use Index.of(loop.iv)"
    if any(kind in ("OpResult", "BlockArgument") or kind.endswith("Op") for kind in types):
        return (
            f"values of the IR have no {operator}, since they are computed only when it runs; "
            f"insert an op, as in emit(end, arith.{_FLOAT_OPS.get(operator, 'MulfOp')}(a, b))"
        )
    return None


def _no_value(message: str, called: list[FrameType]) -> str | None:
    """Something else was given where a value of the IR belongs."""
    if not called:
        return None
    given = called[0].f_locals
    found = re.match(r"'(?:numpy\.)?(\w+)' object has no attribute 'add_use'", message)
    if isinstance(given.get("self"), Operation) and called[0].f_code.co_name == "__init__":
        # xDSL takes an operand that is no value for a list of values.
        found = found or re.match(r"'(?:numpy\.)?(\w+)' object is not iterable", message)
    kinds = [found[1]] if found else []
    # A `Read` holds its tensor unchecked, so the error comes later, from the op that gets it.
    tensors = [each.tensor for each in given.values() if type(each).__name__ == "Read"]
    kinds += [type(tensor).__name__ for tensor in tensors if not isinstance(tensor, SSAValue)]
    if not kinds:
        return None
    if kinds[0].endswith("Op"):
        return "an op is no value; emit(place, new_op) inserts it, and returns its result"
    return _NO_VALUES.get(kinds[0], f"a {kinds[0]} stands where a value of the IR belongs")


def _bad_call(message: str, called: list[FrameType]) -> str | None:
    is_one_value = re.match("'(OpResult|BlockArgument)' object is not iterable", message)
    if is_one_value and called and called[0].f_code.co_name == "replace":
        if "self" in called[0].f_locals:
            return "rewriter.replace(op, new_op) takes an op, not its result, and inserts it itself"
        return "replace takes a list of values, as in replace(op, [value])"
    return next((note for start, note in _BAD_CALLS.items() if re.match(start, message)), None)


def _true_divisions(file: str) -> Iterator[str]:
    """Each `/` whose result is not rounded at once. Those of two literals are the last suspects."""
    nodes = list(ast.walk(ast.parse(read_source(file))))
    rounded = {
        inner
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_ROUNDINGS)
        for inner in ast.walk(node)
    }
    divisions = [
        node
        for node in nodes
        if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div)
        if node not in rounded
    ]
    of_names = [d for d in divisions if any(isinstance(n, ast.Name) for n in ast.walk(d))]
    for node in sorted(of_names or divisions, key=lambda node: node.lineno)[:3]:
        yield f"line {node.lineno}: {ast.unparse(node)} gives a float; // gives an integer"
