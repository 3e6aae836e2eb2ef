// RUN: convopt-opt %s --load-pass-plugin %S/im2col.py --my-im2col | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/im2col.py -p 'my-im2col{limit=1000}'

// CHECK: conv.contract {{.*}} : tensor<20x18xf32>, tensor<18x4xf32> -> tensor<20x4xf32>
func.func @main(%image: tensor<1x6x7x2xf32>, %filter: tensor<3x3x2x4xf32>) -> tensor<1x4x5x4xf32> {
  %out = conv.convolution %image, %filter layout(nhwc, hwcf)
      : tensor<1x6x7x2xf32>, tensor<3x3x2x4xf32>
  return %out : tensor<1x4x5x4xf32>
}
