"""How much work compiling takes, in counts that are the same on every machine."""

import pytest
from onnx_models import assert_matches_onnxruntime, model_of, normal

from convopt.analysis import polyhedra
from convopt.errors import Error
from convopt.frontend.onnx import import_onnx
from convopt.ir import ConvolutionOp, ElementwiseOp, ForOp, functions_of, parse_module, walk
from convopt.lowering.fuse_kernels import MAX_STAGES
from convopt.passes.graph.fuse_epilogue import MAX_READS, MAX_SCALAR_OPS
from convopt.pipeline import parse_pipeline, run_passes


def parallelize(*elements, rows=14):
    stores = "".join(
        f"affine.store %x, %A[{element}] : memref<99x99xf32>\n" for element in elements
    )
    text = f"""func.func @main(%A: memref<99x99xf32>, %x: f32) {{
      affine.for %o = 0 to 4 {{ affine.for %i = 0 to {rows} {{ affine.for %k = 0 to 3 {{
        {stores}
      }} }} }}
      return
    }}"""
    run_passes(parse_module(text), parse_pipeline("loop-parallelize{loop=o}"))


ROW = "(%o * 14 + %i)"
OWNED = {
    "rows": [f"{ROW}, {column}" for column in range(20)],
    "padded lines": [f"{ROW} floordiv 5 + 1, {ROW} mod 5 + 1"],
    "tiles": [f"({ROW} floordiv 5) * 3 + %k, ({ROW} mod 5) * 4 + {column}" for column in range(4)],
}


@pytest.mark.parametrize("name", OWNED)
def test_usual_parallel_loops_need_no_question_to_isl(name, monkeypatch):
    monkeypatch.setattr(polyhedra, "_intervals", lambda *_: pytest.fail("isl was asked"))
    parallelize(*OWNED[name])


@pytest.mark.parametrize("name", OWNED)
def test_one_row_more_is_a_dependence(name):
    with pytest.raises(Error, match="cannot run %o in parallel"):
        parallelize(*OWNED[name], rows=15)


def test_tiles_that_overlap_are_a_dependence():
    with pytest.raises(Error, match="cannot run %o in parallel"):
        parallelize(f"({ROW} floordiv 5) * 2 + %k, {ROW} mod 5")


IMAGE = "(float[1, 4, 5, 6] x) => (float[] y)"


def chain(length, node):
    """A convolution, and then `node` again and again, with a new constant `c` each time."""
    nodes = " ".join(f"v{n + 1} = {node.format(v=f'v{n}', c=f'c{n}')}" for n in range(length))
    constants = {f"c{n}": normal(4, 5, 6, seed=n) for n in range(length)}
    body = f"v0 = Conv(x, w) {nodes} y = Neg(v{length})"
    return model_of(IMAGE, body, w=normal(4, 4, 1, 1), **constants)


def many_inputs(count, op):
    names = [f"v{n}" for n in range(count)]
    body = " ".join(f"{name} = Conv(x, w{name})" for name in names)
    filters = {f"w{name}": normal(4, 4, 1, 1, seed=n) for n, name in enumerate(names)}
    return model_of(IMAGE, f"{body} y = {op}({', '.join(names)})", **filters)


LONG = {
    "additions": lambda: chain(50, "Add({v}, {c})"),
    "activations": lambda: chain(100, "Softsign({v})"),
    **{op: lambda op=op: many_inputs(20, op) for op in ("Sum", "Mean", "Max")},
}


@pytest.mark.parametrize("name", LONG)
def test_no_op_grows_with_the_graph(name):
    run_passes(module := import_onnx(model := LONG[name]()), parse_pipeline("conv-fuse-epilogue"))
    kinds = ConvolutionOp | ElementwiseOp
    bodies = [op.regions[0].block for op in walk(module) if isinstance(op, kinds)]
    assert 1 < len(bodies) <= 20
    assert max(len(body.args) for body in bodies) <= MAX_READS
    assert max(len(body.ops) for body in bodies) <= MAX_SCALAR_OPS + 1
    assert_matches_onnxruntime(model)


def test_no_kernel_grows_with_the_graph():
    model = model_of(
        "(float[3, 4, 5] v0) => (float[] v30)",
        " ".join(f"r{n} = Neg(v{n}) v{n + 1} = Transpose(r{n})" for n in range(30)),
    )
    run_passes(module := import_onnx(model), parse_pipeline("convert-conv-to-affine"))
    blocks = [function.body.block for function in functions_of(module).values()]
    assert max(sum(isinstance(op, ForOp) for op in block.ops) for block in blocks) == MAX_STAGES
    assert_matches_onnxruntime(model)


def test_a_register_tile_is_not_copied_before_llvm():
    body, filters = "y = Conv(x, w)", normal(64, 64, 1, 1)
    module = import_onnx(model_of("(float[1, 64, 14, 16] x) => (float[] y)", body, w=filters))
    run_passes(module, parse_pipeline("convopt-pipeline{algorithm=direct target=x86-64-v4}"))
    assert 1 <= sum(op.name == "vector.fma" for op in walk(module)) <= 4
