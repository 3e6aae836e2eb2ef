// RUN: convopt-opt %s --split-input-file --verify-diagnostics

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the convolution of tensor<1x4x9xf32> with tensor<6x4x3xf32> gives tensor<1x6x7xf32>, but its gradient is tensor<1x6x6xf32>}}
  %r = conv.input_gradient %dy, %v : tensor<1x6x6xf32>, tensor<6x4x3xf32> -> tensor<1x4x9xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<1x4x8xf32>) {
  // expected-error @+1 {{the input has 4 channels, but the filter takes 2}}
  %r = conv.filter_gradient %dy, %v : tensor<1x6x6xf32>, tensor<1x4x8xf32> -> tensor<6x2x3xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<6x4x3xi8>) {
  // expected-error @+1 {{conv.input_gradient works on floats, not on tensor<6x4x3xi8>}}
  %r = conv.input_gradient %dy, %v : tensor<1x6x6xf32>, tensor<6x4x3xi8> -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<6x4x3xf32>) {
  // expected-error @+1 {{cannot be summed in i32}}
  %r = conv.input_gradient %dy, %v accumulator(i32) : tensor<1x6x6xf32>, tensor<6x4x3xf32> -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<6x4x3xf32>) {
  // expected-error @+1 {{unknown clause 'activation'}}
  %r = conv.input_gradient %dy, %v activation(relu) : tensor<1x6x6xf32>, tensor<6x4x3xf32> -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>, %v: tensor<1x6x5xf32>) {
  // expected-error @+1 {{the forward output should be tensor<1x6x6xf32>, not tensor<1x6x5xf32>}}
  %r = conv.activation_gradient %dy, %v : tensor<1x6x6xf32>, tensor<1x6x5xf32> -> tensor<1x6x6xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>) {
  // expected-error @+1 {{the result should be tensor<6xf32>, not tensor<5xf32>}}
  %r = conv.bias_gradient %dy : tensor<1x6x6xf32> -> tensor<5xf32>
  return
}

// -----

func.func @f(%dy: tensor<1x6x6xf32>) {
  // expected-error @+1 {{does not have the layout nhwc}}
  %r = conv.bias_gradient %dy layout(nhwc) : tensor<1x6x6xf32> -> tensor<6xf32>
  return
}
