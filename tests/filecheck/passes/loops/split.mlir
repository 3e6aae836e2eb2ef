// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-split{loop=i factor=4}' | filecheck %s

// The last strip is cut short.
// CHECK-LABEL: @remainder(
// CHECK: affine.for %i_o = 0 to 3
// CHECK-NEXT: affine.for %i_i = 0 to min affine_map<(d0) -> (4, d0 * -4 + 10)>(%i_o)
// CHECK-NEXT: %A[%i_o * 4 + %i_i]
func.func @remainder(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 10 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// The new loops count iterations, whatever the start and the step were.
// CHECK-LABEL: @stepped(
// CHECK: affine.for %i_o = 0 to 2
// CHECK-NEXT: affine.for %i_i = 0 to 4
// CHECK-NEXT: %A[%i_o * 8 + %i_i * 2]
func.func @stepped(%A: memref<16xi32>, %x: i32) {
  affine.for %i = -3 to 13 step 2 {
    affine.store %x, %A[%i + 3] : memref<16xi32>
  }
  return
}

// -----

// Both loops carry the value.
// CHECK-LABEL: @carried(
// CHECK: affine.for %i_o = 0 to 2 iter_args
// CHECK-NEXT: affine.for %i_i = 0 to 4 iter_args
func.func @carried(%s: memref<i32>, %x: i32) {
  %r = affine.for %i = 0 to 8 iter_args(%acc = %x) -> (i32) {
    %new = arith.muli %acc, %x : i32
    affine.yield %new : i32
  }
  affine.store %r, %s[] : memref<i32>
  return
}

// -----

// A loop that never runs keeps its name.
// CHECK-LABEL: @empty_inside(
// CHECK: affine.for %j = 0 to 0
func.func @empty_inside(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 0 {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// Which iterations run depends on which bound is the greater.
func.func @two_grids(%A: memref<16xi32>, %x: i32, %n: index) {
  // expected-error @+1 {{steps by 2 from the greatest of several bounds}}
  affine.for %i = max affine_map<()[s0] -> (0, s0)>()[%n] to 16 step 2 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
