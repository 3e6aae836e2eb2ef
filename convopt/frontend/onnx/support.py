"""Which nodes of a model matter, and whether they can all be imported."""

from collections.abc import Collection, Iterator

import onnx

from convopt.errors import Error
from convopt.frontend.onnx.files import initializers_of
from convopt.frontend.onnx.folding import FOLDABLE
from convopt.frontend.onnx.node import node_name
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.refusals import blaming

OLDEST_OPSET = 9
_STANDARD_DOMAINS = ("", "ai.onnx")
_ON_CONSTANTS = FOLDABLE | {"If"}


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


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and every name that its branches mention."""
    yield from node.input
    for branch in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        yield from (output.name for output in branch.output)
        for inner in branch.node:
            yield from names_read(inner)


def kind_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def live_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that an output depends on, in order."""
    producers = {name: place for place, node in enumerate(graph.node) for name in node.output}
    producers.pop("", None)
    live: set[int] = set()
    pending = [output.name for output in graph.output]
    while pending:
        if (place := producers.pop(pending.pop(), None)) is not None:
            live.add(place)
            pending += names_read(graph.node[place])
    return [graph.node[place] for place in sorted(live)]


def check_supported(model: onnx.ModelProto, constants: Collection[str] = ()) -> None:
    """Raise one error that lists every unsupported op. `constants` names the bound inputs."""
    graph = without_functions(model).graph
    known = {"", *constants, *initializers_of(graph)}
    unsupported: dict[str, list[str]] = {}
    for node in live_nodes(graph):
        kind = kind_of(node)
        if kind in ("Shape", "Size") or known.issuperset(
            node.input[:1] if kind == "CastLike" else names_read(node)
        ):
            known.update(node.output)
        if kind not in CONVERTERS and not (kind in _ON_CONSTANTS and known.issuperset(node.input)):
            unsupported.setdefault(str(kind), []).append(node_name(node))
    if unsupported:
        raise Error(
            f"the model has ops that are not supported: {', '.join(sorted(unsupported))}",
            notes=[_uses(kind, names) for kind, names in sorted(unsupported.items())],
        )
    opset_of(model)


def _uses(kind: str, names: list[str]) -> str:
    others = f" and {len(names) - 1} more" if len(names) > 1 else ""
    hint = "; it is supported only on constants" if kind in _ON_CONSTANTS else ""
    return f"{kind} is the node '{names[0]}'{others}{hint}"
