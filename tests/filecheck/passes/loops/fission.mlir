// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-fission{loop=i}' | filecheck %s

// A value is loaded again if nothing overwrites it.
// CHECK-LABEL: @recomputed(
// CHECK: affine.for %i = 0 to 8
// CHECK: affine.for %i_1 = 0 to 8
// CHECK-NEXT: affine.load %A[%i_1]
func.func @recomputed(%A: memref<16xi32>, %B: memref<16xi32>, %C: memref<16xi32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %A[%i] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
    affine.store %v, %C[%i] : memref<16xi32>
  }
  return
}

// -----

// Otherwise it is kept for each iteration.
// CHECK-LABEL: @kept(
// CHECK: %v = memref.alloca() : memref<8xi32>
// CHECK: affine.for %i_1
// CHECK-NEXT: affine.load %v[%i_1]
func.func @kept(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    %v = affine.load %A[%i] : memref<16xi32>
    affine.store %x, %A[%i] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// The first statement needs what the second wrote an iteration earlier.
func.func @cycle(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{cannot cut %i into several loops}}
  affine.for %i = 1 to 8 {
    %b = affine.load %B[%i - 1] : memref<16xi32>
    affine.store %b, %A[%i] : memref<16xi32>
    affine.store %x, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// Scratch has a static size.
func.func @unbounded(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32, %n: index) {
  // expected-error @+1 {{whose number has no limit}}
  affine.for %i = 0 to %n {
    %v = affine.load %A[%i] : memref<16xi32>
    affine.store %x, %A[%i] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// There is no place to cut.
func.func @single(%A: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{holds only one statement}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}
