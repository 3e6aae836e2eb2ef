// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-fuse{loops=i,j}' | filecheck %s

// The earlier name is kept.
// CHECK-LABEL: @same_range(
// CHECK: affine.for %i = 0 to 8
// CHECK-NEXT: affine.store %x, %A[%i]
// CHECK-NEXT: affine.load %A[%i]
func.func @same_range(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 8 {
    %v = affine.load %A[%j] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The shorter body gets a condition.
// CHECK-LABEL: @other_range(
// CHECK: affine.for %i = 0 to 10
// CHECK-NEXT: affine.if
func.func @other_range(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 10 {
    %v = affine.load %A[%j] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// Either range may be the longer.
// CHECK-LABEL: @symbolic(
// CHECK: affine.max
// CHECK-NEXT: affine.for %i
func.func @symbolic(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32, %n: index) {
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  affine.for %j = 0 to %n {
    %v = affine.load %A[%j] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The consumer needs what a later iteration produces.
func.func @reads_ahead(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{cannot fuse %i and %j}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 8 {
    %v = affine.load %A[%j + 1] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The copy must follow one loop and precede the other.
func.func @copy_between(%A: memref<16xi32>, %B: memref<16xi32>, %C: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %C[%i] : memref<16xi32>
  }
  // expected-error @+1 {{the code between them has to stay there}}
  memref.copy %C, %A : memref<16xi32> to memref<16xi32>
  affine.for %j = 0 to 8 {
    %v = affine.load %A[%j] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The loops must be siblings.
func.func @nested(%M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  // expected-error @+1 {{they are not in the same block}}
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %v = affine.load %M[%j, %i] : memref<8x8xi32>
      affine.store %v, %N[%i, %j] : memref<8x8xi32>
    }
  }
  return
}
