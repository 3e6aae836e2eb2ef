// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'pad-buffer{buffer=t axis=0 by=4}' | filecheck %s

// The subscripts stay as they are.
// CHECK-LABEL: @scratch(
// CHECK: %t = memref.alloca() : memref<20xi32>
// CHECK: %t[%i] : memref<20xi32>
func.func @scratch(%A: memref<16xi32>, %B: memref<16xi32>) {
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

func.func private @use(memref<16xi32>)

// The callee expects the old shape.
func.func @escapes() {
  %t = memref.alloc() : memref<16xi32>
  // expected-error @+1 {{'func.call' uses it}}
  func.call @use(%t) : (memref<16xi32>) -> ()
  return
}
