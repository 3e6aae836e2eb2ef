// RUN: convopt-opt %s -p 'tensorize{loop=q gather},loop-vectorize{loop=j width=2}' | filecheck %s
// RUN: convopt check %s -p 'tensorize{loop=q gather},loop-vectorize{loop=j width=4}'
// RUN: not convopt-opt %s -p 'tensorize{loop=q}' 2>&1 | filecheck %s --check-prefix=APART

// Each lane's group is a column of %A. Its four lines are joined, and then interleaved.
// CHECK: affine.for %j = 0 to 10 step 2
// CHECK-COUNT-4: affine.vector_load %A[{{.*}} vector<2xi8>
// CHECK: vector.shuffle {{.*}} [0, 2, 4, 6, 1, 3, 5, 7]
// CHECK: conv.dot {{.*}} : vector<8xi8>, vector<8xi8>, vector<2xi32> -> vector<2xi32>
// APART: error: cannot tensorize %q: it must read adjacent elements of %A
func.func @depthwise(%A: memref<4x11xi8>, %B: memref<44xi8>, %C: memref<11xi32>) {
  affine.for %j = 0 to 11 {
    affine.for %q = 0 to 4 {
      %a = affine.load %A[%q, %j] : memref<4x11xi8>
      %b = affine.load %B[%j * 4 + %q] : memref<44xi8>
      %x = arith.extui %a : i8 to i32
      %y = arith.extsi %b : i8 to i32
      %p = arith.muli %x, %y : i32
      %c = affine.load %C[%j] : memref<11xi32>
      %s = arith.addi %c, %p : i32
      affine.store %s, %C[%j] : memref<11xi32>
    }
  }
  return
}
