// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-peel{loop=i factor=4}' | filecheck %s

// The first loop runs a multiple of the factor.
// CHECK-LABEL: @remainder(
// CHECK: affine.for %i = 0 to 8
// CHECK: affine.for %i_t = 8 to 10
func.func @remainder(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 10 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// Each lower bound gets a version of the loop.
// CHECK-LABEL: @two_starts(
// CHECK: affine.if
// CHECK: affine.for %i =
// CHECK: affine.for %i_t =
// CHECK: } else {
// CHECK: affine.for %i_alt =
// CHECK: affine.for %i_alt_t =
func.func @two_starts(%A: memref<16xi32>, %x: i32, %n: index) {
  affine.for %i = max affine_map<()[s0] -> (0, s0)>()[%n] to 10 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// There is nothing to peel.
func.func @exact(%A: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{there is no remainder}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
