"""The importer's interface: files, inputs, names, folding, and what it refuses."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import (
    AS_IMPORTED,
    assert_close,
    assert_matches_onnxruntime,
    model_of,
    normal,
    run,
    single_node,
)

from convopt import Error
from convopt.analysis.calls import INPUT_NAMES, LAYER, OUTPUT_NAMES, entry_function
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.types import shape_of
from convopt.frontend.onnx import OnnxInput, check_supported, import_onnx, input_ports, load_onnx

IMAGE = "(float[1,2,4,4] x) => (float[] y)"
FILTER = normal(2, 2, 3, 3)


def small_network():
    return model_of(
        IMAGE,
        "a = Conv <pads = [1, 1, 1, 1]> (x, w) r = Relu(a) j = Concat <axis = 1> (r, x) "
        "p = MaxPool <kernel_shape = [2, 2]> (j) f = Reshape(p, s) y = Softmax(f)",
        w=FILTER[:1],
        s=[1, -1],
    )


def op_names(module):
    return [op.name for op in entry_function(module).body.ops]


def save_with_external_data(folder):
    folder.mkdir()
    onnx.save(
        small_network(),
        folder / "m.onnx",
        save_as_external_data=True,
        size_threshold=0,
        location="m.data",
    )
    return folder / "m.onnx"


def test_external_data_is_read_from_beside_the_model(tmp_path):
    model = load_onnx(save_with_external_data(tmp_path / "model"))
    assert print_ir(import_onnx(model)) == print_ir(import_onnx(small_network()))


@pytest.mark.parametrize("fault", ["missing", "short", "parent", "absolute", "link"])
def test_external_data_that_is_damaged_or_elsewhere_is_refused(tmp_path, fault):
    path = save_with_external_data(tmp_path / "model")
    data = path.with_suffix(".data")
    outside = data.rename(tmp_path / "outside.data")
    if fault == "short":
        data.write_bytes(outside.read_bytes()[:-4])
    if fault == "link":
        data.symlink_to(outside)
    if location := {"parent": "../outside.data", "absolute": str(outside)}.get(fault):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
    with pytest.raises(Error, match="cannot read .*m.onnx"):
        load_onnx(path)


def test_external_data_is_not_looked_for_in_the_working_directory(tmp_path, monkeypatch):
    path = save_with_external_data(tmp_path / "model")
    monkeypatch.chdir(path.parent)
    with pytest.raises(Error, match="'w': its data is in an external file"):
        import_onnx(onnx.load(path, load_external_data=False))


@pytest.mark.parametrize("content", [None, b"", b"func.func @main() {}", b"\x3a\x7f\x01"])
def test_a_file_that_is_no_model(tmp_path, content):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(Error, match="cannot read .*m.onnx as an ONNX model: ."):
        load_onnx(tmp_path / "m.onnx")


def test_a_damaged_file_is_imported_or_refused(tmp_path):
    intact, generator = small_network().SerializeToString(), np.random.default_rng(0)
    outcomes = set()
    for _ in range(200):
        damaged = bytearray(intact)
        damaged[generator.integers(len(damaged))] ^= 1 << int(generator.integers(8))
        (tmp_path / "m.onnx").write_bytes(damaged)
        try:
            outcomes.add(import_onnx(load_onnx(tmp_path / "m.onnx")).name)
        except Error:
            outcomes.add("refused")
    assert outcomes == {"builtin.module", "refused"}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("raw_data", b"12345", r"'w': its data does not fit float32 of shape \(2,\)"),
        ("data_type", 0, "'w': 0 is not an element type"),
    ],
)
def test_a_damaged_initializer(field, value, message):
    model = model_of("(float[2] x) => (float[2] y)", "y = Add(x, w)", w=normal(2))
    setattr(model.graph.initializer[0], field, value)
    with pytest.raises(Error, match=message):
        import_onnx(model)


@pytest.mark.parametrize("places", [[2], [-1], [0, 1], [[0, 0]], [0.0]], ids=str)
def test_a_sparse_initializer_with_wrong_indices(places):
    model = model_of("(float[2] x) => (float[2] y)", "y = Add(x, w)")
    parts = numpy_helper.from_array(normal(1), "w"), numpy_helper.from_array(np.array(places))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2]))
    with pytest.raises(Error, match="its indices must give each value a place"):
        import_onnx(model)


def test_the_name_of_an_attribute_is_not_text():
    data = model_of("(float[2] x) => (float[2] y)", "y = Elu <alpha = 1.0> (x)").SerializeToString()
    with pytest.raises(Error, match=r"\(Elu\): one of its names is not UTF-8 text"):
        import_onnx(onnx.load_model_from_string(data.replace(b"alpha", b"alph\xff")))


def symbolic():
    return model_of(
        "(float[N,3] a, float[N,?] b, float[3] w) => (float[] y)", "y = Sum(a, b, w)", w=normal(3)
    )


def test_input_ports_leave_out_initializers():
    f32 = np.dtype(np.float32)
    assert input_ports(symbolic()) == [
        OnnxInput("a", ("N", 3), f32),
        OnnxInput("b", ("N", None), f32),
    ]
    assert input_ports(model_of("(float[] x) => (float[] y)", "y = Relu(x)"))[0].shape is None


def test_one_input_fixes_a_symbol_for_the_others():
    for given in ({"shapes": {"b": (5, 1)}}, {"constants": {"b": normal(5, 1)}}):
        assert shape_of(entry_function(import_onnx(symbolic(), **given)).args[0]) == (5, 3)


def test_constants_bind_inputs_and_replace_initializers():
    a, b, w = normal(2, 3), normal(2, 1), normal(3, seed=1)
    assert_close(run(symbolic(), a, constants={"b": b, "w": w}, **AS_IMPORTED), [a + b + w])


@pytest.mark.parametrize(
    ("shapes", "constants", "message"),
    [
        ({}, {}, r"'a' has the symbolic shape \(N, 3\); .* shapes=\{'a': \(1, 3\)\}"),
        ({"a": (2, 3)}, {}, r"'b' has the symbolic shape \(N, \?\); .*\(2, 1\)"),
        ({"a": (2, 4)}, {}, r"'a' has the shape \(N, 3\), so it cannot be \(2, 4\)"),
        ({"a": (2,)}, {}, r"cannot be \(2,\)"),
        ({"a": (2, 3), "b": (4, 3)}, {}, r"\(2, 3\) and \(4, 3\) do not broadcast"),
        ({"a": (-2, 3)}, {}, "cannot be negative"),
        ({"a": (2.5, 3)}, {}, "must be a list of sizes"),
        ({"z": (1,)}, {}, "`shapes` names 'z', but the inputs are a, b"),
        ({}, {"z": 1}, "`constants` names 'z'"),
        ({}, {"b": np.zeros((2, 3))}, "must hold float32, not float64"),
        ({}, {"w": normal(4)}, r"'w' has the shape \(3\)"),
        ({"b": (2, 1)}, {"b": normal(2, 3)}, r"'b' is a constant of shape \(2, 3\)"),
    ],
)
def test_wrong_shapes_and_constants(shapes, constants, message):
    with pytest.raises(Error, match=message):
        import_onnx(symbolic(), shapes, constants)


@pytest.mark.parametrize("name", ['/a/b:0 "q" \\', "<b>[red]é層\n", "12", "層"])
def test_names_stay_text(name):
    model = single_node("Conv", [1, 2, 4, 4], FILTER)
    graph, node = model.graph, model.graph.node[0]
    node.name = name
    graph.input[0].name = node.input[0] = name + "0"
    graph.initializer[0].name = node.input[1] = name + "1"
    graph.output[0].name = node.output[0] = name + "2"
    main = entry_function(parse_module(print_ir(import_onnx(model))))
    stored = [*main.attributes[INPUT_NAMES], *main.attributes[OUTPUT_NAMES]]
    stored += [op.attributes[LAYER] for op in main.body.ops if LAYER in op.attributes]
    assert [attribute.data for attribute in stored] == [name + "0", name + "2", name]
    assert_matches_onnxruntime(model)


def test_shape_arithmetic_folds_away():
    model = model_of(
        "(float[N,2,3] x) => (float[] y)",
        "s = Shape(x) n = Gather(s, zero) u = Unsqueeze(n, first) m = Mod(u, seven) "
        "k = Cast <to = 13> (m) l = Cast <to = 7> (k) "
        "o = ConstantOfShape <value = int64[1] {1}> (one) "
        "r = Neg(o) t = Concat <axis = 0> (l, r) y = Reshape(x, t)",
        zero=0,
        first=[0],
        one=[1],
        seven=[7],
    )
    module = import_onnx(model, {"x": (4, 2, 3)})
    assert op_names(module) == ["conv.window", "func.return"]
    assert shape_of(entry_function(module).function_type.outputs.data[0]) == (4, 6)


def branching(condition):
    return model_of(
        "(float[N,1] x, bool flag) => (float[] y)",
        "n = Size(x) is_one = Equal(n, one) r = Relu(x) "
        f"y = If({condition}) <then_branch = a () => (float[] t) {{ t = Squeeze(r) }}, "
        "else_branch = b () => (float[] t) { t = Tan(r) }>",
        one=1,
    )


def test_an_if_on_a_shape_is_replaced_by_the_branch_that_it_takes():
    assert run(branching("is_one"), np.float32([[-2]]), np.array(True))[0].tolist() == 0
    with pytest.raises(Error, match=r"'y' \(If\): the node 't' \(Tan\): it is not supported"):
        import_onnx(branching("is_one"), {"x": (2, 1)})
    with pytest.raises(Error, match="not supported: If"):
        check_supported(branching("flag"))


def test_local_functions_and_sparse_initializers():
    model = model_of("(float[2,2] x) => (float[] y)", "y = local.Shift(x, w)")
    model.opset_import.append(helper.make_opsetid("local", 1))
    body = [helper.make_node("Add", ["a", "b"], ["c"])]
    model.functions.append(
        helper.make_function("local", "Shift", ["a", "b"], ["c"], body, model.opset_import[:1])
    )
    values, places = numpy_helper.from_array(np.float32([5]), "w"), np.int64([[1, 0]])
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(places), [2, 2])
    )
    x = normal(2, 2)
    assert_close(run(model, x, **AS_IMPORTED), [x + np.float32([[0, 0], [5, 0]])])


def test_one_error_lists_every_unsupported_op_that_matters():
    model = model_of(
        IMAGE,
        "a = Tan(x) b = Tan(a) c = my.Op(b) folds = Acos(k) noise = RandomNormalLike(k) "
        "dead = Det(x) y = Sum(c, folds, noise)",
        k=normal(4),
    )
    with pytest.raises(Error) as refusal:
        check_supported(model)
    assert refusal.value.message.endswith("not supported: RandomNormalLike, Tan, my.Op")
    assert (
        "Tan is the node 'a' and 1 more; it is supported only on constants" in refusal.value.notes
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu <alpha = 1.0> (x)", "Unrecognized attribute: alpha"),
        ("y = Conv(x)", "input size 1"),
        ("y = Conv <strides = 2> (x, w)", "attribute type"),
        ("y = Conv <strides = [0, 1]> (x, w)", "strides must be 2 numbers of at least 1"),
        ("y = Conv <kernel_shape = [2, 2]> (x, w)", "kernel_shape is"),
        ('y = Conv <auto_pad = "SAME"> (x, w)', "auto_pad = SAME is not supported"),
        ("y = Conv <group = 2> (x, w)", "the input has 2 channels, but the filter takes 4"),
        ("y = Conv <dilations = [2, 2]> (x, w)", "the filter spans 5 cells"),
        ("y = Conv(x, w, v)", r"its bias must have the shape \(2,\)"),
        ("y = Conv(x, v)", "a kernel of .* does not fit"),
        ("y = Conv(v, w)", "1 to 3 axes"),
        ("y = Conv(x, i)", "one float type, not float32 and int64"),
        ("y = ConvTranspose <group = 3> (x, w)", "in 3 groups does not fit"),
        ("y = ConvTranspose <pads = [3, 3, 3, 3]> (x, w)", "the pads leave"),
        ("y = Gemm(x, v)", "multiplies rows by a matrix"),
        ("y = MatMul(x, v)", "cannot multiply"),
        ("y = MatMul(x, yes)", "cannot multiply scalars"),
        ("y = MaxPool <kernel_shape = [5, 5]> (x)", "does not fit"),
        ("p, y = MaxPool <kernel_shape = [2, 2]> (x)", "optional output 'y' is not supported"),
        (
            "y = AveragePool <kernel_shape = [2, 2], strides = [2, 2], dilations = [2, 2], "
            "ceil_mode = 1, count_include_pad = 1> (x)",
            "dilated window overhangs",
        ),
        ("y, m, s = BatchNormalization(x, v, v, v, v)", "outputs of training mode"),
        ("y = InstanceNormalization(x, v, v)", r"parameters must have the shape \(2,\)"),
        ("y = GroupNormalization <num_groups = 3> (x, v, v)", "divided into 3 groups"),
        ("y = LayerNormalization <stash_type = 11> (x, v)", "stash_type = 11"),
        ("y = LRN <size = 0> (x)", "a window of 0 channels"),
        ("y = Dropout(x, , yes)", "training mode is not supported"),
        ("y = Softmax <axis = 4> (x)", "rank 4 has no axis 4"),
        ("y = ReduceMax(x, i)", "name one axis twice"),
        ("b = Less(x, x) y = ReduceMax(b)", "arithmetic on bool"),
        ("y = Add(x, v)", "do not broadcast"),
        ("y = Add(x, i)", "mixes float32 with int64"),
        ("y = Add(x, nowhere)", "'nowhere' is no input"),
        ("x = Relu(w) y = Relu(x)", "'x' is defined twice"),
        ("n = Cast <to = 7> (x) y = Exp(n)", "supported on floats, not on int64"),
        ("y = Cast <to = 12> (x)", "uint32 is not supported at run time"),
        ("y = Cast <to = 99> (x)", "99 is not an element type"),
        ("y = Reshape(x, i)", "cannot take the shape"),
        ("y = Reshape(x, v)", "shape must be a list of integers"),
        ("n = Cast <to = 7> (x) y = Reshape(x, n)", "'n' must be known at compile time"),
        ("y = Squeeze(x, one)", "do not all have size 1"),
        ("y = Transpose <perm = [0, 1]> (x)", "no order of 4 axes"),
        ("y = DepthToSpace <blocksize = 2> (x)", "2 channels cannot be divided"),
        ("y = SpaceToDepth <blocksize = 3> (x)", "4x4 cannot be divided"),
        ("y = Tile(x, one)", "repeats must be 4 numbers"),
        ("y = Concat <axis = 1> (x, w)", "differ off axis 1"),
        ("y, z = Split <axis = 1> (x, i)", "cannot be split"),
        ("y, z = Split <num_outputs = 3> (x)", "num_outputs is 3"),
        ("y = Slice(x, one, i)", "as many starts"),
        ("y = Gather(x, one)", "indices must be integers from -1 to 0"),
        ("y = Gather(x, x)", "indices must be int32 or int64"),
        ("y = ScatterND(x, i, x)", r"updates must have the shape \(\)"),
        ("n = Cast <to = 7> (x) y = ScatterND(x, n, x)", "'n' must be known at compile time"),
        ("y = And(x, x)", "supported on bool, not on float32"),
        ("y = Pad(x, i)", "pads must be 8 numbers"),
        ('y = Pad <mode = "mirror"> (x, pair, , one)', "mode = mirror"),
        ('y = Resize <mode = "area"> (x, , , i)', "mode = area"),
        ("y = Resize <antialias = 1> (x, , , i)", "antialias = 1"),
        ('y = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (x)', "tf_crop"),
        ("y = Resize(x, , v)", "either 4 scales or 4 sizes"),
        ('y = Constant <value_string = "text"> ()', "needs one of the attributes"),
        ("y = Constant <value_int = 1, value_float = 1.0> ()", "attribute value_int is not"),
        ("y = ConstantOfShape(huge)", "the limit is 2 GiB"),
        ("k = Constant <value_float = 2.0> () y = Resize(x, , k)", "scales must be a list"),
        (
            "k = Constant <value_floats = [1.0, 1.0, 1.0, 1e19]> () y = Resize(x, , k)",
            r"more than 2\^48 elements",
        ),
        (
            'p = Constant <value_ints = [-1, 1]> () y = Pad <mode = "edge"> (one, p)',
            "axis 0 is empty",
        ),
        ("y = Where(x, x, x)", "condition must be bool, not float32"),
        ("b = Less(x, x) y = MaxPool <kernel_shape = [2, 2]> (b)", "on numbers, not on bool"),
        ("y = MatMul(v, pair)", r"cannot be evaluated on its constants, float32 \(3,\) and"),
    ],
)
def test_a_refusal_names_the_node(body, message):
    arrays = {"w": FILTER, "v": normal(3), "i": [1, 1, 1, 1], "one": [1], "yes": True}
    model = model_of(IMAGE, body, pair=[1, 1], huge=[1 << 40], **arrays)
    with pytest.raises(Error, match=rf"the node '\w+' \(\w+\): .*({message})"):
        import_onnx(model)


@pytest.mark.parametrize(
    ("signature", "opset", "message"),
    [
        (IMAGE, 6, "opset 6, but only opsets 7 to"),
        (IMAGE, 999, "opset 999"),
        ("(uint32[2] x) => (uint32[2] y)", 21, "the input 'x': uint32 is not supported"),
        ("(seq(float[2]) x) => (float[2] y)", 21, "the input 'x': it must be a tensor"),
        ("(float[] x) => (float[] y)", 21, "'x' has no shape"),
        ("(float[2] x, float[2] x) => (float[2] y)", 21, "the same name"),
        ("(float[2] x) => (float[2] z)", 21, "'z' is no input"),
        ("(float[2] x) => ()", 21, "no outputs"),
        (f"(float[0, {1 << 62}] x) => (float[] y)", 21, r"the input 'x': .* more than 2\^48"),
    ],
)
def test_a_refused_model(signature, opset, message):
    with pytest.raises(Error, match=message):
        import_onnx(model_of(signature, "y = Identity(x)", opset))
