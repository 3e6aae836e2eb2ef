"""The same random program as other front ends would spell it.

Constant bounds become arguments, memrefs get `?`, and affine ops become those of other dialects.
The plain program gives the expected result, so this tests `raise-to-affine` along with the steps.
"""

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    DenseArrayBase,
    MemRefType,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineMap

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.calls import entry_function
from convopt.dialects import affine, scf
from convopt.dialects.affine import INDEX
from convopt.dialects.arith import IndexCastUIOp, RemfOp
from convopt.dialects.constants import number_op
from convopt.dialects.context import new_context
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc, CastOp
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref, shape_of
from convopt.frontend.loops.semi_affine import expand_affine
from convopt.frontend.loops.writer import Writer
from convopt.ir.editing import insert_after, insert_before, replace

CONTEXT = new_context()


def respell(module, random):
    """Changes `module`. Returns the values of the arguments that it has added."""
    respeller = Respeller(entry_function(module), random)
    respeller.run()
    return respeller.added


class Respeller:
    def __init__(self, function, random):
        self.function, self.random, self.block = function, random, function.body.block
        self.added, self.symbols = [], {}
        # Some programs get much of one change and none of another.
        kinds = "symbol", "open", "scf", "index", "opaque", "vector"
        self.rates = {kind: random.choice([0, 0.2, 0.8]) for kind in kinds}
        self.rates["opaque"] /= 6
        self.rates["vector"] /= 6

    def chance(self, kind):
        return self.random.random() < self.rates[kind]

    def run(self):
        for op in list(walk(self.function)):
            if isinstance(op, affine.ForOp):
                self.loop(op)
            elif (
                isinstance(op, affine.IfOp)
                and self.chance("scf")
                or isinstance(op, affine.LoadOp | affine.StoreOp)
                and self.chance("scf")
            ):
                self.lower(op)
            elif op.name == "arith.sitofp" and self.chance("index"):
                self.float_remainder(op)
            elif op.name == "memref.copy" and self.chance("scf"):
                kind, sides = CONTEXT.get_op("linalg.copy"), (op.operands[:1], op.operands[1:])
                body = kind.get_hidden_region(*sides)
                copy = kind.build(operands=sides, result_types=[[]], regions=[body])
                insert_before(op, copy)
                replace(op, [])
        for op in list(walk(self.function)):
            if op.name in ("memref.load", "memref.store"):
                self.access(op)
            elif isinstance(op, AnyAlloc) and shape_of(op.memref) and self.chance("open"):
                size = self.symbol(shape_of(op.memref)[0])
                opened = type(op).build(operands=[[size], []], result_types=[op.memref.type])
                opened.attributes.update(op.attributes)
                insert_before(op, opened)
                replace(op, opened.results)
                self.open(opened.memref, 1)
        for argument in self.block.args:
            if is_memref(argument) and shape_of(argument) and self.chance("open"):
                self.open(argument, self.random.randint(1, len(shape_of(argument))))
        self.function.update_function_type()

    def symbol(self, number):
        """An index that comes from the call, and is `number` in ours."""
        if number not in self.symbols:
            type_, dtype = self.random.choice([(i32, np.int32), (INDEX, np.int64)])
            value = self.block.insert_arg(type_, len(self.block.args))
            self.added.append(np.array(number, dtype))
            if type_ != INDEX:
                value = Writer(self.block.first_op).emit(arith.IndexCastOp(value, INDEX))
            self.symbols[number] = value
        return self.symbols[number]

    def lower(self, op):
        replace(op, expand_affine(Writer(op), op))

    def loop(self, loop):
        if self.chance("symbol"):
            lower, upper = list(loop.lower), list(loop.upper)
            side = self.random.choice([upper, upper, upper, lower])
            offset = self.random.choice([0, 0, -1, 1])
            side[0] += Index.of(self.symbol(side[0].constant + offset)) - side[0].constant - offset
            loop.set_bounds(lower, upper)
        if not loop.results and self.chance("opaque"):
            self.wrap(loop)
        if self.chance("scf"):
            self.lower(loop)

    def wrap(self, op):
        """Put `op` in a loop or a branch that runs once, though no analysis can tell."""
        w, one = Writer(op), self.symbol(1)
        opaque = w.compute(arith.DivSIOp, one, one)
        kind = self.random.choice(["for", "step", "if", "parallel"])
        if kind == "if":
            inside, _, _ = w.branch(w.compare(opaque, "eq", 1))
        elif kind == "parallel":
            body = Region(Block([end := CONTEXT.get_op("scf.reduce")()], arg_types=[INDEX]))
            w.add(scf.ParallelOp([w.value(0)], [one], [w.value(1)], body))
            inside = Writer(end)
        else:
            inside, _, _ = w.loop("once", 0, *((opaque, 1) if kind == "for" else (1, opaque)))
        inside.add(op)

    def float_remainder(self, op):
        if (rest := op.operands[0].owner).name == "arith.remsi":
            w, value = Writer(op), rest.operands[0].owner.operands[0]
            replace(op, [w.compute(RemfOp, value, w.emit(number_op(11, value.type)))])

    def index(self, w, value):
        """`value`, which is a subscript and so not negative, by a detour."""
        kind = self.random.choice(["index", "digits", "cast", "unsigned", "product"])
        if kind == "index":
            for name, number in self.random.choice(
                [[("add", 3), ("sub", 3)], [("shl", 1), ("divu", 2)]]
            ):
                operands = [value, w.value(number)]
                op = CONTEXT.get_op(f"index.{name}").create(operands=operands, result_types=[INDEX])
                value = w.emit(op)
            return value
        if kind == "digits":
            basis = {"static_basis": DenseArrayBase.from_list(i64, [self.random.randint(2, 4)])}
            digits = affine.DelinearizeIndexOp.create(
                operands=[value], result_types=[INDEX] * 2, properties=basis
            )
            w.add(digits)
            return w.emit(
                affine.LinearizeIndexOp.build(
                    operands=[digits.results, []], result_types=[INDEX], properties=basis
                )
            )
        if kind == "product":
            return w.compute(arith.MuliOp, value, self.symbol(1))
        cast = arith.IndexCastOp if kind == "cast" else IndexCastUIOp
        for type_ in (i32, INDEX):
            value = w.emit(cast.create(operands=[value], result_types=[type_]))
        return value

    def access(self, op):
        w, access = Writer(op), as_load_or_store(op)
        first = len(op.operands) - len(access.subscripts)
        for position in range(first, len(op.operands)):
            if self.chance("index"):
                op.operands[position] = self.index(w, op.operands[position])
        # A wider read may touch only what is initialised, as the arguments are.
        if access.subscripts and access.view in self.block.args and self.chance("vector"):
            self.transfer(w, op, access, op.operands[first:])

    def transfer(self, w, op, access, subscripts):
        rank, element, lanes = len(subscripts), element_of(access.view), self.random.randint(1, 4)
        along = AffineMap.identity(rank).results[self.random.randrange(rank)]
        axis, type_ = AffineMapAttr(AffineMap(rank, 0, (along,))), VectorType(element, [lanes])
        unknown = ArrayAttr([BoolAttr.from_bool(False)])
        if access.is_write:
            mask = vector.CreateMaskOp.create(
                operands=[w.value(1)], result_types=[VectorType(i1, [lanes])]
            )
            splat = w.emit(vector.BroadcastOp(access.value, type_))
            w.add(
                vector.TransferWriteOp(splat, access.view, subscripts, unknown, w.emit(mask), axis)
            )
            return replace(op, [])
        padding = w.emit(CONTEXT.get_op("ub.poison")(element))
        read = w.emit(vector.TransferReadOp(access.view, subscripts, padding, type_, unknown, axis))
        replace(op, [w.emit(vector.ExtractOp(read, [0], element))])

    def open(self, buffer, axes):
        """Write `?` for the first axes. Ops that need the old type get it from a cast."""
        static, shape = buffer.type, shape_of(buffer)
        buffer._type = MemRefType(element_of(buffer), [*[DYNAMIC_INDEX] * axes, *shape[axes:]])
        cast = CastOp.create(operands=[buffer], result_types=[static])
        for use in list(buffer.uses):
            op = use.operation
            takes_any = op is cast or op.name == "memref.dealloc" or "transfer" in op.name
            if not (
                takes_any or as_load_or_store(op) or (op.name == "memref.subview" and axes == 1)
            ):
                op.operands[use.index] = cast.results[0]
        if not cast.results[0].first_use:
            cast.drop_all_references()
        elif buffer.owner is self.block:
            insert_before(self.block.first_op, cast)
        else:
            insert_after(buffer.owner, cast)
