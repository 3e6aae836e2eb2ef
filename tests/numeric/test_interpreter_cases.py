"""The interpreter on the affine programs in tests/cases."""

from pathlib import Path

import numpy as np
import pytest
from reference import relative_error

from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.runtime.interpreter import interpret

CASES = sorted((Path(__file__).parents[1] / "cases").glob("affine_*.mlir"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_gives_its_expected_output(path):
    module = parse_module(path.read_text(), path.name)
    function = entry_function(module)
    data = np.load(path.with_suffix(".npz"))
    arguments = [data[f"input_{position}"] for position in range(len(function.args))]
    interpret(module, function, arguments)
    assert relative_error(arguments[-1], data["expected"]) < 1e-5
