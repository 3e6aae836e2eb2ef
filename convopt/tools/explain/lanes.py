"""Laying out the graph as a version history is drawn: a row for each node, and lanes for edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from convopt.tools.explain.explanation import Concatenation, Explanation, Input, Source


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    """input, kernel, concatenation or output."""
    number: int
    """The kernel's, from 1; 0 for the others."""
    parents: list[int]
    """The rows that it reads."""


def nodes_of(explanation: Explanation) -> list[Node]:
    """What is no kernel has its row just before its first reader, so that its lane is short."""
    nodes: list[Node] = []
    rows: dict[Source, int] = {}

    def add(source: Source, node: Node) -> None:
        rows[source] = len(nodes)
        nodes.append(node)

    def parents(sources: Sequence[Source]) -> list[int]:
        for source in (source for source in sources if source not in rows):
            if isinstance(source, Input):
                add(source, Node(source.name, "input", 0, []))
            elif isinstance(source, Concatenation):
                add(source, Node(source.name, "concatenation", 0, parents(source.sources)))
        return sorted({rows[source] for source in sources if source in rows})

    for number, kernel in enumerate(explanation.kernels, 1):
        add(kernel, Node(kernel.name, "kernel", number, parents(kernel.sources)))
    for name, sources in explanation.outputs.items():
        nodes.append(Node(name, "output", 0, parents(sources)))
    return nodes


def assign_lanes(nodes: Sequence[Node]) -> list[int]:
    """A node keeps its lane down to its last reader, so no edge runs through another node."""
    last_read = {parent: row for row, node in enumerate(nodes) for parent in node.parents}
    busy_until: dict[int, int] = {}
    lanes: list[int] = []
    for row in range(len(nodes)):
        lanes.append(lane := next(n for n in count() if busy_until.get(n, 0) <= row))
        busy_until[lane] = last_read.get(row, row)
    return lanes
