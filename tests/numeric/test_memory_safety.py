"""Native code stays inside its buffers, and reads no scratch that it has not written."""

import ctypes
import faulthandler
import mmap
import threading

import numpy as np
import pytest
from children import exit_code, start
from layers import ALGORITHMS, TOLERANCE, Case
from onnx_models import assert_close, model_of, run_onnxruntime
from reference import relative_error
from small_networks import Network, input_for

import convopt
from convopt.runtime.native import executable
from convopt.runtime.native.memory import address_of

ROW = "memref<8xf32>"
CASES = (
    Case(5, 19, (7, 5), (3, 3), (1, 0, 2, 1)),
    Case(3, 6, (9, 11), (3, 3), (1, 1, 1, 1), strides=(2, 1), channels_last=False, constant=False),
)


def guarded(contents, at_end):
    """A copy that touches an unreadable page, at its end or at its start."""
    room = -(-contents.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for guard in (pages, pages[-mmap.PAGESIZE :]):
        place = ctypes.c_void_p(address_of(guard))
        assert ctypes.CDLL(None).mprotect(place, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    offset = mmap.PAGESIZE + at_end * (room - contents.nbytes)
    copy = np.ndarray(contents.shape, contents.dtype, pages, offset)
    copy[...] = contents
    return copy


def run_guarded(model, inputs, at_end):
    """Inputs, results, weights and workspace are guarded. What is not set yet is NaN."""
    program = model.runner.executable.program
    object.__setattr__(program, "weights", guarded(program.weights, at_end))
    executable.lasting_bytes = lambda size: guarded(np.full(size, 0xFF, np.uint8), at_end)
    results = [guarded(np.full(port.shape, np.nan, port.dtype), at_end) for port in model.outputs]
    loaded = executable.Executable(program, threads=2)
    loaded.run([*(guarded(array, at_end) for array in inputs), *results])
    return results


def assert_safe(model, inputs, check):
    def both_ends():
        check(run_guarded(model, inputs, at_end=True))
        check(run_guarded(model, inputs, at_end=False))

    assert exit_code(start(both_ends)) == 0


@pytest.fixture
def no_stack_buffers(monkeypatch):
    """Small scratch too goes in the workspace, where it starts as NaN."""
    monkeypatch.setattr("convopt.runtime.native.frame._MAX_STACK_BUFFER", 0)


@pytest.mark.parametrize("case", CASES, ids=("constant", "run-time"))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_between_guard_pages(algorithm, case, no_stack_buffers):
    inputs, expected = case.arrays()
    constants = {"filter": inputs.pop("filter")} if case.constant else {}
    model = convopt.compile(case.text(), algorithm=algorithm, constants=constants)
    assert [layer.algorithm for layer in model.layers] == [algorithm]

    def check(results):
        assert relative_error(results[0], expected) <= TOLERANCE

    assert_safe(model, inputs.values(), check)


def test_a_network_between_guard_pages(no_stack_buffers):
    net = Network(1, 3, 9, 7)
    first = net.node("Relu", net.conv("x", 17))
    joined = net.concat(net.conv(first, 17, group=17), net.pool(first))
    source = net.model(net.conv(joined, 5, kernel=1))
    expected = run_onnxruntime(source, image := input_for(source))
    assert_safe(convopt.compile(source), [image], lambda found: assert_close(found, expected))


@pytest.mark.parametrize("at_end", (True, False))
def test_the_guard_pages_catch_a_stray_access(at_end):
    def stray():
        faulthandler.disable()
        row = guarded(np.zeros(5, "f"), at_end)
        ctypes.string_at(address_of(row) + (row.nbytes if at_end else -1), 1)

    assert exit_code(start(stray)) < 0


# Each would pass for proved, if indices did not wrap around at 64 bits.
WRAPPING = {
    "a clamp": f"""%zero = arith.constant 0 : index  %one = arith.constant 1 : index
        %seven = arith.constant 7 : index
        %low = arith.maxsi %n, %zero : index  %next = arith.addi %low, %one : index
        %i = arith.minsi %next, %seven : index  memref.store %f, %m[%i] : {ROW}""",
    "a condition": f"""affine.if affine_set<()[n] : (n * 3 + 9 >= 0, 9 - n * 3 >= 0)>()[%n] {{
        affine.store %f, %m[%n + 3] : {ROW} }}""",
    "a division": f"affine.store %f, %m[(%n * 3) floordiv 2] : {ROW}",
    "a loop": f"affine.for %i = 0 to %n step 4 {{ affine.store %f, %m[0] : {ROW} }}",
}


@pytest.mark.parametrize("name", WRAPPING)
def test_an_index_that_overflows_fails_the_run(name):
    text = f"func.func @main(%m: {ROW}, %n: index, %f: f32) {{ {WRAPPING[name]} return }}"
    model, row = convopt.compile(text, pipeline=""), np.zeros(8, "f")
    with pytest.raises(convopt.Error, match="<text>:.* an index overflows"):
        model(row, 2**63 - 1 if name in ("a clamp", "a loop") else 2**64 // 3 + 1, 1.0)
    model(row, 2, 1.0)
    assert row.sum() == 1


@pytest.mark.parametrize(
    "source",
    [
        "%a = memref.alloca() : memref<i64>  %x = memref.load %a[] : memref<i64>",
        "%c = arith.constant 1.0e30 : f32  %x = arith.fptosi %c : f32 to i64",
        "%c = arith.constant 99 : i64  %x = arith.shli %c, %c : i64",
    ],
)
def test_an_undefined_index_is_inside_or_refused(source):
    text = f"""func.func @main(%m: {ROW}) -> f32 {{ {source}
      %i = arith.index_cast %x : i64 to index
      %y = memref.load %m[%i] : {ROW}
      return %y : f32 }}"""
    model = convopt.compile(text, pipeline="")

    def run():
        try:
            assert model(np.full(8, 7, "f")) == 7
        except convopt.Error as error:
            assert "out of bounds" in error.message

    assert exit_code(start(run)) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '"memref.global"() <{sym_name = "g", sym_visibility = "private", '
            "type = memref<9999xf32>, initial_value = dense<1.0> : tensor<2xf32>}> : () -> ()",
            "cannot initialise",
        ),
        (
            """memref.global @g : memref<2xf32, strided<[9999]>> = dense<1.0>
            func.func @main() { %g = memref.get_global @g : memref<2xf32, strided<[9999]>>
              return }""",
            "must be contiguous",
        ),
        (
            f"""memref.global @g : {ROW} = dense<1.0>
            func.func private @set(%f: f32) {{ %g = memref.get_global @g : {ROW}
              affine.store %f, %g[0] : {ROW}  return }}
            func.func @main(%f: f32) {{ func.call @set(%f) : (f32) -> ()  return }}""",
            "natively it is read-only",
        ),
        (
            f"""func.func private @f(%m: memref<9999xf32>) {{ return }}
            func.func @main(%m: {ROW}) {{ func.call @f(%m) : ({ROW}) -> ()  return }}""",
            "mismatch",
        ),
    ],
)
def test_what_would_reach_outside_is_refused(text, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(text, pipeline="")


def test_deep_calls_with_many_buffers_fit_a_small_stack():
    page, functions = "memref<2048xf32>", []
    for n in range(16):
        buffers = "".join(f"%b{k} = memref.alloca() : {page} " for k in range(16))
        call = f"func.call @f{n + 1}(%b0) : ({page}) -> ()" * (n < 15)
        copies = "".join(f"memref.copy %m, %b{k} : {page} to {page} " for k in range(16))
        backs = "".join(f"func.call @keep(%b{k}, %m) : ({page}, {page}) -> () " for k in range(16))
        name = f"private @f{n}" if n else "@main"
        functions.append(
            f"func.func {name}(%m: {page}) {{ {buffers}{copies}{call} {backs}return }}"
        )
    keep = f"""func.func private @keep(%a: {page}, %b: {page}) {{
      memref.copy %a, %b : {page} to {page}  return }}"""
    model = convopt.compile("\n".join([keep, *functions]), pipeline="")

    def on_a_small_stack():
        threading.stack_size(512 << 10)
        (thread := threading.Thread(target=model, args=[np.ones(2048, "f")])).start()
        thread.join()

    assert exit_code(start(on_a_small_stack)) == 0


SHIFT = f"""func.func @main(%from: {ROW}, %to: {ROW}) {{
  affine.for %i = 0 to 8 {{ %x = affine.load %from[7 - %i] : {ROW}
    affine.store %x, %to[%i] : {ROW} }}
  return }}"""
ODD_ARRAYS = {
    "strided": lambda: np.zeros(16, "f")[::2],
    "reversed": lambda: np.zeros(8, "f")[::-1],
    "unaligned": lambda: np.frombuffer(bytearray(33), "f", offset=1),
    "byte-swapped": lambda: np.zeros(8, np.dtype("f").newbyteorder()),
    "masked": lambda: np.ma.zeros(8, "f"),
}


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_odd_arrays_are_read_and_updated(backend):
    model = convopt.compile(SHIFT, backend=backend)
    for name, make in ODD_ARRAYS.items():
        source, target = make(), make()
        source[:] = range(8)
        source.flags.writeable = False
        model(source, target)
        assert list(target) == list(range(8))[::-1], name
    model(np.broadcast_to(np.float32(3), 8), target := np.zeros(8, "f"))
    assert list(target) == [3] * 8
    folded = np.lib.stride_tricks.as_strided(np.zeros(1, "f"), (8,), (0,))
    with pytest.raises(convopt.Error, match="its elements must not overlap"):
        model(target, folded)


@pytest.mark.parametrize("backend", ("native", "numpy"))
def test_empty_arrays_and_one_array_given_twice(backend):
    for size in (0, 3):
        source = model_of(f"(float[{size},2] a, float[{size},2] b) => (float[] y)", "y = Add(a, b)")
        array = np.ones((size, 2), "f")
        result = convopt.compile(source, backend=backend)(array, array)
        np.testing.assert_array_equal(result, 2 * array, strict=True)
