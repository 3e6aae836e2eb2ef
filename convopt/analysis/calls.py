"""Functions and the calls between them."""

from collections.abc import Mapping

from xdsl.dialects import memref
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import Buffer, allocation_of, buffers_of, buffers_written
from convopt.analysis.ranges import resolve
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import is_memref, shape_of
from convopt.dialects.views import known_extent, source_subscripts
from convopt.errors import Error
from convopt.limits import MAX_CALL_DEPTH

ALGORITHM = "conv.algorithm"
"""On the function of a kernel: which algorithm it is."""
LAYER = "conv.layer"
"""On a convolution, and on the call of a kernel: the name that users know it by."""
FLOPS = "conv.flops"
"""On the call of a kernel: the operations of its products, as the direct algorithm does them."""
KIND, CONTENTS = "conv.kind", "conv.contents"
"""On the call of a kernel: what it does, in a word and in full."""
CONVOLUTIONS = "conv.computes"
"""On a `conv.kernel`: a description of each convolution that its stages compute."""
HALF_WEIGHTS = "conv.half_weights"
"""On a convolution: its packed weights may be rounded to f16, even after a transform."""
SCHEDULE = "conv.schedule"
"""On a kernel: the pipeline that led from its plain loops to what it is now."""
IN_PLACE = "conv.in_place"
"""On a kernel: the positions of the inputs that may be the same buffer as its result."""
INPUT_NAMES, OUTPUT_NAMES = "conv.input_names", "conv.output_names"
"""On the entry function: what callers know its arguments and results by, if not their SSA names."""
UNSIGNED_INPUTS, UNSIGNED_OUTPUTS = "conv.unsigned_inputs", "conv.unsigned_outputs"
"""On the entry function: the names of the integer arrays that are unsigned for its callers."""
EXACT_OUTPUTS = "conv.exact_outputs"
"""On the entry function: the names of the results whose noise its caller would magnify."""


def functions_of(module: ModuleOp) -> dict[str, FuncOp]:
    """The functions that have a body, by name."""
    return {op.sym_name.data: op for op in module.ops if isinstance(op, FuncOp) and op.body.blocks}


def entry_function(module: ModuleOp) -> FuncOp:
    """`@main`, or the only function that is not private, or the only function."""
    functions = functions_of(module)
    public = [
        f for f in functions.values() if not f.sym_visibility or f.sym_visibility.data != "private"
    ]
    if "main" in functions:
        return functions["main"]
    if len(candidates := public or list(functions.values())) == 1:
        return candidates[0]
    found = ", ".join(f"@{name}" for name in functions) or "none"
    raise Error(f"expected a function @main, or only one function; found {found}", module)


def port_names(function: FuncOp) -> tuple[list[str], list[str]]:
    """What callers know the arguments and the results by."""
    outputs = [f"output_{n}" for n in range(len(function.function_type.outputs))]
    inputs = [name_of(argument) for argument in function.args]
    return _names(function, INPUT_NAMES, inputs), _names(function, OUTPUT_NAMES, outputs)


def _names(function: FuncOp, key: str, defaults: list[str]) -> list[str]:
    if (listed := function.attributes.get(key)) is None:
        return defaults
    names = (
        [n.data for n in listed if isinstance(n, StringAttr)]
        if isinstance(listed, ArrayAttr)
        else []
    )
    if len(names) != len(defaults):
        raise Error(f"{key} must list {len(defaults)} strings", function)
    return names


def callee_of(call: CallOp, functions: Mapping[str, FuncOp]) -> FuncOp:
    if (name := call.callee.string_value()) not in functions:
        raise Error(f"@{name} has no body, so it cannot be called", call)
    return functions[name]


def callees_first(entry: FuncOp, functions: Mapping[str, FuncOp]) -> list[FuncOp]:
    """`entry` and all that it reaches, each after those that it calls."""
    heights: dict[FuncOp, int] = {}

    def visit(function: FuncOp, callers: tuple[FuncOp, ...]) -> int:
        if function in callers:
            raise Error(f"@{function.sym_name.data} calls itself, which is not supported", function)
        if len(callers) + heights.get(function, 1) > MAX_CALL_DEPTH:
            raise Error(f"calls are nested more than {MAX_CALL_DEPTH} deep", callers[-1])
        if function not in heights:
            callees = [callee_of(op, functions) for op in walk(function) if isinstance(op, CallOp)]
            below = [visit(callee, (*callers, function)) for callee in callees]
            heights[function] = 1 + max(below, default=0)
        return heights[function]

    visit(entry, ())
    return list(heights)


