// RUN: convopt-opt %s --load-pass-plugin %S/winograd.py -p 'my-winograd{tile=2}' | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/winograd.py -p 'my-winograd{tile=4}'

// CHECK: conv.transform
// CHECK: conv.contract
// CHECK: conv.transform
func.func @main(%image: tensor<1x6x10x8xf32>, %filter: tensor<3x3x8x5xf32>) -> tensor<1x4x8x5xf32> {
  %out = conv.convolution %image, %filter layout(nhwc, hwcf)
      : tensor<1x6x10x8xf32>, tensor<3x3x8x5xf32>
  return %out : tensor<1x4x8x5xf32>
}
