// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-parallelize{loop=i}' | filecheck %s

// Scratch that each iteration overwrites first moves into the loop.
// CHECK-LABEL: @scratch(
// CHECK: affine.for %i
// CHECK-NEXT: %u = memref.alloca()
// CHECK: } {conv.parallel}
func.func @scratch(%A: memref<16xi32>, %B: memref<16xi32>) {
  %u = memref.alloca() : memref<i32>
  affine.for %i = 0 to 8 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %u[] : memref<i32>
    %b = affine.load %u[] : memref<i32>
    affine.store %b, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// Two threads would update one element.
func.func @sum(%A: memref<16xi32>, %s: memref<i32>) {
  // expected-error @+1 {{cannot run %i in parallel}}
  affine.for %i = 0 to 16 {
    %v = affine.load %A[%i] : memref<16xi32>
    %old = affine.load %s[] : memref<i32>
    %new = arith.addi %old, %v : i32
    affine.store %new, %s[] : memref<i32>
  }
  return
}

// -----

// The view is the same memory, an element further on.
func.func @view(%A: memref<16xi32>) {
  %next = memref.subview %A[1] [8] [1] : memref<16xi32> to memref<8xi32, strided<[1], offset: 1>>
  // expected-error @+1 {{cannot run %i in parallel}}
  affine.for %i = 0 to 8 {
    %v = affine.load %A[%i] : memref<16xi32>
    affine.store %v, %next[%i] : memref<8xi32, strided<[1], offset: 1>>
  }
  return
}

// -----

// Subscripts that depend on data may collide.
func.func @scatter(%A: memref<16xi32>, %B: memref<16xi32>) {
  // expected-note @+2 {{overwrites what}}
  // expected-error @+1 {{cannot run %i in parallel}}
  affine.for %i = 0 to 8 {
    %v = affine.load %A[%i] : memref<16xi32>
    %at = arith.index_cast %v : i32 to index
    memref.store %v, %B[%at] : memref<16xi32>
  }
  return
}

// -----

func.func private @unknown()

// Unknown means illegal.
func.func @call() {
  affine.for %i = 0 to 8 {
    // expected-error @+1 {{cannot tell what 'func.call' reads and writes}}
    func.call @unknown() : () -> ()
  }
  return
}
