"""Cutting a surveyed model into pieces, each a model of its own, that run one after another.

Pieces alternate between us and onnxruntime. A convolution or a matrix product goes into the first
piece of ours after all that it reads, and a refused node into the first piece of theirs. A cheap
op can run on either side, so it never starts a piece:

    Conv Relu | TopK Mul GatherElements | Mul MatMul Softmax | NonMaxSuppression Gather
      ours             theirs                   ours                  theirs

A product whose size depends on the data cannot be imported yet. It goes into the *rest*, with all
that follows it. The rest is a model with symbolic inputs, and is cut in turn at its first call.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

import onnx
from onnx import helper, numpy_helper

from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.support import branches_of, kind_of, names_read
from convopt.frontend.onnx.survey import Survey, Verdict

_PRODUCT = re.compile("Attention|Conv|Einsum|Gemm|MatMul")
# These tell an exact zero or integer from one with a little noise on it.
_STEEP = re.compile(
    "Cast|Ceil|Div|Equal|Floor|Greater.*|Less.*|Log|LpNormalization|Mod|NonZero|Pow|Reciprocal"
    "|Sign|Sqrt|ThresholdedRelu|Unique|If|Loop|Scan"
)
_OURS_FIRST, _THEIRS_FIRST, _REST = 0, 1, inf  # Even turns are ours, and odd ones are theirs.


class Side(Enum):
    OURS = auto()
    THEIRS = auto()
    REST = auto()


@dataclass(frozen=True)
class Piece:
    side: Side
    model: onnx.ModelProto
    """An input has no type if ONNX's rules did not give it one."""
    exact: tuple[str, ...] = ()
    """The outputs whose noise an op in a later piece would magnify."""


def cut(survey: Survey) -> list[Piece]:
    """As few pieces as there can be. An output that is an input or a constant comes from none."""
    turns = min((_turns(survey, first) for first in (_THEIRS_FIRST, _OURS_FIRST)), key=_count)
    _leave_to_us(survey, turns)
    pieces: list[Piece] = []
    wanted = {output.name for output in survey.model.graph.output}
    for turn in sorted(set(turns.values()), reverse=True):
        places = [place for place in turns if turns[place] == turn]
        outputs = [n for place in places for n in survey.nodes[place][0].output if n in wanted]
        if outputs:
            model = extract(survey, places, outputs)
            wanted.update(value.name for value in model.graph.input)
            side = Side.REST if turn == _REST else Side.THEIRS if turn % 2 else Side.OURS
            magnified = _magnified(survey, [place for place in turns if turns[place] > turn])
            pieces.insert(0, Piece(side, model, tuple(filter(magnified.__contains__, outputs))))
    return pieces


def outputs_that_are_ours(survey: Survey) -> list[str]:
    """Where the model would have to end to be ours alone. None do if no product comes first."""
    turns = _turns(survey, _OURS_FIRST)
    ours = [survey.nodes[place][0] for place, turn in turns.items() if turn == _OURS_FIRST]
    later = [survey.nodes[place][0] for place, turn in turns.items() if turn != _OURS_FIRST]
    wanted = {output.name for output in survey.model.graph.output}.union(*map(names_read, later))
    names = [name for node in ours for name in node.output if name in wanted]
    return names if any(map(is_product, ours)) else []


def is_product(node: onnx.NodeProto) -> bool:
    if (kind := kind_of(node)) in CONVERTERS:
        return bool(_PRODUCT.search(kind))
    return any(is_product(inner) for branch in branches_of(node) for inner in branch.node)


def _turns(survey: Survey, first: int) -> dict[int, float]:
    """The earliest turn of each node that is not a constant, by its place in the survey."""
    turns: dict[int, float] = {}
    ready: dict[str, float] = {}
    for place, (node, verdict) in enumerate(survey.nodes):
        if verdict is Verdict.KNOWN:
            continue
        turn = max((ready.get(name, first) for name in names_read(node)), default=first)
        if turn == _REST or (verdict is Verdict.UNSIZED and is_product(node)):
            turn = _REST
        elif verdict not in (Verdict.OURS, Verdict.SIZES):
            turn += 1 - turn % 2
        elif is_product(node):
            turn += turn % 2
        turns[place] = turn
        ready |= dict.fromkeys(node.output, turn)
    return turns


