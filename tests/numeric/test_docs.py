"""The pages agree with the code, their examples run, and their links lead somewhere."""

import re
from pathlib import Path
from runpy import run_path

import pytest

from convopt.dialects.conv import Conv
from convopt.dialects.parser import parse_module
from convopt.pipeline import OWN_PASSES, parse_pipeline, run_passes

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [*sorted(DOCS.glob("*.md")), ROOT / "README.md", ROOT / "CHANGELOG.md"]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_generated_parts_are_current():
    refreshed = run_path(str(DOCS / "generate.py"))["refreshed"]
    stale = [page.name for page in PAGES if refreshed(text_of(page)) != text_of(page)]
    assert not stale, "run `make docs`"
    assert set(OWN_PASSES) <= anchors(DOCS / "passes.md")
    assert {op.name.replace(".", "") for op in Conv.operations} <= anchors(DOCS / "dialect.md")


def test_every_op_has_an_example_that_verifies_and_lowers():
    pages = "".join(text_of(DOCS / name) for name in ("dialect.md", "numerics.md"))
    module = parse_module("".join(re.findall(r"```mlir\n(.*?)```", pages, re.DOTALL)))
    assert {op.name for op in Conv.operations} <= {op.name for op in module.walk()}
    run_passes(module, parse_pipeline("convert-conv-to-affine"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
