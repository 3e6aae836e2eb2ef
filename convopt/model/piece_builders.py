"""The passes for each piece of a model.

They are the model's own, except that `conv-half-weights` refuses a layer that it cannot find. So
each piece is given only the names of its own layers.
"""

from collections.abc import Sequence
from dataclasses import replace

import onnx
from xdsl.passes import ModulePass

from convopt.frontend.onnx.cutting import Piece, Side, is_product
from convopt.frontend.onnx.node import node_name
from convopt.lowering.half_weights import ConvHalfWeights
from convopt.model.build import Builder


def builders_for(pieces: Sequence[Piece], builder: Builder) -> list[Builder]:
    names = list(map(_layers_with_weights, pieces))
    if not (everyone := set[str]().union(*names)):
        return [builder] * len(pieces)
    builders: list[Builder] = []
    for own in names:
        passes = (_narrowed(current, own, everyone - own) for current in builder.passes)
        builders.append(replace(builder, passes=list(filter(None, passes))))
    return builders


def _narrowed(current: ModulePass, own: set[str], others: set[str]) -> ModulePass | None:
    """A name that no piece has is kept, for the pass to report."""
    if not isinstance(current, ConvHalfWeights):
        return current
    if current.layers is None:
        return current if own else None
    layers = tuple(name for name in current.layers if name.partition("+")[0] not in others)
    return ConvHalfWeights(layers) if own and layers else None


def _layers_with_weights(piece: Piece) -> set[str]:
    graph = piece.model.graph
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    weights = {t.name: len(t.dims) for t in graph.initializer if t.data_type in floats}
    return {
        node_name(node)
        for node in (graph.node if piece.side is not Side.THEIRS else ())
        if is_product(node) and (rank := weights.get("".join(node.input[1:2])))
        if rank == 2 or "Conv" in node.op_type
    }
