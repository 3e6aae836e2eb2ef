"""Layers that mlir-opt has tiled, fused and padded on tensors. No tile size divides its loop."""

import re

import pytest
import test_linalg
import test_tensor_ops
from test_linalg import needs_mlir
from upstream import tool

import convopt
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir

CASES = test_linalg.CASES | {"softmax": test_tensor_ops.CASES["softmax"][0]}
CONVOLUTION, RELU, MATMUL = "linalg.conv_2d_nchw_fchw", "linalg.max", "linalg.matmul"

# The case, the op to start from, and steps of the transform dialect. H is the type of a handle.
SCHEDULES = {
    "for": (
        "matmul",
        MATMUL,
        "%t, %l:3 = tile_using_for %op tile_sizes [4, 8, 2] : (H) -> (H, H, H, H)",
    ),
    "forall_then_for": (
        "pad_folded",
        CONVOLUTION,
        """%t, %l = tile_using_forall %op tile_sizes [1, 2, 4] : (H) -> (H, H)
        %u, %k:2 = tile_using_for %t tile_sizes [0, 0, 0, 4, 2] : (H) -> (H, H, H)""",
    ),
    "threads": (
        "matmul",
        MATMUL,
        "%t, %l = tile_using_forall %op num_threads [3, 4] : (H) -> (H, H)",
    ),
    "fused": (
        "pad_value_folded",
        RELU,
        f"""%t, %l = tile_using_forall %op tile_sizes [1, 2, 4] : (H) -> (H, H)
        %c = match ops{{["{CONVOLUTION}"]}} in %root : (H) -> H
        %f, %m = fuse_into_containing_op %c into %l : (H, H) -> (H, H)""",
    ),
    "fused_with_its_pad": (
        "pad_value_folded",
        RELU,
        "%t, %l:3 = fuse %op tile_sizes [1, 2, 4] : (H) -> (H, H, H, H)",
    ),
    "padded": (
        "matmul",
        MATMUL,
        """%t, %l:3 = tile_using_for %op tile_sizes [4, 8, 2] : (H) -> (H, H, H, H)
        %p:3 = pad %t {padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32],
            padding_dimensions = [0, 1, 2]} : (H) -> (H, H, H)""",
    ),
    "reduction": (
        "matmul",
        MATMUL,
        "%r:4 = tile_reduction_using_for %op by tile_sizes = [0, 0, 2] : (H) -> (H, H, H, H)",
    ),
    "reduction_in_threads": (
        "matmul",
        MATMUL,
        "%r:4 = tile_reduction_using_forall %op by num_threads = [0, 0, 2] : (H) -> (H, H, H, H)",
    ),
    "packed": ("matmul", MATMUL, "%p = pack %op packed_sizes = [4, 8, 2] : (H) -> H"),
    "softmax": (
        "softmax",
        "linalg.softmax",
        "%t, %l = tile_using_for %op tile_sizes [0, 4] : (H) -> (H, H)",
    ),
    "tiled_pack": (
        "matmul",
        MATMUL,
        """%p = pack %op packed_sizes = [4, 8, 2] : (H) -> H
        %packs = match ops{["linalg.pack", "linalg.unpack"]} in %root : (H) -> H
        %t, %l = tile_using_for %packs tile_sizes [1] : (H) -> (H, H)""",
    ),
    "im2col": ("pad_folded", CONVOLUTION, "%a, %b = convert_conv2d_to_img2col %op : (H) -> (H, H)"),
}


def scheduled(case, op, steps, folder, cleanup):
    steps = f'%op = match ops{{["{op}"]}} in %root : (H) -> H\n{steps}'
    steps = re.sub(r"(?m)^(\s*%[^=]+= )", r"\1transform.structured.", steps)
    script = f"""module attributes {{transform.with_named_sequence}} {{
        transform.named_sequence @__transform_main(%root: H) {{ {steps}\n transform.yield }} }}"""
    (file := folder / "schedule.mlir").write_text(re.sub(r"\bH\b", "!transform.any_op", script))
    library = f"--transform-preload-library=transform-library-paths={file}"
    return tool(f"mlir-opt-22 {library} --transform-interpreter {cleanup}", case.text())


@needs_mlir
@pytest.mark.parametrize("cleanup", ["", "--canonicalize --cse"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_result(name, cleanup, tmp_path):
    case = CASES[SCHEDULES[name][0]]
    text = scheduled(case, *SCHEDULES[name][1:], tmp_path, cleanup)
    assert tool("mlir-opt-22", print_ir(parse_module(text))) == tool("mlir-opt-22", text)
    for options in ({}, {"backend": "numpy", "pipeline": ""}):
        case.check(convopt.compile(text, **options)(*case.arrays))


@needs_mlir
@pytest.mark.parametrize("name", ["for", "threads"])
def test_tiles_are_updated_in_place(name, tmp_path):
    text = scheduled(CASES["matmul"], *SCHEDULES[name][1:], tmp_path, "--canonicalize")
    assert print_ir(test_linalg.converted(text)).count("memref.alloc") == 1
