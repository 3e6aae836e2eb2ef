// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-unroll{loop=i factor=2}' | filecheck %s

// The odd iteration gets a loop of its own.
// CHECK-LABEL: @remainder(
// CHECK: affine.for %i = 0 to 4 step 2
// CHECK-NEXT: %A[%i]
// CHECK-NEXT: %A[%i + 1]
// CHECK: affine.for %i_t = 4 to 5
func.func @remainder(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 5 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// A factor that covers the loop removes it.
// CHECK-LABEL: @whole(
// CHECK-NEXT: %A[3]
// CHECK-NEXT: %A[4]
// CHECK-NEXT: return
func.func @whole(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 3 to 5 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// An iteration that may not run gets a condition.
// CHECK-LABEL: @may_end_early(
// CHECK-NEXT: affine.if
// CHECK-NEXT: %A[0]
// CHECK: affine.if
// CHECK-NEXT: %A[1]
func.func @may_end_early(%A: memref<16xi32>, %x: i32, %n: index) {
  affine.for %i = 0 to min affine_map<()[s0] -> (2, s0)>()[%n] {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
