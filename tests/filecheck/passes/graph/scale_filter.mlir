// RUN: convopt-opt %s -p conv-scale-filter | filecheck %s
// RUN: convopt check %s

!image = tensor<1x3x40xf32>

// The filter is stored with its filters last, and the image is read as it is.
// CHECK: %w = arith.constant dense<{{.*}}> : tensor<1x3x2xf32>
// CHECK-NEXT: %a = conv.elementwise %w[w, c, f], %s[c] over (w = 1, c = 3, f = 2)
// CHECK: %y = conv.convolution %x, %a layout(ncw, wcf
func.func @excite(%x: !image, %s: tensor<3xf32>) -> tensor<1x2x40xf32> {
  %w = arith.constant dense<[[[1.0], [2.0], [3.0]], [[4.0], [5.0], [6.0]]]> : tensor<2x3x1xf32>
  %a = conv.elementwise %x[n, c, w], %s[c] over (n = 1, c = 3, w = 40) : !image, tensor<3xf32> -> !image {
  ^bb0(%v: f32, %scale: f32):
    %r = arith.mulf %v, %scale : f32
    conv.yield %r : f32
  }
  %y = conv.convolution %a, %w : !image, tensor<2x3x1xf32>
  return %y : tensor<1x2x40xf32>
}
