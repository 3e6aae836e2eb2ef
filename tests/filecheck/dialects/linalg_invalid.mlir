// RUN: convopt-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x2xf32>, %k: tensor<2xf32>) {
  // expected-error @+1 {{linalg.pooling_nwc_max takes 1 positive strides, not [1, 1]}}
  %y = linalg.pooling_nwc_max {strides = dense<1> : tensor<2xi64>} ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>)
      outs(%x : tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x2xf32>, %k: tensor<2xf32>) {
  // expected-error @+1 {{takes 1 positive dilations, not [0]}}
  %y = linalg.pooling_nwc_max {dilations = dense<0> : tensor<1xi64>} ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>)
      outs(%x : tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x2xf32>, %k: tensor<2xf32>) {
  // expected-error @+1 {{greater than or equal to 5, but found 4}}
  %y = linalg.pooling_nwc_max ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>)
      outs(%x : tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x2xf32>, %k: tensor<2xf32>) {
  // expected-error @+1 {{max_unsigned is not defined for f32}}
  %y = linalg.pooling_nwc_max_unsigned ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>)
      outs(%x : tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{linalg.add takes 2 ins and 1 outs, not 1 and 1}}
  %y = linalg.add ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{of rank 1 to match}}
  %y = linalg.matmul ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected {indexing_maps = [...], iterator_types = [...]}}
  %y = linalg.generic outs(%x : tensor<4xf32>) {
  } -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{tensor<4xf32> has no dimension 1}}
  %y = linalg.softmax dimension(1) ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}
