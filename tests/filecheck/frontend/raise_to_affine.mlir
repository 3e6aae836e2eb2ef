// RUN: convopt-opt %s --split-input-file -p raise-to-affine | filecheck %s
// RUN: convopt-opt %s --split-input-file -p raise-to-affine -t loops | filecheck %s --check-prefix=VIEW

// CHECK-LABEL: @tiles
// CHECK-NEXT: affine.for %i = 0 to %n step 4 {
// CHECK-NEXT: affine.for %j = 0 to min affine_map<(d0)[s0] -> (4, s0 - d0)>(%i)[%n] {
// CHECK-NEXT: affine.if affine_set<(d0, d1) : (d0 + d1 - 1 >= 0)>(%i, %j) {
// CHECK-NEXT: %0 = affine.load %A[%i + %j, symbol(%n) - %i - %j] : memref<?x8xf32>
// CHECK-NEXT: affine.store %0, %A[(%i + %j) floordiv 2, %j] : memref<?x8xf32>
// VIEW: func tiles(A: f32[?, 8], n: index):
func.func @tiles(%A: memref<? x 8 x f32>, %n: index) {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c4 {
    %left = index.sub %n, %i
    %size = index.mins %c4, %left
    scf.parallel (%j) = (%c0) to (%size) step (%c1) {
      %row = arith.addi %i, %j : index
      %inside = index.cmp sgt(%row, %c0)
      scf.if %inside {
        %back = arith.subi %n, %row : index
        %0 = memref.load %A[%row, %back] : memref<?x8xf32>
        %half = arith.divui %row, %c2 : index
        memref.store %0, %A[%half, %j] : memref<?x8xf32>
      }
    }
  }
  return
}

// -----

// CHECK-LABEL: @matmul
// CHECK: affine.for %m = 0 to 2 {
// CHECK-NEXT: affine.for %n = 0 to %{{.*}} {
// CHECK-NEXT: affine.for %k = 0 to 3 {
// CHECK-NEXT: affine.load %A[%m, %k]
// VIEW: buffer0 = alloc f32[2, ?]
func.func @matmul(%A: memref<2x3xf32>, %B: memref<3x?xf32>, %w: index) {
  %0 = memref.alloc(%w) : memref<2x?xf32>
  linalg.matmul ins(%A, %B : memref<2x3xf32>, memref<3x?xf32>) outs(%0 : memref<2x?xf32>)
  return
}

// -----

// Bounds that are loaded, and a product of two values, are not affine.
// CHECK-LABEL: @sparse
// CHECK: affine.for %i = 0 to 4 {
// CHECK: scf.for %k =
// CHECK: arith.muli %k, %n
// CHECK: memref.store
// VIEW: for k in 0..starts[i]:
func.func @sparse(%starts: memref<4xindex>, %A: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  affine.for %i = 0 to 4 {
    %end = memref.load %starts[%i] : memref<4xindex>
    scf.for %k = %c0 to %end step %c1 {
      %at = affine.apply affine_map<(d0)[s0] -> (d0 * s0)>(%k)[%n]
      memref.store %i, %A[%at] : memref<?xindex>
    }
  }
  return
}
