// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-tile{loops=i,j sizes=4,4}' | filecheck %s

// Both outer halves go outside both inner halves.
// CHECK-LABEL: @transpose(
// CHECK: affine.for %i_o = 0 to 2
// CHECK-NEXT: affine.for %j_o = 0 to 2
// CHECK-NEXT: affine.for %i_i = 0 to 4
// CHECK-NEXT: affine.for %j_i = 0 to 4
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

// Tiles on the diagonal are cut short.
// CHECK-LABEL: @triangle(
// CHECK: affine.for %i_o
// CHECK-NEXT: affine.for %j_o
// CHECK-NEXT: affine.for %i_i
// CHECK-NEXT: affine.for %j_i = 0 to min
func.func @triangle(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 + 1)>(%i) {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// The distance is given in the loops as they were written.
func.func @wavefront(%M: memref<8x8xi32>) {
  // expected-note @+2 {{wrote at distance (1, -1) along %i, %j}}
  // expected-error @+1 {{cannot tile %i, %j}}
  affine.for %i = 1 to 8 {
    affine.for %j = 0 to 7 {
      %v = affine.load %M[%i - 1, %j + 1] : memref<8x8xi32>
      affine.store %v, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}
