// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-flatten{loops=i,j}' | filecheck %s

// Axes of length 1 go into the view, and what the loops do not move stays as it is.
// CHECK-LABEL: @rows(
// CHECK-NEXT: %A_flat = memref.collapse_shape %A {{.*}} into memref<63xf32>
// CHECK-NEXT: %B_flat = memref.collapse_shape %B {{.*}} into memref<2x49xf32>
// CHECK-NEXT: affine.for %i_j = 0 to 42
// CHECK-NEXT: %A_flat[%i_j + 21]
// CHECK-NEXT: %c[3]
// CHECK: %B_flat[1, %i_j + 7]
func.func @rows(%A: memref<9x7xf32>, %B: memref<2x7x7x1xf32>, %c: memref<4xf32>) {
  affine.for %i = 1 to 7 {
    affine.for %j = 0 to 7 {
      %a = affine.load %A[%i + 2, %j] : memref<9x7xf32>
      %b = affine.load %c[3] : memref<4xf32>
      %p = arith.mulf %a, %b : f32
      affine.store %p, %B[1, %i, %j, 0] : memref<2x7x7x1xf32>
    }
  }
  return
}

// -----

func.func @part_of_each_row(%A: memref<4x8xf32>, %x: f32) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 7 {
      // expected-error @+1 {{cannot flatten %i, %j: this access does not move by equal steps}}
      affine.store %x, %A[%i, %j] : memref<4x8xf32>
    }
  }
  return
}

// -----

func.func @gaps_between_rows(%A: memref<4x7xf32, strided<[8, 1]>>, %x: f32) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 7 {
      // expected-error @+1 {{this access does not move by equal steps}}
      affine.store %x, %A[%i, %j] : memref<4x7xf32, strided<[8, 1]>>
    }
  }
  return
}

// -----

func.func @own_number(%A: memref<4x7xindex>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 7 {
      // expected-error @+1 {{only the subscripts of affine loads and stores may use their variables}}
      affine.store %j, %A[%i, %j] : memref<4x7xindex>
    }
  }
  return
}
