// RUN: convopt-opt %s -p 'conv-half-weights{layers=second}' | filecheck %s
// RUN: not convopt-opt %s -p 'conv-half-weights{layers=third}' 2>&1 | filecheck %s --check-prefix=ARGUMENT

// The first layer keeps the filter that it shares with the second.
// CHECK:      %[[HALF:.*]] = arith.constant dense<{{.*}}> : tensor<2x2x1xf16>
// CHECK-NEXT: %[[FULL:.*]] = arith.constant dense<{{.*}}> : tensor<2x2x1xf32>
// CHECK-NEXT: %first = conv.convolution %x, %[[FULL]] layout(ncw, fcw) :
// CHECK-NEXT: %second = conv.convolution %first, %[[HALF]] layout(ncw, fcw) {conv.half_weights} : tensor<1x2x4xf32>, tensor<2x2x1xf16> -> tensor<1x2x4xf32>
// ARGUMENT: error: the filter of 'third' is no f32 constant
func.func @main(%x: tensor<1x2x4xf32>, %v: tensor<2x2x1xf32>) -> tensor<1x2x4xf32> {
  %w = arith.constant dense<0.1> : tensor<2x2x1xf32>
  %first = conv.convolution %x, %w : tensor<1x2x4xf32>, tensor<2x2x1xf32>
  %second = conv.convolution %first, %w : tensor<1x2x4xf32>, tensor<2x2x1xf32>
  %third = conv.convolution %second, %v : tensor<1x2x4xf32>, tensor<2x2x1xf32>
  return %third : tensor<1x2x4xf32>
}
