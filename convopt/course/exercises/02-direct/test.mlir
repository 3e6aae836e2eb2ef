// RUN: convopt-opt %s --load-pass-plugin %S/direct.py --my-direct | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/direct.py -p my-direct

// CHECK-NOT: conv.convolution
// CHECK: affine.for
// CHECK: arith.mulf
// CHECK-NOT: conv.convolution
func.func @main(%image: tensor<1x6x7x2xf32>, %filter: tensor<3x3x2x4xf32>) -> tensor<1x3x5x4xf32> {
  %out = conv.convolution %image, %filter layout(nhwc, hwcf) strides [2, 1] pads [1, 0, 1, 0]
      : tensor<1x6x7x2xf32>, tensor<3x3x2x4xf32>
  return %out : tensor<1x3x5x4xf32>
}
