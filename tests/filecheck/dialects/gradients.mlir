// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s

// CHECK:      %dz = conv.activation_gradient %dy, %dy activation(relu) : tensor<2x4x6xf32>, tensor<2x4x6xf32> -> tensor<2x4x6xf32>
// CHECK-NEXT: %dx = conv.input_gradient %dz, %w layout(nwc, fcw) strides [2] pads [1, 1] groups 2 : tensor<2x4x6xf32>, tensor<6x2x3xf32> -> tensor<2x8x4xf32>
// CHECK-NEXT: %dw = conv.filter_gradient %dz, %x layout(nwc, fcw) dilations [2] groups 2 accumulator(f64) : tensor<2x4x6xf32>, tensor<2x8x4xf32> -> tensor<6x2x3xf32>
// CHECK-NEXT: %db = conv.bias_gradient %dz layout(ncw) : tensor<2x4x6xf32> -> tensor<4xf32>
func.func @main(%x: tensor<2x8x4xf32>, %w: tensor<6x2x3xf32>, %dy: tensor<2x4x6xf32>) {
  %dz = conv.activation_gradient %dy, %dy : tensor<2x4x6xf32>, tensor<2x4x6xf32> -> tensor<2x4x6xf32>
  %dx = conv.input_gradient %dz, %w groups 2 layout(nwc, fcw) strides [2] pads [1, 1]
      : tensor<2x4x6xf32>, tensor<6x2x3xf32> -> tensor<2x8x4xf32>
  %dw = conv.filter_gradient %dz, %x layout(nwc, fcw) dilations [2] groups 2 accumulator(f64)
      : tensor<2x4x6xf32>, tensor<2x8x4xf32> -> tensor<6x2x3xf32>
  %db = conv.bias_gradient %dz : tensor<2x4x6xf32> -> tensor<4xf32>
  return
}
