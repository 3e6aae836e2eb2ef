// RUN: convopt-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the input needs a batch, channels and 1 to 3 axes}}
  %y = conv.convolution %x, %w : tensor<4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{give the layouts of the input and the filter}}
  %y = conv.convolution %x, %w layout(ncw) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{'nxw' is not a layout}}
  %y = conv.convolution %x, %w layout(nxw, fcw) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{is blocked, which only activations can be}}
  %y = conv.convolution %x, %w layout(ncw, fcw8c) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{have different spatial axes}}
  %y = conv.convolution %x, %w layout(ncw, fchw) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the layout nchw needs 4 static dimensions}}
  %y = conv.convolution %x, %w layout(nchw, fchw) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x?x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{its channels must be a number}}
  %y = conv.convolution %x, %w : tensor<1x?x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{strides needs 1 values for 1 axes, not 2}}
  %y = conv.convolution %x, %w strides [1, 1] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{dilations must be at least 1, not 0}}
  %y = conv.convolution %x, %w dilations [0] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{pads must be at least 0, not -1}}
  %y = conv.convolution %x, %w pads [0, -1] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{6 filters cannot be divided into 4 groups}}
  %y = conv.convolution %x, %w groups 4 : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the input has 4 channels, but the filter takes 8 (2 groups of 4)}}
  %y = conv.convolution %x, %w groups 2 : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x8x4xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{needs a last dimension of 8}}
  %y = conv.convolution %x, %w layout(ncw8c, fcw) : tensor<1x1x8x4xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the input's halo leaves nothing}}
  %y = conv.convolution %x, %w input_halo [4] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the filter spans 9 cells along w, but the padded input has only 8}}
  %y = conv.convolution %x, %w dilations [4] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the result should be tensor<1x6x6xf32>, not tensor<1x6x8xf32>}}
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> -> tensor<1x6x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xbf16>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{bf16 is not a supported element type}}
  %y = conv.convolution %x, %w : tensor<1x4x8xbf16>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{tensor<1x4x8xf32> cannot be summed in i32}}
  %y = conv.convolution %x, %w accumulator(i32) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{'groups' is given twice}}
  %y = conv.convolution %x, %w groups 1 groups 1 : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{unknown clause 'stride'; the clauses are layout, strides}}
  %y = conv.convolution %x, %w stride [2] : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{unknown activation 'gelu'; there are relu and relu6}}
  %y = conv.convolution %x, %w activation(gelu) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the pad value must be a number}}
  %y = conv.convolution %x, %w pad_value("zero") : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xi8>, %w: tensor<6x4x3xi8>) {
  // expected-error @+1 {{the pad value 0.5 is not an i8}}
  %y = conv.convolution %x, %w pad_value(0.5 : f32) : tensor<1x4x8xi8>, tensor<6x4x3xi8>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>, %b: tensor<5xf32>) {
  // expected-error @+1 {{the epilogue reads 6 elements of a tensor<5xf32>}}
  %y = conv.convolution %x, %w bias(%b : tensor<5xf32>) : tensor<1x4x8xf32>, tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{give either bias and activation, or an epilogue}}
  %y = conv.convolution %x, %w activation(relu) : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue {
  ^bb0(%sum: f32):
    conv.yield %sum : f32
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>, %b: tensor<5xf32>) {
  // expected-error @+1 {{unknown index 'h'; the indices are n, c, w}}
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue(%b[h] : tensor<5xf32>) {
  ^bb0(%sum: f32, %e: f32):
    conv.yield %sum : f32
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the scalar code must take (f32), not (f64)}}
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue {
  ^bb0(%sum: f64):
    conv.yield %sum : f64
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> -> tensor<1x6x6xf64> epilogue {
  ^bb0(%sum: f32):
    // expected-error @+1 {{the scalar code yields f32 for a tensor<1x6x6xf64>}}
    conv.yield %sum : f32
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue {
  ^bb0(%sum: f32):
    // expected-error @+1 {{'memref.alloca' is not scalar arith or math code}}
    %m = memref.alloca() : memref<f32>
    conv.yield %sum : f32
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>, %s: f32) {
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue {
  ^bb0(%sum: f32):
    // expected-error @+1 {{uses %s where it is not defined}}
    conv.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x8xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the scalar code must be one block that ends in conv.yield}}
  %y = conv.convolution %x, %w : tensor<1x4x8xf32>, tensor<6x4x3xf32> epilogue {
  ^bb0(%sum: f32):
    affine.yield %sum : f32
  }
  return
}
