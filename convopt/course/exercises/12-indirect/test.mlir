// RUN: convopt-opt %s --load-pass-plugin %S/indirect.py -p my-indirect | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/indirect.py -p my-indirect

// CHECK: arith.constant {{.*}}xi32>
// CHECK-NEXT: conv.contract %image[
func.func @main(%image: tensor<1x2x3x8xf32>, %filter: tensor<2x2x8x4xf32>) -> tensor<1x1x3x4xf32> {
  %out = conv.convolution %image, %filter layout(nhwc, hwcf) pads [0, 1, 0, 0]
      : tensor<1x2x3x8xf32>, tensor<2x2x8x4xf32>
  return %out : tensor<1x1x3x4xf32>
}
