// RUN: convopt-opt %s -p expand-dot | filecheck %s
// RUN: convopt check %s -p expand-dot

// CHECK-NOT: conv.dot
// CHECK: vector.shuffle %{{.*}} [0, 0, 0] : vector<4xi8>, vector<4xi8>
// CHECK-NEXT: arith.extui
// CHECK-NEXT: vector.shuffle %{{.*}} [0, 4, 8] : vector<12xi8>, vector<12xi8>
// CHECK-NEXT: arith.extsi
// CHECK-NOT: conv.dot
func.func @main(%A: memref<12xi8>, %B: memref<2xi16>, %C: memref<4xi32>) {
  %a = affine.vector_load %A[5] : memref<12xi8>, vector<4xi8>
  %all = affine.vector_load %A[0] : memref<12xi8>, vector<12xi8>
  %c = affine.vector_load %C[0] : memref<4xi32>, vector<3xi32>
  %sums = conv.dot %a unsigned, %all, %c : vector<4xi8>, vector<12xi8>, vector<3xi32> -> vector<3xi32>
  affine.vector_store %sums, %C[0] : memref<4xi32>, vector<3xi32>
  %b = affine.vector_load %B[0] : memref<2xi16>, vector<2xi16>
  %last = affine.load %C[3] : memref<4xi32>
  %sum = conv.dot %b, %b unsigned, %last : vector<2xi16>, vector<2xi16>, i32 -> i32
  affine.store %sum, %C[3] : memref<4xi32>
  return
}
