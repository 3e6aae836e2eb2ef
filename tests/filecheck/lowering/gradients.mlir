// RUN: convopt-opt %s -p conv-expand-gradients | filecheck %s

// Two taps meet one phase and one tap the other.
// CHECK-LABEL: @strided_input
// CHECK:      conv.window %w[-kw * 2 + 2, c, f] over (kw = 2, c = 6, f = 4)
// CHECK-NEXT: conv.convolution %dy, %{{.*}} layout(nwc, wcf) pads [0, 1]
// CHECK-NEXT: conv.window %w[{{.*}}] over (kw = 1, c = 6, f = 4)
// CHECK-NEXT: conv.convolution %dy, %{{.*}} layout(nwc, wcf) {
// CHECK-NEXT: conv.concat
// CHECK-NEXT: %dx = conv.window
func.func @strided_input(%dy: tensor<2x4x6xf32>, %w: tensor<3x6x4xf32>) -> tensor<2x8x4xf32> {
  %dx = conv.input_gradient %dy, %w layout(nwc, wfc) strides [2] pads [1, 1]
      : tensor<2x4x6xf32>, tensor<3x6x4xf32> -> tensor<2x8x4xf32>
  return %dx : tensor<2x8x4xf32>
}

// CHECK-LABEL: @filter
// CHECK-NEXT: %dw = conv.convolution %x, %dy layout(cnw, cfw) dilations [2] pads [1, 1]
func.func @filter(%dy: tensor<2x6x4xf32>, %x: tensor<2x4x7xf32>) -> tensor<6x4x3xf32> {
  %dw = conv.filter_gradient %dy, %x strides [2] pads [1, 1]
      : tensor<2x6x4xf32>, tensor<2x4x7xf32> -> tensor<6x4x3xf32>
  return %dw : tensor<6x4x3xf32>
}

// CHECK-LABEL: @bias
// CHECK-NEXT: conv.reduce %dy[n, c, w] over (c = 6, w = 4, n = 2) kind add : tensor<2x6x4xf16> -> tensor<6x4xf32>
// CHECK-NEXT: conv.reduce %{{.*}}[c, w] over (c = 6, w = 4) kind add
// CHECK:      arith.truncf
func.func @bias(%dy: tensor<2x6x4xf16>) -> tensor<6xf16> {
  %db = conv.bias_gradient %dy : tensor<2x6x4xf16> -> tensor<6xf16>
  return %db : tensor<6xf16>
}
