// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s

// CHECK-LABEL: @stages
func.func @stages(%x: tensor<4x6xf32>, %table: tensor<3xi32>, %scale: f32) {
  // CHECK-NEXT: conv.window %x[j - 1, i mod 6] over (i = 8, j = 5) : tensor<4x6xf32> -> tensor<8x5xf32>
  %a = conv.window %x[j - 1, i mod 6] over (i = 8, j = 5) : tensor<4x6xf32> -> tensor<8x5xf32>
  // CHECK-NEXT: conv.window %x[0, i] over (i = 8) fill (2.000000e+00 : f32) {note} : tensor<4x6xf32> -> tensor<8xf32>
  %b = conv.window %x[0, i] over (i = 8) fill (2.0 : f32) {note} : tensor<4x6xf32> -> tensor<8xf32>
  // CHECK-NEXT: conv.transform %x[i, j] over (i = 1, j = 6) along i by (dense<{{.*}}-1.000000e+00, 5.000000e-01]]> : tensor<1x4xf64>) : tensor<4x6xf32> -> tensor<1x6xf32>
  %c = conv.transform %x[i, j] over (i = 1, j = 6) along i
      by (dense<[[1.0, 0.0, -1.0, 0.5]]> : tensor<1x4xf64>) : tensor<4x6xf32> -> tensor<1x6xf32>
  // CHECK-NEXT: conv.contract %x[i, k], %x[j, k] over (i = 4, j = 4, k = 6) : tensor<4x6xf32>, tensor<4x6xf32> -> tensor<4x4xf32>
  %d = conv.contract %x[i, k], %x[j, k] over (i = 4, j = 4, k = 6)
      : tensor<4x6xf32>, tensor<4x6xf32> -> tensor<4x4xf32>
  // CHECK-NEXT: conv.contract %x[k], %b[k], %table[i] over (i = 3, k = 6) fill (1.000000e+00 : f32) : tensor<4x6xf32>, tensor<8xf32>, tensor<3xi32> -> tensor<3xf32>
  %e = conv.contract %x[k], %b[k], %table[i] over (i = 3, k = 6) fill (1.0 : f32)
      : tensor<4x6xf32>, tensor<8xf32>, tensor<3xi32> -> tensor<3xf32>
  // CHECK-NEXT: conv.reduce %x[i, j] over (i = 4, j = 6) kind max : tensor<4x6xf32> -> tensor<f32>
  %f = conv.reduce %x[i, j] over (i = 4, j = 6) kind max : tensor<4x6xf32> -> tensor<f32>
  // CHECK-NEXT: conv.elementwise %x[i, j], %scale[] over (i = 4, j = 8) into [j, i + 1] where [-j + 5] : tensor<4x6xf32>, f32 -> tensor<6x5xf32> {
  // CHECK-NEXT: ^bb0(%p: f32, %q: f32):
  // CHECK-NEXT:   %r = arith.mulf %p, %q : f32
  // CHECK-NEXT:   conv.yield %r : f32
  // CHECK-NEXT: }
  %g = conv.elementwise %x[i, j], %scale[] over (i = 4, j = 8) into [j, i + 1] where [5 - j]
      : tensor<4x6xf32>, f32 -> tensor<6x5xf32> {
  ^bb0(%p: f32, %q: f32):
    %r = arith.mulf %p, %q : f32
    conv.yield %r : f32
  }
  // CHECK-NEXT: conv.elementwise over (i = 2) : -> tensor<2xi8> {
  %h = conv.elementwise over (i = 2) : -> tensor<2xi8> {
    %one = arith.constant 1 : i8
    conv.yield %one : i8
  }
  // CHECK: conv.concat %b, %e along 0 : tensor<8xf32>, tensor<3xf32> -> tensor<11xf32>
  %k = conv.concat %b, %e along 0 : tensor<8xf32>, tensor<3xf32> -> tensor<11xf32>
  return
}
