"""Running a network that was compiled once at many sizes, against onnxruntime."""

from copy import deepcopy
from random import Random

from onnx_models import as_list, assert_close, normal, run_onnxruntime
from random_networks import random_network

import convopt
from convopt.errors import handling_remarks


def with_symbols(source):
    """A copy whose batch and spatial sizes are symbolic, and the shape that it had."""
    dimensions = (source := deepcopy(source)).graph.input[0].type.tensor_type.shape.dim
    shape = tuple(dimension.dim_value for dimension in dimensions)
    for axis in (0, *range(2, len(shape))):
        dimensions[axis].dim_param = f"size{axis}"
    return source, shape


def other_shapes(shape, random, count):
    """Sizes of 1, sizes under a tile, and sizes on both sides of the first."""
    for _ in range(count):
        sizes = (random.choice((1, 2, 3, n - 1 or 1, n + 1, 2 * n + 3)) for n in shape[2:])
        yield random.choice((1, 2, 3)), shape[1], *sizes


def check_any_size(seed, backend="native", run=None, calls=6, algorithm="auto", **form):
    """Returns the remarks, and how many of the calls ran on the code of the first."""
    fixed = random_network(seed, filter_kinds=["noise"], **form)
    (source, shape), remarks, reused = with_symbols(fixed), [], 0
    with handling_remarks(remarks.append):
        model = convopt.compile(source, backend=backend, algorithm=algorithm, threads=2)
        assert_close(as_list(model(x := normal(*shape))), run_onnxruntime(source, x), 1e-4)
    (general,) = model._variants._runners.values()
    for other in other_shapes(shape, Random(seed), calls):
        if general.for_shapes([other]) is not None:
            results = as_list((run or convopt.Model.__call__)(model, x := normal(*other)))
            assert len(model._variants._runners) == 1
            assert_close(results, run_onnxruntime(source, x), 1e-4)
            reused += 1
    return [remark.message for remark in remarks], reused
