// RUN: convopt-opt %s --load-pass-plugin %S/shapes.py --my-shapes --allow-unregistered-dialect \
// RUN:   --split-input-file --verify-diagnostics | filecheck %s

// CHECK: -> tensor<1x4x3x8xf32>
func.func @main(%image: tensor<1x7x9x3xf32>, %filter: tensor<3x3x3x8xf32>) -> tensor<?x?x?x?xf32> {
  %out = "course.conv"(%image, %filter)
      {strides = array<i64: 2, 2>, dilations = array<i64: 1, 2>, pads = array<i64: 1, 0, 1, 0>}
      : (tensor<1x7x9x3xf32>, tensor<3x3x3x8xf32>) -> tensor<?x?x?x?xf32>
  return %out : tensor<?x?x?x?xf32>
}

// -----

func.func @main(%image: tensor<1x7x9x3xf32>, %filter: tensor<3x3x4x8xf32>) -> tensor<?x?x?x?xf32> {
  // expected-error @+1 {{channels}}
  %out = "course.conv"(%image, %filter)
      {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, pads = array<i64: 0, 0, 0, 0>}
      : (tensor<1x7x9x3xf32>, tensor<3x3x4x8xf32>) -> tensor<?x?x?x?xf32>
  return %out : tensor<?x?x?x?xf32>
}
