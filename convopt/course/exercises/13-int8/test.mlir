// RUN: convopt-opt %s --load-pass-plugin %S/int8.py -p my-int8 | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/int8.py -p my-int8

// CHECK-NOT: conv.convolution
// CHECK: conv.contract {{.*}}xi8>, {{.*}}xi8> -> {{.*}}xi32>
func.func @main(%image: tensor<1x1x4x1xi8>) -> tensor<1x1x3x1xi8> {
  %filter = arith.constant dense<[[[[6]], [[-1]]]]> : tensor<1x2x1x1xi8>
  %real_image = conv.elementwise %image[i, j, k, l] over (i = 1, j = 1, k = 4, l = 1)
      : tensor<1x1x4x1xi8> -> tensor<1x1x4x1xf32> {
  ^bb0(%x: i8):
    %scale = arith.constant 0.5 : f32
    %zero_point = arith.constant 10.0 : f32
    %wide = arith.sitofp %x : i8 to f32
    %centred = arith.subf %wide, %zero_point : f32
    %y = arith.mulf %centred, %scale : f32
    conv.yield %y : f32
  }
  %real_filter = conv.elementwise %filter[i, j, k, l] over (i = 1, j = 2, k = 1, l = 1)
      : tensor<1x2x1x1xi8> -> tensor<1x2x1x1xf32> {
  ^bb0(%x: i8):
    %scale = arith.constant 0.25 : f32
    %zero_point = arith.constant 2.0 : f32
    %wide = arith.sitofp %x : i8 to f32
    %centred = arith.subf %wide, %zero_point : f32
    %y = arith.mulf %centred, %scale : f32
    conv.yield %y : f32
  }
  %real_out = conv.convolution %real_image, %real_filter layout(nhwc, hwcf)
      : tensor<1x1x4x1xf32>, tensor<1x2x1x1xf32>
  %out = conv.elementwise %real_out[i, j, k, l] over (i = 1, j = 1, k = 3, l = 1)
      : tensor<1x1x3x1xf32> -> tensor<1x1x3x1xi8> {
  ^bb0(%x: f32):
    %scale = arith.constant 0.5 : f32
    %zero_point = arith.constant -3.0 : f32
    %least = arith.constant -128.0 : f32
    %most = arith.constant 127.0 : f32
    %steps = arith.divf %x, %scale : f32
    %rounded = math.roundeven %steps : f32
    %shifted = arith.addf %rounded, %zero_point : f32
    %raised = arith.maximumf %shifted, %least : f32
    %clamped = arith.minimumf %raised, %most : f32
    %y = arith.fptosi %clamped : f32 to i8
    conv.yield %y : i8
  }
  return %out : tensor<1x1x3x1xi8>
}
