// RUN: convopt-opt %s -p 'conv-select-algorithm{target=x86-64},conv-fuse-kernels' | filecheck %s

// A stage joins the kernel of its readers. What has a reader elsewhere ends a kernel.
// CHECK-LABEL: func.func @stages
// CHECK-NEXT: %total = conv.kernel @total(%x)
// CHECK-NEXT: conv.window %x
// CHECK-NEXT: conv.reduce
// CHECK-NEXT: conv.reduce
// CHECK-NEXT: conv.yield
// CHECK: %twice = conv.kernel @twice(%total)
func.func @stages(%x: tensor<8xf32>) -> (tensor<f32>, tensor<2xf32>) {
  %padded = conv.window %x[i - 1] over (i = 10) : tensor<8xf32> -> tensor<10xf32>
  %most = conv.reduce %padded[o + k] over (o = 8, k = 3) kind max : tensor<10xf32> -> tensor<8xf32>
  %total = conv.reduce %most[k] over (k = 8) kind add : tensor<8xf32> -> tensor<f32>
  %twice = conv.window %total[] over (i = 2) : tensor<f32> -> tensor<2xf32>
  return %total, %twice : tensor<f32>, tensor<2xf32>
}

// What passes between these layers would not fit in L2, so the first passes it on in bands.
// CHECK-LABEL: func.func @pair
// CHECK: conv.kernel @"m+y"({{.*}} plan = #conv.gemm<{{[^>]*}}band = {{[0-9]+}}>, #conv.gemm<rows = ow, {{.*}} lines = oh, slides>
// CHECK: conv.contract
// CHECK-NOT: conv.kernel
// CHECK: conv.contract
func.func @pair(%x: tensor<1x43x48x3xf32>, %b: tensor<32x1x3x3xf32>) -> tensor<1x43x48x32xf32> {
  %a = arith.constant dense<0.5> : tensor<32x3x1x1xf32>
  %m = conv.convolution %x, %a layout(nhwc, fchw) activation(relu) : tensor<1x43x48x3xf32>, tensor<32x3x1x1xf32>
  %y = conv.convolution %m, %b layout(nhwc, fchw) pads [1, 1, 1, 1] groups 32 : tensor<1x43x48x32xf32>, tensor<32x1x3x3xf32>
  return %y : tensor<1x43x48x32xf32>
}