def written_buffers(function: FuncOp, functions: Mapping[str, FuncOp]) -> set[Buffer]:
    """The buffers that a function, or any that it calls, may write."""
    written: dict[str, set[Buffer]] = {}
    for reached in callees_first(function, functions):
        written[reached.sym_name.data] = _written_in(reached, functions, written)
    return written[function.sym_name.data]


def _written_in(
    function: FuncOp, functions: Mapping[str, FuncOp], by_callees: Mapping[str, set[Buffer]]
) -> set[Buffer]:
    written: set[Buffer] = set()
    for op in walk(function):
        if isinstance(op, CallOp):
            callee = callee_of(op, functions)
            inner = by_callees[callee.sym_name.data]
            written |= {buffer for buffer in inner if isinstance(buffer, SymbolRefAttr)}
            for argument, parameter in zip(op.operands, callee.args):
                written |= buffers_of(argument) if parameter in inner else set()
        elif op.results or op.regions or op.name in ("func.return", "memref.dealloc"):
            continue
        elif any(map(is_memref, op._operands)):
            written |= buffers_written(op)
    return written


def require_distinct_arguments(function: FuncOp, module: ModuleOp) -> None:
    """Refuse if a call passes `function` overlapping buffers, and it writes one of them.

    The dependence analysis assumes that different arguments never share memory.
    """
    functions = functions_of(module)
    calls = [
        (caller, op)
        for caller in functions.values()
        if ALGORITHM not in caller.attributes
        for op in walk(caller)
        if isinstance(op, CallOp)
    ]
    reaching = [function]
    for callee in reaching:  # It grows.
        for caller, call in calls:
            if call.callee.string_value() != callee.sym_name.data:
                continue
            if caller is function:
                raise Error(f"@{caller.sym_name.data} calls itself, which is not supported", call)
            require_distinct_operands(call, callee, functions)
            if caller not in reaching:
                reaching.append(caller)


def _box_of(view: SSAValue) -> tuple[SSAValue, list[tuple[Index, Index]]]:
    """The memref from which subviews cut `view`, and where it starts and ends on each axis."""
    op, shape = view.owner, shape_of(view)
    extents = [known_extent(view, axis) for axis in range(len(shape))]
    sizes = [resolve(Index.of(1 << 62 if extent is None else extent)) for extent in extents]
    if isinstance(op, memref.SubviewOp) and set(op.static_strides.get_values()) == {1}:
        whole, outer = _box_of(op.source)
        if len(outer) == len(shape) and (starts := source_subscripts(op, [Index()] * len(shape))):
            firsts = [first + resolve(at) for (first, _), at in zip(outer, starts)]
            return whole, [(first, first + size) for first, size in zip(firsts, sizes)]
    return view, [(Index(), size) for size in sizes]


def _are_apart(first: SSAValue | None, second: SSAValue | None) -> bool:
    """Whether two views are disjoint parts of one allocation, as pieces of a concatenation are."""
    if first is None or second is None:
        return False
    (whole, box), (other, other_box) = _box_of(first), _box_of(second)
    gaps = (gap for a, b in zip(box, other_box) for gap in (b[0] - a[1], a[0] - b[1]))
    is_shared = whole is other and allocation_of(whole) is not None
    return is_shared and any(gap.is_constant and gap.constant >= 0 for gap in gaps)


def require_distinct_operands(
    call: Operation, function: FuncOp, functions: Mapping[str, FuncOp]
) -> None:
    """`require_distinct_arguments` for one call, whose caller has distinct arguments."""
    passed = [(p, buffers_of(a)) for p, a in zip(function.args, call.operands) if is_memref(a)]
    own = {op.name_ for op in walk(function) if isinstance(op, memref.GetGlobalOp)}
    holders: list[tuple[Buffer, set[Buffer]]] = [*passed, *((name, {name}) for name in own)]
    given: dict[Buffer, SSAValue] = dict(zip(function.args, call.operands))
    shared = [
        {first, second}
        for position, (first, buffers) in enumerate(holders)
        for second, others in holders[:position]
        if buffers & others and not _are_apart(given.get(first), given.get(second))
    ]
    if shared and any(pair & written_buffers(function, functions) for pair in shared):
        raise Error(
            f"this call lets @{function.sym_name.data} reach one buffer under two names, and "
            "write it; its loops cannot be reordered safely",
            call,
        )
