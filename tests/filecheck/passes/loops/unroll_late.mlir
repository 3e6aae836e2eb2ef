// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-unroll{loop=i late}' | filecheck %s

// The loop stays, with a mark.
// CHECK-LABEL: @marked(
// CHECK-NEXT: affine.for %i = 0 to 3
// CHECK-NEXT: %A[%i * 2 + 1]
// CHECK-NEXT: } {conv.unroll}
func.func @marked(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 3 {
    affine.store %x, %A[%i * 2 + 1] : memref<16xi32>
  }
  return
}

// -----

// Each copy decides the division, so the copies are made at once.
// CHECK-LABEL: @divided(
// CHECK-NEXT: %A[0, 0]
// CHECK-NEXT: %A[0, 1]
// CHECK-NEXT: %A[1, 0]
// CHECK-NEXT: return
func.func @divided(%A: memref<2x2xi32>, %x: i32) {
  affine.for %i = 0 to 3 {
    affine.store %x, %A[%i floordiv 2, %i mod 2] : memref<2x2xi32>
  }
  return
}

// -----

// A marked loop counts as all its copies.
func.func @too_large(%A: memref<400x400xi32>, %x: i32) {
  // expected-error @+1 {{the limit is 100000}}
  affine.for %i = 0 to 400 {
    affine.for %j = 0 to 400 {
      affine.store %x, %A[%i, %j] : memref<400x400xi32>
    } {conv.unroll}
  }
  return
}
