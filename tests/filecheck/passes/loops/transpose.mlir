// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-transpose{loops=i,j}' | filecheck %s

// CHECK-LABEL: @square
// CHECK-NEXT: %[[A:.*]] = affine.vector_load %A[0, 0] : memref<2x2xf32>, vector<2xf32>
// CHECK-NEXT: %[[B:.*]] = affine.vector_load %A[1, 0]
// CHECK-NEXT: %[[FIRST:.*]] = vector.shuffle %[[A]], %[[B]] [0, 2]
// CHECK-NEXT: %[[SECOND:.*]] = vector.shuffle %[[A]], %[[B]] [1, 3]
// CHECK-NEXT: affine.vector_store %[[FIRST]], %B[0, 0]
// CHECK-NEXT: affine.vector_store %[[SECOND]], %B[1, 0]
// CHECK-NEXT: return
func.func @square(%A: memref<2x2xf32>, %B: memref<2x2xf32>) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %x = affine.load %A[%i, %j] : memref<2x2xf32>
      affine.store %x, %B[%j, %i] : memref<2x2xf32>
    }
  }
  return
}

// -----

func.func @in_place(%A: memref<2x2xf32>) {
  // expected-error @below {{they must nest directly around a copy between two buffers}}
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %x = affine.load %A[%i, %j] : memref<2x2xf32>
      affine.store %x, %A[%j, %i] : memref<2x2xf32>
    }
  }
  return
}

// -----

func.func @plain_copy(%A: memref<2x2xf32>, %B: memref<2x2xf32>) {
  // expected-error @below {{one must run along the load's last axis, one the store's}}
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %x = affine.load %A[%i, %j] : memref<2x2xf32>
      affine.store %x, %B[%i, %j] : memref<2x2xf32>
    }
  }
  return
}

// -----

func.func @overwrites(%A: memref<2x2xf32>, %B: memref<2xf32>) {
  // expected-error @below {{different iterations may write the same element}}
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %x = affine.load %A[%i, %j] : memref<2x2xf32>
      affine.store %x, %B[%i] : memref<2xf32>
    }
  }
  return
}

// -----

func.func @large(%A: memref<2x65xf32>, %B: memref<65x2xf32>) {
  // expected-error @below {{each needs a constant length of at most 64}}
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 65 {
      %x = affine.load %A[%i, %j] : memref<2x65xf32>
      affine.store %x, %B[%j, %i] : memref<65x2xf32>
    }
  }
  return
}

// -----

func.func @carries(%A: memref<2x2xf32>, %B: memref<2x2xf32>, %s: f32) -> f32 {
  // expected-error @below {{they must nest directly around a copy}}
  %r = affine.for %i = 0 to 2 iter_args(%t = %s) -> f32 {
    affine.for %j = 0 to 2 {
      %x = affine.load %A[%i, %j] : memref<2x2xf32>
      affine.store %x, %B[%j, %i] : memref<2x2xf32>
    }
    affine.yield %t : f32
  }
  return %r : f32
}
