"""Ending a model at other values than its own outputs."""

import copy
from collections.abc import Sequence
from difflib import get_close_matches

import onnx

from convopt.errors import Error
from convopt.frontend.onnx.files import initializers_of
from convopt.frontend.onnx.node import node_name
from convopt.frontend.onnx.support import live_nodes, names_read


def with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """A copy that computes these values, without the nodes and inputs that they do not need."""
    for name in names:
        _require_value(model.graph, name)
    graph = (result := copy.deepcopy(model)).graph
    declared = {value.name: value for value in (*model.graph.value_info, *model.graph.output)}
    del graph.output[:]
    graph.output.extend(declared.get(name) or onnx.ValueInfoProto(name=name) for name in names)
    nodes = live_nodes(graph)
    needed = {*names, *(name for node in nodes for name in names_read(node))}
    del graph.node[:]
    graph.node.extend(nodes)
    for values in (graph.input, graph.initializer):
        for place in reversed(range(len(values))):
            if values[place].name not in needed:
                del values[place]
    return result


def _require_value(graph: onnx.GraphProto, name: str) -> None:
    values = [value for node in graph.node for value in node.output if value]
    if name in (*values, *initializers_of(graph), *(value.name for value in graph.input)):
        return
    if node := next((node for node in graph.node if node_name(node) == name), None):
        note = f"that is the name of a node, which gives {', '.join(map(repr, node.output))}"
    elif similar := get_close_matches(name, list(map(str, values))):
        note = f"similar names are {', '.join(map(repr, similar))}"
    else:
        note = f"its outputs are {', '.join(repr(value.name) for value in graph.output)}"
    raise Error(f"the model has no value '{name}' to make an output of", notes=[note])
