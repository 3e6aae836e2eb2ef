"""A kernel's text without the names that its model gave it, and the way back to those names.

    func.func @conv7(%relu3: ..., %out: ...)          func.func @NAME0X(%NAME1X: ..., %out: ...)
      affine.for %relu3_fill0 = ...              ->     affine.for %NAME1X_fill0 = ...

Steps make new names by adding to old ones, as in `%relu3_tile`. So only the start of a name is
replaced, and `NAME1X_tile` in a schedule or a message can be turned back as well.

Steps also number their copies, and skip the numbers that are taken. So beside a `%relu_1`, the copy
of `%relu` is `%relu_2`, while that of its stand-in is `%NAME1X_1`. `can_name` finds such cases.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from convopt.analysis.calls import ALGORITHM
from convopt.dialects.affine import ForOp
from convopt.dialects.names import ARGUMENT_NAMES, name_of, walk
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.errors import Diagnostic, locate, naming_node

_SYMBOL = re.compile(r'@(?:[\w$.]+|"(?:[^"\\]|\\.)*")')
_VALUE = re.compile(r"(?<=%)[A-Za-z_$.-][\w$.-]*")
_WORD = re.compile(r"[\w$.-]+")
_NUMBER = re.compile(r"_\d")
_STAND_IN = re.compile(r"NAME\d+X")
_LINE = re.compile(r" \(line (\d+)\)")  # As a message about a dependence points at an access.
_NO_FILE = StringAttr("")


class AnonymousKernel:
    def __init__(self, function: FuncOp) -> None:
        self._function = function
        text = _SYMBOL.sub("@NAME0X", print_ir(function), count=1)
        names, kept = dict.fromkeys(_VALUE.findall(text)), _names_with_a_meaning(function)
        stems = {name: _stem(name, names) for name in names}
        replaced = dict.fromkeys(stem for stem in stems.values() if stem not in kept)
        stand_ins = {stem: f"NAME{number}X" for number, stem in enumerate(replaced, 1)}
        self._names = {new: old for old, new in stand_ins.items()}
        self._names["NAME0X"] = function.sym_name.data
        new = {name: stand_ins.get(stem, stem) + name[len(stem) :] for name, stem in stems.items()}
        self.text = _VALUE.sub(lambda name: new[name[0]], text)
        self._doubtful = {
            new[start]
            for name in names
            for start in _starts(name)
            if start in names and not f"{new[name]}_".startswith(f"{new[start]}_")
        }

    def can_name(self, schedule: str) -> bool:
        """Whether `with_names` gives the very names that the steps would have made."""
        words = _WORD.findall(schedule) if self._doubtful else ()
        numbered = (word[: number.start()] for word in words for number in _NUMBER.finditer(word))
        return self._doubtful.isdisjoint(numbered)

    def with_names(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: self._names.get(found[0], found[0]), text)

    def in_source(self, found: Diagnostic) -> Diagnostic:
        """`found` is about the module that `parse_anonymous` gave."""
        texts = (_LINE.sub(self._line, text) for text in (found.message, *found.notes))
        message, *notes = map(self.with_names, texts)
        op = self._ops[found.location.line] if found.location else None
        if found.severity == "error":
            message = naming_node(message, op)
        return replace(found, message=message, location=locate(op), notes=tuple(notes))

    def _line(self, number: re.Match[str]) -> str:
        return f" (line {place.line})" if (place := locate(self._ops[int(number[1])])) else ""

    @cached_property
    def _ops(self) -> list[Operation]:
        return list(walk(self._function))


def parse_anonymous(text: str) -> tuple[ModuleOp, FuncOp]:
    """In place of a line, each op has its number in the function."""
    module = parse_module(text, is_verified=True)
    (function,) = module.ops
    assert isinstance(function, FuncOp)
    for number, op in enumerate(walk(function)):
        op.location = FileLineColLoc(_NO_FILE, IntAttr(number), IntAttr(0))
    module.location = function.location
    return module, function


def _stem(name: str, names: Collection[str]) -> str:
    """The shortest of `names` from which `name` could have been made by adding a word.

    A number does not count, since models number their tensors.
    """
    return next(s for s in _starts(name) if s in names and not _NUMBER.match(name, len(s)))


def _starts(name: str) -> Iterator[str]:
    return accumulate(name.split("_"), "{}_{}".format)


def _names_with_a_meaning(function: FuncOp) -> set[str]:
    """Recipes may look for a loop, the result, or whatever an attribute names."""
    ignored = ALGORITHM, ARGUMENT_NAMES
    attributes = " ".join(str(a) for key, a in function.attributes.items() if key not in ignored)
    loops = (name_of(op) for op in walk(function) if op.name == ForOp.name)  # pyright: ignore[reportArgumentType]
    starts = (start for word in re.findall(r"\w+", attributes) for start in _starts(word))
    return {"out", *loops, *starts}
