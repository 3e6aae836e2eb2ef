// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-unroll-jam{loop=i factor=2}' | filecheck %s

// Two rows share one inner loop.
// CHECK-LABEL: @transpose(
// CHECK: affine.for %i = 0 to 8 step 2
// CHECK-NEXT: affine.for %j = 0 to 8
// CHECK: %N[%i, %j]
// CHECK: %N[%i + 1, %j]
func.func @transpose(%M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %v = affine.load %M[%j, %i] : memref<8x8xi32>
      affine.store %v, %N[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// Rows of different lengths share the longest loop.
// CHECK-LABEL: @triangle(
// CHECK: affine.for %j = 0 to 8
// CHECK-NEXT: affine.if
// CHECK-NEXT: %M[%i, %j]
// CHECK: affine.if
// CHECK-NEXT: %M[%i + 1, %j]
func.func @triangle(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 + 1)>(%i) {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// The second row would overtake the first.
func.func @wavefront(%M: memref<8x8xi32>) {
  // expected-error @+1 {{cannot unroll and jam %i}}
  affine.for %i = 1 to 8 {
    affine.for %j = 0 to 7 {
      %v = affine.load %M[%i - 1, %j + 1] : memref<8x8xi32>
      affine.store %v, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}
