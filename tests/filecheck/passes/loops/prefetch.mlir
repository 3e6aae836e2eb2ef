// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'prefetch{buffer=A loop=i distance=4}' | filecheck %s

// Accesses in one cache line share a prefetch.
// CHECK-LABEL: @neighbours(
// CHECK: affine.prefetch %A[%i + 3], read, locality<3>, data
// CHECK-NOT: affine.prefetch
func.func @neighbours(%A: memref<16xi32>) {
  affine.for %i = 1 to 9 {
    %v = affine.load %A[%i - 1] : memref<16xi32>
    affine.store %v, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// The element is the same in every iteration.
func.func @fixed(%A: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{no affine access to %A moves with %i}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[0] : memref<16xi32>
  }
  return
}
