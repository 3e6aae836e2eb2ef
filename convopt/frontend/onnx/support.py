"""The opset of a model, which of its nodes matter, and what they read."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import chain

import onnx

from convopt.errors import Error
from convopt.frontend.onnx.files import initializers_of
from convopt.frontend.onnx.node import node_name
from convopt.frontend.onnx.refusals import blaming

OLDEST_OPSET = 7
_STANDARD_DOMAINS = ("", "ai.onnx")


def opset_of(model: onnx.ModelProto) -> int:
    newest = onnx.defs.onnx_opset_version()
    versions = [entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS]
    if not versions or not OLDEST_OPSET <= versions[0] <= newest:
        found = f"opset {versions[0]}" if versions else "no standard opset"
        raise Error(
            f"the model has {found}, but only opsets {OLDEST_OPSET} to {newest} are supported",
            notes=["onnx.version_converter converts between opsets"],
        )
    return versions[0]


def without_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """`model`, or a copy in which its own functions are inlined."""
    if not model.functions:
        return model
    from onnx.inliner import inline_local_functions

    with blaming("cannot inline the functions of the model"):
        return inline_local_functions(model)


def branches_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and the values that its branches take from outside."""
    yield from filter(None, node.input)
    for branch in branches_of(node):
        defined = {*initializers_of(branch), *(value.name for value in branch.input)}
        defined.update(name for inner in branch.node for name in inner.output)
        read = chain(*map(names_read, branch.node), (output.name for output in branch.output))
        yield from (name for name in read if name not in defined)


def kind_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def live_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that an output depends on, each after those that it reads from.

    ONNX requires that order, but converters add their casts at the end of the list. Nodes that are
    in order keep it.
    """
    producers = {name: place for place, node in enumerate(graph.node) for name in node.output}
    producers.pop("", None)
    sources: dict[int, set[int]] = {}
    pending = {producers[output.name] for output in graph.output if output.name in producers}
    while pending:
        names = names_read(graph.node[place := pending.pop()])
        sources[place] = {producers[name] for name in names if name in producers}
        pending |= {source for source in sources[place] if source not in sources}
    try:
        (sorter := TopologicalSorter(sources)).prepare()
    except CycleError as error:
        name = node_name(graph.node[error.args[1][0]])
        raise Error(f"the node '{name}' depends on its own result") from None
    ordered: list[onnx.NodeProto] = []
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heappush(ready, place)
        sorter.done(place := heappop(ready))
        ordered.append(graph.node[place])
    return ordered
