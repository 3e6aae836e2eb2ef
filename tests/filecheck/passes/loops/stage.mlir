// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'stage-buffer{buffer=M loop=i}' | filecheck %s

// A column is copied in, so that it is read in order.
// CHECK-LABEL: @column(
// CHECK: %M_tile = memref.alloca() : memref<8xi32>
// CHECK-NEXT: affine.for %M_in0 = 0 to 8
// CHECK: affine.load %M_tile[%j]
// CHECK-NOT: %M_out
func.func @column(%M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %v = affine.load %M[%j, %i] : memref<8x8xi32>
      affine.store %v, %N[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// What is overwritten whole is only copied out.
// CHECK-LABEL: @overwritten(
// CHECK-NOT: %M_in
// CHECK: affine.store %x, %M_tile[%j]
// CHECK: affine.for %M_out1
func.func @overwritten(%M: memref<8x8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      affine.store %x, %M[%i, %j] : memref<8x8xi32>
    }
  }
  return
}

// -----

// An access through a view goes to the tile too.
// CHECK-LABEL: @view(
// CHECK: affine.store %x, %M_tile[]
// CHECK: %M[%i, 1]
func.func @view(%M: memref<8x8xi32>, %x: i32) {
  %flat = memref.collapse_shape %M [[0, 1]] : memref<8x8xi32> into memref<64xi32>
  affine.for %i = 0 to 8 {
    affine.store %x, %flat[%i * 8 + 1] : memref<64xi32>
  }
  return
}

// -----

// The loop may reach the buffer under another name.
func.func @selected(%M: memref<8x8xi32>, %N: memref<8x8xi32>, %x: i32) {
  %first = arith.cmpi eq, %x, %x : i32
  %either = arith.select %first, %M, %N : memref<8x8xi32>
  // expected-error @+1 {{reaches the same memory}}
  affine.for %i = 0 to 8 {
    %v = affine.load %M[%i, 0] : memref<8x8xi32>
    affine.store %v, %either[%i, 1] : memref<8x8xi32>
  }
  return
}

// -----

// There is nothing to stage.
func.func @unused(%A: memref<16xi32>, %M: memref<8x8xi32>, %x: i32) {
  affine.store %x, %M[0, 0] : memref<8x8xi32>
  // expected-error @+1 {{the loop does not use it}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
