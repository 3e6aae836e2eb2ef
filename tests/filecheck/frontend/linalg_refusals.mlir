// RUN: convopt-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-conv

func.func @f(%x: tensor<?xf32>, %i: index) {
  // expected-error @+1 {{it runs as plain loops, which need fixed sizes}}
  %y = tensor.extract %x[%i] : tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @+1 {{bf16 is not a supported element type}}
  %y = linalg.exp ins(%x : tensor<4xbf16>) outs(%x : tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{its outs, its results and what it yields do not match}}
  linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{it gives a tensor<4xf32>, not a tensor<5xf32>}}
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: f32) {
  // expected-error @+1 {{it gives the shape 6, not a tensor<7xf32>}}
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %s : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{it gives a tensor<4xf32>, not a tensor<5xf32>}}
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{a slice of [3] at [1] by [2] does not fit in tensor<4xf32>}}
  %y = tensor.extract_slice %x[1] [3] [2] : tensor<4xf32> to tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{the shape of its result depends on data}}
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<4xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<9xf32>, %tiles: tensor<2x4xf32>) {
  // expected-error @+1 {{tensor<2x4xf32> does not hold tensor<9xf32> in tiles of [4]}}
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %tiles : tensor<9xf32> -> tensor<2x4xf32>
  return
}
