"""`convopt explain`, in the terminal and as a page."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import model_of, normal
from small_networks import Network

from convopt.frontend.onnx import import_onnx
from convopt.lowering.algorithms import ALGORITHMS
from convopt.lowering.planning.choices import layer_key
from convopt.lowering.planning.records import Machine
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.model.build import choose_passes
from convopt.pipeline import parse_pipeline
from convopt.tools.cli import main
from convopt.tools.explain import bandwidth
from convopt.tools.explain.lanes import Node, assign_lanes, nodes_of
from convopt.tools.explain.trace import trace
from convopt.tools.tune.store import save_record

CASES = Path(__file__).parents[1] / "cases"
HOSTILE = """</svg><script>"a"</script>'&amp; $\\x$ {{7*7}} [red]层é"""


def explanation_of(model):
    """Scheduling is slow, and these tests do not look at it."""
    passes = [p for p in choose_passes("auto", None, threads=1) if p.name != "auto-schedule"]
    return trace(import_onnx(model), passes)


def one_layer():
    net = Network(1, 4, 3, 3)
    return net.model(net.conv("x", 4, kernel=1))


def test_fused_nodes_are_named():
    body = """
        padded = Pad(x, pads)
        conv = Conv(padded, w)
        norm = BatchNormalization(conv, one, one, one, one)
        sum = Add(norm, x)
        relu = Relu(sum)
        last = Conv(relu, w, one)
        y = Sigmoid(last)"""
    weights = {"pads": [0, 0, 1, 1] * 2, "w": normal(4, 4, 3, 3), "one": np.ones(4, "f")}
    model = model_of("(float[1, 4, 5, 5] x) => (float[] y)", body, **weights)
    assert {k.name: list(map(str, k.fused)) for k in explanation_of(model).kernels} == {
        "conv": [
            "padding (padded)",
            "batch norm (norm)",
            "residual add (sum)",
            "activation (relu)",
        ],
        "last": ["bias", "activation (y)"],
    }


def test_the_graph_and_the_arena_of_a_branching_network():
    net = Network(1, 4, 5, 5)
    stem = net.conv("x", 4)
    joined = net.concat(net.conv(stem, 4, kernel=1), net.conv(stem, 4))
    explanation = explanation_of(net.model(net.conv(joined, 4, kernel=1)))
    parents = [node.parents for node in nodes_of(explanation)]
    assert parents == [[], [0], [1], [1], [2, 3], [4], [5]]
    lives = [(buffer.first, buffer.last, buffer.size) for buffer in explanation.arena]
    assert lives == [(1, 3, 400), (2, 4, 800)]
    assert explanation.arena_bytes >= 1200


def test_only_the_product_of_a_gemm_has_a_choice():
    model = model_of("(float[2, 3] x) => (float[] y)", "y = Gemm(x, w)", w=normal(3, 4))
    assert [k.flops for k in explanation_of(model).kernels if k.selection] == [2 * 2 * 3 * 4]


def test_no_edge_runs_through_a_node():
    nodes = [Node("", "kernel", 0, parents) for parents in ([], [0], [1], [0, 2], [3])]
    assert assign_lanes(nodes) == [0, 1, 1, 0, 0]


def test_the_choice_says_what_made_it():
    selection = explanation_of(one_layer()).kernels[0].selection
    assert {option.algorithm for option in selection.options} == set(ALGORITHMS)
    assert (selection.choice, selection.reason) == (
        selection.options[0].plan,
        "the lowest estimate",
    )
    (decision,) = ConvSelectAlgorithm("indirect").decide(import_onnx(one_layer()))
    save_record(Machine.here(1), layer_key(*decision.layers), decision.choice.knobs)
    selection = explanation_of(one_layer()).kernels[0].selection
    assert (selection.choice, selection.reason) == (str(decision.choice), "a tuning record")


def test_the_terminal_gets_reasons_a_pipeline_and_no_control_characters(tmp_path, capsys):
    (model := one_layer()).graph.node[0].name = HOSTILE + "\x1b[2J\n"
    onnx.save(model, path := tmp_path / "model.onnx")
    assert main(["explain", str(path), "--algorithm", "im2col"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("inputs: x=1x4x3x3\nkernels: 1,") and "loop-" not in text
    assert f"\n1. {HOSTILE}\\x1b[2J\\n: 1x1 convolution, 4 to 4 channels" in text
    assert "does not fit: it needs an axis" in text and "(it was asked for)" in text
    assert main(["explain", str(path), "--schedules"]) == 0
    assert parse_pipeline(capsys.readouterr().out.partition("  schedule")[2])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links, self.ids = [], [], set(), set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links |= {value for name, value in attributes if name.endswith(("href", "src"))}
        self.ids |= {f"#{value}" for name, value in attributes if name == "id"}

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    monkeypatch.setattr(bandwidth, "_BYTES", 1 << 20)

    def write(path):
        out = tmp_path / "page.html"
        assert main(["explain", str(path), "--html", str(out), "--seconds=0", "--threads=1"]) == 0
        return Page(out)

    return write


def test_names_stay_text_in_a_page_that_needs_nothing_else(page_of, tmp_path):
    net = Network(1, 4, 3, 3)
    model = net.model(net.conv(net.node("Relu", net.conv("x", 4, kernel=1)), 4, kernel=1))
    first, relu, _ = model.graph.node
    first.name, relu.name = f"conv{HOSTILE}", f"relu{HOSTILE}"
    first.input[0] = model.graph.input[0].name = f"input{HOSTILE}"
    onnx.save(model, path := tmp_path / '<script>"é$.onnx')
    page = page_of(path)
    assert "script" not in page.tags and page.tags.count("svg") == 3
    assert page.links <= page.ids and "#kernel-2" in page.links
    assert {path.name, first.name, first.input[0]} <= set(page.texts)
    assert f"bias, activation ({relu.name})" in page.texts
    assert any("for " in text and text.startswith("func ") for text in page.texts)


def test_a_page_for_plain_loops(page_of):
    page = page_of(CASES / "affine_matmul_prime_sizes.mlir")
    assert page.tags.count("section") == 1 and any("FMA peak," in text for text in page.texts)
