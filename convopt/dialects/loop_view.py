"""Loop nests as pseudo-code, for reading only.

    func main(A: f32[7, 11], B: f32[11, 13], C: f32[7, 13]):
      for i in 0..7:
        for j in 0..13 step 8:
          C[i, j:+8] = C[i, j:+8] + splat(A[i, 0]) * B[0, j:+8]

A value with one use is written inside its user, unless a store lies between the two.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, cast

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, AffineSetAttr, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import is_side_effect_free

from convopt.dialects import affine
from convopt.dialects.constants import constant_elements, constant_number, splat_number
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import fresh_name, settle_names, walk
from convopt.dialects.types import element_of, is_memref, is_vector, lanes_of, shape_of

_SUM, _PRODUCT, _ATOM = 1, 2, 3  # How tightly an expression binds.
_INFIX = {
    **dict.fromkeys(["arith.addf", "arith.addi"], ("+", _SUM)),
    **dict.fromkeys(["arith.subf", "arith.subi"], ("-", _SUM)),
    **dict.fromkeys(["arith.mulf", "arith.muli"], ("*", _PRODUCT)),
    "arith.divf": ("/", _PRODUCT),
}
_SHORT_NAMES = {"arith.maximumf": "max", "arith.minimumf": "min", "vector.broadcast": "splat"}
_ASSIGNED = ("affine.for", "affine.if", "scf.for", "scf.if")  # What they yield is assigned.
_LONGEST_INLINE = 80  # A longer expression gets a line and a name of its own.
_LONGEST_RUN = 16  # Of more lines that differ only in numbers, the middle ones are left out.


class _Expression(NamedTuple):
    text: str
    binding: int = _ATOM


def print_loops(op: Operation) -> str:
    """The pseudo-code of a function, or of each function in a module."""
    parts = [op]
    if isinstance(op, ModuleOp) and any(isinstance(inner, FuncOp) for inner in walk(op)):
        parts = [inner for inner in walk(op) if isinstance(inner, FuncOp) and inner.body.blocks]
    return "\n".join("".join(f"{line}\n" for line in _shortened(LoopView(p).lines)) for p in parts)


def _shortened(lines: Iterable[str]) -> Iterator[str]:
    for _, group in groupby(lines, lambda line: re.sub(r"( [-+] |_)?\d+", "", line)):
        if len(run := list(group)) > _LONGEST_RUN:
            indent = run[0].removesuffix(run[0].lstrip())
            run = [*run[:3], f"{indent}... {len(run) - 4} more like these", run[-1]]
        yield from run


def _type(value: SSAValue) -> str:
    extents = ", ".join("?" if extent < 0 else str(extent) for extent in shape_of(value))
    return str(element_of(value)) + (f"[{extents}]" if extents else "")


class LoopView:
    """All the lines of one function or op."""

    def __init__(self, root: Operation) -> None:
        self.lines: list[str] = []
        self.elements: dict[Operation, str] = {}
        """How each affine load and store is written."""
        self._line_numbers: dict[Operation | Block, int] = {}
        self._depth = 0
        named = settle_names(root)
        self._known: dict[SSAValue, _Expression] = {}
        self._taken = set(named)
        for name, value in named.items():
            if name.isdigit():  # `0[1, 2]` would read as numbers.
                name = fresh_name(("buffer" if is_memref(value) else "i") + name, self._taken)
                self._taken.add(name)
            self._known[value] = _Expression(name)
        self._repeats: dict[str, int] = {}
        self._unwritten: dict[SSAValue, None] = {}  # Values that wait for their one user.
        if isinstance(root, FuncOp):
            arguments = ", ".join(f"{self._text(a)}: {_type(a)}" for a in root.args)
            self._nested(f"func {root.sym_name.data}({arguments}):", root.body.blocks)
        else:
            self._write(root)

    def line_of(self, op: Operation) -> int:
        """Where `op` is in `lines`. It may be written inside the op that uses it."""
        while op not in self._line_numbers and op.results:
            op = op.results[0].get_user_of_unique_use() or cast(Operation, op.parent_op())
        return self._line_numbers.get(op, 0)

    def _name(self, value: SSAValue) -> str:
        """Give `value` a name. Loops and buffers have theirs already."""
        if value in self._known:
            return self._known[value].text
        name = stem = value.name_hint or "t"
        while name in self._taken:
            self._repeats[stem] = self._repeats.get(stem, 0) + 1
            name = f"{stem}_{self._repeats[stem]}"
        self._taken.add(name)
        self._known[value] = _Expression(name)
        return name

    def _text(self, value: SSAValue, binding: int = 0) -> str:
        self._unwritten.pop(value, None)
        self._name(value)
        text, own = self._known[value]
        return text if own >= binding else f"({text})"

    def _texts(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(map(self._text, values))

    def _index(self, index: Index) -> str:
        return index.format(lambda value: self._text(value, _ATOM))

    def _extreme(self, which: str, indices: Sequence[Index]) -> str:
        listed = ", ".join(map(self._index, indices))
        return f"{which}({listed})" if len(indices) > 1 else listed

    def _element(self, op: affine.AccessOp) -> str:
        moved = (op.results or op.operands)[0]
        lanes = f":+{lanes_of(moved)}" if is_vector(moved) else ""
        subscripts = ", ".join(map(self._index, op.get_indices()))
        self.elements[op] = f"{self._text(op.buffer)}[{subscripts}{lanes}]"
        return self.elements[op]

    def _line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    def _statement(self, text: str) -> None:
        """A line that may change memory or a variable, so what was read earlier goes first."""
        for value in self._unwritten:
            expression = self._known.pop(value)
            self._line_numbers[value.owner] = len(self.lines)
            self._line(f"{self._name(value)} = {expression.text}")
        self._unwritten.clear()
        self._line(text)

    def _nested(self, header: str, blocks: Iterable[Block]) -> None:
        self._statement(header)
        self._depth += 1
        for block in blocks:
            self._line_numbers.setdefault(cast(Operation, block.parent_op()), len(self.lines) - 1)
            for op in block.ops:
                count = len(self.lines)
                self._write(op)
                if len(self.lines) > count:
                    self._line_numbers.setdefault(op, len(self.lines) - 1)
        self._depth -= 1

    def _write(self, op: Operation) -> None:
        if isinstance(op, affine.IndexedOp) and op.is_semi_affine:
            self._write_plainly(op)
        elif isinstance(op, affine.ForOp):
            self._write_loop(op)
        elif op.name == "scf.for":
            lower, upper, step, *inits = op.operands
            bounds = f"{self._text(lower)}..{self._text(upper)} step {self._text(step)}"
            self._write_for(op, inits, "for", bounds.removesuffix(" step 1"))
        elif op.name == "scf.if":
            self._write_branches(op, self._text(op.operands[0]))
        elif op.name == "memref.store":
            self._statement(f"{self._indexed(op.operands[1:])} = {self._text(op.operands[0])}")
        elif isinstance(op, affine.IfOp):
            tests = [
                f"{self._index(c.index)} {'==' if c.equality else '>='} 0" for c in op.conditions
            ]
            self._write_branches(op, " and ".join(tests))
        elif op.name.endswith(".yield") and getattr(op.parent_op(), "name", "") in _ASSIGNED:
            self._assign(cast(Operation, op.parent_op()).results, op.operands)
        elif isinstance(op, affine.AnyStore):
            self._statement(f"{self._element(op)} = {self._text(op.operands[0])}")
        elif isinstance(op, affine.PrefetchOp):
            self._line(f"prefetch {self._element(op)}")
        elif isinstance(op, ReturnOp):
            if op.operands:
                self._statement(f"return {self._texts(op.operands)}")
        elif len(op.results) == 1 and (number := _number(op.results[0])) is not None:
            text = f"{number:.7g}" if isinstance(number, float) else str(number)
            self._known[op.results[0]] = _Expression(text)
        elif isinstance(op, affine.AnyLoad | memref.LoadOp) or (
            len(op.results) == 1 and not op.regions and is_side_effect_free(op)
        ):
            self._define(op.results[0], self._expression(op))
        else:
            self._write_plainly(op)

    def _write_plainly(self, op: Operation) -> None:
        targets = f"{', '.join(map(self._name, op.results))} = " if op.results else ""
        blocks = [block for region in op.regions for block in region.blocks]
        text = targets + self._expression(op).text
        if not blocks:
            return self._statement(text)
        arguments = f" with {self._texts(blocks[0].args)}" if blocks[0].args else ""
        self._nested(f"{text}{arguments}:", blocks)

    def _write_branches(self, op: Operation, condition: str) -> None:
        self._nested(f"if {condition}:", op.regions[0].blocks)
        if op.regions[1].blocks:
            self._nested("else:", op.regions[1].blocks)

    def _indexed(self, operands: Sequence[SSAValue]) -> str:
        return f"{self._text(operands[0])}[{self._texts(operands[1:])}]"

    def _write_loop(self, loop: affine.ForOp) -> None:
        bounds = f"{self._extreme('max', loop.lower)}..{self._extreme('min', loop.upper)}"
        step = f" step {loop.stride}" if loop.stride != 1 else ""
        keyword = "unrolled for" if affine.UNROLL in loop.attributes else "for"
        keyword = "parallel for" if loop.is_parallel else keyword
        self._write_for(loop, loop.inits, keyword, bounds + step)

    def _write_for(
        self, loop: Operation, inits: Sequence[SSAValue], keyword: str, bounds: str
    ) -> None:
        counter, *arguments = (block := loop.regions[0].block).args
        for carried, result, init in zip(arguments, loop.results, inits):
            self._line(f"{self._name(carried)} = {self._text(init)}")
            self._known[result] = self._known[carried]
        self._nested(f"{keyword} {self._text(counter)} in {bounds}:", [block])

    def _assign(self, targets: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        names, texts = list(map(self._name, targets)), list(map(self._text, values))
        if any(set(names[:n]) & set(re.findall(r"[\w.$]+", t)) for n, t in enumerate(texts)):
            return self._statement(f"{', '.join(names)} = {', '.join(texts)}")
        for name, text in zip(names, texts):
            self._statement(f"{name} = {text}")

    def _define(self, value: SSAValue, expression: _Expression) -> None:
        user = value.get_user_of_unique_use()
        is_local = user is not None and user.parent is cast(Operation, value.owner).parent
        if is_local and not is_memref(value) and len(expression.text) <= _LONGEST_INLINE:
            self._known[value], self._unwritten[value] = expression, None
        else:
            self._line(f"{self._name(value)} = {expression.text}")

    def _expression(self, op: Operation) -> _Expression:
        if op.name in _INFIX:
            symbol, binding = _INFIX[op.name]
            lhs, rhs = self._text(op.operands[0], binding), self._text(op.operands[1], binding + 1)
            return _Expression(f"{lhs} {symbol} {rhs}", binding)
        if isinstance(op, affine.IndexedOp) and op.is_semi_affine:
            maps = [
                a.data
                for a in op.properties.values()
                if isinstance(a, AffineMapAttr | AffineSetAttr)
            ]
            return _Expression(
                f"{op.name} {' '.join(map(str, maps))} of {self._texts(op.operands)}"
            )
        if isinstance(op, memref.LoadOp):
            return _Expression(self._indexed(op.operands))
        if isinstance(op, affine.AnyLoad):
            return _Expression(self._element(op))
        if isinstance(op, affine.ComputeIndexOp):
            return _Expression(self._extreme(op.name.partition(".")[2], op.get_indices()), _SUM)
        if isinstance(op, memref.GetGlobalOp):
            return _Expression(f"global {op.name_.string_value()} {_type(op.memref)}")
        name = _SHORT_NAMES.get(op.name) or op.name.partition(".")[2]
        arguments = [self._text(operand) for operand in op.operands]
        if isinstance(op, AnyAlloc):
            return _Expression(f"{name} {_type(op.memref)}")
        if isinstance(op, CallOp):
            name = op.callee.string_value()
        elif isinstance(op, arith.CmpfOp | arith.CmpiOp):
            is_float = isinstance(op, arith.CmpfOp)
            names = (
                arith.CMPF_COMPARISON_OPERATIONS if is_float else arith.CMPI_COMPARISON_OPERATIONS
            )
            name = names[op.predicate.value.data]
        elif isinstance(op, memref.SubviewOp):
            arguments[1:] = [f"at {self._offsets(op)}", _type(op.result)]
        elif op.name in ("vector.extract", "vector.insert"):
            arguments += map(str, cast(Any, op).static_position.get_values())
        elif op.name == "vector.reduction":
            name = f"reduce_{cast(Any, op).kind.data}"
        return _Expression(f"{name}({', '.join(arguments)})")

    def _offsets(self, view: memref.SubviewOp) -> str:
        offsets = get_dynamic_index_list(
            view.static_offsets.get_values(), view.offsets, DYNAMIC_INDEX
        )
        return f"[{', '.join(self._index(Index.of(offset)) for offset in offsets)}]"


def _number(value: SSAValue) -> float | None:
    """What a constant scalar is, or every lane of a constant vector."""
    if isinstance(op := value.owner, Operation) and op.name == "vector.broadcast":
        return _number(op.operands[0])
    elements = constant_elements(value)
    if elements is not None and is_vector(value):
        return splat_number(elements)
    return constant_number(value)
