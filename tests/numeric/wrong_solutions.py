"""Plausible mistakes: a piece of a solution, what replaces it, and the feedback it must get."""

WRONG = {
    "shapes": [
        ("(kernel[axis] - 1) * dilations[axis] + 1", "kernel[axis] * dilations[axis]", "should be"),
        ("if span > padded", "if span > padded + 1", "must raise convopt.Error"),
    ],
    "direct": [
        ("insert_before(end, affine.store(zero, out, [n, oh, ow, f]))", "", "uninitialised"),
        ("kw * columns.dilation", "kw", r"result\[0, 0, \d+, 0\] is .*, but should be"),
        ("kh * rows.dilation", "kh", "0/3  strides and dilations"),
    ],
    "im2col": [
        ("limit // (4 * depth)", "limit // depth", "bytes of columns are over the budget"),
        ("m + first", "m", "elements are wrong"),
    ],
    "dependences": [
        ("max(distance, backwards)", "distance", "0/3  reads of later iterations"),
        ("tuple(distance[old] for old in permutation) >=", "distance >=", "changes the result"),
    ],
    "tiling": [
        ("f * c + 2 * (f + c) < CACHE_FLOATS", "f * c < 4 * CACHE_FLOATS", "misses are over"),
        ("sizes={f},{c}", "sizes=16,16", "misses are over"),
    ],
    "fusion": [
        ("(early.is_write or late.is_write)", "early.is_write", "0/3  in place"),
        ("    return lag", "    return producer.trip_count", "the least lag takes"),
    ],
    "unroll-jam": [
        ("stop - (stop - start) % factor", "stop - stop % factor", "out of bounds"),
        ("any(operand in values for operand in op.operands)", "True", "loads are over"),
    ],
    "vectorize": [
        ("stride * (width - 1) + 1", "stride * width", "out of bounds"),
        ("loop.set_bounds([middle], [count])", "loop.set_bounds([0], [0])", "elements are wrong"),
    ],
    "winograd": [
        ("3 / 2, -3 / 2, 2 / 3, -2 / 3", "1, -1, 2, -2", "error growth is 5.6"),
        (" - rows.before", "", "elements are wrong"),
        (" - columns.before", "", "0/3  partial tiles and padding"),
    ],
    "peak": [
        ("6, 2", "12, 2", "does not fit in 12 registers"),
        ("across + down", "across", "of peak is short of 40%"),
    ],
}
