"""`convopt.compile` of a module, and `torch.compile`, against eager PyTorch."""

import copy
import gc
import pickle
import subprocess
import sys
import warnings
import weakref
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn
from torch.onnx._internal.exporter._registration import ONNXRegistry
from torch.testing import assert_close

import convopt
from convopt.model import variants
from convopt.model.pytorch import function, watching
from convopt.model.runner import NativeRunner

pytestmark = pytest.mark.filterwarnings("error:convopt")
_registry = staticmethod(cache(ONNXRegistry.from_torchlib))


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The arguments of each run of compiled code."""
    found, run = [], NativeRunner.run
    monkeypatch.setattr(NativeRunner, "run", lambda r, given: found.append(given) or run(r, given))
    monkeypatch.setattr(ONNXRegistry, "from_torchlib", _registry)  # It takes most of a second.
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield found


def block():
    net = nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    net[1].running_var.uniform_(0.5, 2)
    return net.eval()


def image(width=5):
    return torch.randn(2, 3, 4, width)


def from_module(net, *example):
    return convopt.compile(net, example=example)


def from_dynamo(net, *example):
    return torch.compile(net, backend="convopt")


both_ways = pytest.mark.parametrize("compile_", [from_module, from_dynamo])


def step(net):
    with torch.enable_grad():
        net(image()).square().sum().backward()
    torch.optim.Adam(net.parameters(), 0.1, fused=True).step()


def replace_parameter(net):
    net[0].weight = nn.Parameter(torch.randn(4, 3, 1, 1))


@both_ways
def test_results_follow_the_weights(compile_, calls):
    net, x = block(), image()
    model = compile_(net, x)
    changes = [
        step,
        lambda net: net.load_state_dict(block().state_dict()),
        lambda net: net[1].running_mean.data.add_(0.3),
        replace_parameter,
        lambda net: net.append(nn.Sigmoid()),
    ]
    assert_close(before := model(x), net(x))
    for change in changes:
        change(net)
        assert_close(after := model(x), net(x))
        assert not torch.allclose(before, before := after)
    assert [given[0].ctypes.data for given in calls] == [x.data_ptr()] * 6


def assign_data(tensor, data):
    tensor.data = data


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.add_(1),
        lambda w: w.data.add_(1),
        lambda w: w[1].zero_(),
        lambda w: w.detach().numpy().fill(2),
        lambda w: np.from_dlpack(w.detach()).fill(2),
        lambda w: w.untyped_storage().fill_(0),
        lambda w: assign_data(w, w.data.t()),
        lambda w: assign_data(w, w.data.double()),
    ],
)
def test_each_watch_sees_a_write(write):
    weights = [torch.ones(2), nn.Parameter(torch.randn(3, 3))]
    first, second = watching.Watch(weights), watching.Watch(weights)
    weights[1].detach().numpy().sum()
    assert not first.changes(weights) and not second.changes(weights)
    write(weights[1])
    assert first.changes(weights) and first.changes(weights)
    assert second.changes(weights)


def test_a_watch_sees_writes_through_an_older_view():
    own, exported, foreign = torch.ones(3), torch.ones(3), np.ones(3)
    weights = [own, exported, torch.from_numpy(foreign)]
    for view in own.numpy(), np.from_dlpack(exported), foreign:
        watch = watching.Watch(weights)
        assert not watch.changes(weights)
        view[2] = 5
        assert watch.changes(weights)


@both_ways
def test_weights_that_nobody_touches_are_not_read(compile_, monkeypatch):
    model = compile_(net := block(), x := image())
    model(x), net(x), model(x)
    monkeypatch.delattr(watching, "_digest")
    assert_close(model(x), net(x))


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.offset = nn.Conv2d(3, 4, 1), torch.ones(())

    def forward(self, x, extra=None, *, scale=1):
        y = self.conv(x) * scale + self.offset + SHIFT
        parts = [y, y[:, 1:], x] if extra is None else [y + extra["b"][0]]
        return {"parts": parts, "mask": y > 0, "rest": (None, x.shape[0])}


SHIFT = torch.zeros(())


def test_nested_arguments_and_results(calls):
    net, x = Heads(), image()
    model = convopt.compile(net, example={"x": x})
    assert [port.name for port in model.inputs] == ["x"] and model.layers[0].flops
    assert_close(found := model(x), net(x))
    whole, part, same = found["parts"]
    assert same is x and part.data_ptr() == whole[:, 1:].data_ptr()
    named = {"x": image(7), "extra": {"b": [torch.randn(7)]}, "scale": 0.5}
    assert_close(model(**named), net(**named))
    for tensor in net.offset, SHIFT:
        tensor.add_(1)
        assert_close(model(x=x), net(x))
    assert len(calls) == 4


def test_tensors_in_other_layouts(calls):
    net, x = block(), image(10)
    model = convopt.compile(net, example=(last := x.to(memory_format=torch.channels_last)))
    assert_close(model(last), net(last), check_stride=True)
    assert calls[0][0].ctypes.data == last.data_ptr()
    with torch.inference_mode():
        assert_close(model(x[..., ::2]), net(x[..., ::2]))
    with torch.enable_grad():
        result = pickle.loads(pickle.dumps(model))(last.numpy())
    assert_close(result, net(x).numpy())
    assert len(calls) == 3


class Attending(nn.Module):
    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)


def test_an_op_that_the_exporter_knows_only_in_part(calls):
    x = torch.randn(2, 1, 2, 3, 4)
    assert_close(from_module(Attending(), x)(x), Attending()(x))
    assert calls


def test_an_exported_program(calls):
    net, x = block(), image()
    program = torch.export.export(net, (x,), dynamic_shapes=[{3: torch.export.Dim("w", max=9)}])
    model = convopt.compile(program)
    program.state_dict["0.bias"].data.add_(1)
    assert_close(model(x := image(3)), program.module()(x))
    assert len(calls) == 1
    with pytest.raises(convopt.Error, match="cannot export.*9"):
        model(image(10))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("total", torch.zeros(3))
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("previous", torch.zeros(3))

    def forward(self, x):
        self.total += self.linear(x.mul_(2))
        self.count.data.add_(1)
        before, self.previous = self.previous, self.total / self.count - self.previous
        return before, x[1:]


@both_ways
def test_buffers_and_inputs_are_updated(compile_, calls, monkeypatch):
    reference = copy.deepcopy(net := Stateful())
    model = compile_(net, torch.ones(3))
    for call in range(5):
        if call == 3:  # By now it has stopped compiling again for each new state.
            monkeypatch.delattr(function, "Variant")
        expected = (x := torch.randn(3)).clone()
        assert_close(found := model(x), reference(expected))
        assert_close((x, net.state_dict()), (expected, reference.state_dict()))
        assert found[1].data_ptr() == x[1:].data_ptr()
    assert len(calls) == 5


class Counting(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.count, self.table = step, 0, None

    def forward(self, x):
        if self.table is None:
            self.table = torch.arange(3.0)
        self.count += self.step
        return x * self.table + self.count


def test_a_cache_is_compiled_and_a_counter_is_not(calls):
    x = torch.ones(3)
    assert from_module(net := Counting(0), x)(x).tolist() == [0, 1, 2] and net.table is None
    model = from_module(Counting(1), x)
    with pytest.warns(UserWarning, match="assigns to 'count'"):
        assert [model(x)[0] for _ in range(4)] == [1, 2, 3, 4]
    assert len(calls) == 1


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = block(), nn.Conv2d(4, 2, 1)

    def forward(self, x):
        y = self.first(x)
        torch._dynamo.graph_break()
        return self.second(y).view(x.shape[0], -1)


def test_graph_breaks_and_dynamic_shapes(calls):
    model = torch.compile(net := Broken(), backend="convopt", dynamic=True, options={"threads": 1})
    for width in 5, 7:
        assert_close(model(x := image(width)), net(x))
    assert len(calls) == 4


@pytest.fixture
def builds(monkeypatch):
    """For each model that is compiled, whether its sizes are symbolic."""
    found, build = [], variants.build_guarded

    def counting(*arguments):
        found.append(bool((runner := build(*arguments)).interface.signature.symbolic))
        return runner

    monkeypatch.setattr(variants, "build_guarded", counting)
    return found


class Sized(nn.Module):
    """It gives a size, a view of its input, and a result with its channels last."""

    def __init__(self):
        super().__init__()
        self.block = block()

    def forward(self, x):
        y = self.block(x).contiguous(memory_format=torch.channels_last)
        return y / x.shape[3], x[..., 1:], x.shape[3] * 2


def marked(x):
    torch._dynamo.mark_dynamic(x, 3)
    return x


def from_program(net, x):
    shapes = [{3: torch.export.Dim.DYNAMIC}]
    return convopt.compile(torch.export.export(net, (x,), dynamic_shapes=shapes))


@pytest.mark.parametrize(
    ("compile_", "prepare", "expected"),
    [
        (from_module, torch.clone, [False, True]),
        (from_module, marked, [True]),
        (from_program, torch.clone, [True]),
        (from_dynamo, torch.clone, [False, True]),
        (lambda net, x: torch.compile(net, backend="convopt", dynamic=True), torch.clone, [True]),
    ],
)
def test_dynamic_shapes_are_compiled_once(compile_, prepare, expected, builds, calls):
    model = compile_(net := Sized(), first := prepare(image(6)))
    for x in (first, image(7), image(3), image(33)):
        assert_close(found := model(x), wanted := net(x), check_stride=True)
        assert found[1].data_ptr() == wanted[1].data_ptr() and type(found[2]) is int
    assert builds == expected and len(calls) == 4


def test_a_trace_holds_only_where_the_code_takes_the_same_route(builds):
    class Branching(nn.Module):
        def forward(self, x):
            return x.sin() if x.shape[3] % 2 else x.cos() if x.shape[3] < 9 else x.exp()

    model = convopt.compile(net := Branching(), example=marked(image(5)), backend="numpy")
    for width in (7, 4, 8, 10, 1, 12, 3, 6):
        assert_close(model(x := image(width)), net(x))
    assert builds == [True, True, True, False]


def test_dynamic_shapes_follow_the_weights(builds):
    model = convopt.compile(net := block(), example=marked(image()), backend="numpy")
    net[0].weight.mul_(2)
    for width in (9, 5, 2):
        assert_close(model(x := image(width)), net(x))
    assert builds == [True, True]


def test_modules_that_share_a_graph_keep_their_own_code(calls):
    nets, x = [nn.Linear(3, 2), nn.Linear(3, 2)], torch.randn(3)
    run = torch.compile(lambda net: net(x), backend="convopt")
    for net in nets * 2:
        assert_close(run(net), net(x))
    assert len(calls) == 4
    weight = weakref.ref(net.weight)
    del net, nets
    gc.collect()
    assert weight() is None


@both_ways
def test_gradients_come_from_eager_pytorch_with_one_warning(compile_, calls):
    reference = copy.deepcopy(net := Broken())
    with torch.enable_grad(), warnings.catch_warnings(record=True, action="always") as given:
        model = compile_(net, x := image())
        for run in model, model, reference, reference:
            run(x).sum().backward()
    assert sum("needs gradients" in str(warning.message) for warning in given) == 1
    assert_close(net.first[0].weight.grad, reference.first[0].weight.grad)
    assert not calls


@both_ways
@pytest.mark.parametrize("layer", [nn.BatchNorm2d(3), nn.Dropout()], ids=["norm", "dropout"])
def test_training_mode_runs_in_eager_pytorch(compile_, layer, calls):
    net, reference, x = copy.deepcopy(layer), copy.deepcopy(layer), image()
    model = compile_(net, x)
    with torch.random.fork_rng(), pytest.warns(UserWarning, match=r"training mode; call .eval"):
        found = model(x)
    assert_close((found, net.state_dict()), (reference(x), reference.state_dict()))
    net.eval()
    assert_close(model(x), reference.eval()(x))


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x)


def test_torch_compile_leaves_a_refused_graph_to_eager_pytorch():
    with pytest.warns(UserWarning, match="a result holds torch.complex64"):
        assert_close(from_dynamo(Spectrum())(x := torch.randn(4)), torch.fft.rfft(x))
    with pytest.raises(Exception, match="'thread' is no option"):
        torch.compile(block(), backend="convopt", options={"thread": 1})(image())


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    "source, options, message",
    [
        (nn.ReLU(), {}, "needs an example"),
        (nn.ReLU(), {"example": (1, 2)}, "do not fit the module's forward"),
        (nn.ReLU(), {"example": object()}, "an argument is a object"),
        (nn.ReLU(), {"example": torch.ones(1, device="meta")}, "'input' is on meta"),
        (nn.ReLU(), {"example": torch.ones(1), "outputs": ["y"]}, "do not apply to PyTorch"),
        (Branching(), {"example": torch.ones(2)}, "cannot export it to ONNX: .*data-dependent"),
        (nn.LazyLinear(2), {"example": torch.ones(2)}, "lazy parameters"),
        (Spectrum(), {"example": torch.ones(4)}, "a result holds torch.complex64"),
        ("net.onnx", {"example": torch.ones(2)}, "applies only to a PyTorch module"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(source, **options)


def test_the_core_does_not_import_torch():
    script = """
import sys, convopt
convopt.compile("func.func @main() { return }", backend="numpy")()
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
