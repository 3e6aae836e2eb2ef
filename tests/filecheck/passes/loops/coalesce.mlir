// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-coalesce{loops=i,j}' | filecheck %s

// The old variables become a quotient and a remainder.
// CHECK-LABEL: @rectangle(
// CHECK: affine.for %i_j = 0 to 64
// CHECK-NEXT: %M[%i_j mod 8, %i_j floordiv 8]
func.func @rectangle(%M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %v = affine.load %M[%j, %i] : memref<8x8xi32>
      affine.store %v, %N[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// Rows of varying length are padded to the longest.
// CHECK-LABEL: @triangle(
// CHECK: affine.for %i_j = 0 to 64
// CHECK-NEXT: affine.if
func.func @triangle(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 + 1)>(%i) {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// Division by a symbol is not affine.
func.func @unbounded(%M: memref<8x8xi32>, %x: i32, %n: index) {
  affine.for %i = 0 to 8 {
    // expected-error @+1 {{the length of %j has no limit}}
    affine.for %j = 0 to %n {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}
