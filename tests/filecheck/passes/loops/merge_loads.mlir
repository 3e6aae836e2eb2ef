// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'merge-loads{loop=k bytes=16}' | filecheck %s

// The load goes where the earliest of its parts was. A run is a power of two long.
// CHECK-LABEL: @scalars(
// CHECK: [[A:%.*]] = affine.vector_load %A[%k] : memref<9xf32>, vector<2xf32>
// CHECK-NEXT: [[Y:%.*]] = vector.extract [[A]][1]
// CHECK-NEXT: [[X:%.*]] = vector.extract [[A]][0]
// CHECK-NEXT: affine.load %A[%k + 2]
// CHECK-NEXT: arith.subf [[X]], [[Y]]
func.func @scalars(%A: memref<9xf32>, %B: memref<9xf32>) {
  affine.for %k = 0 to 7 {
    %y = affine.load %A[%k + 1] : memref<9xf32>
    %x = affine.load %A[%k] : memref<9xf32>
    %z = affine.load %A[%k + 2] : memref<9xf32>
    %d = arith.subf %x, %y : f32
    %p = arith.mulf %d, %z : f32
    affine.store %p, %B[%k] : memref<9xf32>
  }
  return
}

// -----

// CHECK-LABEL: @groups(
// CHECK: [[A:%.*]] = affine.vector_load %A[%k] : memref<16xi8>, vector<4xi8>
// CHECK-NEXT: vector.shuffle [[A]], [[A]] [0, 1]
// CHECK-NEXT: vector.shuffle [[A]], [[A]] [2, 3]
func.func @groups(%A: memref<16xi8>, %B: memref<16xi8>) {
  affine.for %k = 0 to 16 step 4 {
    %x = affine.vector_load %A[%k] : memref<16xi8>, vector<2xi8>
    %y = affine.vector_load %A[%k + 2] : memref<16xi8>, vector<2xi8>
    %d = arith.subi %x, %y : vector<2xi8>
    affine.vector_store %d, %B[%k] : memref<16xi8>, vector<2xi8>
  }
  return
}

// -----

// The second load must see the store, which reaches A under another name.
func.func @written(%A: memref<8xf32>) {
  %view = memref.subview %A[1] [7] [1] : memref<8xf32> to memref<7xf32, strided<[1], offset: 1>>
  // expected-error @+1 {{read what the loop does not write}}
  affine.for %k = 0 to 7 {
    %x = affine.load %A[%k] : memref<8xf32>
    affine.store %x, %view[%k] : memref<7xf32, strided<[1], offset: 1>>
    %y = affine.load %A[%k + 1] : memref<8xf32>
    %s = arith.addf %x, %y : f32
    affine.store %s, %view[%k] : memref<7xf32, strided<[1], offset: 1>>
  }
  return
}

// -----

func.func @apart(%A: memref<8x2xf32>, %B: memref<8xf32>) {
  // expected-error @+1 {{no two that are adjacent}}
  affine.for %k = 0 to 7 {
    %x = affine.load %A[%k, 0] : memref<8x2xf32>
    %y = affine.load %A[%k + 1, 1] : memref<8x2xf32>
    %s = arith.addf %x, %y : f32
    affine.store %s, %B[%k] : memref<8xf32>
  }
  return
}
