// RUN: convopt-opt %s --load-pass-plugin %S/rewrite.py -p my-rewrite \
// RUN:   --allow-unregistered-dialect | filecheck %s

// CHECK: dense<{{.*}}1.000000e+01, 3.000000e+01], [3.000000e+01, 6.000000e+01
// CHECK: conv.convolution
// CHECK-NEXT: return
func.func @main(%image: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %w = arith.constant dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : tensor<1x1x2x2xf32>
  %a = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %b = arith.constant dense<[5.0, 5.0]> : tensor<2xf32>
  %x = conv.convolution %image, %w layout(nhwc, hwcf) : tensor<1x4x4x2xf32>, tensor<1x1x2x2xf32>
  %y = "course.scale"(%x, %a) : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %z = "course.scale"(%y, %b) : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  return %z : tensor<1x4x4x2xf32>
}
