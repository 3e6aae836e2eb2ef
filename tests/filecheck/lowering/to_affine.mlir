// RUN: convopt-opt %s -p convert-conv-to-affine | filecheck %s

// CHECK-LABEL: func.func private @padded(%x: memref<4xf32>, %out: memref<4x3xf32>)
// CHECK: %[[FILL:.*]] = arith.constant 1.0
// CHECK: affine.for %o = 0 to 4
// CHECK-NEXT: affine.for %k = 0 to 3
// CHECK-NEXT: affine.if affine_set<(d0, d1) : (d0 + d1 - 1 >= 0, -d0 - d1 + 4 >= 0)>(%o, %k)
// CHECK-NEXT: affine.load %x[%o + %k - 1]
// CHECK: else
// CHECK-NEXT: affine.yield %[[FILL]]
// CHECK: affine.store %{{.*}}, %out[%o, %k]
// CHECK: func.func @window(%x: memref<4xf32>) -> memref<4x3xf32>
// CHECK-NEXT: %padded = memref.alloc()
// CHECK-NEXT: call @padded(%x, %padded) {conv.layer = "padded", conv.kind = "copy", conv.contents = "pad ->
// CHECK-NEXT: return %padded
func.func @window(%x: tensor<4xf32>) -> tensor<4x3xf32> {
  %padded = conv.window %x[o + k - 1] over (o = 4, k = 3) fill (1.0 : f32) : tensor<4xf32> -> tensor<4x3xf32>
  return %padded : tensor<4x3xf32>
}

// The matrix becomes code, in which zeros and ones cost no multiplication.
// CHECK-LABEL: func.func private @mixed
// CHECK: affine.for %c = 0 to 8
// CHECK-NEXT: %[[A:.*]] = affine.load %x[0, %c]
// CHECK-NEXT: %[[B:.*]] = affine.load %x[1, %c]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[A]], %[[B]]
// CHECK-NEXT: %[[TRIPLE:.*]] = arith.mulf %{{.*}}, %[[B]]
// CHECK-NEXT: affine.store %[[SUM]], %out[0, %c]
// CHECK-NEXT: affine.store %[[TRIPLE]], %out[1, %c]
func.func @transform(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %mixed = conv.transform %x[i, c] over (i = 2, c = 8) along i by (dense<[[1.0, 1.0], [0.0, 3.0]]> : tensor<2x2xf64>) : tensor<2x8xf32> -> tensor<2x8xf32>
  return %mixed : tensor<2x8xf32>
}

// CHECK-LABEL: func.func private @product
// CHECK: affine.for %m = 0 to 4
// CHECK-NEXT: affine.for %n = 0 to 6
// CHECK-NEXT: affine.store %{{.*}}, %out[%m, %n]
// CHECK-NEXT: affine.for %k = 0 to 8
// CHECK: arith.extsi %{{.*}} : i8 to i32
// CHECK: arith.muli
// CHECK: %[[TOTAL:.*]] = arith.addi
// CHECK-NEXT: affine.store %[[TOTAL]], %out[%m, %n]
func.func @contract(%a: tensor<4x8xi8>, %b: tensor<8x6xi8>) -> tensor<4x6xi32> {
  %product = conv.contract %a[m, k], %b[k, n] over (m = 4, n = 6, k = 8) : tensor<4x8xi8>, tensor<8x6xi8> -> tensor<4x6xi32>
  return %product : tensor<4x6xi32>
}

// CHECK-LABEL: func.func private @looked_up
// CHECK: affine.load %rows[%o]
// CHECK: %row = arith.select
// CHECK-NEXT: affine.load %row[%c]
func.func @indirect(%x: tensor<9x8xf32>, %w: tensor<8xf32>, %rows: tensor<5xi32>) -> tensor<5xf32> {
  %looked_up = conv.contract %x[c], %w[c], %rows[o] over (o = 5, c = 8) : tensor<9x8xf32>, tensor<8xf32>, tensor<5xi32> -> tensor<5xf32>
  return %looked_up : tensor<5xf32>
}

// Only what the stage does not write is filled with zeros.
// CHECK-LABEL: func.func private @negated
// CHECK: affine.for %{{.*}} = 0 to 2
// CHECK: affine.for %i = 0 to 4
// CHECK: %minus = arith.negf
// CHECK-NEXT: affine.store %minus, %out[%i + 2]
func.func @elementwise(%x: tensor<4xf32>) -> tensor<6xf32> {
  %negated = conv.elementwise %x[i] over (i = 4) into [i + 2] : tensor<4xf32> -> tensor<6xf32> {
  ^bb0(%a: f32):
    %minus = arith.negf %a : f32
    conv.yield %minus : f32
  }
  return %negated : tensor<6xf32>
}

// CHECK-LABEL: func.func private @first
// CHECK: arith.constant 0xff800000
// CHECK: affine.for %k = 0 to 2
// CHECK-NEXT: affine.load %x[%o * 2 + %k]
// CHECK: arith.maximumf
// CHECK-NOT: func.func private
// CHECK: call @first(%x, %first) {conv.layer = "first",
// CHECK: call @first(%y, %second) {conv.layer = "second",
func.func @identical_kernels(%x: tensor<8xf32>, %y: tensor<8xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %first = conv.reduce %x[o * 2 + k] over (o = 4, k = 2) kind max : tensor<8xf32> -> tensor<4xf32>
  %second = conv.reduce %y[o * 2 + k] over (o = 4, k = 2) kind max : tensor<8xf32> -> tensor<4xf32>
  return %first, %second : tensor<4xf32>, tensor<4xf32>
}

// A computed piece is written in its place. An argument has to be copied there.
// CHECK-LABEL: func.func @concat
// CHECK-NEXT: %whole = memref.alloc() : memref<6xf32>
// CHECK-NEXT: %piece = memref.subview %whole[0] [2] [1]
// CHECK-NEXT: call @piece(%x, %piece)
// CHECK-NEXT: %[[REST:.*]] = memref.subview %whole[2] [4] [1]
// CHECK-NEXT: call @{{.*}}(%x, %[[REST]])
// CHECK-NEXT: return %whole
func.func @concat(%x: tensor<4xf32>) -> tensor<6xf32> {
  %piece = conv.window %x[i * 2] over (i = 2) : tensor<4xf32> -> tensor<2xf32>
  %whole = conv.concat %piece, %x along 0 : tensor<2xf32>, tensor<4xf32> -> tensor<6xf32>
  return %whole : tensor<6xf32>
}

// CHECK-LABEL: memref.global "private" constant @table
// CHECK: %table = memref.get_global @table
// CHECK: memref.copy %x, %result
// CHECK: memref.copy %table, %result_1
// CHECK-NEXT: return %result, %result_1
func.func @results_alias_nothing(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %x, %table : tensor<2xf32>, tensor<2xf32>
}

// The result may take the place of %x, but not of %y, which is read backwards.
// CHECK-LABEL: func.func private @sum
// CHECK-SAME: conv.in_place = array<i64: 0>
func.func @in_place(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %sum = conv.elementwise %x[i], %y[3 - i] over (i = 4) : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %both = arith.addf %a, %b : f32
    conv.yield %both : f32
  }
  return %sum : tensor<4xf32>
}