def _count(turns: dict[int, float]) -> int:
    return len(set(turns.values()))


def _leave_to_us(survey: Survey, turns: dict[int, float]) -> None:
    """A cheap op that nothing else in their piece waits for moves on into our next, to fuse."""
    taken = set(turns.values())
    first_read: dict[str, float] = {}
    for place, turn in reversed(turns.items()):
        node, verdict = survey.nodes[place]
        can_move = verdict is Verdict.OURS and turn % 2 == 1 and turn + 1 in taken
        if can_move and all(first_read.get(name, inf) > turn for name in node.output):
            turns[place] = turn = turn + 1
        for name in names_read(node):
            first_read[name] = min(first_read.get(name, inf), turn)


def _magnified(survey: Survey, places: Sequence[int]) -> set[str]:
    """The values that reach a steep op among these nodes through cheap ops alone."""
    names: set[str] = set()
    for node in (survey.nodes[place][0] for place in reversed(places)):
        passes_on = not names.isdisjoint(node.output) and not is_product(node)
        if _STEEP.fullmatch(kind := str(kind_of(node))) or (passes_on and kind != "Shape"):
            names.update(name for name in names_read(node) if _may_be_float(survey, name))
    return names


def _may_be_float(survey: Survey, name: str) -> bool:
    code = survey.types[name].tensor_type.elem_type if name in survey.types else 0
    return not code or helper.tensor_dtype_to_np_dtype(code).kind == "f"


def _is_repeated(survey: Survey, node: onnx.NodeProto, verdict: Verdict) -> bool:
    """Whether each piece that reads its results computes them for itself."""
    if verdict is Verdict.REFUSED:
        return not survey.fits_numpy(node) and "Random" not in node.op_type
    # The reader then has the integers behind a float, and can fold the arithmetic on sizes.
    if verdict is Verdict.KNOWN:
        return not survey.dequantized.isdisjoint(node.output)
    return node.op_type == "DequantizeLinear" or verdict in (Verdict.MEASURE, Verdict.SIZES)


def extract(survey: Survey, places: Collection[int], outputs: Sequence[str]) -> onnx.ModelProto:
    """The model that computes `outputs` with the nodes at these places of the survey."""
    nodes: list[onnx.NodeProto] = []
    needed, own = dict.fromkeys(outputs), set(places)
    for place, (node, verdict) in reversed(list(enumerate(survey.nodes))):
        is_needed = not needed.keys().isdisjoint(node.output)
        if is_needed and (place in own or _is_repeated(survey, node, verdict)):
            nodes.append(node)
            for name in node.output:
                needed.pop(name, None)
            needed |= dict.fromkeys(names_read(node))
    inputs = [helper.make_value_info(n, survey.types[n]) for n in needed if n in survey.types]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    model = onnx.ModelProto(
        ir_version=max(survey.model.ir_version, 4),  # Before 4, an initializer must be an input.
        opset_import=survey.model.opset_import,
        functions=survey.model.functions,
        graph=helper.make_graph(nodes[::-1], "piece", inputs[::-1], results),
    )
    arrays = {name: survey.arrays[name] for name in needed if name in survey.arrays}
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def with_constants(model: onnx.ModelProto, arrays: Mapping[str, Array]) -> onnx.ModelProto:
    """A copy, in which `arrays` take the place of the inputs and initializers of their names."""
    graph = (model := deepcopy(model)).graph
    for values in (graph.input, graph.initializer):
        for place in reversed(range(len(values))):
            if values[place].name in arrays:
                del values[place]
    graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model
