// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-shift{loop=j offset=1},loop-fuse{loops=i,j}' | filecheck %s

// Once the consumer lags by an iteration, the loops can be fused.
// CHECK-LABEL: @reads_ahead(
// CHECK: affine.for %i = 0 to 9
// CHECK: affine.store %x, %A[%i]
// CHECK: affine.load %A[%i]
// CHECK-NEXT: %B[%i - 1]
func.func @reads_ahead(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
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

// One iteration is not enough here.
func.func @reads_further(%A: memref<16xi32>, %B: memref<16xi32>, %x: i32) {
  // expected-error @+1 {{cannot fuse}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 8 {
    %v = affine.load %A[%j + 2] : memref<16xi32>
    affine.store %v, %B[%j] : memref<16xi32>
  }
  return
}
