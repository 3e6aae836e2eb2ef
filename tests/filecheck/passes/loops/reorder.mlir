// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-reorder{order=j,i}' | filecheck %s

// Bounds are worked out anew.
// CHECK-LABEL: @triangle(
// CHECK: affine.for %j = 0 to 8
// CHECK-NEXT: affine.for %i = affine_map<(d0) -> (d0)>(%j) to 8
func.func @triangle(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 + 1)>(%i) {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// A carried sum goes to memory, and the code around the inner loop to loops of its own.
// CHECK-LABEL: @row_sums(
// CHECK: %acc = memref.alloca() : memref<8xi32>
// CHECK: affine.for %i_pre
// CHECK: affine.for %j
// CHECK-NEXT: affine.for %i =
// CHECK: affine.for %i_post
func.func @row_sums(%A: memref<16xi32>, %M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    %r = affine.for %j = 0 to 8 iter_args(%acc = %x) -> (i32) {
      %v = affine.load %M[%i, %j] : memref<8x8xi32>
      %new = arith.addi %acc, %v : i32
      affine.yield %new : i32
    }
    affine.store %r, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// A condition between the loops moves inside them.
// CHECK-LABEL: @guarded(
// CHECK: affine.for %j
// CHECK-NEXT: affine.for %i
// CHECK-NEXT: affine.if
func.func @guarded(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%i) {
      affine.for %j = 0 to 8 {
        affine.store %x, %M[%i, %j] : memref<8x8xi32>
      }
    }
  }
  return
}

// -----

// The refusal names both accesses.
func.func @wavefront(%M: memref<8x8xi32>) {
  // expected-note @+2 {{reads what %M[%i, %j]}}
  // expected-error @+1 {{cannot move %j outside %i}}
  affine.for %i = 1 to 8 {
    affine.for %j = 0 to 7 {
      %v = affine.load %M[%i - 1, %j + 1] : memref<8x8xi32>
      affine.store %v, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// There is nothing to do.
func.func @done(%A: memref<16xi32>, %x: i32) {
  // expected-remark @+1 {{in this order already}}
  affine.for %j = 0 to 8 {
    affine.for %i = 0 to 8 {
      affine.store %x, %A[%i] : memref<16xi32>
    }
  }
  return
}

// -----

// The loops must nest.
func.func @siblings(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  affine.for %j = 0 to 8 {
    affine.store %x, %B[%j] : memref<16xi32>
  }
  // expected-error @+1 {{are not in one nest}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
