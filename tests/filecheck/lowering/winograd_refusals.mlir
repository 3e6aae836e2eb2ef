// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=6 target=x86-64-v3}' --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x1xf32>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{winograd cannot compute this convolution: it needs an axis with a stride of at most 2 (1 if dilated)}}
  %y = conv.convolution %x, %w : tensor<1x2x9xf32>, tensor<3x2x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x3xf32>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{it needs an axis with a stride of at most 2 (1 if dilated)}}
  %y = conv.convolution %x, %w strides [2] dilations [2] : tensor<1x2x9xf32>, tensor<3x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x3xf32>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{a kernel longer than the stride}}
  %y = conv.convolution %x, %w strides [3] : tensor<1x2x9xf32>, tensor<3x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x9xi16>, %w: tensor<3x2x3xi8>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{in integers it needs an input of i8}}
  %y = conv.convolution %x, %w : tensor<1x2x9xi16>, tensor<3x2x3xi8>
  return
}

// -----

func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x5xf32>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{a tile of 6 would lose too many digits; the largest is 4}}
  %y = conv.convolution %x, %w : tensor<1x2x9xf32>, tensor<3x2x5xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x3xf32>, %e: tensor<4xf32>) {
  // expected-note {{or auto can}}
  // expected-error @+1 {{the epilogue's subscript w floordiv 2}}
  %y = conv.convolution %x, %w : tensor<1x2x9xf32>, tensor<3x2x3xf32> epilogue(%e[w floordiv 2] : tensor<4xf32>) {
  ^bb0(%sum: f32, %extra: f32):
    conv.yield %extra : f32
  }
  return
}

// -----

// expected-error @+1 {{there is no conv.convolution for winograd to compute}}
module {
}

// -----

// One convolution that fits is enough.
func.func @f(%x: tensor<1x2x9xf32>, %w: tensor<3x2x3xf32>, %v: tensor<3x3x1xf32>) {
  %y = conv.convolution %x, %w : tensor<1x2x9xf32>, tensor<3x2x3xf32>
  // expected-remark-re @+1 {{winograd cannot compute this convolution: {{.*}}; using }}
  %z = conv.convolution %y, %v : tensor<1x3x7xf32>, tensor<3x3x1xf32>
  return
}
