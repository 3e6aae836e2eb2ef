// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-fuse-at{buffer=t loop=j}' | filecheck %s

// Each iteration computes the three elements that its window spans.
// CHECK-LABEL: @window(
// CHECK: affine.for %j = 0 to 14
// CHECK-NEXT: %t = memref.alloca() : memref<3xi32>
// CHECK-NEXT: affine.for %i = 0 to 3
// CHECK: affine.load %t[2]
func.func @window(%A: memref<16xi32>, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %t[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// A copy is a producer too.
// CHECK-LABEL: @copied(
// CHECK: affine.for %j
// CHECK: affine.for %t_copy0 = 0 to 3
func.func @copied(%A: memref<16xi32>, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  memref.copy %A, %t : memref<16xi32> to memref<16xi32>
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The consumer overwrites what the producer reads.
func.func @in_place(%A: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %t[%i] : memref<16xi32>
  }
  // expected-error @+1 {{its input changes meanwhile}}
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %A[%j] : memref<16xi32>
  }
  return
}

// -----

// The whole buffer is needed later.
func.func @live_after(%A: memref<16xi32>, %B: memref<16xi32>, %s: memref<i32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %t[%i] : memref<16xi32>
  }
  // expected-error @+1 {{it is also used outside the loop}}
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %B[%j] : memref<16xi32>
  }
  %last = affine.load %t[15] : memref<16xi32>
  affine.store %last, %s[] : memref<i32>
  return
}

// -----

// Running the producer again would repeat its other store.
func.func @side_effect(%A: memref<16xi32>, %B: memref<16xi32>, %C: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %t[%i] : memref<16xi32>
    affine.store %a, %C[%i] : memref<16xi32>
  }
  // expected-error @+1 {{also writes %C[%i]}}
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %B[%j] : memref<16xi32>
  }
  return
}
