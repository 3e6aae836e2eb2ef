"""The tuner's validation rejects the faults that noise, or a layer-wide bound, would hide."""

from dataclasses import replace

import numpy as np
import pytest
from layers import Case
from reference import convolve

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.names import walk
from convopt.dialects.parser import parse_module
from convopt.model.source import bind_constants
from convopt.tools.tune.validation import Validation

CASE = Case(8, 6, (9, 10), (3, 3), batch=2, channels_last=False, weights="filter scales")


def validation_of(case):
    module, (arrays, _) = parse_module(case.text()), case.arrays()
    bind_constants(module, {"filter": arrays["filter"], "bias": 0 * arrays["bias"]})
    return Validation(next(op for op in walk(module) if isinstance(op, ConvolutionOp)))


def right(operands):
    return convolve(*operands[:2], (1, 1), (1, 1), (0,) * 4).astype("f")


def leaking(axis):
    return lambda operands: (y := right(operands)) + 1e-7 * np.roll(np.nan_to_num(y), 1, axis)


def spreading_nan(operands):
    return (y := right(operands)) + 0 * np.roll(y, 1, -1)


@pytest.mark.parametrize("run", [right, leaking(0), leaking(1), spreading_nan])
def test_only_the_right_layer_is_accepted(run):
    assert validation_of(CASE).accepts(run, False) == (run is right)


def test_a_guarded_algorithm_gets_no_nan():
    assert validation_of(CASE).accepts(spreading_nan, True)


def test_the_weights_are_the_layers_own_unless_they_are_all_equal():
    np.testing.assert_array_equal(validation_of(CASE).operands[1], CASE.arrays()[0]["filter"])
    assert validation_of(replace(CASE, weights="average")).operands[1].std() > 0.01
