"""Plausible mistakes: a piece of a solution, what replaces it, and the feedback it must get."""

WRONG = {
    "intro": [
        ("constant_number(factor) == 2", "abs(constant_number(factor) or 0) == 2", "0/3  x . 2"),
        ("isinstance(op, arith.MulfOp)", "isinstance(op, arith.MulfOp | arith.AddfOp)", "wrong"),
        (", (op.rhs, op.lhs)]", "]", "multiplications are over the budget"),
    ],
    "shapes": [
        ("(kernel[axis] - 1) * dilations[axis] + 1", "kernel[axis] * dilations[axis]", "should be"),
        ("if span > padded", "if span > padded + 1", "must raise convopt.Error"),
        ("if span > padded", "if span > sizes[axis]", "refused a valid input"),
        ("if span > padded", "if span > padded and not any(pads)", r"pads .*\n.*does not fit"),
        ("pads[axis] + sizes[axis] + pads[axis + 2]", "sizes[axis]", "0/3  strides"),
        ("shape_of(op.results[0]), shape)", "shape_of(op.results[0])[3:], shape[3:])", "extent 0"),
    ],
    "direct": [
        ("insert_before(end, affine.store(zero, out, [n, oh, ow, f]))", "", "uninitialised"),
        ("kw * columns.dilation", "kw", r"the right result\n[ \d]+\n(?s:.*)your loops:"),
        ("kh * rows.dilation", "kh", "0/3  strides and dilations"),
    ],
    "im2col": [
        ("limit // (4 * depth)", "limit // depth", "bytes of columns are over the budget"),
        ("m + first", "m", "elements are wrong"),
    ],
    "dependences": [
        ("max(distance, backwards)", "distance", "0/3  reads of later iterations"),
        ("tuple(distance[old] for old in permutation) >=", "distance >=", "changes the result"),
        ("    erase(loops[0])\n", "", "is empty; erase the old nest"),
    ],
    "tiling": [
        ("f * c + 2 * (f + c) < CACHE_FLOATS", "f * c < 4 * CACHE_FLOATS", "misses are over"),
        ("sizes={f},{c}", "sizes=48,96", "0/5  near the least misses"),
    ],
    "fusion": [
        ("(early.is_write or late.is_write)", "early.is_write", "0/3  in place"),
        ("    return lag", "    return producer.trip_count", "the least lag takes"),
        ("    erase(consumer)\n", "", "is empty; erase the old nest"),
        (" - early_rows.low", "", "0/3  in place"),
        (", Condition(consumed - 1 - j)", "", "out of bounds"),
    ],
    "unroll-jam": [
        ("stop - (stop - start) % factor", "stop - stop % factor", "out of bounds"),
        ("any(operand in values for operand in op.operands)", "True", "loads are over"),
    ],
    "vectorize": [
        ("count - count % width", "max(count - count % width, width)", "out of bounds"),
        ("stride * (width - 1) + 1", "stride * width", "out of bounds"),
        ("loop.set_bounds([middle], [count])", "loop.set_bounds([0], [0])", "elements are wrong"),
    ],
    "winograd": [
        ("3 / 2, -3 / 2, 2 / 3, -2 / 3", "1, -1, 2, -2", "error growth is 5.6"),
        (" - rows.before", " - min(rows.before, 1)", r"pads \[2, .*\n.*elements are wrong"),
        (" - columns.before", "", "0/3  partial tiles and padding"),
    ],
    "peak": [
        ("6, 2", "12, 2", "short of 75%.* would need 27 registers"),
        ("6, 2", "2, 1", "short of 35%.* waits 4 cycles"),
        ("across + down", "across", "short of 35%"),
    ],
    "rewrite": [
        (" or has_epilogue(layer)", "", "convolution with ReLU, scale"),
        ("not layer.result.has_one_use()", "False", "there are 2 convolutions"),
        ("weights * factors", "weights * factors[:, None]", "0/4  a scale folds"),
        ("traits = traits_def(Pure())", "", "scales left to lower: 2.*only a Pure op"),
        ("rewriter.replace(op, ContractOp", "(op, ContractOp", "a course.scale is left"),
        ("traits_def(Pure())", "traits_def(Pure)", "a trait needs its brackets"),
        ("factors != image[-1:]", "factors[0] > image[-1]", "0/2  the verifier"),
    ],
    "indirect": [
        ("(x >= 0) & ", "", "0/3  padding"),
        (" & (y < rows.size)", "", "0/3  padding"),
        ("return emit(op, Contract", "emit(op, Contract", "does a function lack its return"),
        ("emit(op, array_op(numbers, i32))", "numbers", "an array is no value"),
        ("(n * rows.size + y)", "y", "0/3  plain windows"),
        ("(numbers.shape, numbers.tobytes())", "numbers.shape", "0/2  layers share"),
        ("(numbers.shape, numbers.tobytes())", "numbers.tobytes()", "in different shapes"),
        ("numbers.tobytes())", "shape_of(op.image))", "bytes of tables are over"),
    ],
    "int8": [
        (", fill=image.zero_point", "", "0/2  strides and padding"),
        ("weights.astype(np.int32) -", "weights -", "0/3  the filter's zero point"),
        ("value = emit(end, math.RoundEvenOp(value))", "", "0/3  the image's zero point"),
        ("number_op(-128, f32)", "number_op(-127, f32)", "0/2  saturation"),
        ("if filter_.zero_point:", "if True:", "terms of window sums are over"),
        ("Read(image.tensor", "Read(op.image", "has f32, i8, i32; the bytes are image.tensor"),
    ],
    "network": [
        ("elif not has_relu(layer)", "else", "0/4  the right scores"),
        ("if any(axis.before", "if all(axis.before", "out of bounds"),
        (
            "    end = wide.t",
            "    nest([ForOp.get('old', [0], [1])], loop)\n    end = wide.t",
            "the loop old is empty",
        ),
        ("bias * scale + shift", "bias + shift", "0/4  the right scores"),
        ("cell)) for cell in cells)", "cell)) for cell in cells[:3])", "0/4  the right scores"),
        ("[FoldIntoConvolution()]", "[]", "(?s)0/2  norms are folded.*0/1  ReLUs are fused"),
        ("count - count % width", "0 if count % width else count", "multiply instructions are"),
    ],
}
