"""Applying random steps to random programs: each step is refused, or keeps the result."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import numpy as np
from random_programs import random_program
from respelling import respell

from convopt.analysis.accesses import allocation_of, as_load_or_store, direct_users
from convopt.analysis.calls import SCHEDULE, entry_function
from convopt.analysis.directions import runs_along
from convopt.analysis.nesting import contains, enclosing_loops, loops_in
from convopt.analysis.ranges import range_of
from convopt.dialects.affine import UNROLL
from convopt.dialects.constants import constant_number
from convopt.dialects.names import name_of, walk
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.types import shape_of
from convopt.dialects.verifier import verify
from convopt.errors import Error, handling_remarks
from convopt.frontend.loops import RaiseToAffine, for_back_ends
from convopt.ir.lookup import Names
from convopt.lowering.auto_schedule import AutoSchedule
from convopt.passes.loops.flatten import can_flatten
from convopt.passes.loops.hoist import hoistable_elements
from convopt.passes.loops.merge_loads import find_runs
from convopt.passes.loops.transpose import copy_in
from convopt.pipeline import parse_pipeline
from convopt.runtime.interpreter import interpret
from convopt.runtime.native.executable import Executable
from convopt.runtime.native.program import build_program

MAX_OPS = 150
"""A program that has grown past this gets no further step, to keep the test quick."""
TARGETS = ["x86-64", "x86-64-v3", "x86-64-v4+vnni", "aarch64"]


class Requests:
    """Each method gives options for its pass that have a fair chance to apply, or None."""

    def __init__(self, random: Random, names: Names):
        self.random, self.names = random, names
        self.loops = list(names.loops.values())

    def one_of(self, choices):
        return self.random.choice(choices) if choices else None

    def loop(self):
        return f"loop={name_of(self.one_of(self.loops))}"

    def factor(self, option="factor", optional=0.0):
        if self.random.random() < optional:
            return ""
        return f" {option}={self.one_of([1, *[2, 2, 2, 3, 3, 4, 4, 5, 8] * 3])}"

    def nest(self, least=2):
        """Some loops of one nest, outermost first."""
        nests = [[*enclosing_loops(loop), loop] for loop in self.loops]
        if nest := self.one_of([nest for nest in nests if len(nest) >= least]):
            return nest[-self.random.randint(least, min(len(nest), 4)) :]

    def use(self, buffers):
        """A buffer, and a loop that uses it."""
        return self.one_of(
            [
                (buffer, loop)
                for buffer in buffers
                for loop in self.loops
                if any(contains(loop, op) for op in direct_users(buffer))
                and not (allocation_of(buffer) and contains(loop, buffer.owner))
            ]
        )

    def temporaries(self):
        return [buffer for buffer in self.names.buffers.values() if allocation_of(buffer)]

    def loop_split(self):
        return self.loop() + self.factor()

    def loop_tile(self):
        if nest := self.nest(self.one_of([1, 2, 2, 2])):
            sizes = ",".join(str(self.random.randint(1, 4)) for _ in nest[:3])
            return f"loops={listed(nest[:3])} sizes={sizes}"

    def loop_reorder(self):
        if nest := self.nest():
            order = self.random.sample(nest, self.random.randint(2, len(nest)))
            is_kept = order == sorted(order, key=nest.index)
            return f"order={listed(order[::-1] if is_kept else order)}"

    def loop_fuse(self):
        pairs = [(a, b) for a in self.loops for b in self.loops if a is not b]
        if pair := self.one_of([(a, b) for a, b in pairs if a.parent is b.parent]):
            return f"loops={listed(pair)}"

    def loop_fuse_at(self):
        for _ in range(4):
            if use := self.use(self.temporaries()):
                inside = [op for op in direct_users(use[0]) if contains(use[1], op)]
                if all(op.results for op in inside):
                    width = self.factor("width", optional=0.6)
                    return f"buffer={name_of(use[0])} loop={name_of(use[1])}{width}"

    def loop_slide(self):
        for _ in range(4):
            if use := self.use([b for b in self.temporaries() if shape_of(b)]):
                inside = [op for op in direct_users(use[0]) if contains(use[1], op)]
                if all(op.results for op in inside):
                    axis = self.one_of(["", "", f" axis={len(shape_of(use[0])) - 1}"])
                    return f"buffer={name_of(use[0])} loop={name_of(use[1])}{axis}"

    def loop_fission(self):
        def stores(op):
            return any((access := as_load_or_store(o)) and access.is_write for o in walk(op))

        if loop := self.one_of([i for i in self.loops if sum(map(stores, i.statements)) > 1]):
            return f"loop={name_of(loop)}"

    def loop_coalesce(self):
        return (nest := self.nest()) and f"loops={listed(nest)}"

    def loop_flatten(self):
        pairs = ([*enclosing_loops(loop)[-1:], loop] for loop in self.loops)
        return (pair := self.one_of([*filter(can_flatten, pairs)])) and f"loops={listed(pair)}"

    def loop_peel(self):
        span = range_of((loop := self.one_of(self.loops)).iv)
        places = [n for n in range(-4, 9) if span.low < n <= span.high]
        if places and self.random.random() < 0.3:
            return f"loop={name_of(loop)} at={self.one_of(places)}"
        cut_short = [loop for loop in self.loops if len(loop.upper) > 1 and enclosing_loops(loop)]
        if (inner := self.one_of(cut_short)) and self.random.random() < 0.7:
            option = self.one_of(["", f" inner={name_of(inner)}"])
            return f"loop={name_of(self.one_of(enclosing_loops(inner)))}{option}"
        if (loop := self.one_of(self.loops)).trip_count is None or self.random.random() < 0.1:
            return f"loop={name_of(loop)}{self.factor()}"
        factor = self.one_of([n for n in (2, 3, 4, 5) if loop.trip_count % n])
        return factor and f"loop={name_of(loop)} factor={factor}"

    def loop_shift(self):
        return f"{self.loop()} offset={self.one_of([-3, -1, 1, 2, 5])}"

    def loop_unroll(self):
        unmarked = [loop for loop in self.loops if UNROLL not in loop.attributes]
        if unmarked and self.random.random() < 0.3:
            return f"loop={name_of(self.one_of(unmarked))} late"
        return self.loop() + self.factor(optional=0.3)

    def loop_unroll_jam(self):
        return (nest := self.nest()) and f"loop={name_of(nest[0])}{self.factor()}"

    def loop_vectorize(self):
        stride = self.one_of(["", "", " stride=2", " stride=3"])
        return self.loop() + self.factor("width", optional=0.1) + stride

    def loop_hoist(self):
        def has_elements(loop):
            with suppress(Error):
                return hoistable_elements(loop)

        return (
            loop := self.one_of(list(filter(has_elements, self.loops)))
        ) and f"loop={name_of(loop)}"

    def loop_parallelize(self):
        return self.loop()

    def stage_buffer(self):
        if use := self.use(self.names.buffers.values()):
            axis = self.one_of([None, None, *range(len(shape_of(use[0])))])
            option = "" if axis is None else f" innermost={axis}"
            return f"buffer={name_of(use[0])} loop={name_of(use[1])}{option}"

    def prefetch(self):
        if use := self.use([b for b in self.names.buffers.values() if shape_of(b)]):
            options = self.factor("distance", 0.3) + self.one_of(["", " locality=1"])
            return f"buffer={name_of(use[0])} loop={name_of(use[1])}{options}"

    def prefetch_next(self):
        if use := self.use([b for b in self.names.buffers.values() if shape_of(b)]):
            inner = self.one_of(loops_in(use[1])[1:])
            return inner and (
                f"buffer={name_of(use[0])} loop={name_of(use[1])} inner={name_of(inner)}"
            )

    def prefetch_sweep(self):
        return (options := self.prefetch_next()) and options + self.factor("lead", optional=0.5)

    def loop_transpose(self):
        def crosses(*pair):
            copy = copy_in(pair[1])
            return copy and any(all(map(runs_along, copy, way)) for way in (pair, pair[::-1]))

        pairs = [(a, b) for a in self.loops for b in self.loops if b.parent_op() is a]
        if pair := self.one_of([pair for pair in pairs if crosses(*pair)]):
            return f"loops={listed(pair)}{self.factor('width', 0.3)}"

    def merge_loads(self):
        size = self.one_of([8, 16, 64])
        loop = self.one_of([loop for loop in self.loops if has_runs(loop, size)])
        return loop and f"loop={name_of(loop)} bytes={size}"

    def tensorize(self):
        def widens(loop):
            return any(op.name in ("arith.extsi", "arith.extui") for op in loop.statements)

        loop = self.one_of(list(filter(widens, self.loops)))
        return loop and f"loop={name_of(loop)} gather"

    def pad_buffer(self):
        if buffer := self.one_of([b for b in self.temporaries() if shape_of(b)]):
            axis = self.random.randrange(len(shape_of(buffer)))
            return f"buffer={name_of(buffer)} axis={axis}{self.factor('by')}"

    def start_sum(self):
        def is_zeroed(buffer):
            stores = (use.operation for use in buffer.uses if use.operation.name == "affine.store")
            return any(constant_number(store.operands[0]) == 0 for store in stores)

        buffer = self.one_of(list(filter(is_zeroed, self.temporaries())))
        return buffer and f"buffer={name_of(buffer)}"

    def auto_schedule(self):
        return f"target={self.one_of(TARGETS)}"

    def choose(self):
        while True:
            (name,) = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            if options := getattr(self, name.replace("-", "_"))():
                return f"{name}{{{options}}}"


# A step that few programs have a place for is drawn more often.
WEIGHTS = {
    "auto-schedule": 1,
    "loop-coalesce": 3,
    "loop-fission": 5,
    "loop-flatten": 8,
    "loop-fuse": 6,
    "loop-fuse-at": 12,
    "loop-slide": 14,
    "loop-hoist": 3,
    "loop-parallelize": 2,
    "loop-peel": 2,
    "loop-reorder": 6,
    "loop-shift": 1,
    "loop-split": 2,
    "loop-tile": 3,
    "loop-transpose": 25,
    "loop-unroll": 2,
    "loop-unroll-jam": 3,
    "loop-vectorize": 5,
    "merge-loads": 25,
    "pad-buffer": 4,
    "prefetch": 1,
    "prefetch-next": 4,
    "prefetch-sweep": 4,
    "stage-buffer": 3,
    "start-sum": 60,
    "tensorize": 40,
}


def has_runs(*arguments):
    try:
        return find_runs(*arguments)
    except Error:
        return True  # So that the step gets to refuse.


def listed(loops):
    return ",".join(map(name_of, loops))


def interpreted(module, arguments):
    module, arrays = for_back_ends(module), [array.copy() for array in arguments]
    interpret(module, entry_function(module), arrays)
    return arrays


def run_natively(module, arguments):
    module, arrays = for_back_ends(module), [array.copy() for array in arguments]
    Executable(build_program(module, entry_function(module))).run(arrays)
    return arrays


class Miscompile(AssertionError):
    pass


def require_equal(expected, found):
    if not all(map(np.array_equal, expected, found)):
        raise Miscompile("the result has changed")


@dataclass
class Tally:
    requests: Counter = field(default_factory=Counter)
    refusals: list[tuple[str, Error]] = field(default_factory=list)


def read_back(module, is_wanted):
    """Parsing takes as long as all the rest, so a long run does it only now and then."""
    return parse_module(print_ir(module)) if is_wanted else module


def draw(random, respelled, reparsed):
    """A program as text and raised to affine, its arguments, and what it leaves in them."""
    source, arguments = random_program(random)
    module = parse_module(source)
    expected = interpreted(module, arguments)
    if respelled:
        added = respell(module, random)
        arguments, expected = arguments + added, expected + added
        source = print_ir(module)
        RaiseToAffine().apply(None, module := read_back(module, reparsed))
    return source, module, arguments, expected


def check_program(seed, tally, natively=False, respelled=False, reparsed=True):
    """Try a few steps on the program of this seed. Returns the module as they leave it."""
    random = Random(seed)
    source, module, arguments, expected = draw(random, respelled, reparsed)
    text, steps = print_ir(module), []
    try:
        for _ in range(random.randint(1, 3)):
            names = Names(entry_function(module))
            if not names.loops or text.count("\n") > MAX_OPS:
                break
            steps.append(Requests(random, names).choose())
            (step,) = parse_pipeline(steps[-1])
            tally.requests[step.name] += 1
            try:
                with handling_remarks(lambda remark: None):
                    step.apply(None, module)
            except Error as refusal:
                assert step.name != "auto-schedule", "auto-schedule has failed"
                tally.refusals.append((step.name, refusal))
                assert print_ir(module) == text, "a refused step has changed the IR"
                steps.pop()
                continue
            verify(module)
            before, text = text, print_ir(module)
            assert text != before or step.name == "auto-schedule", "the step has done nothing"
            require_equal(expected, interpreted(read_back(module, reparsed), arguments))
        if natively:
            require_equal(expected, run_natively(module, arguments))
    except Exception as failure:
        pipeline = ",".join(["raise-to-affine"] * respelled + steps)
        failure.add_note(f"seed {seed}: convopt-opt -p '{pipeline}' on\n{source}")
        raise
    return module


def check_auto_schedule(seed, natively=False, respelled=False, reparsed=True):
    """`auto-schedule` never fails, and keeps the result. Returns the steps that it has applied."""
    random = Random(seed)
    source, module, arguments, expected = draw(random, respelled, reparsed)
    target = random.choice(TARGETS)
    try:
        with handling_remarks(lambda remark: None):
            AutoSchedule(target).apply(None, module)
        verify(module)
        require_equal(expected, interpreted(read_back(module, reparsed), arguments))
        if natively:
            require_equal(expected, run_natively(module, arguments))
    except Exception as failure:
        command = (
            f"convopt-opt -p '{'raise-to-affine,' * respelled}auto-schedule{{target={target}}}'"
        )
        failure.add_note(f"seed {seed}: {command} on\n{source}")
        raise
    schedule = entry_function(module).attributes.get(SCHEDULE)
    return [step.name for step in parse_pipeline(schedule.data if schedule else "")]
