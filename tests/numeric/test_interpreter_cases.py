"""The interpreter on whole programs, and what it promises its caller."""

from pathlib import Path

import numpy as np
import pytest
from reference import relative_error

import convopt
from convopt.analysis.calls import entry_function
from convopt.dialects.parser import parse_module
from convopt.runtime.interpreter import interpret

CASES = sorted((Path(__file__).parents[1] / "cases").glob("affine_*.mlir"))


def run(text, *arguments):
    module = parse_module(text)
    return interpret(module, entry_function(module), arguments)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_gives_its_expected_output(path):
    data = np.load(path.with_suffix(".npz"))
    arguments = [data[f"input_{position}"] for position in range(len(data.files) - 1)]
    run(path.read_text(), *arguments)
    assert relative_error(arguments[-1], data["expected"]) < 1e-5


def test_results_are_new_arrays():
    types = "tensor<2xf32>, memref<2xf32>, f32"
    arguments = [np.ones(2, np.float32), np.full(2, 2, np.float32), np.array(3, np.float32)]
    results = run(
        f"""func.func @main(%t: tensor<2xf32>, %m: memref<2xf32>, %s: f32) -> ({types}) {{
          return %t, %m, %s : {types} }}""",
        *arguments,
    )
    for result, argument in zip(results, arguments, strict=True):
        np.testing.assert_array_equal(result, argument, strict=True)
        assert result.flags.writeable and not np.shares_memory(result, argument)


def test_returning_uninitialised_memory_is_an_error():
    with pytest.raises(convopt.Error, match=r":3:\d+: error: the read of %t\[0..2\] finds uninit"):
        run("""func.func @main() -> memref<2xf32> {
          %t = memref.alloc() : memref<2xf32>
          return %t : memref<2xf32> }""")


def test_recursion_is_an_error():
    with pytest.raises(convopt.Error, match="@main calls itself"):
        run("func.func @main() { func.call @main() : () -> ()  return }")
