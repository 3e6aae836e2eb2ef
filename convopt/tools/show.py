"""`convopt show`: which passes get a picture."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import takewhile

from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import SCHEDULE, callee_of, entry_function, functions_of, port_names
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, shape_of
from convopt.dialects.verifier import verify
from convopt.dialects.views import is_dynamic
from convopt.errors import Error, Excess
from convopt.limits import MAX_PICTURED_LAYERS, MAX_PICTURED_STEPS
from convopt.lowering.auto_schedule import AutoSchedule
from convopt.model.runner import is_loops
from convopt.model.source import Shapes
from convopt.passes.step import Step
from convopt.pictures import Storyboard
from convopt.pipeline import default_passes, parse_pipeline, run_passes


def fix_buffer_shapes(module: ModuleOp, shapes: Shapes) -> None:
    """A memref keeps its `?` when it is compiled, but a picture needs the size."""
    function = entry_function(module)
    for name, argument in zip(port_names(function)[0], function.args):
        if is_dynamic(argument):
            if name not in shapes:
                example = "x".join(str(8 if n < 0 else n) for n in shape_of(argument))
                raise Error(f"'{name}' needs a size, as in --shape {name}={example}", function)
            _retype(module, function, argument, MemRefType(element_of(argument), shapes[name]))
    try:
        verify(module)
    except Error as error:
        message = "this op needs a `?`, and a picture needs sizes; write them in the types"
        raise Error(message, error.location) from None


def _retype(module: ModuleOp, function: FuncOp, argument: SSAValue, type_: Attribute) -> None:
    """The functions that are given the argument follow suit."""
    if argument.type != type_:
        argument._type = type_
        function.update_function_type()
        for use in argument.uses:
            if isinstance(use.operation, CallOp):
                callee = callee_of(use.operation, functions_of(module))
                _retype(module, callee, callee.args[use.index], type_)


def follow_passes(module: ModuleOp, passes: Sequence[ModulePass], options: Namespace) -> Storyboard:
    """Pictures start once `module` is loops. The default passes lower it if `passes` do not."""
    _require_few_layers(module)
    remaining = list(passes)
    while remaining and not is_loops(module) and not isinstance(remaining[0], Step | AutoSchedule):
        run_passes(module, [remaining.pop(0)])
    if not is_loops(module):
        defaults = default_passes(target=options.target)
        run_passes(module, takewhile(lambda p: not isinstance(p, AutoSchedule), defaults))
    story = Storyboard(module, options.clip, "--clip {}", apply=lambda p: run_passes(module, [p]))
    for current in remaining:
        is_automatic = isinstance(current, AutoSchedule)
        steps = _steps_of(current, module) if is_automatic and not story.refusal else [current]
        for step in steps if len(story.scenes) + len(steps) <= MAX_PICTURED_STEPS else [current]:
            story.add(step)
        if is_automatic and options.pipeline is None:
            break  # The default passes after it keep the order of the accesses.
    return story


def _steps_of(scheduler: ModulePass, module: ModuleOp) -> list[ModulePass]:
    """The steps that `auto-schedule` would take."""
    functions = functions_of(copy := module.clone()).values()
    for function in functions:
        function.attributes.pop(SCHEDULE, None)
    run_passes(copy, [scheduler])
    records = (function.attributes.get(SCHEDULE) for function in functions)
    return [s for r in records if isinstance(r, StringAttr) for s in parse_pipeline(r.data)]


def _require_few_layers(module: ModuleOp) -> None:
    count = sum(op.dialect_name() in ("conv", "linalg") and bool(op.results) for op in walk(module))
    if count > MAX_PICTURED_LAYERS:
        raise Excess(
            f"{count} ops on tensors are too many to draw; the limit is {MAX_PICTURED_LAYERS}",
            notes=["draw one layer, or end an ONNX model early with --outputs NAME"],
        )
